// The parts of `--tile-select-index-width`. Internal.

#ifndef TILE_LIB_DIALECT_TILE_TRANSFORMS_INDEXWIDTH_INDEXWIDTH_H
#define TILE_LIB_DIALECT_TILE_TRANSFORMS_INDEXWIDTH_INDEXWIDTH_H

#include "tile/Analysis/Bounds.h"
#include "llvm/ADT/SetVector.h"

namespace mlir::tile {

inline bool isWideInteger(Value value) { return getIntegerWidth(value.getType()) == 64; }

/// Stamps the accesses whose offsets fit `bits`. Global arrays get a guard, and only if `mayGuard`.
void selectOffsetWidth(KernelOp kernel, unsigned bits, bool mayGuard);

/// Has the launcher check what `bounds` has assumed.
void guardAssumptions(KernelOp kernel, const Bounds &bounds);

/// Chooses the `i64` values of a program that become `i32`.
class Narrowing {
public:
  Narrowing(KernelOp kernel, Bounds &bounds);

  bool isNarrowed(Value value) const { return narrowed.contains(value); }
  /// Changes the IR, after which the bounds are stale.
  void apply();

private:
  void chooseForOp(Operation *op);
  void chooseForLoop(scf::ForOp loop);
  void keepHighBits();
  arith::IntegerOverflowFlags proveNoWrap(Operation *op);
  bool isNarrow(OpOperand &use) { return bounds.isNarrow(bounds.get(use)); }

  Operation *program;
  Bounds &bounds;
  SetVector<Value> narrowed;
  /// Every use of an `i64`, and those that read only its low half.
  SmallVector<OpOperand *> uses;
  DenseSet<OpOperand *> narrowUses;
  SmallVector<std::pair<Operation *, arith::IntegerOverflowFlags>> flags;
};

/// Moves divisors, and divisions, that are the same throughout the launch to the prologue.
void hoistDivisors(KernelOp kernel);

/// Chooses cheaper forms of the divisions and shifts of a program.
class DivisionRewrites {
public:
  DivisionRewrites(KernelOp kernel, Bounds &bounds);

  /// Works on the ops as they are now, narrowed or not.
  void apply();

private:
  enum class Form : uint8_t { ByShift, ByMultiplication, Unsigned, PlainShift };
  struct Rewrite {
    Operation *op;
    Form form;
    /// The scalar that the second operand holds, and the most that it can be.
    Value scalar;
    int64_t most;
  };

  Operation *program;
  SmallVector<Rewrite> rewrites;
};

/// Says, in remarks, where the 64-bit values that lead to `roots` come from.
void explainWideValues(ArrayRef<Value> roots, Bounds &bounds, const Narrowing &narrowing);

/// Warns of arithmetic below 64 bits that may wrap and leads to an index.
void warnOfWrappingIndices(KernelOp kernel);

} // namespace mlir::tile

#endif // TILE_LIB_DIALECT_TILE_TRANSFORMS_INDEXWIDTH_INDEXWIDTH_H
