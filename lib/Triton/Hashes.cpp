// Tells the integers that are meant to wrap round from those that would do so by mistake.

#include "Ttir.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "tile/Analysis/Bounds.h"
#include "tile/Analysis/Junction.h"
#include "llvm/ADT/SetVector.h"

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
  if (twin && twin->getName() == op->getName() &&
      matchPattern(above.getRhs(), m_ConstantInt(&least)))
    return least;
  return std::nullopt;
}

/// Whether this is how Triton makes the counter of a loop that counts down.
static bool reversesCounter(Operation *op) {
  if (auto sum = dyn_cast<arith::AddIOp>(op))
    op = sum.getLhs().getDefiningOp();
  return isa_and_present<arith::SubIOp>(op) && scf::getForInductionVarOwner(op->getOperand(1));
}

void Hashes::markUnchecked(ModuleOp module, bool isSanitized) {
  module.walk([](Operation *op) {
    if (is(op, "tt.assert") && getText(op, "message").contains("overflow detected for operation"))
      op->erase();
  });
  SmallVector<Operation *> unchecked;
  module.walk([&](Operation *op) {
    if (!isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op) ||
        getIntegerWidth(op->getResult(0).getType()) != 32)
      return;
    std::optional<APInt> least = findCheckedMinimum(op);
    if (least ? !least->isNegative() : !reversesCounter(op))
      unchecked.push_back(op);
  });
  // A compile without `sanitize_overflow` says nothing about any of them.
  if (isSanitized)
    for (Operation *op : unchecked)
      op->setAttr(kUncheckedAttr, UnitAttr::get(op->getContext()));

  module.walk([](Block *block) {
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(*block)))
      if (isa_and_present<arith::ArithDialect>(op.getDialect()) && op.use_empty())
        op.erase();
  });
}

/// The product of the constants that make up the factors of `value`.
static APInt getConstantFactor(Value value, unsigned depth = 4) {
  if (is(value.getDefiningOp(), "tt.splat"))
    value = value.getDefiningOp()->getOperand(0);
  if (APInt constant; matchPattern(value, m_ConstantInt(&constant)))
    return constant;
  auto product = depth == 0 ? nullptr : value.getDefiningOp<arith::MulIOp>();
  return product ? getConstantFactor(product.getLhs(), depth - 1) *
                       getConstantFactor(product.getRhs(), depth - 1)
                 : APInt(32, 1);
}

static bool scrambles(Value value) {
  if (!value.getDefiningOp<arith::MulIOp>() || getIntegerWidth(value.getType()) != 32)
    return false;
  APInt factor = getConstantFactor(value);
  return factor[0] && factor.abs().uge(kLeastMultiplier);
}

/// The terms of the sums that are added to pointers. A factor in one of those is a stride.
static SetVector<Value> findOffsets(Operation *function) {
  SetVector<Value> terms;
  function->walk([&](Operation *op) {
    if (is(op, "tt.addptr"))
      terms.insert(op->getOperand(1));
  });
  for (size_t next = 0; next < terms.size(); ++next)
    if (Operation *op = terms[next].getDefiningOp();
        isa_and_present<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::ExtSIOp>(op) ||
        is(op, "tt.splat") || is(op, "tt.broadcast") || is(op, "tt.expand_dims"))
      terms.insert_range(op->getOperands());
  return terms;
}

Hashes::Hashes(Operation *function) {
  auto isWord = [](Value value) { return getIntegerWidth(value.getType()) > 1; };
  SetVector<Value> offsets = findOffsets(function);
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
    update(scrambled, scrambles(value) && !offsets.contains(value));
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
