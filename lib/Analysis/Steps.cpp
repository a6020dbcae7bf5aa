// How each tile changes from one element to the next. What a loop carries starts as it enters the
// loop, and the walk repeats until no iteration can take more away.

#include "tile/Analysis/Steps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "tile/Analysis/Junction.h"
#include "tile/Analysis/Values.h"
#include "tile/Dialect/Tile/IR/Access.h"

using namespace mlir;
using namespace mlir::tile;

/// Steps and factors below 2^30 have products that fit 64 bits.
static constexpr unsigned kStepBits = 30;
static constexpr unsigned kAllZero = 64;

static bool isSmall(int64_t value) { return llvm::isInt<kStepBits + 1>(value); }
static unsigned countZeros(int64_t value) { return llvm::countr_zero<uint64_t>(value); }

uint32_t Steps::getConstantBits() const {
  uint32_t bits = 0;
  for (auto [bit, step] : llvm::enumerate(steps))
    bits |= step == 0 ? 1U << bit : 0;
  return bits;
}

unsigned Steps::getCommonZeroBits() const {
  unsigned common = zeroBits;
  for (std::optional<int64_t> step : steps)
    common = std::min(common, countZeros(step.value_or(0)));
  return common;
}

void Steps::forget(unsigned bit) {
  zeroBits = std::min(zeroBits, countZeros(std::exchange(steps[bit], std::nullopt).value_or(0)));
}

/// A tile like `like` of which only these bits' steps are known, and are 0.
static Steps constantAlong(const Steps &like, uint32_t bits, unsigned zeroBits) {
  Steps result{{}, std::min(zeroBits, kAllZero)};
  for (size_t bit : llvm::seq(like.steps.size()))
    result.steps.push_back((bits >> bit & 1) != 0 ? std::optional<int64_t>(0) : std::nullopt);
  return result;
}

static Steps add(Steps a, Steps b, int64_t sign) {
  for (unsigned bit : llvm::seq<unsigned>(a.steps.size())) {
    int64_t sum = a.steps[bit].value_or(0) + (sign * b.steps[bit].value_or(0));
    if (a.steps[bit] && b.steps[bit] && isSmall(sum)) {
      a.steps[bit] = sum;
    } else {
      a.forget(bit);
      b.forget(bit);
    }
  }
  a.zeroBits = std::min(a.zeroBits, b.zeroBits);
  return a;
}

static Steps scale(Steps a, int64_t factor) {
  for (unsigned bit : llvm::seq<unsigned>(a.steps.size()))
    if (!isSmall(a.steps[bit].value_or(0) * factor))
      a.forget(bit);
  for (std::optional<int64_t> &step : a.steps)
    step = step ? std::optional(*step * factor) : std::nullopt;
  a.zeroBits = std::min(a.zeroBits + countZeros(factor), kAllZero);
  return a;
}

/// What holds of both, and of a choice between them that is the same along `evenBits`.
static Steps meet(Steps a, Steps b, uint32_t evenBits = ~0U) {
  for (unsigned bit : llvm::seq<unsigned>(a.steps.size()))
    if (a.steps[bit] != b.steps[bit] || (evenBits >> bit & 1) == 0) {
      a.forget(bit);
      b.forget(bit);
    }
  a.zeroBits = std::min(a.zeroBits, b.zeroBits);
  return a;
}

namespace {

/// Bits of the index that move a tile only within an aligned block of 2^log values.
struct Window {
  uint32_t bits = 0;
  unsigned log = 0;

  /// The largest that is no larger than 2^most, and has only `allowed` bits.
  static Window of(const Steps &tile, unsigned most, uint32_t allowed = ~0U) {
    for (unsigned log = std::min({most, tile.zeroBits, kStepBits}); log > 0; --log) {
      uint32_t bits = 0;
      int64_t reach = 0;
      for (auto [bit, step] : llvm::enumerate(tile.steps))
        if (int64_t own = step.value_or(0); countZeros(own) < log) {
          bits |= 1U << bit;
          reach += own > 0 ? own : int64_t{1} << log;
        }
      if (reach >> log == 0 && (bits & ~allowed) == 0)
        return {bits, log};
    }
    return {};
  }

  /// The same, in which `other` is one multiple of the block's size.
  static Window of(const Steps &tile, const Steps &other) {
    return of(tile, other.getCommonZeroBits(), other.getConstantBits());
  }

  /// The result of an op that keeps each element's place in its block, and else is constant along
  /// `evenBits`.
  Steps keep(const Steps &tile, uint32_t evenBits) const {
    Steps result = constantAlong(tile, evenBits, log);
    for (auto [bit, step] : llvm::enumerate(tile.steps))
      if ((bits >> bit & 1) != 0)
        result.steps[bit] = step;
    return result;
  }
};

} // namespace

static Steps rearrange(const Steps &source, const LinearMap &toSource) {
  Steps result{{}, source.zeroBits};
  for (uint32_t column : toSource)
    result.steps.push_back(column == 0 ? 0 : source.steps[llvm::Log2_32(column)]);
  return result;
}

/// With a divisor of 0 or below, neighbours need not have neighbouring remainders.
static bool isPositive(Value tile) {
  tile = findSource(tile);
  if (auto greater = tile.getDefiningOp<arith::MaxSIOp>())
    tile = greater.getRhs();
  APInt constant;
  return matchPattern(tile, m_ConstantInt(&constant)) && constant.isStrictlyPositive();
}

Steps StepAnalysis::get(Value tile) const {
  if (!isa<TensorType>(tile.getType()))
    return {{}, alignment.getZeroBits(tile)};
  if (auto found = known.find(tile); found != known.end())
    return found->second;
  Steps unknown;
  unknown.steps.resize(Layout(getTileShape(tile.getType())).getIndexBits());
  return unknown;
}

Steps StepAnalysis::getGathered(AccessOpInterface access, Value gather) const {
  return rearrange(get(gather), getGatherMap(access));
}

uint32_t StepAnalysis::getRepeats(AccessOpInterface access) const {
  Layout tile(getTileShape(access.getTileType()));
  uint32_t bits = access.getMask() ? get(access.getMask()).getConstantBits()
                                   : llvm::maskTrailingOnes<uint32_t>(tile.getIndexBits());
  for (const AxisIndex &index : getAxisIndices(access)) {
    if (index.kind == AxisIndex::Span)
      bits &= ~tile.getAxisMask(index.tileAxis);
    else if (index.kind == AxisIndex::Gather)
      bits &= getGathered(access, index.value).getConstantBits();
  }
  return bits;
}

/// The rules for elementwise ops on two integers.
Steps StepAnalysis::inferArithmetic(Operation *op) const {
  using namespace arith;
  Steps a = get(op->getOperand(0)), b = get(op->getOperand(1));
  uint32_t even = a.getConstantBits() & b.getConstantBits();
  APInt bits;
  std::optional<int64_t> constant;
  if (matchPattern(op->getOperand(1), m_ConstantInt(&bits)) && isSmall(bits.getSExtValue()))
    constant = bits.getSExtValue();
  bool shifts = constant >= 0 && constant < std::min(kStepBits, bits.getBitWidth());

  if (isa<AddIOp, SubIOp>(op))
    return add(a, b, isa<AddIOp>(op) ? 1 : -1);
  if (isa<MulIOp>(op))
    return constant ? scale(a, *constant)
                    : constantAlong(a, even, a.getCommonZeroBits() + b.getCommonZeroBits());
  if (isa<ShLIOp, ShlOp>(op) && shifts)
    return scale(a, int64_t{1} << constant.value_or(0));
  if (isa<ShRSIOp, ShRUIOp, ShrOp>(op) && shifts)
    return constantAlong(a, even | Window::of(a, constant.value_or(0)).bits, 0);
  if (isa<DivOp, DivUIOp>(op) && isPositive(op->getOperand(1)))
    return constantAlong(a, even | Window::of(a, b).bits, 0);
  if (isa<ModOp, RemUIOp>(op) && isPositive(op->getOperand(1)))
    return Window::of(a, b).keep(a, even);
  if (isa<AndIOp>(op) && constant && bits[0] && bits.getBitWidth() > 1)
    return Window::of(a, bits.countr_one()).keep(a, even);
  if (isa<AndIOp>(op))
    return constantAlong(a, even, std::max(a.getCommonZeroBits(), b.getCommonZeroBits()));
  if (auto compare = dyn_cast<CmpIOp>(op)) {
    using enum CmpIPredicate;
    if (llvm::is_contained({sgt, sle, ugt, ule}, compare.getPredicate()))
      std::swap(a, b);
    // A block must not be larger than half of the type's range.
    if (!llvm::is_contained({eq, ne}, compare.getPredicate()) &&
        getElementTypeOrSelf(compare.getLhs()).getIntOrFloatBitWidth() > kStepBits)
      even |= Window::of(a, b).bits;
  }
  return constantAlong(a, even, 0);
}

Steps StepAnalysis::infer(Operation *op) const {
  Value result = op->getResult(0);
  Steps own = constantAlong(get(result), 0, 0);
  if (SplatElementsAttr splat; matchPattern(result, m_Constant(&splat))) {
    auto integer = dyn_cast<IntegerAttr>(splat.getSplatValue<Attribute>());
    return constantAlong(own, ~0U, integer ? countZeros(integer.getValue().getSExtValue()) : 0);
  }
  if (isa<IotaOp>(op)) {
    for (auto [bit, step] : llvm::enumerate(own.steps))
      step = int64_t{1} << bit;
    own.zeroBits = kAllZero;
    return own;
  }
  if (isa<SplatOp, BroadcastOp, ReshapeOp, PermuteOp>(op))
    return rearrange(get(op->getOperand(0)), getSourceMap(op));
  if (auto load = dyn_cast<LoadOp>(op))
    return constantAlong(own, getRepeats(load), 0);
  if (!op->hasTrait<OpTrait::Elementwise>() || !isMemoryEffectFree(op))
    return own;

  auto getEvenBits = [&](Value input) {
    return isa<TensorType>(input.getType()) ? get(input).getConstantBits() : ~0U;
  };
  if (auto select = dyn_cast<arith::SelectOp>(op))
    return meet(get(select.getTrueValue()), get(select.getFalseValue()),
                getEvenBits(select.getCondition()));
  Type source = getElementTypeOrSelf(op->getOperand(0));
  if (isa<arith::TruncIOp>(op) && getElementTypeOrSelf(result).isInteger(32))
    return get(op->getOperand(0));
  if (isa<arith::ExtSIOp, arith::ExtUIOp>(op) && source.isInteger(32)) {
    Steps narrow = get(op->getOperand(0));
    return Window::of(narrow, kStepBits).keep(narrow, narrow.getConstantBits());
  }
  if (op->getNumOperands() == 2 && source.isInteger() &&
      isa<TensorType>(op->getOperand(0).getType()) && llvm::all_equal(op->getOperandTypes()))
    return inferArithmetic(op);
  uint32_t even = ~0U;
  for (Value input : op->getOperands())
    even &= getEvenBits(input);
  return constantAlong(own, even, 0);
}

bool StepAnalysis::merge(Value value) {
  std::optional<Steps> merged;
  auto found = known.find(value);
  if (found != known.end())
    merged = found->second;
  // What a loop yields is not known yet when the walk first enters it.
  for (Value input : getInputs(value))
    if (known.contains(input))
      merged = merged ? meet(*merged, get(input)) : get(input);
  Steps &entry = known[value];
  Steps before = std::exchange(entry, merged.value_or(entry));
  return before != entry;
}

StepAnalysis::StepAnalysis(Operation *kernel, const Alignment &alignment) : alignment(alignment) {
  auto isTile = [](Value value) { return isa<TensorType>(value.getType()); };
  bool hasChanged = false;
  auto visit = [&](Operation *op, const WalkStage &stage) {
    if (isa<scf::ForOp, scf::WhileOp, scf::IfOp>(op)) {
      ValueRange values = stage.isAfterAllRegions()
                              ? ValueRange(op->getResults())
                              : op->getRegion(stage.getNextRegion()).getArguments();
      for (Value value : llvm::make_filter_range(values, isTile))
        hasChanged |= merge(value);
    } else if (stage.isAfterAllRegions()) {
      for (Value result : llvm::make_filter_range(op->getResults(), isTile))
        known.insert_or_assign(result, op->getNumResults() == 1 ? infer(op) : get(result));
    }
  };
  do {
    hasChanged = false;
    kernel->walk(visit);
  } while (hasChanged);
}
