// How far a kernel has come through the passes.

#include "tile/Planning/Phase.h"

#include "mlir/Interfaces/LoopLikeInterface.h"
#include "tile/Analysis/Machine.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Planning/Product.h"
#include "tile/Planning/SharedSpace.h"

using namespace mlir;
using namespace mlir::tile;

bool tile::needsExpansion(Operation *op) {
  if (auto reshape = dyn_cast<ReshapeOp>(op))
    return !keepsIndices(getTileShape(reshape.getSource().getType()),
                         getTileShape(reshape.getType()));
  if (auto dot = dyn_cast<DotOp>(op))
    return dot.getType().getRank() > 2 || dot.getTf32x3() || hasStorageOperand(dot) ||
           (!dot.getScales().empty() && !dot->hasAttr(kHardwareScalesAttr)) ||
           (!dot->hasAttr(kInstructionAttr) &&
            getWholeDepth(dot, Machine::of(op)) != dot.getA().getType().getDimSize(1));
  if (isa<ReduceOp, ScanOp>(op))
    return hasPadding(op->getOperand(0).getType()) &&
           op->walk([](LoopLikeOpInterface) { return WalkResult::interrupt(); }).wasInterrupted();
  return isa<ExtractOp, ConcatOp, TakeOp, SortOp, BincountOp, ReinterpretOp, UnpackOp, PackOp>(op);
}

bool tile::needsOutlining(KernelOp kernel) {
  return llvm::hasNItemsOrMore(kernel.getOps<GridOp>(), 2) ||
         kernel.walk([](MultiprocessorsOp) { return WalkResult::interrupt(); }).wasInterrupted();
}

static bool lacksLayout(Operation *op) {
  return llvm::any_of(op->getResultTypes(),
                      [](Type type) { return isa<RankedTensorType>(type) && !findLayout(type); });
}

static bool lacksPlace(Operation *op) {
  if (isa<KernelOp>(op))
    return !op->hasAttr(kSharedBytesAttr);
  return !op->hasAttr(kSharedOffsetAttr) && (isa<SharedOp>(op) || getSharedBytes(op) != 0);
}

LogicalResult tile::checkPhase(KernelOp kernel, Phase phase) {
  auto refuses = [&](Phase from, function_ref<bool(Operation *)> lacks, StringRef message) {
    auto check = [&](Operation *op) -> WalkResult {
      return lacks(op) ? LogicalResult(emitError(op->getLoc(), message)) : success();
    };
    return phase >= from && kernel->walk(check).wasInterrupted();
  };
  if (!getTargetChip(kernel))
    return failure();
  if (needsOutlining(kernel))
    return emitError(kernel.getLoc(),
                     "the kernel is not one launch; run --tile-outline-grids first");
  if (!kernel.getNumWarps())
    return emitError(kernel.getLoc(), "the kernel has no num_warps; run --tile-set-target first");
  if (refuses(Phase::Expanded, needsExpansion,
              "this op has no lowering of its own; run --tile-expand-ops first") ||
      refuses(Phase::LaidOut, lacksLayout,
              "this tile has no layout; run --tile-assign-layouts first") ||
      refuses(Phase::Allocated, lacksPlace,
              "shared memory has no place yet; run --tile-allocate-shared first"))
    return failure();
  if (phase == Phase::Ordered && !kernel->hasAttr(kOrderedAttr))
    return emitError(kernel.getLoc(),
                     "the kernel has no barriers yet; run --tile-insert-barriers first");
  return success();
}

LogicalResult tile::returnToPhase(KernelOp kernel, Phase phase) {
  if (phase < Phase::Ordered)
    kernel->removeAttr(kOrderedAttr);
  if (phase < Phase::Allocated)
    kernel->removeAttr(kSharedBytesAttr);
  return checkPhase(kernel, phase);
}
