// Interval arithmetic with symbolic ends.

#include "tile/Analysis/Interval.h"

namespace mlir::tile {

using Predicate = arith::CmpIPredicate;

static Wide getPowerOfTwo(Wide exponent) { return Wide{1} << static_cast<int>(exponent); }

bool IntervalRules::fits(const Interval &a, unsigned bits) const {
  Range type = Range::ofSigned(bits);
  return isAtLeast(a, type.lo) && isAtMost(a, type.hi);
}

Range IntervalRules::getRange(const Interval &a) const {
  return {algebra.getRange(a.lo).lo, algebra.getRange(a.hi).hi};
}

Interval IntervalRules::join(const Interval &a, const Interval &b) const {
  return {algebra.min(a.lo, b.lo), algebra.max(a.hi, b.hi)};
}

Interval IntervalRules::asUnsigned(const Interval &a, unsigned bits) const {
  if (isAtLeast(a, 0))
    return a;
  return isAtMost(a, -1) ? a + Expr(getPowerOfTwo(bits)) : Interval(0, getPowerOfTwo(bits) - 1);
}

Interval IntervalRules::mul(const Interval &a, const Interval &b) const {
  if (a.isPoint() && b.isPoint())
    return algebra.mul(a.lo, b.lo);
  bool aIsNatural = isAtLeast(a, 0), bIsNatural = isAtLeast(b, 0);
  if (aIsNatural && bIsNatural)
    return {algebra.mul(a.lo, b.lo), algebra.mul(a.hi, b.hi)};
  if (bIsNatural)
    return mul(b, a);
  Interval low(algebra.mul(a.lo, b.lo), algebra.mul(a.lo, b.hi));
  Interval high(algebra.mul(a.hi, b.lo), algebra.mul(a.hi, b.hi));
  if (aIsNatural)
    return join(low, high);
  return join(join(low.lo, low.hi), join(high.lo, high.hi));
}

Interval IntervalRules::min(const Interval &a, const Interval &b) const {
  return {algebra.min(a.lo, b.lo), algebra.min(a.hi, b.hi)};
}

Interval IntervalRules::max(const Interval &a, const Interval &b) const {
  return {algebra.max(a.lo, b.lo), algebra.max(a.hi, b.hi)};
}

Interval IntervalRules::abs(const Interval &a) const {
  return {algebra.max(algebra.max(a.lo, -a.hi), 0), algebra.max(-a.lo, a.hi)};
}

/// From minus to plus the largest magnitude in `a`.
Interval IntervalRules::getSpread(const Interval &a) const {
  Expr most = algebra.max(-a.lo, a.hi);
  return {-most, most};
}

Interval IntervalRules::floorDiv(const Interval &a, const Interval &b) const {
  if (!isAtLeast(b, 0))
    return isAtMost(b, 0) ? floorDiv(-a, -b) : getSpread(a);
  Expr least = algebra.max(b.lo, 1), most = algebra.max(b.hi, 1);
  // The largest divisor takes a dividend nearest to zero.
  auto divide = [&](const Expr &end) -> Interval {
    Expr far = algebra.div(end, least), near = algebra.div(end, most);
    return algebra.proveOrdered(0, end) ? Interval(near, far) : join(near, far);
  };
  Interval quotient(divide(a.lo).lo, divide(a.hi).hi);
  return isAtLeast(b, 1) ? quotient : join(quotient, Interval());
}

Interval IntervalRules::ceilDiv(const Interval &a, const Interval &b) const {
  if (!isAtLeast(b, 1))
    return -floorDiv(-a, b);
  Interval quotient = floorDiv(a - Expr(1), b) + Expr(1);
  return isAtLeast(a, 0) ? max(quotient, Interval()) : quotient;
}

Interval IntervalRules::truncDiv(const Interval &a, const Interval &b) const {
  Interval down = floorDiv(a, b);
  return isAtLeast(a, 0) && isAtLeast(b, 0) ? down : join(down, ceilDiv(a, b));
}

Interval IntervalRules::mod(const Interval &a, const Interval &b) const {
  Interval rest(algebra.min(b.lo + 1, 0), algebra.max(b.hi - 1, 0));
  if (isAtLeast(a, 0))
    rest.hi = algebra.min(rest.hi, a.hi);
  return rest;
}

Interval IntervalRules::rem(const Interval &a, const Interval &b) const {
  Expr most = algebra.max(getSpread(b).hi - 1, 0);
  return {algebra.max(-most, algebra.min(a.lo, 0)), algebra.min(most, algebra.max(a.hi, 0))};
}

Interval IntervalRules::shiftLeft(const Interval &a, const Interval &count, unsigned bits) const {
  Range counts = getRange(count), valid{0, bits - 1};
  if (!valid.contains(counts.lo) || !valid.contains(counts.hi))
    return Range();
  return mul(a, {getPowerOfTwo(counts.lo), getPowerOfTwo(counts.hi)});
}

Interval IntervalRules::shiftRight(const Interval &a, const Interval &count, unsigned bits) const {
  Range counts = getRange(count);
  Wide least = std::clamp<Wide>(counts.lo, 0, bits);
  Wide most = counts.lo < 0 ? bits : std::clamp<Wide>(counts.hi, 0, bits);
  return floorDiv(a, {getPowerOfTwo(least), getPowerOfTwo(most)});
}

/// The narrowest signed type that holds both, and therefore any mixture of their bits.
Range IntervalRules::getBitRange(const Interval &a, const Interval &b) const {
  Range x = getRange(a), y = getRange(b);
  for (unsigned bits = 1; bits <= 64; ++bits)
    if (Range type = Range::ofSigned(bits);
        type.lo <= std::min(x.lo, y.lo) && std::max(x.hi, y.hi) <= type.hi)
      return type;
  return Range::ofSigned(64);
}

Interval IntervalRules::bitAnd(const Interval &a, const Interval &b) const {
  bool aIsNatural = isAtLeast(a, 0), bIsNatural = isAtLeast(b, 0);
  if (aIsNatural && bIsNatural)
    return {0, algebra.min(a.hi, b.hi)};
  if (aIsNatural || bIsNatural)
    return {0, aIsNatural ? a.hi : b.hi};
  return getBitRange(a, b);
}

Interval IntervalRules::bitOr(const Interval &a, const Interval &b) const {
  Range bits = getBitRange(a, b);
  if (isAtLeast(a, 0) && isAtLeast(b, 0))
    return {0, algebra.min(a.hi + b.hi, bits.hi)};
  return bits;
}

Predicate swapOperands(Predicate predicate) {
  static constexpr std::pair<Predicate, Predicate> kMirrors[] = {{Predicate::slt, Predicate::sgt},
                                                                 {Predicate::sle, Predicate::sge},
                                                                 {Predicate::ult, Predicate::ugt},
                                                                 {Predicate::ule, Predicate::uge}};
  for (auto [less, greater] : kMirrors)
    if (predicate == less || predicate == greater)
      return predicate == less ? greater : less;
  return predicate;
}

std::optional<int> IntervalRules::getGap(Predicate predicate, const Interval &a,
                                         const Interval &b) const {
  switch (predicate) {
  case Predicate::slt:
    return 1;
  case Predicate::sle:
  case Predicate::eq:
    return 0;
  case Predicate::ne:
    return isAtMost(a, b.lo) ? std::optional(1) : std::nullopt;
  case Predicate::ult:
  case Predicate::ule:
    return isAtLeast(b, 0) ? std::optional<int>(predicate == Predicate::ult) : std::nullopt;
  default:
    return std::nullopt;
  }
}

Interval IntervalRules::constrain(Predicate predicate, const Interval &a, const Interval &b) const {
  Interval rest = a;
  if (std::optional<int> gap = getGap(predicate, a, b)) {
    rest.hi = algebra.min(a.hi, b.hi - *gap);
    if (predicate == Predicate::ult || predicate == Predicate::ule)
      rest.lo = algebra.max(a.lo, 0);
  }
  if (std::optional<int> gap = getGap(swapOperands(predicate), b, a))
    rest.lo = algebra.max(a.lo, b.lo + *gap);
  return rest;
}

std::optional<bool> IntervalRules::decide(Predicate predicate, const Interval &a,
                                          const Interval &b) const {
  // A comparison fails throughout if the order that it implies is impossible.
  auto refutes = [&](Predicate tested) {
    std::optional<int> up = getGap(tested, a, b), down = getGap(swapOperands(tested), b, a);
    return (up && isAtLeast(a, b.hi - *up + 1)) || (down && isAtLeast(b, a.hi - *down + 1));
  };
  if (refutes(predicate))
    return false;
  return refutes(arith::invertPredicate(predicate)) ? std::optional(true) : std::nullopt;
}

} // namespace mlir::tile
