// Expresses a tile's way between an array and a buffer as boxes of the copy engine.

#ifndef TILE_LIB_DIALECT_TILE_TRANSFORMS_BULKCOPY_H
#define TILE_LIB_DIALECT_TILE_TRANSFORMS_BULKCOPY_H

#include "tile/Analysis/Alignment.h"

namespace mlir::tile {

struct BulkPlan {
  /// A kernel argument, or a pick among them.
  Value array;
  /// The starts, the array's axes and the box's extents, from the innermost axis.
  SmallVector<Value> starts;
  SmallVector<int64_t> axes;
  SmallVector<int64_t> box;
  int64_t swizzle;
  /// As `tile.bulk_load` has them.
  SmallVector<int64_t> steps;
  uint32_t sharers;
};

/// The plan that moves a matrix with this layout, if the engine can. `toTile` sends the matrix's
/// index to that of the access's tile. CTAs that hold the same part of the matrix divide its boxes.
std::optional<BulkPlan> planBulkCopy(AccessOpInterface access, const LinearMap &toTile,
                                     const Layout &matrix, const Alignment &alignment);

/// The tensor map of `plan`, made in the prologue. For a pick it is chosen at the builder's
/// position, and `plan.starts` are moved out of range if the pick is.
Value buildTensorMap(OpBuilder &builder, Location loc, BulkPlan &plan);

} // namespace mlir::tile

#endif // TILE_LIB_DIALECT_TILE_TRANSFORMS_BULKCOPY_H
