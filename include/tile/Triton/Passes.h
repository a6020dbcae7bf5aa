// The importer of Triton's kernels. Internal.

#ifndef TILE_TRITON_PASSES_H
#define TILE_TRITON_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::tile {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "tile/Triton/TritonPasses.h.inc"

/// On a parameter of an imported kernel: its role, its argument and its multiple.
inline constexpr llvm::StringLiteral kTritonSourceAttr = "triton.source";

} // namespace mlir::tile

#endif // TILE_TRITON_PASSES_H
