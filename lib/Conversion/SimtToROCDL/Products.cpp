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

/// `acc + lhs * rhs` by the MFMA of `op`'s shape and types.
static Value issueMfma(ScalarBuilder &b, MmaOp op, ValueRange lhs, ValueRange rhs, Value acc) {
  StringRef suffix = "f64";
  Type element = b.getF64Type();
  if (op.getAKind() == OperandKind::F16) {
    suffix = "f16";
    element = b.getF16Type();
  } else if (op.getAKind() == OperandKind::BF16) {
    suffix = "bf16.1k";
    element = b.getI16Type();
  } else if (op.getAKind() != OperandKind::F64) {
    suffix = ".i8";
    element = b.getI64Type();
  }
  ArrayRef<int64_t> shape = op.getShape();
  std::string name = llvm::formatv("rocdl.mfma.{0}.{1}x{2}x{3}{4}", op.getAcc().front().getType(),
                                   shape[0], shape[1], shape[2], suffix);
  // The last three operands would broadcast blocks and lanes.
  Value none = b.i32(0);
  Values operands = {
      packFragment(b, lhs, element), packFragment(b, rhs, element), acc, none, none, none};
  return b.OpBuilder::create(b.getLoc(), b.getStringAttr(name), operands, acc.getType())
      ->getResult(0);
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

} // namespace mlir::tile::simt
