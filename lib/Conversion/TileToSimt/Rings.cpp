// Lowers rings to mbarriers and bulk copies, and roles to a branch.
//
// A slot has two barriers. *Full* completes when the producer has announced the slot's bytes and
// the copy engine has delivered them. *Empty* completes when each consumer warp has released the
// slot.
//
// Where the issuer is at one end of a ring, the end of its products arrives in its place. In a
// pair, the first CTA's issuer acts for both, and the other only tells it when a slot there is
// full.

#include "Addressing.h"
#include "Patterns.h"
#include "TensorMemory.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Dialect/Tile/IR/LaunchOps.h"
#include "tile/Dialect/Tile/IR/StagingOps.h"
#include "tile/Layout/Swizzle.h"
#include "tile/Planning/Budget.h"

using namespace mlir;
using namespace mlir::tile;

using arith::CmpIPredicate;

namespace {

/// A ring as one thread sees it. Its counters are local variables, which LLVM turns into registers.
class Ring {
public:
  enum Counter : uint8_t { kNextSlot, kPhase, kOldestSlot, kCounters };

  Ring(Emitter &e, RingType type, ValueRange values)
      : e(e), slots(type.getSlots()), barriers(values[0]), counters(values[1]) {}

  Value getFull(Value slot) { return e.advance(barriers, slot, sizeof(uint64_t)); }
  Value getEmpty(Value slot) { return getFull(e.add(slot, slots)); }

  Value get(Counter counter) {
    return e.create<LLVM::LoadOp>(e.builder.getI32Type(), getAddress(counter));
  }
  void set(Counter counter, Value value) { e.create<LLVM::StoreOp>(value, getAddress(counter)); }

  /// Moves a counter on by one slot, and gives the slot that it was at.
  Value step(Counter counter) {
    Value slot = get(counter);
    Value wraps = e.compare(CmpIPredicate::eq, slot, slots - 1);
    set(counter, e.select(wraps, e.i32(0), e.add(slot, 1)));
    if (counter == kNextSlot)
      set(kPhase, e.bitXor(get(kPhase), e.select(wraps, e.i32(1), e.i32(0))));
    return slot;
  }

private:
  Value getAddress(Counter counter) { return e.advance(counters, e.i32(counter), sizeof(int32_t)); }

  Emitter &e;
  int64_t slots;
  Value barriers;
  Value counters;
};

} // namespace

static Replacements lowerRing(RingOp op, Operands<RingOp> /*in*/, Emitter &e) {
  RingType type = op.getType();
  SmallVector<Value> values = {
      e.sharedAddress(op->getAttrOfType<IntegerAttr>(kSharedOffsetAttr).getInt()),
      e.create<LLVM::AllocaOp>(LLVM::LLVMPointerType::get(op.getContext()), e.builder.getI32Type(),
                               e.i32(Ring::kCounters))};
  Ring ring(e, type, values);
  for (Ring::Counter counter : {Ring::kNextSlot, Ring::kPhase, Ring::kOldestSlot})
    ring.set(counter, e.i32(0));
  Threads threads = e.machine.threads;
  bool isOperands = type.getKind() == RingKind::Operands;
  bool isShared = type.getMulticast() || (type.getKind() == RingKind::Sums && e.machine.isPaired);
  auto initialise = [&](int64_t fillers) {
    for (int64_t slot = 0; slot < type.getSlots(); ++slot) {
      e.create<simt::MbarrierInitOp>(ring.getFull(e.i32(slot)), fillers);
      e.create<simt::MbarrierInitOp>(ring.getEmpty(e.i32(slot)), (isOperands ? 1 : threads.warps) *
                                                                     (isShared ? threads.ctas : 1));
    }
    return Registers();
  };
  e.when(e.compare(CmpIPredicate::eq, e.create<simt::ThreadIdOp>(), 0), [&] {
    e.choose(
        isOperands ? isPairLeader(e) : Value(), [&] { return initialise(2); },
        [&] { return initialise(1); });
  });
  return {values};
}

static Replacements lowerAcquire(RingAcquireOp op, Operands<RingAcquireOp> in, Emitter &e) {
  Ring ring(e, op.getRing().getType(), in.getRing());
  // A fresh barrier counts the phase before its first as complete, so the first round does not
  // wait.
  Value parity = e.bitXor(ring.get(Ring::kPhase), 1);
  Value slot = ring.step(Ring::kNextSlot);
  bool isSums = op.getRing().getType().getKind() == RingKind::Sums;
  e.when(isSums ? isPairLeader(e) : Value(),
         [&] { e.create<simt::MbarrierWaitOp>(ring.getEmpty(slot), parity); });
  if (op.getBytes() != 0)
    e.create<simt::MbarrierArriveOp>(ring.getFull(slot), op.getBytesAttr());
  return {{slot}};
}

static Replacements lowerCommit(RingCommitOp op, Operands<RingCommitOp> in, Emitter &e) {
  Ring ring(e, op.getRing().getType(), in.getRing());
  commitProducts(e, ring.getFull(ring.step(Ring::kOldestSlot)));
  return {};
}

static Replacements lowerWait(RingWaitOp op, Operands<RingWaitOp> in, Emitter &e) {
  Ring ring(e, op.getRing().getType(), in.getRing());
  Value parity = ring.get(Ring::kPhase);
  Value slot = ring.step(Ring::kNextSlot);
  if (!op.getPassive())
    e.create<simt::MbarrierWaitOp>(ring.getFull(slot), parity);
  if (e.machine.isPaired && op.getRing().getType().getKind() == RingKind::Operands)
    e.when(e.compare(CmpIPredicate::ne, e.cta(), 0),
           [&] { arriveAtLeader(e, ring.getFull(slot)); });
  return {{slot}};
}

static Replacements lowerRelease(RingReleaseOp op, Operands<RingReleaseOp> in, Emitter &e) {
  RingType type = op.getRing().getType();
  Ring ring(e, type, in.getRing());
  Value barrier = ring.getEmpty(ring.step(Ring::kOldestSlot));
  if (type.getKind() == RingKind::Operands) {
    commitProducts(e, barrier, type.getMulticast());
    return {};
  }
  if (type.getKind() == RingKind::Sums) {
    e.create<simt::TensorFenceOp>();
    arriveAtLeader(e, barrier);
    return {};
  }
  if (op.getProxy())
    e.create<simt::ProxyFenceOp>();
  e.create<simt::WarpBarrierOp>();
  // Lane r tells CTA r.
  int64_t told = type.getMulticast() ? e.machine.threads.ctas : 1;
  e.when(e.compare(CmpIPredicate::ult, e.lane(), told), [&] {
    Value address = told > 1 ? e.create<simt::PeerAddressOp>(barrier, e.lane()) : barrier;
    e.create<simt::MbarrierArriveOp>(address, IntegerAttr());
  });
  return {};
}

/// Each warp group has a barrier, at which it waits and the group before it arrives.
static Replacements lowerTurn(TurnOp op, Operands<TurnOp> /*in*/, Emitter &e) {
  constexpr int64_t kFirstBarrier = 2;
  int64_t groups = e.machine.threads.warps / kGroupWarps;
  int64_t pair = 2 * kGroupWarps * e.machine.chip.warpSize;
  Value group = e.create<arith::DivUIOp>(e.warp(), e.i32(kGroupWarps));
  TurnStep step = op.getStep();
  bool passes = step == TurnStep::Open || step == TurnStep::Pass;
  auto meet = [&] {
    Value owner = passes ? e.bitAnd(e.add(group, 1), groups - 1) : group;
    e.create<simt::NamedBarrierOp>(e.add(owner, kFirstBarrier), pair, passes);
  };
  if (step == TurnStep::Take || step == TurnStep::Pass)
    meet();
  else
    e.when(e.compare(CmpIPredicate::eq, group, passes ? groups - 1 : 0), meet);
  return {};
}

/// Coordinates are 32-bit. A start beyond these limits is out of range, and stays so.
static SmallVector<Value> toCoordinates(Emitter &e, ArrayRef<ValueRange> starts) {
  return llvm::map_to_vector(starts, [&](ValueRange start) {
    Type type = start.front().getType();
    Value clamped = e.min(e.max(start.front(), e.integer(type, -kMaxTileElements)),
                          e.integer(type, kMaxBulkExtent));
    return e.resize(clamped, e.builder.getI32Type());
  });
}

namespace {

/// The boxes that fill one slot of a buffer.
class Boxes {
public:
  Boxes(Emitter &e, ArrayRef<ValueRange> starts, ArrayRef<int64_t> steps, ArrayType buffer,
        Value slot)
      : e(e), steps(steps), rank(starts.size()), slot(slot),
        bits((steps.size() / rank) - llvm::Log2_64(e.machine.threads.ctas)),
        boxBytes(buffer.getLayout().getValue()[Level::Offset].count() * getElementBytes(buffer) >>
                 bits) {
    origin = toCoordinates(e, starts);
    origin = move(e.cta(), bits, llvm::Log2_64(e.machine.threads.ctas));
  }

  unsigned getBits() const { return bits; }
  Value getAddress(Value number) { return e.advance(slot, e.mul(number, boxBytes)); }
  SmallVector<Value> getCoordinates(Value number) { return move(number, 0, bits); }

private:
  SmallVector<Value> move(Value number, unsigned firstStep, unsigned count) {
    SmallVector<Value> coordinates;
    for (auto [axis, start] : llvm::enumerate(origin)) {
      LinearMap distances;
      for (unsigned bit = 0; bit < count; ++bit)
        distances.append(steps[((firstStep + bit) * rank) + axis]);
      coordinates.push_back(e.add(start, e.apply(distances, number)));
    }
    return coordinates;
  }

  Emitter &e;
  ArrayRef<int64_t> steps;
  size_t rank;
  Value slot;
  unsigned bits;
  int64_t boxBytes;
  SmallVector<Value> origin;
};

} // namespace

static Replacements lowerBulkLoad(BulkLoadOp op, Operands<BulkLoadOp> in, Emitter &e) {
  ArrayType buffer = op.getBuffer().getType();
  Boxes boxes(e, in.getStarts(), op.getSteps(), buffer,
              getMatrixAddress(e, buffer, in.getBuffer().front(), in.getSlot()));
  Value full = Ring(e, op.getRing().getType(), in.getRing()).getFull(in.getSlot().front());

  // A sharer's bits are the low bits of the numbers of its boxes.
  uint32_t sharers = op.getSharers();
  unsigned ownBits = boxes.getBits() - llvm::popcount(sharers);
  LinearMap share;
  for (uint32_t bit = 1, next = 0; bit <= sharers; bit *= 2)
    share.append((sharers & bit) != 0 ? 1U << next++ : 0);
  Value receivers = e.ctasAlike(sharers);
  for (int64_t own = 0; own < (1 << ownBits); ++own) {
    if ((op.getIdle() >> own & 1) != 0)
      continue;
    Value number = e.bitOr(e.apply(share, e.cta()), e.i32(own << llvm::popcount(sharers)));
    e.create<simt::BulkLoadOp>(boxes.getAddress(number), in.getMap().front(), full,
                               boxes.getCoordinates(number), receivers);
  }
  return {};
}

static Replacements lowerBulkStore(BulkStoreOp op, Operands<BulkStoreOp> in, Emitter &e) {
  ArrayType buffer = op.getBuffer().getType();
  const Layout &box = buffer.getLayout().getValue();
  const Layout &layout = *findLayout(op.getValue().getType());
  unsigned fastAxis = Swizzle::match(box, getElementBytes(buffer))->axis;
  LinearMap intoBox = getShrinkMap(layout.getShape(), box.getShape());

  // Each warp has a box to itself. Its other registers make further boxes.
  Layout part = layout.shrink(box.getShape());
  LinearMap within = part[Level::Register]
                         .then(intoBox.rightInverse(box.getIndexBits()))
                         .then(layout.getRegisterMap());
  part[Level::Warp] = part[Level::Cta] = {};
  LinearMap warps = LinearMap(SmallVector<uint32_t>(layout[Level::Lane].size(), 0))
                        .concat(layout[Level::Warp])
                        .concat(layout[Level::Cta]);
  SmallVector<Value> origin = toCoordinates(e, in.getStarts());
  Value isSender = e.compare(CmpIPredicate::eq, e.lane(), 0);
  int64_t round = 0, slots = buffer.getShape()[0] / e.machine.threads.warps;
  for (uint32_t first = 0; first < layout.getRegisterCount(); ++first) {
    if ((first & within.reach()) != 0 || isPadding(op.getValue().getType(), first))
      continue;
    if (round == 0 || round >= slots) {
      e.when(isSender, [&] { e.create<simt::BulkWaitOp>(round == 0 ? 0 : slots - 1); });
      e.create<simt::WarpBarrierOp>();
    }
    Value slot = getMatrixAddress(e, buffer, in.getBuffer().front(),
                                  e.add(e.mul(e.warp(), slots), round++ % slots));
    Registers values;
    for (uint32_t reg = 0; reg < within.count(); ++reg)
      values.push_back(in.getValue()[first | within(reg)]);
    storeShared(e, {slot, getByteOffsets(box, getElementBytes(buffer))}, part, values);
    e.create<simt::ProxyFenceOp>();
    e.create<simt::WarpBarrierOp>();
    e.when(isSender, [&] {
      SmallVector<Value> coordinates = origin;
      Value isInTile = e.boolean(true);
      for (auto [coordinate, axis] : llvm::zip(coordinates, std::array{fastAxis, 1 - fastAxis})) {
        LinearMap byWarp = warps.then(layout.getAxisMap(axis));
        int64_t step = layout.getCoordinate(layout[Level::Register](first), axis);
        coordinate = e.add(e.add(coordinate, e.apply(byWarp, e.thread())), step);
        isInTile =
            e.both(isInTile, e.isBelow(byWarp, step, op.getValue().getType().getDimSize(axis)));
      }
      e.when(isInTile,
             [&] { e.create<simt::BulkStoreOp>(slot, in.getMap().front(), coordinates); });
      e.create<simt::BulkCommitOp>();
    });
  }
  return {};
}

void tile::addRingLowerings(Lowerings &lowerings) {
  lowerings.add(lowerRing);
  lowerings.add(lowerAcquire);
  lowerings.add(lowerCommit);
  lowerings.add(lowerWait);
  lowerings.add(lowerRelease);
  lowerings.add(lowerTurn);
  lowerings.add(lowerBulkLoad);
  lowerings.add(lowerBulkStore);
}

void tile::inlineRoles(Operation *op, Machine machine) {
  auto roles = cast<RolesOp>(op);
  IRRewriter rewriter(roles);
  Emitter e(rewriter, roles, machine);
  bool multicast = llvm::any_of(roles->getBlock()->getOps<RingOp>(),
                                [](RingOp ring) { return ring.getType().getMulticast(); });
  auto joinCluster = [&] {
    e.create<simt::WarpBarrierOp>();
    e.create<simt::ClusterArriveOp>();
    e.create<simt::ClusterWaitOp>();
  };
  // Barriers are set up before anyone uses them.
  if (multicast || machine.isPaired)
    joinCluster();
  else
    e.create<simt::BarrierOp>(IntegerAttr());

  int64_t consumers = machine.threads.perCta();
  Budget budget = Budget::of(roles);
  Value thread = e.create<simt::ThreadIdOp>();
  // The assembler keeps the issuer's work in uniform registers only if it sees the warp stay whole.
  Value first =
      roles.getIssuer().empty() ? thread : e.shuffle(simt::ShuffleMode::Index, thread, e.i32(0));
  auto insert = [&](Region &role) {
    rewriter.getBlock()->getOperations().splice(rewriter.getInsertionPoint(),
                                                role.front().getOperations());
  };
  auto produce = [&] {
    if (!roles.getIssuer().empty())
      e.when(e.compare(CmpIPredicate::eq, first, consumers + machine.threads.lanes),
             [&] { insert(roles.getIssuer()); });
    e.when(e.compare(CmpIPredicate::eq, thread, consumers), [&] { insert(roles.getProducer()); });
  };
  auto consume = [&] {
    bool stores = roles.walk([](BulkStoreOp) { return WalkResult::interrupt(); }).wasInterrupted();
    insert(roles.getConsumer());
    if (stores)
      e.create<simt::BulkWaitOp>(0);
  };
  auto play = [&](function_ref<void()> role, int64_t count, bool raise) -> Registers {
    if (machine.producerWarps >= kGroupWarps)
      e.create<simt::SetRegistersOp>(count, raise);
    role();
    // No CTA leaves while a peer may still release a slot to it. Only an arrival that releases
    // is ordered after that.
    if (multicast)
      joinCluster();
    return {};
  };
  e.choose(
      e.compare(CmpIPredicate::uge, first, consumers),
      [&] { return play(produce, budget.producerRegisters, false); },
      [&] { return play(consume, budget.registers, true); });
  rewriter.eraseOp(roles);
}
