// What is done to an imported kernel once all of it is translated.

#include "Translator.h"

#include "mlir/IR/Dominance.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "tile/Analysis/Alignment.h"
#include "tile/Analysis/Bounds.h"
#include "tile/Analysis/Junction.h"
#include "tile/Analysis/Values.h"
#include "tile/Dialect/Tile/Transforms/FuseSums.h"

namespace mlir::tile::triton {

/// The values that an effect depends on. One that only feeds its own next iteration is not among
/// them.
static SetVector<Value> findLive(KernelOp kernel) {
  SetVector<Value> live;
  auto addControl = [&](Operation *op) {
    if (auto loop = dyn_cast<scf::ForOp>(op))
      live.insert(loop.getInductionVar());
    else if (isa<scf::IfOp, scf::ConditionOp>(op))
      live.insert(op->getOperand(0));
    else if (isa<ReduceOp, ScanOp, YieldOp>(op) ||
             (op->getNumRegions() == 0 && !isa<scf::YieldOp, LoadOp>(op) &&
              !isMemoryEffectFree(op)))
      live.insert_range(op->getOperands());
  };
  kernel.walk(addControl);
  for (size_t next = 0; next < live.size(); ++next) {
    live.insert_range(getInputs(live[next]));
    if (auto load = live[next].getDefiningOp<LoadOp>())
      live.insert_range(load->getOperands());
  }
  return live;
}

/// Cuts what loops carry for nothing, which canonicalisation then removes.
static void cutDeadCycles(KernelOp kernel) {
  SetVector<Value> live = findLive(kernel);
  kernel.walk([&](LoopLikeOpInterface loop) {
    TileBuilder b(loop);
    for (Region &region : loop->getRegions())
      for (BlockArgument carried : region.getArguments())
        if (!live.contains(carried) && !carried.use_empty())
          carried.replaceAllUsesWith(b.zeros(carried.getType()));
  });
}

static void simplify(KernelOp kernel) {
  MLIRContext *context = kernel.getContext();
  RewritePatternSet patterns(context);
  scf::IfOp::getCanonicalizationPatterns(patterns, context);
  scf::ForOp::getCanonicalizationPatterns(patterns, context);
  scf::WhileOp::getCanonicalizationPatterns(patterns, context);
  (void)applyPatternsGreedily(kernel, std::move(patterns),
                              GreedyRewriteConfig().setUseTopDownTraversal());
  IRRewriter rewriter(kernel);
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, kernel);
}

/// A comparison of what addresses or their masks are made of is exact wherever it is used.
static void shareMasks(KernelOp kernel, ArrayRef<std::pair<Value, Value>> comparisons) {
  SetVector<Value> live = findLive(kernel);
  auto isShared = [&](Value operand) {
    operand = findSource(operand);
    return live.contains(operand) ||
           isa<KernelOp, GridOp, arith::ConstantOp, arith::ExtSIOp>(getOwningOp(operand));
  };
  for (auto [bits, exact] : comparisons)
    if (auto twin = exact.getDefiningOp<arith::CmpIOp>();
        twin && bits.getDefiningOp<arith::CmpIOp>() && llvm::all_of(twin.getOperands(), isShared))
      bits.replaceAllUsesWith(exact);
}

/// Removes a selection of the zeros that a masked load gives anyway.
static void dropZeroFill(arith::SelectOp select) {
  auto load = select.getTrueValue().getDefiningOp<LoadOp>();
  if (load && load.getMask() == select.getCondition() && isZero(select.getFalseValue()))
    select.replaceAllUsesWith(load.getResult());
}

/// Triton's division truncates, and by 0 gives any value. On natural numbers, ours is the same and
/// is cheaper.
static void finishDivisions(KernelOp kernel) {
  struct Division {
    Operation *op;
    bool isDivisorNatural, isNatural;
  };
  SmallVector<Division> divisions;
  std::optional<Bounds> bounds;
  kernel.walk([&](Operation *op) {
    if (!isa<arith::DivSIOp, arith::RemSIOp>(op))
      return;
    if (!bounds)
      bounds.emplace(kernel);
    auto isNatural = [&](unsigned number) {
      return bounds->getRules().isAtLeast(bounds->get(op->getOpOperand(number)), 0);
    };
    divisions.push_back({op, isNatural(1), isNatural(0) && isNatural(1)});
  });
  if (divisions.empty())
    return;
  Alignment alignment(kernel);
  for (auto [op, isDivisorNatural, isNatural] : divisions) {
    TileBuilder b(op);
    Value uniform = findUniform(b, op->getOperand(1));
    Value divisor = uniform ? uniform : op->getOperand(1);
    // The least that it can be but for 0 keeps what is known of its multiples.
    int64_t least = int64_t{1} << std::min(alignment.getZeroBits(divisor), 4U);
    Value safe = isDivisorNatural ? b.apply<arith::MaxSIOp>(divisor, least)
                                  : b.select(b.compare(arith::CmpIPredicate::eq, divisor, 0),
                                             b.constant(1, divisor.getType()), divisor);
    safe = b.broadcast(safe, getShape(op->getResult(0)));
    op->setOperand(1, safe);
    if (isNatural && getIntegerWidth(safe.getType()) >= 32)
      op->getResult(0).replaceAllUsesWith(isa<arith::DivSIOp>(op)
                                              ? b.apply<DivOp>(op->getOperand(0), safe)
                                              : b.apply<ModOp>(op->getOperand(0), safe));
  }
}

void cleanUp(KernelOp kernel, Parameters &parameters,
             ArrayRef<std::pair<Value, Value>> comparisons) {
  shareMasks(kernel, comparisons);
  cutDeadCycles(kernel);
  simplify(kernel);
  kernel.walk(dropZeroFill);
  kernel.walk([](Operation *op) {
    if (isa<arith::AddFOp, arith::AddIOp>(op))
      fuseSum(op, [](Value) { return true; });
  });
  parameters.finish();
  finishDivisions(kernel);
  simplify(kernel);
  for (Value value : findWrappingIndices(kernel))
    emitRemark(value.getLoc()) << "an address depends on this arithmetic, which wraps at "
                               << getIntegerWidth(value.getType()) << " bits as it does in Triton";
}

} // namespace mlir::tile::triton
