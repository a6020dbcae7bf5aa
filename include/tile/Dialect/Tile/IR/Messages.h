// What `--tile-lower-messages` leaves on a kernel for the runtime. Internal.

#ifndef TILE_DIALECT_TILE_IR_MESSAGES_H
#define TILE_DIALECT_TILE_IR_MESSAGES_H

#include "llvm/ADT/StringRef.h"

namespace mlir::tile {

/// On an argument that the runtime fills in: which member of `runtime::Messages` it is. Such
/// arguments follow the user's.
inline constexpr llvm::StringLiteral kProvidedAttr = "tile.provided";
inline constexpr llvm::StringLiteral kProvidedFlags = "flags";
inline constexpr llvm::StringLiteral kProvidedFailed = "failed";
inline constexpr llvm::StringLiteral kProvidedLog = "log";
inline constexpr llvm::StringLiteral kProvidedToken = "token";

/// On a kernel: for each assertion, the array of its message and its location.
inline constexpr llvm::StringLiteral kAssertionsAttr = "tile.assertions";
/// On a kernel: for each print, the array of its texts and, between them, its values' types.
inline constexpr llvm::StringLiteral kPrintsAttr = "tile.prints";

} // namespace mlir::tile

#endif // TILE_DIALECT_TILE_IR_MESSAGES_H
