// Ops on tensor memory.

#include "tile/Dialect/Tile/IR/TensorMemoryOps.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/OpImplementation.h"

using namespace mlir;
using namespace mlir::tile;

#define GET_OP_CLASSES
#include "tile/Dialect/Tile/IR/TensorMemoryOps.cpp.inc"

void TileDialect::addTensorMemoryOps() {
  addOperations<
#define GET_OP_LIST
#include "tile/Dialect/Tile/IR/TensorMemoryOps.cpp.inc"
      >();
}
