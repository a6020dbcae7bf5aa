// How the indices of a load, store or atomic make up its tile. Internal.

#ifndef TILE_DIALECT_TILE_IR_ACCESS_H
#define TILE_DIALECT_TILE_IR_ACCESS_H

#include "tile/Dialect/Tile/IR/TileDialect.h"

namespace mlir::tile {

/// The index on one axis of the array.
struct AxisIndex {
  enum Kind : uint8_t { Scalar, Span, Gather };

  Kind kind;
  /// The scalar, the span's start or the tile of positions.
  Value value;
  /// The tile axis of a span, or the first one of the gathers.
  unsigned tileAxis = 0;
  /// How many positions follow from `value`: a span's size, else 1.
  int64_t size = 1;
  /// What is proven about every position on this axis.
  bool nonNegative = false;
  bool belowExtent = false;
};

SmallVector<AxisIndex> getAxisIndices(AccessOpInterface access);

bool isIndex(AccessOpInterface access, OpOperand &operand);

/// The map from an index in the access's tile to the index in its gather tiles.
LinearMap getGatherMap(AccessOpInterface access);

/// Where a gather on the axis with stride 1 takes neighbours, as a span would.
struct GatherRun {
  unsigned tileAxis;
  /// Powers of two: the tile's aligned groups of this many count up by one, and each group starts
  /// at a multiple of `alignment`.
  int64_t length, alignment;
};

std::optional<GatherRun> findRun(AccessOpInterface access);

/// The bits of the tile's index that `kEvenMaskAttr` or `kRepeatsAttr` lists.
uint32_t getIndexBitSet(AccessOpInterface access, StringRef name);

/// The values that `array` may be or view: kernel arguments, shared buffers and workspaces.
SmallVector<Value> getArrayRoots(Value array);

/// Whether `op` adds floats to global memory, and nothing looks at the old values.
bool onlyAdds(Operation *op);

LogicalResult verifyAccess(AccessOpInterface access);

} // namespace mlir::tile

#endif // TILE_DIALECT_TILE_IR_ACCESS_H
