// The generated definitions of the public ops.

#include "tile/Dialect/Tile/IR/TileOps.h"

#include "Syntax.h"
#include "mlir/IR/Builders.h"

#define GET_OP_CLASSES
#include "tile/Dialect/Tile/IR/TileOps.cpp.inc"

void mlir::tile::TileDialect::addTileOps() {
  addOperations<
#define GET_OP_LIST
#include "tile/Dialect/Tile/IR/TileOps.cpp.inc"
      >();
}
