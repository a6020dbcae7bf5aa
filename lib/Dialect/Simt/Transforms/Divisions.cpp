// Many correctly rounded `f32` divisions at once, behind one test of their range.

#include "Pieces.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "tile/Analysis/Values.h"
#include "llvm/ADT/MapVector.h"

#include <bit>

namespace mlir::tile::simt {

/// The fewest divisions for which a shared reciprocal repays its own division and the range test.
constexpr size_t kMinSharedDivisions = 4;
/// The fewest by different values that repay a second copy of their code.
constexpr size_t kMinDivisions = 16;

/// Whether no step of `divideByReciprocal` can overflow, or lose a bit to underflow.
static Value isInSafeRange(ScalarBuilder &b, ValueRange numerators, ValueRange divisors) {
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
  // As unsigned integers, negative divisors and NaNs are above all others.
  Value least = b.bits(divisors.front()), greatest = least;
  for (Value divisor : divisors.drop_front()) {
    least = b.apply<arith::MinUIOp>(least, b.bits(divisor));
    greatest = b.apply<arith::MaxUIOp>(greatest, b.bits(divisor));
  }
  Value safe = b.compare(arith::CmpIPredicate::uge, smallest,
                         2 * int64_t{std::bit_cast<uint32_t>(1 / kNumeratorLimit)});
  for (Value test :
       {b.compare(arith::CmpFPredicate::OLE, total, kNumeratorLimit),
        b.compare(arith::CmpFPredicate::OGE, b.bitcast(least, total.getType()), 1 / kDivisorLimit),
        b.compare(arith::CmpIPredicate::ule, greatest, std::bit_cast<uint32_t>(kDivisorLimit))})
    safe = b.apply<arith::AndIOp>(safe, test);
  return safe;
}

/// With a correctly rounded reciprocal, one correction by the residual makes a quotient correctly
/// rounded too. The signs are arranged so that a zero keeps its own when the divisor is positive.
static Value divideByReciprocal(ScalarBuilder &b, Value numerator, Value divisor,
                                Value reciprocal) {
  Value estimate = b.apply<arith::MulFOp>(numerator, reciprocal);
  Value excess = math::FmaOp::create(b, estimate, divisor, arith::NegFOp::create(b, numerator));
  return math::FmaOp::create(b, excess, arith::NegFOp::create(b, reciprocal), estimate);
}

/// The chip's reciprocal after one step of Newton's method, which serves as well and has no branch.
static Value refineReciprocal(ScalarBuilder &b, Value divisor) {
  Value one = b.real(divisor.getType(), 1);
  Value estimate = arith::DivFOp::create(b, one, divisor, arith::FastMathFlags::afn);
  Value error = math::FmaOp::create(b, arith::NegFOp::create(b, divisor), estimate, one);
  return math::FmaOp::create(b, estimate, error, estimate);
}

static Operation *expand(ArrayRef<arith::DivFOp> divisions) {
  SetVector<Value> numerators, divisors;
  for (arith::DivFOp division : divisions) {
    numerators.insert(division.getLhs());
    divisors.insert(division.getRhs());
  }
  ScalarBuilder b(divisions.front());
  auto divideInRange = [&] {
    DenseMap<Value, Value> reciprocals;
    return llvm::map_to_vector<6>(divisions, [&](arith::DivFOp division) {
      Value divisor = division.getRhs();
      Value &reciprocal = reciprocals[divisor];
      if (!reciprocal)
        reciprocal = divisors.size() == 1
                         ? b.apply<arith::DivFOp>(b.real(divisor.getType(), 1), divisor)
                         : refineReciprocal(b, divisor);
      return divideByReciprocal(b, division.getLhs(), divisor, reciprocal);
    });
  };
  auto divide = [&] {
    return llvm::map_to_vector<6>(divisions, [&](arith::DivFOp division) -> Value {
      return b.clone(*division)->getResult(0);
    });
  };
  Values quotients =
      b.choose(isInSafeRange(b, numerators.getArrayRef(), divisors.getArrayRef()),
               SmallVector<Type>(divisions.size(), b.getF32Type()), divideInRange, divide);
  for (auto [division, quotient] : llvm::zip_equal(divisions, quotients))
    replace(division, quotient);
  return quotients.front().getDefiningOp();
}

static bool isCostly(arith::DivFOp division) {
  return division.getType().isF32() && division.getFastmath() == arith::FastMathFlags::none &&
         !hasExactInverse(division.getRhs());
}

void expandDivisions(Operation *root, bool byAnyValues, Pieces &pieces) {
  // A run is a stretch of neighbouring divisions of which none uses another, named by its first.
  llvm::MapVector<Operation *, llvm::MapVector<Value, SmallVector<arith::DivFOp>>> groups;
  DenseMap<Operation *, Operation *> runs;
  root->walk([&](arith::DivFOp division) {
    if (!isCostly(division))
      return;
    Operation *run = runs.lookup(division->getPrevNode());
    auto isFromRun = [&](Value operand) { return runs.lookup(operand.getDefiningOp()) == run; };
    if (!run || llvm::any_of(division->getOperands(), isFromRun))
      run = division;
    runs[division] = run;
    groups[run][division.getRhs()].push_back(division);
  });
  for (const auto &byDivisor : groups.values()) {
    SmallVector<arith::DivFOp> others;
    for (ArrayRef<arith::DivFOp> divisions : byDivisor.values())
      if (divisions.size() >= kMinSharedDivisions)
        expand(divisions);
      else
        llvm::append_range(others, divisions);
    if (byAnyValues && others.size() >= kMinDivisions)
      expandInPieces(ArrayRef(others), expand, pieces);
  }
}

} // namespace mlir::tile::simt
