// Rings that a producer thread fills with the copy engine, while the other warps only compute.
//
// The producer runs a copy of the kernel that keeps just the control flow and the scalars that its
// copies need. It runs ahead of the consumers, across loops and programs, as far as there are free
// slots. That is safe because nothing that it reads is written by the kernel.

#include "BulkCopy.h"
#include "Rings.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"
#include "tile/Analysis/Effects.h"
#include "tile/Analysis/Machine.h"
#include "tile/Analysis/Scratch.h"
#include "tile/Analysis/SharedSpace.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Dialect/Tile/IR/LaunchOps.h"

using namespace mlir;
using namespace mlir::tile;

static constexpr int64_t kDefaultSlots = 6;
static constexpr int64_t kGroupWarps = 4;
/// Room for the rings' barriers and the buffers' alignment.
static constexpr int64_t kReservedBytes = 1024;

namespace {

/// The part of the launch that the producer repeats.
class ProducerSlice {
public:
  explicit ProducerSlice(Operation *root) : root(root) {}

  /// Adds what decides whether `op` runs, and `inputs`. Fails if a producer cannot compute those.
  bool add(Operation *op, ValueRange inputs) {
    SmallVector<Value> work(inputs);
    if (!addControl(op->getParentOp(), work))
      return false;
    while (!work.empty()) {
      Value value = work.pop_back_val();
      Operation *owner =
          value.getDefiningOp() ? value.getDefiningOp() : value.getParentBlock()->getParentOp();
      if (root->isProperAncestor(owner) && values.insert(value).second &&
          !addValue(value, owner, work))
        return false;
    }
    return true;
  }

  void keep(Operation *op) { ops.insert(op); }

  /// Copies the slice's part of `block`, but for its terminator.
  void clone(Block &block, OpBuilder &builder, IRMapping &mapping) const {
    for (Operation &op : block) {
      if (!ops.contains(&op))
        continue;
      if (op.getNumRegions() == 0)
        builder.clone(op, mapping);
      else
        cloneControl(&op, builder, mapping);
    }
  }

private:
  bool addControl(Operation *op, SmallVector<Value> &work) {
    for (; op != root && ops.insert(op).second; op = op->getParentOp()) {
      if (auto loop = dyn_cast<scf::ForOp>(op))
        work.append({loop.getLowerBound(), loop.getUpperBound(), loop.getStep()});
      else if (auto branch = dyn_cast<scf::IfOp>(op))
        work.push_back(branch.getCondition());
      else
        return false;
    }
    return true;
  }

  bool addValue(Value value, Operation *owner, SmallVector<Value> &work) {
    if (isa<RankedTensorType>(value.getType()))
      return false;
    if (owner->getNumRegions() == 0) {
      auto load = dyn_cast<LoadOp>(owner);
      ops.insert(owner);
      llvm::append_range(work, owner->getOperands());
      return (load ? !mayWrite(root, load.getArray()) : isMemoryEffectFree(owner)) &&
             addControl(owner->getParentOp(), work);
    }
    if (!addControl(owner, work))
      return false;
    auto loop = dyn_cast<scf::ForOp>(owner);
    if (auto result = dyn_cast<OpResult>(value)) {
      for (Region &region : owner->getRegions())
        work.push_back(region.front().back().getOperand(result.getResultNumber()));
      if (loop)
        work.append({loop.getRegionIterArg(result.getResultNumber()),
                     loop.getInitArgs()[result.getResultNumber()]});
    } else if (value != loop.getInductionVar()) {
      work.push_back(loop.getTiedLoopResult(cast<BlockArgument>(value)));
    }
    return true;
  }

  void cloneControl(Operation *op, OpBuilder &builder, IRMapping &mapping) const {
    auto kept = [&](ValueRange tied) {
      SmallVector<Value> chosen;
      for (auto [result, value] : llvm::zip(op->getResults(), tied))
        if (values.contains(result))
          chosen.push_back(value);
      return chosen;
    };
    auto mapped = [&](ValueRange from) {
      return llvm::map_to_vector(from, [&](Value value) { return mapping.lookupOrDefault(value); });
    };
    auto cloneBody = [&](Block *block) {
      clone(*block, builder, mapping);
      scf::YieldOp::create(builder, op->getLoc(), mapped(kept(block->back().getOperands())));
    };

    Operation *copy = nullptr;
    if (auto loop = dyn_cast<scf::ForOp>(op)) {
      SmallVector<Value> bounds = mapped(op->getOperands().take_front(3));
      copy = scf::ForOp::create(
          builder, op->getLoc(), bounds[0], bounds[1], bounds[2], mapped(kept(loop.getInitArgs())),
          [&](OpBuilder &, Location, Value counter, ValueRange carried) {
            mapping.map(loop.getInductionVar(), counter);
            mapping.map(kept(loop.getRegionIterArgs()), carried);
            cloneBody(loop.getBody());
          },
          loop.getUnsignedCmp());
    } else {
      auto branch = cast<scf::IfOp>(op);
      copy = scf::IfOp::create(
          builder, op->getLoc(), mapping.lookupOrDefault(branch.getCondition()),
          [&](OpBuilder &, Location) { cloneBody(branch.thenBlock()); },
          [&](OpBuilder &, Location loc) {
            if (branch.elseBlock())
              cloneBody(branch.elseBlock());
            else
              scf::YieldOp::create(builder, loc);
          });
    }
    mapping.map(kept(op->getResults()), copy->getResults());
  }

  Operation *root;
  DenseSet<Operation *> ops;
  DenseSet<Value> values;
};

struct BulkGroup : CopyGroup {
  SmallVector<BulkPlan, 2> plans;
};

} // namespace

static unsigned countLoopsAround(Operation *op) {
  unsigned count = 0;
  while ((op = op->getParentOfType<scf::ForOp>()))
    ++count;
  return count;
}

/// Whether the consumers may have to meet at a cluster barrier, which the producer would hold up.
static bool mayJoinCtas(LaunchOp launch) {
  WalkResult walk = launch.walk([&](Operation *op) {
    auto access = dyn_cast<AccessOpInterface>(op);
    bool joins = getScratchUse(op).crossesCtas || (access && !isUnordered(access));
    return joins ? WalkResult::interrupt() : WalkResult::advance();
  });
  return walk.wasInterrupted();
}

/// The groups whose copies the engine can make and the producer can reach.
static SmallVector<BulkGroup, 0> findBulkGroups(KernelOp kernel, LaunchOp launch) {
  Alignment alignment(kernel);
  SmallVector<BulkGroup, 0> groups;
  for (const CopyGroup &group : findCopyGroups(launch)) {
    BulkGroup bulk{group};
    for (CopyOp copy : group.copies) {
      const Layout &matrix = copy.getBuffer().getType().getLayout().getValue();
      std::optional<BulkPlan> plan = planBulkCopy(
          copy, copy.getIndexMap().rightInverse(matrix.getIndexBits()), matrix, alignment);
      if (plan && !mayWrite(launch, copy.getArray()) &&
          ProducerSlice(launch).add(copy, plan->starts) &&
          ProducerSlice(launch).add(copy, plan->array))
        bulk.plans.push_back(*plan);
    }
    if (bulk.plans.size() == bulk.copies.size())
      groups.push_back(std::move(bulk));
  }
  return groups;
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
  // A loop's last products are still in flight when it ends.
  while (isa_and_present<MmaWaitOp>(last->getNextNode()))
    last = last->getNextNode();
  return last;
}

/// Releases the oldest slot after `op`, if `count` is above `than`.
static void releaseIfAbove(Operation *op, Value count, Value than, Value ring) {
  OpBuilder builder(op->getNextNode());
  Location loc = op->getLoc();
  Value above = arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::sgt, count, than);
  builder.setInsertionPointToStart(scf::IfOp::create(builder, loc, above).thenBlock());
  RingReleaseOp::create(builder, loc, ring);
}

/// Lets a product that reads only rings stay in flight until its result is needed, so that the
/// arithmetic in between hides behind it. The slots that it frees are released after the wait.
static void deferWait(MmaOp product, RolesOp roles) {
  auto readsOtherMemory = [&](Value operand) {
    auto slice = operand.getDefiningOp<SliceOp>();
    return slice && roles->isAncestor(slice.getBuffer().getDefiningOp());
  };
  if (product.getAsync() || product.getB().getType().getTile().getElementType().isFloat(8) ||
      llvm::any_of(product->getOperands(), readsOtherMemory))
    return;
  SmallVector<Operation *> releases;
  Operation *next = product->getNextNode();
  for (; isa_and_present<RingReleaseOp>(next); next = next->getNextNode())
    releases.push_back(next);

  auto canPass = [&](Operation *op) {
    return op && !op->hasTrait<OpTrait::IsTerminator>() &&
           (isMemoryEffectFree(op) || isa<MmaOp, MmaWaitOp, RingWaitOp, RingReleaseOp>(op)) &&
           llvm::none_of(product->getUsers(),
                         [&](Operation *user) { return op->isAncestor(user); });
  };
  Operation *last = nullptr;
  uint32_t later = 0;
  for (; canPass(next); next = next->getNextNode()) {
    later += isa<MmaOp>(next) ? 1 : 0;
    last = next;
  }
  if (!last)
    return;
  product.setAsync(true);
  OpBuilder builder(product.getContext());
  builder.setInsertionPointAfter(last);
  auto wait = MmaWaitOp::create(builder, product.getLoc(), later, product);
  product.getResult().replaceAllUsesExcept(wait, wait);
  for (Operation *release : releases)
    release->moveAfter(wait);
}

namespace {

class Specializer {
public:
  Specializer(KernelOp kernel, LaunchOp launch, MutableArrayRef<BulkGroup> groups)
      : kernel(kernel), launch(launch), groups(groups), builder(kernel.getContext()),
        slice(launch) {}

  void run(unsigned deepest, bool canStore) {
    // The roles come first, so that the buffers count as live throughout.
    Block *body = launch.getBody();
    builder.setInsertionPointToEnd(body);
    roles = RolesOp::create(builder, launch.getLoc());
    Block &consumer = roles.getConsumer().emplaceBlock();
    Block &producer = roles.getProducer().emplaceBlock();
    consumer.getOperations().splice(consumer.end(), body->getOperations(), body->begin(),
                                    roles->getIterator());
    slice = ProducerSlice(roles);

    if (canStore)
      storeInBulk(roles);

    SmallVector<CopyGroup> inner;
    for (BulkGroup &group : groups) {
      growBuffers(group, roles, 1, kReservedBytes);
      if (countLoopsAround(group.wait) == deepest)
        inner.push_back(group);
    }
    int64_t slots =
        growBuffers(inner, roles, kernel.getNumStages().value_or(kDefaultSlots), kReservedBytes);
    DenseMap<Operation *, ProductWaits> overlapped;
    for (CopyGroup &group : inner)
      if (auto loop = dyn_cast<scf::ForOp>(group.wait->getParentOp());
          loop && slots > 1 && !overlapped.contains(loop))
        overlapped[loop] = overlapProducts(loop, inner);
    for (BulkGroup &group : groups)
      rewrite(group, overlapped.lookup(group.wait->getParentOp()));

    IRMapping mapping;
    builder.setInsertionPointToEnd(&producer);
    slice.clone(consumer, builder, mapping);
    for (Operation *op : llvm::reverse(producerOps))
      op->erase();
    SmallVector<MmaOp> products;
    roles.walk([&](MmaOp product) { products.push_back(product); });
    for (MmaOp product : products)
      deferWait(product, roles);
  }

private:
  /// Puts both sides of the ring where the group's copies were.
  void rewrite(BulkGroup &group, ProductWaits waits) {
    Location loc = group.copies.front().getLoc();
    int64_t bytes = 0;
    int64_t slots = group.copies.front().getBuffer().getType().getShape().front();
    for (CopyOp copy : group.copies)
      bytes += getBufferBytes(copy.getBuffer().getType()) / slots;
    bool multicast =
        llvm::any_of(group.plans, [](const BulkPlan &plan) { return plan.sharers != 0; });
    emitRemark(loc) << "a producer warp feeds a ring of " << slots << " bulk copies";
    builder.setInsertionPoint(roles);
    Value ring = RingOp::create(builder, loc, RingType::get(loc.getContext(), slots, multicast));

    if (waits.inside) {
      auto loop = cast<scf::ForOp>(group.wait->getParentOp());
      releaseIfAbove(waits.inside, loop.getInductionVar(), loop.getLowerBound(), ring);
      releaseIfAbove(waits.after, loop.getUpperBound(), loop.getLowerBound(), ring);
    } else {
      builder.setInsertionPointAfter(findLastReader(group));
      RingReleaseOp::create(builder, loc, ring);
    }

    builder.setInsertionPointAfter(group.wait);
    Value slot = produce(RingAcquireOp::create(builder, loc, ring, bytes), {});
    for (auto [copy, plan] : llvm::zip(group.copies, group.plans)) {
      SmallVector<Value> inputs = {buildTensorMap(builder, copy.getLoc(), plan)};
      llvm::append_range(inputs, plan.starts);
      produce(BulkLoadOp::create(builder, copy.getLoc(), inputs.front(), plan.starts,
                                 copy.getBuffer(), slot, ring, plan.steps, plan.sharers),
              inputs);
    }
    group.replaceWithSlot(RingWaitOp::create(builder, loc, ring));
  }

  template <typename Op>
  Op produce(Op op, ValueRange inputs) {
    slice.add(op, inputs);
    slice.keep(op);
    producerOps.push_back(op);
    return op;
  }

  KernelOp kernel;
  LaunchOp launch;
  MutableArrayRef<BulkGroup> groups;
  OpBuilder builder;
  RolesOp roles;
  ProducerSlice slice;
  SmallVector<Operation *> producerOps;
};

} // namespace

void tile::specializeWarps(KernelOp kernel) {
  Machine machine = Machine::of(kernel);
  auto launch = dyn_cast<LaunchOp>(kernel.getBody()->back());
  int64_t warps = machine.threads.warps;
  // Registers move between whole groups, and one consumer group already has all that it can use.
  int64_t producers = warps > kGroupWarps ? kGroupWarps : 1;
  if (!launch || kernel->hasAttr(kNoBulkAttr) || machine.producerWarps != 0 ||
      (warps + producers) * machine.threads.lanes > machine.chip.maxThreadsPerCta)
    return;
  SmallVector<BulkGroup, 0> groups = findBulkGroups(kernel, launch);
  unsigned deepest = 0;
  for (BulkGroup &group : groups)
    deepest = std::max(deepest, countLoopsAround(group.wait));
  int64_t bytes = kReservedBytes;
  int64_t scratch = 0;
  if (deepest != 0)
    launch.walk([&](Operation *op) {
      if (isa<SharedOp>(op))
        bytes += getSharedBytes(op);
      else
        scratch = std::max(scratch, getSharedBytes(op));
    });
  bytes += scratch;
  // A ring's buffers can share their bytes with nothing.
  if (deepest == 0 || bytes > machine.chip.sharedBytes ||
      (machine.threads.ctas > 1 && mayJoinCtas(launch)))
    return;
  kernel->setAttr(kProducerWarpsAttr, Builder(kernel).getI64IntegerAttr(producers));
  Specializer(kernel, launch, groups)
      .run(deepest, bytes + kBulkStoreBytes <= machine.chip.sharedBytes);
}
