// A terse builder for whole tiles.

#include "tile/Dialect/Tile/Transforms/TileBuilder.h"

#include "tile/Dialect/Tile/IR/ExchangeOps.h"

namespace mlir::tile {

Shape withExtent(ArrayRef<int64_t> shape, unsigned axis, int64_t extent) {
  Shape changed(shape);
  changed[axis] = extent;
  return changed;
}

Value TileBuilder::compare(arith::CmpFPredicate predicate, Value lhs, double rhs) {
  return arith::CmpFOp::create(*this, predicate, lhs, real(rhs, lhs.getType()));
}

Value TileBuilder::real(double value, Type type) {
  TypedAttr number = getFloatAttr(getElementTypeOrSelf(type), value);
  if (auto tensor = dyn_cast<ShapedType>(type))
    number = DenseElementsAttr::get(tensor, Attribute(number));
  return arith::ConstantOp::create(*this, number);
}

Value TileBuilder::zeros(Type type) {
  Type element = getElementTypeOrSelf(type);
  return bitcast(
      constant(0, withElementType(type, getIntegerType(element.getIntOrFloatBitWidth()))), element);
}

Value TileBuilder::bitcast(Value tile, Type element) {
  Type type = withElementType(tile.getType(), element);
  return type == tile.getType() ? tile : createOrFold<arith::BitcastOp>(type, tile);
}

Value TileBuilder::bits(Value tile) {
  return bitcast(tile, getIntegerType(getElementTypeOrSelf(tile).getIntOrFloatBitWidth()));
}

Value TileBuilder::toWidth(Value tile, unsigned width, bool isSigned) {
  Type type = withElementType(tile.getType(), getIntegerType(width));
  if (!isSigned && getElementTypeOrSelf(tile).getIntOrFloatBitWidth() < width)
    return createOrFold<arith::ExtUIOp>(type, tile);
  return resize(tile, type);
}

Value TileBuilder::cast(Value tile, Type element) {
  return createOrFold<CastOp>(withElementType(tile.getType(), element), tile);
}

Value TileBuilder::reshape(Value tile, ArrayRef<int64_t> shape) {
  if (getTileShape(tile.getType()) == shape)
    return tile;
  return createOrFold<ReshapeOp>(getTileType(shape, getElementTypeOrSelf(tile)), tile);
}

Value TileBuilder::broadcast(Value tile, ArrayRef<int64_t> shape) {
  Type type = getTileType(shape, getElementTypeOrSelf(tile));
  if (getTileShape(tile.getType()) == shape)
    return tile;
  return isa<TensorType>(tile.getType()) ? createOrFold<BroadcastOp>(type, tile)
                                         : createOrFold<SplatOp>(type, tile);
}

Value TileBuilder::permute(Value tile, ArrayRef<int64_t> order) {
  Shape source = getShape(tile);
  Shape shape = llvm::map_to_vector<6>(order, [&](int64_t axis) { return source[axis]; });
  return createOrFold<PermuteOp>(getTileType(shape, getElementTypeOrSelf(tile)), tile, order);
}

Value TileBuilder::extract(Value tile, unsigned axis, int64_t start, int64_t count, int64_t step) {
  Type type = getTileType(withExtent(getShape(tile), axis, count), getElementTypeOrSelf(tile));
  return createOrFold<ExtractOp>(type, tile, axis, start, step);
}

Value TileBuilder::interleave(ValueRange tiles) {
  Shape shape = getShape(tiles.front()), columns = shape;
  if (shape.size() == kMaxRank)
    columns = {ShapedType::getNumElements(shape)};
  columns.push_back(1);
  auto parts = llvm::map_to_vector(tiles, [&](Value tile) { return reshape(tile, columns); });
  columns.back() = std::ssize(parts);
  shape.back() *= std::ssize(parts);
  return reshape(ConcatOp::create(*this, getTileType(columns, getElementTypeOrSelf(parts.front())),
                                  parts, columns.size() - 1),
                 shape);
}

Value TileBuilder::coordinates(ArrayRef<int64_t> shape, unsigned axis) {
  Value iota = IotaOp::create(*this, getTileType(shape[axis], getI64Type()));
  return broadcast(reshape(iota, withExtent(Shape(shape.size(), 1), axis, shape[axis])), shape);
}

Value TileBuilder::pad(Value tile, unsigned axis, std::optional<int64_t> extent) {
  auto type = llvm::cast<RankedTensorType>(tile.getType());
  int64_t padded = roundUp(type.getDimSize(axis));
  Shape shape = withExtent(type.getShape(), axis, extent.value_or(padded));
  if (type.getShape() == ArrayRef(shape))
    return tile;
  return SpliceOp::create(*this, type.clone(shape), tile, axis, padded, ArrayRef<int64_t>{0});
}

} // namespace mlir::tile
