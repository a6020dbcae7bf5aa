// Small questions about the values of a kernel.

#include "tile/Analysis/Values.h"

#include "mlir/IR/Matchers.h"
#include "tile/Dialect/Tile/IR/ExchangeOps.h"

using namespace mlir;
using namespace mlir::tile;

bool tile::isZero(Value value) {
  return matchPattern(value, m_Zero()) || matchPattern(value, m_PosZeroFloat());
}

bool tile::hasExactInverse(Value divisor) {
  APFloat constant(0.0F);
  return matchPattern(divisor, m_ConstantFloat(&constant)) && constant.getExactInverse(nullptr);
}

LinearMap tile::getSourceMap(Operation *op) {
  ArrayRef<int64_t> source = getTileShape(op->getOperand(0).getType());
  ArrayRef<int64_t> result = getTileShape(op->getResult(0).getType());
  unsigned bits = Layout(result).getIndexBits();
  if (auto permute = dyn_cast<PermuteOp>(op))
    return getPermuteMap(source, permute.getOrder()).rightInverse(bits);
  if (isa<BroadcastOp>(op))
    return getShrinkMap(result, source);
  return isa<SplatOp>(op) ? LinearMap(SmallVector<uint32_t>(bits, 0)) : LinearMap::identity(bits);
}

LogicalResult tile::visitValues(KernelOp kernel, function_ref<LogicalResult(Value)> visit) {
  WalkResult walk = kernel.walk<WalkOrder::PreOrder>([&](Block *block) -> WalkResult {
    for (Value value : block->getArguments())
      if (failed(visit(value)))
        return failure();
    for (Operation &op : *block)
      for (Value value : op.getResults())
        if (failed(visit(value)))
          return failure();
    return success();
  });
  return failure(walk.wasInterrupted());
}

bool tile::keepsRegisters(Operation *op) {
  if (auto convert = dyn_cast<ConvertLayoutOp>(op))
    return findLayout(convert.getSource().getType())->getThreadMap() ==
           findLayout(convert.getType())->getThreadMap();
  return isa<ReshapeOp, PermuteOp, BroadcastOp>(op);
}

Value tile::findSource(Value tile) {
  while (isa_and_present<SplatOp, BroadcastOp, ReshapeOp, PermuteOp>(tile.getDefiningOp()))
    tile = tile.getDefiningOp()->getOperand(0);
  return tile;
}
