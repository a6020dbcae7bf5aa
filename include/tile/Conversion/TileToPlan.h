// Translates what the host needs to know of a kernel into the runtime's terms. Internal.

#ifndef TILE_CONVERSION_TILETOPLAN_H
#define TILE_CONVERSION_TILETOPLAN_H

#include "tile/Dialect/Tile/IR/PlanOps.h"
#include "tile/Dialect/Tile/IR/TileOps.h"
#include "tile/Runtime/Plan.h"

namespace mlir::tile {

/// The runtime's type for a scalar, or for the elements of a tile or an array.
runtime::DType getDType(Type type);

/// The name by which messages know an argument.
std::string getArgumentName(KernelOp kernel, unsigned position);

/// The signature of a kernel as its user wrote it, without the target. Reports an error if the
/// kernel holds something that only the compiler may add.
FailureOr<runtime::Signature> translateSignature(KernelOp kernel);

/// The first op, `op` itself or one within it, that a plan cannot hold; or null.
Operation *findDeviceOnlyOp(Operation *op);

/// `plan` and `kernel` are as `--tile-build-plan` has left them.
FailureOr<runtime::Plan> translatePlan(PlanOp plan, KernelOp kernel);

} // namespace mlir::tile

#endif // TILE_CONVERSION_TILETOPLAN_H
