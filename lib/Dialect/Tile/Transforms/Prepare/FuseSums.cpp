// Lets `sums += dot(a, b)` accumulate in place, which saves a tile of registers and a wait.

#include "tile/Dialect/Tile/Transforms/FuseSums.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "tile/Analysis/Values.h"
#include "tile/Dialect/Tile/IR/TileOps.h"
#include "tile/Dialect/Tile/Transforms/Passes.h"

namespace mlir::tile {

#define GEN_PASS_DEF_FUSESUMSPASS
#include "tile/Dialect/Tile/Transforms/TransformPasses.h.inc"

/// The products in `block` that add up to `value` alone, the last first, if they start from zero.
static SmallVector<DotOp> findProducts(Value value, Block *block) {
  SmallVector<DotOp> products;
  for (; !isZero(value); value = products.back().getAcc()) {
    auto product = value.getDefiningOp<DotOp>();
    if (!product || !product->hasOneUse() || product->getBlock() != block)
      return {};
    products.push_back(product);
  }
  return products;
}

/// Replaces `step` by these products, which then start from `sums`.
static void fuseInto(Operation *step, ArrayRef<DotOp> products, Value sums) {
  for (DotOp product : llvm::reverse(products))
    product->moveBefore(step);
  DotOp first = products.back();
  first.getAccMutable().set(sums);
  step->replaceAllUsesWith(products.front());
  step->erase();
}

void fuseSum(Operation *addition, function_ref<bool(Value)> accepts) {
  for (unsigned side : {1, 0}) {
    SmallVector<DotOp> products = findProducts(addition->getOperand(side), addition->getBlock());
    Value sums = addition->getOperand(1 - side);
    if (!products.empty() && accepts(sums))
      return fuseInto(addition, products, sums);
  }
}

/// Whether `tile` is made from sums that a loop carries, or from another product's. A product that
/// started from anything else, such as a bias or a mask, would have to wait for it.
static bool continuesSums(Value tile) {
  SetVector<Value> sources;
  sources.insert(tile);
  for (size_t next = 0; next < sources.size(); ++next) {
    Operation *op = sources[next].getDefiningOp();
    if (!op || isa<DotOp, RegionBranchOpInterface>(op))
      return true;
    if (op->hasTrait<OpTrait::Elementwise>())
      sources.insert_range(llvm::make_filter_range(
          op->getOperands(), [&](Value input) { return input.getType() == tile.getType(); }));
  }
  return isZero(tile);
}

/// The steps of `sums -= product`, the last first, if the loop does nothing else with these sums.
static SmallVector<arith::SubFOp> findSubtractions(scf::ForOp loop, BlockArgument sums) {
  SmallVector<arith::SubFOp> steps;
  for (Value value = loop.getTiedLoopYieldedValue(sums)->get(); value != sums;
       value = steps.back().getLhs()) {
    auto step = value.getDefiningOp<arith::SubFOp>();
    if (!step || !step.getLhs().hasOneUse() || !step->hasOneUse() ||
        findProducts(step.getRhs(), loop.getBody()).empty())
      return {};
    steps.push_back(step);
  }
  return steps;
}

/// Tensor cores only add, so a loop that subtracts products carries the negative of its sums.
static void fuseDifferences(scf::ForOp loop) {
  OpBuilder b(loop);
  // Unlike a change of sign, this leaves terms that cancel at +0.
  auto negate = [&](Value tile) {
    Value zeros = arith::ConstantOp::create(b, loop.getLoc(), b.getZeroAttr(tile.getType()));
    return arith::SubFOp::create(b, loop.getLoc(), zeros, tile);
  };
  for (BlockArgument sums : loop.getRegionIterArgs()) {
    SmallVector<arith::SubFOp> steps = findSubtractions(loop, sums);
    if (steps.empty())
      continue;
    for (arith::SubFOp step : steps)
      fuseInto(step, findProducts(step.getRhs(), loop.getBody()), step.getLhs());
    OpOperand *start = loop.getTiedLoopInit(sums);
    b.setInsertionPoint(loop);
    start->set(negate(start->get()));
    Value result = loop.getTiedLoopResult(sums);
    b.setInsertionPointAfter(loop);
    arith::SubFOp restored = negate(result);
    result.replaceAllUsesExcept(restored, restored);
  }
}

namespace {

struct FuseSumsPass : impl::FuseSumsPassBase<FuseSumsPass> {
  void runOnOperation() override {
    bool mayRound = getOperation().getFma().value_or(true);
    getOperation().walk([&](Operation *op) {
      if (isa<arith::AddIOp>(op) || (mayRound && isa<arith::AddFOp>(op)))
        fuseSum(op, continuesSums);
      else if (auto loop = dyn_cast<scf::ForOp>(op); loop && mayRound)
        fuseDifferences(loop);
    });
  }
};

} // namespace
} // namespace mlir::tile
