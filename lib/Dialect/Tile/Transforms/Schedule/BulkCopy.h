// Expresses a tile's way between an array and a buffer as boxes of the copy engine.

#ifndef TILE_LIB_DIALECT_TILE_TRANSFORMS_BULKCOPY_H
#define TILE_LIB_DIALECT_TILE_TRANSFORMS_BULKCOPY_H

#include "tile/Analysis/Alignment.h"
#include "tile/Dialect/Tile/IR/StagingOps.h"

namespace mlir::tile {

struct BulkPlan {
  /// A kernel argument, a view of one that is known at launch, or a pick among arguments.
  Value array;
  /// The starts, the array's axes and the box's extents, from the innermost axis.
  SmallVector<Value> starts;
  SmallVector<int64_t> axes;
  SmallVector<int64_t> box;
  int64_t swizzle;
  /// As `tile.bulk_load` has them.
  SmallVector<int64_t> steps;
  uint32_t sharers;
  uint32_t idle;
  /// What all the boxes of a matrix bring together.
  int64_t bytes;
  /// The offset in the matrix at which the last of them ends.
  int64_t endBytes;

  /// A slice of an axis of `array`, through which the access goes.
  struct Slice {
    Value view, low;
    /// The axis in the view, in the map's order, and in the matrix.
    unsigned viewAxis, mapAxis, matrixAxis;
    /// The span, within the view.
    Value start;
    int64_t size;
  };
  std::optional<Slice> slice;

  /// What the producer must be able to compute.
  SmallVector<Value> getInputs() const;
};

/// The plan that moves a matrix with this layout, if the engine can. `toTile` sends the matrix's
/// index to that of the access's tile. CTAs that hold the same part of the matrix divide its boxes.
/// Otherwise `obstacle` says why not, and what to change.
std::optional<BulkPlan> planBulkCopy(AccessOpInterface access, const LinearMap &toTile,
                                     const Layout &matrix, const Alignment &alignment,
                                     StringRef &obstacle);

/// Ends each slot of a copy's buffer soon after the last of its tile's elements, if nothing but
/// TMA writes it and nothing reads further.
void dropPadding(CopyOp copy, const BulkPlan &plan);

/// The tensor map of `plan`, made in the prologue. For a pick it is chosen at the builder's
/// position, and `plan.starts` are moved out of range if the pick is. They also move to the start
/// of a slice.
Value buildTensorMap(OpBuilder &builder, Location loc, BulkPlan &plan);

/// How many positions of the span lie within its slice, as an `i64`.
Value countWithinView(OpBuilder &builder, Location loc, const BulkPlan::Slice &slice);

/// TMA knows the bounds of the array but not those of a slice. So where a tile passes the end of
/// its slice, the consumers write zeros over the rest of the slot.
void clearBeyondView(OpBuilder &builder, Location loc, const BulkPlan &plan, Value buffer,
                     Value slot);

} // namespace mlir::tile

#endif // TILE_LIB_DIALECT_TILE_TRANSFORMS_BULKCOPY_H
