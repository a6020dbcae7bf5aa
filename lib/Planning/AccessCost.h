// What accesses, conversions and folds cost in a layout. The unit is about one cycle of a warp.

#ifndef TILE_LIB_PLANNING_ACCESSCOST_H
#define TILE_LIB_PLANNING_ACCESSCOST_H

#include "tile/Analysis/Alignment.h"
#include "tile/Analysis/Machine.h"

namespace mlir::tile {

double getConversionCost(const Layout &from, const Layout &to, int64_t elementBytes);

/// What it costs to fold `axis` in order, beyond the work within each thread.
double getFoldCost(const Layout &layout, unsigned axis);

/// The same for a fold in any order.
double getReductionCost(const Layout &layout, unsigned axis);

/// A variant of `layout` in which a thread holds more of one row along `axis` and fewer rows. The
/// first `keptLanes` lane bits stay, to coalesce accesses.
Layout getRowLayout(Layout layout, unsigned axis, unsigned keptLanes);

/// A variant of `layout`, in which fewer results of an ordered fold change threads.
Layout getFoldLayout(Layout layout, unsigned axis, bool staysCoalesced);

class AccessCost {
public:
  AccessCost(AccessOpInterface access, const Alignment &alignment, const Machine &machine);

  /// The layout that suits the access's memory best.
  const Layout &getPreferred() const { return preferred; }

  /// The layout in which to make the access, and its cost, if the tile is wanted in `layout`.
  std::pair<Layout, double> plan(const Layout &layout) const;

private:
  double getDirectCost(const Layout &layout) const;

  const Chip &chip;
  bool isShared;
  int64_t elementBytes;
  Vectorization vectorization;
  /// The bits of the index along which a load reads one element again.
  uint32_t repeats;
  /// The tile axis whose neighbours are, or are likely to be, close in memory.
  unsigned fastAxis;
  /// How the CTAs must split the tile, since each has a shared memory of its own.
  std::optional<LinearMap> requiredCtas;
  bool movesMatrices;
  /// For an access that a warp's lanes could make together, byte offsets with the buffer's rows.
  std::optional<LinearMap> rowOffsets;
  /// The order of the axes in memory and the word's elements, from which `preferred` is made.
  SmallVector<unsigned> order;
  int64_t word;
  Layout preferred;
};

} // namespace mlir::tile

#endif // TILE_LIB_PLANNING_ACCESSCOST_H
