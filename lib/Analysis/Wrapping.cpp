// Finds the narrow arithmetic that may wrap on its way to an index.

#include "tile/Analysis/Bounds.h"
#include "tile/Analysis/Junction.h"

namespace mlir::tile {

SmallVector<Value> findWrappingIndices(KernelOp kernel) {
  DenseSet<Value> seen;
  SmallVector<Value> pending, wrapping;
  auto include = [&](ValueRange values) {
    for (Value value : values)
      if (getIntegerWidth(value.getType()) > 1 && seen.insert(value).second)
        pending.push_back(value);
  };
  kernel.walk([&](Operation *op) {
    if (auto access = dyn_cast<AccessOpInterface>(op))
      include(access.getIndices());
    else if (isa<ViewOp, PickOp>(op))
      include(op->getOperands());
  });

  std::optional<Bounds> bounds;
  while (!pending.empty()) {
    Value value = pending.pop_back_val();
    include(getInputs(value));
    if (getIntegerWidth(value.getType()) == 64 ||
        !isa_and_present<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::ShLIOp, ShlOp>(
            value.getDefiningOp()))
      continue;
    if (!bounds)
      bounds.emplace(kernel);
    if (bounds->mayWrap(value))
      wrapping.push_back(value);
  }
  return wrapping;
}

} // namespace mlir::tile
