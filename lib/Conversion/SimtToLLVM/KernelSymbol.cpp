// The names of kernels in binaries.

#include "tile/Conversion/KernelSymbol.h"

#include "llvm/ADT/StringExtras.h"

using namespace llvm;

/// Whether an assembler or a math library has its own meaning for the name.
static bool isReserved(StringRef name) {
  return isDigit(name.front()) || name == "_" || name.starts_with("__") ||
         is_contained({"WARP_SZ", "function_name", "inlined_at"}, name);
}

std::string mlir::tile::getKernelSymbol(StringRef name) {
  if (name.empty())
    return "$_";
  std::string symbol;
  for (char byte : name) {
    if ((isAlnum(byte) || byte == '_') && !(symbol.empty() && isReserved(name)))
      symbol += byte;
    else
      symbol += "$" + toHex(StringRef(&byte, 1));
  }
  return symbol;
}
