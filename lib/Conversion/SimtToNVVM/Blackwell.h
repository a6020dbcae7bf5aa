// Lowers the ops that only Blackwell has.

#ifndef TILE_LIB_CONVERSION_SIMTTONVVM_BLACKWELL_H
#define TILE_LIB_CONVERSION_SIMTTONVVM_BLACKWELL_H

#include "tile/Dialect/Simt/Transforms/ScalarBuilder.h"

namespace mlir::tile::simt {

/// The values that replace `op`, if it works on tensor memory or with block scales.
std::optional<Values> lowerBlackwell(ScalarBuilder &b, Operation *op);

} // namespace mlir::tile::simt

#endif // TILE_LIB_CONVERSION_SIMTTONVVM_BLACKWELL_H
