// The ptx dialect's generated definitions.

#include "tile/Dialect/Ptx/IR/PtxOps.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/Builders.h"

#include "tile/Dialect/Ptx/IR/PtxDialect.cpp.inc"

#define GET_OP_CLASSES
#include "tile/Dialect/Ptx/IR/PtxOps.cpp.inc"

void mlir::tile::ptx::PtxDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "tile/Dialect/Ptx/IR/PtxOps.cpp.inc"
      >();
}
