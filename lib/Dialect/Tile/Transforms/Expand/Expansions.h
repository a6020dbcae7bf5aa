// The parts of `--tile-expand-ops`. Each `expand` builds just before its op, and gives what
// replaces the op's results.

#ifndef TILE_LIB_DIALECT_TILE_TRANSFORMS_EXPAND_EXPANSIONS_H
#define TILE_LIB_DIALECT_TILE_TRANSFORMS_EXPAND_EXPANSIONS_H

#include "tile/Dialect/Tile/Transforms/TileBuilder.h"

namespace mlir::tile {

// These may make the ops further down.

SmallVector<Value> expand(TileBuilder &b, ReduceOp op);
SmallVector<Value> expand(TileBuilder &b, ScanOp op);
Value expand(TileBuilder &b, DotOp op);
Value expandScales(TileBuilder &b, DotOp op);
/// A product with scales in tensor memory has no other instruction to fall back on. So if the
/// expanded kernel may lack room for those, this scales one in software, and says so.
bool withdrawScales(KernelOp kernel);
Value expand(TileBuilder &b, ReinterpretOp op);
Value expand(TileBuilder &b, UnpackOp op);
Value expand(TileBuilder &b, PackOp op);
/// The positions are null if nothing uses them.
std::array<Value, 2> expand(TileBuilder &b, SortOp op);

/// Where only parts of a loaded tile are used, loads each of them instead.
void narrowLoads(Operation *root);

Value expand(TileBuilder &b, ExtractOp op);
Value expand(TileBuilder &b, ConcatOp op);
Value expand(TileBuilder &b, ReshapeOp op);
Value expand(TileBuilder &b, TakeOp op);
Value expand(TileBuilder &b, BincountOp op);

// Through shared memory. An element's *index* is that of its tile's layout, which counts padding.

/// The indices in a tile of `shape`, given the coordinates on `axis`. On the other axes they are
/// each element's own.
Value getIndices(TileBuilder &b, ArrayRef<int64_t> shape, unsigned axis, Value coordinates);

/// The elements of `source` at these indices, and zero bits at negative ones.
Value gather(TileBuilder &b, Value source, Value indices);

/// A tile of `shape` with each element of `source` at its index, unless that is negative. The rest
/// is unspecified.
Value scatter(TileBuilder &b, Value source, Value indices, ArrayRef<int64_t> shape);

} // namespace mlir::tile

#endif // TILE_LIB_DIALECT_TILE_TRANSFORMS_EXPAND_EXPANSIONS_H
