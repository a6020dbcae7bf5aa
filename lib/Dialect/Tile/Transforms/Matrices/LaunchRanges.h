// Has the launcher work out the least and the greatest value of a program's integers.
//
// `Bounds` does that symbolically, and must give up where signs are unknown or expressions grow.
// With a call's own numbers, plain intervals follow even the division by a band's height that tiled
// products use to order their programs.

#ifndef TILE_LIB_DIALECT_TILE_TRANSFORMS_MATRICES_LAUNCHRANGES_H
#define TILE_LIB_DIALECT_TILE_TRANSFORMS_MATRICES_LAUNCHRANGES_H

#include "Polynomial.h"
#include "tile/Dialect/Tile/Transforms/TileBuilder.h"

namespace mlir::tile {

/// Prologue values. The ends mean nothing unless `isKnown`.
struct LaunchRange {
  Value lo, hi, isKnown;
};

/// Builds at the end of the prologue.
class LaunchRanges : public TileBuilder {
public:
  LaunchRanges(KernelOp kernel, Expander &expander);

  /// For a polynomial without coordinates.
  LaunchRange get(const Polynomial &polynomial);
  /// The value of one that has only invariants.
  Value evaluate(const Polynomial &polynomial);
  /// Builds the value of one without coordinates at `b`, where its atoms are defined.
  Value evaluate(const Polynomial &polynomial, IntegerBuilder &b);

  LaunchRange point(Value value) { return {value, value, truth(true)}; }
  LaunchRange sum(const LaunchRange &a, const LaunchRange &b);
  /// A factor of 0 makes any range known.
  LaunchRange scale(const LaunchRange &range, Value factor);

  Value truth(bool value) { return constant(value ? 1 : 0, getI1Type()); }
  Value all(ArrayRef<Value> conditions);
  Value any(ArrayRef<Value> conditions);
  Value isAtMost(Value a, Value b) { return compare(arith::CmpIPredicate::sle, a, b); }
  Value isAtMost(const LaunchRange &range, Value limit);
  Value isAtLeast(const LaunchRange &range, int64_t limit);

private:
  Value hoist(const Factor &invariant);
  LaunchRange get(const Factor &factor);
  LaunchRange infer(Value value);

  Expander &expander;
  DenseMap<size_t, LaunchRange> ranges;
};

} // namespace mlir::tile

#endif // TILE_LIB_DIALECT_TILE_TRANSFORMS_MATRICES_LAUNCHRANGES_H
