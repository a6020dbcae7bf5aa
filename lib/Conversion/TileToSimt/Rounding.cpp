// Which products may not become part of a fused multiply-add.
//
// Fusing moves a sum by half a unit in the last place of its product. That matters where a kernel
// counts on two computations of one number to agree, as a softmax does:
//
//     peak = max(x * s)             the product is rounded
//     e = exp(x * s - peak)         fused, the largest exponent is not 0 but that rounding's error
//
// With `x * s` near 1e12 the error is in the thousands, and `e` overflows. The two products may be
// different ops, on different loads and even in different kernels, so they cannot be matched.
// Instead each side is recognised by its use, and all that leads to it is computed as written:
//
//   - the operands of a *choice* between two variables: a maximum, a minimum or a comparison;
//   - the operands of a sum that takes a *peak*, which is anything computed from what was chosen;
//   - the operand of an exponential, whose peak may have come from another kernel.
//
// The *candidates* for a peak stay fused if nothing can compute them again: no peak is stored, and
// peaks meet only the candidates themselves, as in `v = x * s + b; e = exp(v - max(v))`.
//
// The trail ends at matrix products. Going backwards it also ends at reductions and scans, whose
// order of summation is not promised in any case.

#include "Rounding.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "tile/Analysis/Effects.h"
#include "tile/Analysis/Junction.h"
#include "tile/Dialect/Simt/Transforms/Expansions.h"
#include "tile/Dialect/Tile/IR/ExchangeOps.h"
#include "tile/Dialect/Tile/IR/StagingOps.h"
#include "llvm/ADT/SetVector.h"

namespace mlir::tile {
namespace {

bool isFloat(Value value) { return isa<FloatType>(getElementTypeOrSelf(value)); }

bool isRearrangement(Operation *op) {
  return isa_and_present<SplatOp, BroadcastOp, ReshapeOp, PermuteOp, ConvertLayoutOp>(op);
}

Value skipRearrangements(Value value) {
  while (isRearrangement(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

/// Neither a constant nor a scalar argument, which may have been converted.
bool isVariable(Value value) {
  Operation *op = value.getDefiningOp();
  if (!op)
    return !isa<KernelOp>(getOwningOp(value));
  if (isRearrangement(op) || isa<CastOp, arith::TruncFOp, arith::ExtFOp, arith::NegFOp>(op))
    return isVariable(op->getOperand(0));
  return !matchPattern(value, m_Constant());
}

bool isExponential(Operation *op) {
  return isa_and_present<math::ExpOp, math::Exp2Op, math::ExpM1Op, math::SinhOp, math::CoshOp,
                         math::PowFOp>(op);
}

bool isExtremum(Operation *op) {
  return isa_and_present<arith::MaximumFOp, arith::MinimumFOp, arith::MaxNumFOp, arith::MinNumFOp>(
      op);
}

/// A clamp or a test against a fixed limit does not count: no second computation stands behind it.
bool isChoice(Operation *op) {
  return (isExtremum(op) || isa_and_present<arith::CmpFOp>(op)) &&
         llvm::all_of(op->getOperands(), isVariable);
}

/// Whether the value is one of its inputs, with no arithmetic.
bool isPassedOn(Value value) {
  Operation *op = value.getDefiningOp();
  return isRearrangement(op) || isExtremum(op) || isa_and_present<arith::SelectOp, SpliceOp>(op) ||
         findJunction(value);
}

class RoundingAnalysis {
public:
  explicit RoundingAnalysis(KernelOp kernel) {
    kernel.walk([&](Block *block) { linkValues(block->getArguments()); });
    kernel.walk([&](Operation *op) {
      if (!isa<DotOp, MmaOp>(op)) {
        linkValues(op->getResults());
        linkMemory(op);
      }
      findChoice(op);
    });
    close(peaks, dependents, [](Value, Value to) { return !isExponential(to.getDefiningOp()); });
    close(candidates, inputs, [](Value from, Value) { return isPassedOn(from); });

    bool mayRecompute = false;
    kernel.walk([&](Operation *op) {
      mayRecompute |= letsPeakMeetOther(op);
      findRoots(op);
    });
    close(exact, inputs, [&](Value from, Value) {
      return !isa_and_present<ReduceOp, ScanOp>(from.getDefiningOp()) &&
             (mayRecompute || !candidates.contains(from));
    });
  }

  bool isExact(Value value) const { return exact.contains(value); }

private:
  using Edges = DenseMap<Value, SmallVector<Value, 2>>;

  static void close(SetVector<Value> &values, const Edges &edges,
                    function_ref<bool(Value from, Value to)> follows) {
    for (size_t next = 0; next < values.size(); ++next)
      for (Value to : edges.lookup(values[next]))
        if (follows(values[next], to))
          values.insert(to);
  }

  void link(Value input, Value value) {
    inputs[value].push_back(input);
    dependents[input].push_back(value);
  }

  void linkValues(ValueRange values) {
    for (Value value : llvm::make_filter_range(values, isFloat))
      for (Value input : getInputs(value))
        if (isFloat(input))
          link(input, value);
  }

  /// An array stands for all that is stored in it.
  void linkMemory(Operation *op) {
    for (MemoryUse use : getMemoryUses(op)) {
      if (use.writes)
        for (Value stored : llvm::make_filter_range(op->getOperands(), isFloat))
          link(stored, use.root);
      else
        for (Value loaded : llvm::make_filter_range(op->getResults(), isFloat))
          link(use.root, loaded);
    }
  }

  void findChoice(Operation *op) {
    auto select = dyn_cast<arith::SelectOp>(op);
    if (isChoice(select ? select.getCondition().getDefiningOp() : op) &&
        isFloat(op->getResult(0))) {
      candidates.insert_range(op->getOperands().take_back(2));
      peaks.insert(op->getResult(0));
    }
    auto atomic = dyn_cast<AtomicOp>(op);
    if (atomic && isFloat(atomic.getValue()) &&
        llvm::is_contained({AtomicKind::Max, AtomicKind::Min}, atomic.getKind()))
      peaks.insert(atomic.getValue());
  }

  bool isPeak(Value value) const { return peaks.contains(value); }

  /// Whether `op` may bring a peak together with a second computation of a candidate.
  bool letsPeakMeetOther(Operation *op) const {
    if (llvm::none_of(op->getOperands(), [&](Value value) { return isPeak(value); }))
      return false;
    if (llvm::any_of(getMemoryUses(op), [](MemoryUse use) { return use.writes; }))
      return true;
    return isa<arith::AddFOp, arith::SubFOp, arith::CmpFOp>(op) &&
           llvm::any_of(op->getOperands(), [&](Value value) {
             return isVariable(value) && !isPeak(value) &&
                    !candidates.contains(skipRearrangements(value));
           });
  }

  void findRoots(Operation *op) {
    bool takesPeak = isa<arith::AddFOp, arith::SubFOp>(op) && isPeak(op->getResult(0));
    if (isExponential(op) || takesPeak || isChoice(op))
      exact.insert_range(op->getOperands());
    else if (auto atomic = dyn_cast<AtomicOp>(op); atomic && isPeak(atomic.getValue()))
      exact.insert(atomic.getValue());
  }

  /// Between floats and arrays, one step at a time.
  Edges inputs, dependents;
  SetVector<Value> candidates, peaks, exact;
};

} // namespace

void markRoundedProducts(KernelOp kernel) {
  std::optional<RoundingAnalysis> analysis;
  if (kernel.getFma().value_or(true))
    analysis.emplace(kernel);
  kernel.walk([&](Operation *op) {
    auto product = dyn_cast<arith::MulFOp>(op);
    if (analysis ? product && analysis->isExact(product) : product || isa<math::ExpOp>(op))
      op->setAttr(simt::kRoundedAttr, UnitAttr::get(kernel.getContext()));
  });
}

} // namespace mlir::tile
