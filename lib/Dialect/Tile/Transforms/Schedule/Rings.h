// The parts of `--tile-pipeline-loops`.

#ifndef TILE_LIB_DIALECT_TILE_TRANSFORMS_SCHEDULE_RINGS_H
#define TILE_LIB_DIALECT_TILE_TRANSFORMS_SCHEDULE_RINGS_H

#include "../Stage/Slots.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::tile {

/// Copies that one wait ends. Each has a one-slot buffer of its own.
struct CopyGroup {
  SmallVector<CopyOp> copies;
  CopyWaitOp wait;

  /// Erases the copies and their wait, and has the buffers' readers use `slot`.
  void replaceWithSlot(Value slot);
  /// Gives some of the copies a group of their own, right after this one.
  CopyGroup splitOff(ArrayRef<CopyOp> some);
  /// Takes in a later group of the block, if its copies can move up to this one.
  bool absorb(CopyGroup later);
};

SmallVector<CopyGroup> findCopyGroups(Operation *root);

/// Moves the groups' buffers before `place`, and gives them `slots` slots.
void resizeBuffers(ArrayRef<CopyGroup> groups, Operation *place, int64_t slots);

unsigned countLoopsAround(Operation *op);

/// The buffers that have become rings. Each has the count of further iterations for which a
/// product may go on reading a slot, once the iteration that waited for it has ended.
using SpareSlots = DenseMap<Value, int64_t>;

// Producer.cpp, and what it uses.

/// The most slots of a ring in a kernel with a producer, unless `num_stages` says.
inline constexpr int64_t kProducerSlots = 6;

/// Hands the copies that TMA can make to a producer thread.
void specializeWarps(KernelOp kernel, SpareSlots &spare);

/// Turns a load into a copy to a buffer, from which each layout that is wanted is then read.
CopyGroup stageLoad(LoadOp load, const Layout &matrix);
/// The layout of that buffer, and the map from its index to the tile's, if the load is plain
/// enough.
std::optional<Layout> findLoadBuffer(LoadOp load, const Alignment &alignment);

/// The most shared memory that `storeInBulk` takes.
int64_t getBulkStoreBytes(const Machine &machine);
/// Hands the consumers' stores to TMA, where that saves a layout conversion.
void storeInBulk(RolesOp roles);

/// Starts each product of a loop as early as its operands and `registers` allow. If the last ones
/// only add to sums, they move to the next iteration, and run beside its arithmetic.
void reorderProducts(scf::ForOp loop, int64_t registers, SpareSlots &spare);
/// The registers of their left operands, which products hold for as long as they run.
int64_t countLeftRegisters(ArrayRef<MmaOp> products, int64_t threads);

// Rings without a producer.

/// Hands the stores of products' results to the tensor mover, where shared memory has room.
void moveStores(KernelOp kernel);

/// Adds `op`, and the ops of the loop that it needs, to `early` if all can run in an earlier
/// iteration.
bool collectEarlyOps(ArrayRef<Operation *> ops, scf::ForOp loop, const Writes &writes,
                     DenseSet<Operation *> &early);
/// Whether the loop counts from 0 by 1, and orders no accesses.
bool canRunAhead(scf::ForOp loop);

/// The loop's groups whose copies can start in an earlier iteration. Adds those copies, and the ops
/// of the loop that they need, to `early`.
SmallVector<CopyGroup> findEarlyGroups(scf::ForOp loop, DenseSet<Operation *> &early);

/// Has each loop's own threads start its copies some iterations early or, if those are not
/// asynchronous, load them into registers. None of the loops may hold another.
void prefetch(KernelOp kernel, ArrayRef<scf::ForOp> loops, SpareSlots &spare);

/// Loads what each copy needs one iteration early, into registers.
void prefetchIntoRegisters(scf::ForOp loop);
/// The same for the loop's plain loads, as far as there are registers.
void prefetchLoads(scf::ForOp loop);

/// Within each block, moves small loads above the stores that cannot affect them.
void hoistLoads(KernelOp kernel);

// ProductWaits.cpp.

/// Whether `op` is a loop, and the buffer has the same contents throughout it.
bool isConstantIn(Operation *op, Value buffer);

/// Whether it is an fp8 product whose narrow sum is promoted at once.
bool isPromoted(MmaOp product);

/// Whether the loop's grouped products only add to sums that it carries, from these rings.
bool onlyAccumulates(scf::ForOp loop, ArrayRef<CopyGroup> rings);

/// Lets each grouped product stay in flight until its result is needed, if need be in the next
/// iteration. The slots that it reads are released after that wait.
void placeProductWaits(KernelOp kernel, const SpareSlots &spare);

} // namespace mlir::tile

#endif // TILE_LIB_DIALECT_TILE_TRANSFORMS_SCHEDULE_RINGS_H
