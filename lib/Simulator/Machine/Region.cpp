// Decides whether bytes belong to the elements of an array with any strides.

#include "Machine/Region.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::tile::sim {

Region::Region(std::string name, void *data, int64_t bytes)
    : name(std::move(name)), begin(reinterpret_cast<uint64_t>(data)), end(begin + bytes) {}

Region::Region(std::string name, const runtime::Array &array)
    : Region(std::move(name), array.data, 0) {
  writable = array.writable;
  if (llvm::is_contained(llvm::ArrayRef(array.shape, array.rank), 0))
    return;

  uint64_t span = runtime::getBytes(array.type);
  llvm::SmallVector<Axis> sorted;
  for (uint32_t i = 0; i < array.rank; ++i) {
    if (array.shape[i] == 1)
      continue;
    Axis axis = {std::abs(array.strides[i]) * span, uint64_t(array.shape[i]), 0};
    if (array.strides[i] < 0)
      begin -= (axis.extent - 1) * axis.stride;
    sorted.push_back(axis);
  }
  llvm::sort(sorted, [](const Axis &a, const Axis &b) { return a.stride < b.stride; });

  // Axes that leave no gap only lengthen the run.
  for (Axis axis : sorted) {
    axis.innerSpan = span;
    if (!axes.empty() || axis.stride > span)
      axes.insert(axes.begin(), axis);
    span += (axis.extent - 1) * axis.stride;
  }
  end = begin + span;
}

bool Region::contains(size_t axis, uint64_t offset, uint64_t size) const {
  if (axis == axes.size())
    return true;
  // More than one index can reach the offset only if the array's axes interleave.
  auto [stride, extent, innerSpan] = axes[axis];
  for (uint64_t count = std::min(offset / stride + 1, extent); count > 0; --count) {
    uint64_t rest = offset - (count - 1) * stride;
    if (rest + size > innerSpan)
      break;
    if (contains(axis + 1, rest, size))
      return true;
  }
  return false;
}

uint64_t Region::getDistance(uint64_t address) const {
  return address < begin ? begin - address : address < end ? 0 : address - end + 1;
}

std::string Region::describeMiss(uint64_t address, uint64_t size) const {
  if (begin == end)
    return llvm::formatv("near {0}, which is empty", name);
  if (address < begin)
    return llvm::formatv("{0} bytes before the start of {1}", begin - address, name);
  if (address >= end)
    return llvm::formatv("{0} bytes past the end of {1}", address - end, name);
  if (size > end - address)
    return llvm::formatv("across the end of {0}", name);
  return llvm::formatv("in the padding between the elements of {0}, {1} bytes from its start", name,
                       address - begin);
}

} // namespace mlir::tile::sim
