// Which products may not become part of a fused multiply-add.

#ifndef TILE_LIB_CONVERSION_TILETOSIMT_ROUNDING_H
#define TILE_LIB_CONVERSION_TILETOSIMT_ROUNDING_H

#include "tile/Dialect/Tile/IR/TileOps.h"

namespace mlir::tile {

/// Gives `simt::kRoundedAttr` to each `arith.mulf` that must be rounded as it is written. This
/// looks at tiles, since the way of a value between threads cannot be followed afterwards.
/// Without `fma`, that is every product, and every `math.exp` too.
void markRoundedProducts(KernelOp kernel);

} // namespace mlir::tile

#endif // TILE_LIB_CONVERSION_TILETOSIMT_ROUNDING_H
