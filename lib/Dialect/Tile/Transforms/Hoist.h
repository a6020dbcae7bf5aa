// Moves one value's ops out of a loop. Moving all that could go would cost registers.

#ifndef TILE_LIB_DIALECT_TILE_TRANSFORMS_HOIST_H
#define TILE_LIB_DIALECT_TILE_TRANSFORMS_HOIST_H

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::tile {

/// Moves a value out of `loop` if it is the same in every iteration, and tells whether it is
/// outside.
inline bool hoist(Value value, scf::ForOp loop, unsigned depth = 0) {
  constexpr unsigned kMaxDepth = 8;
  if (loop.isDefinedOutsideOfLoop(value))
    return true;
  Operation *op = value.getDefiningOp();
  if (!op || depth == kMaxDepth || !isPure(op) || op->getNumRegions() != 0 ||
      !llvm::all_of(op->getOperands(), [&](Value input) { return hoist(input, loop, depth + 1); }))
    return false;
  op->moveBefore(loop);
  return true;
}

} // namespace mlir::tile

#endif // TILE_LIB_DIALECT_TILE_TRANSFORMS_HOIST_H
