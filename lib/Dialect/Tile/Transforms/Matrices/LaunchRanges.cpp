// Interval arithmetic as ops of the prologue. An overflow in it fails the guard that it reaches.

#include "LaunchRanges.h"

#include "mlir/IR/Matchers.h"
#include "tile/Analysis/Bounds.h"
#include "tile/Analysis/Junction.h"

namespace mlir::tile {

LaunchRanges::LaunchRanges(KernelOp kernel, Expander &expander)
    : TileBuilder(getProgramOp(kernel)), expander(expander) {}

Value LaunchRanges::all(ArrayRef<Value> conditions) {
  Value holds = truth(true);
  for (Value condition : conditions)
    holds = apply<arith::AndIOp>(holds, condition);
  return holds;
}

Value LaunchRanges::any(ArrayRef<Value> conditions) {
  Value holds = truth(false);
  for (Value condition : conditions)
    holds = apply<arith::OrIOp>(holds, condition);
  return holds;
}

Value LaunchRanges::isAtMost(const LaunchRange &range, Value limit) {
  return all({range.isKnown, isAtMost(range.hi, limit)});
}

Value LaunchRanges::isAtLeast(const LaunchRange &range, int64_t limit) {
  return all({range.isKnown, isAtMost(constant(limit), range.lo)});
}

LaunchRange LaunchRanges::sum(const LaunchRange &a, const LaunchRange &b) {
  return {add(a.lo, b.lo), add(a.hi, b.hi), all({a.isKnown, b.isKnown})};
}

LaunchRange LaunchRanges::scale(const LaunchRange &range, Value factor) {
  Value first = mul(range.lo, factor), second = mul(range.hi, factor);
  return {min(first, second), max(first, second),
          any({range.isKnown, compare(arith::CmpIPredicate::eq, factor, 0)})};
}

/// The op is built again on its operands' polynomials, in which terms may have cancelled.
Value LaunchRanges::hoist(const Factor &invariant) {
  if (Value(invariant.value).getParentBlock() == getInsertionBlock())
    return invariant.value;
  if (auto known = ranges.find(invariant.number); known != ranges.end())
    return known->second.lo;
  Operation *op = invariant.value.getDefiningOp();
  SmallVector<Value> operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
    Polynomial own = expander.expand(operand);
    return operand.getType().isInteger(64) ? evaluate(own)
                                           : hoist(own.getTerms().begin()->first.front());
  });
  Operation *copy = clone(*op);
  copy->setOperands(operands);
  ranges.insert_or_assign(invariant.number, point(copy->getResult(0)));
  return copy->getResult(0);
}

Value LaunchRanges::evaluate(const Polynomial &polynomial) {
  Value total = constant(0);
  for (const auto &[factors, coefficient] : polynomial.getTerms()) {
    Value product = constant(coefficient);
    for (const Factor &factor : factors)
      product = mul(hoist(factor), product);
    total = add(product, total);
  }
  return total;
}

Value LaunchRanges::evaluate(const Polynomial &polynomial, IntegerBuilder &b) {
  Value total = constant(0);
  for (const auto &[variants, rest] : polynomial.collect(Factor::Variant)) {
    Value product = evaluate(rest);
    for (const Factor &factor : variants)
      product = b.mul(factor.value, product);
    total = b.add(product, total);
  }
  return total;
}

LaunchRange LaunchRanges::get(const Polynomial &polynomial) {
  LaunchRange total = point(constant(0));
  for (const auto &[variants, rest] : polynomial.collect(Factor::Variant)) {
    LaunchRange product = variants.empty() ? point(constant(1)) : get(variants.front());
    for (const Factor &factor : ArrayRef(variants).drop_front(variants.empty() ? 0 : 1)) {
      LaunchRange own = get(factor);
      product = {mul(product.lo, own.lo), mul(product.hi, own.hi),
                 all({isAtLeast(product, 0), isAtLeast(own, 0)})};
    }
    total = sum(total, scale(product, evaluate(rest)));
  }
  return total;
}

LaunchRange LaunchRanges::get(const Factor &factor) {
  // What a value is computed from may come back to it round a loop.
  if (ranges.try_emplace(factor.number, LaunchRange{constant(0), constant(0), truth(false)}).second)
    ranges.insert_or_assign(factor.number, infer(factor.value));
  return ranges.at(factor.number);
}

LaunchRange LaunchRanges::infer(Value value) {
  Value zero = constant(0), one = constant(1);
  LaunchRange unknown{zero, zero, truth(false)};
  Operation *op = getOwningOp(value);
  auto operand = [&](unsigned number) { return get(expander.expand(op->getOperand(number))); };
  if (isa<GridOp>(op))
    return {zero, sub(op->getOperand(cast<BlockArgument>(value).getArgNumber()), one), truth(true)};
  if (!value.getType().isInteger(64))
    return unknown;
  if (auto loop = dyn_cast<scf::ForOp>(op);
      loop && value == loop.getInductionVar() && !loop.getUnsignedCmp()) {
    LaunchRange first = operand(0), end = operand(1), step = operand(2);
    Value last = sub(end.hi, one);
    // With one start and one step, it stops short of the end.
    Value excess = apply<ModOp>(sub(last, first.lo), step.lo);
    Value isRegular = all({isAtMost(first.hi, first.lo), isAtMost(step, step.lo)});
    return {first.lo, sub(last, select(isRegular, excess, zero)),
            all({first.isKnown, end.isKnown})};
  }
  if (isa<arith::SelectOp>(op)) {
    LaunchRange a = operand(1), b = operand(2);
    return {min(a.lo, b.lo), max(a.hi, b.hi), all({a.isKnown, b.isKnown})};
  }
  if (!isa<arith::MinSIOp, arith::MaxSIOp, arith::DivSIOp, arith::RemSIOp, DivOp, ModOp>(op))
    return unknown;
  LaunchRange a = operand(0), b = operand(1);
  if (isa<arith::MinSIOp>(op))
    return {min(a.lo, b.lo), min(a.hi, b.hi), all({a.isKnown, b.isKnown})};
  if (isa<arith::MaxSIOp>(op))
    return {max(a.lo, b.lo), max(a.hi, b.hi), all({a.isKnown, b.isKnown})};
  Value isNatural = all({isAtLeast(a, 0), isAtLeast(b, 1)});
  if (isa<arith::DivSIOp, DivOp>(op))
    return {apply<DivOp>(a.lo, b.hi), apply<DivOp>(a.hi, b.lo), isNatural};
  return {zero, min(a.hi, sub(b.hi, one)), isNatural};
}

} // namespace mlir::tile
