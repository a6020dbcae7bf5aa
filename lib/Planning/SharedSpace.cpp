// How much shared memory each op needs, and when.

#include "tile/Planning/SharedSpace.h"

#include "tile/Analysis/Effects.h"
#include "tile/Analysis/Timeline.h"
#include "tile/Dialect/Tile/IR/StagingOps.h"
#include "tile/Dialect/Tile/IR/TensorMemoryOps.h"
#include "tile/Dialect/Tile/IR/TileOps.h"
#include "tile/Planning/Scratch.h"
#include "llvm/ADT/MapVector.h"

#include <numeric>

using namespace mlir;
using namespace mlir::tile;

/// Far more than any chip has, yet small enough to add up.
static constexpr uint64_t kAbsurdBytes = uint64_t{1} << 40;

/// A swizzle repeats after eight rows of 128 bytes, and the hardware applies it to addresses.
static constexpr int64_t kSwizzleBytes = 1024;

/// Small scratch areas keep their bytes to themselves, up to this total, since each reuse of bytes
/// costs a barrier.
static constexpr int64_t kPrivateScratchBytes = 2048;

int64_t tile::getBufferBytes(ArrayType buffer) {
  ArrayRef<int64_t> shape = buffer.getShape();
  uint64_t bytes = getElementBytes(buffer);
  if (buffer.getLayout()) {
    bytes = buffer.getMatrixBytes();
    shape = shape.drop_back(2);
  }
  for (int64_t extent : shape)
    bytes = llvm::SaturatingMultiply<uint64_t>(bytes, extent);
  return static_cast<int64_t>(std::min(bytes, kAbsurdBytes));
}

int64_t tile::getSharedBytes(Operation *op) {
  if (auto shared = dyn_cast<SharedOp>(op))
    return getBufferBytes(shared.getType());
  if (auto ring = dyn_cast<RingOp>(op))
    return 2 * ring.getType().getSlots() * static_cast<int64_t>(sizeof(uint64_t));
  // Two barriers for each product of the queue, and the memory's address.
  if (isa<TensorMemoryOp>(op))
    return ((2 * kQueuedProducts) + 1) * static_cast<int64_t>(sizeof(uint64_t));
  return getScratchUse(op).bytes;
}

namespace {

struct Request {
  int64_t bytes;
  int64_t alignment = 16;
  std::optional<Lifetime> lifetime;
  int64_t offset = 0;

  void include(Lifetime more) {
    lifetime = Lifetime{std::min(more.first, lifetime.value_or(more).first),
                        std::max(more.last, lifetime.value_or(more).last)};
  }
};

} // namespace

static llvm::MapVector<Operation *, Request> collectRequests(Operation *kernel,
                                                             const Timeline &timeline) {
  llvm::MapVector<Operation *, Request> requests;
  kernel->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (auto shared = dyn_cast<SharedOp>(op)) {
      Request &request = requests[op] = {getSharedBytes(op)};
      // A buffer is a whole number of matrices, so aligning it to one of them wastes nothing.
      if (ArrayType type = shared.getType(); type.getLayout() && !type.getPadding())
        request.alignment = std::clamp(type.getMatrixBytes(), request.alignment, kSwizzleBytes);
    } else if (int64_t bytes = getSharedBytes(op)) {
      requests[op] = {.bytes = bytes,
                      .lifetime = timeline.of(isa<RingOp, TensorMemoryOp>(op) ? kernel : op)};
    }
    for (MemoryUse use : getMemoryUses(op))
      if (auto buffer = use.root.getDefiningOp<SharedOp>())
        requests[buffer].include(timeline.ofUse(buffer, op));
  });
  return requests;
}

/// Puts each request, the largest first, at the lowest offset that is free for its lifetime.
static int64_t placeFirstFit(MutableArrayRef<Request *> requests) {
  llvm::sort(requests,
             [](Request *a, Request *b) { return std::tie(b->bytes, a) < std::tie(a->bytes, b); });
  SmallVector<Request *> placed;
  int64_t total = 0;
  for (Request *request : requests) {
    for (Request *other : placed)
      if (other->lifetime->overlaps(*request->lifetime) &&
          other->offset < request->offset + request->bytes)
        request->offset = std::max<int64_t>(
            request->offset, llvm::alignTo(other->offset + other->bytes, request->alignment));
    placed.insert(llvm::upper_bound(placed, request,
                                    [](Request *a, Request *b) { return a->offset < b->offset; }),
                  request);
    total = std::max(total, request->offset + request->bytes);
  }
  return total;
}

SharedPlacement tile::placeShared(Operation *kernel, bool isTight) {
  llvm::MapVector<Operation *, Request> requests = collectRequests(kernel, Timeline(kernel));
  SmallVector<Request *> used;
  int64_t privateBytes = 0;
  for (auto &[op, request] : requests) {
    if (!isTight && !isa<SharedOp>(op) && privateBytes + request.bytes <= kPrivateScratchBytes) {
      privateBytes += request.bytes;
      request.include({0, std::numeric_limits<unsigned>::max()});
    }
    if (request.lifetime)
      used.push_back(&request);
  }
  SharedPlacement placement{.totalBytes = placeFirstFit(used)};
  for (auto &[op, request] : requests)
    placement.offsets.emplace_back(op, request.offset);
  return placement;
}

SmallVector<int64_t> tile::getPeakSharedBytes(Operation *kernel, ArrayRef<Operation *> ops) {
  Timeline timeline(kernel);
  // The change at each position, and then the sum of the changes so far.
  std::vector<int64_t> bytes(timeline.of(kernel).last + 2);
  for (const auto &[op, request] : collectRequests(kernel, timeline)) {
    if (!request.lifetime)
      continue;
    bytes[request.lifetime->first] += request.bytes;
    bytes[request.lifetime->last + 1] -= request.bytes;
  }
  std::partial_sum(bytes.begin(), bytes.end(), bytes.begin());
  return llvm::map_to_vector(ops, [&](Operation *op) {
    Lifetime stretch = timeline.of(op);
    return *std::max_element(&bytes[stretch.first], &bytes[stretch.last + 1]);
  });
}
