// How many registers a thread needs for its tiles. Internal.

#ifndef TILE_ANALYSIS_REGISTERS_H
#define TILE_ANALYSIS_REGISTERS_H

#include "tile/Dialect/Tile/IR/TileDialect.h"

namespace mlir::tile {

/// What a thread usually needs beside its tiles: addresses, counters and passing values.
inline constexpr int64_t kScalarRegisters = 32;

/// The 32-bit registers that each of `threads` threads needs for a tile. One without a layout is
/// taken to be spread evenly, and its integers to become 32 bits wide.
int64_t countRegisters(Type tile, int64_t threads);

/// An estimate of the most that they need at one time for the tiles that `op` makes or uses.
///
/// A result takes the place of the operands that end with it, and a change of shape takes none.
/// Neither do masks, positions, constants, or loads that only products read.
int64_t getPeakRegisters(Operation *op, int64_t threads);

/// The same, without the inner steps of a run of elementwise ops. The assembler can fit in this
/// many, but then interleaves few elements: a price that only the overlap of products repays.
int64_t getTightRegisters(Operation *op, int64_t threads);

} // namespace mlir::tile

#endif // TILE_ANALYSIS_REGISTERS_H
