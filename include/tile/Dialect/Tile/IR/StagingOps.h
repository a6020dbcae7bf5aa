// Ops that stage matrix operands in shared memory. Internal.

#ifndef TILE_DIALECT_TILE_IR_STAGINGOPS_H
#define TILE_DIALECT_TILE_IR_STAGINGOPS_H

#include "tile/Dialect/Tile/IR/TileDialect.h"

namespace mlir::tile {

/// The largest extent of an array in bulk copies. Their coordinates are signed 32-bit integers, and
/// a tile that starts here must not wrap.
inline constexpr int64_t kMaxBulkExtent = (int64_t{1} << 31) - (2 * kMaxTileElements);

} // namespace mlir::tile

#define GET_OP_CLASSES
#include "tile/Dialect/Tile/IR/StagingOps.h.inc"

#endif // TILE_DIALECT_TILE_IR_STAGINGOPS_H
