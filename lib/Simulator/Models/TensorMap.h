// The simulator's encoding of a tensor map.

#ifndef TILE_SIMULATOR_MODELS_TENSORMAP_H
#define TILE_SIMULATOR_MODELS_TENSORMAP_H

#include "tile/Runtime/Device.h"

namespace mlir::tile::sim {

// A map holds its description as it is.
static_assert(sizeof(runtime::TensorMapInfo) <= sizeof(runtime::TensorMap));

/// The limit of `cuTensorMapEncodeTiled` that a map breaks, or null.
const char *findBrokenLimit(const runtime::TensorMapInfo &map);

} // namespace mlir::tile::sim

#endif // TILE_SIMULATOR_MODELS_TENSORMAP_H
