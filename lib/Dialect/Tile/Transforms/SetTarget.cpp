// Records the chip, checks the kernels against it and chooses their warps.

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Analysis/Machine.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Dialect/Tile/IR/TileOps.h"
#include "tile/Dialect/Tile/Transforms/Passes.h"

namespace mlir::tile {

#define GEN_PASS_DEF_SETTARGETPASS
#include "tile/Dialect/Tile/Transforms/TransformPasses.h.inc"

namespace {

/// The most elements of one tile that a thread may hold. Far fewer fit in registers; the limit
/// keeps the compile time of a mistaken size within seconds.
constexpr int64_t kMaxElementsPerThread = 2048;

/// Calls `visit` on each value that `kernel` defines inside its body, until it fails.
LogicalResult visitValues(KernelOp kernel, function_ref<LogicalResult(Value)> visit) {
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

LogicalResult checkOps(KernelOp kernel) {
  WalkResult walk = kernel.walk<WalkOrder::PreOrder>([](Operation *op) -> WalkResult {
    // Canonicalisation would delete such a loop without a word.
    if (auto loop = dyn_cast<scf::ForOp>(op))
      if (std::optional<APInt> step = loop.getConstantStep();
          step && (loop.getUnsignedCmp() ? step->isZero() : step->isNonPositive()))
        return emitError(op->getLoc())
               << "expected a positive step, found " << step->getSExtValue();
    if (isa_and_present<TileDialect, arith::ArithDialect, math::MathDialect>(op->getDialect()) ||
        isa<scf::ForOp, scf::IfOp, scf::WhileOp, scf::YieldOp, scf::ConditionOp>(op))
      return success();
    return emitError(op->getLoc())
           << "a kernel cannot hold '" << op->getName()
           << "'; it takes tile, arith and math ops, scf.for, scf.if and scf.while";
  });
  if (walk.wasInterrupted())
    return failure();
  return visitValues(kernel, [](Value value) -> LogicalResult {
    Type type = value.getType();
    if (isElementType(type) || isTileTensor(type) || isa<TileDialect>(type.getDialect()))
      return success();
    return emitError(value.getLoc())
           << "a kernel cannot hold a value of type " << type
           << (type.isIndex() ? "; positions are i64"
                              : "; a tile's extents are powers of two, and its elements are "
                                "signless integers or floats of 8 to 64 bits, or i1");
  });
}

/// Enough warps to leave each thread from one 16-byte word to 32 elements of the largest tile or,
/// in a kernel with products, from 64 to 128 accumulators.
int64_t chooseWarps(KernelOp kernel, const Chip &chip) {
  int64_t largest = 1;
  const Layout *written = nullptr;
  (void)visitValues(kernel, [&](Value value) {
    largest = std::max(largest, ShapedType::getNumElements(getTileShape(value.getType())));
    written = written ? written : findLayout(value.getType());
    return success();
  });
  if (written)
    return written->getThreads().warps;

  int64_t accumulators = 0;
  kernel.walk(
      [&](DotOp dot) { accumulators = std::max(accumulators, dot.getType().getNumElements()); });
  auto ctas = static_cast<int64_t>(kernel.getNumCtas().value_or(1));
  int64_t threads = 0;
  if (accumulators != 0) {
    threads = std::clamp<int64_t>(accumulators / ctas / 64, 4 * chip.warpSize, 256);
    threads = std::max(threads, largest / ctas / 128);
  } else {
    int64_t perWord = 4;
    kernel.walk([&](AccessOpInterface access) {
      Type tile = access.getTileType();
      if (ShapedType::getNumElements(getTileShape(tile)) == largest)
        perWord = std::max(perWord, 16 / getElementBytes(tile));
    });
    threads = std::max(std::min<int64_t>(largest / ctas / perWord, 128), largest / ctas / 32);
  }
  return std::clamp(threads, chip.warpSize, chip.maxThreadsPerCta) / chip.warpSize;
}

LogicalResult checkThreads(KernelOp kernel) {
  Machine machine = Machine::of(kernel);
  Threads threads = machine.threads;
  if (threads.perCta() > machine.chip.maxThreadsPerCta)
    return emitError(kernel.getLoc())
           << "num_warps is " << threads.warps << ", but " << machine.chip.name << " has at most "
           << machine.chip.maxThreadsPerCta / threads.lanes << " warps in a CTA";
  return visitValues(kernel, [&](Value value) -> LogicalResult {
    const Layout *layout = findLayout(value.getType());
    if (layout && layout->getThreads() != threads) {
      Threads has = layout->getThreads();
      return emitError(value.getLoc())
             << "this layout has " << has.lanes << " lanes, " << has.warps << " warps and "
             << has.ctas << " CTAs, but on " << machine.chip.name << " the kernel has "
             << threads.lanes << ", " << threads.warps << " and " << threads.ctas;
    }
    int64_t elements = ShapedType::getNumElements(getTileShape(value.getType()));
    int64_t held = layout ? layout->getRegisterCount() : elements / threads.perCta() / threads.ctas;
    if (held > kMaxElementsPerThread)
      return emitError(value.getLoc()) << "a tile of " << elements << " elements gives each thread "
                                       << held << ", and the limit is " << kMaxElementsPerThread
                                       << "; use a smaller tile, or raise num_warps or num_ctas";
    return success();
  });
}

/// Whether a producer warp is likely to feed the kernel's products. It can then load one program's
/// first operands during the previous one's epilogue, provided that CTAs stay for many programs.
bool shouldPersist(KernelOp kernel, const Chip &chip) {
  if (!chip.hasBulkCopy || kernel.getNumStages() == 1 || kernel->hasAttr(kNoBulkAttr))
    return false;
  WalkResult walk = kernel.walk([](DotOp dot) {
    return dot->getParentOfType<scf::ForOp>() ? WalkResult::interrupt() : WalkResult::advance();
  });
  return walk.wasInterrupted();
}

struct SetTargetPass : impl::SetTargetPassBase<SetTargetPass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    Builder builder(module);
    module->setAttr(kTargetAttr, builder.getStringAttr(arch));
    const Chip *chip = getTargetChip(module);
    if (!chip)
      return signalPassFailure();
    for (auto kernel : module.getOps<KernelOp>()) {
      if (failed(checkOps(kernel)))
        return signalPassFailure();
      if (!kernel.getNumWarps())
        kernel.setNumWarps(chooseWarps(kernel, *chip));
      if (failed(checkThreads(kernel)))
        return signalPassFailure();
      if (!kernel->hasAttr(kWavesAttr) && shouldPersist(kernel, *chip))
        kernel->setAttr(kWavesAttr, builder.getI64IntegerAttr(1));
    }
  }
};

} // namespace
} // namespace mlir::tile
