// Moves chosen ops up, with only what they need. Moving all that could go would cost registers.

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

/// Moves `roots` before `place`, with the ops of its block that they need. Nothing moves unless
/// `canMove` holds for all of them.
inline bool hoistBefore(ArrayRef<Operation *> roots, Operation *place,
                        function_ref<bool(Operation *)> canMove) {
  SetVector<Operation *> needed(roots.begin(), roots.end());
  for (size_t next = 0; next < needed.size(); ++next) {
    Operation *op = needed[next];
    if (op == place || !canMove(op))
      return false;
    for (Value operand : op->getOperands())
      if (Operation *source = operand.getDefiningOp();
          source && source->getBlock() == place->getBlock() && !source->isBeforeInBlock(place))
        needed.insert(source);
  }
  SmallVector<Operation *> ops = needed.takeVector();
  llvm::sort(ops, [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  for (Operation *op : ops)
    op->moveBefore(place);
  return true;
}

} // namespace mlir::tile

#endif // TILE_LIB_DIALECT_TILE_TRANSFORMS_HOIST_H
