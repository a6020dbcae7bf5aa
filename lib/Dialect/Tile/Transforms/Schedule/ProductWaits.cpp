// Moves the waits of grouped products as late as they can go, so that other work overlaps them.
//
// A walk over a block keeps the products that are in flight, which finish in order. It waits for
// one just before an op that needs its result, or that writes the registers of its left operand.
// The release of a slot that it reads waits with it.

#include "Rings.h"
#include "mlir/Transforms/RegionUtils.h"
#include "tile/Analysis/Values.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Dialect/Tile/IR/ExchangeOps.h"
#include "tile/Dialect/Tile/Transforms/IntegerBuilder.h"
#include "tile/Planning/SharedSpace.h"
#include "tile/Planning/TensorMemory.h"

namespace mlir::tile {
namespace {

SmallVector<SliceOp, 2> getSlices(MmaOp product) {
  SmallVector<SliceOp, 2> slices;
  for (Value operand : product->getOperands())
    if (auto slice = operand.getDefiningOp<SliceOp>())
      slices.push_back(slice);
  return slices;
}

/// The argument that takes the product's result to the next iteration, if nothing else uses it.
BlockArgument findCarrier(MmaOp product) {
  auto loop = dyn_cast<scf::ForOp>(product->getParentOp());
  if (!loop || !product->hasOneUse() || *product->user_begin() != loop.getBody()->getTerminator())
    return {};
  return loop.getRegionIterArg(product->use_begin()->getOperandNumber());
}

/// Whether each iteration of the product's loop stores a tile to the buffer, and nothing else does.
/// If the product's sums are only carried on, it can run until the next store.
bool isStoredEachStep(MmaOp product, Value buffer) {
  Block *block = product->getBlock();
  return findCarrier(product) && !block->getParentOp()->hasAttr(kGridLoopAttr) &&
         llvm::any_of(buffer.getUsers(), llvm::IsaPred<StoreOp>) &&
         llvm::all_of(buffer.getUsers(), [&](Operation *user) {
           return isa<SliceOp, StoreOp>(user) && user->getBlock() == block;
         });
}

/// A product in tensor memory reads a copy of a left operand that is in registers.
bool readsRegisters(MmaOp product) {
  return isa<TensorType>(product.getA().getType()) && !findColumn(product);
}

/// The op that writes the registers of the left operand, if it is in registers.
Operation *findWriter(MmaOp product) {
  Operation *op = product.getA().getDefiningOp();
  while (op && (keepsRegisters(op) || isa<MmaWaitOp>(op)))
    op = op->getOperand(0).getDefiningOp();
  return readsRegisters(product) ? op : nullptr;
}

bool fillsWords(Type tile) {
  const Layout *layout = findLayout(tile);
  return layout && layout->getRegisterCount() * getElementBytes(tile) >= 4;
}

/// Whether the slot that `release` frees may be one that the product reads.
bool mayRead(MmaOp product, RingReleaseOp release) {
  return llvm::any_of(getSlices(product), [&](SliceOp slice) {
    return llvm::any_of(slice.getBuffer().getUsers(), [&](Operation *user) {
      auto load = dyn_cast<BulkLoadOp>(user);
      return load && load.getRing() == release.getRing();
    });
  });
}

class Waits {
public:
  Waits(Block &block, const SpareSlots &spare)
      : block(block), spare(spare), loop(dyn_cast<scf::ForOp>(block.getParentOp())) {}

  void run() {
    // The first walk finds what stays in flight round the loop, and the second what waits for that.
    for (Operation &op : llvm::make_early_inc_range(block))
      if (!op.hasTrait<OpTrait::IsTerminator>())
        visit(&op);
    auto staying = llvm::find_if_not(llvm::reverse(flights), [&](Flight &f) { return canStay(f); });
    wait(flights.rend() - staying,
         block.mightHaveTerminator() ? block.back().getIterator() : block.end());
    if (flights.empty())
      return;

    OpBuilder builder(loop->getContext());
    builder.setInsertionPointAfter(loop);
    for (Flight &flight : flights) {
      if (flight.value) {
        BlockArgument carrier = findCarrier(flight.product);
        flight.value = carrier;
        waitFor(builder, loop.getTiedLoopResult(carrier), 0);
      }
    }
    for (Flight &flight : flights)
      for (RingReleaseOp release : flight.releases)
        builder.clone(*release)->moveBefore(ifAbove(builder, loop.getUpperBound()));
    waitForPrevious();
  }

private:
  struct Flight {
    MmaOp product;
    /// Its result, or null once a later product has taken that over.
    Value value;
    SmallVector<RingReleaseOp, 2> releases;
  };

  /// The iterations after this one for which the product may read its operands, or -1 if it has to
  /// finish at once.
  int64_t getSpare(MmaOp product) const {
    int64_t least = isPromoted(product) ? -1 : 1;
    for (SliceOp slice : getSlices(product))
      if (spare.contains(slice.getBuffer()) ||
          (!isConstantIn(block.getParentOp(), slice.getBuffer()) &&
           !isStoredEachStep(product, slice.getBuffer())))
        least = std::min(least, spare.lookup_or(slice.getBuffer(), -1));
    return least;
  }

  bool canStay(Flight &flight) {
    if (!loop || loop->hasAttr(kGridLoopAttr) || (flight.value && !findCarrier(flight.product)))
      return false;
    // Only a slot that this loop waits for is needed by its next iteration.
    return llvm::all_of(getSlices(flight.product), [&](SliceOp slice) {
      return spare.lookup_or(slice.getBuffer(), 1) >= 1 ||
             (loop.isDefinedOutsideOfLoop(slice.getOrigin().front()));
    });
  }

  /// Whether `op` can run while `value` is in flight. A like product can take it over as it is.
  static bool canPass(Operation *op, const Flight &flight) {
    auto next = dyn_cast<MmaOp>(op);
    if (auto store = dyn_cast<StoreOp>(op);
        store && isStoredEachStep(flight.product, store.getArray()) &&
        llvm::any_of(getSlices(flight.product),
                     [&](SliceOp slice) { return slice.getBuffer() == store.getArray(); }))
      return false;
    if (next && flight.value && next.getAcc() == flight.value && flight.value.hasOneUse())
      return next->getAttr(kInstructionAttr) == flight.product->getAttr(kInstructionAttr) &&
             findColumn(next) == findColumn(flight.product);
    // In tensor memory, it would overwrite the result.
    if (next && flight.value && findColumn(next) && findColumn(next) == findColumn(flight.product))
      return false;
    if (flight.value && llvm::any_of(flight.value.getUsers(),
                                     [&](Operation *user) { return op->isAncestor(user); }))
      return false;
    return op->getNumRegions() == 0 || !op->walk([](Operation *inner) {
                                            return isa<MmaOp, LoopLikeOpInterface>(inner)
                                                       ? WalkResult::interrupt()
                                                       : WalkResult::advance();
                                          }).wasInterrupted();
  }

  /// Stops the buffers that each step stores from lending their bytes to anything else in the loop,
  /// if shared memory has room for that.
  bool keepBuffers(MmaOp product) {
    SmallVector<std::pair<Operation *, Operation *>> moved;
    for (SliceOp slice : getSlices(product))
      if (Value buffer = slice.getBuffer();
          buffer.getParentBlock() == &block && isStoredEachStep(product, buffer)) {
        moved.emplace_back(buffer.getDefiningOp(), buffer.getDefiningOp()->getNextNode());
        buffer.getDefiningOp()->moveBefore(loop);
      }
    auto kernel = product->getParentOfType<KernelOp>();
    if (moved.empty() ||
        placeShared(kernel, /*isTight=*/true).totalBytes <= Machine::of(kernel).sharedBytes)
      return true;
    for (auto [buffer, next] : llvm::reverse(moved))
      buffer->moveBefore(next);
    return false;
  }

  void visit(Operation *op) {
    auto product = dyn_cast<MmaOp>(op);
    bool isAsync = product && getSpare(product) >= 0 && keepBuffers(product);
    auto blocking = llvm::find_if(llvm::reverse(flights),
                                  [&](const Flight &flight) { return !canPass(op, flight); });
    wait(product && !isAsync ? flights.size() : flights.rend() - blocking, op->getIterator());
    if (auto release = dyn_cast<RingReleaseOp>(op)) {
      auto reader = llvm::find_if(llvm::reverse(flights),
                                  [&](Flight &flight) { return mayRead(flight.product, release); });
      if (reader != flights.rend())
        reader->releases.push_back(release);
    }
    if (!isAsync)
      return;
    product.setAsync(true);
    for (Flight &flight : flights)
      flight.value = flight.value == product.getAcc() ? Value() : flight.value;
    flights.push_back({product, product});
  }

  static Value waitFor(OpBuilder &builder, Value value, size_t pending) {
    auto wait = MmaWaitOp::create(builder, value.getLoc(), pending, value);
    value.replaceAllUsesExcept(wait, wait);
    return wait;
  }

  /// Waits for the oldest `count` products.
  void wait(size_t count, Block::iterator place) {
    // A product whose sums the next has taken over can be waited for only with that one.
    while (count > 0 && !flights[count - 1].value)
      ++count;
    OpBuilder builder(&block, place);
    auto done = MutableArrayRef(flights).take_front(count);
    for (Flight &flight : done)
      if (flight.value)
        waitFor(builder, flight.value, flights.size() - count);
    for (Flight &flight : done)
      for (RingReleaseOp release : flight.releases)
        release->moveBefore(&block, place);
    flights.erase(flights.begin(), flights.begin() + count);
  }

  /// The end of a branch that is taken if `count` is above the loop's start.
  Operation *ifAbove(OpBuilder &builder, Value count) {
    Value above = arith::CmpIOp::create(builder, loop.getLoc(), arith::CmpIPredicate::sgt, count,
                                        loop.getLowerBound());
    return scf::IfOp::create(builder, loop.getLoc(), above).thenYield();
  }

  /// Waits for all that the previous iteration left in flight: at the first op that needs any of
  /// it, or else once this iteration has started all of its own.
  void waitForPrevious() {
    MmaOp last = flights.back().product;
    size_t started = 0;
    Operation *op = &block.front();
    for (bool isPast = false; !isPast; op = op->getNextNode()) {
      auto product = dyn_cast<MmaOp>(op);
      if (isa<MmaWaitOp>(op) || (product && !product.getAsync()) ||
          llvm::any_of(flights, [&](Flight &flight) {
            Operation *writer = findWriter(flight.product);
            // An operand that is carried, or made before the loop, may be copied at any point. And
            // one product in the queue is enough, so a second need not share the registers with it.
            bool isWritten = readsRegisters(flight.product) &&
                             (writer == op || !writer || writer->getBlock() != &block ||
                              (product && started > 0));
            return isWritten || !canPass(op, flight);
          }))
        break;
      started += product ? 1 : 0;
      isPast = op == last;
    }
    OpBuilder builder(op);
    if (auto store = dyn_cast<StoreOp>(op); store && waitInBranch(store, started))
      return;
    for (Flight &flight : flights) {
      if (!flight.value)
        continue;
      // The wait goes through the sums as they are now, which a product may have taken over.
      Value sums = flight.value;
      while (sums.hasOneUse() && isa<MmaOp>(*sums.user_begin()) &&
             sums.user_begin()->getBlock() == &block && sums.user_begin()->isBeforeInBlock(op))
        sums = sums.user_begin()->getResult(0);
      waitFor(builder, sums, started);
    }
    // The builder may stand at a release, so none moves until all have their branches.
    SmallVector<std::pair<Operation *, Operation *>> moves;
    for (Flight &flight : flights)
      for (RingReleaseOp release : flight.releases)
        moves.emplace_back(release, ifAbove(builder, loop.getInductionVar()));
    for (auto [release, place] : moves)
      release->moveBefore(place);
  }

  /// Has the stored tile computed before the wait. LLVM would sink that work to the store, and
  /// ptxas would move a wait in the same block above it.
  bool waitInBranch(StoreOp store, size_t started) {
    if (started != 0 || !fillsWords(store.getValue().getType()) ||
        llvm::any_of(flights, [](Flight &flight) {
          return flight.value && (flight.value != flight.product.getAcc() ||
                                  !flight.value.hasOneUse() || readsRegisters(flight.product));
        }))
      return false;
    OpBuilder builder(store);
    Value tile = MmaWaitOp::create(builder, store.getLoc(), flights.size(), store.getValue());
    store.getValueMutable().assign(tile);
    builder.setInsertionPoint(ifAbove(builder, loop.getInductionVar()));
    MmaWaitOp::create(builder, store.getLoc(), 0, tile);
    for (Flight &flight : flights)
      for (RingReleaseOp release : flight.releases)
        release->moveBefore(builder.getBlock()->getTerminator());
    return true;
  }

  Block &block;
  const SpareSlots &spare;
  scf::ForOp loop;
  SmallVector<Flight> flights;
};

} // namespace

bool isConstantIn(Operation *op, Value buffer) {
  auto loop = dyn_cast<scf::ForOp>(op);
  return loop && loop.isDefinedOutsideOfLoop(buffer) && !mayWrite(loop, buffer);
}

bool isPromoted(MmaOp product) {
  return product.getB().getType().getTile().getElementType().isFloat(8) && !findColumn(product);
}

bool onlyAccumulates(scf::ForOp loop, ArrayRef<CopyGroup> rings) {
  SmallVector<MmaOp> products;
  loop.walk([&](MmaOp product) { products.push_back(product); });
  return !products.empty() && llvm::all_of(products, [&](MmaOp product) {
    return product->getParentOp() == loop && !isPromoted(product) &&
           findCarrier(product) == product.getAcc() && product.getAcc().hasOneUse() &&
           llvm::all_of(getSlices(product), [&](SliceOp slice) {
             return isConstantIn(loop, slice.getBuffer()) ||
                    llvm::any_of(rings, [&](CopyGroup group) {
                      return llvm::is_contained(group.wait.getBuffers(), slice.getBuffer());
                    });
           });
  });
}

void placeProductWaits(KernelOp kernel, const SpareSlots &spare) {
  SetVector<Block *> blocks;
  kernel.walk([&](MmaOp product) {
    if (!product.getAsync())
      blocks.insert(product->getBlock());
  });
  for (Block *block : blocks)
    Waits(*block, spare).run();
}

} // namespace mlir::tile
