// Fixes where the registers of each `wgmma` are written.
//
// LLVM moves arithmetic freely past fences and waits, but ptxas needs it between them:
//
// - It serialises the products if a register of theirs is written after the fence.
// - It reserves a left operand's registers up to the wait only if nothing defines them again on the
//   way. If the next iteration does, it also lends them to other values, and the product is wrong.
// - Versions 12.8 to 13.0 may reuse those of a left operand that the next iteration still needs.

#include "GroupOperands.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "tile/Dialect/Ptx/IR/PtxOps.h"
#include "tile/Dialect/Simt/IR/SimtOps.h"
#include "tile/Dialect/Simt/Transforms/ScalarBuilder.h"

namespace mlir::tile::simt {

/// Whether each iteration of `loop` computes `value` from something that it reads or waits for.
static bool isRenewedBy(LoopLikeOpInterface loop, Value value) {
  llvm::SetVector<Value> inputs;
  inputs.insert(value);
  for (size_t next = 0; next < inputs.size(); ++next) {
    auto argument = dyn_cast<BlockArgument>(inputs[next]);
    if (OpOperand *yielded = argument ? loop.getTiedLoopYieldedValue(argument) : nullptr)
      inputs.insert(yielded->get());
    Operation *source = inputs[next].getDefiningOp();
    if (!source || !loop->isProperAncestor(source))
      continue;
    if (!isMemoryEffectFree(source) && !isa<ptx::PinOp>(source))
      return true;
    inputs.insert_range(source->getOperands());
    for (Region &region : source->getRegions())
      for (Block &block : region)
        inputs.insert_range(block.getTerminator()->getOperands());
  }
  return false;
}

/// The op at which the previous iteration's products behind this fence are known to have ended, or
/// null if they end in their own iteration. One that reads registers always has its wait before the
/// fence (`ProductWaits.cpp`); for any other, this may be the fence.
static Operation *findEndOfPrevious(GroupMmaFenceOp fence) {
  Block *body = fence->getBlock();
  if (!isa<LoopLikeOpInterface>(body->getParentOp()))
    return nullptr;
  uint32_t groups = 0;
  auto ends = [&](Operation &op) {
    groups += isa<GroupMmaCommitOp>(op) ? 1 : 0;
    auto wait = dyn_cast<GroupMmaWaitOp>(op);
    return wait && wait.getPending() < groups;
  };
  if (std::any_of(fence->getIterator(), body->end(), ends))
    return nullptr;
  return &*std::find_if(body->begin(), fence->getIterator(), ends);
}

/// Whether `op` may come to no instruction, and leave its result in its operand's register.
static bool onlyMovesBits(Operation *op) {
  return isa<LLVM::BitcastOp, LLVM::InsertElementOp, LLVM::ExtractElementOp, arith::BitcastOp,
             arith::ExtUIOp, arith::TruncIOp, GroupMmaWaitOp, ptx::PinOp>(op);
}

static bool isWord(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  Type element = getElementTypeOrSelf(type);
  return element.isIntOrFloat() &&
         element.getIntOrFloatBitWidth() * (vector ? vector.getNumElements() : 1) == 32;
}

/// The last operand that the result follows from, and that is no constant.
static OpOperand *findInput(OpResult result) {
  Operation *op = result.getOwner();
  if (isa<GroupMmaWaitOp>(op))
    return &op->getOpOperand(result.getResultNumber());
  for (OpOperand &input : llvm::reverse(op->getOpOperands()))
    if (!matchPattern(input.get(), m_Constant()))
      return &input;
  return nullptr;
}

/// Keeps the instruction that gives `word` below `end`, by a pin on its input. It fails if no such
/// instruction stands there.
static bool keepBelow(Operation *end, Value word) {
  bool isComputed = false;
  for (auto result = dyn_cast<OpResult>(word); result;) {
    Operation *op = result.getOwner();
    if (op->getBlock() != end->getBlock() || !end->isBeforeInBlock(op) || op->getNumRegions() != 0)
      return false;
    isComputed |= !onlyMovesBits(op);
    if (!onlyMovesBits(op) && !isMemoryEffectFree(op))
      return true;
    OpOperand *input = findInput(result);
    if (!input)
      return false;
    if (Type type = input->get().getType(); isComputed && isWord(type)) {
      ScalarBuilder b(op);
      Value bits = b.createOrFold<LLVM::BitcastOp>(b.getI32Type(), input->get());
      input->set(
          b.createOrFold<LLVM::BitcastOp>(type, ptx::PinOp::create(b, bits.getType(), bits)));
      return true;
    }
    result = dyn_cast<OpResult>(input->get());
  }
  return false;
}

static void pinOperands(GroupMmaFenceOp fence) {
  ScalarBuilder b(fence);
  auto pin = [&](OpOperand &operand) {
    Operation *source = operand.get().getDefiningOp();
    if (source && !isa<GroupMmaOp, GroupMmaWaitOp, scf::ForOp, scf::WhileOp, scf::IfOp>(source) &&
        (source->getBlock() != fence->getBlock() || source->isBeforeInBlock(fence)))
      operand.set(ptx::PinOp::create(b, operand.get().getType(), operand.get()));
  };
  auto loop = fence->getParentOfType<LoopLikeOpInterface>();
  Operation *end = findEndOfPrevious(fence);
  for (Operation *next = fence->getNextNode(); next && !isa<GroupMmaFenceOp>(next);
       next = next->getNextNode()) {
    auto product = dyn_cast<GroupMmaOp>(next);
    if (!product)
      continue;
    for (OpOperand &operand : product.getAMutable()) {
      Value word = operand.get();
      if (!word.getType().isInteger(32))
        continue;
      // A copy that ptxas cannot remove stands at the fence, but costs an instruction.
      if (loop && (!isRenewedBy(loop, word) || (end && !keepBelow(end, word))))
        operand.set(ptx::PinOp::create(b, word.getType(), word, /*anew=*/true));
      else
        pin(operand);
    }
    if (!matchPattern(product.getAccumulate(), m_Zero()))
      llvm::for_each(product.getAccMutable(), pin);
  }
}

void pinGroupOperands(Operation *root) { root->walk(pinOperands); }

} // namespace mlir::tile::simt
