// Any bytes are either refused, or are a saved kernel that arguments can safely be bound to.

#include "tile/Runtime/Saved.h"

#include <cstring>
#include <zlib.h>

using namespace mlir::tile::runtime;

namespace {

/// Takes any code, and reads the parameters of each launch.
class IdleDevice : public Device {
  struct Loaded : Executable {
    int64_t getResidentClusters() const override { return 12; }
    Status launch(const Launch &launch) override {
      for (void *parameter : launch.parameters)
        (void)*static_cast<volatile char *>(parameter);
      return {};
    }
  };

public:
  std::string getDefaultTarget() const override { return "sm_90a"; }
  Result<Format> getFormat(std::string_view) const override { return Format::Binary; }
  Result<std::unique_ptr<Executable>> load(const Code &) override {
    return std::make_unique<Loaded>();
  }
  Status encodeTensorMap(const TensorMapInfo &, TensorMap &) override { return {}; }
  Result<void *> allocateMapped(int64_t bytes) override {
    return mapped.emplace_back(bytes).data();
  }
  Result<bool> waitForStream(Stream) override { return true; }
  Status waitForAll() override { return {}; }

private:
  std::vector<std::vector<char>> mapped;
};

/// Launches with arrays whose extents, and scalars whose values, are all `size`.
void launch(Kernel &kernel, int64_t size, Device &device) {
  const std::vector<Parameter> &parameters = kernel.getSignature().parameters;
  std::vector<std::vector<int64_t>> lists;
  lists.reserve(2 * parameters.size());
  std::vector<Argument> arguments;
  for (const Parameter &parameter : parameters) {
    if (!parameter.isArray) {
      arguments.push_back(parameter.type == DType::Bool ? Argument(true) : Argument(size));
      continue;
    }
    std::vector<int64_t> &shape = lists.emplace_back(parameter.rank, size);
    std::vector<int64_t> &strides = lists.emplace_back(parameter.rank, 1);
    for (size_t axis = parameter.rank; axis > 1; --axis)
      strides[axis - 2] = static_cast<int64_t>(static_cast<uint64_t>(strides[axis - 1]) * size);
    auto *address = std::bit_cast<void *>((arguments.size() + 1) << 44);
    arguments.emplace_back(
        Array{address, shape.data(), strides.data(), parameter.rank, parameter.type});
  }
  (void)kernel.launch(arguments, device);
}

/// Makes every jump go forward. A loop may take seconds to reach the runtime's limit on steps, and
/// evaluates nothing that straight code does not.
void removeLoops(Plan &plan) {
  for (size_t at = 0; at < plan.instructions.size(); ++at)
    if (Instruction &jump = plan.instructions[at]; jump.opcode == Opcode::JumpUnless)
      jump.result = std::max<size_t>(jump.result, at + 1);
}

} // namespace

// NOLINTBEGIN(readability-identifier-naming)

extern "C" size_t LLVMFuzzerMutate(char *data, size_t size, size_t capacity);

extern "C" size_t LLVMFuzzerCustomMutator(char *data, size_t size, size_t capacity, unsigned seed) {
  // Most of a file is the device's code, which the runtime does not read.
  if (Result<SavedKernel> saved = readSavedKernel({data, size}, "input"); !saved.failed()) {
    for (SavedChip &chip : saved->chips)
      for (SavedVariant &variant : chip.variants)
        for (auto &[format, code] : variant.codes)
          code.bytes.resize(1);
    size = writeSavedKernel(*saved).copy(data, capacity);
  }
  size = LLVMFuzzerMutate(data, size, capacity);
  // Without the right size and checksum, a mutation gets no further than those.
  if (size >= 24 && seed % 16 != 0) {
    std::memcpy(data + 8, &size, sizeof(uint64_t));
    uint32_t checksum = crc32_z(0, reinterpret_cast<const Bytef *>(data), size - sizeof(checksum));
    std::memcpy(data + size - sizeof(checksum), &checksum, sizeof(checksum));
  }
  return size;
}

extern "C" int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  Result<SavedKernel> saved = readSavedKernel({data, size}, "input");
  if (saved.failed())
    return 0;
  for (SavedChip &chip : saved->chips)
    for (SavedVariant &variant : chip.variants)
      removeLoops(variant.plan);
  auto device = std::make_shared<IdleDevice>();
  for (const std::unique_ptr<Kernel> &kernel : createKernels(std::move(*saved), "input"))
    for (int64_t extent : {0, 3, 256, 1 << 16})
      launch(*kernel, extent, *device);
  (void)device->synchronize();
  return 0;
}

// NOLINTEND(readability-identifier-naming)
