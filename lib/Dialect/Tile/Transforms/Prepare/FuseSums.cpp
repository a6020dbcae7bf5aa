// Lets `sums += dot(a, b)` accumulate in place, which saves a tile of registers and a wait.

#include "tile/Dialect/Tile/Transforms/FuseSums.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "tile/Analysis/Junction.h"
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

namespace {

/// Sums that a loop carries, and from which it only subtracts products.
struct Differences {
  OpOperand *start = nullptr;
  SmallVector<arith::SubFOp> steps;
  SmallVector<Value> results;
};

} // namespace

/// Follows `result` back through the loop's branches and inner loops. All that it meets will change
/// sign, so nothing else in the loop may read it, and no other variable may merge with it.
static std::optional<Differences> findDifferences(Operation *loop, Value result) {
  Differences found;
  SetVector<Value> sums(&result, &result + 1);
  DenseSet<OpOperand *> links;
  SmallVector<OpOperand *> starts;
  auto follow = [&](OpOperand *use) {
    if (!links.insert(use).second)
      return;
    if (use->getOwner() == loop)
      starts.push_back(use);
    else
      sums.insert(use->get());
  };
  for (size_t next = 0; next < sums.size(); ++next) {
    Operation *op = getOwningOp(sums[next]);
    if (!loop->isAncestor(op))
      return std::nullopt;
    if (auto step = dyn_cast<arith::SubFOp>(op);
        step && !findProducts(step.getRhs(), step->getBlock()).empty()) {
      found.steps.push_back(step);
      follow(&step.getLhsMutable());
      continue;
    }
    std::optional<Junction> junction = findJunction(sums[next]);
    if (!junction || !isa<RegionBranchOpInterface>(op))
      return std::nullopt;
    sums.insert_range(junction->members);
    llvm::for_each(junction->incoming, follow);
  }
  for (Value value : sums) {
    if (value.getDefiningOp() == loop)
      found.results.push_back(value);
    else if (!llvm::all_of(value.getUses(), [&](OpOperand &use) { return links.contains(&use); }))
      return std::nullopt;
  }
  if (found.steps.empty() || starts.size() != 1)
    return std::nullopt;
  found.start = starts.front();
  return found;
}

/// Tensor cores only add, so a loop that subtracts products carries the negative of its sums.
static void fuseDifferences(Operation *loop, const Differences &differences) {
  OpBuilder b(loop);
  // Unlike a change of sign, this leaves terms that cancel at +0.
  auto negate = [&](Value tile) {
    Value zeros = arith::ConstantOp::create(b, loop->getLoc(), b.getZeroAttr(tile.getType()));
    return arith::SubFOp::create(b, loop->getLoc(), zeros, tile);
  };
  differences.start->set(negate(differences.start->get()));
  for (arith::SubFOp step : differences.steps)
    fuseInto(step, findProducts(step.getRhs(), step->getBlock()), step.getLhs());
  b.setInsertionPointAfter(loop);
  for (Value result : differences.results) {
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
    });
    if (!mayRound)
      return;
    getOperation().walk<WalkOrder::PreOrder>([](LoopLikeOpInterface loop) {
      for (Value result : loop->getResults())
        if (std::optional<Differences> differences = findDifferences(loop, result))
          fuseDifferences(loop, *differences);
    });
  }
};

} // namespace
} // namespace mlir::tile
