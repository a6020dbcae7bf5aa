// Products with block scales. An instruction applies them where one can. Otherwise the operands are
// scaled first, in the narrowest type that has room for their significant bits.

#include "../Tensor/Columns.h"
#include "Expansions.h"
#include "mlir/IR/Matchers.h"
#include "tile/Dialect/Tile/IR/Annotations.h"

namespace mlir::tile {
namespace {

Value permute(TileBuilder &b, Value tile, ArrayRef<int64_t> order) {
  Shape shape = getShape(tile);
  Type type = getTileType(llvm::map_to_vector(order, [&](int64_t k) { return shape[k]; }),
                          getElementTypeOrSelf(tile));
  return PermuteOp::create(b, type, tile, order);
}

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

  /// The bytes of fp4 numbers, before any permutation.
  Value getBytes(TileBuilder &b) {
    Value source = unpack.getSource();
    Shape shape = getShape(unpack);
    shape.back() /= 2;
    Type bytes = getTileType(shape, b.getI8Type());
    return source.getType() == bytes ? source : ReinterpretOp::create(b, bytes, source);
  }

  Value turnBack(TileBuilder &b, Value source) {
    return turn ? permute(b, source, turn.getOrder()) : source;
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
/// One multiplication moves both of a byte's nibbles there, and the copies do not meet.
Value widenFloat4(TileBuilder &b, Value bytes) {
  constexpr int64_t kSpread = (1 << 6) + (1 << 18), kMagnitudes = 0x01C001C0, kSigns = 0x80008000;
  Value spread = b.apply<arith::MulIOp>(b.toWidth(bytes, 32, /*isSigned=*/false), kSpread);
  Value signs =
      b.apply<arith::AndIOp>(b.apply<arith::ShLIOp>(spread, 6), static_cast<int32_t>(kSigns));
  Value pairs = b.apply<arith::OrIOp>(b.apply<arith::AndIOp>(spread, kMagnitudes), signs);
  Shape shape = getShape(bytes);
  shape.back() *= 2;
  Value small =
      b.cast(ReinterpretOp::create(b, getTileType(shape, b.getBF16Type()), pairs), b.getF32Type());
  return b.cast(b.apply<arith::MulFOp>(small, b.real(0x1p126, small.getType())), b.getBF16Type());
}

/// The operand times its scales. Each passes through `type`, so that 16-bit ones multiply in pairs.
Value applyScale(TileBuilder &b, Factor factor, Type type) {
  Value tile = factor.unpack ? factor.turnBack(b, widenFloat4(b, factor.getBytes(b))) : factor.tile;
  tile = b.cast(tile, type);
  if (!factor.scale)
    return tile;
  Value scale = b.cast(b.cast(factor.scale, type), b.getF32Type());
  scale = stretch(b, scale, factor.axis, factor.getDepth());
  return b.cast(b.apply<arith::MulFOp>(b.cast(tile, b.getF32Type()), scale), type);
}

Value scaleInSoftware(TileBuilder &b, DotOp op, ArrayRef<Factor> factors) {
  constexpr unsigned kBf16Bits = 8, kTf32Bits = 11;
  unsigned bits = std::max(factors[kLeft].countBits(), factors[kRight].countBits());
  Type type = bits <= kBf16Bits ? Type(b.getBF16Type()) : b.getF32Type();
  bool isTf32 = bits > kBf16Bits && bits <= kTf32Bits;
  emitRemark(op.getLoc()) << "the operands are scaled first, to "
                          << (type.isBF16() ? "bf16"
                              : isTf32      ? "tf32; bfloat16 operands would be faster"
                                            : "f32; scales that are powers of two would be faster");
  Value left = applyScale(b, factors[kLeft], type), right = applyScale(b, factors[kRight], type);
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
  auto turn = [&](Value matrix) { return side == kLeft ? matrix : permute(b, matrix, {1, 0}); };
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
    tiles.push_back(isPacked ? factor.turnBack(b, factor.getBytes(b)) : factor.tile);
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
