// Turns products on tiles into ops on tensor memory.

#ifndef TILE_LIB_DIALECT_TILE_TRANSFORMS_TENSOR_TENSORBUILDER_H
#define TILE_LIB_DIALECT_TILE_TRANSFORMS_TENSOR_TENSORBUILDER_H

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Dialect/Tile/IR/StagingOps.h"
#include "tile/Dialect/Tile/IR/TensorMemoryOps.h"
#include "tile/Dialect/Tile/Transforms/TileBuilder.h"
#include "tile/Planning/TensorMemory.h"

namespace mlir::tile {

class TensorBuilder : public TileBuilder {
public:
  /// Inserts before `op`, with its location.
  TensorBuilder(Operation *op, TensorMemoryOp memory) : TileBuilder(op), memory(memory) {}

  Value i32(int64_t value) { return constant(value, getI32Type()); }

  /// The matrix at `column`, moved on by `stride` for each `slot`.
  Value matrix(TensorMatrixType type, int64_t column, Value slot = {}, int64_t stride = 0);

  /// Starts `product` on these matrices. Without an `a`, that is in shared memory.
  TensorMmaOp start(MmaOp product, Value sums, Value accumulate, Value ticket = {}, Value a = {},
                    ValueRange scales = {});

  /// In the loop: whether an iteration came before. The first then overwrites its sums.
  Value isLater(scf::ForOp loop);
  /// After the loop: stores zeros if no iteration has overwritten the sums.
  void clearIfSkipped(scf::ForOp loop, Type tile, Value sums);

  TensorMemoryOp memory;
};

TensorMatrixType placeSums(MmaOp product);

/// Has the loop no longer carry these values, whose argument and result must be unused.
scf::ForOp stopCarrying(scf::ForOp loop, const BitVector &positions);

/// If the loop's products only add to sums that start at zero, from rings that nothing else reads,
/// they need nothing from the consumers. They then get a ring of sums, and run ahead of those.
/// This replaces the loop, if it succeeds.
bool accumulateFreely(scf::ForOp loop, RolesOp roles);

/// Moves the products to the issuer, and with them the steps on rings that are its alone.
void createIssuer(RolesOp roles);

} // namespace mlir::tile

#endif // TILE_LIB_DIALECT_TILE_TRANSFORMS_TENSOR_TENSORBUILDER_H
