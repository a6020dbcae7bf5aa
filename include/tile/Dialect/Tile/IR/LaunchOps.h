// Ops that describe a launch. Internal.

#ifndef TILE_DIALECT_TILE_IR_LAUNCHOPS_H
#define TILE_DIALECT_TILE_IR_LAUNCHOPS_H

#include "tile/Dialect/Tile/IR/TileDialect.h"

#define GET_OP_CLASSES
#include "tile/Dialect/Tile/IR/LaunchOps.h.inc"

#endif // TILE_DIALECT_TILE_IR_LAUNCHOPS_H
