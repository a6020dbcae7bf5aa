// How a matrix product is spread over threads. Internal.

#ifndef TILE_PLANNING_PRODUCT_H
#define TILE_PLANNING_PRODUCT_H

#include "tile/Analysis/Machine.h"
#include "tile/Dialect/Tile/IR/TileOps.h"

namespace mlir::tile {

/// The operands of a product, numbered like the accumulator's axis that each shares.
enum Side : uint8_t { kLeft, kRight };

/// The axis that the product sums over.
inline unsigned getDepthAxis(Side side) { return 1 - side; }

/// The longest run of fp8 products that may use the hardware's narrower sum.
inline constexpr int64_t kMaxFp8Run = 128;

/// The least depth that one iteration of a product without matrix units takes.
inline constexpr int64_t kScalarDepth = 4;

struct ProductShape {
  int64_t m, n, k;
};

struct ProductPlan {
  /// Without an instruction, each thread multiplies and adds.
  std::optional<MatrixInstruction> instruction;
  Layout accumulator;

  bool isGrouped() const { return instruction && instruction->grouped; }

  bool usesTensorMemory() const { return instruction && instruction->usesTensorMemory; }

  /// The layout in which a thread needs an operand that is `depth` deep, or `runs` of its scales.
  Layout getOperandLayout(Side side, int64_t depth) const;
  Layout getScaleLayout(Side side, int64_t runs) const;
  /// How the CTAs share out the operand's buffer.
  LinearMap getBufferCtas(Side side, int64_t depth) const;
};

struct ProductOptions {
  bool allowGrouped = true;
  /// Keeps each row within one warp, so that the result can feed another product from registers.
  bool wholeRows = false;
  /// Prefers depth, for operands that are narrower in memory than the instruction's.
  bool deepest = false;
  /// Whether the products in tensor memory are those of a pair of CTAs. All of a kernel's agree.
  bool paired = false;
  /// Plans for the transpose of a `tile.dot`, in which its operands change sides.
  bool transposed = false;
  /// For each side, whether its buffer has neighbours along the rows or columns of the result.
  std::array<bool, 2> runsAcross = {false, true};
};

/// Whether an operand is of an 8-bit type that is only for storage, and so has to be widened.
bool hasStorageOperand(DotOp dot);

/// The shared memory that operands may take. A fifth, or 32 KiB, is left for collectives.
int64_t getOperandBudget(KernelOp kernel);

/// The least depth from the product's own on that its instructions divide.
int64_t getWholeDepth(DotOp dot, const Machine &machine);

/// Picks the best instruction for `input` that fits the shape and divides its depth, if any does.
ProductPlan planProduct(ProductShape shape, MatrixInput input, const Machine &machine,
                        ProductOptions options);

/// The same for a `tile.dot`, whose operands may be widened for an instruction.
ProductPlan planProduct(DotOp dot, const Machine &machine, ProductOptions options);

/// Whether a thread has the registers for a grouped instruction and all of its left operand. The
/// assembler cannot spill either while the product runs.
bool canHoldLeftOperand(DotOp dot, const ProductPlan &plan, const Machine &machine);

/// The instruction that has been chosen for a product, if it has one.
std::optional<MatrixInstruction> findInstruction(Operation *product, const Chip &chip);

/// The plan of a `tile.dot` or `tile.mma` whose instruction and layouts have been chosen.
ProductPlan getProductPlan(Operation *product, const Chip &chip);

/// Whether its operands are laid out as that plan needs them.
bool hasProductLayouts(Operation *product);

} // namespace mlir::tile

#endif // TILE_PLANNING_PRODUCT_H
