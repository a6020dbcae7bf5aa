// Ops that move data between threads, or order them.

#include "tile/Dialect/Tile/IR/ExchangeOps.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/OpImplementation.h"

using namespace mlir;
using namespace mlir::tile;

#define GET_OP_CLASSES
#include "tile/Dialect/Tile/IR/ExchangeOps.cpp.inc"

void TileDialect::addExchangeOps() {
  addOperations<
#define GET_OP_LIST
#include "tile/Dialect/Tile/IR/ExchangeOps.cpp.inc"
      >();
}

OpFoldResult ConvertLayoutOp::fold(FoldAdaptor /*adaptor*/) {
  return getSource().getType() == getType() ? getSource() : OpFoldResult();
}
