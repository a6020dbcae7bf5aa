// Where a product's matrices lie in tensor memory. Internal.
//
// That memory is 128 lanes of 32-bit columns in each CTA, and warp w reaches only the lanes from
// 32 (w % 4) to 32 (w % 4) + 31. A matrix there has a layout like any other: the level `lane` maps
// those lanes, and `offset` the elements along one. The sums of a 128 x 256 product are
//
//   lane = [128 by (1, 0)], offset = [256 by (0, 1)]
//
// and an instruction of 64 rows leaves the upper half of each warp's lanes unused:
//
//   lane = [16 by (1, 0), 2 by (0, 0), 4 by (16, 0)], offset = [256 by (0, 1)]

#ifndef TILE_PLANNING_TENSORMEMORY_H
#define TILE_PLANNING_TENSORMEMORY_H

#include "tile/Planning/Product.h"

namespace mlir::tile {

/// The place of the sums, or of a left operand, given as a tile in the layout that `plan` needs.
TensorMatrixType placeRows(const ProductPlan &plan, Type tile);

/// The same for an operand's scales, of which each warp's lanes hold a copy.
TensorMatrixType placeScales(Side side, Type tile);

/// The columns from a matrix's first to where the next may start.
int64_t countColumns(TensorMatrixType matrix);

/// The map from an element's index to its lane, and above that its offset in bytes.
LinearMap getTensorPlaces(TensorMatrixType matrix);
inline constexpr unsigned kTensorLaneBits = 7;

/// What a CTA that uses so many columns has to allocate.
int64_t getAllocatedColumns(int64_t used);

/// Whether `ctas` CTAs that each use so many columns fit one multiprocessor.
bool fitsTensorMemory(const Chip &chip, int64_t used, int64_t ctas = 1);

/// The first column of a `tile.mma`'s sums, if it keeps them in tensor memory.
std::optional<int64_t> findColumn(Operation *op);

} // namespace mlir::tile

#endif // TILE_PLANNING_TENSORMEMORY_H
