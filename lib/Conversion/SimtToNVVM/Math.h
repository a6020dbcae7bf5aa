// Elementary functions on NVIDIA's special function unit.

#ifndef TILE_LIB_CONVERSION_SIMTTONVVM_MATH_H
#define TILE_LIB_CONVERSION_SIMTTONVVM_MATH_H

#include "tile/Dialect/Simt/Transforms/ScalarBuilder.h"

namespace mlir::tile::simt {

/// The result of `op` from the unit's instructions, or null if they are not good enough for it.
Value lowerToSpecialFunctions(ScalarBuilder &b, Operation *op);

} // namespace mlir::tile::simt

#endif // TILE_LIB_CONVERSION_SIMTTONVVM_MATH_H
