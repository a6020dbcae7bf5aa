// Lets `sums += dot(a, b)` accumulate in place, which saves a tile of registers and a wait.

#include "tile/Dialect/Tile/Transforms/FuseSums.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "tile/Analysis/Values.h"
#include "tile/Dialect/Tile/IR/TileOps.h"
#include "tile/Dialect/Tile/Transforms/Passes.h"

namespace mlir::tile {

#define GEN_PASS_DEF_FUSESUMSPASS
#include "tile/Dialect/Tile/Transforms/TransformPasses.h.inc"

/// The products in `block` that add up to `value` alone, the last first, if they start from zero.
static SmallVector<DotOp> findProducts(Value value, Block *block) {
  SmallVector<DotOp> products;
  for (; !isZero(value); value = products.back().getAcc()) {
    auto product = value.getDefiningOp<DotOp>();
    if (!product || !product->hasOneUse() || product->getBlock() != block)
      return {};
    products.push_back(product);
  }
  return products;
}

void fuseSum(Operation *addition, function_ref<bool(Value)> accepts) {
  for (unsigned side : {1, 0}) {
    SmallVector<DotOp> products = findProducts(addition->getOperand(side), addition->getBlock());
    Value sums = addition->getOperand(1 - side);
    if (products.empty() || !accepts(sums))
      continue;
    for (DotOp product : llvm::reverse(products))
      product->moveBefore(addition);
    products.back().getAccMutable().set(sums);
    addition->replaceAllUsesWith(products.front());
    return addition->erase();
  }
}

/// Whether `tile` is made from sums that a loop carries, or from another product's. A product that
/// started from anything else, such as a bias or a mask, would have to wait for it.
static bool continuesSums(Value tile) {
  SetVector<Value> sources;
  sources.insert(tile);
  for (size_t next = 0; next < sources.size(); ++next) {
    Operation *op = sources[next].getDefiningOp();
    if (!op || isa<DotOp, RegionBranchOpInterface>(op))
      return true;
    if (op->hasTrait<OpTrait::Elementwise>())
      sources.insert_range(llvm::make_filter_range(
          op->getOperands(), [&](Value input) { return input.getType() == tile.getType(); }));
  }
  return isZero(tile);
}

namespace {

struct FuseSumsPass : impl::FuseSumsPassBase<FuseSumsPass> {
  void runOnOperation() override {
    bool mayRound = getOperation().getFma().value_or(true);
    getOperation().walk([&](Operation *op) {
      if (isa<arith::AddIOp>(op) || (mayRound && isa<arith::AddFOp>(op)))
        fuseSum(op, continuesSums);
    });
  }
};

} // namespace
} // namespace mlir::tile
