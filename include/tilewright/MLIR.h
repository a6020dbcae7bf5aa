// Tilewright for projects that use MLIR themselves. They must link the same shared MLIR and LLVM,
// as the target Tile::MLIR does.

#ifndef TILEWRIGHT_MLIR_H
#define TILEWRIGHT_MLIR_H

#include "tilewright/Compiler.h"

namespace mlir {
class DialectRegistry;
class Operation;
} // namespace mlir

namespace tilewright {

/// Adds the `tile` dialect, and those that it is written with and lowers through.
void registerDialects(mlir::DialectRegistry &registry);

/// Adds each pass, and the pipeline `tile-lower`, to MLIR's registry of passes. That is global, so
/// call this before other threads use it. Compiling does not need it.
void registerPasses();

/// Compiles a module of kernels, or one `tile.kernel`. It is neither changed nor kept, and
/// diagnostics carry its locations.
Result<Kernel> compile(mlir::Operation *module, const Options &options = {});
Result<std::string> compileAndSave(mlir::Operation *module, const Options &options = {});

} // namespace tilewright

#endif // TILEWRIGHT_MLIR_H
