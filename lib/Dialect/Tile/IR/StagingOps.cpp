// Ops that stage matrix operands in shared memory.

#include "tile/Dialect/Tile/IR/StagingOps.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/OpImplementation.h"

using namespace mlir;
using namespace mlir::tile;

#define GET_OP_CLASSES
#include "tile/Dialect/Tile/IR/StagingOps.cpp.inc"

void TileDialect::addStagingOps() {
  addOperations<
#define GET_OP_LIST
#include "tile/Dialect/Tile/IR/StagingOps.cpp.inc"
      >();
}
