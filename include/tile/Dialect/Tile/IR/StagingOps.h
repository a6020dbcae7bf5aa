// Ops that stage matrix operands in shared memory. Internal.

#ifndef TILE_DIALECT_TILE_IR_STAGINGOPS_H
#define TILE_DIALECT_TILE_IR_STAGINGOPS_H

#include "tile/Dialect/Tile/IR/TileDialect.h"

#define GET_OP_CLASSES
#include "tile/Dialect/Tile/IR/StagingOps.h.inc"

#endif // TILE_DIALECT_TILE_IR_STAGINGOPS_H
