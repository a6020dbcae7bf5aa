// The rows and the columns of a matrix tile that count.

#ifndef TILE_LIB_DIALECT_TILE_TRANSFORMS_MATRICES_EDGES_H
#define TILE_LIB_DIALECT_TILE_TRANSFORMS_MATRICES_EDGES_H

#include "Polynomial.h"

namespace mlir::tile {

/// The coordinates from `begin` up to `end`. One that is missing leaves none out.
struct Edges {
  std::optional<Polynomial> begin, end;
};

using TileEdges = std::array<Edges, 2>;

/// Narrows `edges` by each comparison in `mask` that bounds a coordinate on a side that is still
/// open. Tells whether those are all that the mask has.
bool addEdges(Value mask, const AxisMap &axes, Expander &expander, TileEdges &edges);

/// Where along `axis` the loaded tile stops mattering, since the mask of each store that it reaches
/// drops the rest.
std::optional<Polynomial> findStoredEnd(LoadOp load, unsigned axis, Expander &expander);

} // namespace mlir::tile

#endif // TILE_LIB_DIALECT_TILE_TRANSFORMS_MATRICES_EDGES_H
