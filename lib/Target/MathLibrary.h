// Links the vendors' math libraries.

#ifndef TILE_LIB_TARGET_MATHLIBRARY_H
#define TILE_LIB_TARGET_MATHLIBRARY_H

#include "tile/Target/Toolchain.h"

namespace llvm {
class Module;
} // namespace llvm

namespace mlir::tile {

/// Defines the functions that `module` calls, ready to be inlined. If it calls none, the library
/// need not exist.
llvm::Error linkMathLibrary(llvm::Module &module, const Chip &chip, const Toolchain &toolchain);

} // namespace mlir::tile

#endif // TILE_LIB_TARGET_MATHLIBRARY_H
