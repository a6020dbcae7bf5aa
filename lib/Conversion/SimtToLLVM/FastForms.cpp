// The hardware's fast forms of elementary functions, which `fastmath<afn>` asks for.

#include "mlir/Dialect/Math/IR/Math.h"
#include "tile/Conversion/SimtToLLVM.h"

#include <numbers>

namespace mlir::tile::simt {

bool isApproximate(Operation *op) {
  auto flags = dyn_cast<arith::ArithFastMathInterface>(op);
  return flags && flags.getFastMathFlagsAttr() &&
         bitEnumContainsAny(flags.getFastMathFlagsAttr().getValue(), arith::FastMathFlags::afn);
}

Value lowerFastForm(ScalarBuilder &b, Operation *op, const FastIntrinsics &names) {
  if (!isApproximate(op) || !op->getResult(0).getType().isF32())
    return {};
  Value x = op->getOperands().back();
  auto call = [&](StringRef name, Value operand) {
    return b.intrinsic(name, x.getType(), operand);
  };
  auto scale = [&](Value value, double factor) {
    return b.apply<arith::MulFOp>(value, b.real(x.getType(), factor));
  };
  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case([&](math::Exp2Op) { return call(names.exp2, x); })
      .Case([&](math::ExpOp) { return call(names.exp2, scale(x, std::numbers::log2e)); })
      .Case([&](math::Log2Op) { return call(names.log2, x); })
      .Case([&](math::LogOp) { return scale(call(names.log2, x), std::numbers::ln2); })
      .Case([&](math::SqrtOp) { return call(names.sqrt, x); })
      .Case([&](math::RsqrtOp) { return call(names.rsqrt, x); })
      .Case([&](arith::DivFOp division) {
        return b.apply<arith::MulFOp>(division.getLhs(), call(names.reciprocal, x));
      })
      .Default(Value());
}

} // namespace mlir::tile::simt
