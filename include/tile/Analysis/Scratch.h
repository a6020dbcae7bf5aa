// The shared memory that collectives need. Internal.

#ifndef TILE_ANALYSIS_SCRATCH_H
#define TILE_ANALYSIS_SCRATCH_H

#include "mlir/IR/Operation.h"

namespace mlir::tile {

/// An op with scratch starts by writing it and ends by reading it, and places the barriers in
/// between itself. `--tile-insert-barriers` orders it against other users of the same bytes.
struct ScratchUse {
  int64_t bytes = 0;
  /// Whether other CTAs of the cluster touch this CTA's scratch.
  bool crossesCtas = false;
};

/// The scratch of a layout conversion, spread, reduction or scan, from the plan that also lowers
/// it. Other ops have none.
ScratchUse getScratchUse(Operation *op);

} // namespace mlir::tile

#endif // TILE_ANALYSIS_SCRATCH_H
