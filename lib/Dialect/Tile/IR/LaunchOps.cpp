// Ops that describe a launch.

#include "tile/Dialect/Tile/IR/LaunchOps.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/OpImplementation.h"

using namespace mlir;
using namespace mlir::tile;

#define GET_OP_CLASSES
#include "tile/Dialect/Tile/IR/LaunchOps.cpp.inc"

void TileDialect::addLaunchOps() {
  addOperations<
#define GET_OP_LIST
#include "tile/Dialect/Tile/IR/LaunchOps.cpp.inc"
      >();
}

LogicalResult StrideOp::verify() {
  if (getAxis() >= getArray().getType().getRank())
    return emitOpError() << "axis " << getAxis() << " is out of range for " << getArray().getType();
  return success();
}

LogicalResult LaunchOp::verify() {
  if (getBody()->getNumArguments() != 1 || !getBody()->getArgument(0).getType().isInteger(64))
    return emitOpError("expects its body to take the cluster's number as one i64");
  return success();
}

LogicalResult CoordinatesOp::verify() {
  if (getExtents().size() != getNumResults())
    return emitOpError() << "has " << getExtents().size() << " extents but " << getNumResults()
                         << " results";
  return success();
}

LogicalResult MatrixOp::verify() {
  ArrayType vector = getArray().getType();
  if (vector != ArrayType::get(1, vector.getElementType()) ||
      getType() != ArrayType::get(2, vector.getElementType()))
    return emitOpError("expects a global vector, and gives a global matrix of its elements");
  return success();
}
