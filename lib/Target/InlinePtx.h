// Translates the ptx dialect to inline assembly.

#ifndef TILE_LIB_TARGET_INLINEPTX_H
#define TILE_LIB_TARGET_INLINEPTX_H

#include "mlir/IR/DialectRegistry.h"

namespace mlir::tile {

void registerPtxTranslation(DialectRegistry &registry);

} // namespace mlir::tile

#endif // TILE_LIB_TARGET_INLINEPTX_H
