// The parts of `--tile-pipeline-loops`.

#ifndef TILE_LIB_DIALECT_TILE_TRANSFORMS_RINGS_H
#define TILE_LIB_DIALECT_TILE_TRANSFORMS_RINGS_H

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Dialect/Tile/IR/StagingOps.h"
#include "tile/Dialect/Tile/IR/TileOps.h"

namespace mlir::tile {

/// Copies that one wait ends. Each has a one-slot buffer of its own.
struct CopyGroup {
  SmallVector<CopyOp> copies;
  CopyWaitOp wait;

  /// Erases the copies and their wait, and has the buffers' readers use `slot`.
  void replaceWithSlot(Value slot);
};

SmallVector<CopyGroup> findCopyGroups(Operation *root);

/// Moves the groups' buffers before `place`, and gives them as many slots as fit, up to `most`.
int64_t growBuffers(ArrayRef<CopyGroup> groups, Operation *place, int64_t most,
                    int64_t reservedBytes);

/// The loop's one grouped product, if it can stay in flight until the next iteration has started
/// its own: it reads only slices of buffers in `rings` or that the loop leaves alone, and nothing
/// else uses its accumulator.
MmaOp findOverlappableProduct(scf::ForOp loop, ArrayRef<CopyGroup> rings);

/// Lets `product` stay in flight. Returns the waits in the loop and after it.
std::pair<MmaWaitOp, MmaWaitOp> overlapProduct(MmaOp product);

/// Hands the copies that the copy engine can make to a producer thread.
void specializeWarps(KernelOp kernel);

/// Has the loop's own threads start each copy some iterations early.
void prefetchCopies(KernelOp kernel, scf::ForOp loop);

} // namespace mlir::tile

#endif // TILE_LIB_DIALECT_TILE_TRANSFORMS_RINGS_H
