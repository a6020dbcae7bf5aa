// Warp specialisation: rings that a producer thread fills by TMA, while the other warps compute.
//
// The producer runs a copy of the kernel that keeps just the control flow and the scalars that its
// copies need. It runs ahead of the consumers, across loops and programs, as far as there are free
// slots. That is safe because nothing that it reads is written by the kernel.

#include "../Budget/Occupancy.h"
#include "../Tensor/TensorBuilder.h"
#include "BulkCopy.h"
#include "ProducerSlice.h"
#include "Rings.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Dialect/Tile/IR/LaunchOps.h"
#include "tile/Planning/Budget.h"
#include "tile/Planning/Scratch.h"
#include "tile/Planning/SharedSpace.h"

using namespace mlir;
using namespace mlir::tile;

/// Whether the consumers may have to meet at a cluster barrier, which the producer would hold up.
static bool mayJoinCtas(LaunchOp launch) {
  WalkResult walk = launch.walk([&](Operation *op) {
    auto access = dyn_cast<AccessOpInterface>(op);
    bool joins = getScratchUse(op).crossesCtas || (access && !isUnordered(access));
    return joins ? WalkResult::interrupt() : WalkResult::advance();
  });
  return walk.wasInterrupted();
}

/// The op in the group's block after which its buffers are not read.
static Operation *findLastReader(CopyGroup &group) {
  Operation *last = group.wait;
  Block *block = last->getBlock();
  SmallVector<Operation *> readers;
  for (Value buffer : group.wait.getBuffers())
    llvm::append_range(readers, buffer.getUsers());
  for (size_t next = 0; next < readers.size(); ++next) {
    if (isa<SliceOp>(readers[next]))
      llvm::append_range(readers, readers[next]->getUsers());
    Operation *reader = block->findAncestorOpInBlock(*readers[next]);
    last = last->isBeforeInBlock(reader) ? reader : last;
  }
  return last;
}

/// The shared memory of the shortest ring for a load.
static int64_t countRingBytes(LoadOp load, const Layout &matrix) {
  return 2 * getElementBytes(load.getType()) << matrix.getIndexBits();
}

namespace {

struct BulkGroup : CopyGroup {
  SmallVector<BulkPlan, 2> plans;
};

class Specializer {
public:
  Specializer(KernelOp kernel, LaunchOp launch, SpareSlots &spare)
      : kernel(kernel), launch(launch), spare(spare), alignment(kernel), writes(launch),
        builder(kernel.getContext()) {}

  void run() {
    seedGroups();
    findGroups();
    if (deepest == 0)
      return;
    Machine machine = Machine::of(kernel);
    // A ring's buffers can share their bytes with nothing.
    if (countBytes(1) > machine.sharedBytes)
      return refuse("the buffers would not fit shared memory side by side; use smaller tiles");
    if (machine.threads.ctas > 1 && mayJoinCtas(launch))
      return refuse("the CTAs of a program wait for each other; set num_ctas=1");
    int64_t leastSlots = std::min<int64_t>(kernel.getNumStages().value_or(2), 2);
    auto bytesFor = [&](int64_t slots) { return countBytes(slots); };
    if (!chooseRoles(kernel, bytesFor))
      return refuse("a producer warp does not fit beside the others; use fewer warps, or smaller "
                    "tiles");
    if (crowdsOutNeighbour(kernel)) {
      kernel->removeAttr(kProducerWarpsAttr);
      kernel->setAttr(kResidentCtasAttr, builder.getI64IntegerAttr(2));
      return refuse("a producer warp would leave no room for a second CTA; use 8 warps");
    }
    for (BulkGroup &group : groups) {
      separate(group);
      for (auto [copy, plan] : llvm::zip(group.copies, group.plans))
        dropPadding(copy, plan);
    }
    if (machine.threads.ctas == 1)
      stageLoads(machine.sharedBytes - countBytes(leastSlots));
    chooseRoles(kernel, bytesFor);
    Budget budget(Machine::of(kernel));

    createRoles();
    // Beside a neighbour, a store's buffer must leave the rings what they need to run ahead at all.
    int64_t keptSlots = budget.sharedBytes < machine.sharedBytes
                            ? std::min<int64_t>(countLeastSlots(kernel, 2), 3)
                            : 1;
    if (countBytes(keptSlots) + getBulkStoreBytes(machine) <= budget.sharedBytes)
      storeInBulk(roles);
    growBuffers(budget.sharedBytes - kReservedBytes);
    SetVector<Operation *> loops;
    for (BulkGroup &group : groups) {
      if (isInner(group) && isa<scf::ForOp>(group.wait->getParentOp()))
        loops.insert(group.wait->getParentOp());
      rewrite(group);
    }
    for (Operation *op : loops)
      if (auto loop = cast<scf::ForOp>(op); !accumulateFreely(loop, roles))
        reorderProducts(loop, budget.registers, spare);
    createProducer();
  }

private:
  /// The plan by which the producer can make an access, if there is one.
  std::optional<BulkPlan> plan(AccessOpInterface access, const LinearMap &toTile,
                               const Layout &matrix, StringRef &obstacle) {
    std::optional<BulkPlan> plan = planBulkCopy(access, toTile, matrix, alignment, obstacle);
    if (plan && writes.reach(access.getArray()))
      obstacle =
          "the kernel may write this array; give it another to write, which does not overlap";
    else if (plan && !ProducerSlice(launch).add(access, plan->getInputs()))
      obstacle = "its place depends on a tile, a `while` loop or an array that is written; compute "
                 "it from scalars";
    return obstacle.empty() ? plan : std::nullopt;
  }

  /// A loop that computes all of its products' operands has no copy yet. One of its loads becomes
  /// the first, and `stageLoads` adds the others to it. Without a producer, it is copied like any
  /// operand.
  void seedGroups() {
    Machine machine = Machine::of(kernel);
    launch.walk([&](scf::ForOp loop) {
      if (machine.threads.ctas > 1 || loop->hasAttr(kGridLoopAttr) ||
          loop.getOps<MmaOp>().empty() || !loop.getOps<CopyOp>().empty())
        return;
      for (LoadOp load : loop.getOps<LoadOp>()) {
        StringRef obstacle;
        if (std::optional<Layout> matrix = findLoadBuffer(load, alignment);
            matrix && countBytes(1) + countRingBytes(load, *matrix) <= machine.sharedBytes &&
            plan(load, LinearMap::identity(matrix->getIndexBits()), *matrix, obstacle)) {
          stageLoad(load, *matrix);
          return;
        }
      }
    });
  }

  void findGroups() {
    for (const CopyGroup &group : findCopyGroups(launch)) {
      BulkGroup bulk{{.wait = group.wait}};
      for (CopyOp copy : group.copies) {
        const Layout &matrix = copy.getBuffer().getType().getLayout().getValue();
        StringRef obstacle;
        if (auto found = plan(copy, copy.getIndexMap().rightInverse(matrix.getIndexBits()), matrix,
                              obstacle)) {
          bulk.copies.push_back(copy);
          bulk.plans.push_back(*found);
        } else if (countLoopsAround(copy) != 0) {
          emitRemark(copy.getLoc()) << "TMA cannot make this load: " << obstacle;
        }
      }
      if (bulk.copies.empty())
        continue;
      deepest = std::max(deepest, countLoopsAround(group.wait));
      groups.push_back(std::move(bulk));
    }
  }

  void refuse(StringRef reason) {
    for (BulkGroup &group : groups)
      emitRemark(group.copies.front().getLoc()) << "TMA cannot make this load: " << reason;
  }

  bool isInner(const CopyGroup &group) const { return countLoopsAround(group.wait) == deepest; }

  /// The shared memory that is needed if the inner rings have this many slots.
  int64_t countBytes(int64_t slots) {
    int64_t bytes = kReservedBytes, scratch = 0;
    launch.walk([&](Operation *op) {
      if (auto copy = dyn_cast<CopyOp>(op); copy && countLoopsAround(op) == deepest)
        bytes += (slots - 1) * getBufferBytes(copy.getBuffer().getType());
      if (isa<SharedOp>(op))
        bytes += getSharedBytes(op);
      else
        scratch = std::max(scratch, getSharedBytes(op));
    });
    return bytes + scratch;
  }

  /// Leaves the copies that TMA cannot make in a group of their own.
  static void separate(BulkGroup &group) {
    if (group.copies.size() != group.wait.getBuffers().size())
      group.wait = group.splitOff(group.copies).wait;
  }

  /// Gives the producer the other loads of the inner loops too, as far as `bytes` go.
  void stageLoads(int64_t bytes) {
    llvm::MapVector<Block *, size_t> firstGroups;
    for (auto [number, group] : llvm::enumerate(groups))
      if (isInner(group) && !group.wait->getParentOp()->hasAttr(kGridLoopAttr))
        firstGroups.try_emplace(group.wait->getBlock(), number);
    for (auto [block, first] : firstGroups) {
      for (LoadOp load : SmallVector<LoadOp>(block->getOps<LoadOp>())) {
        std::optional<Layout> matrix = findLoadBuffer(load, alignment);
        if (!matrix)
          continue;
        int64_t needed = countRingBytes(load, *matrix);
        StringRef obstacle = needed > bytes ? "shared memory is full; use smaller tiles" : "";
        auto found = plan(load, LinearMap::identity(matrix->getIndexBits()), *matrix, obstacle);
        if (!found) {
          emitRemark(load.getLoc()) << "TMA cannot make this load: " << obstacle;
          continue;
        }
        bytes -= needed;
        // Each ring costs a wait and a fence, so the load shares one if it can.
        BulkGroup added{stageLoad(load, *matrix), {*found}}, &known = groups[first];
        if (added.wait->isBeforeInBlock(known.wait))
          std::swap(added, known);
        if (known.absorb(added))
          llvm::append_range(known.plans, added.plans);
        else
          groups.push_back(added);
      }
    }
  }

  /// The roles come before the buffers grow, so that those count as live throughout.
  void createRoles() {
    Block *body = launch.getBody();
    builder.setInsertionPointToEnd(body);
    roles = RolesOp::create(builder, launch.getLoc());
    roles.getProducer().emplaceBlock();
    Block &consumer = roles.getConsumer().emplaceBlock();
    consumer.getOperations().splice(consumer.end(), body->getOperations(), body->begin(),
                                    roles->getIterator());
    for (Operation *memory : SmallVector<TensorMemoryOp>(consumer.getOps<TensorMemoryOp>()))
      memory->moveBefore(roles);
    for (BulkGroup &group : groups)
      resizeBuffers(group, roles, 1);
  }

  /// Gives the inner rings as many slots as fit, and leaves as many for those that the consumers
  /// will fill themselves.
  void growBuffers(int64_t available) {
    SmallVector<CopyGroup> inner, others;
    SetVector<Operation *> loops;
    for (BulkGroup &group : groups) {
      if (isInner(group)) {
        inner.push_back(group);
        loops.insert(group.wait->getParentOp());
      }
    }
    for (Operation *op : loops)
      if (DenseSet<Operation *> early; isa<scf::ForOp>(op))
        for (CopyGroup &group : findEarlyGroups(cast<scf::ForOp>(op), early))
          if (llvm::none_of(inner, [&](CopyGroup &own) { return own.wait == group.wait; }))
            others.push_back(group);
    auto fits = [&] { return placeShared(kernel).totalBytes <= available; };
    auto resizeOthers = [&](int64_t slots) {
      for (CopyGroup &group : others)
        resizeBuffers(group, group.wait->getParentOp(), slots);
    };
    int64_t most = kernel.getNumStages().value_or(kProducerSlots), slots = most + 1;
    do {
      resizeBuffers(inner, roles, --slots);
      resizeOthers(slots);
    } while (slots > 1 && !fits());
    // What is left may be a further slot for some.
    for (CopyGroup &group : slots < most ? MutableArrayRef(inner) : MutableArrayRef<CopyGroup>()) {
      resizeBuffers(group, roles, slots + 1);
      if (!fits())
        resizeBuffers(group, roles, slots);
    }
    resizeOthers(1);
  }

  /// Puts both sides of the ring where the group's copies were.
  void rewrite(BulkGroup &group) {
    Location loc = group.copies.front().getLoc();
    int64_t bytes = 0;
    int64_t slots = group.copies.front().getBuffer().getType().getShape().front();
    SmallVector<Value> buffers;
    for (auto [copy, plan] : llvm::zip(group.copies, group.plans)) {
      buffers.push_back(copy.getBuffer());
      bytes += plan.bytes;
      spare[copy.getBuffer()] = slots - 1;
      emitRemark(copy.getLoc()) << "a producer warp fills a ring of " << slots << " by TMA";
    }
    bool multicast =
        llvm::any_of(group.plans, [](const BulkPlan &plan) { return plan.sharers != 0; });
    builder.setInsertionPoint(roles);
    Value ring = RingOp::create(builder, loc,
                                RingType::get(loc.getContext(), slots, multicast, RingKind::Loads));
    bool isReadByThreads = llvm::any_of(buffers, [](Value buffer) {
      return llvm::any_of(buffer.getUsers(), llvm::IsaPred<LoadOp>);
    });
    builder.setInsertionPointAfter(findLastReader(group));
    RingReleaseOp::create(builder, loc, ring, isReadByThreads);

    builder.setInsertionPointAfter(group.wait);
    Value slot = RingAcquireOp::create(builder, loc, ring, bytes);
    for (auto [copy, plan] : llvm::zip(group.copies, group.plans)) {
      Value map = buildTensorMap(builder, copy.getLoc(), plan);
      BulkLoadOp::create(builder, copy.getLoc(), map, plan.starts, copy.getBuffer(), slot, ring,
                         plan.steps, plan.sharers, plan.idle);
    }
    slot = RingWaitOp::create(builder, loc, ring);
    group.replaceWithSlot(slot);
    for (auto [buffer, plan] : llvm::zip(buffers, group.plans))
      clearBeyondView(builder, loc, plan, buffer, slot);
  }

  /// Moves the ops that fill slots from the consumer to a copy of what they need.
  void createProducer() {
    ProducerSlice slice(roles);
    SmallVector<Operation *> filling;
    roles.walk([&](Operation *op) {
      auto acquire = dyn_cast<RingAcquireOp>(op);
      if (acquire ? acquire.getRing().getType().getKind() == RingKind::Sums : !isa<BulkLoadOp>(op))
        return;
      SmallVector<Value> inputs(op->getOperands());
      llvm::erase_if(inputs, [](Value input) { return input.getDefiningOp<RingAcquireOp>(); });
      slice.add(op, inputs);
      slice.keep(op);
      filling.push_back(op);
    });
    IRMapping mapping;
    builder.setInsertionPointToEnd(&roles.getProducer().front());
    slice.clone(roles.getConsumer().front(), builder, mapping);
    for (Operation *op : llvm::reverse(filling))
      op->erase();
  }

  KernelOp kernel;
  LaunchOp launch;
  SpareSlots &spare;
  Alignment alignment;
  Writes writes;
  OpBuilder builder;
  SmallVector<BulkGroup, 0> groups;
  /// The most loops around a group.
  unsigned deepest = 0;
  RolesOp roles;
};

} // namespace

void tile::specializeWarps(KernelOp kernel, SpareSlots &spare) {
  auto launch = dyn_cast<LaunchOp>(kernel.getBody()->back());
  if (launch && !kernel->hasAttr(kNoBulkAttr) && Machine::of(kernel).producerWarps == 0)
    Specializer(kernel, launch, spare).run();
}
