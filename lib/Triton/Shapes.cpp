// The ops that move elements within tiles.

#include "Translator.h"

namespace mlir::tile::triton {

void Translator::addShapes(Rules &rules) {
  rules["tt.reshape"] = rules["tt.expand_dims"] = rules["tt.unsplat"] =
      &Translator::translateReshape;
  rules["tt.splat"] = rules["tt.broadcast"] = &Translator::translateBroadcast;
  rules["tt.trans"] = &Translator::translateTranspose;
  rules["tt.join"] = rules["tt.cat"] = &Translator::translateJoin;
  rules["tt.split"] = &Translator::translateSplit;
  rules["tt.gather"] = &Translator::translateGather;
  rules["tt.histogram"] = &Translator::translateHistogram;
}

Item Translator::rearrange(ValueRange operands, function_ref<Value(ArrayRef<Value>)> move) {
  SmallVector<Item> sources = llvm::map_to_vector(operands, [&](Value own) { return get(own); });
  if (llvm::any_of(sources, [&](Item &own) { return own.scalars != sources.front().scalars; })) {
    Value zero = b.constant(0);
    for (Item &source : sources) {
      Pointer pointer = Pointer::of(source);
      pointer.offsets = getOffsets(pointer);
      pointer.start = zero;
      source = pointer.toItem();
    }
  }
  Item result = sources.front();
  for (auto [number, tile] : llvm::enumerate(result.tiles))
    tile = move(llvm::map_to_vector(sources, [&](Item &own) { return own.tiles[number]; }));
  return result;
}

LogicalResult Translator::translateReshape(Operation *op) {
  return define(op, rearrange(op->getOperands(), [&](ArrayRef<Value> tiles) {
                  return b.reshape(tiles[0], getShape(op->getResult(0)));
                }));
}

LogicalResult Translator::translateBroadcast(Operation *op) {
  return define(op, rearrange(op->getOperands(), [&](ArrayRef<Value> tiles) {
                  return b.broadcast(tiles[0], getShape(op->getResult(0)));
                }));
}

LogicalResult Translator::translateTranspose(Operation *op) {
  return define(op, rearrange(op->getOperands(), [&](ArrayRef<Value> tiles) {
                  Type type =
                      getTileType(getShape(op->getResult(0)), getElementTypeOrSelf(tiles[0]));
                  return b.createOrFold<PermuteOp>(type, tiles[0], getNumbers(op, "order"));
                }));
}

LogicalResult Translator::translateJoin(Operation *op) {
  Shape shape = getShape(op->getResult(0));
  unsigned axis = is(op, "tt.join") ? shape.size() - 1 : 0;
  Shape half = withExtent(shape, axis, shape[axis] / 2);
  return define(op, rearrange(op->getOperands(), [&](ArrayRef<Value> tiles) -> Value {
                  SmallVector<Value> halves = {b.reshape(tiles[0], half),
                                               b.reshape(tiles[1], half)};
                  return ConcatOp::create(b, getTileType(shape, getElementTypeOrSelf(tiles[0])),
                                          halves, axis);
                }));
}

LogicalResult Translator::translateSplit(Operation *op) {
  for (OpResult half : op->getResults()) {
    Shape shape = getShape(half);
    Item item = rearrange(op->getOperands(), [&](ArrayRef<Value> tiles) {
      return b.reshape(b.extract(tiles[0], shape.size(), half.getResultNumber(), 1), shape);
    });
    items[half] = std::move(item);
  }
  return success();
}

LogicalResult Translator::translateGather(Operation *op) {
  Value positions = getExact(op->getOperand(1));
  return define(op, rearrange(op->getOperand(0), [&](ArrayRef<Value> tiles) -> Value {
                  Type type = withElementType(positions.getType(), getElementTypeOrSelf(tiles[0]));
                  return TakeOp::create(b, type, tiles[0], positions, getNumber(op, "axis"));
                }));
}

LogicalResult Translator::translateHistogram(Operation *op) {
  Value bins = b.toWidth(getBits(op->getOperand(0)), 64, true);
  if (op->getNumOperands() > 1)
    bins = b.select(getBits(op->getOperand(1)), bins, b.constant(-1, bins.getType()));
  Type counts = withElementType(op->getResult(0).getType(), b.getI64Type());
  return define(op, b.toWidth(BincountOp::create(b, counts, bins), 32, true));
}

} // namespace mlir::tile::triton
