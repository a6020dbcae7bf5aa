// Float arithmetic: fused multiply-adds, narrow types, and divisions that share a divisor.

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "tile/Dialect/Simt/Transforms/Expansions.h"
#include "tile/Dialect/Tile/IR/TileOps.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/TypeSwitch.h"

#include <bit>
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

//===------------------------------------------------------------------------------------------===//
// Divisions by one value
//===------------------------------------------------------------------------------------------===//

/// The fewest divisions for which a shared reciprocal repays its own division and the range test.
constexpr size_t kMinSharedDivisions = 4;

/// Whether no step of `divideByReciprocal` can overflow, or lose a bit to underflow.
static Value isInSafeRange(ScalarBuilder &b, ValueRange numerators, Value divisor) {
  constexpr float kDivisorLimit = 0x1p30F;
  constexpr float kNumeratorLimit = 0x1p90F;

  // Doubling drops the sign. Subtracting one then sends zero, which is safe, above all others.
  Value smallest = b.i32(-1);
  // The sum bounds the largest, and chips add twice as fast as they compare.
  Value total;
  for (Value numerator : numerators) {
    Value key = b.apply<arith::AddIOp>(b.apply<arith::ShLIOp>(b.bits(numerator), 1), -1);
    smallest = b.apply<arith::MinUIOp>(smallest, key);
    Value magnitude = math::AbsFOp::create(b, numerator);
    total = total ? b.apply<arith::AddFOp>(total, magnitude) : magnitude;
  }
  Value safe = b.compare(arith::CmpIPredicate::uge, smallest,
                         2 * int64_t{std::bit_cast<uint32_t>(1 / kNumeratorLimit)});
  for (Value test : {b.compare(arith::CmpFPredicate::OLE, total, kNumeratorLimit),
                     b.compare(arith::CmpFPredicate::OGE, divisor, 1 / kDivisorLimit),
                     b.compare(arith::CmpFPredicate::OLE, divisor, kDivisorLimit)})
    safe = b.apply<arith::AndIOp>(safe, test);
  return safe;
}

/// With a correctly rounded reciprocal, one correction by the residual makes a quotient correctly
/// rounded too. The signs are arranged so that a zero keeps its own when the divisor is positive.
static Values divideByReciprocal(ScalarBuilder &b, ValueRange numerators, Value divisor) {
  Value reciprocal = b.apply<arith::DivFOp>(b.real(divisor.getType(), 1), divisor);
  Value negatedReciprocal = arith::NegFOp::create(b, reciprocal);
  Values quotients;
  for (Value numerator : numerators) {
    Value estimate = b.apply<arith::MulFOp>(numerator, reciprocal);
    Value excess = math::FmaOp::create(b, estimate, divisor, arith::NegFOp::create(b, numerator));
    quotients.push_back(math::FmaOp::create(b, excess, negatedReciprocal, estimate));
  }
  return quotients;
}

static void shareReciprocal(ArrayRef<arith::DivFOp> divisions) {
  Values numerators;
  for (arith::DivFOp division : divisions)
    numerators.push_back(division.getLhs());
  arith::DivFOp first = divisions.front();
  Value divisor = first.getRhs();

  ScalarBuilder b(first);
  Values quotients = b.choose(
      isInSafeRange(b, numerators, divisor), ValueRange(numerators).getTypes(),
      [&] { return divideByReciprocal(b, numerators, divisor); },
      [&] {
        Values exact;
        for (Value numerator : numerators)
          exact.push_back(arith::DivFOp::create(b, numerator, divisor));
        return exact;
      });
  for (auto [division, quotient] : llvm::zip_equal(divisions, quotients))
    replace(division, quotient);
}

static bool isCostly(arith::DivFOp division) {
  APFloat divisor(0.0F);
  return division.getType().isF32() && division.getFastmath() == arith::FastMathFlags::none &&
         !(matchPattern(division.getRhs(), m_ConstantFloat(&divisor)) &&
           divisor.getExactInverse(nullptr));
}

void shareReciprocals(Operation *root) {
  // A run is a stretch of neighbouring divisions of which none uses another, named by its first.
  llvm::MapVector<std::pair<Operation *, Value>, SmallVector<arith::DivFOp>> groups;
  DenseMap<Operation *, Operation *> runs;
  root->walk([&](arith::DivFOp division) {
    if (!isCostly(division))
      return;
    Operation *run = runs.lookup(division->getPrevNode());
    auto isFromRun = [&](Value operand) { return runs.lookup(operand.getDefiningOp()) == run; };
    if (!run || llvm::any_of(division->getOperands(), isFromRun))
      run = division;
    runs[division] = run;
    groups[{run, division.getRhs()}].push_back(division);
  });
  for (ArrayRef<arith::DivFOp> divisions : llvm::make_second_range(groups))
    if (divisions.size() >= kMinSharedDivisions)
      shareReciprocal(divisions);
}

} // namespace mlir::tile::simt
