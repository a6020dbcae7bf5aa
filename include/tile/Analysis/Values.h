// Small questions about the values of a kernel. Internal.

#ifndef TILE_ANALYSIS_VALUES_H
#define TILE_ANALYSIS_VALUES_H

#include "tile/Dialect/Tile/IR/TileOps.h"

namespace mlir::tile {

/// Calls `visit` on each value that `kernel` defines inside its body, until it fails.
LogicalResult visitValues(KernelOp kernel, function_ref<LogicalResult(Value)> visit);

/// Whether it is a constant whose bits are all zero.
bool isZero(Value value);

/// Whether it is a float constant by which a division is a multiplication.
bool hasExactInverse(Value divisor);

/// Whether `op` gives its operand's registers other names, and so is no instruction.
bool keepsRegisters(Operation *op);

/// What `tile` repeats or rearranges, through any splats, broadcasts, reshapes and permutations.
Value findSource(Value tile);

/// For a splat, a broadcast, a permutation or a reshape that keeps indices: the map from an index
/// in its result to the index in its source.
LinearMap getSourceMap(Operation *op);

} // namespace mlir::tile

#endif // TILE_ANALYSIS_VALUES_H
