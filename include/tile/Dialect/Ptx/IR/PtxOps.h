// PTX instructions that the nvvm dialect lacks. Internal.

#ifndef TILE_DIALECT_PTX_IR_PTXOPS_H
#define TILE_DIALECT_PTX_IR_PTXOPS_H

#include "tile/Dialect/Simt/IR/SimtOps.h"

#include "tile/Dialect/Ptx/IR/PtxDialect.h.inc"

#define GET_OP_CLASSES
#include "tile/Dialect/Ptx/IR/PtxOps.h.inc"

#endif // TILE_DIALECT_PTX_IR_PTXOPS_H
