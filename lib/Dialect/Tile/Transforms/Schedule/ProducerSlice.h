// Cuts out of a kernel the control flow and the scalars that some of its ops need.

#ifndef TILE_LIB_DIALECT_TILE_TRANSFORMS_PRODUCERSLICE_H
#define TILE_LIB_DIALECT_TILE_TRANSFORMS_PRODUCERSLICE_H

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "tile/Analysis/Effects.h"
#include "tile/Dialect/Tile/IR/TileOps.h"

namespace mlir::tile {

/// The part of the launch that the producer, or the issuer, repeats.
class ProducerSlice {
public:
  explicit ProducerSlice(Operation *root) : root(root) {}

  /// Adds what decides whether `op` runs, and `inputs`. Fails if a producer cannot compute those.
  bool add(Operation *op, ValueRange inputs) {
    SmallVector<Value> work(inputs);
    if (!addControl(op->getParentOp(), work))
      return false;
    while (!work.empty()) {
      Value value = work.pop_back_val();
      Operation *owner =
          value.getDefiningOp() ? value.getDefiningOp() : value.getParentBlock()->getParentOp();
      if (root->isProperAncestor(owner) && values.insert(value).second &&
          !addValue(value, owner, work))
        return false;
    }
    return true;
  }

  /// Has the slice repeat an op with effects.
  void keep(Operation *op) { ops.insert(op); }

  /// Copies the slice's part of `block`, but for its terminator.
  void clone(Block &block, OpBuilder &builder, IRMapping &mapping) const {
    for (Operation &op : block) {
      if (!ops.contains(&op))
        continue;
      if (op.getNumRegions() == 0)
        builder.clone(op, mapping);
      else
        cloneControl(&op, builder, mapping);
    }
  }

private:
  bool addControl(Operation *op, SmallVector<Value> &work) {
    for (; op != root && ops.insert(op).second; op = op->getParentOp()) {
      if (auto loop = dyn_cast<scf::ForOp>(op))
        work.append({loop.getLowerBound(), loop.getUpperBound(), loop.getStep()});
      else if (auto branch = dyn_cast<scf::IfOp>(op))
        work.push_back(branch.getCondition());
      else
        return false;
    }
    return true;
  }

  bool addValue(Value value, Operation *owner, SmallVector<Value> &work) {
    if (isa<RankedTensorType>(value.getType()))
      return false;
    if (owner->getNumRegions() == 0) {
      auto load = dyn_cast<LoadOp>(owner);
      bool isKept = !ops.insert(owner).second || isa<SharedOp>(owner);
      llvm::append_range(work, owner->getOperands());
      return (load ? !mayWrite(root, load.getArray()) : isKept || isMemoryEffectFree(owner)) &&
             addControl(owner->getParentOp(), work);
    }
    if (!addControl(owner, work))
      return false;
    auto loop = dyn_cast<scf::ForOp>(owner);
    if (auto result = dyn_cast<OpResult>(value)) {
      for (Region &region : owner->getRegions())
        work.push_back(region.front().back().getOperand(result.getResultNumber()));
      if (loop)
        work.append({loop.getRegionIterArg(result.getResultNumber()),
                     loop.getInitArgs()[result.getResultNumber()]});
    } else if (value != loop.getInductionVar()) {
      work.push_back(loop.getTiedLoopResult(cast<BlockArgument>(value)));
    }
    return true;
  }

  void cloneControl(Operation *op, OpBuilder &builder, IRMapping &mapping) const {
    auto kept = [&](ValueRange tied) {
      SmallVector<Value> chosen;
      for (auto [result, value] : llvm::zip(op->getResults(), tied))
        if (values.contains(result))
          chosen.push_back(value);
      return chosen;
    };
    auto mapped = [&](ValueRange from) {
      return llvm::map_to_vector(from, [&](Value value) { return mapping.lookupOrDefault(value); });
    };
    auto cloneBody = [&](Block *block) {
      clone(*block, builder, mapping);
      scf::YieldOp::create(builder, op->getLoc(), mapped(kept(block->back().getOperands())));
    };

    Operation *copy = nullptr;
    if (auto loop = dyn_cast<scf::ForOp>(op)) {
      SmallVector<Value> bounds = mapped(op->getOperands().take_front(3));
      copy = scf::ForOp::create(
          builder, op->getLoc(), bounds[0], bounds[1], bounds[2], mapped(kept(loop.getInitArgs())),
          [&](OpBuilder &, Location, Value counter, ValueRange carried) {
            mapping.map(loop.getInductionVar(), counter);
            mapping.map(kept(loop.getRegionIterArgs()), carried);
            cloneBody(loop.getBody());
          },
          loop.getUnsignedCmp());
    } else {
      auto branch = cast<scf::IfOp>(op);
      copy = scf::IfOp::create(
          builder, op->getLoc(), mapping.lookupOrDefault(branch.getCondition()),
          [&](OpBuilder &, Location) { cloneBody(branch.thenBlock()); },
          [&](OpBuilder &, Location loc) {
            if (branch.elseBlock())
              cloneBody(branch.elseBlock());
            else
              scf::YieldOp::create(builder, loc);
          });
    }
    mapping.map(kept(op->getResults()), copy->getResults());
  }

  Operation *root;
  DenseSet<Operation *> ops;
  DenseSet<Value> values;
};

} // namespace mlir::tile

#endif // TILE_LIB_DIALECT_TILE_TRANSFORMS_PRODUCERSLICE_H
