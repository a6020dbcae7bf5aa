// What a program's CTAs need to cooperate, with or without a hardware cluster.

#ifndef TILE_LIB_CONVERSION_TILETOSIMT_CLUSTER_H
#define TILE_LIB_CONVERSION_TILETOSIMT_CLUSTER_H

#include "Patterns.h"
#include "tile/Dialect/Tile/IR/ExchangeOps.h"

namespace mlir::tile {

Replacements lowerExchangeSpace(ExchangeSpaceOp op, Operands<ExchangeSpaceOp> in, Emitter &e);

/// The part of the exchange space that belongs to the program's CTA with this rank. `op` is the op
/// that is being lowered.
Value getExchangeSpace(Emitter &e, Operation *op, Value rank);

/// Joins the threads of all the program's CTAs, and orders their accesses.
void joinCtas(Emitter &e, Operation *op);

} // namespace mlir::tile

#endif // TILE_LIB_CONVERSION_TILETOSIMT_CLUSTER_H
