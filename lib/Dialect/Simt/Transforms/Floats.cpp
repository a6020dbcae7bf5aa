// Float arithmetic: fused multiply-adds, and narrow types.

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "tile/Dialect/Simt/Transforms/Expansions.h"
#include "tile/Dialect/Tile/IR/TileOps.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

namespace mlir::tile::simt {

//===------------------------------------------------------------------------------------------===//
// Multiply-add
//===------------------------------------------------------------------------------------------===//

static void fuse(Operation *sum) {
  for (unsigned side : {0, 1}) {
    auto product = sum->getOperand(side).getDefiningOp<arith::MulFOp>();
    if (!product || !product->hasOneUse() || product->getBlock() != sum->getBlock() ||
        product->hasAttr(kRoundedAttr))
      continue;
    ScalarBuilder b(sum);
    Value factor = product.getLhs();
    Value addend = sum->getOperand(1 - side);
    if (isa<arith::SubFOp>(sum)) {
      Value &subtrahend = side == 0 ? addend : factor;
      subtrahend = arith::NegFOp::create(b, subtrahend);
    }
    replace(sum, math::FmaOp::create(b, factor, product.getRhs(), addend).getResult());
    product.erase();
    return;
  }
}

void fuseMultiplyAdds(Operation *root) {
  root->walk([](Operation *op) {
    if (isa<arith::AddFOp, arith::SubFOp>(op) &&
        isa<Float32Type, Float64Type>(op->getResult(0).getType()))
      fuse(op);
  });
  root->walk([](Operation *op) { op->removeAttr(kRoundedAttr); });
}

//===------------------------------------------------------------------------------------------===//
// Types and ops that chips lack
//===------------------------------------------------------------------------------------------===//

static bool needsWidening(Operation *op) {
  if (op->getNumOperands() == 0 || !isa<math::MathDialect, arith::ArithDialect>(op->getDialect()) ||
      isa<CastOpInterface, arith::SelectOp>(op))
    return false;
  Type type = op->getOperand(0).getType();
  if (type.isFloat(8))
    return true;
  return isa<Float16Type, BFloat16Type>(type) && !isa<math::FmaOp>(op) &&
         (isa<math::MathDialect>(op->getDialect()) || isa<arith::RemFOp>(op));
}

/// Rounds the result of arithmetic. Unlike a cast, it keeps an infinity that the type can hold.
static Value narrowResult(ScalarBuilder &b, Value wide, Type type) {
  Value narrow = CastOp::create(b, type, wide);
  if (!isa<Float8E5M2Type>(type))
    return narrow;
  // The code of infinity follows that of the largest number.
  Value isInfinite = b.compare(arith::CmpFPredicate::OEQ, math::AbsFOp::create(b, wide), INFINITY);
  return b.bitcast(b.apply<arith::AddIOp>(b.bits(narrow), b.resize(isInfinite, b.getI8Type())),
                   type);
}

static void widen(Operation *op) {
  ScalarBuilder b(op);
  Type type = op->getOperand(0).getType();
  for (OpOperand &operand : op->getOpOperands())
    if (operand.get().getType() == type)
      operand.set(CastOp::create(b, b.getF32Type(), operand.get()));

  Operation *wideOp = b.clone(*op);
  Values results = wideOp->getResults();
  for (Value &result : results) {
    if (result.getType() != type)
      continue;
    result.setType(b.getF32Type());
    result = narrowResult(b, result, type);
  }
  replace(op, results);
}

static Values respell(ScalarBuilder &b, Operation *any) {
  return llvm::TypeSwitch<Operation *, Values>(any)
      .Case([&](math::SincosOp op) -> Values {
        return {math::SinOp::create(b, op.getOperand(), op.getFastmath()),
                math::CosOp::create(b, op.getOperand(), op.getFastmath())};
      })
      .Case([&](math::ClampFOp op) -> Values {
        Value raised = b.apply<arith::MaximumFOp>(op.getValue(), op.getMin());
        return {b.apply<arith::MinimumFOp>(raised, op.getMax())};
      })
      .Case([&](math::FPowIOp op) -> Values {
        // An `f32` would lose the parity of a large exponent.
        Type wide = b.getF64Type();
        Value base = op.getType() == wide ? op.getLhs() : CastOp::create(b, wide, op.getLhs());
        Value power = math::PowFOp::create(b, base, arith::SIToFPOp::create(b, wide, op.getRhs()));
        return {op.getType() == wide ? power : CastOp::create(b, op.getType(), power)};
      });
}

void legalizeFloatOps(Operation *root) {
  root->walk([](Operation *op) {
    if (needsWidening(op))
      widen(op);
  });
  root->walk([](Operation *op) {
    if (!isa<math::SincosOp, math::ClampFOp, math::FPowIOp>(op))
      return;
    ScalarBuilder b(op);
    replace(op, respell(b, op));
  });
}

} // namespace mlir::tile::simt
