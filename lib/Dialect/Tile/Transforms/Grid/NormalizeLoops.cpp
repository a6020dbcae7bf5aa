// Makes every `scf.for` count from 0 by 1, so that stepping its counter cannot overflow.

#include "../Hoist.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "tile/Analysis/Bounds.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Dialect/Tile/IR/TileOps.h"
#include "tile/Dialect/Tile/Transforms/IntegerBuilder.h"
#include "tile/Dialect/Tile/Transforms/Passes.h"
#include "tile/Dialect/Tile/Transforms/TileBuilder.h"

namespace mlir::tile {

#define GEN_PASS_DEF_NORMALIZELOOPSPASS
#include "tile/Dialect/Tile/Transforms/TransformPasses.h.inc"

namespace {

using arith::CmpIPredicate;

/// The iterations of `loop` as an unsigned number, which always fits the loop's type.
Value countIterations(IntegerBuilder &b, scf::ForOp loop) {
  Value start = loop.getLowerBound(), stop = loop.getUpperBound(), step = loop.getStep();
  Value zero = b.constant(0, start.getType()), one = b.constant(1, start.getType());
  CmpIPredicate above = loop.getUnsignedCmp() ? CmpIPredicate::ugt : CmpIPredicate::sgt;
  Value count = b.sub(stop, start);
  if (!isOneInteger(step)) {
    Value advances = b.compare(above, step, zero);
    // The divisor is safe whether or not the loop runs, since the division may be hoisted.
    Value more = b.createOrFold<arith::DivUIOp>(b.sub(count, one), b.select(advances, step, one));
    count = b.select(advances, b.add(more, one), zero);
  }
  return b.select(b.compare(above, stop, start), count, zero);
}

void normalize(scf::ForOp loop) {
  Value start = loop.getLowerBound(), step = loop.getStep(), counter = loop.getInductionVar();
  Type type = counter.getType();
  bool isShort = loop->removeAttr(kShortRangeAttr) || getConstantIntValue(start).value_or(-1) >= 0;
  isShort &= !loop.getUnsignedCmp();
  if (!isa<IntegerType>(type) || (isShort && isZeroInteger(start) && isOneInteger(step)))
    return;

  IntegerBuilder b(loop);
  Value count = countIterations(b, loop);
  if (!isShort && type.getIntOrFloatBitWidth() < 64)
    count = b.createOrFold<arith::ExtUIOp>(b.getI64Type(), count);
  else if (!isShort) // No loop lives to see its 2^63rd iteration.
    count = b.createOrFold<arith::MinUIOp>(count, b.constant(INT64_MAX, type));
  loop.setLowerBound(b.constant(0, count.getType()));
  loop.setUpperBound(count);
  loop.setStep(b.constant(1, count.getType()));
  loop.setUnsignedCmp(false);

  SmallVector<OpOperand *> uses(llvm::make_pointer_range(counter.getUses()));
  counter.setType(count.getType());
  b.setInsertionPointToStart(loop.getBody());
  auto flags = isShort ? arith::IntegerOverflowFlags::nsw : arith::IntegerOverflowFlags::none;
  Value distance = b.createOrFold<arith::MulIOp>(b.resize(counter, type), step, flags);
  Value position = b.createOrFold<arith::AddIOp>(distance, start, flags);
  for (OpOperand *use : uses)
    use->set(position);
}

/// Computes from the counter each integer that the loop carries only to add the same to it, so that
/// its alignment is known and later iterations' values can be had early.
void replaceOffsets(scf::ForOp loop) {
  if (!isa<IntegerType>(loop.getInductionVar().getType()))
    return;
  for (auto [offset, first, next] :
       llvm::zip_equal(loop.getRegionIterArgs(), loop.getInitArgs(), loop.getYieldedValues())) {
    auto sum = next.getDefiningOp<arith::AddIOp>();
    if (!sum || getIntegerWidth(sum.getType()) < 32 || findLayout(sum.getType()) ||
        !llvm::is_contained(sum->getOperands(), offset))
      continue;
    Value step = sum.getLhs() == offset ? sum.getRhs() : sum.getLhs();
    if (!hoist(step, loop))
      continue;
    TileBuilder b(&loop.getBody()->front());
    Value count = b.resize(loop.getInductionVar(), getElementTypeOrSelf(sum));
    offset.replaceAllUsesWith(b.add(b.mul(b.broadcast(count, getShape(step)), step), first));
  }
}

struct NormalizeLoopsPass : impl::NormalizeLoopsPassBase<NormalizeLoopsPass> {
  void runOnOperation() override {
    getOperation().walk([](scf::ForOp loop) {
      normalize(loop);
      replaceOffsets(loop);
    });
  }
};

} // namespace
} // namespace mlir::tile
