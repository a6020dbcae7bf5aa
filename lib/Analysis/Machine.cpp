// The hardware that runs one program of a kernel.

#include "tile/Analysis/Machine.h"

#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Dialect/Tile/IR/TileOps.h"

using namespace mlir;
using namespace mlir::tile;

/// `op` itself if it is an `Op`, else the closest `Op` around it.
template <typename Op>
static Op findEnclosing(Operation *op) {
  return isa<Op>(op) ? cast<Op>(op) : op->getParentOfType<Op>();
}

static StringAttr findTargetName(Operation *op) {
  auto module = findEnclosing<ModuleOp>(op);
  return module ? module->getAttrOfType<StringAttr>(kTargetAttr) : StringAttr();
}

Machine Machine::of(Operation *op) {
  auto kernel = findEnclosing<KernelOp>(op);
  const Chip &chip = *findChip(findTargetName(kernel));
  auto producers = kernel->getAttrOfType<IntegerAttr>(kProducerWarpsAttr);
  auto resident = kernel->getAttrOfType<IntegerAttr>(kResidentCtasAttr);
  auto columns = kernel->getAttrOfType<IntegerAttr>(kTensorColumnsAttr);
  auto device =
      kernel->getParentOfType<ModuleOp>()->getAttrOfType<IntegerAttr>(kDeviceSharedBytesAttr);
  return {chip,
          {chip.warpSize, kernel.getNumWarpsAttr().getInt(),
           static_cast<int64_t>(kernel.getNumCtas().value_or(1))},
          producers ? producers.getInt() : 0,
          device ? static_cast<int64_t>(device.getValue().getLimitedValue(chip.sharedBytes))
                 : chip.sharedBytes,
          resident ? std::max<int64_t>(resident.getInt(), 1) : 1,
          columns ? columns.getInt() : 0,
          kernel->hasAttr(kPairedAttr)};
}

Layout Machine::getLayout(Type tile) const {
  const Layout *layout = findLayout(tile);
  assert((layout || getTileShape(tile).empty()) && "the tile has not been laid out");
  return layout ? *layout : Layout::replicated({}, threads);
}

const Chip *tile::getTargetChip(Operation *op) {
  StringAttr name = findTargetName(op);
  const Chip *chip = name ? findChip(name) : nullptr;
  if (!chip)
    emitError(op->getLoc()) << (name ? describeUnknownChip(name)
                                     : "the module names no chip; run --tile-set-target first");
  return chip;
}
