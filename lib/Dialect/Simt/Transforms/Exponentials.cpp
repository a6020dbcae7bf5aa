// Many precise exponentials at once, in fewer instructions than the library takes for each.
//
// With t = x log2(e) rounded, e^x = 2^t e^r, where r = x - t ln(2) is below 2^-17. So the chip's
// 2^t, which is within 2 ulp, and one multiply-add with r give a result within 3.

#include "Pieces.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <numbers>

namespace mlir::tile::simt {

/// The fewest for which the shorter form repays its branch.
constexpr size_t kMinExponentials = 16;
/// Up to this magnitude, the result is a normal number.
constexpr double kLimit = 87;

/// Both forms give the same bits within the limit, so a result does not depend on its neighbours.
static Value exponentiate(ScalarBuilder &b, Value x, bool isWithinLimit) {
  constexpr double kVanishing = -110, kLargestPower = 0x1.fffffep6;
  constexpr double kLn2 = std::numbers::ln2, kLn2High = std::numbers::ln2_v<float>;
  auto real = [&](double value) { return b.real(x.getType(), value); };
  if (!isWithinLimit)
    x = b.apply<arith::MaximumFOp>(x, real(kVanishing));
  Value t = b.apply<arith::MulFOp>(x, real(std::numbers::log2e));
  // Beyond that power, it is r that overflows the result.
  if (!isWithinLimit)
    t = b.apply<arith::MinNumFOp>(t, real(kLargestPower));
  Value r = math::FmaOp::create(b, t, real(-kLn2High), x);
  r = math::FmaOp::create(b, t, real(kLn2High - kLn2), r);
  Value power = math::Exp2Op::create(
      b, t, isWithinLimit ? arith::FastMathFlags::afn : arith::FastMathFlags::none);
  return math::FmaOp::create(b, power, r, power);
}

static Operation *expand(ArrayRef<math::ExpOp> run) {
  ScalarBuilder b(run.front());
  Values operands = llvm::map_to_vector<6>(run, [](math::ExpOp op) { return op.getOperand(); });
  Values magnitudes = llvm::map_to_vector<6>(
      operands, [&](Value x) -> Value { return math::AbsFOp::create(b, x); });
  // A tree, so that the branch waits for few maxima in a row.
  for (size_t next = 0; next + 1 < magnitudes.size(); next += 2)
    magnitudes.push_back(b.apply<arith::MaxNumFOp>(magnitudes[next], magnitudes[next + 1]));
  auto expandAll = [&](bool isWithinLimit) {
    return llvm::map_to_vector<6>(operands,
                                  [&](Value x) { return exponentiate(b, x, isWithinLimit); });
  };
  Values results = b.choose(
      b.compare(arith::CmpFPredicate::OLE, magnitudes.back(), kLimit),
      ValueRange(operands).getTypes(), [&] { return expandAll(true); },
      [&] { return expandAll(false); });
  for (auto [op, result] : llvm::zip_equal(run, results))
    replace(op, result);
  return results.front().getDefiningOp();
}

void expandExponentials(Operation *root, Pieces &pieces) {
  // A tile's exponentials are neighbours, of which none uses another.
  SmallVector<SmallVector<math::ExpOp>> runs;
  root->walk([&](math::ExpOp op) {
    if (!op.getType().isF32() || op.getFastmath() != arith::FastMathFlags::none ||
        op->hasAttr(kRoundedAttr))
      return;
    if (runs.empty() || runs.back().back() != op->getPrevNode() ||
        llvm::is_contained(runs.back(), op.getOperand().getDefiningOp()))
      runs.emplace_back();
    runs.back().push_back(op);
  });
  for (ArrayRef<math::ExpOp> run : runs)
    if (run.size() >= kMinExponentials)
      expandInPieces(run, expand, pieces);
}

} // namespace mlir::tile::simt
