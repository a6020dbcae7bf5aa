// Lowers the allocation of tensor memory, its products, and their queue.
//
// Product n of the queue has two barriers, which n + 2 uses again. *Ready* completes when each
// consumer warp has handed it over, and *done* when it has ended.

#include "TensorMemory.h"

#include "MatrixOperands.h"
#include "Patterns.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Dialect/Tile/IR/TensorMemoryOps.h"
#include "tile/Planning/TensorMemory.h"

using namespace mlir;
using namespace mlir::tile;

using arith::CmpIPredicate;

namespace {

/// The memory as one thread sees it.
struct Memory {
  Memory(Emitter &e, ValueRange values)
      : e(e), barriers(values[0]), counter(values[1]), base(values[2]) {}

  Value getReady(Value ticket) const {
    return e.advance(barriers, e.bitAnd(ticket, kQueuedProducts - 1), sizeof(uint64_t));
  }
  Value getDone(Value ticket) const {
    return e.advance(getReady(ticket), kQueuedProducts * sizeof(uint64_t));
  }
  /// A fresh barrier counts the phase before its first as complete, which serves tickets below 0.
  void wait(Value barrier, Value ticket) const {
    e.create<simt::MbarrierWaitOp>(barrier,
                                   e.bitAnd(e.shift(ticket, -llvm::Log2_64(kQueuedProducts)), 1));
  }
  void waitForEnd(Value ticket) const { wait(getDone(ticket), ticket); }
  Value count() const { return e.create<LLVM::LoadOp>(e.builder.getI32Type(), counter); }

  Emitter &e;
  Value barriers, counter, base;
};

} // namespace

Value tile::isPairLeader(Emitter &e) {
  return e.machine.isPaired ? e.compare(CmpIPredicate::eq, e.cta(), 0) : Value();
}

// The arrival has a CTA's scope, as in CUTLASS's pairs: what it announces is in the CTA's own
// memories, behind a fence. A cluster's scope would take a round trip to global memory.
void tile::arriveAtLeader(Emitter &e, Value barrier) {
  e.create<simt::WarpBarrierOp>();
  e.when(e.compare(CmpIPredicate::eq, e.lane(), 0), [&] {
    Value address = e.machine.isPaired ? e.create<simt::PeerAddressOp>(barrier, e.i32(0)) : barrier;
    e.create<simt::MbarrierArriveOp>(address, IntegerAttr());
  });
}

/// The elected lane's part of `commitProducts`.
static void commit(Emitter &e, Value barrier, bool toAll) {
  Value all = e.integer(e.builder.getI16Type(), (1 << e.machine.threads.ctas) - 1);
  e.create<simt::TensorCommitOp>(barrier, toAll || e.machine.isPaired ? all : Value(),
                                 e.machine.isPaired);
}

void tile::commitProducts(Emitter &e, Value barrier, bool toAll) {
  e.when(isPairLeader(e),
         [&] { e.when(e.create<simt::ElectOp>(), [&] { commit(e, barrier, toAll); }); });
}

//===------------------------------------------------------------------------------------------===//
// Allocation
//===------------------------------------------------------------------------------------------===//

/// Joins every thread that shares the memory, in whatever role.
static void joinOwners(Emitter &e) {
  e.create<simt::WarpBarrierOp>();
  e.create<simt::TensorFenceOp>();
  if (e.machine.isPaired) {
    e.create<simt::ClusterArriveOp>();
    e.create<simt::ClusterWaitOp>();
  } else {
    e.create<simt::BarrierOp>(IntegerAttr());
  }
  e.create<simt::TensorFenceOp>(/*after=*/true);
}

static Value isAmongFirst(Emitter &e, int64_t threads) {
  return e.compare(CmpIPredicate::ult, e.create<simt::ThreadIdOp>(), threads);
}

static Replacements lowerMemory(TensorMemoryOp op, Operands<TensorMemoryOp> /*in*/, Emitter &e) {
  Type i32 = e.builder.getI32Type();
  SmallVector<Value> values = {
      e.sharedAddress(op->getAttrOfType<IntegerAttr>(kSharedOffsetAttr).getInt()),
      e.create<LLVM::AllocaOp>(LLVM::LLVMPointerType::get(op.getContext()), i32, e.i32(1)),
      {}};
  Memory memory(e, values);
  e.create<LLVM::StoreOp>(e.i32(0), memory.counter);
  e.when(isAmongFirst(e, 1), [&] {
    for (int64_t ticket = 0; ticket < kQueuedProducts; ++ticket) {
      e.create<simt::MbarrierInitOp>(memory.getReady(e.i32(ticket)),
                                     e.machine.threads.warps * (e.machine.isPaired ? 2 : 1));
      e.create<simt::MbarrierInitOp>(memory.getDone(e.i32(ticket)), 1);
    }
  });
  // A pair allocates together, so each CTA must know that the other has started.
  if (e.machine.isPaired)
    joinOwners(e);
  else
    e.create<simt::WarpBarrierOp>();
  Value place = e.advance(memory.barriers, 2 * kQueuedProducts * sizeof(uint64_t));
  e.when(isAmongFirst(e, e.machine.threads.lanes), [&] {
    e.create<simt::TensorAllocOp>(place, getAllocatedColumns(e.machine.tensorColumns),
                                  e.machine.isPaired);
  });
  joinOwners(e);
  // The shuffle shows the assembler that it is uniform.
  values.back() = e.shuffle(simt::ShuffleMode::Index, e.load(place, i32, 1).front(), e.i32(0));
  return {values};
}

static Replacements lowerFree(TensorFreeOp /*op*/, Operands<TensorFreeOp> in, Emitter &e) {
  joinOwners(e);
  e.when(isAmongFirst(e, e.machine.threads.lanes), [&] {
    e.create<simt::TensorFreeOp>(Memory(e, in.getMemory()).base,
                                 getAllocatedColumns(e.machine.tensorColumns), e.machine.isPaired);
  });
  return {};
}

static Replacements lowerMatrix(TensorMatrixOp /*op*/, Operands<TensorMatrixOp> in, Emitter &e) {
  return {{e.add(Memory(e, in.getMemory()).base, in.getColumn().front())}};
}

//===------------------------------------------------------------------------------------------===//
// Products
//===------------------------------------------------------------------------------------------===//

/// The bytes from a matrix's first column to that of an element in its first lane.
static int64_t getOffset(Type type, Point point) {
  auto matrix = cast<TensorMatrixType>(type);
  uint32_t index = point[0] << matrix.getLayout().getValue().getAxisShift(0) | point[1];
  return getTensorPlaces(matrix)(index) >> kTensorLaneBits;
}

/// Where each instruction's sums start in a CTA's part of the matrix, but for those in its padding.
static SmallVector<Point> getCorners(TensorMatrixType sums, const MatrixInstruction &instruction) {
  const Layout &layout = sums.getLayout().getValue();
  SmallVector<Point> corners;
  for (int64_t row = 0; row < sums.getTile().getDimSize(0); row += instruction.m)
    for (int64_t column = 0; column < sums.getTile().getDimSize(1); column += instruction.n)
      if (((row << layout.getAxisShift(0) | column) & layout[Level::Cta].reach()) == 0)
        corners.push_back({row, column});
  return corners;
}

static void issue(TensorMmaOp op, Operands<TensorMmaOp> in, Emitter &e) {
  MatrixInstruction instruction = *findInstruction(op, e.machine.chip);
  TensorMatrixType sums = op.getSums().getType();
  const Layout &layout = sums.getLayout().getValue();
  auto describe = [&](SliceType slice, ValueRange address, Side side) -> SharedOperand {
    return {e, slice, address.front(), side, instruction, layout, layout[Level::Cta], e.cta()};
  };
  auto getAddress = [&](Value matrix, ValueRange base, Point point) {
    return e.add(base.front(), getOffset(matrix.getType(), point) / 4);
  };
  auto slice = dyn_cast<SliceType>(op.getA().getType());
  std::optional<SharedOperand> a;
  if (slice)
    a = describe(slice, in.getA(), kLeft);
  SharedOperand b = describe(op.getB().getType(), in.getB(), kRight);
  RankedTensorType left = slice ? slice.getTile()
                                : cast<TensorMatrixType>(op.getA().getType()).getTile(),
                   right = op.getB().getType().getTile();

  for (int64_t k = 0, depth = right.getDimSize(0); k < depth; k += instruction.k) {
    for (auto [row, column] : getCorners(sums, instruction)) {
      SmallVector<Value> scales;
      simt::ScaleKindAttr scaleKind;
      int64_t run = 0;
      if (!op.getScales().empty()) {
        RankedTensorType tile = cast<TensorMatrixType>(op.getScales()[kLeft].getType()).getTile();
        scaleKind = simt::ScaleKindAttr::get(op.getContext(), getScaleKind(tile.getElementType()));
        run = k * tile.getDimSize(1) / depth;
        scales = {getAddress(op.getScales()[kLeft], in.getScales()[kLeft], {row, run}),
                  getAddress(op.getScales()[kRight], in.getScales()[kRight], {run, column})};
      }
      e.create<simt::TensorMmaOp>(
          instruction.m, getWidth(instruction, right.getDimSize(1) - column),
          getKind(instruction, left.getElementType(), op.getIsUnsigned()),
          getKind(instruction, right.getElementType(), op.getIsUnsigned()),
          a ? a->at(e, {row, k}) : getAddress(op.getA(), in.getA(), {row, k}), b.at(e, {k, column}),
          getAddress(op.getSums(), in.getSums(), {row, column}),
          k == 0 ? in.getAccumulate().front() : e.boolean(true), a && a->isTransposed(),
          b.isTransposed(), scaleKind, scales, run % 4);
    }
  }
}

static Replacements lowerMma(TensorMmaOp op, Operands<TensorMmaOp> in, Emitter &e) {
  Memory memory(e, in.getMemory());
  Value ticket = op.getTicket() ? in.getTicket().front() : Value(), isIssuer = isPairLeader(e);
  if (op.getByConsumer())
    isIssuer =
        e.both(isIssuer, e.compare(CmpIPredicate::eq,
                                   e.bitAnd(getFirstOfWarp(e), e.machine.threads.perCta() - 1), 0));
  e.when(isIssuer, [&] {
    if (ticket)
      memory.wait(memory.getReady(ticket), ticket);
    e.create<simt::TensorFenceOp>(/*after=*/true);
    e.when(e.create<simt::ElectOp>(), [&] {
      issue(op, in, e);
      if (ticket)
        commit(e, memory.getDone(ticket), /*toAll=*/false);
    });
  });
  return {};
}

static Replacements lowerTicket(TensorTicketOp op, Operands<TensorTicketOp> in, Emitter &e) {
  Memory memory(e, in.getMemory());
  Value ticket = memory.count();
  e.create<LLVM::StoreOp>(e.add(ticket, 1), memory.counter);
  if (!op.getPassive())
    memory.waitForEnd(e.add(ticket, -kQueuedProducts));
  return {{ticket}};
}

static Replacements lowerHandOver(TensorHandOverOp /*op*/, Operands<TensorHandOverOp> in,
                                  Emitter &e) {
  e.create<simt::TensorFenceOp>();
  arriveAtLeader(e, Memory(e, in.getMemory()).getReady(in.getTicket().front()));
  return {};
}

static Replacements lowerAwait(TensorAwaitOp op, Operands<TensorAwaitOp> in, Emitter &e) {
  Memory memory(e, in.getMemory());
  // The last ticket has waited for any that are older.
  if (int64_t pending = op.getPending(); pending < kQueuedProducts)
    memory.waitForEnd(e.add(memory.count(), -1 - pending));
  return {};
}

void tile::addTensorMemoryLowerings(Lowerings &lowerings) {
  lowerings.add(lowerMemory);
  lowerings.add(lowerFree);
  lowerings.add(lowerMatrix);
  lowerings.add(lowerMma);
  lowerings.add(lowerTicket);
  lowerings.add(lowerHandOver);
  lowerings.add(lowerAwait);
}
