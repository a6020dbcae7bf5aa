// Moves the waits of grouped products later, so that other work overlaps them.

#include "Rings.h"
#include "tile/Analysis/Effects.h"

namespace mlir::tile {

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

void deferWait(MmaOp product, RolesOp roles) {
  auto readsOtherMemory = [&](Value operand) {
    auto slice = operand.getDefiningOp<SliceOp>();
    return slice && roles->isAncestor(slice.getBuffer().getDefiningOp());
  };
  if (product.getAsync() || product.getB().getType().getTile().getElementType().isFloat(8) ||
      llvm::any_of(product->getOperands(), readsOtherMemory))
    return;
  SmallVector<Operation *> releases;
  Operation *next = product->getNextNode();
  for (; isa_and_present<RingReleaseOp>(next); next = next->getNextNode())
    releases.push_back(next);

  auto canPass = [&](Operation *op) {
    return op && !op->hasTrait<OpTrait::IsTerminator>() &&
           (isMemoryEffectFree(op) || isa<MmaOp, MmaWaitOp, RingWaitOp, RingReleaseOp>(op)) &&
           llvm::none_of(product->getUsers(),
                         [&](Operation *user) { return op->isAncestor(user); });
  };
  Operation *last = nullptr;
  uint32_t later = 0;
  for (; canPass(next); next = next->getNextNode()) {
    later += isa<MmaOp>(next) ? 1 : 0;
    last = next;
  }
  if (!last)
    return;
  product.setAsync(true);
  OpBuilder builder(product.getContext());
  builder.setInsertionPointAfter(last);
  auto wait = MmaWaitOp::create(builder, product.getLoc(), later, product);
  product.getResult().replaceAllUsesExcept(wait, wait);
  for (Operation *release : releases)
    release->moveAfter(wait);
}

} // namespace mlir::tile
