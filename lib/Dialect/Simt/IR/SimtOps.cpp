// The per-thread level.

#include "tile/Dialect/Simt/IR/SimtOps.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace mlir::tile::simt;

#include "tile/Dialect/Simt/IR/SimtDialect.cpp.inc"
#include "tile/Dialect/Simt/IR/SimtEnums.cpp.inc"

#define GET_OP_CLASSES
#include "tile/Dialect/Simt/IR/SimtOps.cpp.inc"

void SimtDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "tile/Dialect/Simt/IR/SimtOps.cpp.inc"
      >();
}

LogicalResult LoadOp::verify() {
  if (getPredicate() ? !getOtherwise() || getOtherwise().getType() != getType() : !!getOtherwise())
    return emitOpError("takes a predicate together with an 'else' value of the result's type");
  return success();
}
