// The rows and the columns of a matrix tile that count.

#include "Edges.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "tile/Dialect/Tile/IR/Access.h"
#include "llvm/ADT/SetVector.h"

namespace mlir::tile {

static bool addEdge(arith::CmpIOp compare, const AxisMap &axes, Expander &expander,
                    TileEdges &edges) {
  using enum arith::CmpIPredicate;
  arith::CmpIPredicate predicate = compare.getPredicate();
  std::optional<Polynomial> lhs = expander.expand(compare.getLhs(), axes);
  std::optional<Polynomial> rhs = expander.expand(compare.getRhs(), axes);
  if (!lhs || !rhs || !llvm::is_contained({slt, sle, sgt, sge}, predicate))
    return false;
  // It holds where this is positive.
  Polynomial room = (predicate == slt || predicate == sle ? *rhs - *lhs : *lhs - *rhs) +
                    (predicate == sle || predicate == sge ? 1 : 0);
  for (auto [axis, own] : llvm::enumerate(edges)) {
    Polynomial coordinate({{Factor::Coordinate, axis, {}}});
    if (Polynomial end = room + coordinate; !own.end && !end.has(Factor::Coordinate)) {
      own.end = end;
      return true;
    }
    if (Polynomial begin = coordinate - room + 1; !own.begin && !begin.has(Factor::Coordinate)) {
      own.begin = begin;
      return true;
    }
  }
  return false;
}

bool addEdges(Value mask, const AxisMap &axes, Expander &expander, TileEdges &edges) {
  constexpr size_t kMaxParts = 32;
  SmallVector<std::pair<Value, AxisMap>> parts = {{mask, axes}};
  bool isAll = true;
  for (size_t next = 0; next < parts.size(); ++next) {
    auto [part, own] = parts[next];
    Operation *op = next < kMaxParts ? part.getDefiningOp() : nullptr;
    if (!op || !isa<TensorType>(part.getType()))
      isAll = false;
    else if (std::optional<AxisMap> source = getSourceAxes(op, own))
      parts.emplace_back(op->getOperand(0), *source);
    else if (isa<arith::AndIOp>(op))
      parts.append({{op->getOperand(0), own}, {op->getOperand(1), own}});
    else
      isAll &= isa<arith::CmpIOp>(op) && addEdge(cast<arith::CmpIOp>(op), own, expander, edges);
  }
  return isAll;
}

/// A matrix, and the axis along which its elements come of the loaded ones.
using Reach = std::pair<Value, unsigned>;

/// Adds what one use makes of a matrix. Fails if that mixes elements along the axis.
static bool follow(OpOperand &use, unsigned axis, SetVector<Reach> &reached) {
  Operation *op = use.getOwner();
  unsigned number = use.getOperandNumber();
  if (auto loop = dyn_cast<scf::ForOp>(isa<scf::YieldOp>(op) ? op->getParentOp() : op)) {
    number -= op == loop ? loop.getNumControlOperands() : 0;
    reached.insert({loop.getRegionIterArg(number), axis});
    reached.insert({loop.getResult(number), axis});
    return true;
  }
  if (auto permute = dyn_cast<PermuteOp>(op))
    axis = permute.getOrder()[axis];
  else if (isa<DotOp>(op) ? number != 2 && number != axis
                          : !op->hasTrait<OpTrait::Elementwise>() || !isMemoryEffectFree(op))
    return false;
  for (Value result : op->getResults())
    reached.insert({result, axis});
  return true;
}

std::optional<Polynomial> findStoredEnd(LoadOp load, unsigned axis, Expander &expander) {
  SetVector<Reach> reached;
  reached.insert({load, axis});
  std::optional<Polynomial> end;
  for (size_t next = 0; next < reached.size(); ++next) {
    auto [tile, own] = reached[next];
    for (OpOperand &use : tile.getUses()) {
      auto access = dyn_cast<AccessOpInterface>(use.getOwner());
      if (!access && follow(use, own, reached))
        continue;
      if (!access || isa<LoadOp>(*access) || !access->use_empty() || use.getOperandNumber() != 0 ||
          !access.getMask())
        return std::nullopt;
      TileEdges edges;
      addEdges(access.getMask(), {0, 1}, expander, edges);
      if (!edges[own].end || (end && end != edges[own].end))
        return std::nullopt;
      end = edges[own].end;
    }
  }
  return end;
}

} // namespace mlir::tile
