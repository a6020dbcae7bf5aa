// How CTAs wait for each other, with or without a hardware cluster.

#ifndef TILE_LIB_CONVERSION_TILETOSIMT_CLUSTER_H
#define TILE_LIB_CONVERSION_TILETOSIMT_CLUSTER_H

#include "Patterns.h"
#include "tile/Dialect/Tile/IR/ExchangeOps.h"
#include "tile/Dialect/Tile/IR/TileOps.h"

namespace mlir::tile {

simt::OrderingAttr getRelaxed(Emitter &e);

/// Whether `condition` holds in any lane.
Value isTrueInWarp(Emitter &e, Value condition);

/// Runs `poll`, with pauses, for as long as it gives true in any lane. It takes the values that it
/// last left, at first `initial`, and its final ones are the result.
///
/// The whole warp must take part. On NVIDIA, a lane that pauses alone lets the others run past the
/// point where ptxas takes them to have met again, and their next shuffles then miss it.
Registers spin(Emitter &e, ValueRange initial, function_ref<Value(ValueRange, Registers &)> poll);

/// Puts the `tile.exchange_space` of a kernel whose launch is inlined before all else. Reports an
/// error if the kernel needs one and has none.
LogicalResult hoistExchangeSpace(KernelOp kernel);

Replacements lowerExchangeSpace(ExchangeSpaceOp op, Operands<ExchangeSpaceOp> in, Emitter &e);

/// The part of the exchange space that belongs to the program's CTA with this rank. `op` is the op
/// that is being lowered.
Value getExchangeSpace(Emitter &e, Operation *op, Value rank);

/// Joins the threads of all the program's CTAs, and orders their accesses.
void joinCtas(Emitter &e, Operation *op);

/// Joins the threads of a hardware cluster, but orders only each CTA's accesses to its own shared
/// memory, which takes far less time.
void showScratchToPeers(Emitter &e);

/// Ends a kernel whose launch is inlined with a wait for the peers that may still read its scratch.
void waitForReaders(KernelOp kernel, const Machine &machine);

} // namespace mlir::tile

#endif // TILE_LIB_CONVERSION_TILETOSIMT_CLUSTER_H
