// How CTAs wait for each other, with or without a hardware cluster.

#include "Cluster.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Dialect/Tile/IR/TensorMemoryOps.h"
#include "tile/Planning/Scratch.h"

using namespace mlir;
using namespace mlir::tile;

simt::OrderingAttr mlir::tile::getRelaxed(Emitter &e) {
  return simt::OrderingAttr::get(e.builder.getContext(), simt::Ordering::Relaxed);
}

Value mlir::tile::isTrueInWarp(Emitter &e, Value condition) {
  Value lanes = e.create<simt::BallotOp>(e.builder.getI64Type(), condition);
  return e.compare(arith::CmpIPredicate::ne, lanes, 0);
}

Registers mlir::tile::spin(Emitter &e, ValueRange initial,
                           function_ref<Value(ValueRange, Registers &)> poll) {
  auto test = [&](OpBuilder &, Location, ValueRange known) {
    Registers fresh;
    Value waits = poll(known, fresh);
    e.create<scf::ConditionOp>(isTrueInWarp(e, waits), fresh);
  };
  auto pause = [&](OpBuilder &, Location, ValueRange known) {
    e.create<simt::PauseOp>();
    e.create<scf::YieldOp>(known);
  };
  return e.create<scf::WhileOp>(initial.getTypes(), initial, test, pause).getResults();
}

/// Marks the address of the cluster's row of the exchange space, with the bytes in one part. The
/// kernel opens with the op that gives it, so it is there before any collective is lowered.
static constexpr llvm::StringLiteral kPartBytesAttr = "tile.part_bytes";

LogicalResult mlir::tile::hoistExchangeSpace(KernelOp kernel) {
  int64_t missing = getExchangeBytes(kernel);
  for (auto space : llvm::make_early_inc_range(kernel.getOps<ExchangeSpaceOp>())) {
    if (!isa<BlockArgument>(space.getArray()))
      continue;
    space->moveBefore(kernel.getBody(), kernel.getBody()->begin());
    missing = space.getBytesAttr().getInt() < missing ? missing : 0;
  }
  if (missing == 0)
    return success();
  return emitError(kernel.getLoc(), "the CTAs have nothing to exchange data through; run "
                                    "--tile-add-exchange-space and --tile-build-plan first");
}

Replacements mlir::tile::lowerExchangeSpace(ExchangeSpaceOp op, Operands<ExchangeSpaceOp> in,
                                            Emitter &e) {
  int64_t ctas = e.machine.threads.ctas;
  Value cluster = e.shift(e.create<simt::CtaIdOp>(), -llvm::countr_zero<uint64_t>(ctas));
  Value offset = e.mul(e.resize(cluster, e.builder.getI64Type()),
                       getExchangeParts(op) * op.getBytesAttr().getInt());
  Value base = in.getArray().front();
  auto row = e.create<LLVM::GEPOp>(base.getType(), e.builder.getI8Type(), base, offset);
  row->setDiscardableAttr(kPartBytesAttr, op.getBytesAttr());
  return {};
}

Value mlir::tile::getExchangeSpace(Emitter &e, Operation *op, Value rank) {
  auto addresses = op->getParentOfType<KernelOp>().getOps<LLVM::GEPOp>();
  LLVM::GEPOp row =
      *llvm::find_if(addresses, [](LLVM::GEPOp gep) { return gep->hasAttr(kPartBytesAttr); });
  return e.advance(row, e.mul(rank, row->getAttrOfType<IntegerAttr>(kPartBytesAttr).getInt()));
}

/// Has one warp count this CTA in, and wait for the count to reach the next multiple of the CTAs.
/// The launch is cooperative, so they are all running.
static void waitForPeers(Emitter &e, Operation *op) {
  int64_t ctas = e.machine.threads.ctas;
  Value counter = getExchangeSpace(e, op, e.i32(ctas));
  auto arrive = [&]() -> Registers {
    e.create<simt::FenceOp>();
    return {e.create<simt::AtomicOp>(e.builder.getI32Type(), simt::AtomicOperation::Add, counter,
                                     e.i32(1))};
  };
  Registers own = e.choose(e.isFirstAmong(e.machine.threads.lanes - 1), arrive,
                           [&] { return Registers{e.i32(0)}; });
  Value generation = e.bitAnd(e.shuffle(simt::ShuffleMode::Index, own.front(), e.i32(0)), -ctas);
  spin(e, {}, [&](ValueRange, Registers &) {
    Value count =
        e.create<simt::LoadOp>(e.builder.getI32Type(), counter, Value(), Value(), getRelaxed(e));
    return e.compare(arith::CmpIPredicate::eq, e.bitAnd(count, -ctas), generation);
  });
  e.create<simt::FenceOp>();
}

void mlir::tile::joinCtas(Emitter &e, Operation *op) {
  if (e.machine.isClustered()) {
    e.create<simt::ClusterArriveOp>();
    e.create<simt::ClusterWaitOp>();
    return;
  }
  e.barrier();
  Threads threads = e.machine.threads;
  e.when(e.isFirstAmong(threads.perCta() - threads.lanes), [&] { waitForPeers(e, op); });
  e.barrier();
}

void mlir::tile::showScratchToPeers(Emitter &e) {
  e.create<simt::SharedFenceOp>();
  e.create<simt::ClusterArriveOp>(/*relaxed=*/true);
  e.create<simt::ClusterWaitOp>();
}

void mlir::tile::waitForReaders(KernelOp kernel, const Machine &machine) {
  if (!machine.hasPeerShared())
    return;
  bool exchanges = false;
  Operation *lastJoin = nullptr;
  kernel.walk([&](Operation *op) {
    auto barrier = dyn_cast<BarrierOp>(op);
    bool crosses = getScratchUse(op).crossesCtas;
    exchanges |= crosses;
    if (crosses || (barrier && barrier.getCluster()) || (machine.isPaired && isa<TensorFreeOp>(op)))
      lastJoin = op;
  });
  if (!exchanges)
    return;
  // Peers are only read, and a fence that acquires waits for just that. An arrival that released
  // would take a round trip to global memory.
  OpBuilder builder(kernel);
  builder.setInsertionPointAfter(kernel.getBody()->findAncestorOpInBlock(*lastJoin));
  simt::FenceOp::create(builder, kernel.getLoc(), /*only_acquires=*/true);
  simt::ClusterArriveOp::create(builder, kernel.getLoc(), /*relaxed=*/true);
  builder.setInsertionPointToEnd(kernel.getBody());
  simt::ClusterWaitOp::create(builder, kernel.getLoc());
}
