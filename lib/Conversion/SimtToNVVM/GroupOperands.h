// Fixes where the registers of each `wgmma` are written.

#ifndef TILE_LIB_CONVERSION_SIMTTONVVM_GROUPOPERANDS_H
#define TILE_LIB_CONVERSION_SIMTTONVVM_GROUPOPERANDS_H

#include "mlir/IR/Operation.h"

namespace mlir::tile::simt {

/// Adds the pins that keep those writes before a `group_mma`'s fence, and after the wait for its
/// previous run.
void pinGroupOperands(Operation *root);

} // namespace mlir::tile::simt

#endif // TILE_LIB_CONVERSION_SIMTTONVVM_GROUPOPERANDS_H
