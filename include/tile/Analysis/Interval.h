// Interval arithmetic with symbolic ends. No IR. Internal.

#ifndef TILE_ANALYSIS_INTERVAL_H
#define TILE_ANALYSIS_INTERVAL_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "tile/Analysis/Symbolic.h"

namespace mlir::tile {

/// The integers from `lo` to `hi`. For a value that is never computed, `lo` may exceed `hi`.
struct Interval {
  Expr lo, hi;

  Interval(const Expr &point = 0) : lo(point), hi(point) {}
  Interval(Expr lo, Expr hi) : lo(std::move(lo)), hi(std::move(hi)) {}
  Interval(Range range) : lo(range.lo), hi(range.hi) {}

  bool isPoint() const { return lo == hi; }

  friend Interval operator-(const Interval &a) { return {-a.hi, -a.lo}; }
  friend Interval operator+(const Interval &a, const Interval &b) {
    return {a.lo + b.lo, a.hi + b.hi};
  }
  friend Interval operator-(const Interval &a, const Interval &b) { return a + -b; }
  friend llvm::raw_ostream &operator<<(llvm::raw_ostream &out, const Interval &a) {
    return a.isPoint() ? out << a.lo : out << '[' << a.lo << ", " << a.hi << ']';
  }
};

/// Each rule bounds the result of an operation as it is before it wraps. The machine's result is in
/// that interval if the interval fits its type.
class IntervalRules {
public:
  explicit IntervalRules(Algebra &algebra) : algebra(algebra) {}

  bool isAtLeast(const Interval &a, const Expr &bound) const {
    return algebra.proveOrdered(bound, a.lo);
  }
  bool isAtMost(const Interval &a, const Expr &bound) const {
    return algebra.proveOrdered(a.hi, bound);
  }
  bool fits(const Interval &a, unsigned bits) const;
  Range getRange(const Interval &a) const;

  /// Holds both.
  Interval join(const Interval &a, const Interval &b) const;
  /// The bits of `a`, read as an unsigned number.
  Interval asUnsigned(const Interval &a, unsigned bits) const;

  Interval mul(const Interval &a, const Interval &b) const;
  Interval min(const Interval &a, const Interval &b) const;
  Interval max(const Interval &a, const Interval &b) const;
  Interval abs(const Interval &a) const;

  /// A zero divisor gives 0. `mod` goes with `floorDiv`, and `rem` with `truncDiv`.
  Interval floorDiv(const Interval &a, const Interval &b) const;
  Interval ceilDiv(const Interval &a, const Interval &b) const;
  Interval truncDiv(const Interval &a, const Interval &b) const;
  Interval mod(const Interval &a, const Interval &b) const;
  Interval rem(const Interval &a, const Interval &b) const;

  /// A count outside [0, bits) shifts every bit out.
  Interval shiftLeft(const Interval &a, const Interval &count, unsigned bits) const;
  Interval shiftRight(const Interval &a, const Interval &count, unsigned bits) const;

  Interval bitAnd(const Interval &a, const Interval &b) const;
  /// Holds the inclusive and the exclusive or.
  Interval bitOr(const Interval &a, const Interval &b) const;

  /// The outcome of a comparison, if it is the same throughout.
  std::optional<bool> decide(arith::CmpIPredicate predicate, const Interval &a,
                             const Interval &b) const;
  /// The least that b - a can be where the comparison holds, if it puts them in that order.
  std::optional<int> getGap(arith::CmpIPredicate predicate, const Interval &a,
                            const Interval &b) const;
  /// What is left of `a` where the comparison holds.
  Interval constrain(arith::CmpIPredicate predicate, const Interval &a, const Interval &b) const;

private:
  Interval getSpread(const Interval &a) const;
  Range getBitRange(const Interval &a, const Interval &b) const;

  Algebra &algebra;
};

/// The predicate that says the same of the operands in the other order.
arith::CmpIPredicate swapOperands(arith::CmpIPredicate predicate);

} // namespace mlir::tile

#endif // TILE_ANALYSIS_INTERVAL_H
