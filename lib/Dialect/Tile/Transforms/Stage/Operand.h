// The operands of products, while they are being staged.

#ifndef TILE_LIB_DIALECT_TILE_TRANSFORMS_STAGE_OPERAND_H
#define TILE_LIB_DIALECT_TILE_TRANSFORMS_STAGE_OPERAND_H

#include "mlir/Interfaces/LoopLikeInterface.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Dialect/Tile/IR/TileOps.h"
#include "tile/Planning/Product.h"

namespace mlir::tile {

/// One side of a product, and the way that it takes.
struct Operand {
  enum Route : uint8_t { Registers, InPlace, Copied, Stored };

  Side side;
  TypedValue<RankedTensorType> value;
  /// The load that gives the operand but for reshapes and permutations, and the map that those
  /// make.
  LoadOp load;
  LinearMap fromLoad;

  Route route = Registers;
  /// For a staged operand, its buffer's type and then the buffer.
  ArrayType bufferType;
  Value buffer;
  /// Whether the tensor mover makes its copy.
  bool isBulk = false;
  /// Whether the buffer holds its transpose, for another product.
  bool isFlipped = false;

  Operand(Side side, TypedValue<RankedTensorType> value)
      : side(side), value(value),
        fromLoad(LinearMap::identity(Layout(value.getType().getShape()).getIndexBits())) {
    Value source = value;
    while (!findLayout(source.getType()) && source.getDefiningOp()) {
      Operation *op = source.getDefiningOp();
      load = dyn_cast<LoadOp>(op);
      if (auto permute = dyn_cast<PermuteOp>(op))
        fromLoad = getPermuteMap(permute.getSource().getType().getShape(), permute.getOrder())
                       .then(fromLoad);
      else if (!isa<ReshapeOp>(op))
        return;
      source = op->getOperand(0);
    }
  }

  bool isStaged() const { return route == Copied || route == Stored; }
  bool comesFromGlobal() { return load && !load.getArray().getType().getShared(); }

  /// Whether it comes from before the product's loop, as attention's queries do.
  bool isKept(DotOp dot) const {
    auto loop = dot->getParentOfType<LoopLikeOpInterface>();
    return loop && !loop->hasAttr(kGridLoopAttr) && loop.isDefinedOutsideOfLoop(value);
  }
};

} // namespace mlir::tile

#endif // TILE_LIB_DIALECT_TILE_TRANSFORMS_STAGE_OPERAND_H
