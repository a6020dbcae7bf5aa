// Chooses a kernel's producer warps, and how many of its CTAs share a multiprocessor.

#ifndef TILE_LIB_DIALECT_TILE_TRANSFORMS_BUDGET_OCCUPANCY_H
#define TILE_LIB_DIALECT_TILE_TRANSFORMS_BUDGET_OCCUPANCY_H

#include "tile/Dialect/Tile/IR/TileOps.h"

namespace mlir::tile {

/// The slots that a ring needs if this many CTAs share a multiprocessor. The grid may be too small
/// to bring the neighbours, and then a CTA has only its own slots.
int64_t countLeastSlots(KernelOp kernel, int64_t ctas);

/// Records that choice on a laid-out kernel that needs `countBytes` with so many slots. Gives
/// false, and records nothing, if there is no room for a producer.
bool chooseRoles(KernelOp kernel, function_ref<int64_t(int64_t slots)> countBytes);

/// Whether those roles leave one group of warps alone on a multiprocessor, where two CTAs without a
/// producer would fit.
bool crowdsOutNeighbour(KernelOp kernel);

} // namespace mlir::tile

#endif // TILE_LIB_DIALECT_TILE_TRANSFORMS_BUDGET_OCCUPANCY_H
