// The symbols of the bounds analysis, and what requirements, branches and assumptions say of them.

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"
#include "tile/Analysis/Bounds.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Dialect/Tile/IR/LaunchOps.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SaveAndRestore.h"

namespace mlir::tile {

using arith::CmpIPredicate;

std::string getArgumentName(BlockArgument argument) {
  auto kernel = cast<KernelOp>(argument.getOwner()->getParentOp());
  if (auto name = kernel.getArgAttrOfType<StringAttr>(argument.getArgNumber(), kNameAttr))
    return name.str();
  return llvm::formatv("arg{0}", argument.getArgNumber());
}

static std::string getSymbolName(Value value, std::optional<unsigned> axis) {
  if (auto argument = dyn_cast<BlockArgument>(value))
    return getArgumentName(argument) + (axis ? llvm::formatv(".shape[{0}]", *axis).str() : "");
  auto place = value.getLoc()->findInstanceOf<FileLineColLoc>();
  return place ? llvm::formatv("<line {0}>", place.getLine()).str() : "<prologue>";
}

Expr Bounds::getSymbol(Value value, std::optional<unsigned> axis, Range range) {
  auto [entry, isNew] = symbols.try_emplace({value, axis.value_or(0)});
  if (isNew) {
    entry->second = algebra.addSymbol(getSymbolName(value, axis), range);
    sources[entry->second.getAtom()] = {value, axis};
  }
  Expr symbol = entry->second;
  while (replacements.contains(symbol.getAtom()))
    symbol = replacements.at(symbol.getAtom());
  if (!isNew) {
    algebra.learnOrdered(range.lo, symbol);
    algebra.learnOrdered(symbol, range.hi);
  }
  return symbol;
}

/// Comparisons that follow from the outcome of `condition`, each in both orders.
SmallVector<Bounds::Comparison> Bounds::getComparisons(Value condition, bool holds) {
  SmallVector<Comparison> comparisons;
  SmallVector<std::pair<Value, bool>> pending{{condition, holds}};
  for (unsigned steps = 0; !pending.empty() && steps < 4 * kMaxRank; ++steps) {
    auto [value, outcome] = pending.pop_back_val();
    Operation *op = value.getDefiningOp();
    if (auto compare = dyn_cast_if_present<arith::CmpIOp>(op)) {
      if (getIntegerWidth(compare.getLhs().getType()) <= 1)
        continue;
      CmpIPredicate predicate = compare.getPredicate();
      predicate = outcome ? predicate : arith::invertPredicate(predicate);
      comparisons.push_back({predicate, compare.getLhs(), compare.getRhs()});
      comparisons.push_back({swapOperands(predicate), compare.getRhs(), compare.getLhs()});
    } else if (outcome ? isa_and_present<arith::AndIOp>(op) : isa_and_present<arith::OrIOp>(op)) {
      pending.append({{op->getOperand(1), outcome}, {op->getOperand(0), outcome}});
    } else if (isa_and_present<arith::XOrIOp>(op) && matchPattern(op->getOperand(1), m_One())) {
      pending.push_back({op->getOperand(0), !outcome});
    }
  }
  return comparisons;
}

void Bounds::learnRequirements() {
  SmallVector<Comparison> facts;
  for (Operation &op : *kernel.getBody())
    if (isa<RequireOp, GuardOp>(op))
      facts.append(getComparisons(op.getOperand(0), true));

  // Equalities replace symbols, so what was computed before each is stale.
  for (auto learn : {&Bounds::learnEquality, &Bounds::learnDivisibility})
    for (const Comparison &fact : facts)
      if (fact.predicate == CmpIPredicate::eq) {
        (this->*learn)(fact);
        intervals.clear();
        extents.clear();
      }
  for (const Comparison &fact : facts)
    learnOrder(fact);
}

void Bounds::learnEquality(const Comparison &equality) {
  Interval a = get(equality.lhs), b = get(equality.rhs);
  const Atom *replaced = a.lo.getAtom(), *kept = b.lo.getAtom();
  if (!a.isPoint() || !b.isPoint() || !sources.contains(replaced))
    return;
  if (b.lo.getConstant() || (sources.contains(kept) && kept->id < replaced->id)) {
    Range range = algebra.getRange(a.lo);
    algebra.learnOrdered(range.lo, b.lo);
    algebra.learnOrdered(b.lo, range.hi);
    replacements[replaced] = b.lo;
  }
}

/// After `n % 64 == 0`, `n` is written 64 * (n // 64), from which quotients cancel.
void Bounds::learnDivisibility(const Comparison &equality) {
  Operation *op = equality.lhs.getDefiningOp();
  if (!isa_and_present<ModOp, arith::RemSIOp, arith::RemUIOp, arith::AndIOp>(op) ||
      !isZeroInteger(equality.rhs))
    return;
  Interval dividend = get(op->getOperand(0));
  Wide divisor = getConstantIntValue(op->getOperand(1)).value_or(0);
  if (isa<arith::AndIOp>(op))
    divisor = (divisor & (divisor + 1)) == 0 ? divisor + 1 : 0;
  // The remainders differ on negative numbers unless the divisor is a power of two.
  if (divisor < 2 || !dividend.isPoint() ||
      !(rules.isAtLeast(dividend, 0) || (divisor & (divisor - 1)) == 0))
    return;
  Expr multiple = algebra.div(dividend.lo, divisor) * divisor;
  if (sources.contains(dividend.lo.getAtom()))
    replacements[dividend.lo.getAtom()] = multiple;
  else
    algebra.learnOrdered(dividend.lo, multiple);
}

void Bounds::learnOrder(const Comparison &comparison) {
  Interval a = get(comparison.lhs), b = get(comparison.rhs);
  if (std::optional<int> gap = rules.getGap(comparison.predicate, a, b))
    algebra.learnOrdered(a.lo + *gap, b.hi);
}

void Bounds::learnGridIsNotEmpty() {
  Operation *program = getProgramOp(kernel);
  for (Value count : program->getOperands())
    algebra.learnOrdered(1, get(count).hi);
  if (auto launch = dyn_cast<LaunchOp>(program)) {
    Wide mostPrograms = rules.getRange(get(launch.getPrograms())).hi;
    launch.walk([&](CoordinatesOp coordinates) {
      for (Value extent : coordinates.getExtents()) {
        algebra.learnOrdered(1, get(extent).hi);
        algebra.learnOrdered(get(extent).lo, mostPrograms);
      }
    });
  }
}

void Bounds::recordBranch(scf::IfOp branch) {
  for (Region &region : branch->getRegions())
    for (Comparison fact :
         getComparisons(branch.getCondition(), &region == &branch.getThenRegion()))
      branchFacts[{&region, fact.lhs}].push_back(fact);
}

Interval Bounds::constrain(Value value, Interval interval, ArrayRef<Comparison> comparisons) {
  for (const Comparison &fact : comparisons) {
    if (fact.lhs != value)
      continue;
    Interval rest = rules.constrain(fact.predicate, interval, get(fact.rhs));
    if (rest.lo.isSmall() && rest.hi.isSmall())
      interval = rest;
  }
  return interval;
}

bool Bounds::assumeWithin(Value value, const Interval &interval, Range range) {
  if (!inProgram || !mayAssume || !mayAssume(value))
    return false;
  // A guard that fails costs every value its narrow type, so it must hold for ordinary arguments:
  // here a few dozen of everything, elements and tiles alike.
  Wide ordinary = Wide{1} << (narrowBits / 5);
  auto isOrdinary = [&](const Expr &end) {
    return range.contains(tile::evaluate(end, [&](const Atom &atom, Wide implied) {
      if (atom.kind != Atom::Symbol && (atom.kind != Atom::Quotient || implied < 0))
        return implied;
      Range possible = algebra.getRange(Expr(&atom));
      return std::max(std::min(std::max(implied, ordinary), possible.hi), possible.lo);
    }));
  };
  if (!isOrdinary(interval.lo) || !isOrdinary(interval.hi))
    return false;
  for (const Expr &margin : algebra.learnOrdered(range.lo, interval.lo))
    conditions.push_back({margin, value});
  for (const Expr &margin : algebra.learnOrdered(interval.hi, range.hi))
    conditions.push_back({margin, value});
  return true;
}

/// Keeps the conditions that do not follow from `unassumed` and from each other.
void Bounds::dropImpliedConditions(Algebra::Facts unassumed) {
  llvm::SaveAndRestore withoutAssumptions(algebra.facts, std::move(unassumed));
  // Later conditions tend to imply earlier ones, given the bounds on single symbols.
  auto isOnOneSymbol = [](const Condition &condition) {
    ArrayRef<Expr::Term> terms = condition.margin.getTerms();
    return terms.size() == 1 && terms[0].atom->kind == Atom::Symbol;
  };
  SmallVector<Condition, 0> kept;
  for (bool simple : {true, false})
    for (const Condition &condition : llvm::reverse(conditions))
      if (isOnOneSymbol(condition) == simple && !algebra.learnOrdered(0, condition.margin).empty())
        kept.push_back(condition);
  conditions = std::move(kept);
}

} // namespace mlir::tile
