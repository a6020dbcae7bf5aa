// Feeds the products in loops from rings of asynchronous copies.

#include "Rings.h"
#include "tile/Analysis/Effects.h"
#include "tile/Analysis/Machine.h"
#include "tile/Analysis/SharedSpace.h"
#include "tile/Dialect/Tile/Transforms/Passes.h"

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

int64_t growBuffers(ArrayRef<CopyGroup> groups, Operation *place, int64_t most,
                    int64_t reservedBytes) {
  auto kernel = place->getParentOfType<KernelOp>();
  int64_t available = Machine::of(kernel).chip.sharedBytes - reservedBytes;
  for (int64_t slots = most;; --slots) {
    for (const CopyGroup &group : groups) {
      for (CopyOp copy : group.copies) {
        ArrayType type = copy.getBuffer().getType();
        copy.getBuffer().getDefiningOp()->moveBefore(place);
        copy.getBuffer().setType(ArrayType::get(type.getContext(),
                                                {slots, type.getShape()[1], type.getShape()[2]},
                                                type.getElementType(), true, type.getLayout()));
      }
    }
    if (slots == 1 || placeShared(kernel).totalBytes <= available)
      return slots;
  }
}

static bool canStayInFlight(MmaOp product, scf::ForOp loop, ArrayRef<CopyGroup> rings) {
  auto carried = dyn_cast<BlockArgument>(product.getAcc());
  if (product->getParentOp() != loop || !carried || carried.getOwner() != loop.getBody() ||
      !carried.hasOneUse() || !product->hasOneUse() ||
      loop.getTiedLoopYieldedValue(carried)->get() != product)
    return false;
  return llvm::all_of(product->getOperands().take_front(2), [&](Value operand) {
    auto slice = operand.getDefiningOp<SliceOp>();
    // An fp8 product's sum is promoted at once.
    if (!slice || slice.getType().getTile().getElementType().isFloat(8))
      return false;
    return !mayWrite(loop, slice.getBuffer()) || llvm::any_of(rings, [&](CopyGroup group) {
      return llvm::is_contained(group.wait.getBuffers(), slice.getBuffer());
    });
  });
}

ProductWaits overlapProducts(scf::ForOp loop, ArrayRef<CopyGroup> rings) {
  SmallVector<MmaOp> products;
  loop.walk([&](MmaOp product) { products.push_back(product); });
  if (!llvm::all_of(products, [&](MmaOp product) { return canStayInFlight(product, loop, rings); }))
    return {};
  ProductWaits waits;
  OpBuilder builder(loop.getContext());
  auto waitFor = [&](Value acc, size_t pending) {
    auto wait = MmaWaitOp::create(builder, acc.getLoc(), pending, acc);
    acc.replaceAllUsesExcept(wait, wait);
    return wait;
  };
  for (MmaOp product : products) {
    product.setAsync(true);
    builder.setInsertionPointAfter(waits.inside ? waits.inside.getOperation() : products.back());
    waits.inside = waitFor(product, products.size());
    builder.setInsertionPointAfter(waits.after ? waits.after.getOperation() : loop);
    waits.after = waitFor(loop.getTiedLoopResult(cast<BlockArgument>(product.getAcc())), 0);
  }
  return waits;
}

namespace {

struct PipelineLoopsPass : impl::PipelineLoopsPassBase<PipelineLoopsPass> {
  void runOnOperation() override {
    KernelOp kernel = getOperation();
    if (failed(checkLaidOut(kernel)))
      return signalPassFailure();
    const Chip &chip = Machine::of(kernel).chip;
    if (kernel.getNumStages() == 1)
      return;
    if (chip.hasBulkCopy)
      specializeWarps(kernel);
    SmallVector<scf::ForOp> loops;
    kernel.walk([&](scf::ForOp loop) { loops.push_back(loop); });
    for (scf::ForOp loop : loops) {
      if (chip.hasAsyncCopy)
        prefetchCopies(kernel, loop);
      else
        prefetchIntoRegisters(loop);
    }
  }
};

} // namespace
} // namespace mlir::tile
