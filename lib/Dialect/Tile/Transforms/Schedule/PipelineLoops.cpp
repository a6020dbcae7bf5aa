// Feeds the products in loops from rings of asynchronous copies.

#include "../Hoist.h"
#include "Rings.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "tile/Analysis/Machine.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Dialect/Tile/Transforms/Passes.h"
#include "tile/Planning/Phase.h"

#include <map>

namespace mlir::tile {

#define GEN_PASS_DEF_PIPELINELOOPSPASS
#include "tile/Dialect/Tile/Transforms/TransformPasses.h.inc"

void CopyGroup::replaceWithSlot(Value slot) {
  wait->getPrevNode()->erase();
  wait.erase();
  for (CopyOp copy : copies) {
    Value buffer = copy.getBuffer();
    copy.erase();
    // In a slice and in a load alike, the slot follows the buffer.
    for (Operation *user : buffer.getUsers())
      if (isa<SliceOp, LoadOp>(user))
        user->setOperand(1, slot);
  }
}

CopyGroup CopyGroup::splitOff(ArrayRef<CopyOp> some) {
  OpBuilder builder(wait->getNextNode());
  SmallVector<Value> moved, kept(wait.getBuffers());
  for (CopyOp copy : some) {
    copy->moveBefore(&*builder.getInsertionPoint());
    moved.push_back(copy.getBuffer());
    llvm::erase(kept, copy.getBuffer());
  }
  wait.getBuffersMutable().assign(kept);
  CopyCommitOp::create(builder, wait.getLoc());
  return {SmallVector<CopyOp>(some), CopyWaitOp::create(builder, wait.getLoc(), 0, moved)};
}

bool CopyGroup::absorb(CopyGroup later) {
  Operation *commit = wait->getPrevNode();
  auto canMove = [](Operation *op) {
    return isa<CopyOp, SharedOp>(op) || (isPure(op) && op->getNumRegions() == 0);
  };
  if (!hoistBefore(llvm::to_vector_of<Operation *>(later.copies), commit, canMove))
    return false;
  wait.getBuffersMutable().append(later.wait.getBuffers());
  llvm::append_range(copies, later.copies);
  later.wait->getPrevNode()->erase();
  later.wait.erase();
  return true;
}

SmallVector<CopyGroup> findCopyGroups(Operation *root) {
  SmallVector<CopyGroup> groups;
  root->walk([&](CopyWaitOp wait) {
    CopyGroup group{.wait = wait};
    for (Value buffer : wait.getBuffers())
      for (Operation *user : buffer.getUsers())
        if (auto copy = dyn_cast<CopyOp>(user); copy && copy->getBlock() == wait->getBlock())
          group.copies.push_back(copy);
    if (!group.copies.empty() && group.copies.size() == wait.getBuffers().size() &&
        isa_and_present<CopyCommitOp>(wait->getPrevNode()))
      groups.push_back(std::move(group));
  });
  return groups;
}

void resizeBuffers(ArrayRef<CopyGroup> groups, Operation *place, int64_t slots) {
  for (const CopyGroup &group : groups) {
    for (CopyOp copy : group.copies) {
      ArrayType type = copy.getBuffer().getType();
      copy.getBuffer().getDefiningOp()->moveBefore(place);
      copy.getBuffer().setType(
          ArrayType::get(type.getContext(), {slots, type.getShape()[1], type.getShape()[2]},
                         type.getElementType(), true, type.getLayout(), type.getPadding()));
    }
  }
}

unsigned countLoopsAround(Operation *op) {
  unsigned count = 0;
  while ((op = op->getParentOfType<scf::ForOp>()))
    ++count;
  return count;
}

namespace {

struct PipelineLoopsPass : impl::PipelineLoopsPassBase<PipelineLoopsPass> {
  void runOnOperation() override {
    KernelOp kernel = getOperation();
    if (failed(returnToPhase(kernel, Phase::LaidOut)))
      return signalPassFailure();
    const Chip &chip = Machine::of(kernel).chip;
    if (kernel.getNumStages() == 1)
      return;
    SpareSlots spare;
    if (chip.hasBulkCopy)
      specializeWarps(kernel, spare);
    auto isBulk = [](CopyOp copy) {
      return copy.getBulk() ? WalkResult::interrupt() : WalkResult::advance();
    };
    if (kernel.walk(isBulk).wasInterrupted())
      moveStores(kernel);
    // Inner loops have the first claim on shared memory.
    std::map<unsigned, SmallVector<scf::ForOp>, std::greater<>> byDepth;
    kernel.walk([&](scf::ForOp loop) { byDepth[countLoopsAround(loop)].push_back(loop); });
    for (ArrayRef<scf::ForOp> loops : llvm::make_second_range(byDepth))
      prefetch(kernel, loops, spare);
    kernel.walk(prefetchLoads);
    hoistLoads(kernel);
    placeProductWaits(kernel, spare);
  }
};

} // namespace
} // namespace mlir::tile
