// Matrix products.

#include "Translator.h"

namespace mlir::tile::triton {
namespace {

/// Triton's enumerations, as its IR numbers them.
enum Precision : uint8_t { kTf32, kTf32x3, kIeee, kBf16x3, kBf16x6 };
enum Format : uint8_t { kE4M3, kE5M2, kE2M3, kE3M2, kE2M1, kBf16, kFp16 };

} // namespace

void Translator::addProducts(Rules &rules) {
  rules["tt.dot"] = &Translator::translateDot;
  rules["tt.dot_scaled"] = &Translator::translateScaledDot;
}

/// Sums of 16 bits are kept in 32 within one product.
static Value multiply(TileBuilder &b, Value left, Value right, Value sums, int64_t precision) {
  Type element = getElementTypeOrSelf(sums);
  bool isNarrow = isa<Float16Type, BFloat16Type>(element),
       isSingle = getElementTypeOrSelf(left).isF32();
  Value product = DotOp::create(b, left, right, isNarrow ? b.cast(sums, b.getF32Type()) : sums,
                                /*is_unsigned=*/false, isSingle && precision == kTf32,
                                isSingle && (precision == kTf32x3 || precision == kBf16x3));
  return isNarrow ? b.cast(product, element) : product;
}

LogicalResult Translator::translateDot(Operation *op) {
  SmallVector<Value> tiles = getBits(op->getOperands());
  return define(op,
                multiply(b, tiles[0], tiles[1], tiles[2], getNumber(op, "inputPrecision", kIeee)));
}

static Value transpose(TileBuilder &b, Value tile) {
  Shape shape = getShape(tile);
  auto order = llvm::to_vector(llvm::seq<int64_t>(shape.size()));
  std::swap(shape.rbegin()[0], shape.rbegin()[1]);
  std::swap(order.rbegin()[0], order.rbegin()[1]);
  return b.createOrFold<PermuteOp>(getTileType(shape, getElementTypeOrSelf(tile)), tile, order);
}

static Value unpack(TileBuilder &b, Value bytes) {
  Shape shape = getShape(bytes);
  shape.back() *= 2;
  return UnpackOp::create(b, getTileType(shape, b.getType<Float8E4M3FNType>()), Nibble::Float4,
                          bytes);
}

/// Multiplies each group of neighbours along the last axis by its scale.
static Value scale(TileBuilder &b, Value tile, Value scales) {
  if (getElementTypeOrSelf(scales).isInteger())
    scales = b.bitcast(scales, b.getType<Float8E8M0FNUType>());
  Shape shape = getShape(tile), groups = getShape(scales);
  groups.push_back(1);
  scales = b.reshape(b.cast(scales, b.getF32Type()), groups);
  groups.back() = shape.back() / groups.rbegin()[1];
  return b.apply<arith::MulFOp>(b.cast(tile, b.getF32Type()),
                                b.reshape(b.broadcast(scales, groups), shape));
}

LogicalResult Translator::translateScaledDot(Operation *op) {
  std::array formats = {getNumber(op, "a_elem_type"), getNumber(op, "b_elem_type")};
  if (llvm::is_contained(formats, kE2M3) || llvm::is_contained(formats, kE3M2))
    return refuse(op) << "6-bit floats";
  Type common = llvm::is_contained(formats, kFp16) ? Type(b.getF16Type()) : b.getBF16Type();
  auto decode = [&](unsigned side, StringRef packsDepth) {
    // Scales run along the last axis, so the right operand is turned meanwhile.
    auto turn = [&](Value tile) { return side == 0 ? tile : transpose(b, tile); };
    Value tile = turn(getBits(op->getOperand(side)));
    if (formats[side] == kE2M1)
      tile = getNumber(op, packsDepth, 1) != 0 ? unpack(b, tile)
                                               : transpose(b, unpack(b, transpose(b, tile)));
    if (Value scales = findOptionalOperand(op, 3 + side))
      tile = scale(b, tile, getBits(scales));
    return turn(b.cast(tile, common));
  };
  Value left = decode(0, "lhs_k_pack"), right = decode(1, "rhs_k_pack");
  return define(op, multiply(b, left, right, getBits(op->getOperand(2)), kIeee));
}

} // namespace mlir::tile::triton
