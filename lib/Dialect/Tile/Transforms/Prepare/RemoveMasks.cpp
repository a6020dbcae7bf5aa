// Marks the indices that are proven to be in range, so that their accesses need no tests.

#include "mlir/IR/Matchers.h"
#include "tile/Analysis/Bounds.h"
#include "tile/Dialect/Tile/IR/Access.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Dialect/Tile/Transforms/IntegerBuilder.h"
#include "tile/Dialect/Tile/Transforms/Passes.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::tile {

#define GEN_PASS_DEF_REMOVEMASKSPASS
#include "tile/Dialect/Tile/Transforms/TransformPasses.h.inc"

namespace {

bool isUnbounded(Value array) {
  auto argument = dyn_cast<BlockArgument>(array);
  auto kernel = argument ? dyn_cast<KernelOp>(argument.getOwner()->getParentOp()) : nullptr;
  return kernel && kernel.getArgAttr(argument.getArgNumber(), kUnboundedAttr);
}

void stampIndices(AccessOpInterface access, Bounds &bounds) {
  const IntervalRules &rules = bounds.getRules();
  SmallVector<bool> nonNegative, belowExtent;
  bool isFree = isUnbounded(access.getArray());
  for (auto [axis, index] : llvm::enumerate(getAxisIndices(access))) {
    Interval first = bounds.get(index.value, access);
    Interval extent = bounds.getExtent(access.getArray(), axis);
    nonNegative.push_back(isFree || rules.isAtLeast(first, 0));
    belowExtent.push_back(isFree || rules.isAtMost(first, extent.lo - index.size));
  }
  auto stamp = [&](StringRef name, ArrayRef<bool> proven) {
    if (llvm::is_contained(proven, true))
      access->setAttr(name, DenseBoolArrayAttr::get(access.getContext(), proven));
    else
      access->removeAttr(name);
  };
  stamp(kNonNegativeAttr, nonNegative);
  stamp(kBelowExtentAttr, belowExtent);
}

struct RemoveMasksPass : impl::RemoveMasksPassBase<RemoveMasksPass> {
  void runOnOperation() override {
    Bounds bounds(getOperation());
    Operation *program = getProgramOp(getOperation());
    SmallVector<std::pair<arith::CmpIOp, bool>> decided;
    program->walk([&](Operation *op) {
      if (auto access = dyn_cast<AccessOpInterface>(op))
        return stampIndices(access, bounds);
      if (auto compare = dyn_cast<arith::CmpIOp>(op))
        if (std::optional<bool> outcome = bounds.decide(compare))
          decided.push_back({compare, *outcome});
    });

    for (auto [compare, outcome] : decided) {
      compare.replaceAllUsesWith(IntegerBuilder(compare).constant(outcome, compare.getType()));
      compare.erase();
    }
    program->walk([](Operation *op) {
      TypeSwitch<Operation *>(op).Case<LoadOp, StoreOp, AtomicOp>([](auto access) {
        if (access.getMask() && matchPattern(access.getMask(), m_One()))
          access.getMaskMutable().clear();
      });
    });
  }
};

} // namespace
} // namespace mlir::tile
