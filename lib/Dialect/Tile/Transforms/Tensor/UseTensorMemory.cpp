// Keeps the sums of products in tensor memory.
//
// A walk over a block knows which value each product's columns hold. A product that adds to that
// value needs no store, and the value is loaded only before an op that needs it in registers, or
// that overwrites it too soon. The waits are already in place, and come before both.

#include "TensorBuilder.h"
#include "mlir/Transforms/RegionUtils.h"
#include "tile/Analysis/Values.h"
#include "tile/Dialect/Tile/IR/LaunchOps.h"
#include "tile/Dialect/Tile/Transforms/Passes.h"
#include "tile/Planning/Phase.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::tile {

#define GEN_PASS_DEF_USETENSORMEMORYPASS
#include "tile/Dialect/Tile/Transforms/TransformPasses.h.inc"

namespace {

/// The value that some columns hold. Until it is loaded, it is a placeholder.
struct Held {
  Value value;
  TensorMatrixType type;
  bool isLoaded = false;
  /// If not null, the columns hold the value only where this is true, and it is zero elsewhere.
  Value isValid;
};

/// By first column.
using Contents = llvm::SmallMapVector<int64_t, Held, 4>;
using InPlace = llvm::SmallDenseMap<int64_t, OpOperand *>;

/// The last product that `op` is or holds for each of the columns that it writes.
llvm::SmallMapVector<int64_t, MmaOp, 4> findWriters(Operation *op) {
  llvm::SmallMapVector<int64_t, MmaOp, 4> writers;
  op->walk([&](MmaOp product) { writers[*findColumn(product)] = product; });
  return writers;
}

/// Where the loop yields the result of its last product on some columns, if it does so as it is.
std::optional<unsigned> findCarried(scf::ForOp loop, MmaOp last) {
  Operation *writer = loop.getBody()->findAncestorOpInBlock(*last);
  Value sums = last;
  if (writer != last) {
    auto inner = dyn_cast<scf::ForOp>(writer);
    std::optional<unsigned> position = inner ? findCarried(inner, last) : std::nullopt;
    if (!position)
      return std::nullopt;
    sums = inner.getResult(*position);
  }
  ValueRange yielded = loop.getYieldedValues();
  unsigned position = llvm::find(yielded, sums) - yielded.begin();
  return position < yielded.size() ? std::optional(position) : std::nullopt;
}

class Placer {
public:
  explicit Placer(TensorMemoryOp memory) : memory(memory) {}

  void run(LaunchOp launch) {
    launch.walk([&](MmaWaitOp wait) {
      TensorBuilder b(wait, memory);
      TensorAwaitOp::create(b, memory, wait.getPending());
      wait.replaceAllUsesWith(wait.getAcc());
      wait.erase();
    });
    visit(*launch.getBody(), {});
    for (Operation *placeholder : placeholders)
      placeholder->erase();
  }

private:
  void visit(Block &block, Contents contents) {
    for (Operation &op : llvm::make_early_inc_range(block)) {
      if (auto product = dyn_cast<MmaOp>(op)) {
        visit(product, contents);
      } else if (auto loop = dyn_cast<scf::ForOp>(op)) {
        visit(loop, contents);
      } else {
        prepare(&op, contents, InPlace());
        for (Region &region : op.getRegions())
          for (Block &inner : region)
            visit(inner, {});
      }
    }
  }

  /// Loads what `op` needs in registers or overwrites, and forgets the latter. It takes the
  /// operands in `inPlace` from tensor memory, where this puts them if need be.
  void prepare(Operation *op, Contents &contents, const InPlace &inPlace) {
    TensorBuilder b(op, memory);
    auto writers = findWriters(op);
    for (auto &[column, held] : contents) {
      bool isOverwritten = writers.contains(column);
      if (held.isLoaded ||
          llvm::none_of(held.value.getUses(), [&, own = inPlace.lookup(column)](OpOperand &use) {
            return &use != own && (isOverwritten || op->isAncestor(use.getOwner()));
          }))
        continue;
      Value loaded = TensorLoadOp::create(b, held.value.getType(), b.matrix(held.type, column));
      held.value.replaceAllUsesWith(loaded);
      held = {loaded, held.type, /*isLoaded=*/true};
    }
    for (auto [column, last] : writers) {
      if (OpOperand *sums = inPlace.lookup(column);
          sums && sums->get() != contents.lookup(column).value)
        TensorStoreOp::create(b, sums->get(), b.matrix(placeSums(last), column));
      contents.erase(column);
    }
  }

  /// Stands in for `value`, which is now in tensor memory alone.
  Held hold(TensorBuilder &b, Value value, TensorMatrixType type) {
    placeholders.push_back(UnrealizedConversionCastOp::create(b, value.getType(), ValueRange()));
    value.replaceAllUsesWith(placeholders.back()->getResult(0));
    return {placeholders.back()->getResult(0), type};
  }

  void visit(MmaOp product, Contents &contents) {
    int64_t column = *findColumn(product);
    ProductPlan plan = getProductPlan(product, Machine::of(product).chip);
    bool isFresh = isZero(product.getAcc());
    Value isValid = contents.lookup(column).isValid;
    prepare(product, contents, {{column, isFresh ? nullptr : &product.getAccMutable()}});

    TensorBuilder b(product, memory);
    Value ticket = TensorTicketOp::create(b, memory);
    Value slot = b.apply<arith::AndIOp>(ticket, kQueuedProducts - 1);
    int64_t next = memory.getFirst();
    auto store = [&](Value tile, TensorMatrixType type, bool isScales) {
      Value matrix =
          b.matrix(type, std::exchange(next, next + countColumns(type)), slot, memory.getWidth());
      TensorStoreOp::create(b, tile, matrix, isScales);
      return matrix;
    };
    Value a = product.getA();
    if (isa<TensorType>(a.getType()))
      a = store(a, placeRows(plan, a.getType()), /*isScales=*/false);
    SmallVector<Value> scales;
    for (auto [side, scale] : llvm::zip(std::array{kLeft, kRight}, product.getScales()))
      scales.push_back(store(scale, placeScales(side, scale.getType()), /*isScales=*/true));
    TensorHandOverOp::create(b, memory, ticket);

    TensorMatrixType type = placeRows(plan, product.getType());
    b.start(product, b.matrix(type, column),
            isValid ? isValid : b.constant(!isFresh, b.getI1Type()), ticket, a, scales);
    if (!product.getAsync())
      TensorAwaitOp::create(b, memory, 0);
    contents[column] = hold(b, product, type);
    product.erase();
  }

  /// Whether the sums start at zero, and the loop's first use of their columns just adds to them.
  static bool startsFresh(scf::ForOp loop, unsigned position, int64_t column) {
    Value sums = loop.getRegionIterArg(position);
    auto first = sums.hasOneUse() ? dyn_cast<MmaOp>(*sums.user_begin()) : nullptr;
    return isZero(loop.getInitArgs()[position]) && first && first.getAcc() == sums &&
           findColumn(first) == column && first->getParentOp() == loop &&
           std::none_of(loop.getBody()->begin(), first->getIterator(),
                        [&](Operation &op) { return findWriters(&op).contains(column); });
  }

  void visit(scf::ForOp loop, Contents &contents) {
    struct Carried {
      int64_t column;
      unsigned position;
      TensorMatrixType type;
      bool isFresh;
    };
    SmallVector<Carried> carried;
    InPlace inPlace;
    for (auto [column, last] : findWriters(loop)) {
      std::optional<unsigned> position = findCarried(loop, last);
      if (!position)
        continue;
      carried.push_back({column, *position, placeSums(last), startsFresh(loop, *position, column)});
      if (!carried.back().isFresh)
        inPlace[column] = &loop.getInitArgsMutable()[*position];
    }
    prepare(loop, contents, inPlace);

    Contents inside;
    BitVector positions(loop.getNumResults());
    TensorBuilder b(loop, memory);
    for (auto [column, position, type, isFresh] : carried) {
      b.setInsertionPointToStart(loop.getBody());
      inside[column] = hold(b, loop.getRegionIterArg(position), type);
      inside[column].isValid = isFresh ? b.isLater(loop) : Value();
      b.setInsertionPointAfter(loop);
      if (isFresh)
        b.clearIfSkipped(loop, loop.getResult(position).getType(), b.matrix(type, column));
      contents[column] = hold(b, loop.getResult(position), type);
      positions.set(position);
    }
    visit(*stopCarrying(loop, positions).getBody(), inside);
  }

  TensorMemoryOp memory;
  SmallVector<Operation *> placeholders;
};

struct UseTensorMemoryPass : impl::UseTensorMemoryPassBase<UseTensorMemoryPass> {
  void runOnOperation() override {
    KernelOp kernel = getOperation();
    if (failed(checkPhase(kernel, Phase::Ordered)))
      return signalPassFailure();
    TensorMemoryOp memory;
    kernel.walk([&](TensorMemoryOp op) { memory = op; });
    if (!memory || llvm::any_of(memory->getUsers(), llvm::IsaPred<TensorFreeOp>))
      return markAllAnalysesPreserved();
    auto launch = dyn_cast<LaunchOp>(kernel.getBody()->back());
    if (!launch || memory->getParentOp() != launch) {
      emitError(kernel.getLoc(), "tensor memory belongs to a CTA, and not to a program; run "
                                 "--tile-cap-grid before --tile-stage-operands");
      return signalPassFailure();
    }

    Placer(memory).run(launch);
    for (RolesOp roles : launch.getOps<RolesOp>())
      createIssuer(roles);
    launch.walk([](TensorMmaOp product) {
      auto roles = product->getParentOfType<RolesOp>();
      product.setByConsumer(!roles || !roles.getIssuer().isAncestor(product->getParentRegion()));
    });
    IRRewriter rewriter(launch);
    rewriter.setInsertionPointToEnd(launch.getBody());
    TensorFreeOp::create(rewriter, memory.getLoc(), memory);
    (void)runRegionDCE(rewriter, launch->getRegions());
  }
};

} // namespace
} // namespace mlir::tile
