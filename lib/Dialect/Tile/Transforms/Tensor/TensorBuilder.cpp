// Turns products on tiles into ops on tensor memory.

#include "TensorBuilder.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"
#include "tile/Dialect/Tile/IR/Annotations.h"

namespace mlir::tile {

Value TensorBuilder::matrix(TensorMatrixType type, int64_t column, Value slot, int64_t stride) {
  Value first = i32(column);
  return TensorMatrixOp::create(*this, type, memory,
                                slot ? add(mul(slot, i32(stride)), first) : first);
}

TensorMmaOp TensorBuilder::start(MmaOp product, Value sums, Value accumulate, Value ticket, Value a,
                                 ValueRange scales) {
  auto started = TensorMmaOp::create(*this, memory, a ? a : product.getA(), product.getB(), sums,
                                     accumulate, scales, ticket, product.getIsUnsigned());
  started->setAttr(kInstructionAttr, product->getAttr(kInstructionAttr));
  return started;
}

Value TensorBuilder::isLater(scf::ForOp loop) {
  return compare(arith::CmpIPredicate::ne, loop.getInductionVar(), loop.getLowerBound());
}

void TensorBuilder::clearIfSkipped(scf::ForOp loop, Type tile, Value sums) {
  Value isSkipped =
      compare(loop.getUnsignedCmp() ? arith::CmpIPredicate::ule : arith::CmpIPredicate::sle,
              loop.getUpperBound(), loop.getLowerBound());
  if (matchPattern(isSkipped, m_Zero()))
    return;
  InsertionGuard guard(*this);
  setInsertionPoint(scf::IfOp::create(*this, isSkipped).thenYield());
  TensorStoreOp::create(*this, arith::ConstantOp::create(*this, getZeroAttr(tile)), sums);
}

TensorMatrixType placeSums(MmaOp product) {
  return placeRows(getProductPlan(product, Machine::of(product).chip), product.getType());
}

scf::ForOp stopCarrying(scf::ForOp loop, const BitVector &positions) {
  for (int position = positions.find_last(); position >= 0;
       position = positions.find_prev(position)) {
    loop.getBody()->getTerminator()->eraseOperand(position);
    loop.getBody()->eraseArgument(position + 1);
    loop.getInitArgsMutable().erase(position);
  }
  return cast<scf::ForOp>(IRRewriter(loop).eraseOpResults(loop, positions));
}

} // namespace mlir::tile
