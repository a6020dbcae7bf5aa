// Lets a product add to its sums in place. Internal.

#ifndef TILE_DIALECT_TILE_TRANSFORMS_FUSESUMS_H
#define TILE_DIALECT_TILE_TRANSFORMS_FUSESUMS_H

#include "mlir/IR/Operation.h"

namespace mlir::tile {

/// Replaces the addition `sums + dot(a, b, 0)` by `dot(a, b, sums)` and erases it, if nothing else
/// uses that product and `accepts` the sums.
void fuseSum(Operation *addition, function_ref<bool(Value)> accepts);

} // namespace mlir::tile

#endif // TILE_DIALECT_TILE_TRANSFORMS_FUSESUMS_H
