// Takes a long formula through its branches a piece at a time.
//
// A tile's ops arrive one after the other, each on all the elements. The assembler interleaves them
// to save registers, but never past a branch.

#include "Pieces.h"

#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace mlir::tile::simt {

static bool isArithmetic(Operation *op) {
  return op && isMemoryEffectFree(op) && !op->hasTrait<OpTrait::IsTerminator>();
}

/// Moves `op` before `end` if it is `pending`, and first what it needs.
static void place(Operation *op, Operation *end, DenseSet<Operation *> &pending) {
  if (!pending.erase(op))
    return;
  op->walk([&](Operation *inner) {
    for (Value operand : inner->getOperands())
      place(operand.getDefiningOp(), end, pending);
  });
  op->moveBefore(end);
}

void orderByPiece(Pieces pieces) {
  while (!pieces.empty()) {
    Operation *end = pieces.pop_back_val();
    while (isArithmetic(end))
      end = end->getNextNode();
    SmallVector<Operation *> ops;
    for (Operation *op = end->getPrevNode(); isArithmetic(op); op = op->getPrevNode())
      ops.push_back(op);
    DenseSet<Operation *> pending(llvm::from_range, ops);
    pieces.set_subtract(ops);

    auto isPending = [&](Operation *user) {
      return pending.contains(end->getBlock()->findAncestorOpInBlock(*user));
    };
    llvm::erase_if(ops, [&](Operation *op) { return llvm::any_of(op->getUsers(), isPending); });
    for (Operation *result : llvm::reverse(ops))
      place(result, end, pending);
  }
}

} // namespace mlir::tile::simt
