// The names of kernels in binaries. Internal.

#ifndef TILE_CONVERSION_KERNELSYMBOL_H
#define TILE_CONVERSION_KERNELSYMBOL_H

#include "llvm/ADT/StringRef.h"

#include <string>

namespace mlir::tile {

/// The symbol that the vendor conversions give a kernel. An ordinary identifier stays as it is; any
/// other byte becomes `$` and two hexadecimal digits, so distinct names get distinct symbols.
std::string getKernelSymbol(llvm::StringRef name);

} // namespace mlir::tile

#endif // TILE_CONVERSION_KERNELSYMBOL_H
