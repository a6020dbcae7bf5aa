// Whether what a saved file holds is safe for the runtime to follow.

#ifndef TILE_LIB_RUNTIME_SAVEDCHECKS_H
#define TILE_LIB_RUNTIME_SAVEDCHECKS_H

#include "tile/Runtime/Saved.h"

namespace mlir::tile::runtime {

/// Names the first part that is missing or out of range, or gives null.
const char *findInvalidPart(const SavedKernel &kernel);

} // namespace mlir::tile::runtime

#endif // TILE_LIB_RUNTIME_SAVEDCHECKS_H
