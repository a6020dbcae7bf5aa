// Ops on tensor memory. Internal.

#ifndef TILE_DIALECT_TILE_IR_TENSORMEMORYOPS_H
#define TILE_DIALECT_TILE_IR_TENSORMEMORYOPS_H

#include "tile/Dialect/Tile/IR/TileDialect.h"

namespace mlir::tile {

/// The most products of the queue that are in flight. One runs while the next waits behind it.
inline constexpr int64_t kQueuedProducts = 2;

} // namespace mlir::tile

#define GET_OP_CLASSES
#include "tile/Dialect/Tile/IR/TensorMemoryOps.h.inc"

#endif // TILE_DIALECT_TILE_IR_TENSORMEMORYOPS_H
