// AMD's matrix instructions. There is an op for each shape and type, so they are built by name.

#include "Products.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::tile::simt {

/// A fragment as one value, with elements of this type.
static Value packFragment(ScalarBuilder &b, ValueRange words, Type element) {
  auto count = static_cast<int64_t>(words.size() * words.front().getType().getIntOrFloatBitWidth() /
                                    element.getIntOrFloatBitWidth());
  Value packed = words.size() == 1 ? words.front() : b.join(words);
  return b.createOrFold<LLVM::BitcastOp>(count == 1 ? element : VectorType::get(count, element),
                                         packed);
}

static bool isInteger(OperandKind kind) {
  return kind == OperandKind::S8 || kind == OperandKind::U8;
}

static bool isFp8(OperandKind kind) {
  return kind == OperandKind::E4M3 || kind == OperandKind::E5M2;
}

static StringRef getTypeName(OperandKind kind) {
  if (isFp8(kind))
    return kind == OperandKind::E4M3 ? "fp8" : "bf8";
  return isInteger(kind) ? "i8" : stringifyEnum(kind);
}

/// The elements of a fragment as the instruction's op takes them. The older instructions, which
/// move `oldWords` words for each operand, know no `bf16`.
static Type getFragmentElement(ScalarBuilder &b, MmaOp op, size_t oldWords) {
  switch (op.getAKind()) {
  case OperandKind::F16:
    return b.getF16Type();
  case OperandKind::BF16:
    return op.getA().size() == oldWords ? Type(b.getI16Type()) : b.getBF16Type();
  default:
    return op.getA().front().getType();
  }
}

static Value issue(ScalarBuilder &b, StringRef family, MmaOp op, StringRef types,
                   ValueRange operands, ArrayRef<NamedAttribute> attributes = {}) {
  ArrayRef<int64_t> shape = op.getShape();
  std::string name =
      llvm::formatv("rocdl.{0}.{1}.{2}x{3}x{4}{5}", family, op.getAcc().front().getType(), shape[0],
                    shape[1], shape[2], types);
  OperationState state(b.getLoc(), name, operands, operands[2].getType(), attributes);
  return b.OpBuilder::create(state)->getResult(0);
}

/// `acc + lhs * rhs` by the MFMA of `op`'s shape and types.
static Value issueMfma(ScalarBuilder &b, MmaOp op, ValueRange lhs, ValueRange rhs, Value acc) {
  OperandKind kind = op.getAKind();
  Type element = getFragmentElement(b, op, /*oldWords=*/2);
  bool isOld = lhs.size() <= 2;
  std::string types = getTypeName(kind).str();
  if (isOld && element.isInteger(32))
    element = b.getI64Type();
  if (isOld && kind == OperandKind::BF16)
    types += ".1k";
  if (isFp8(kind))
    types += "." + getTypeName(op.getBKind()).str();
  if (!isOld || element.isInteger(64))
    types = "." + types;
  // The last three operands would broadcast blocks and lanes.
  Value none = b.i32(0);
  return issue(
      b, "mfma", op, types,
      {packFragment(b, lhs, element), packFragment(b, rhs, element), acc, none, none, none});
}

/// MFMA multiplies only signed bytes. An unsigned byte is s - m, where s is the byte with its top
/// bit flipped and m is -128, so the product is s s' - (s m' + m s') + m m'.
static Values multiplyUnsigned(ScalarBuilder &b, MmaOp op) {
  constexpr int64_t kTopBits = 0x80808080;
  constexpr int64_t kOffsetSquared = int64_t{128} * 128;
  bool isUnsignedA = op.getAKind() == OperandKind::U8;
  bool isUnsignedB = op.getBKind() == OperandKind::U8;
  auto makeSigned = [&](Values words, bool isUnsigned) {
    for (Value &word : words)
      word = b.apply<arith::XOrIOp>(word, isUnsigned ? kTopBits : 0);
    return words;
  };
  Values lhs = makeSigned(op.getA(), isUnsignedA);
  Values rhs = makeSigned(op.getB(), isUnsignedB);
  Values offsets(lhs.size(), b.i32(kTopBits));

  int64_t constant = isUnsignedA && isUnsignedB ? kOffsetSquared * op.getShape()[2] : 0;
  Value excess = b.join(Values(op.getAcc().size(), b.i32(-constant)));
  if (isUnsignedA)
    excess = issueMfma(b, op, offsets, rhs, excess);
  if (isUnsignedB)
    excess = issueMfma(b, op, lhs, offsets, excess);
  return b.split(LLVM::SubOp::create(b, issueMfma(b, op, lhs, rhs, b.join(op.getAcc())), excess));
}

Values lowerToMfma(ScalarBuilder &b, MmaOp op) {
  if (op.getAKind() == OperandKind::U8 || op.getBKind() == OperandKind::U8)
    return multiplyUnsigned(b, op);
  return b.split(issueMfma(b, op, op.getA(), op.getB(), b.join(op.getAcc())));
}

Values lowerToWmma(ScalarBuilder &b, MmaOp op) {
  OperandKind kind = op.getAKind();
  std::string types = "." + getTypeName(kind).str();
  SmallVector<NamedAttribute> signs;
  if (isFp8(kind))
    types += "_" + getTypeName(op.getBKind()).str();
  if (isInteger(kind)) {
    types = ".iu8";
    signs = {{"signA", b.getBoolAttr(kind == OperandKind::S8)},
             {"signB", b.getBoolAttr(op.getBKind() == OperandKind::S8)}};
  }
  Type element = getFragmentElement(b, op, /*oldWords=*/4);
  return b.split(issue(b, "wmma", op, types,
                       {packFragment(b, op.getA(), element), packFragment(b, op.getB(), element),
                        b.join(op.getAcc())},
                       signs));
}

} // namespace mlir::tile::simt
