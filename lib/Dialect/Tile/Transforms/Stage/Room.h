// The shared memory that the operands of a kernel's products may take.

#ifndef TILE_LIB_DIALECT_TILE_TRANSFORMS_STAGE_ROOM_H
#define TILE_LIB_DIALECT_TILE_TRANSFORMS_STAGE_ROOM_H

#include "Operand.h"
#include "tile/Analysis/Timeline.h"

namespace mlir::tile {

class Room {
public:
  explicit Room(KernelOp kernel);

  /// Whether every operand that could use a buffer can have one, and each that its product's loop
  /// loads a ring, of `num_stages` slots or else two. Loads that feed no product are not counted,
  /// nor is a left operand that each step computes, unless `mustStoreLeft`.
  bool holdsAll(ArrayRef<DotOp> dots, function_ref<ProductPlan(DotOp)> plan,
                function_ref<bool(DotOp, const ProductPlan &)> mustStoreLeft);

  /// Claims buffers for the staged operands, if the memory is there while they live.
  bool claim(MutableArrayRef<Operand> operands, DotOp dot);

  /// Whether the claimed buffers would fit even if they all lived at once.
  bool holdsClaimsSideBySide() const;

private:
  struct Claim {
    Value value;
    ArrayType type;
    Lifetime lifetime;
  };

  KernelOp kernel;
  Timeline timeline;
  int64_t budget;
  SmallVector<Claim> claims;
};

} // namespace mlir::tile

#endif // TILE_LIB_DIALECT_TILE_TRANSFORMS_STAGE_ROOM_H
