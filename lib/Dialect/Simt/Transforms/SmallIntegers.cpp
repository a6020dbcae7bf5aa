// Conversions of small integers to floats, such as those of quantised weights.
//
// The `f32` whose bits are 0x4B000000 | n is 2^23 + n. So a field of a word becomes a float by the
// instruction that masks it and one addition, which also subtracts its zero point. That is exact,
// and leaves one rounding for a narrower float.

#include "SmallIntegers.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Matchers.h"
#include "tile/Dialect/Simt/Transforms/Expansions.h"
#include "tile/Dialect/Tile/IR/TileOps.h"

#include <bit>

namespace mlir::tile::simt {
namespace {

constexpr int64_t kLimit = int64_t{1} << 22;
constexpr int64_t kAnchor = int64_t{1} << 23;

/// An integer as `field + bias`, where the field is not negative and both are below `kLimit`.
struct Biased {
  Value field;
  int64_t bias = 0;
  /// Whether the field is still a signed byte, which becomes unsigned when its sign is flipped.
  bool isSignedByte = false;
};

std::optional<int64_t> getSmallConstant(Value value) {
  APInt constant;
  if (!matchPattern(value, m_ConstantInt(&constant)) || constant.abs().uge(kLimit))
    return std::nullopt;
  return constant.getSExtValue();
}

std::optional<Biased> findField(Value value, bool isUnsigned);

/// A byte that was cut from a field which it holds in full, as an unpacked nibble is.
std::optional<Biased> findFieldOfByte(Value byte, bool isUnsigned) {
  auto truncation = byte.getDefiningOp<arith::TruncIOp>();
  std::optional<Biased> wide = truncation ? findField(truncation.getIn(), false) : std::nullopt;
  auto masked = wide ? wide->field.getDefiningOp<arith::AndIOp>() : nullptr;
  if (masked && !masked.getType().isInteger(8) && wide->bias >= (isUnsigned ? 0 : INT8_MIN) &&
      wide->bias + *getSmallConstant(masked.getRhs()) <= (isUnsigned ? UINT8_MAX : INT8_MAX))
    return wide;
  return isUnsigned ? Biased{byte} : Biased{byte, INT8_MIN, true};
}

std::optional<Biased> findField(Value value, bool isUnsigned) {
  if (value.getType().isInteger(8))
    return findFieldOfByte(value, isUnsigned);
  Operation *op = value.getDefiningOp();
  if (!op || value.getType().getIntOrFloatBitWidth() < 32)
    return std::nullopt;
  if (isa<arith::ExtUIOp>(op) || (isa<arith::ExtSIOp>(op) && !isUnsigned))
    return findField(op->getOperand(0), isa<arith::ExtUIOp>(op));
  std::optional<int64_t> constant =
      op->getNumOperands() == 2 ? getSmallConstant(op->getOperand(1)) : std::nullopt;
  if (isa<arith::AndIOp>(op) && constant >= 0)
    return Biased{value};
  if (!isa<arith::AddIOp, arith::SubIOp>(op) || !constant || isUnsigned)
    return std::nullopt;
  std::optional<Biased> inner = findField(op->getOperand(0), /*isUnsigned=*/false);
  if (inner)
    inner->bias += isa<arith::AddIOp>(op) ? *constant : -*constant;
  return inner && std::abs(inner->bias) < kLimit ? inner : std::nullopt;
}

/// The value of a few steps of arithmetic on constants, such as a multiple of a position.
Attribute evaluate(Value value, unsigned depth = 4) {
  Operation *op = value.getDefiningOp();
  Attribute constant;
  if (matchPattern(value, m_Constant(&constant)) || depth == 0 ||
      !isa_and_present<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::TruncIOp>(op))
    return constant;
  auto operands = llvm::map_to_vector(op->getOperands(),
                                      [&](Value input) { return evaluate(input, depth - 1); });
  SmallVector<OpFoldResult> results;
  if (llvm::is_contained(operands, Attribute()) || failed(op->fold(operands, results)) ||
      results.empty())
    return {};
  auto same = dyn_cast<Value>(results.front());
  return same ? evaluate(same, depth - 1) : cast<Attribute>(results.front());
}

/// If the field is `word >> constant & mask`, masks it where it is, or 16 bits lower, and gives the
/// number of its lowest bit. All the fields of a word then share one shift.
unsigned leaveInPlace(ScalarBuilder &b, Value &field) {
  auto masked = field.getDefiningOp<arith::AndIOp>();
  Operation *shift = masked ? masked.getLhs().getDefiningOp() : nullptr;
  if (!field.getType().isInteger(32) || !isa_and_present<arith::ShRUIOp, arith::ShRSIOp>(shift))
    return 0;
  auto known = dyn_cast_or_null<IntegerAttr>(evaluate(shift->getOperand(1)));
  uint64_t mask = *getConstant(masked.getRhs());
  uint64_t count = known ? known.getValue().getLimitedValue(32) : 32;
  if (count >= 32 || (mask << count) > UINT32_MAX || (mask << (count % 16)) >= kAnchor)
    return 0;
  Value word = b.apply<arith::ShRUIOp>(shift->getOperand(0), static_cast<int64_t>(count / 16 * 16));
  field = b.apply<arith::AndIOp>(word, static_cast<int64_t>(mask << (count % 16)));
  return count % 16;
}

/// A field that lies in the low bits of one byte of a word.
struct ByteField {
  /// The byte itself, or else the word, which has the field at bit `shift`.
  Value source;
  int64_t shift, mask, bias;
  /// The bits that are yet to be flipped in it.
  int64_t flipped;

  static std::optional<ByteField> of(CastOp cast) {
    std::optional<Biased> number = cast.getSource().getType().isInteger()
                                       ? findField(cast.getSource(), cast.getIsUnsigned())
                                       : std::nullopt;
    if (!number)
      return std::nullopt;
    if (number->field.getType().isInteger(8))
      return ByteField{number->field, 0, UINT8_MAX, number->bias, number->isSignedByte ? 128 : 0};
    auto masked = number->field.getDefiningOp<arith::AndIOp>();
    uint64_t mask = *getConstant(masked.getRhs());
    ByteField field{masked.getLhs(), 0, static_cast<int64_t>(mask), number->bias, 0};
    if (!field.source.getType().isInteger(32) || mask > UINT8_MAX)
      return std::nullopt;
    if (Operation *shift = field.source.getDefiningOp();
        isa_and_present<arith::ShRUIOp, arith::ShRSIOp>(shift)) {
      auto known = dyn_cast_or_null<IntegerAttr>(evaluate(shift->getOperand(1)));
      uint64_t count = known ? known.getValue().getLimitedValue(32) : 32;
      if (count < 32 && (mask << count) <= UINT32_MAX) {
        field.source = shift->getOperand(0);
        field.shift = static_cast<int64_t>(count);
      }
    }
    if (auto flip = field.source.getDefiningOp<arith::XOrIOp>())
      if (std::optional<uint64_t> bits = getConstant(flip.getRhs())) {
        field.source = flip.getLhs();
        field.flipped = static_cast<int64_t>(*bits >> field.shift & mask);
      }
    return field;
  }

  /// Four bytes, among which it is the one at `shift / 8`.
  Value getBytes(ScalarBuilder &b) const {
    Value word = b.apply<arith::ShRUIOp>(b.resize(source, b.getI32Type()), shift % 8);
    return LLVM::BitcastOp::create(b, VectorType::get(4, b.getI8Type()), word);
  }
};

/// Two bytes that were loaded together stay so, where LLVM would part them and join them again.
Value spreadBytes(ScalarBuilder &b, Value low, Value high) {
  auto first = low.getDefiningOp<LLVM::ExtractElementOp>();
  auto second = high.getDefiningOp<LLVM::ExtractElementOp>();
  if (!first || !second || first.getVector() != second.getVector() ||
      first.getVector().getType().getNumElements() != 2 || getConstant(first.getPosition()) != 0 ||
      getConstant(second.getPosition()) != 1)
    return b.joinBytes(low, high);
  Value both =
      b.resize(LLVM::BitcastOp::create(b, b.getI16Type(), first.getVector()), b.getI32Type());
  return b.apply<arith::OrIOp>(both, b.apply<arith::ShLIOp>(both, 8));
}

/// A word with the two fields at the bottom of its halves, and anything above them.
Value spread(ScalarBuilder &b, const ByteField &first, const ByteField &second) {
  // A lone byte is copied by a multiplication, which leaves the busier integer units alone.
  auto extension = first.source.getDefiningOp<arith::ExtUIOp>();
  if (extension && extension.getIn().getType().isInteger(8) && first.source == second.source &&
      first.shift == 0 && second.shift < 8)
    return b.apply<arith::MulIOp>(first.source, 1 + (1 << (16 - second.shift)));
  if (first.source.getType().isInteger(8) && second.source.getType().isInteger(8))
    return spreadBytes(b, first.source, second.source);
  auto one = static_cast<int32_t>(first.shift / 8),
       other = 4 + static_cast<int32_t>(second.shift / 8);
  Value bytes = LLVM::ShuffleVectorOp::create(b, first.getBytes(b), second.getBytes(b),
                                              ArrayRef{one, one, other, other});
  return LLVM::BitcastOp::create(b, b.getI32Type(), bytes);
}

} // namespace

std::function<Value(ScalarBuilder &)> matchSmallPair(CastOp low, CastOp high, FloatType half) {
  std::optional<ByteField> first = ByteField::of(low), second = ByteField::of(high);
  int64_t anchor = int64_t{1} << (half.getFPMantissaWidth() - 1);
  if (!first || !second || first->mask != second->mask || first->bias != second->bias ||
      first->flipped != second->flipped || std::abs(first->bias) > anchor ||
      (first->mask >= anchor && first->bias > 0))
    return nullptr;
  return [first = *first, second = *second, anchor, half](ScalarBuilder &b) -> Value {
    Value fields = spread(b, first, second);
    // The float `anchor`, with some of each field's bits in its low ones.
    auto implant = [&](int64_t mask, int64_t flipped) -> Value {
      constexpr int64_t kBoth = 0x10001;
      APInt bits = b.getFloatAttr(half, static_cast<double>(anchor)).getValue().bitcastToAPInt();
      Value word = b.apply<arith::XOrIOp>(b.apply<arith::AndIOp>(fields, mask * kBoth),
                                          (bits.getSExtValue() | (flipped & mask)) * kBoth);
      return LLVM::BitcastOp::create(b, VectorType::get(2, half), word);
    };
    Value sum = implant(first.mask % anchor, first.flipped);
    int64_t offset = first.bias - anchor;
    // A byte has one bit too many for a `bf16`. That bit lands in the exponent, and doubles 128.
    if (first.mask >= anchor) {
      sum = LLVM::FSubOp::create(b, sum, implant(anchor, ~first.flipped));
      offset = first.bias + anchor;
    }
    if (offset == 0)
      return sum;
    Value each = b.real(half, static_cast<double>(offset));
    return LLVM::FAddOp::create(b, sum, b.join({each, each}));
  };
}

void convertSmallIntegers(Operation *root) {
  root->walk([](CastOp cast) {
    Type target = cast.getType();
    if (!cast.getSource().getType().isInteger() || target.isF64() ||
        target.getIntOrFloatBitWidth() == 8)
      return;
    std::optional<Biased> number = findField(cast.getSource(), cast.getIsUnsigned());
    if (!number)
      return;
    ScalarBuilder b(cast);
    int64_t anchor = kAnchor >> leaveInPlace(b, number->field);
    int64_t bits =
        std::bit_cast<int32_t>(static_cast<float>(anchor)) | (number->isSignedByte ? 128 : 0);
    Value word = b.resize(number->field, b.getI32Type());
    word = number->isSignedByte ? b.apply<arith::XOrIOp>(word, bits)
                                : b.apply<arith::OrIOp>(word, bits);
    Value exact =
        b.apply<arith::AddFOp>(b.bitcast(word, b.getF32Type()),
                               b.real(b.getF32Type(), static_cast<double>(number->bias - anchor)));
    replace(cast, b.createOrFold<CastOp>(target, exact));
  });
}

} // namespace mlir::tile::simt
