// Makes a program's accesses take effect in program order, although many threads make them.
//
// A walk keeps the accesses that no barrier has yet ordered, and puts a barrier before any access
// that conflicts with one of them. Control flow is uniform, so a barrier may stand anywhere.

#include "tile/Planning/Barriers.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Analysis/Effects.h"
#include "tile/Analysis/Machine.h"
#include "tile/Dialect/Tile/IR/Access.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Dialect/Tile/IR/ExchangeOps.h"
#include "tile/Dialect/Tile/IR/StagingOps.h"
#include "tile/Dialect/Tile/IR/TensorMemoryOps.h"
#include "tile/Dialect/Tile/IR/TileOps.h"
#include "tile/Planning/Scratch.h"
#include "tile/Planning/SharedSpace.h"

namespace mlir::tile {

namespace {

/// The kinds of barrier, each of which includes joining the CTA.
enum Order : uint8_t { kNone = 0, kCta = 1, kCluster = 2 | kCta, kProxy = 4 | kCta };

bool includes(unsigned order, unsigned other) { return (order & other) == other; }

/// Each access is compared with all the open ones. A needless barrier after this many costs a
/// kernel next to nothing, and keeps that work linear.
constexpr size_t kMaxOpenTouches = 256;

struct Touch {
  Operation *op;
  /// The root of a global array; null for shared memory.
  Value array;
  /// The bytes of shared memory.
  int64_t begin = 0, end = 0;
  bool writes = false;
  /// Whether other CTAs read those bytes too.
  bool isReadByPeers = false;
  /// Whether the op's indices still have the values that it used.
  bool isCurrent = true;
  /// The barriers that have passed since.
  unsigned ordered = kNone;

  auto getKey() const { return std::tie(op, array, begin, end, writes); }
};

using Touches = SmallVector<Touch>;

void merge(Touches &into, ArrayRef<Touch> touches) {
  llvm::SmallDenseMap<Operation *, SmallVector<const Touch *, 2>> fresh;
  for (const Touch &touch : touches)
    fresh[touch.op].push_back(&touch);
  llvm::SmallPtrSet<const Touch *, 4> merged;
  for (Touch &known : into) {
    auto found = fresh.find(known.op);
    if (found == fresh.end())
      continue;
    for (const Touch *touch : found->second) {
      if (touch->getKey() != known.getKey())
        continue;
      known.isCurrent &= touch->isCurrent;
      known.ordered &= touch->ordered;
      merged.insert(touch);
    }
  }
  for (const Touch &touch : touches)
    if (!merged.contains(&touch))
      into.push_back(touch);
}

class BarrierInserter {
public:
  explicit BarrierInserter(KernelOp kernel) : machine(Machine::of(kernel)), writes(kernel) {
    kernel.walk([&](MmaOp) { hasProxyReads = true; });
  }

  void visit(Region &region, Touches &open) {
    for (Block &block : region)
      for (Operation &op : block)
        visit(&op, open);
  }

private:
  void visit(Operation *op, Touches &open) {
    if (auto barrier = dyn_cast<BarrierOp>(op))
      return pass(barrier, open);
    limit(op, open);
    if (auto roles = dyn_cast<RolesOp>(op))
      return visit(roles.getConsumer(), open);
    if (isa<LoopLikeOpInterface>(op))
      return visitLoop(op, open);
    if (auto branch = dyn_cast<scf::IfOp>(op)) {
      Touches otherwise = open;
      visit(branch.getThenRegion(), open);
      visit(branch.getElseRegion(), otherwise);
      return merge(open, otherwise);
    }
    if (Touches touches = getTouches(op); !touches.empty()) {
      orderBefore(op, touches, open);
      merge(open, touches);
    }
    if (auto wait = dyn_cast<CopyWaitOp>(op))
      reopenSources(wait, open);
    if (isa<MmaWaitOp>(op))
      reopenProducts(*op->getBlock(), open);
    for (Region &region : op->getRegions())
      visit(region, open);
  }

  /// Closes the open accesses to global memory before `op` if there are too many.
  void limit(Operation *op, Touches &open) const {
    bool cluster = machine.threads.ctas > 1;
    // Not every thread runs a combiner.
    if (open.size() <= kMaxOpenTouches || op->getParentOfType<ReduceOp>() ||
        op->getParentOfType<ScanOp>() || llvm::count_if(open, [](const Touch &touch) {
                                           return touch.array != nullptr;
                                         }) <= std::ptrdiff_t{kMaxOpenTouches})
      return;
    OpBuilder builder(op);
    pass(BarrierOp::create(builder, op->getLoc(), cluster, /*proxy=*/false), open);
  }

  /// Copies read their sources until the wait, past any barrier before it.
  void reopenSources(CopyWaitOp wait, Touches &open) const {
    for (Value buffer : wait.getBuffers())
      for (Operation *user : buffer.getUsers())
        for (const Touch &touch : getTouches(user))
          if (touch.array)
            merge(open, touch);
  }

  void visitLoop(Operation *loop, Touches &open) {
    // One barrier before the loop is cheaper than one in each iteration.
    Touches inside;
    loop->walk([&](Operation *op) { llvm::append_range(inside, getTouches(op)); });
    orderBefore(loop, inside, open);

    // The second round sees the back edge. A while loop leaves from between its regions.
    merge(open, getBackEdge(loop, open));
    Touches carried = open;
    for (Region &region : loop->getRegions()) {
      visit(region, carried);
      merge(open, carried);
    }
    for (Touch &touch : open)
      touch.isCurrent &= hasInvariantIndices(touch.op, loop);
    reopenProducts(loop->getRegion(0).front(), open);
  }

  /// Products in flight read until their wait, past any barrier before it.
  void reopenProducts(Block &block, Touches &open) const {
    for (MmaOp product : block.getOps<MmaOp>())
      if (product.getAsync())
        merge(open, getTouches(product));
  }

  /// What one iteration leaves open for the next, from a first round over the body. That round is
  /// not repeated when an outer loop comes by again, which would double the work at each level:
  /// barriers are only ever added, so its result stays safe.
  Touches getBackEdge(Operation *loop, Touches carried) {
    if (auto known = backEdges.find(loop); known != backEdges.end())
      return known->second;
    for (Region &region : loop->getRegions())
      visit(region, carried);
    // Different programs are unordered, but they do use the same shared memory.
    llvm::erase_if(carried, [&](const Touch &touch) {
      return !loop->isAncestor(touch.op) || (touch.array && loop->hasAttr(kGridLoopAttr));
    });
    for (Touch &touch : carried)
      touch.isCurrent &= hasInvariantIndices(touch.op, loop);
    return backEdges[loop] = carried;
  }

  static bool hasInvariantIndices(Operation *op, Operation *loop) {
    auto isOutside = [&](Value value) {
      return !loop->isAncestor(value.getParentBlock()->getParentOp());
    };
    auto access = dyn_cast<AccessOpInterface>(op);
    return access && isOutside(access.getArray()) && llvm::all_of(access.getIndices(), isOutside);
  }

  /// A producer would hold up a cluster's barrier, so a cluster gets one only if all its accesses
  /// to global memory are proven unordered.
  bool isFedCluster() const { return machine.threads.ctas > 1 && machine.producerWarps != 0; }

  Touches getTouches(Operation *op) const {
    Touches touches;
    auto addShared = [&](Operation *owner, bool writes) {
      int64_t begin = owner->getAttrOfType<IntegerAttr>(kSharedOffsetAttr).getInt();
      touches.push_back({op, {}, begin, begin + getSharedBytes(owner), writes});
    };
    if (op->hasAttr(kSharedOffsetAttr) && !isa<SharedOp, RingOp, TensorMemoryOp>(op)) {
      addShared(op, /*writes=*/true);
      touches.back().isReadByPeers = machine.hasPeerShared() && getScratchUse(op).crossesCtas;
    }
    auto copy = dyn_cast<CopyOp>(op);
    for (MemoryUse use : getMemoryUses(op)) {
      if (auto buffer = use.root.getDefiningOp<SharedOp>()) {
        if (copy ? !copy.getRefill() : !isa<BulkStoreOp>(op))
          addShared(buffer, use.writes);
      } else if (!isFedCluster() && writes.reach(use.root)) {
        touches.push_back({op, use.root, 0, 0, use.writes});
      }
    }
    return touches;
  }

  /// Whether each element is touched by one and the same thread in both accesses.
  bool isSameThread(const Touch &earlier, const Touch &later) const {
    auto a = dyn_cast<AccessOpInterface>(earlier.op);
    auto b = dyn_cast<AccessOpInterface>(later.op);
    if (!earlier.isCurrent || !a || !b || isa<CopyOp>(*a) || isa<CopyOp>(*b) ||
        a.getArray() != b.getArray() || !llvm::equal(a.getIndices(), b.getIndices()) ||
        a.getSpans() != b.getSpans() ||
        llvm::any_of(a.getIndices().getTypes(), llvm::IsaPred<RankedTensorType>))
      return false;
    // Every replica loads, but only the first one writes. A matrix instruction has one lane move
    // another's elements.
    Layout layout = machine.getLayout(a.getTileType());
    return layout == machine.getLayout(b.getTileType()) && !a.getArray().getType().getLayout() &&
           (layout.getThreadMap().zeroBits() == 0 || (!isa<LoadOp>(*a) && !isa<LoadOp>(*b)));
  }

  static bool isApart(const Touch &earlier, const Touch &later) {
    auto a = dyn_cast<AccessOpInterface>(earlier.op);
    auto b = dyn_cast<AccessOpInterface>(later.op);
    // A copy's indices describe its source, not its buffer.
    return earlier.isCurrent && a && b && (later.array || (!isa<CopyOp>(*a) && !isa<CopyOp>(*b))) &&
           areApart(a, b);
  }

  /// Atomics of one kind commute, unless someone looks at what they return.
  static bool commute(Operation *first, Operation *second) {
    auto a = dyn_cast<AtomicOp>(first);
    auto b = dyn_cast<AtomicOp>(second);
    return a && b && a.getKind() == b.getKind() && a->use_empty() && b->use_empty() &&
           a.getArray() == b.getArray() && a.getKind() != AtomicKind::Exchange &&
           a.getKind() != AtomicKind::CompareExchange;
  }

  /// A copy's write belongs to the wait that completes it.
  static bool completes(Operation *first, Operation *second) {
    return isa<CopyOp>(first) && isa<CopyWaitOp>(second);
  }

  unsigned getNeededOrder(const Touch &earlier, const Touch &later) const {
    if ((!earlier.writes && !later.writes) ||
        (earlier.array == nullptr) != (later.array == nullptr) || isSameThread(earlier, later))
      return kNone;
    bool conflicts = !commute(earlier.op, later.op) && !isApart(earlier, later);
    if (!later.array) {
      if (!conflicts || earlier.end <= later.begin || later.end <= earlier.begin ||
          completes(earlier.op, later.op))
        return kNone;
      return (isa<MmaOp>(later.op) ? kProxy : kCta) | (earlier.isReadByPeers ? kCluster : kCta);
    }
    if (isOrderingAtomic(earlier.op) || isOrderingAtomic(later.op) ||
        (conflicts && mayOverlap(earlier.array, later.array)))
      return machine.threads.ctas > 1 ? kCluster : kCta;
    return kNone;
  }

  void orderBefore(Operation *op, ArrayRef<Touch> touches, Touches &open) const {
    unsigned missing = kNone;
    for (const Touch &earlier : open)
      for (const Touch &later : touches)
        missing |= getNeededOrder(earlier, later) & ~earlier.ordered;
    if (missing == kNone)
      return;
    auto barrier = dyn_cast_or_null<BarrierOp>(op->getPrevNode());
    if (!barrier) {
      OpBuilder builder(op);
      barrier = BarrierOp::create(builder, op->getLoc());
    }
    barrier.setCluster(barrier.getCluster() || includes(missing | kCta, kCluster));
    barrier.setProxy(barrier.getProxy() || includes(missing | kCta, kProxy));
    pass(barrier, open);
  }

  /// Records a barrier, and forgets the accesses that can need no other.
  void pass(BarrierOp barrier, Touches &open) const {
    unsigned order =
        kCta | (barrier.getCluster() ? kCluster : 0) | (barrier.getProxy() ? kProxy : 0);
    for (Touch &touch : open)
      touch.ordered |= order;
    llvm::erase_if(open, [&](const Touch &touch) {
      unsigned most = kCta;
      if (touch.isReadByPeers || (touch.array && machine.threads.ctas > 1))
        most = kCluster;
      else if (!touch.array && touch.writes && hasProxyReads &&
               !touch.op->hasAttr(kSharedOffsetAttr))
        most = kProxy;
      return includes(touch.ordered, most);
    });
  }

  Machine machine;
  Writes writes;
  DenseMap<Operation *, Touches> backEdges;
  bool hasProxyReads = false;
};

} // namespace

void insertBarriers(KernelOp kernel) {
  Touches open;
  BarrierInserter(kernel).visit(kernel.getBodyRegion(), open);
  kernel->setAttr(kOrderedAttr, UnitAttr::get(kernel.getContext()));
}

} // namespace mlir::tile
