// Computes `a @ b` as `(b.T @ a.T).T` where `b` is computed and `a` is loaded.
//
// `wgmma` takes only its left operand from registers. Weights that are dequantised on the right
// would be stored to shared memory on every step, between two barriers, and read from there again
// by each warp group.

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Dialect/Tile/Transforms/Passes.h"
#include "tile/Dialect/Tile/Transforms/TileBuilder.h"
#include "tile/Planning/Phase.h"
#include "tile/Planning/Product.h"

namespace mlir::tile {

#define GEN_PASS_DEF_TRANSPOSEPRODUCTSPASS
#include "tile/Dialect/Tile/Transforms/TransformPasses.h.inc"

namespace {

/// The op that gives a tile its elements, whatever their arrangement.
Operation *findOrigin(Value tile) {
  Operation *op = tile.getDefiningOp();
  while (isa_and_present<ReshapeOp, PermuteOp>(op))
    op = op->getOperand(0).getDefiningOp();
  return op;
}

bool computesRightOperand(DotOp dot) {
  auto left = dyn_cast_or_null<LoadOp>(findOrigin(dot.getA()));
  Operation *right = findOrigin(dot.getB());
  return isa<scf::ForOp>(dot->getParentOp()) && dot.getScales().empty() && left &&
         left.fillsZero() && !left.getArray().getType().getShared() && right &&
         !isa<LoadOp>(right) && right->getBlock() == dot->getBlock() &&
         llvm::none_of(dot->getOperandTypes(), findLayout);
}

/// Whether threads can hold the computed operand, with no two computing the same part of it.
bool canShareOutTranspose(DotOp dot) {
  Machine machine = Machine::of(dot);
  ProductPlan plan = planProduct(dot, machine, {.transposed = true});
  // With too few rows for `wgmma`, both operands are in registers already.
  if (!planProduct(dot, machine, {}).isGrouped() || !plan.isGrouped() || plan.usesTensorMemory() ||
      !canHoldLeftOperand(dot, plan, machine))
    return false;
  Layout left = plan.getOperandLayout(kLeft, dot.getA().getType().getDimSize(1));
  return left.getThreadMap().zeroBits() == 0;
}

Value transpose(TileBuilder &b, Value matrix) { return b.permute(matrix, {1, 0}); }

/// Has the loop carry the transpose of each tile that it transposes on the way in and on the way
/// out. Sums can then stay in flight from one step to the next.
void carryTransposes(scf::ForOp loop) {
  for (BlockArgument carried : loop.getRegionIterArgs()) {
    OpOperand &first = *loop.getTiedLoopInit(carried),
              &next = *loop.getTiedLoopYieldedValue(carried);
    auto in = carried.hasOneUse() ? dyn_cast<PermuteOp>(*carried.user_begin()) : nullptr;
    auto out = next.get().getDefiningOp<PermuteOp>();
    if (!in || !out || in == out || in.getOrder() != ArrayRef<int64_t>{1, 0} ||
        out.getOrder() != in.getOrder())
      continue;
    TileBuilder b(loop);
    first.set(transpose(b, first.get()));
    next.set(out.getSource());
    carried.setType(in.getType());
    in.replaceAllUsesWith(carried);
    in.erase();
    Value result = loop.getTiedLoopResult(carried);
    result.setType(carried.getType());
    b.setInsertionPointAfter(loop);
    Value original = transpose(b, result);
    result.replaceAllUsesExcept(original, original.getDefiningOp());
  }
}

struct TransposeProductsPass : impl::TransposeProductsPassBase<TransposeProductsPass> {
  void runOnOperation() override {
    KernelOp kernel = getOperation();
    if (failed(checkPhase(kernel, Phase::Expanded)))
      return signalPassFailure();
    // Products that meet in arithmetic want one layout, so all are transposed or none.
    SmallVector<DotOp> dots;
    kernel.walk([&](DotOp dot) { dots.push_back(dot); });
    if (dots.empty() || !llvm::all_of(dots, computesRightOperand) ||
        !llvm::all_of(dots, canShareOutTranspose))
      return markAllAnalysesPreserved();
    for (DotOp dot : dots) {
      emitRemark(dot.getLoc())
          << "the product is transposed, so that its computed operand can stay in registers";
      TileBuilder b(dot);
      Value left = transpose(b, dot.getB()), right = transpose(b, dot.getA());
      Value sums = DotOp::create(b, left, right, transpose(b, dot.getAcc()), dot.getIsUnsigned(),
                                 dot.getTf32());
      dot.replaceAllUsesWith(transpose(b, sums));
      dot.erase();
    }
    kernel.walk(carryTransposes);
  }
};

} // namespace
} // namespace mlir::tile
