// How much shared memory each op needs, and when. Internal.

#ifndef TILE_PLANNING_SHAREDSPACE_H
#define TILE_PLANNING_SHAREDSPACE_H

#include "tile/Dialect/Tile/IR/TileDialect.h"

namespace mlir::tile {

/// Room for the rings' barriers and the buffers' alignment.
constexpr int64_t kReservedBytes = 1024;

/// The bytes of a buffer in each CTA. Saturates, since a buffer's shape may be absurd.
int64_t getBufferBytes(ArrayType buffer);

/// The bytes of a buffer, a ring's barriers or a collective's scratch; 0 for other ops.
int64_t getSharedBytes(Operation *op);

struct SharedPlacement {
  llvm::SmallVector<std::pair<Operation *, int64_t>> offsets;
  int64_t totalBytes = 0;
};

/// Gives an offset to each op that needs one. Ops whose lifetimes are apart may share bytes. Small
/// scratch areas do so only if space `isTight`, since that costs barriers.
SharedPlacement placeShared(Operation *kernel, bool isTight = false);

/// The most bytes that are in use at one time during each of `ops`, without any gaps between them.
SmallVector<int64_t> getPeakSharedBytes(Operation *kernel, ArrayRef<Operation *> ops);

} // namespace mlir::tile

#endif // TILE_PLANNING_SHAREDSPACE_H
