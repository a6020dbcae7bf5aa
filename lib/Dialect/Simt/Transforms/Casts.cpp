// Conversions to and from floats, which round once.
//
// A conversion to a narrow float goes through an `f32` that is exact or else *rounded to odd*:
// truncated, with its last bit set if any bit was lost. Such a value is never a tie for a type with
// at least two bits fewer, so rounding it gives what rounding the original would.

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "tile/Dialect/Simt/Transforms/Expansions.h"
#include "tile/Dialect/Tile/IR/TileOps.h"

#include <bit>
#include <cmath>

namespace mlir::tile::simt {
namespace {

using Predicate = arith::CmpIPredicate;

constexpr int kF32Fraction = 23;
constexpr int kF32Bias = 127;
/// A NaN of the two OCP formats, and the mask of an 8-bit float's magnitude.
constexpr int64_t kFp8Nan = 0x7F;
/// Their sign, which alone is the NaN of the formats without a negative zero.
constexpr int64_t kFp8Sign = 0x80;
constexpr int64_t kScaleNan = 0xFF;

bool isFp8(Type type) { return type.isFloat(8); }

int64_t getBits(float value) { return std::bit_cast<uint32_t>(value); }

/// Converts between the types that chips convert between themselves.
Value resizeFloat(ScalarBuilder &b, Value value, Type type) {
  if (value.getType() == type)
    return value;
  if (value.getType().getIntOrFloatBitWidth() < type.getIntOrFloatBitWidth())
    return arith::ExtFOp::create(b, type, value);
  return arith::TruncFOp::create(b, type, value);
}

Value convertInteger(ScalarBuilder &b, Value value, Type type, bool isUnsigned) {
  if (isUnsigned)
    return arith::UIToFPOp::create(b, type, value);
  return arith::SIToFPOp::create(b, type, value);
}

Value roundF64ToOdd(ScalarBuilder &b, Value wide) {
  Value nearest = resizeFloat(b, wide, b.getF32Type());
  Value kept = math::AbsFOp::create(b, resizeFloat(b, nearest, wide.getType()));
  Value wanted = math::AbsFOp::create(b, wide);
  auto test = [&](arith::CmpFPredicate predicate) {
    return b.resize(arith::CmpFOp::create(b, predicate, kept, wanted), b.getI32Type());
  };
  Value truncated = b.apply<arith::SubIOp>(b.bits(nearest), test(arith::CmpFPredicate::OGT));
  return b.bitcast(b.apply<arith::OrIOp>(truncated, test(arith::CmpFPredicate::ONE)),
                   b.getF32Type());
}

/// Rounds a 64-bit integer to odd, so that an `f64` holds it exactly.
Value roundI64ToOdd(ScalarBuilder &b, Value value, bool isUnsigned) {
  constexpr int64_t kExact = int64_t{1} << 53;
  constexpr int64_t kLost = (1 << (64 - 53)) - 1;
  Value sticky = b.apply<arith::AddIOp>(b.apply<arith::AndIOp>(value, kLost), kLost);
  Value rounded = b.apply<arith::AndIOp>(b.apply<arith::OrIOp>(value, sticky), ~kLost);
  Value fits = isUnsigned
                   ? b.compare(Predicate::ult, value, kExact)
                   : b.compare(Predicate::ult, b.apply<arith::AddIOp>(value, kExact), 2 * kExact);
  return b.select(fits, value, rounded);
}

/// An `f32` that rounds to the narrow type `target` as `value` does.
Value prepareToNarrow(ScalarBuilder &b, Value value, Type target, bool isUnsigned) {
  Type type = value.getType();
  if (type.isF64())
    return roundF64ToOdd(b, value);
  if (isa<FloatType>(type))
    return resizeFloat(b, value, b.getF32Type());
  // An integer that `f32` must round overflows every narrow type but these two.
  if (!isa<BFloat16Type, Float8E8M0FNUType>(target) || type.getIntOrFloatBitWidth() <= kF32Fraction)
    return convertInteger(b, value, b.getF32Type(), isUnsigned);
  if (type.isInteger(64))
    value = roundI64ToOdd(b, value, isUnsigned);
  return roundF64ToOdd(b, convertInteger(b, value, b.getF64Type(), isUnsigned));
}

/// An `f8E8M0FNU` is the exponent of an `f32`, but for its code 0, which is half of its code 1.
Value narrowToScale(ScalarBuilder &b, Value value) {
  constexpr int64_t kHalfUnit = 1 << (kF32Fraction - 1);
  Value bits = b.apply<arith::AndIOp>(b.bits(value), INT32_MAX);
  Value code = b.apply<arith::ShRUIOp>(b.apply<arith::AddIOp>(bits, kHalfUnit), kF32Fraction);
  code = b.select(b.compare(Predicate::ult, bits, kHalfUnit + (kHalfUnit / 2)), b.i32(0),
                  b.apply<arith::MinUIOp>(code, kScaleNan - 1));
  return b.resize(b.select(b.compare(arith::CmpFPredicate::ULT, value, 0), b.i32(kScaleNan), code),
                  b.getI8Type());
}

Value widenScale(ScalarBuilder &b, Value byte) {
  Value bits = b.apply<arith::ShLIOp>(b.resize(byte, b.getI32Type()), kF32Fraction);
  // One bit of the fraction makes both the least number and NaN.
  Value isEnd = b.compare(Predicate::ult, b.apply<arith::AddIOp>(byte, 1), 2);
  return b.bitcast(b.select(isEnd, b.apply<arith::OrIOp>(bits, 1 << (kF32Fraction - 1)), bits),
                   b.getF32Type());
}

/// Two of them to `bf16`, each in its half of one word.
Value widenScalePair(ScalarBuilder &b, Value low, Value high) {
  constexpr int64_t kBoth = 0x10001;
  Value codes = b.joinBytes(low, high);
  // This is zero for the codes 0 and 255, and only then does the difference keep its bit 8.
  Value inner = b.apply<arith::AndIOp>(b.apply<arith::AddIOp>(codes, kBoth), 0xFE * kBoth);
  Value difference = b.apply<arith::SubIOp>(b.i32(0x100 * kBoth), inner);
  Value ends = b.apply<arith::AndIOp>(b.apply<arith::ShRUIOp>(difference, 2), 0x40 * kBoth);
  return LLVM::BitcastOp::create(b, VectorType::get(2, b.getBF16Type()),
                                 b.apply<arith::OrIOp>(b.apply<arith::ShLIOp>(codes, 7), ends));
}

Value narrowInSoftware(ScalarBuilder &b, Value value, FloatType type) {
  if (isa<Float8E8M0FNUType>(type))
    return narrowToScale(b, value);
  const llvm::fltSemantics &format = type.getFloatSemantics();
  int lost = kF32Fraction + 1 - static_cast<int>(APFloat::semanticsPrecision(format));
  int minExponent = APFloat::semanticsMinExponent(format);

  Value bits = b.bits(value);
  Value magnitude = b.apply<arith::MinUIOp>(b.apply<arith::AndIOp>(bits, INT32_MAX),
                                            getBits(APFloat::getLargest(format).convertToFloat()));

  // Adding just under half a unit, and the last bit kept, rounds to nearest even.
  Value lastBit = b.apply<arith::AndIOp>(b.apply<arith::ShRUIOp>(magnitude, lost), 1);
  int64_t rebias = int64_t{kF32Bias + minExponent - 1} << kF32Fraction;
  Value rebiased = b.apply<arith::AddIOp>(magnitude, (int64_t{1} << (lost - 1)) - 1 - rebias);
  Value normal = b.apply<arith::ShRUIOp>(b.apply<arith::AddIOp>(rebiased, lastBit), lost);

  // The last bit of `anchor` is worth the smallest subnormal, so the adder does the rounding.
  Value anchor = b.real(b.getF32Type(), std::ldexp(1.0, minExponent + lost));
  Value subnormal = b.bits(b.apply<arith::AddFOp>(b.bitcast(magnitude, b.getF32Type()), anchor));

  Value isSubnormal = b.compare(Predicate::ult, magnitude, getBits(std::ldexp(1.0F, minExponent)));
  Value isNan = arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, value, value);
  Value code = b.select(isSubnormal, subnormal, normal);
  Value sign = b.apply<arith::AndIOp>(b.apply<arith::ShRUIOp>(bits, 24), kFp8Sign);
  if (isStorageFloat(type)) {
    Value isZero = b.compare(Predicate::eq, b.apply<arith::AndIOp>(code, kFp8Nan), 0);
    code = b.select(isZero, b.i32(0), b.apply<arith::OrIOp>(code, sign));
    return b.resize(b.select(isNan, b.i32(kFp8Sign), code), b.getI8Type());
  }
  return b.resize(b.apply<arith::OrIOp>(b.select(isNan, b.i32(kFp8Nan), code), sign),
                  b.getI8Type());
}

/// With its exponent's bits at the low end of an `f32`'s, it is too small by a power of two.
Value widenWithoutNegativeZero(ScalarBuilder &b, Value byte, FloatType type) {
  const llvm::fltSemantics &format = type.getFloatSemantics();
  int lost = kF32Fraction + 1 - static_cast<int>(APFloat::semanticsPrecision(format));
  Value word = b.resize(byte, b.getI32Type());
  Value bits =
      b.apply<arith::OrIOp>(b.apply<arith::ShLIOp>(b.apply<arith::AndIOp>(word, kFp8Nan), lost),
                            b.apply<arith::ShLIOp>(b.apply<arith::AndIOp>(word, kFp8Sign), 24));
  double scale = std::ldexp(1.0, kF32Bias - 1 + APFloat::semanticsMinExponent(format));
  return b.select(
      b.compare(Predicate::eq, word, kFp8Sign), b.real(b.getF32Type(), NAN),
      b.apply<arith::MulFOp>(b.bitcast(bits, b.getF32Type()), b.real(b.getF32Type(), scale)));
}

Value widenInSoftware(ScalarBuilder &b, Value byte, Type type) {
  if (isa<Float8E8M0FNUType>(type))
    return widenScale(b, byte);
  if (isStorageFloat(type))
    return widenWithoutNegativeZero(b, byte, cast<FloatType>(type));
  // An `f8E5M2` is the upper half of an `f16`.
  Value upper = b.apply<arith::ShLIOp>(b.resize(byte, b.getI16Type()), 8);
  if (isa<Float8E5M2Type>(type))
    return b.bitcast(upper, b.getF16Type());

  // A zero above the exponent of an `f8E4M3FN` makes an `f16` that is 2^8 times too small.
  Value spread = b.apply<arith::AndIOp>(b.apply<arith::ShRSIOp>(upper, 1), ~0x4000);
  Value small = resizeFloat(b, b.bitcast(spread, b.getF16Type()), b.getF32Type());
  Value isNan = b.compare(Predicate::eq, b.apply<arith::AndIOp>(byte, kFp8Nan), kFp8Nan);
  return b.select(isNan, b.real(b.getF32Type(), NAN),
                  b.apply<arith::MulFOp>(small, b.real(b.getF32Type(), 256)));
}

/// What an op converts between.
struct Conversion {
  Type source, target;
  bool isUnsigned;

  bool operator==(const Conversion &) const = default;

  static std::optional<Conversion> of(Operation *op) {
    if (!op || !isa<CastOp, arith::ExtFOp, arith::TruncFOp, arith::SIToFPOp, arith::UIToFPOp,
                    arith::FPToSIOp, arith::FPToUIOp>(op))
      return std::nullopt;
    auto cast = dyn_cast<CastOp>(op);
    return Conversion{op->getOperand(0).getType(), op->getResult(0).getType(),
                      cast ? cast.getIsUnsigned() : isa<arith::UIToFPOp, arith::FPToUIOp>(op)};
  }
};

/// Converts a value that is no 8-bit float. If the target is one, it stops at the `f32` before it.
Value convert(ScalarBuilder &b, Value value, Type target, bool isUnsigned) {
  if (value.getType() == target)
    return value;
  if (target.isInteger()) {
    if (!value.getType().isF64())
      value = resizeFloat(b, value, b.getF32Type());
    return b.intrinsic(isUnsigned ? "llvm.fptoui.sat" : "llvm.fptosi.sat", target, value);
  }
  if (target.isF32() || target.isF64())
    return value.getType().isInteger() ? convertInteger(b, value, target, isUnsigned)
                                       : resizeFloat(b, value, target);
  value = prepareToNarrow(b, value, target, isUnsigned);
  return isFp8(target) ? value : resizeFloat(b, value, target);
}

/// Converts one value or two.
Values convert(ScalarBuilder &b, Values values, const Conversion &conversion,
               const Fp8Instructions *hardware) {
  auto [source, target, isUnsigned] = conversion;
  if (source == target)
    return values;
  auto transform = [&](function_ref<Value(Value)> function) {
    llvm::transform(values, values.begin(), function);
  };
  auto takeFrom = [&](Value pair) {
    llvm::copy(ArrayRef(b.split(pair)).take_front(values.size()), values.begin());
  };

  if (isFp8(source)) {
    transform([&](Value value) { return b.bits(value); });
    if (isa<Float8E8M0FNUType>(source) && target.isBF16())
      takeFrom(widenScalePair(b, values.front(), values.back()));
    else if (hardware && !isStorageFloat(source))
      takeFrom(hardware->widen(b, b.join({values.front(), values.back()}), source));
    else
      transform([&](Value byte) { return widenInSoftware(b, byte, source); });
  }
  transform([&](Value value) { return convert(b, value, target, isUnsigned); });
  if (isFp8(target)) {
    if (hardware && !isStorageFloat(target))
      takeFrom(hardware->narrow(b, values.front(), values.back(), target));
    else
      transform([&](Value value) { return narrowInSoftware(b, value, cast<FloatType>(target)); });
    transform([&](Value byte) { return b.bitcast(byte, target); });
  }
  return values;
}

} // namespace

void expandCasts(Operation *root, const Fp8Instructions *hardware) {
  // A tile's casts are neighbours, so those that can share an instruction are found side by side.
  SmallVector<SmallVector<Operation *, 2>> groups;
  root->walk([&](Operation *op) {
    std::optional<Conversion> conversion = Conversion::of(op);
    if (!conversion || !isElementType(conversion->source) || !isElementType(conversion->target))
      return;
    Operation *previous = op->getPrevNode();
    if (groups.empty() || groups.back().front() != previous ||
        Conversion::of(previous) != conversion || conversion->source == conversion->target)
      groups.emplace_back();
    groups.back().push_back(op);
  });

  for (ArrayRef<Operation *> group : groups) {
    ScalarBuilder b(group.front());
    Values sources = llvm::map_to_vector<6>(group, [](Operation *op) { return op->getOperand(0); });
    Values results = convert(b, sources, *Conversion::of(group.front()), hardware);
    for (auto [op, result] : llvm::zip_equal(group, results))
      replace(op, result);
  }
}

} // namespace mlir::tile::simt
