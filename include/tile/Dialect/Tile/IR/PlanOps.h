// Ops that hold the part of a kernel that runs on the host. Internal.

#ifndef TILE_DIALECT_TILE_IR_PLANOPS_H
#define TILE_DIALECT_TILE_IR_PLANOPS_H

#include "mlir/IR/BuiltinOps.h"
#include "tile/Dialect/Tile/IR/TileDialect.h"

#define GET_OP_CLASSES
#include "tile/Dialect/Tile/IR/PlanOps.h.inc"

#endif // TILE_DIALECT_TILE_IR_PLANOPS_H
