// A terse builder for whole tiles. Internal.

#ifndef TILE_DIALECT_TILE_TRANSFORMS_TILEBUILDER_H
#define TILE_DIALECT_TILE_TRANSFORMS_TILEBUILDER_H

#include "tile/Dialect/Tile/IR/TileOps.h"
#include "tile/Dialect/Tile/Transforms/IntegerBuilder.h"

namespace mlir::tile {

using Shape = SmallVector<int64_t>;

inline Shape getShape(Value tile) { return Shape(getTileShape(tile.getType())); }
Shape withExtent(ArrayRef<int64_t> shape, unsigned axis, int64_t extent);

class TileBuilder : public IntegerBuilder {
public:
  using IntegerBuilder::IntegerBuilder;

  /// `Op(lhs, rhs)`, folded. A constant takes the other operand's type.
  template <typename Op>
  Value apply(Value lhs, Value rhs) {
    return createOrFold<Op>(lhs, rhs);
  }
  template <typename Op>
  Value apply(Value lhs, int64_t rhs) {
    return apply<Op>(lhs, constant(rhs, lhs.getType()));
  }
  using IntegerBuilder::compare;
  Value compare(arith::CmpIPredicate predicate, Value lhs, int64_t rhs) {
    return compare(predicate, lhs, constant(rhs, lhs.getType()));
  }
  Value compare(arith::CmpFPredicate predicate, Value lhs, double rhs);
  Value zeros(Type type);
  /// `value` in every element of a scalar or a tile of floats.
  Value real(double value, Type type);

  /// The same bits as other elements, or as integers.
  Value bitcast(Value tile, Type element);
  Value bits(Value tile);
  /// Integers of another width.
  Value toWidth(Value tile, unsigned width, bool isSigned);
  Value cast(Value tile, Type element);

  Value reshape(Value tile, ArrayRef<int64_t> shape);
  Value broadcast(Value tile, ArrayRef<int64_t> shape);
  Value permute(Value tile, ArrayRef<int64_t> order);
  Value extract(Value tile, unsigned axis, int64_t start, int64_t count, int64_t step = 1);
  /// Alternates the elements of tiles along their last axis.
  Value interleave(ValueRange tiles);
  /// Each element's coordinate on `axis`, as an `i64`.
  Value coordinates(ArrayRef<int64_t> shape, unsigned axis);

  /// Another extent with the same padding, by default all of it. New elements are unspecified.
  Value pad(Value tile, unsigned axis, std::optional<int64_t> extent = std::nullopt);

  /// Folds an axis with a binary op, and leaves it an extent of 1.
  template <typename Op>
  Value reduce(Value tile, unsigned axis) {
    Shape shape = getShape(tile);
    shape.erase(shape.begin() + axis);
    auto op = ReduceOp::create(*this, getTileType(shape, getElementTypeOrSelf(tile)), tile, axis);
    addCombiner<Op>(op);
    return reshape(op.getResult(0), withExtent(getShape(tile), axis, 1));
  }

  template <typename Op>
  void addCombiner(Operation *fold) {
    InsertionGuard guard(*this);
    Type element = getElementTypeOrSelf(fold->getOperand(0));
    Block *body = createBlock(&fold->getRegion(0), {}, {element, element}, {getLoc(), getLoc()});
    YieldOp::create(*this, apply<Op>(body->getArgument(0), body->getArgument(1)));
  }
};

} // namespace mlir::tile

#endif // TILE_DIALECT_TILE_TRANSFORMS_TILEBUILDER_H
