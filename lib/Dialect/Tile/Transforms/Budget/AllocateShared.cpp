// Places buffers and scratch in shared memory.

#include "mlir/Interfaces/LoopLikeInterface.h"
#include "tile/Analysis/Machine.h"
#include "tile/Dialect/Tile/IR/Access.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Dialect/Tile/IR/TileOps.h"
#include "tile/Dialect/Tile/Transforms/Passes.h"
#include "tile/Planning/Phase.h"
#include "tile/Planning/SharedSpace.h"
#include "tile/Planning/TensorMemory.h"

namespace mlir::tile {

#define GEN_PASS_DEF_ALLOCATESHAREDPASS
#include "tile/Dialect/Tile/Transforms/TransformPasses.h.inc"

namespace {

/// Whether `array` can reach an access. A variable that is set under a branch is often carried
/// without.
bool isAccessed(Value array) {
  llvm::SetVector<Value> values;
  values.insert(array);
  for (size_t next = 0; next < values.size(); ++next) {
    for (OpOperand &use : values[next].getUses()) {
      Operation *user = use.getOwner();
      if (isa<AccessOpInterface>(user))
        return true;
      Operation *owner = user->hasTrait<OpTrait::IsTerminator>() ? user->getParentOp() : user;
      if (auto branch = dyn_cast<RegionBranchOpInterface>(owner)) {
        RegionBranchSuccessorMapping mapping;
        branch.getSuccessorOperandInputMapping(mapping);
        values.insert_range(mapping.lookup(&use));
      } else if (!isa<DimOp>(user)) {
        values.insert_range(user->getResults());
      }
    }
  }
  return false;
}

/// A buffer has one place, so one iteration's cannot live on beside the next one's.
LogicalResult checkNotCarried(LoopLikeOpInterface loop) {
  for (BlockArgument carried : loop.getRegionIterArgs())
    if (isa<ArrayType>(carried.getType()) && isAccessed(carried))
      for (Value root : getArrayRoots(carried))
        if (auto buffer = root.getDefiningOp<SharedOp>(); buffer && loop->isAncestor(buffer))
          return emitError(buffer.getLoc(), "a shared buffer cannot outlive the iteration that "
                                            "makes it; make it before the loop");
  return success();
}

/// The hardware starts a CTA whether or not tensor memory has room for it. It would then wait for
/// a neighbour, which may be waiting for it. So it asks for enough shared memory to keep it out.
int64_t getLeastBytes(const Machine &machine) {
  if (machine.tensorColumns == 0)
    return 0;
  const Multiprocessor &all = machine.chip.multiprocessor;
  int64_t tooMany = (machine.chip.tensorColumns / getAllocatedColumns(machine.tensorColumns)) + 1;
  return std::min((all.sharedBytes / tooMany) - all.reservedBytes + 1, machine.sharedBytes);
}

struct AllocateSharedPass : impl::AllocateSharedPassBase<AllocateSharedPass> {
  void runOnOperation() override {
    KernelOp kernel = getOperation();
    if (failed(returnToPhase(kernel, Phase::LaidOut)) ||
        kernel.walk([](LoopLikeOpInterface loop) -> WalkResult { return checkNotCarried(loop); })
            .wasInterrupted())
      return signalPassFailure();

    SharedPlacement placement = placeShared(kernel);
    Machine machine = Machine::of(kernel);
    if (placement.totalBytes > machine.sharedBytes)
      placement = placeShared(kernel, /*isTight=*/true);
    if (placement.totalBytes > machine.sharedBytes) {
      Operation *largest = *llvm::max_element(
          llvm::make_first_range(placement.offsets),
          [](Operation *a, Operation *b) { return getSharedBytes(a) < getSharedBytes(b); });
      emitError(largest->getLoc())
          << "the kernel needs " << placement.totalBytes << " bytes of shared memory, "
          << getSharedBytes(largest) << " of them here, but "
          << (machine.sharedBytes < machine.chip.sharedBytes ? StringRef("this GPU")
                                                             : StringRef(machine.chip.name))
          << " has " << machine.sharedBytes << "; use smaller tiles or buffers";
      return signalPassFailure();
    }

    Builder builder(kernel);
    for (auto [op, offset] : placement.offsets)
      op->setAttr(kSharedOffsetAttr, builder.getI64IntegerAttr(offset));
    kernel->setAttr(kSharedBytesAttr, builder.getI64IntegerAttr(
                                          std::max(placement.totalBytes, getLeastBytes(machine))));
  }
};

} // namespace
} // namespace mlir::tile
