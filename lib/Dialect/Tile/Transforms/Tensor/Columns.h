// Shares out the columns of tensor memory among a kernel's products.

#ifndef TILE_LIB_DIALECT_TILE_TRANSFORMS_TENSOR_COLUMNS_H
#define TILE_LIB_DIALECT_TILE_TRANSFORMS_TENSOR_COLUMNS_H

#include "tile/Planning/TensorMemory.h"

namespace mlir::tile {

/// Sums get columns of their own while there are any, and then take turns with others of their
/// shape. All operands from registers share two areas.
class Columns {
public:
  explicit Columns(const Chip &chip) : chip(chip) {}

  /// Whether there is room for a product's sums and scales, and if so wanted for its left operand.
  bool hasRoom(DotOp dot, const ProductPlan &plan, bool withLeft) const;
  /// Takes that room, and gives the first column of the sums.
  int64_t claim(DotOp dot, const ProductPlan &plan, bool withLeft);

  /// Has the kernel allocate what was claimed.
  void record(KernelOp kernel, bool isPaired) const;

private:
  std::optional<int64_t> findPlace(DotOp dot, const ProductPlan &plan, bool withLeft) const;

  const Chip &chip;
  SmallVector<std::pair<int64_t, TensorMatrixType>> sums;
  int64_t used = 0, operandWidth = 0;
};

/// Whether every product that tensor memory can take can also be that of a pair of CTAs.
bool canPairProducts(ArrayRef<DotOp> dots, const Machine &machine);

/// Whether the products' sums and scales fit side by side, however the CTAs share them out.
bool fitSideBySide(ArrayRef<DotOp> dots, const Machine &machine);

} // namespace mlir::tile

#endif // TILE_LIB_DIALECT_TILE_TRANSFORMS_TENSOR_COLUMNS_H
