// The walk of the bounds analysis, and the bounds of each op's results and each array's extents.

#include "tile/Analysis/Bounds.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "tile/Analysis/Junction.h"
#include "tile/Dialect/Tile/IR/ExchangeOps.h"
#include "tile/Dialect/Tile/IR/LaunchOps.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/SaveAndRestore.h"

namespace mlir::tile {

static constexpr Range kAnyExtent{0, INT64_MAX};

unsigned getIntegerWidth(Type type) {
  auto integer = dyn_cast<IntegerType>(isTileTensor(type) ? getElementTypeOrSelf(type) : type);
  return integer && integer.getWidth() <= 64 ? integer.getWidth() : 0;
}

Operation *getProgramOp(KernelOp kernel) { return &kernel.getBody()->back(); }

static Range getTypeRange(Value value) {
  unsigned bits = getIntegerWidth(value.getType());
  return bits ? Range::ofSigned(bits) : Range();
}

Bounds::Bounds(KernelOp kernel, unsigned narrowBits, std::function<bool(Value)> mayAssume)
    : kernel(kernel), narrowBits(narrowBits), mayAssume(std::move(mayAssume)) {
  kernel.walk([&](scf::IfOp branch) { recordBranch(branch); });
  learnRequirements();
  Operation *program = getProgramOp(kernel);
  for (Operation &op : *kernel.getBody())
    if (&op != program)
      visit(&op);

  // The launcher computes the prologue whatever its guards say, so assumptions start here.
  inProgram = true;
  learnGridIsNotEmpty();
  Algebra::Facts unassumed = algebra.facts;
  auto assumeNarrow = [&](ValueRange values) {
    for (Value value : values)
      if (getIntegerWidth(value.getType()) == 64)
        assumeWithin(value, get(value), Range::ofSigned(narrowBits));
  };
  assumeNarrow(kernel.getArguments());
  for (Operation &op : *kernel.getBody())
    assumeNarrow(op.getResults());
  visit(program);
  dropImpliedConditions(std::move(unassumed));
}

void Bounds::visit(Operation *op) {
  auto updateAll = [&](ValueRange values) {
    for (Value value : values)
      if (getIntegerWidth(value.getType()) > 1)
        update(value);
  };
  for (Region &region : op->getRegions())
    for (Block &block : region) {
      updateAll(block.getArguments());
      for (Operation &nested : block)
        visit(&nested);
    }
  updateAll(op->getResults());
}

Interval Bounds::get(Value value) {
  if (auto known = intervals.find(value); known != intervals.end())
    return known->second;
  if (getIntegerWidth(value.getType()) <= 1 || depth == kMaxDepth)
    return getTypeRange(value);
  llvm::SaveAndRestore deeper(depth, depth + 1);
  return update(value);
}

Interval Bounds::get(Value value, Operation *user) {
  Interval interval = get(value);
  for (Region *region = user->getParentRegion(); region && !branchFacts.empty();
       region = region->getParentRegion())
    if (auto facts = branchFacts.find({region, value}); facts != branchFacts.end())
      interval = constrain(value, interval, facts->second);
  return interval;
}

std::optional<bool> Bounds::decide(Value condition) {
  auto compare = condition.getDefiningOp<arith::CmpIOp>();
  if (!compare || getIntegerWidth(compare.getLhs().getType()) <= 1)
    return std::nullopt;
  Interval lhs = get(compare.getLhsMutable());
  return rules.decide(compare.getPredicate(), lhs, get(compare.getRhsMutable()));
}

Interval Bounds::update(Value value) {
  // A loop looks ahead into its body, which meanwhile sees the whole type for what it carries. The
  // walk replaces those weaker results when it gets there.
  intervals.try_emplace(value, getTypeRange(value));
  Interval interval = settle(value, evaluate(value));

  if (value.getParentBlock() == kernel.getBody() && isa<IntegerType>(value.getType())) {
    Operation *op = value.getDefiningOp();
    auto isLate = [&](Value operand) { return lateValues.contains(operand); };
    if (op && (isa<CapOp>(op) || llvm::any_of(op->getOperands(), isLate))) {
      lateValues.insert(value);
    } else if (!interval.isPoint() || symbols.contains({value, 0})) {
      Range range = rules.getRange(interval), type = getTypeRange(value);
      interval = getSymbol(value, std::nullopt,
                           {std::max(range.lo, type.lo), std::min(range.hi, type.hi)});
    }
  }
  return intervals[value] = interval;
}

/// The bounds of `value`, given those of a number that it equals unless it has wrapped.
Interval Bounds::settle(Value value, Interval exact) {
  unsigned bits = getIntegerWidth(value.getType());
  if (!exact.lo.isSmall())
    exact.lo = algebra.getRange(exact.lo).lo;
  if (!exact.hi.isSmall())
    exact.hi = algebra.getRange(exact.hi).hi;
  if ((bits == 64 && assumeWithin(value, exact, Range::ofSigned(narrowBits))) ||
      rules.fits(exact, bits)) {
    wrapping.erase(value);
    return exact;
  }
  wrapping.insert(value);
  return getTypeRange(value);
}

static Interval getConstantBounds(arith::ConstantOp op) {
  if (APInt only; matchPattern(op.getValue(), m_ConstantInt(&only)))
    return Expr(only.getSExtValue());
  auto elements = dyn_cast<DenseIntElementsAttr>(op.getValue());
  if (!elements || elements.empty())
    return getTypeRange(op);
  int64_t lo = INT64_MAX, hi = INT64_MIN;
  for (const APInt &element : elements) {
    lo = std::min(lo, element.getSExtValue());
    hi = std::max(hi, element.getSExtValue());
  }
  return {lo, hi};
}

Interval Bounds::evaluate(Value value) {
  Operation *owner = getOwningOp(value);
  auto below = [&](Value count) { return Interval(0, get(count).hi - 1); };
  return TypeSwitch<Operation *, Interval>(owner)
      .Case(getConstantBounds)
      .Case([&](GridOp op) {
        return below(op.getExtents()[cast<BlockArgument>(value).getArgNumber()]);
      })
      .Case([&](CoordinatesOp op) {
        return below(op.getExtents()[cast<OpResult>(value).getResultNumber()]);
      })
      .Case([&](LaunchOp op) { return below(op.getClusters()); })
      .Case([&](CapOp op) {
        return Interval(1, algebra.min(get(op.getPrograms()).hi, op.getLimitAttr().getInt()));
      })
      .Case([&](DimOp op) { return getExtent(op.getArray(), op.getAxis()); })
      .Case([&](IotaOp op) { return Interval(0, countWithPadding(op.getType()) - 1); })
      .Case([&](SpliceOp op) {
        Interval all = get(op->getOpOperand(0));
        for (OpOperand &source : op->getOpOperands().drop_front())
          all = rules.join(all, get(source));
        return all;
      })
      .Case<SplatOp, BroadcastOp, ReshapeOp, PermuteOp, arith::ExtSIOp, arith::TruncIOp>(
          [&](Operation *op) { return get(op->getOpOperand(0)); })
      .Case([&](arith::ExtUIOp op) {
        return rules.asUnsigned(get(op.getInMutable()), getIntegerWidth(op.getIn().getType()));
      })
      .Case([&](math::AbsIOp op) { return rules.abs(get(op->getOpOperand(0))); })
      .Case([&](arith::SelectOp op) {
        if (std::optional<bool> holds = decide(op.getCondition()))
          return get(*holds ? op.getTrueValue() : op.getFalseValue(), op);
        auto getChosen = [&](Value chosen, bool holds) {
          return constrain(chosen, get(chosen, op), getComparisons(op.getCondition(), holds));
        };
        return rules.join(getChosen(op.getTrueValue(), true), getChosen(op.getFalseValue(), false));
      })
      .Case([&](scf::IfOp) {
        Junction junction = *findJunction(value);
        return rules.join(get(*junction.incoming[0]), get(*junction.incoming[1]));
      })
      .Case([&](scf::ForOp op) { return evaluateFor(op, value); })
      .Case([&](scf::WhileOp op) { return evaluateWhile(op, value); })
      .Case<ReduceOp, ScanOp>([&](Operation *op) { return evaluateCombined(op, value); })
      .Default([&](Operation *op) { return evaluateArithmetic(op).value_or(getTypeRange(value)); });
}

/// Whether this is `max(x, y) - y` or `x - min(x, y)`, which intervals alone make negative.
static bool isOrdered(arith::SubIOp op) {
  auto most = op.getLhs().getDefiningOp<arith::MaxSIOp>();
  auto least = op.getRhs().getDefiningOp<arith::MinSIOp>();
  return (most && llvm::is_contained(most.getOperands(), op.getRhs())) ||
         (least && llvm::is_contained(least.getOperands(), op.getLhs()));
}

/// The rules for ops with two operands of the result's type.
std::optional<Interval> Bounds::evaluateArithmetic(Operation *op) {
  using namespace arith;
  if (op->getNumOperands() != 2 || op->getNumResults() != 1 ||
      !op->hasTrait<OpTrait::SameOperandsAndResultType>())
    return std::nullopt;
  Value result = op->getResult(0);
  unsigned bits = getIntegerWidth(result.getType());
  Interval a = get(op->getOpOperand(0)), b = get(op->getOpOperand(1));

  // With a positive divisor, a division needs no tests of signs and has tighter bounds.
  if (isa<DivOp, CeilDivOp, ModOp>(op) && b.isPoint())
    assumeWithin(result, b, {1, INT64_MAX});

  bool isUnsigned =
      TypeSwitch<Operation *, bool>(op)
          .Case<DivOp, CeilDivOp, ModOp, ShrOp>([](auto op) { return op.getIsUnsigned(); })
          .Default(isa<DivUIOp, CeilDivUIOp, RemUIOp, ShRUIOp, MinUIOp, MaxUIOp>(op));
  if (isUnsigned) {
    a = rules.asUnsigned(a, bits);
    b = rules.asUnsigned(b, bits);
  }
  return TypeSwitch<Operation *, std::optional<Interval>>(op)
      .Case<AddIOp>([&](auto) { return a + b; })
      .Case([&](SubIOp op) { return isOrdered(op) ? rules.max(a - b, Interval()) : a - b; })
      .Case<MulIOp>([&](auto) { return rules.mul(a, b); })
      .Case<MinSIOp, MinUIOp>([&](auto) { return rules.min(a, b); })
      .Case<MaxSIOp, MaxUIOp>([&](auto) { return rules.max(a, b); })
      .Case<DivOp, FloorDivSIOp, DivUIOp>([&](auto) { return rules.floorDiv(a, b); })
      .Case<CeilDivOp, CeilDivSIOp, CeilDivUIOp>([&](auto) { return rules.ceilDiv(a, b); })
      .Case<DivSIOp>([&](auto) { return rules.truncDiv(a, b); })
      .Case<ModOp, RemUIOp>([&](auto) { return rules.mod(a, b); })
      .Case<RemSIOp>([&](auto) { return rules.rem(a, b); })
      .Case<ShlOp, ShLIOp>([&](auto) { return rules.shiftLeft(a, b, bits); })
      .Case<ShrOp, ShRSIOp, ShRUIOp>([&](auto) { return rules.shiftRight(a, b, bits); })
      .Case<AndIOp>([&](auto) { return rules.bitAnd(a, b); })
      .Case<OrIOp, XOrIOp>([&](auto) { return rules.bitOr(a, b); })
      .Default(std::nullopt);
}

static Interval keepSmall(Interval extent, const Algebra &algebra) {
  if (!extent.lo.isSmall())
    extent.lo = 0;
  if (!extent.hi.isSmall())
    extent.hi = std::min(algebra.getRange(extent.hi).hi, kAnyExtent.hi);
  return extent;
}

Interval Bounds::getExtent(Value array, unsigned axis) {
  if (auto known = extents.find({array, axis}); known != extents.end())
    return known->second;
  if (depth == kMaxDepth)
    return kAnyExtent;
  llvm::SaveAndRestore deeper(depth, depth + 1);
  extents.try_emplace({array, axis}, kAnyExtent);
  Interval extent = keepSmall(evaluateExtent(array, axis), algebra);
  return extents[{array, axis}] = extent;
}

Interval Bounds::evaluateExtent(Value array, unsigned axis) {
  auto type = cast<ArrayType>(array.getType());
  if (!ShapedType::isDynamic(type.getShape()[axis]))
    return Expr(type.getShape()[axis]);
  auto joinExtents = [&](ValueRange arrays) {
    Interval extent = getExtent(arrays.front(), axis);
    for (Value other : arrays.drop_front())
      extent = keepSmall(rules.join(extent, getExtent(other, axis)), algebra);
    return extent;
  };
  return TypeSwitch<Operation *, Interval>(getOwningOp(array))
      .Case([&](KernelOp) { return getSymbol(array, axis, kAnyExtent); })
      .Case([&](WorkspaceOp op) { return rules.max(get(op.getExtents()[axis]), Interval()); })
      .Case([&](MatrixOp op) {
        return rules.max(get(axis == 0 ? op.getRows() : op.getColumns()), Interval());
      })
      .Case([&](ViewOp op) { return evaluateViewExtent(op, axis); })
      .Case([&](PickOp op) {
        Interval extent = joinExtents(op.getArrays()), index = get(op.getIndexMutable());
        if (!rules.isAtLeast(index, 0) || !rules.isAtMost(index, op.getArrays().size() - 1))
          extent.lo = 0;
        return extent;
      })
      .Case([&](arith::SelectOp op) { return joinExtents(op->getOperands().drop_front()); })
      .Case<scf::IfOp, scf::ForOp, scf::WhileOp>(
          [&](auto) { return joinExtents(getInputs(array)); })
      .Default(Interval(kAnyExtent));
}

Interval Bounds::evaluateViewExtent(ViewOp view, unsigned axis) {
  ArrayRef<bool> slices = view.getSlices();
  auto bound = view.getBounds().begin();
  Interval result;
  bool mayBeEmpty = false;
  unsigned kept = 0;
  for (unsigned parentAxis : llvm::seq(view.getArray().getType().getRank())) {
    Interval extent = getExtent(view.getArray(), parentAxis);
    if (parentAxis < slices.size()) {
      Interval first = get(*bound++, view);
      if (!slices[parentAxis]) {
        mayBeEmpty |= !rules.isAtLeast(first, 0) || !rules.isAtMost(first, extent.lo - 1);
        continue;
      }
      Interval end = rules.min(get(*bound++, view), extent);
      extent = rules.max(end - rules.max(first, Interval()), Interval());
    }
    if (kept++ == axis)
      result = extent;
  }
  return mayBeEmpty ? Interval(0, result.hi) : result;
}

} // namespace mlir::tile
