// Products with block scales. An instruction applies them where one can. Otherwise the operands are
// scaled first, in the narrowest type that has room for their significant bits.

#include "../Tensor/Columns.h"
#include "Expansions.h"
#include "mlir/IR/Matchers.h"
#include "tile/Dialect/Tile/IR/Annotations.h"

namespace mlir::tile {
namespace {

/// Repeats each element along an axis, until that has this extent.
Value stretch(TileBuilder &b, Value tile, unsigned axis, int64_t extent) {
  Shape shape = getShape(tile), runs = shape;
  if (shape[axis] == 1 || shape[axis] == extent)
    return b.broadcast(tile, withExtent(shape, axis, extent));
  runs.insert(runs.begin() + axis + 1, 1);
  tile = b.broadcast(b.reshape(tile, runs), withExtent(runs, axis + 1, extent / shape[axis]));
  return b.reshape(tile, withExtent(shape, axis, extent));
}

unsigned getPrecision(Value tile) {
  return APFloat::semanticsPrecision(
      cast<FloatType>(getElementTypeOrSelf(tile)).getFloatSemantics());
}

/// An operand with its scales.
struct Factor {
  Factor(DotOp op, Side side)
      : tile(op->getOperand(side)), axis(op.getType().getRank() - 1 - side),
        turn(tile.getDefiningOp<PermuteOp>()),
        unpack((turn ? turn.getSource() : tile).getDefiningOp<UnpackOp>()) {
    if (!matchPattern(op.getScales()[side], m_OneFloat()))
      scale = op.getScales()[side];
  }

  int64_t getDepth() const { return getShape(tile)[axis]; }
  int64_t getRun() const { return getDepth() / getShape(scale)[axis]; }

  /// The significant bits of a scaled element. A power of two adds none.
  unsigned countBits() const {
    unsigned own = unpack ? 2 : getPrecision(tile), more = scale ? getPrecision(scale) : 1;
    return own == 1 || more == 1 ? own + more - 1 : own + more;
  }

  /// Whether it is fp4 whose bytes hold neighbours along k.
  bool isPacked() {
    return unpack && (turn ? turn.getOrder()[axis] : axis) == unpack.getType().getRank() - 1;
  }

  /// The integers of this width that hold its fp4 numbers, before any permutation.
  Value getWords(TileBuilder &b, unsigned width) {
    Value source = unpack.getSource();
    Shape shape = getShape(unpack);
    shape.back() /= width / 4;
    Type words = getTileType(shape, b.getIntegerType(width));
    return source.getType() == words ? source : ReinterpretOp::create(b, words, source);
  }

  Value turnBack(TileBuilder &b, Value source) {
    return turn ? b.permute(source, turn.getOrder()) : source;
  }

  Value tile;
  /// Null if they are all 1.
  Value scale;
  unsigned axis;
  PermuteOp turn;
  /// A float can only have come from fp4.
  UnpackOp unpack;
};

//===------------------------------------------------------------------------------------------===//
// In software
//===------------------------------------------------------------------------------------------===//

/// With its magnitude at the low end of a `bf16`'s exponent, an fp4 is too small by a power of two.
constexpr int64_t kMagnitudes = 0x01C001C0, kSigns = static_cast<int32_t>(0x80008000);

/// The numbers of which these words each hold two in that form.
Value enlarge(TileBuilder &b, Value pairs) {
  Shape shape = getShape(pairs);
  shape.back() *= 2;
  Value small =
      b.cast(ReinterpretOp::create(b, getTileType(shape, b.getBF16Type()), pairs), b.getF32Type());
  return b.cast(b.apply<arith::MulFOp>(small, b.real(0x1p126, small.getType())), b.getBF16Type());
}

/// One multiplication moves both of a byte's nibbles, and the copies do not meet.
Value widenBytes(TileBuilder &b, Value bytes) {
  constexpr int64_t kSpread = (1 << 6) + (1 << 18);
  Value spread = b.apply<arith::MulIOp>(b.toWidth(bytes, 32, /*isSigned=*/false), kSpread);
  Value signs = b.apply<arith::AndIOp>(b.apply<arith::ShLIOp>(spread, 6), kSigns);
  return enlarge(b, b.apply<arith::OrIOp>(b.apply<arith::AndIOp>(spread, kMagnitudes), signs));
}

/// Nibbles i and i + 4 of a word are a pair as they lie, so they come in the order 0, 4, 1, 5, ...
/// One multiplication moves both the magnitudes and the signs.
Value widenWords(TileBuilder &b, Value words) {
  constexpr int64_t kNibbles = 0x000F000F, kSpread = (1 << 6) + (1 << 12);
  SmallVector<Value> pairs;
  for (int64_t byte : {0, 8})
    for (int64_t shift : {0, 4}) {
      Value two = b.apply<arith::AndIOp>(b.apply<arith::ShRUIOp>(words, byte), kNibbles << shift);
      Value spread = b.apply<arith::MulIOp>(two, kSpread >> shift);
      pairs.push_back(b.apply<arith::AndIOp>(spread, kMagnitudes | kSigns));
    }
  return enlarge(b, b.interleave(pairs));
}

/// Splits `axis` into parts of these extents, and joins them again in another order.
Value reorder(TileBuilder &b, Value matrix, unsigned axis, ArrayRef<int64_t> extents,
              ArrayRef<int64_t> order) {
  if (axis == 1)
    return b.permute(reorder(b, b.permute(matrix, {1, 0}), 0, extents, order), {1, 0});
  Shape shape = getShape(matrix), parts(extents), axes(order);
  parts.push_back(shape[1]);
  axes.push_back(std::ssize(order));
  return b.reshape(b.permute(b.reshape(matrix, parts), axes), shape);
}

/// Whether fp4 weights meet so few rows that it pays to reorder k in both. `wgmma` deals k out to
/// four lanes, two numbers at a time, and each lane would unpack single bytes and convert every
/// scale. Reordered, it has a quarter of the row in one piece.
bool mayReorder(DotOp op, MutableArrayRef<Factor> factors, Side side) {
  constexpr int64_t kFewRows = 32;
  Factor &weights = factors[side];
  if (op.getType().getRank() > 2 || !weights.isPacked() || factors[1 - side].unpack ||
      weights.getDepth() < 32 || !llvm::isPowerOf2_64(weights.getDepth()) ||
      (weights.scale && weights.getRun() % 8 != 0))
    return false;
  ProductShape shape{op.getType().getDimSize(side), op.getType().getDimSize(1 - side),
                     weights.getDepth()};
  ProductPlan plan = planProduct(shape, MatrixInput::BF16, Machine::of(op), {});
  return shape.n <= kFewRows && plan.isGrouped() && !plan.usesTensorMemory();
}

/// The operand times its scales. Each passes through `type`, so that 16-bit ones multiply in pairs.
Value applyScale(TileBuilder &b, Factor factor, Type type, bool isReordered) {
  Value tile = factor.tile;
  if (factor.unpack)
    tile = factor.turnBack(b, isReordered ? widenWords(b, factor.getWords(b, 32))
                                          : widenBytes(b, factor.getWords(b, 8)));
  tile = b.cast(tile, type);
  if (factor.scale) {
    Value scale = b.cast(b.cast(factor.scale, type), b.getF32Type());
    scale = stretch(b, scale, factor.axis, factor.getDepth());
    tile = b.cast(b.apply<arith::MulFOp>(b.cast(tile, b.getF32Type()), scale), type);
  }
  if (!isReordered)
    return tile;
  // The new order is: a word of the quarter, a pair of the word, the quarter, a half of the pair.
  int64_t words = factor.getDepth() / 32;
  return factor.unpack ? reorder(b, tile, factor.axis, {4, words, 4, 2}, {1, 2, 0, 3})
                       : reorder(b, tile, factor.axis, {4, words, 2, 4}, {1, 3, 0, 2});
}

Value scaleInSoftware(TileBuilder &b, DotOp op, std::array<Factor, 2> factors) {
  constexpr unsigned kBf16Bits = 8, kTf32Bits = 11;
  unsigned bits = std::max(factors[kLeft].countBits(), factors[kRight].countBits());
  Type type = bits <= kBf16Bits ? Type(b.getBF16Type()) : b.getF32Type();
  bool isTf32 = bits > kBf16Bits && bits <= kTf32Bits;
  emitRemark(op.getLoc()) << "the operands are scaled first, to "
                          << (type.isBF16() ? "bf16"
                              : isTf32      ? "tf32; bfloat16 operands would be faster"
                                            : "f32; scales that are powers of two would be faster");
  bool isReordered =
      type.isBF16() && (mayReorder(op, factors, kLeft) || mayReorder(op, factors, kRight));
  if (isReordered)
    emitRemark(op.getLoc())
        << "they are multiplied in another order along k, so that each thread unpacks whole words";
  Value left = applyScale(b, factors[kLeft], type, isReordered);
  Value right = applyScale(b, factors[kRight], type, isReordered);
  return DotOp::create(b, left, right, op.getAcc(), /*isUnsigned=*/false, isTf32);
}

//===------------------------------------------------------------------------------------------===//
// In hardware
//===------------------------------------------------------------------------------------------===//

/// The run that an instruction would give each scale, if one takes these numbers.
std::optional<int64_t> findRun(ArrayRef<Factor> factors, Type scaleType, bool isPacked) {
  bool isPower = isa<Float8E8M0FNUType>(scaleType);
  int64_t run = isPower ? 32 : 16;
  bool fits = llvm::all_of(factors, [&](const Factor &factor) {
    return isa<Float8E4M3FNType, Float8E5M2Type>(getElementTypeOrSelf(factor.tile)) &&
           llvm::isPowerOf2_64(factor.getDepth()) &&
           (!factor.scale ||
            (getElementTypeOrSelf(factor.scale) == scaleType && factor.getRun() % run == 0));
  });
  return fits && (isPower || (isPacked && isa<Float8E4M3FNType>(scaleType))) ? std::optional(run)
                                                                             : std::nullopt;
}

/// Whether the operands and the sums of all these products fit side by side.
bool hasRoom(KernelOp kernel, ArrayRef<DotOp> dots) {
  int64_t bytes = 0;
  for (DotOp dot : dots)
    for (Type operand : {dot.getA().getType(), dot.getB().getType()})
      bytes += countWithPadding(operand) * getElementBytes(operand);
  return bytes <= getOperandBudget(kernel) && fitSideBySide(dots, Machine::of(kernel));
}

/// The numbers of an instruction's operand, whose bytes may hold pairs of fp4 along k.
Value unpackOperand(TileBuilder &b, Value tile, Side side) {
  if (!getElementTypeOrSelf(tile).isInteger())
    return tile;
  auto turn = [&](Value matrix) { return side == kLeft ? matrix : b.permute(matrix, {1, 0}); };
  Value bytes = turn(tile);
  Shape shape = getShape(bytes);
  shape.back() *= 2;
  return turn(UnpackOp::create(b, getTileType(shape, b.getType<Float8E4M3FNType>()), Nibble::Float4,
                               bytes));
}

Value scaleInHardware(TileBuilder &b, DotOp op, MutableArrayRef<Factor> factors) {
  Value any = factors[kLeft].scale ? factors[kLeft].scale : factors[kRight].scale;
  if (!any || llvm::none_of(Machine::of(op).chip.getMatrixInstructions(),
                            [](const MatrixInstruction &row) { return hasBlockScales(row.input); }))
    return {};
  auto refuse = [&](StringRef reason) {
    emitRemark(op.getLoc()) << "no instruction applies the scales: " << reason;
    return Value();
  };
  Type scaleType = getElementTypeOrSelf(any);
  bool isPacked = factors[kLeft].isPacked() && factors[kRight].isPacked();
  std::optional<int64_t> run = findRun(factors, scaleType, isPacked);
  if (!run || op.getType().getRank() > 2)
    return refuse("they take matrices of MXFP8, MXFP4 or NVFP4, whose depth is a power of two");

  SmallVector<Value> tiles, scales;
  for (Factor &factor : factors) {
    tiles.push_back(isPacked ? factor.turnBack(b, factor.getWords(b, 8)) : factor.tile);
    int64_t runs = llvm::divideCeilSigned(factor.getDepth(), *run);
    Value scale = factor.scale;
    if (!scale)
      scale = b.real(1, getTileType(withExtent(getShape(factor.tile), factor.axis, 1), scaleType));
    scales.push_back(stretch(b, scale, factor.axis, runs));
  }
  auto product = DotOp::create(b, op.getType(), tiles[kLeft], tiles[kRight], op.getAcc(), scales);
  product->setAttr(kHardwareScalesAttr, b.getUnitAttr());
  if (planProduct(product, Machine::of(op), {}).instruction)
    return product;
  product.erase();
  return refuse("the tile is too small for them; try 128 x 128 x 128");
}

} // namespace

Value expandScales(TileBuilder &b, DotOp op) {
  std::array factors = {Factor(op, kLeft), Factor(op, kRight)};
  Value product = scaleInHardware(b, op, factors);
  return product ? product : scaleInSoftware(b, op, factors);
}

bool withdrawScales(KernelOp kernel) {
  SmallVector<DotOp> dots;
  DotOp last;
  kernel.walk([&](DotOp dot) {
    dots.push_back(dot);
    if (!dot.getScales().empty() && planProduct(dot, Machine::of(dot), {}).usesTensorMemory())
      last = dot;
  });
  if (!last || hasRoom(kernel, dots))
    return false;
  emitRemark(last.getLoc()) << "no instruction applies the scales: the operands and sums of the "
                               "kernel's products do not fit side by side; use smaller tiles";
  TileBuilder b(last);
  for (Side side : {kLeft, kRight})
    last->setOperand(side, unpackOperand(b, last->getOperand(side), side));
  last.replaceAllUsesWith(scaleInSoftware(b, last, {Factor(last, kLeft), Factor(last, kRight)}));
  last.erase();
  return true;
}

} // namespace mlir::tile
