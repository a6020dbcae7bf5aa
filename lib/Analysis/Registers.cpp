// How many registers a thread needs for its tiles.

#include "tile/Analysis/Registers.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Analysis/Timeline.h"
#include "tile/Dialect/Tile/IR/TileOps.h"
#include "llvm/ADT/MapVector.h"

#include <numeric>

using namespace mlir;
using namespace mlir::tile;

int64_t tile::countRegisters(Type tile, int64_t threads) {
  auto tensor = dyn_cast<RankedTensorType>(tile);
  if (!tensor || tensor.getElementType().isInteger(1))
    return 0;
  int64_t bytes = getElementBytes(tile);
  if (const Layout *layout = findLayout(tile)) {
    int64_t live = llvm::count_if(llvm::seq<uint32_t>(layout->getRegisterCount()),
                                  [&](uint32_t reg) { return !isPadding(tile, reg); });
    return llvm::divideCeilSigned(live * bytes, 4);
  }
  bytes = tensor.getElementType().isInteger(64) ? 4 : bytes;
  return llvm::divideCeilSigned(tensor.getNumElements() * bytes, 4 * threads);
}

static bool onlyFeedsProducts(Value tile) {
  return llvm::all_of(tile.getUses(), [](OpOperand &use) {
    Operation *user = use.getOwner();
    return isa<ReshapeOp, PermuteOp>(user) ? onlyFeedsProducts(user->getResult(0))
                                           : isa<DotOp>(user) && use.getOperandNumber() < 2;
  });
}

/// A branch that only chooses between tiles works in place, like one op.
static bool worksInPlace(Operation *op) {
  return isa<scf::IfOp>(op) && isMemoryEffectFree(op) &&
         !op->walk([](DotOp) { return WalkResult::interrupt(); }).wasInterrupted();
}

/// Whether the assembler can take one element through `op` and its like before it starts the next.
static bool goesByElement(Operation *op) {
  // Their precise forms may start with a test of all the elements.
  if (isa<math::ExpOp, arith::DivFOp>(op))
    return bitEnumContainsAny(
        cast<arith::ArithFastMathInterface>(op).getFastMathFlagsAttr().getValue(),
        arith::FastMathFlags::afn);
  return isPure(op) && (op->hasTrait<OpTrait::Elementwise>() ||
                        isa<arith::ConstantOp, IotaOp, SplatOp, BroadcastOp, ReshapeOp>(op));
}

namespace {

class Pressure {
public:
  Pressure(Operation *root, bool isTight) : root(root), timeline(root) {
    root->walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (op == root || !worksInPlace(op)) {
        if (Operation *previous = op->getPrevNode();
            isTight && op != root && previous && goesByElement(previous) && goesByElement(op))
          formulas[op] = findFormula(previous);
        addUses(op, op);
        return WalkResult::advance();
      }
      op->walk([&](Operation *inner) { addUses(inner, op); });
      return WalkResult::skip();
    });
  }

  int64_t getPeak(int64_t threads) const {
    std::vector<int64_t> changes(timeline.of(root).last + 2);
    for (auto [value, lifetime] : lifetimes) {
      int64_t count = countRegisters(value.getType(), threads);
      changes[lifetime.first] += count;
      changes[std::max(lifetime.first, lifetime.last)] -= count;
    }
    std::partial_sum(changes.begin(), changes.end(), changes.begin());
    return *llvm::max_element(changes);
  }

private:
  /// The tile whose registers `value` uses, if it needs any.
  Value findHolder(Value value) {
    Operation *op = value.getDefiningOp();
    if (!isa<TensorType>(value.getType()) ||
        isa_and_present<arith::ConstantOp, IotaOp, SplatOp>(op))
      return {};
    if (auto known = holders.find(value); known != holders.end())
      return known->second;
    Value holder = value;
    if (isa_and_present<BroadcastOp, ReshapeOp, PermuteOp>(op))
      holder = findHolder(op->getOperand(0));
    else if (op && op->hasTrait<OpTrait::Elementwise>()
                 ? llvm::none_of(op->getOperands(), [&](Value input) { return findHolder(input); })
                 : isa_and_present<LoadOp>(op) && !findLayout(value.getType()) &&
                       onlyFeedsProducts(value))
      holder = {};
    return holders[value] = holder;
  }

  /// The op that stands for a formula, which is a run of ops that go by element.
  Operation *findFormula(Operation *op) { return formulas.lookup_or(op, op); }

  /// Counts the operands of `op` as used by `user`, which is or holds it.
  void addUses(Operation *op, Operation *user) {
    for (Value operand : op->getOperands()) {
      Value holder = findHolder(operand);
      if (!holder)
        continue;
      Operation *origin = holder.getDefiningOp();
      Operation *owner = origin ? origin : holder.getParentBlock()->getParentOp();
      if (op != user && user->isAncestor(owner))
        continue;
      Lifetime lifetime{0, op == root ? 0 : timeline.of(root).last};
      if (timeline.has(owner)) {
        Operation *formula = findFormula(user);
        Lifetime use = timeline.ofUse(owner, formula);
        lifetime = {origin ? timeline.of(findFormula(origin)).last : timeline.of(owner).first,
                    use.first == timeline.of(formula).first ? use.first : use.last};
      }
      unsigned &last = lifetimes.try_emplace(holder, lifetime).first->second.last;
      last = std::max(last, lifetime.last);
    }
  }

  Operation *root;
  Timeline timeline;
  DenseMap<Value, Value> holders;
  DenseMap<Operation *, Operation *> formulas;
  /// Here the last position is not included.
  llvm::MapVector<Value, Lifetime> lifetimes;
};

} // namespace

int64_t tile::getPeakRegisters(Operation *op, int64_t threads) {
  return Pressure(op, /*isTight=*/false).getPeak(threads);
}

int64_t tile::getTightRegisters(Operation *op, int64_t threads) {
  return Pressure(op, /*isTight=*/true).getPeak(threads);
}
