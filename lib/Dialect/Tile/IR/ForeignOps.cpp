// The effects of inline assembly, and what LLVM expects of its constraints.

#include "tile/Dialect/Tile/IR/TileOps.h"

using namespace mlir;
using namespace mlir::tile;

void AsmOp::getEffects(SmallVectorImpl<MemoryEffects::EffectInstance> &effects) {
  if (getPure())
    return;
  effects.emplace_back(MemoryEffects::Read::get());
  effects.emplace_back(MemoryEffects::Write::get());
}

LogicalResult AsmOp::verify() {
  size_t outputs = 0, inputs = 0;
  for (StringRef constraint : llvm::split(getConstraints(), ','))
    if (!constraint.starts_with("~"))
      ++(constraint.starts_with("=") ? outputs : inputs);
  if (getNumResults() == 0 || outputs != getNumResults() || inputs != getNumOperands())
    return emitOpError() << "expects a result or more, and a constraint for each of its "
                         << getNumResults() << " results and " << getNumOperands()
                         << " operands, but has " << outputs << " and " << inputs;
  return success();
}
