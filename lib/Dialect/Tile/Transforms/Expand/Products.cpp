// Leaves only products of two matrices, with a depth and a type that instructions take.

#include "Expansions.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "tile/Dialect/Tile/IR/Access.h"
#include "tile/Planning/Product.h"

namespace mlir::tile {

static Value multiply(TileBuilder &b, DotOp like, Value left, Value right, Value acc) {
  return DotOp::create(b, left, right, acc, like.getIsUnsigned(), like.getTf32(), like.getTf32x3());
}

//===------------------------------------------------------------------------------------------===//
// Batches
//===------------------------------------------------------------------------------------------===//

/// Makes every single product as one tile, with the depth as its last axis but one, and adds up.
static Value multiplyElements(TileBuilder &b, DotOp op, ArrayRef<int64_t> shape) {
  Type sum = op.getType().getElementType();
  auto spread = [&](Value operand, size_t newAxis) {
    Shape own = getShape(operand);
    own.insert(own.begin() + newAxis, 1);
    operand = sum.isInteger() ? b.toWidth(operand, 32, !op.getIsUnsigned()) : b.cast(operand, sum);
    return b.broadcast(b.reshape(operand, own), shape);
  };
  size_t depthAxis = shape.size() - 2;
  Value left = spread(op.getA(), depthAxis + 1), right = spread(op.getB(), depthAxis - 1);
  auto finish = [&]<typename Add, typename Multiply>() {
    Value sums = b.reduce<Add>(b.apply<Multiply>(left, right), depthAxis);
    return b.apply<Add>(op.getAcc(), b.reshape(sums, getShape(op)));
  };
  return sum.isInteger() ? finish.operator()<arith::AddIOp, arith::MulIOp>()
                         : finish.operator()<arith::AddFOp, arith::MulFOp>();
}

/// The products at the positions of the batch that begin with `point`.
static Value multiplyEach(TileBuilder &b, DotOp op, ArrayRef<int64_t> point) {
  Shape shape = getShape(op);
  std::fill_n(shape.begin(), point.size(), 1);
  if (point.size() + 2 < shape.size()) {
    SmallVector<Value> parts;
    for (int64_t position : llvm::seq(shape[point.size()])) {
      Shape next(point);
      next.push_back(position);
      parts.push_back(multiplyEach(b, op, next));
    }
    return ConcatOp::create(b, op.getType().clone(shape), parts, point.size());
  }
  auto pick = [&](Value tile) {
    for (auto [axis, position] : llvm::enumerate(point))
      tile = b.extract(tile, axis, position % getShape(tile)[axis], 1);
    return b.reshape(tile, getTileShape(tile.getType()).take_back(2));
  };
  Value left = pick(op.getA()), right = pick(op.getB());
  return b.reshape(multiply(b, op, left, right, pick(op.getAcc())), shape);
}

static Value expandBatch(TileBuilder &b, DotOp op) {
  // Below this many sums no instruction is filled, and a thread can hold this many products.
  constexpr int64_t kSmallMatrix = 16 * 8, kFewProducts = 64;
  Shape shape = getShape(op), left = getShape(op.getA());
  int64_t depth = left.back(), columns = shape.back();
  int64_t rows = op.getType().getNumElements() / columns;
  if (op.getB().getType().getNumElements() == depth * columns &&
      keepsIndices(left, {rows, depth})) {
    Value a = b.reshape(op.getA(), {rows, depth}), right = b.reshape(op.getB(), {depth, columns});
    return b.reshape(multiply(b, op, a, right, b.reshape(op.getAcc(), {rows, columns})), shape);
  }
  bool isSmall = shape.end()[-2] * columns < kSmallMatrix || shape.end()[-2] == 1 || columns == 1;
  shape.insert(shape.end() - 1, depth);
  if (isSmall && shape.size() <= kMaxRank &&
      ShapedType::getNumElements(roundUp(shape)) <= kFewProducts * Machine::of(op).threads.perCta())
    return multiplyElements(b, op, shape);
  return multiplyEach(b, op, {});
}

//===------------------------------------------------------------------------------------------===//
// tf32x3
//===------------------------------------------------------------------------------------------===//

/// The nearest tf32 that is finite if `tile` is, and what that leaves.
static std::pair<Value, Value> splitOffTf32(TileBuilder &b, Value tile) {
  constexpr int64_t kLastPlace = 1 << 13;
  Value bits = b.bits(tile), magnitude = math::AbsFOp::create(b, tile);
  Value rounded = b.select(b.compare(arith::CmpFPredicate::OLT, magnitude, 0x1p127),
                           b.apply<arith::AddIOp>(bits, kLastPlace / 2), bits);
  Value high = b.select(b.compare(arith::CmpFPredicate::UNO, tile, 0), tile,
                        b.bitcast(b.apply<arith::AndIOp>(rounded, -kLastPlace), b.getF32Type()));
  return {high, arith::SubFOp::create(b, tile, high)};
}

static Value expandTf32x3(TileBuilder &b, DotOp op) {
  if (llvm::none_of(Machine::of(op).chip.getMatrixInstructions(),
                    [](const MatrixInstruction &row) { return row.input == MatrixInput::TF32; }))
    return DotOp::create(b, op.getA(), op.getB(), op.getAcc());
  auto [aHigh, aLow] = splitOffTf32(b, op.getA());
  auto [bHigh, bLow] = splitOffTf32(b, op.getB());
  auto tf32 = [&](Value left, Value right, Value acc) -> Value {
    return DotOp::create(b, left, right, acc, /*is_unsigned=*/false, /*tf32=*/true);
  };
  Value zeros = b.zeros(op.getType()), rest = tf32(aLow, bHigh, tf32(aHigh, bLow, zeros));
  // An infinite operand spoils the small terms, and the large one has the answer.
  rest = b.select(math::IsFiniteOp::create(b, rest), rest, zeros);
  return tf32(aHigh, bHigh, arith::AddFOp::create(b, op.getAcc(), rest));
}

//===------------------------------------------------------------------------------------------===//
// Depth
//===------------------------------------------------------------------------------------------===//

/// Extends an axis with zeros. A load does that with a mask, so that it can still be a copy.
static Value extend(TileBuilder &b, Value tile, unsigned axis, int64_t depth) {
  Shape shape = withExtent(getShape(tile), axis, depth);
  Type type = getTileType(shape, getElementTypeOrSelf(tile));
  if (auto permute = tile.getDefiningOp<PermuteOp>())
    return PermuteOp::create(b, type,
                             extend(b, permute.getSource(), permute.getOrder()[axis], depth),
                             permute.getOrder());
  auto isOwn = [&] {
    return b.compare(arith::CmpIPredicate::slt, b.coordinates(shape, axis), getShape(tile)[axis]);
  };
  auto load = tile.getDefiningOp<LoadOp>();
  if (!load || !load.fillsZero() ||
      llvm::none_of(getAxisIndices(load), [&](const AxisIndex &index) {
        return index.kind == AxisIndex::Span && index.tileAxis == axis;
      }))
    return b.select(isOwn(), b.pad(tile, axis, depth), b.zeros(type));
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(load);
  Value mask = isOwn();
  if (load.getMask())
    mask = b.apply<arith::AndIOp>(mask, b.pad(load.getMask(), axis, depth));
  return LoadOp::create(b, load.getLoc(), type, load.getArray(), load.getIndices(), load.getSpans(),
                        Value(), mask);
}

Value expand(TileBuilder &b, DotOp op) {
  if (!op.getScales().empty())
    return expandScales(b, op);
  if (op.getType().getRank() > 2)
    return expandBatch(b, op);
  if (op.getTf32x3())
    return expandTf32x3(b, op);
  Value left = op.getA(), right = op.getB();
  if (hasStorageOperand(op)) {
    left = b.cast(left, b.getBF16Type());
    return multiply(b, op, left, b.cast(right, b.getBF16Type()), op.getAcc());
  }
  int64_t depth = getWholeDepth(op, Machine::of(op));
  emitRemark(op.getLoc()) << "the depth is filled up with zeros to " << depth
                          << "; a multiple of the instruction's needs no mask";
  left = extend(b, left, 1, depth);
  return multiply(b, op, left, extend(b, right, 0, depth), op.getAcc());
}

} // namespace mlir::tile
