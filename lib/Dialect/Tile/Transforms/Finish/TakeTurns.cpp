// Has the warp groups of a CTA take turns to start their products.
//
// Left alone, they keep step: all want the tensor cores at once, and then all do arithmetic while
// those idle. In turns, one group's arithmetic runs beside the next one's products.

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Analysis/Values.h"
#include "tile/Dialect/Tile/IR/ExchangeOps.h"
#include "tile/Dialect/Tile/IR/StagingOps.h"
#include "tile/Dialect/Tile/Transforms/Passes.h"
#include "tile/Planning/Budget.h"
#include "tile/Planning/Phase.h"

namespace mlir::tile {

#define GEN_PASS_DEF_TAKETURNSPASS
#include "tile/Dialect/Tile/Transforms/TransformPasses.h.inc"

namespace {

/// Whether `op` ends without help from another group, which may be waiting for its turn. A slot
/// fills after releases that come earlier in the program, and none of those is within a turn.
bool endsAlone(Operation &op) {
  return isa<MmaOp, SliceOp, RingWaitOp, arith::ConstantOp, SplatOp>(op) ||
         op.hasTrait<OpTrait::Elementwise>() || keepsRegisters(&op);
}

/// Whether a group alternates between the loop's products and arithmetic on tiles: on their
/// results, or for the left operand of the only one.
bool alternates(scf::ForOp loop, MutableArrayRef<MmaOp> products) {
  auto isArithmetic = [](Operation &op) {
    return op.hasTrait<OpTrait::Elementwise>() && isa<TensorType>(op.getResult(0).getType());
  };
  if (products.size() > 1)
    return std::any_of(products.back()->getIterator(), loop.getBody()->end(), isArithmetic);
  // A barrier would put the groups in step again.
  Value left = products.front().getA();
  return isa<TensorType>(left.getType()) && !loop.isDefinedOutsideOfLoop(left) &&
         !loop.walk([](BarrierOp) { return WalkResult::interrupt(); }).wasInterrupted();
}

/// Puts a turn around the loop's products, if it starts them all at once.
bool takeTurns(scf::ForOp loop) {
  SmallVector<MmaOp> products(loop.getOps<MmaOp>());
  if (products.empty() || !alternates(loop, products) ||
      !std::all_of(products.front()->getIterator(), products.back()->getIterator(), endsAlone))
    return false;
  OpBuilder builder(products.front());
  Location loc = products.front().getLoc();
  TurnOp::create(builder, loc, TurnStep::Take);
  builder.setInsertionPointAfter(products.back());
  TurnOp::create(builder, loc, TurnStep::Pass);
  emitRemark(loc) << "the warp groups take turns at the tensor cores";
  return true;
}

struct TakeTurnsPass : impl::TakeTurnsPassBase<TakeTurnsPass> {
  void runOnOperation() override {
    KernelOp kernel = getOperation();
    if (failed(checkPhase(kernel, Phase::Ordered)))
      return signalPassFailure();
    // A product in tensor memory is that of all the groups.
    if (Machine machine = Machine::of(kernel);
        machine.threads.warps <= kGroupWarps || machine.tensorColumns != 0)
      return;
    kernel.walk([](RolesOp roles) {
      bool hasTurns = false;
      roles.getConsumer().walk([&](scf::ForOp loop) { hasTurns |= takeTurns(loop); });
      if (!hasTurns)
        return;
      auto builder = OpBuilder::atBlockBegin(&roles.getConsumer().front());
      TurnOp::create(builder, roles.getLoc(), TurnStep::Open);
      builder.setInsertionPointToEnd(builder.getBlock());
      TurnOp::create(builder, roles.getLoc(), TurnStep::Close);
    });
  }
};

} // namespace
} // namespace mlir::tile
