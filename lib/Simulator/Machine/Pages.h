// Memory for stacks and workspaces.

#ifndef TILE_SIMULATOR_MACHINE_PAGES_H
#define TILE_SIMULATOR_MACHINE_PAGES_H

#include "tile/Runtime/Error.h"

namespace mlir::tile::sim {

using Pages = std::shared_ptr<std::byte>;

/// Zeroed pages, which cost nothing until they are touched: the stacks of a cluster may span far
/// more than the machine has.
runtime::Result<Pages> allocatePages(uint64_t bytes);

} // namespace mlir::tile::sim

#endif // TILE_SIMULATOR_MACHINE_PAGES_H
