// From assembly to a binary, through the vendors' programs.

#ifndef TILE_LIB_TARGET_BINARIES_H
#define TILE_LIB_TARGET_BINARIES_H

#include "tile/Target/CodeGen.h"

namespace mlir::tile {

// These fill in the binary, the kernels and the notes of `code`, which holds the assembly.

llvm::Error buildCubin(DeviceCode &code, const Chip &chip, StringRef ptxas);
/// `object` is the same code as an ELF object.
llvm::Error buildHsaco(DeviceCode &code, StringRef object, StringRef lld);

} // namespace mlir::tile

#endif // TILE_LIB_TARGET_BINARIES_H
