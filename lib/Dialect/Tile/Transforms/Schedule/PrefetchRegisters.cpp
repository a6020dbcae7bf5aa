// Pipelines a loop's loads through registers, and its copies too where they are not asynchronous.
//
// Iteration i stores what the loop carries into the buffer, and loads the tile of iteration i + 1,
// which arrives while the product runs. The last iteration loads its own tile again, so no branch
// stands round the loads and every index is one that the original loop computes.

#include "Rings.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"
#include "tile/Analysis/Registers.h"
#include "tile/Dialect/Tile/IR/Access.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Dialect/Tile/Transforms/TileBuilder.h"
#include "tile/Planning/Budget.h"

using namespace mlir;
using namespace mlir::tile;

static ArrayRef<int64_t> getMatrixShape(CopyOp copy) {
  return copy.getBuffer().getType().getShape().take_back(2);
}

/// Whether the copy keeps the order of its elements, or else transposes a matrix.
static bool keepsOrder(CopyOp copy) {
  return copy.getIndexMap() == LinearMap::identity(copy.getColumns().size());
}

static bool transposes(CopyOp copy) {
  ArrayRef<int64_t> shape = getMatrixShape(copy);
  return copy.getIndexMap() == getPermuteMap({shape[1], shape[0]}, {1, 0});
}

/// Loads the tile of each copy among `ops`, for one iteration.
static SmallVector<Value> loadTiles(OpBuilder &builder, scf::ForOp loop, ArrayRef<Operation *> ops,
                                    ArrayRef<CopyOp> copies, Value iteration) {
  IRMapping mapping;
  mapping.map(loop.getInductionVar(), iteration);
  for (Operation *op : ops)
    builder.clone(*op, mapping);
  return llvm::map_to_vector<6>(copies, [&](CopyOp copy) -> Value {
    auto indices = llvm::map_to_vector(copy.getIndices(),
                                       [&](Value index) { return mapping.lookupOrDefault(index); });
    auto load = LoadOp::create(
        builder, copy.getLoc(), copy.getTile(), mapping.lookupOrDefault(Value(copy.getArray())),
        indices, copy.getSpans(), Value(),
        copy.getMask() ? mapping.lookupOrDefault(Value(copy.getMask())) : Value());
    load->setDiscardableAttrs(copy->getDiscardableAttrDictionary());
    return load;
  });
}

static void storeInstead(CopyOp copy, Value tile) {
  ImplicitLocOpBuilder builder(copy.getLoc(), copy);
  auto getType = [&](const Layout &layout) {
    return withLayout(getTileType(layout.getShape(), getElementTypeOrSelf(tile)), layout);
  };
  SmallVector<int64_t> shape(getMatrixShape(copy));
  if (!keepsOrder(copy))
    std::swap(shape[0], shape[1]);
  // The slot has room for the padding, which is then stored like any element.
  for (unsigned axis : llvm::seq(getTileShape(tile.getType()).size()))
    tile = TileBuilder(copy).pad(tile, axis);
  Layout layout = findLayout(tile.getType())->reshape(shape);
  tile = builder.createOrFold<ReshapeOp>(getType(layout), tile);
  if (!keepsOrder(copy))
    tile =
        PermuteOp::create(builder, getType(layout.permute({1, 0})), tile, ArrayRef<int64_t>{1, 0});

  storeSlot(builder, tile, copy.getBuffer());
  copy.erase();
}

/// Whether the loop can carry these tiles too, and leave enough registers for its own work.
static bool hasRoomFor(scf::ForOp loop, ArrayRef<CopyOp> copies) {
  SmallVector<Type> tiles(loop.getResultTypes());
  for (CopyOp copy : copies)
    tiles.push_back(copy.getTile());
  int64_t bytes = 0;
  for (Type tile : tiles)
    if (const Layout *layout = findLayout(tile))
      bytes += layout->getRegisterCount() * getElementBytes(tile);
  return bytes / 4 <= Machine::of(loop).chip.maxRegisters * 5 / 8;
}

/// Runs the loop only if it has an iteration, so that the first one's loads may stand before it.
/// Inserts there from then on, and gives the last iteration's number.
static Value guardLoop(IRRewriter &rewriter, scf::ForOp loop) {
  Location loc = loop.getLoc();
  rewriter.setInsertionPoint(loop);
  Value runs = arith::CmpIOp::create(rewriter, loc, arith::CmpIPredicate::slt, loop.getLowerBound(),
                                     loop.getUpperBound());
  auto branch = scf::IfOp::create(rewriter, loc, loop.getResultTypes(), runs,
                                  /*addThenBlock=*/true, /*addElseBlock=*/true);
  rewriter.replaceAllOpUsesWith(loop, branch);
  rewriter.setInsertionPointToEnd(branch.elseBlock());
  scf::YieldOp::create(rewriter, loc, loop.getInitArgs());
  rewriter.setInsertionPointToEnd(branch.thenBlock());
  loop->moveBefore(scf::YieldOp::create(rewriter, loc, loop.getResults()));
  rewriter.setInsertionPoint(loop);
  return arith::SubIOp::create(rewriter, loc, loop.getUpperBound(), loop.getStep());
}

static Value getNext(OpBuilder &builder, scf::ForOp loop, Value last) {
  Value next =
      arith::AddIOp::create(builder, loop.getLoc(), loop.getInductionVar(), loop.getStep());
  return arith::MinSIOp::create(builder, loop.getLoc(), next, last);
}

/// The same loop, carrying some more values.
static scf::ForOp carry(IRRewriter &rewriter, scf::ForOp loop, ValueRange first,
                        SmallVector<Value> following) {
  auto yield = [&](OpBuilder &, Location, ArrayRef<BlockArgument>) { return following; };
  return cast<scf::ForOp>(**loop.replaceWithAdditionalYields(rewriter, first, false, yield));
}

/// Marks a loop from `prefetchIntoRegisters` until `prefetchLoads` reaches it.
constexpr StringLiteral kCarriesOperandsAttr = "tile.carries_operands";

void tile::prefetchIntoRegisters(scf::ForOp loop) {
  DenseSet<Operation *> early;
  SmallVector<CopyGroup> groups = findEarlyGroups(loop, early);
  llvm::erase_if(groups, [](const CopyGroup &group) {
    return !llvm::all_of(group.copies,
                         [](CopyOp copy) { return keepsOrder(copy) || transposes(copy); });
  });
  SmallVector<CopyOp> copies;
  for (const CopyGroup &group : groups)
    llvm::append_range(copies, group.copies);
  // The grid's loop often runs once, and would then load its tile twice.
  if (copies.empty() || loop->hasAttr(kGridLoopAttr) || !hasRoomFor(loop, copies))
    return;

  SmallVector<Operation *> ops;
  Operation *firstRead = nullptr;
  for (Operation &op : loop.getBody()->without_terminator()) {
    if (early.contains(&op) && !isa<CopyOp>(op))
      ops.push_back(&op);
    auto reader = dyn_cast<LoadOp>(op);
    if (!firstRead && reader &&
        llvm::any_of(copies, [&](CopyOp copy) { return copy.getBuffer() == reader.getArray(); }))
      firstRead = reader;
  }
  if (!firstRead)
    return;

  IRRewriter rewriter(loop.getContext());
  Location loc = loop.getLoc();
  Value last = guardLoop(rewriter, loop);
  SmallVector<Value> first = loadTiles(rewriter, loop, ops, copies, loop.getLowerBound());

  // The loads follow the barrier that the first read of a buffer gets, which would wait for them.
  rewriter.setInsertionPointAfter(firstRead);
  loop = carry(rewriter, loop, first,
               loadTiles(rewriter, loop, ops, copies, getNext(rewriter, loop, last)));
  for (auto [copy, tile] : llvm::zip(copies, loop.getRegionIterArgs().take_back(copies.size())))
    storeInstead(copy, tile);
  for (CopyGroup &group : groups) {
    group.wait->getPrevNode()->erase();
    group.wait.erase();
  }
  loop->setAttr(kCarriesOperandsAttr, rewriter.getUnitAttr());
  emitRemark(loc) << "the loop's loads run one iteration ahead, in registers";
}

/// The registers that a loop may spend on loads that are ahead. Without products, it is other warps
/// that hide the latency, and those need registers as well.
static int64_t getRoomForLoads(scf::ForOp loop) {
  constexpr int64_t kMostAhead = 32, kPlainRegisters = 128;
  // The last iteration loads its tiles twice, which a short loop can afford only for small ones.
  constexpr int64_t kMostAheadIfShort = 8;
  Machine machine = Machine::of(loop);
  int64_t registers = Budget(machine).registers, most = kMostAhead;
  if (loop.getOps<DotOp>().empty() && loop.getOps<MmaOp>().empty()) {
    registers = std::min(registers, kPlainRegisters);
    if (loop->getParentOfType<KernelOp>()->hasAttr(kShortLoopsAttr))
      most = kMostAheadIfShort;
  }
  int64_t threads = machine.threads.perCta();
  // The later products may run beside the arithmetic on the first one's result.
  SmallVector<MmaOp> products(loop.getOps<MmaOp>());
  if (products.size() > 1)
    registers -= countLeftRegisters(ArrayRef(products).drop_front(), threads);
  return std::min(most, registers - kScalarRegisters - getPeakRegisters(loop, threads));
}

void tile::prefetchLoads(scf::ForOp loop) {
  auto roles = loop->getParentOfType<RolesOp>();
  SmallVector<LoadOp> loads(loop.getOps<LoadOp>());
  llvm::erase_if(loads, [&](LoadOp load) {
    return load.getArray().getType().getShared() || load.use_empty();
  });
  if (loop->removeAttr(kCarriesOperandsAttr)) {
    for (LoadOp load : loads)
      if (!llvm::is_contained(loop.getYieldedValues(), load.getResult()))
        emitRemark(load.getLoc()) << "the load cannot run ahead, since the products' operands do";
    return;
  }
  if (loads.empty() || loop->hasAttr(kGridLoopAttr) ||
      (roles && roles.getProducer().isAncestor(loop->getParentRegion())))
    return;
  auto refuse = [&](StringRef reason) {
    emitRemark(loop.getLoc()) << "the loop's loads stay where they are: " << reason;
  };
  if (!loop.getOps<scf::ForOp>().empty())
    return refuse("only those of an innermost loop run ahead");
  if (!canRunAhead(loop))
    return refuse("an atomic orders memory; give it order=\"relaxed\"");
  if (llvm::any_of(loop.getYieldedValues(), [](Value v) { return v.getDefiningOp<LoadOp>(); }))
    return refuse("it already carries a loaded tile to its next step");

  Writes writes(loop);
  DenseSet<Operation *> early;
  int64_t room = getRoomForLoads(loop), threads = Machine::of(loop).threads.perCta();
  llvm::erase_if(loads, [&](LoadOp load) {
    int64_t needed = std::max<int64_t>(countRegisters(load.getType(), threads), 1);
    if (needed > room) {
      emitRemark(load.getLoc()) << "the load cannot run ahead, for lack of registers; use smaller "
                                   "tiles, or more warps";
    } else if (!collectEarlyOps(load.getOperation(), loop, writes, early)) {
      emitRemark(load.getLoc()) << "the load cannot run ahead: the loop may write this array, or "
                                   "its previous step decides the place";
    } else {
      room -= needed;
      return false;
    }
    return true;
  });
  if (loads.empty())
    return;

  SmallVector<Operation *> ops;
  for (Operation &op : *loop.getBody())
    if (early.contains(&op))
      ops.push_back(&op);
  IRRewriter rewriter(loop.getContext());
  auto loadFor = [&](Value iteration) {
    IRMapping mapping;
    mapping.map(loop.getInductionVar(), iteration);
    for (Operation *op : ops)
      rewriter.clone(*op, mapping);
    return llvm::map_to_vector<6>(loads,
                                  [&](LoadOp load) { return mapping.lookup(load.getResult()); });
  };
  Value last = guardLoop(rewriter, loop);
  SmallVector<Value> first = loadFor(loop.getLowerBound());
  rewriter.setInsertionPointToStart(loop.getBody());
  loop = carry(rewriter, loop, first, loadFor(getNext(rewriter, loop, last)));
  for (auto [load, tile] : llvm::zip(loads, loop.getRegionIterArgs().take_back(loads.size()))) {
    emitRemark(load.getLoc()) << "the load runs one iteration ahead, in registers";
    rewriter.replaceOp(load, tile);
  }
}
