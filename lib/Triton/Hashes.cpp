// Tells the integers that are meant to wrap round from those that would do so by mistake.

#include "Ttir.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "tile/Analysis/Bounds.h"
#include "tile/Analysis/Junction.h"

namespace mlir::tile::triton {

static constexpr llvm::StringLiteral kUncheckedAttr = "triton.unchecked";
/// The multipliers of well-known hashes start at 1,000,003. Few strides this large are odd.
static constexpr int64_t kLeastMultiplier = 1 << 19;

/// The lower limit in the test for overflow that stands just before `op`, if there is one.
static std::optional<APInt> findCheckedMinimum(Operation *op) {
  auto test = dyn_cast_or_null<arith::AndIOp>(op->getPrevNode());
  auto above = test && test.use_empty() ? test.getRhs().getDefiningOp<arith::CmpIOp>() : nullptr;
  Operation *twin = above ? above.getLhs().getDefiningOp() : nullptr;
  APInt least;
  if (twin && twin->getName() == op->getName() && matchPattern(above.getRhs(), m_ConstantInt(&least)))
    return least;
  return std::nullopt;
}

/// Whether this is how Triton makes the counter of a loop that counts down.
static bool reversesCounter(Operation *op) {
  if (auto sum = dyn_cast<arith::AddIOp>(op))
    op = sum.getLhs().getDefiningOp();
  return isa_and_present<arith::SubIOp>(op) && scf::getForInductionVarOwner(op->getOperand(1));
}

void Hashes::markUnchecked(ModuleOp module) {
  module.walk([](Operation *op) {
    if (is(op, "tt.assert") && getText(op, "message").contains("overflow detected for operation"))
      op->erase();
  });
  bool hasTests = false;
  SmallVector<Operation *> unchecked;
  module.walk([&](Operation *op) {
    if (!isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op) ||
        getIntegerWidth(op->getResult(0).getType()) != 32)
      return;
    std::optional<APInt> least = findCheckedMinimum(op);
    hasTests |= least.has_value();
    if (least ? !least->isNegative() : !reversesCounter(op))
      unchecked.push_back(op);
  });
  // A compile without `sanitize_overflow` says nothing about any of them.
  if (hasTests)
    for (Operation *op : unchecked)
      op->setAttr(kUncheckedAttr, UnitAttr::get(op->getContext()));

  module.walk([](Block *block) {
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(*block)))
      if (isa_and_present<arith::ArithDialect>(op.getDialect()) && op.use_empty())
        op.erase();
  });
}

static bool isMultiplier(Value value) {
  if (is(value.getDefiningOp(), "tt.splat"))
    value = value.getDefiningOp()->getOperand(0);
  APInt constant;
  return matchPattern(value, m_ConstantInt(&constant)) && constant[0] &&
         constant.abs().uge(kLeastMultiplier);
}

Hashes::Hashes(Operation *function) {
  auto isWord = [](Value value) { return getIntegerWidth(value.getType()) > 1; };
  bool hasChanged = true;
  auto visit = [&](Value value) {
    if (!isWord(value))
      return;
    Operation *op = value.getDefiningOp();
    SmallVector<Value> inputs = getInputs(value);
    auto update = [&](DenseSet<Value> &set, bool starts) {
      if (starts || llvm::any_of(inputs, [&](Value input) { return set.contains(input); }))
        hasChanged |= set.insert(value).second;
    };
    update(scrambled, isa_and_present<arith::MulIOp>(op) && getIntegerWidth(value.getType()) == 32 &&
                          llvm::any_of(inputs, isMultiplier));
    update(loaded, is(op, "tt.load"));
  };
  while (std::exchange(hasChanged, false))
    function->walk<WalkOrder::PreOrder>([&](Operation *op) {
      for (Region &region : op->getRegions())
        llvm::for_each(region.empty() ? ValueRange() : region.getArguments(), visit);
      llvm::for_each(op->getResults(), visit);
    });
}

bool Hashes::wraps(Operation *op) const {
  if (isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
    return op->hasAttr(kUncheckedAttr);
  Value first = op->getOperand(0);
  // A comparison in 64 bits is with a limit that the 32 could not reach.
  if (isa<arith::CmpIOp>(op) && getIntegerWidth(first.getType()) == 64)
    return false;
  return llvm::any_of(op->getOperands(), [&](Value input) { return scrambled.contains(input); }) ||
         (isa<arith::RemSIOp>(op) && loaded.contains(first));
}

} // namespace mlir::tile::triton
