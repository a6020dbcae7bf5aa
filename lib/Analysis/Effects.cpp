// Which memory ops touch.

#include "tile/Analysis/Effects.h"

#include "tile/Dialect/Tile/IR/Access.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Dialect/Tile/IR/TileOps.h"

using namespace mlir;
using namespace mlir::tile;

SmallVector<MemoryUse> tile::getMemoryUses(Operation *op) {
  SmallVector<MemoryEffects::EffectInstance> effects;
  if (auto declared = dyn_cast<MemoryEffectOpInterface>(op))
    declared.getEffects(effects);
  SmallVector<MemoryUse> uses;
  for (const MemoryEffects::EffectInstance &effect : effects) {
    Value value = effect.getValue();
    if (value && isa<ArrayType, SliceType>(value.getType()) &&
        isa<MemoryEffects::Read, MemoryEffects::Write>(effect.getEffect()))
      for (Value root : getArrayRoots(value))
        uses.push_back({root, isa<MemoryEffects::Write>(effect.getEffect())});
  }
  return uses;
}

bool tile::mayOverlap(Value a, Value b) {
  return a == b || (isa<BlockArgument>(a) && isa<BlockArgument>(b) &&
                    !a.getParentBlock()->getParentOp()->hasAttr(kDisjointAttr));
}

bool tile::mayWrite(Operation *op, Value array) {
  SmallVector<Value> roots = getArrayRoots(array);
  WalkResult walk = op->walk([&](Operation *inner) {
    for (MemoryUse use : getMemoryUses(inner))
      if (use.writes && llvm::any_of(roots, [&](Value root) { return mayOverlap(root, use.root); }))
        return WalkResult::interrupt();
    return WalkResult::advance();
  });
  return walk.wasInterrupted();
}

bool tile::isOrderingAtomic(Operation *op) {
  auto atomic = dyn_cast<AtomicOp>(op);
  return atomic && !atomic.getRelaxed() && !atomic.getArray().getType().getShared();
}
