// The matrix instructions of each family of chips.

#ifndef TILE_LIB_TARGET_MATRIXINSTRUCTIONS_H
#define TILE_LIB_TARGET_MATRIXINSTRUCTIONS_H

#include "tile/Target/Chip.h"

namespace mlir::tile {

std::vector<MatrixInstruction> getAmpereInstructions();
std::vector<MatrixInstruction> getAdaInstructions();
std::vector<MatrixInstruction> getHopperInstructions();
std::vector<MatrixInstruction> getBlackwellInstructions();
std::vector<MatrixInstruction> getBlackwellUltraInstructions();
std::vector<MatrixInstruction> getBlackwellRtxInstructions();
std::vector<MatrixInstruction> getCdna2Instructions();
std::vector<MatrixInstruction> getCdna3Instructions();
std::vector<MatrixInstruction> getCdna4Instructions();
std::vector<MatrixInstruction> getRdna3Instructions();
std::vector<MatrixInstruction> getRdna4Instructions();
std::vector<MatrixInstruction> getCdna5Instructions();

} // namespace mlir::tile

#endif // TILE_LIB_TARGET_MATRIXINSTRUCTIONS_H
