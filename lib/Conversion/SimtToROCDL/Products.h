// AMD's matrix instructions.

#ifndef TILE_LIB_CONVERSION_SIMTTOROCDL_PRODUCTS_H
#define TILE_LIB_CONVERSION_SIMTTOROCDL_PRODUCTS_H

#include "tile/Dialect/Simt/IR/SimtOps.h"
#include "tile/Dialect/Simt/Transforms/ScalarBuilder.h"
#include "tile/Target/Chip.h"

namespace mlir::tile::simt {

Values lowerProduct(ScalarBuilder &b, MmaOp op, const MatrixInstruction &instruction);

} // namespace mlir::tile::simt

#endif // TILE_LIB_CONVERSION_SIMTTOROCDL_PRODUCTS_H
