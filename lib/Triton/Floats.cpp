// Conversions, and the functions that Triton computes with the hardware's fast forms.

#include "Translator.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "tile/Analysis/Bounds.h"

#include <numbers>

namespace mlir::tile::triton {

static constexpr auto kFast = arith::FastMathFlags::afn;

void Translator::addFloats(Rules &rules) {
  for (StringRef name : {"arith.extf", "arith.truncf", "arith.sitofp", "arith.uitofp",
                         "arith.fptosi", "arith.fptoui", "tt.fp_to_fp"})
    rules[name] = &Translator::translateConversion;
  rules["math.exp2"] = rules["math.sqrt"] = rules["math.rsqrt"] = &Translator::translateFastForm;
  rules["math.exp"] = &Translator::translateExponential;
  rules["arith.divf"] = rules["tt.approx_divf"] = &Translator::translateDivision;
  rules["tt.precise_sqrt"] = rules["tt.precise_divf"] = &Translator::translatePrecise;
  rules["tt.clampf"] = &Translator::translateClamp;
}

/// Takes back a rounding away from zero. The code below a float's is that of its smaller neighbour.
static Value roundTowardZero(TileBuilder &b, Value source, Value nearest) {
  Value back = b.cast(nearest, getElementTypeOrSelf(source));
  Value isAway = arith::CmpFOp::create(b, arith::CmpFPredicate::OGT, math::AbsFOp::create(b, back),
                                       math::AbsFOp::create(b, source));
  Value bits = b.bits(nearest);
  return b.bitcast(b.sub(bits, b.indicate(isAway, bits.getType())), getElementTypeOrSelf(nearest));
}

LogicalResult Translator::translateConversion(Operation *op) {
  constexpr int64_t kTowardZero = 0;
  Value source = getBits(op->getOperand(0));
  Type type = op->getResult(0).getType();
  // Generated kernels widen all that they load, even if they only store it again.
  if (auto widened = op->getOperand(0).getDefiningOp<arith::ExtFOp>();
      widened && widened.getIn().getType() == type)
    return define(op, get(widened.getIn()));
  bool isUnsigned = isa<arith::UIToFPOp, arith::FPToUIOp>(op);
  if (getIntegerWidth(source.getType()) == 1)
    source = b.toWidth(source, 8, !isUnsigned);
  // NVIDIA's narrowest conversion has 16 bits, of which Triton keeps the low ones.
  if (unsigned bits = getIntegerWidth(type); bits != 0 && bits < 16)
    return define(
        op, b.toWidth(CastOp::create(b, withElementType(type, b.getI16Type()), source, isUnsigned),
                      bits, true));
  Value result = b.createOrFold<CastOp>(type, source, isUnsigned);
  if (is(op, "tt.fp_to_fp") && getNumber(op, "rounding", -1) == kTowardZero)
    result = roundTowardZero(b, source, result);
  return define(op, result);
}

LogicalResult Translator::translateFastForm(Operation *op) {
  if (getElementTypeOrSelf(op->getResult(0)).isF32())
    op->setAttr(cast<arith::ArithFastMathInterface>(op).getFastMathAttrName(),
                arith::FastMathFlagsAttr::get(op->getContext(), kFast));
  return copy(op);
}

/// Unlike the other fast forms, this one keeps a subnormal result.
LogicalResult Translator::translateExponential(Operation *op) {
  Value x = getBits(op->getOperand(0));
  if (!getElementTypeOrSelf(x).isF32())
    return copy(op);
  Value scaled = b.apply<arith::MulFOp>(x, b.real(std::numbers::log2e, x.getType()));
  return define(op, math::Exp2Op::create(b, scaled).getResult());
}

/// To 2 ulp, as PTX's `div.full` is. A divisor whose reciprocal would be flushed is scaled first.
LogicalResult Translator::translateDivision(Operation *op) {
  Value dividend = getBits(op->getOperand(0)), divisor = getBits(op->getOperand(1));
  Type type = dividend.getType();
  if (!getElementTypeOrSelf(type).isF32())
    return copy(op);
  Value uniform = findUniform(b, divisor);
  if (APFloat known(0.0F); uniform && matchPattern(uniform, m_ConstantFloat(&known)) &&
                           std::isnormal(known.convertToFloat()) &&
                           std::isnormal(1 / known.convertToFloat()))
    return define(op, b.apply<arith::MulFOp>(dividend, b.real(1 / known.convertToFloat(), type)));
  if (isa<arith::DivFOp>(op)) {
    Value size = math::AbsFOp::create(b, divisor);
    Value scale = b.select(b.compare(arith::CmpFPredicate::OGT, size, 0x1p126), b.real(0.25, type),
                           b.select(b.compare(arith::CmpFPredicate::OLT, size, 0x1p-126),
                                    b.real(0x1p24, type), b.real(1, type)));
    dividend = b.apply<arith::MulFOp>(dividend, scale);
    divisor = b.apply<arith::MulFOp>(divisor, scale);
  }
  return define(op, arith::DivFOp::create(b, dividend, divisor, kFast).getResult());
}

LogicalResult Translator::translatePrecise(Operation *op) {
  SmallVector<Value> operands = getBits(op->getOperands());
  return define(op, operands.size() == 1 ? math::SqrtOp::create(b, operands[0]).getResult()
                                         : b.apply<arith::DivFOp>(operands[0], operands[1]));
}

LogicalResult Translator::translateClamp(Operation *op) {
  SmallVector<Value> x = getBits(op->getOperands());
  if (getNumber(op, "propagateNan") != 0)
    return define(op, b.apply<arith::MinimumFOp>(b.apply<arith::MaximumFOp>(x[0], x[1]), x[2]));
  return define(op, b.apply<arith::MinNumFOp>(b.apply<arith::MaxNumFOp>(x[0], x[1]), x[2]));
}

} // namespace mlir::tile::triton
