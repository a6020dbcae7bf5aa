// Ops that move data between threads, or order them. Internal.

#ifndef TILE_DIALECT_TILE_IR_EXCHANGEOPS_H
#define TILE_DIALECT_TILE_IR_EXCHANGEOPS_H

#include "tile/Dialect/Tile/IR/TileDialect.h"

#define GET_OP_CLASSES
#include "tile/Dialect/Tile/IR/ExchangeOps.h.inc"

#endif // TILE_DIALECT_TILE_IR_EXCHANGEOPS_H
