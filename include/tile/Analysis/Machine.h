// The hardware that runs one program of a kernel. Internal.

#ifndef TILE_ANALYSIS_MACHINE_H
#define TILE_ANALYSIS_MACHINE_H

#include "mlir/IR/Operation.h"
#include "tile/Target/Chip.h"

namespace mlir::tile {

struct Machine {
  const Chip &chip;
  /// The threads that share the program's tiles.
  Threads threads;
  /// The warps after those, which only feed rings.
  int64_t producerWarps = 0;
  /// The shared memory that one CTA may use. Budgets come from this, and not from the chip's row.
  int64_t sharedBytes = chip.sharedBytes;
  /// How many CTAs are meant to share a multiprocessor.
  int64_t residentCtas = 1;
  /// The columns of tensor memory that its products use so far, and whether two CTAs share each.
  int64_t tensorColumns = 0;
  bool isPaired = false;

  /// The machine of the kernel that is or holds `op`, once `--tile-set-target` has run.
  static Machine of(Operation *op);

  /// A tile's layout. A scalar is replicated over every thread.
  Layout getLayout(Type tile) const;

  /// Whether a program's CTAs form a hardware cluster.
  bool isClustered() const { return threads.ctas > 1 && threads.ctas <= chip.maxCluster; }
  /// Whether they can also address each other's shared memory.
  bool hasPeerShared() const { return isClustered() && chip.hasPeerShared; }
};

/// The chip named by the module that is or holds `op`. Without one, reports an error and gives
/// null.
const Chip *getTargetChip(Operation *op);

} // namespace mlir::tile

#endif // TILE_ANALYSIS_MACHINE_H
