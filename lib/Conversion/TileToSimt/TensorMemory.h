// How products in tensor memory start and end at barriers, also for a pair of CTAs.

#ifndef TILE_LIB_CONVERSION_TILETOSIMT_TENSORMEMORY_H
#define TILE_LIB_CONVERSION_TILETOSIMT_TENSORMEMORY_H

#include "Emitter.h"

namespace mlir::tile {

/// Whether this CTA issues its pair's products; null without pairs.
Value isPairLeader(Emitter &e);

/// Has the warp arrive once, at the barrier of the CTA that issues its products.
void arriveAtLeader(Emitter &e, Value barrier);

/// Has the end of the warp's products arrive at a barrier: in both CTAs of a pair, and with `toAll`
/// in every CTA of the cluster.
void commitProducts(Emitter &e, Value barrier, bool toAll = false);

} // namespace mlir::tile

#endif // TILE_LIB_CONVERSION_TILETOSIMT_TENSORMEMORY_H
