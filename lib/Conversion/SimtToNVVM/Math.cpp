// Elementary functions on NVIDIA's special function unit.
//
// The PTX ISA bounds the errors of `ex2.approx` and `rsqrt.approx` by 2 ulp, and without `.ftz`
// they keep subnormals, so they serve as the precise forms. With `.ftz` each is a single
// instruction.

#include "Math.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "tile/Conversion/SimtToLLVM.h"

#include <numbers>

namespace mlir::tile::simt {

Value lowerToSpecialFunctions(ScalarBuilder &b, Operation *op) {
  if (op->getNumResults() != 1 || !op->getResult(0).getType().isF32() || op->getNumOperands() == 0)
    return {};
  Type f32 = b.getF32Type();
  Value x = op->getOperands().back();
  auto call = [&](StringRef name, Value operand) {
    return b.intrinsic(("llvm.nvvm." + name).str(), f32, operand);
  };
  auto scale = [&](Value value, double factor) {
    return b.apply<arith::MulFOp>(value, b.real(f32, factor));
  };

  if (!isApproximate(op))
    return llvm::TypeSwitch<Operation *, Value>(op)
        .Case([&](math::Exp2Op) { return call("ex2.approx", x); })
        .Case([&](math::RsqrtOp) { return call("rsqrt.approx.f", x); })
        .Default(Value());

  return llvm::TypeSwitch<Operation *, Value>(op)
      .Case([&](math::Exp2Op) { return call("ex2.approx.ftz", x); })
      .Case([&](math::ExpOp) { return call("ex2.approx.ftz", scale(x, std::numbers::log2e)); })
      .Case([&](math::Log2Op) { return call("lg2.approx.ftz.f", x); })
      .Case([&](math::LogOp) { return scale(call("lg2.approx.ftz.f", x), std::numbers::ln2); })
      .Case([&](math::SqrtOp) { return call("sqrt.approx.ftz.f", x); })
      .Case([&](math::RsqrtOp) { return call("rsqrt.approx.ftz.f", x); })
      .Case([&](arith::DivFOp division) {
        return b.apply<arith::MulFOp>(division.getLhs(), call("rcp.approx.ftz.f", x));
      })
      .Default(Value());
}

} // namespace mlir::tile::simt
