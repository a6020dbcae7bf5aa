// The one definition of the pipeline, which every tool and API shares.

#ifndef TILE_COMPILER_PIPELINE_H
#define TILE_COMPILER_PIPELINE_H

#include "mlir/Pass/PassManager.h"

namespace mlir::tile {

/// Adds the dialects that tile IR is written in and lowers through.
void registerDialects(DialectRegistry &registry);

/// Registers each pass, and `--tile-lower`, for command lines.
void registerPasses();

/// Adds the passes that take a module of tile kernels to the vendor's dialects.
void buildLoweringPipeline(OpPassManager &passes, StringRef arch);

/// The two halves of that pipeline. The first ends with `--tile-build-plan`, so that a variant
/// whose guards fail need go no further.
void buildPlanningPipeline(OpPassManager &passes, StringRef arch);
void buildDevicePipeline(OpPassManager &passes, StringRef arch);

} // namespace mlir::tile

#endif // TILE_COMPILER_PIPELINE_H
