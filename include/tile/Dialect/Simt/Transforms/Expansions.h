// Expands the language's arithmetic and atomics into what every chip has. Internal.

#ifndef TILE_DIALECT_SIMT_TRANSFORMS_EXPANSIONS_H
#define TILE_DIALECT_SIMT_TRANSFORMS_EXPANSIONS_H

#include "tile/Dialect/Simt/Transforms/ScalarBuilder.h"

namespace mlir::tile::simt {

/// On an `arith.mulf`: it is not to be fused. On a `math.exp`: it has the library's bits.
inline constexpr llvm::StringLiteral kRoundedAttr = "simt.rounded";

/// An addend this large absorbs any subnormal `f32`, and cancels only to zero or to a normal
/// number, so the sum is the same on a chip that flushes.
inline constexpr float kLeastSafeAddend = 0x1p-100F;

/// A chip's instructions that convert two 8-bit floats at once.
struct Fp8Instructions {
  /// From two `f32`s to a `vector<2xi8>`, rounding to nearest even and saturating.
  Value (*narrow)(ScalarBuilder &builder, Value first, Value second, Type fp8);
  /// From a `vector<2xi8>` to a vector of `f16` or `f32`.
  Value (*widen)(ScalarBuilder &builder, Value pair, Type fp8);
};

// Each of these rewrites the ops under `root`, which hold no tensors, and may create ops that a
// later one expands.

/// Branches that each compute a part of a tile, since registers would not hold all their operands.
using Pieces = SetVector<Operation *>;

/// Computes a tile's precise `exp` from the chip's `exp2`, behind one test of their range.
void expandExponentials(Operation *root, Pieces &pieces);

/// Fuses each product whose only use is a sum, unless it has `kRoundedAttr`. The choice is made
/// here, and LLVM makes no other, so a thread cannot use a product unrounded that it also hands to
/// another thread rounded.
void fuseMultiplyAdds(Operation *root);

/// Computes in `f32` what chips cannot compute in a narrower float type, and spells the `math` ops
/// that the vendors' libraries lack with ones that they have.
void legalizeFloatOps(Operation *root);

/// Lets neighbouring `f32` divisions by one value share its reciprocal, and with `byAnyValues` the
/// others share one branch. They still round correctly; the latter needs NVIDIA's reciprocal.
void expandDivisions(Operation *root, bool byAnyValues, Pieces &pieces);

/// Reorders the arithmetic around these branches, so that one piece ends before the next starts.
void orderByPiece(Pieces pieces);

/// Expands divisions and shifts of integers so that they are defined for every input.
void expandIntegerOps(Operation *root);

/// Converts bytes, and masked fields of words, to floats by one addition.
void convertSmallIntegers(Operation *root);

/// Uses packed 16-bit arithmetic for neighbours in a word, where it gives the same bits.
void computeInPairs(Operation *root);

/// Expands conversions to and from floats. `hardware` may be null.
void expandCasts(Operation *root, const Fp8Instructions *hardware);

/// Lets conversions take neighbouring elements from a word, and put them in one, together.
void keepPairsPacked(Operation *root);

/// Rounds neighbouring elements of a word to 16-bit floats together. NVIDIA's back end finds these.
void narrowInPairs(Operation *root);

/// Leaves `add` as the only atomic on floats, and only where flushing subnormals cannot change it.
void expandFloatAtomics(Operation *root);

} // namespace mlir::tile::simt

#endif // TILE_DIALECT_SIMT_TRANSFORMS_EXPANSIONS_H
