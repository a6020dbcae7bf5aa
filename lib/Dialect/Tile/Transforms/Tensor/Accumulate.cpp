// Lets a loop that only accumulates run without the consumers.
//
//     issuer:     slot = ring_acquire sums
//                 for k:  ring_wait operands;  tensor_mma to sums[slot];  ring_release operands
//                 ring_commit sums
//     consumers:  slot = ring_wait sums;  acc = tensor_load sums[slot];  ring_release sums
//
// With two slots of sums, the next program's products run during this one's epilogue.

#include "TensorBuilder.h"
#include "tile/Analysis/Values.h"
#include "tile/Dialect/Tile/IR/Annotations.h"

using namespace mlir;
using namespace mlir::tile;

namespace {

/// Products that each add to the one before, from an argument of the loop round to its yield.
struct Chain {
  unsigned position;
  SmallVector<MmaOp> products;
  TensorMatrixType type;
  int64_t column, stride = 0;
};

} // namespace

/// The wait of this iteration that gives an operand its slot, if only products read that.
static RingWaitOp findOwnWait(Value operand, scf::ForOp loop) {
  auto slice = operand.getDefiningOp<SliceOp>();
  auto wait = slice ? slice.getOrigin().front().getDefiningOp<RingWaitOp>() : nullptr;
  return wait && wait->getParentOp() == loop &&
                 llvm::all_of(wait->getUsers(), llvm::IsaPred<SliceOp>)
             ? wait
             : nullptr;
}

static std::optional<Chain> findChain(scf::ForOp loop, unsigned position, ArrayRef<MmaOp> all) {
  SmallVector<MmaOp> products;
  Value sums = loop.getRegionIterArg(position);
  for (; sums.hasOneUse(); sums = products.back()) {
    auto product = dyn_cast<MmaOp>(*sums.user_begin());
    if (!product || product.getAcc() != sums || product->getParentOp() != loop ||
        !product.getScales().empty() || !findOwnWait(product.getA(), loop) ||
        !findOwnWait(product.getB(), loop))
      break;
    products.push_back(product);
  }
  if (products.empty() || !sums.hasOneUse() || loop.getYieldedValues()[position] != sums ||
      !isZero(loop.getInitArgs()[position]))
    return std::nullopt;
  // Nothing waits between them, so they must be one pipeline, and have their columns to themselves.
  MmaOp first = products.front();
  if (!llvm::all_of(all, [&](MmaOp other) {
        return llvm::is_contained(products, other)
                   ? findColumn(other) == findColumn(first) &&
                         other->getAttr(kInstructionAttr) == first->getAttr(kInstructionAttr)
                   : findColumn(other) != findColumn(first);
      }))
    return std::nullopt;
  return Chain{position, products, placeSums(first), *findColumn(first)};
}

/// Gives each chain a second place, if the loop runs again and there is room.
static bool addSecondSlot(MutableArrayRef<Chain> chains, scf::ForOp loop) {
  Machine machine = Machine::of(loop);
  int64_t used = machine.tensorColumns;
  for (Chain &chain : chains) {
    chain.stride = used - chain.column;
    used += countColumns(chain.type);
  }
  if (!loop->getParentOfType<scf::ForOp>() ||
      !fitsTensorMemory(machine.chip, used, machine.residentCtas))
    return false;
  loop->getParentOfType<KernelOp>()->setAttr(kTensorColumnsAttr,
                                             Builder(loop).getI64IntegerAttr(used));
  return true;
}

static void takeOperands(MmaOp product, scf::ForOp loop) {
  for (Value operand : {product.getA(), Value(product.getB())}) {
    TypedValue<RingType> ring = findOwnWait(operand, loop).getRing();
    ring.setType(RingType::get(ring.getContext(), ring.getType().getSlots(),
                               ring.getType().getMulticast(), RingKind::Operands));
  }
}

bool tile::accumulateFreely(scf::ForOp loop, RolesOp roles) {
  SmallVector<MmaOp> all;
  roles.walk([&](MmaOp product) { all.push_back(product); });
  auto left = llvm::count_if(all, [&](MmaOp product) { return loop->isAncestor(product); });
  if (left == 0 || Machine::of(loop).tensorColumns == 0)
    return false;
  SmallVector<Chain> chains;
  for (unsigned position : llvm::seq(loop.getNumResults()))
    if (std::optional<Chain> chain = findChain(loop, position, all))
      left -= std::ssize(chains.emplace_back(*chain).products);
  if (left != 0)
    return false;

  int64_t slots = addSecondSlot(chains, loop) ? 2 : 1;
  Location loc = chains.front().products.front().getLoc();
  emitRemark(loc) << "a warp of its own issues the products"
                  << (slots > 1 ? ", which run on during the epilogue" : "");
  TensorBuilder b(roles, *roles->getBlock()->getOps<TensorMemoryOp>().begin());
  b.setLoc(loc);
  Value ring = RingOp::create(b, RingType::get(b.getContext(), slots, false, RingKind::Sums));
  b.setInsertionPoint(loop);
  Value filled = RingAcquireOp::create(b, ring, /*bytes=*/0);
  b.setInsertionPointAfter(loop);
  RingCommitOp::create(b, ring);
  Value full = RingWaitOp::create(b, ring);
  Operation *release = RingReleaseOp::create(b, ring);

  BitVector positions(loop.getNumResults());
  for (Chain &chain : chains) {
    b.setInsertionPoint(loop);
    Value sums = b.matrix(chain.type, chain.column, filled, chain.stride);
    for (MmaOp product : chain.products) {
      takeOperands(product, loop);
      b.setInsertionPoint(product);
      b.start(product, sums,
              product == chain.products.front() ? b.isLater(loop) : b.constant(1, b.getI1Type()));
    }
    b.setInsertionPoint(release);
    Value result = loop.getResult(chain.position);
    sums = b.matrix(chain.type, chain.column, full, chain.stride);
    b.clearIfSkipped(loop, result.getType(), sums);
    result.replaceAllUsesWith(TensorLoadOp::create(b, result.getType(), sums));
    loop.getBody()->getTerminator()->setOperand(chain.position, loop.getInitArgs()[chain.position]);
    for (MmaOp product : llvm::reverse(chain.products))
      product.erase();
    positions.set(chain.position);
  }
  stopCarrying(loop, positions);
  return true;
}
