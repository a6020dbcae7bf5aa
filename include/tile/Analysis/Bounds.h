// Bounds on every integer of a kernel, in terms of what the launcher knows. Internal.
//
//     %n = tile.dim %x, 0                           x.shape[0]
//     %tiles = tile.cdiv %n, %c64                   (x.shape[0] + 63) // 64, below called T
//     tile.grid (%i) in (%tiles) {                  [0, T - 1]
//       %start = arith.muli %i, %c64                [0, 64 * T - 64]
//       %far = arith.muli %start, %pitch            may wrap, so any i64
//       %id = tile.load %ids[%i] ... -> i32         [-2^31, 2^31 - 1]
//       %row = tile.mod (extended %id), %n          [0, x.shape[0] - 1]
//
// The symbols are extents, scalar arguments, and prologue values that have no exact expression. The
// facts about them are the kernel's requirements and guards, and that the grid is not empty. Here
// `%start` is proven below the extent; given `x.shape[0] % 64 == 0`, so is `%start + 63`.
//
// An interval holds the signed value of every element of a tile, whenever the tile is computed. A
// value that may wrap gets the whole of its type, so nothing rests on an overflow not happening.
//
// A client may let the analysis *assume* that a value fits the narrow width. If the client allows
// it for `%far`, that gets [min(0, M), max(0, M)] with M = (64 * T - 64) * pitch, and the client is
// handed the conditions -2^31 <= M and M < 2^31, which it must have the launcher check. Nothing is
// assumed that ordinary sizes would break, such as that `%id * %pitch` is narrow.
//
// Each value is visited at most twice, and expressions and proofs are bounded in size. The price is
// that two values in the body are related only through the symbols: `%i - %i` is not known to be 0.

#ifndef TILE_ANALYSIS_BOUNDS_H
#define TILE_ANALYSIS_BOUNDS_H

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Analysis/Interval.h"
#include "tile/Dialect/Tile/IR/TileOps.h"

namespace mlir::tile {

/// The width of an integer or of a tile's integers, or 0 for any other type.
unsigned getIntegerWidth(Type type);

/// The `tile.grid` or `tile.launch` that ends a kernel.
Operation *getProgramOp(KernelOp kernel);

/// What messages call a kernel argument.
std::string getArgumentName(BlockArgument argument);

/// The results of arithmetic below 64 bits that may wrap, and that an index depends on.
SmallVector<Value> findWrappingIndices(KernelOp kernel);

class Bounds {
public:
  /// What a symbol stands for: a prologue integer, or an extent of an array argument.
  struct Source {
    Value value;
    std::optional<unsigned> axis;
  };

  /// The launcher must check that `margin` is not negative, for the sake of `value`.
  struct Condition {
    Expr margin;
    Value value;
  };

  /// An `i64` for which `mayAssume` holds may be assumed to fit `narrowBits`.
  explicit Bounds(KernelOp kernel, unsigned narrowBits = 32,
                  std::function<bool(Value)> mayAssume = nullptr);

  Interval get(Value value);
  /// The same, within the branches that hold `user`.
  Interval get(Value value, Operation *user);
  Interval get(OpOperand &use) { return get(use.get(), use.getOwner()); }
  Interval getExtent(Value array, unsigned axis);
  /// The outcome of a comparison that always has the same one.
  std::optional<bool> decide(Value condition);

  bool isNarrow(const Interval &interval) const { return rules.fits(interval, narrowBits); }
  unsigned getNarrowBits() const { return narrowBits; }
  /// Whether the exact result of the arithmetic that gives `value` may not fit its type.
  bool mayWrap(Value value) const { return wrapping.contains(value); }

  const IntervalRules &getRules() const { return rules; }
  ArrayRef<Condition> getConditions() const { return conditions; }
  Source getSource(const Atom *symbol) const { return sources.at(symbol); }

private:
  struct Comparison {
    arith::CmpIPredicate predicate;
    Value lhs, rhs;
  };
  struct Flow;
  class FlowTracer;

  // Symbols and facts (BoundsFacts.cpp).
  static SmallVector<Comparison> getComparisons(Value condition, bool holds);
  Expr getSymbol(Value value, std::optional<unsigned> axis, Range range);
  void learnRequirements();
  void learnEquality(const Comparison &equality);
  void learnDivisibility(const Comparison &equality);
  void learnOrder(const Comparison &comparison);
  void learnGridIsNotEmpty();
  void recordBranch(scf::IfOp branch);
  Interval constrain(Value value, Interval interval, ArrayRef<Comparison> comparisons);
  bool assumeWithin(Value value, const Interval &interval, Range range);
  void dropImpliedConditions(Algebra::Facts unassumed);

  // Values (Bounds.cpp).
  void visit(Operation *op);
  Interval update(Value value);
  Interval settle(Value value, Interval exact);
  Interval evaluate(Value value);
  std::optional<Interval> evaluateArithmetic(Operation *op);
  Interval evaluateExtent(Value array, unsigned axis);
  Interval evaluateViewExtent(ViewOp view, unsigned axis);

  // Loops and combiners (BoundsCarried.cpp).
  Interval getCounter(scf::ForOp loop);
  Expr getMaxIterations(scf::ForOp loop);
  Interval evaluateFor(scf::ForOp loop, Value value);
  Interval evaluateWhile(scf::WhileOp loop, Value value);
  Interval evaluateCombined(Operation *op, Value value);

  KernelOp kernel;
  unsigned narrowBits;
  std::function<bool(Value)> mayAssume;
  Algebra algebra;
  IntervalRules rules{algebra};

  DenseMap<Value, Interval> intervals;
  DenseMap<std::pair<Value, unsigned>, Interval> extents;
  DenseSet<Value> wrapping;
  /// What holds of a value, on the left, throughout a branch.
  DenseMap<std::pair<Region *, Value>, SmallVector<Comparison, 1>> branchFacts;

  DenseMap<std::pair<Value, unsigned>, Expr> symbols;
  DenseMap<const Atom *, Source> sources;
  /// What the requirements make of a symbol: another one, a constant, or a multiple of a quotient.
  DenseMap<const Atom *, Expr> replacements;
  /// Prologue values that follow from `tile.cap`, which is known too late for a guard.
  DenseSet<Value> lateValues;
  SmallVector<Condition, 0> conditions;

  bool inProgram = false;
  /// How far a question about a value that has not been visited has recursed.
  unsigned depth = 0;
  static constexpr unsigned kMaxDepth = 48;
};

} // namespace mlir::tile

#endif // TILE_ANALYSIS_BOUNDS_H
