// AMD's matrix instructions.

#ifndef TILE_LIB_CONVERSION_SIMTTOROCDL_PRODUCTS_H
#define TILE_LIB_CONVERSION_SIMTTOROCDL_PRODUCTS_H

#include "tile/Dialect/Simt/IR/SimtOps.h"
#include "tile/Dialect/Simt/Transforms/ScalarBuilder.h"

namespace mlir::tile::simt {

Values lowerToMfma(ScalarBuilder &b, MmaOp op);
Values lowerToWmma(ScalarBuilder &b, MmaOp op);

} // namespace mlir::tile::simt

#endif // TILE_LIB_CONVERSION_SIMTTOROCDL_PRODUCTS_H
