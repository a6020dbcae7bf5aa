// The conversions from tile IR down to the vendors' dialects.

#ifndef TILE_CONVERSION_PASSES_H
#define TILE_CONVERSION_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::tile {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tile/Conversion/ConversionPasses.h.inc"

} // namespace mlir::tile

#endif // TILE_CONVERSION_PASSES_H
