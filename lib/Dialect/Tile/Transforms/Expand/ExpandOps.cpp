// Spells the ops that have no lowering of their own with those that have.

#include "../TrimPlan.h"
#include "Expansions.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/RegionUtils.h"
#include "tile/Analysis/Bounds.h"
#include "tile/Dialect/Tile/IR/ExchangeOps.h"
#include "tile/Dialect/Tile/Transforms/Passes.h"
#include "tile/Planning/Phase.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::tile {

#define GEN_PASS_DEF_EXPANDOPSPASS
#include "tile/Dialect/Tile/Transforms/TransformPasses.h.inc"

namespace {

Operation *findUnexpanded(Operation *root) {
  Operation *found = nullptr;
  root->walk([&](Operation *op) { found = !found && needsExpansion(op) ? op : found; });
  return found;
}

/// An expansion may touch memory, which only a program can. So each program makes its own copy of
/// what the prologue computes with such ops.
LogicalResult sinkFromPrologue(KernelOp kernel) {
  Region &program = getProgramOp(kernel)->getRegion(0);
  auto builder = OpBuilder::atBlockBegin(&program.front());
  IRMapping copies;
  for (Operation &op : llvm::drop_end(*kernel.getBody())) {
    SetVector<Value> inputs(llvm::from_range, op.getOperands());
    getUsedValuesDefinedAbove(op.getRegions(), inputs);
    if (op.use_empty() || (!findUnexpanded(&op) && llvm::none_of(inputs, [&](Value input) {
          return copies.contains(input);
        })))
      continue;
    Operation *copy = builder.clone(op, copies);
    copy->walk([](RequireOp requirement) { requirement.erase(); });
    for (auto [result, own] : llvm::zip(op.getResults(), copy->getResults()))
      replaceAllUsesInRegionWith(result, own, program);
  }
  auto findLeftOver = [&]() -> Operation * {
    for (Operation &op : llvm::drop_end(*kernel.getBody()))
      if (Operation *found = findUnexpanded(&op))
        return found;
    return nullptr;
  };
  return trim(kernel, findLeftOver);
}

/// The expansions choose layouts of their own, so written ones are converted to and from.
void dropLayouts(Operation *op) {
  OpBuilder builder(op);
  for (OpOperand &operand : op->getOpOperands())
    if (Value tile = operand.get(); findLayout(tile.getType()))
      operand.set(ConvertLayoutOp::create(
          builder, op->getLoc(), cast<RankedTensorType>(tile.getType()).dropEncoding(), tile));
  builder.setInsertionPointAfter(op);
  for (Value result : op->getResults()) {
    if (!findLayout(result.getType()))
      continue;
    auto written = ConvertLayoutOp::create(builder, op->getLoc(), result.getType(), result);
    result.replaceAllUsesExcept(written, written);
    result.setType(written.getType().dropEncoding());
  }
}

/// Expands these kinds of op until none is left. Users come first, so that they can look through
/// what they use.
template <typename... Ops>
void expandAll(KernelOp kernel) {
  for (bool hasChanged = true; std::exchange(hasChanged, false);) {
    SmallVector<Operation *> ops;
    kernel.walk([&](Operation *op) {
      if (isa<Ops...>(op) && needsExpansion(op))
        ops.push_back(op);
    });
    llvm::for_each(ops, dropLayouts);
    for (Operation *op : llvm::reverse(ops)) {
      TileBuilder b(op);
      if (!op->use_empty())
        TypeSwitch<Operation *>(op).Case<Ops...>(
            [&](auto own) { op->replaceAllUsesWith(ArrayRef<Value>(expand(b, own))); });
      op->erase();
      hasChanged = true;
    }
  }
}

struct ExpandOpsPass : impl::ExpandOpsPassBase<ExpandOpsPass> {
  void runOnOperation() override {
    KernelOp kernel = getOperation();
    if (failed(returnToPhase(kernel, Phase::Targeted)) || failed(sinkFromPrologue(kernel)))
      return signalPassFailure();
    if (!findUnexpanded(kernel))
      return markAllAnalysesPreserved();
    IRRewriter rewriter(kernel);
    do {
      expandAll<ReduceOp, ScanOp, DotOp, ReinterpretOp, UnpackOp, PackOp, SortOp>(kernel);
      (void)runRegionDCE(rewriter, kernel->getRegions());
      narrowLoads(kernel);
      expandAll<ExtractOp, ConcatOp, ReshapeOp, TakeOp, BincountOp>(kernel);
      DominanceInfo dominance;
      eliminateCommonSubExpressions(rewriter, dominance, kernel);
    } while (withdrawScales(kernel));
  }
};

} // namespace
} // namespace mlir::tile
