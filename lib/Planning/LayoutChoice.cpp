// Chooses a layout for every tile of a kernel.

#include "tile/Planning/LayoutChoice.h"

#include "AccessCost.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "tile/Dialect/Tile/IR/Access.h"
#include "tile/Dialect/Tile/IR/ExchangeOps.h"
#include "tile/Dialect/Tile/IR/TileOps.h"
#include "tile/Planning/CollectivePlan.h"
#include "llvm/ADT/IntEqClasses.h"
#include "llvm/ADT/MapVector.h"

#include <queue>

using namespace mlir;
using namespace mlir::tile;

Layout tile::getPlainLayout(ArrayRef<int64_t> shape, Threads threads) {
  SmallVector<unsigned> order(llvm::reverse(llvm::seq<unsigned>(shape.size())));
  return Layout::blocked(shape, order, 1, threads);
}

Layout tile::getSourceLayout(Operation *op, const Layout &result) {
  ArrayRef<int64_t> shape = getTileShape(op->getOperand(0).getType());
  if (isa<BroadcastOp>(op))
    return result.shrink(shape);
  if (auto permute = dyn_cast<PermuteOp>(op))
    return result.mapIndex(
        shape, getPermuteMap(shape, permute.getOrder()).rightInverse(result.getIndexBits()));
  return result.reshape(shape);
}

namespace {

/// The longest chain of ops that is recomputed for each layout.
constexpr unsigned kMaxRecomputedDepth = 16;
/// How many times an op is taken to run for each loop around it.
constexpr double kLoopWeight = 8;
/// Eight lanes with 16 bytes each take a whole cache line.
constexpr unsigned kCoalescingLaneBits = 3;
/// A tile that is folded this often is not bound by memory, and may give up coalescing.
constexpr size_t kManyFolds = 4;

double getWeight(Operation *op) {
  double weight = 1;
  while ((op = op->getParentOfType<LoopLikeOpInterface>()))
    weight *= kLoopWeight;
  return weight;
}

using Derivation = std::function<Layout(const Layout &)>;

/// `to` needs no conversion if its layout is `derive` of `from`'s.
struct Edge {
  Value from, to;
  Derivation derive;
  /// The inverse of `derive`, if it has one.
  Derivation reverse;
  double weight;
};

struct Access {
  Operation *op;
  AccessCost cost;
  /// The tile that it loads or stores, unless that is recomputed or stays in shared memory.
  Value tile;
};

struct TileClass {
  ArrayRef<int64_t> shape;
  std::optional<Layout> layout;
  SmallVector<unsigned> edges;
  SmallVector<unsigned> accesses;
  std::vector<Layout> suggestions;
  /// The scans, reductions and sorts, with the axis of each.
  SmallVector<std::pair<Operation *, unsigned>> folds;
  /// The columns that splices need in registers.
  uint32_t spliced = 0;
};

class Solver {
public:
  Solver(Operation *kernel, const Alignment &alignment)
      : alignment(alignment), threads(Machine::of(kernel).threads) {
    kernel->walk<WalkOrder::PreOrder>([&](Operation *op) { addValues(op); });
    kernel->walk([&](Operation *op) { addRelations(op); });
    formClasses();
    kernel->walk([&](Operation *op) {
      if (isa<ReduceOp, ScanOp, SortKeysOp>(op) && numbers.contains(op->getOperand(0)))
        getClass(op->getOperand(0))
            .folds.emplace_back(op, cast<IntegerAttr>(*op->getInherentAttr("axis")).getInt());
    });
    kernel->walk([&](SpliceOp splice) {
      for (Value tile : llvm::concat<Value>(splice->getOperands(), splice->getResults()))
        wantInRegisters(tile, splice.getBlockColumns(tile));
    });
  }

  LayoutChoice solve() {
    settleAll();
    LayoutChoice choice;
    for (auto [value, number] : numbers)
      choice.values[value] = *getClass(value).layout;
    for (const Access &access : accesses)
      choice.accesses[access.op] = getLayout(access);
    return choice;
  }

private:
  /// Numbers the tensors that `op` defines, but for those that are recomputed.
  void addValues(Operation *op) {
    if (std::optional<unsigned> depth = getRecomputedDepth(op)) {
      recomputed[op->getResult(0)] = *depth;
      return;
    }
    auto add = [&](ValueRange values) {
      for (Value value : llvm::make_filter_range(values, isTensor))
        numbers.try_emplace(value, numbers.size());
    };
    add(op->getResults());
    for (Region &region : op->getRegions())
      add(region.getArguments());
    equal.grow(numbers.size());
  }

  std::optional<unsigned> getRecomputedDepth(Operation *op) const {
    if (op->getNumResults() != 1 || !isTensor(op->getResult(0)) ||
        findLayout(op->getResult(0).getType()) || isa<AsmOp>(op))
      return std::nullopt;
    if (!op->hasTrait<OpTrait::Elementwise>() && !matchPattern(op, m_Constant()) &&
        !isa<IotaOp, SplatOp, BroadcastOp, ReshapeOp, PermuteOp>(op))
      return std::nullopt;
    unsigned depth = 0;
    for (Value operand : llvm::make_filter_range(op->getOperands(), isTensor))
      depth = std::max(depth, recomputed.lookup_or(operand, kMaxRecomputedDepth) + 1);
    return depth <= kMaxRecomputedDepth ? std::optional(depth) : std::nullopt;
  }

  /// Puts in one class those of `values` that have one, and returns one of them.
  template <typename Range>
  Value join(Range &&values) {
    Value first;
    for (Value value : values) {
      if (!numbers.contains(value))
        continue;
      first = first ? first : value;
      equal.join(numbers[first], numbers[value]);
    }
    return first;
  }

  void relate(Operation *op, Value from, Value to, Derivation derive, Derivation reverse = {}) {
    if (numbers.contains(from) && numbers.contains(to))
      edges.push_back({from, to, std::move(derive), std::move(reverse), getWeight(op)});
  }

  void addRelations(Operation *op) {
    if (auto branch = dyn_cast<RegionBranchOpInterface>(op)) {
      RegionBranchSuccessorMapping mapping;
      branch.getSuccessorOperandInputMapping(mapping);
      for (auto &[operand, inputs] : mapping) {
        inputs.push_back(operand->get());
        join(inputs);
      }
    } else if (op->hasTrait<OpTrait::Elementwise>() || isa<ScanOp, SpreadOp>(op)) {
      SmallVector<Value> values(op->getOperands());
      llvm::append_range(values, op->getResults());
      join(values);
    } else if (auto reduce = dyn_cast<ReduceOp>(op)) {
      relate(op, join(reduce.getSources()), join(reduce.getResults()),
             [axis = reduce.getAxis()](const Layout &source) { return source.dropAxis(axis); });
    } else if (auto sort = dyn_cast<SortKeysOp>(op)) {
      relate(op, join(sort.getSources()), join(sort.getResults()),
             [shape = getTileShape(sort.getType(0))](const Layout &source) {
               return source.shrink(shape);
             });
    } else if (auto splice = dyn_cast<SpliceOp>(op)) {
      auto derive = [&](Value from, Value to) {
        return [=](const Layout &layout) mutable { return splice.deriveLayout(from, layout, to); };
      };
      for (Value source : splice.getSources())
        relate(op, splice, source, derive(splice, source), derive(source, splice));
    } else if (isa<BroadcastOp, ReshapeOp, PermuteOp, ConvertLayoutOp>(op)) {
      relate(
          op, op->getResult(0), op->getOperand(0),
          [op](const Layout &result) { return getSourceLayout(op, result); }, getResultRule(op));
    } else if (auto access = dyn_cast<AccessOpInterface>(op)) {
      addAccess(access);
    }
  }

  /// The inverse of `getSourceLayout`, which a broadcast does not have.
  static Derivation getResultRule(Operation *op) {
    if (isa<BroadcastOp>(op))
      return {};
    return [op](const Layout &source) {
      auto permute = dyn_cast<PermuteOp>(op);
      return permute ? source.permute(permute.getOrder())
                     : source.reshape(getTileShape(op->getResult(0).getType()));
    };
  }

  void addAccess(AccessOpInterface access) {
    if (getTileShape(access.getTileType()).empty())
      return;
    SmallVector<Value> tiles(access->getResults());
    for (OpOperand &operand : access->getOpOperands())
      if (!isIndex(access, operand))
        tiles.push_back(operand.get());
    accesses.push_back({access, AccessCost(access, alignment, Machine::of(access)), join(tiles)});

    // An access without a class of its own borrows a gather index's, if their shapes agree.
    Value &tile = accesses.back().tile;
    for (Value index : access.getIndices()) {
      ArrayRef<int64_t> shape = getTileShape(index.getType());
      if (tile)
        relate(access, tile, index, [shape, map = getGatherMap(access)](const Layout &layout) {
          return layout.mapIndex(shape, map);
        });
      else if (numbers.contains(index) && shape == getTileShape(access.getTileType()))
        tile = index;
      else if (numbers.contains(index))
        suggestions.emplace_back(
            index, accesses.back().cost.getPreferred().mapIndex(shape, getGatherMap(access)));
    }
  }

  TileClass &getClass(Value value) { return classes[equal[numbers[value]]]; }

  /// The wish holds on the other side of a reshape too, which changes no column, and on that of a
  /// splice, which keeps those within a block.
  void wantInRegisters(Value tile, uint32_t columns) {
    if (!numbers.contains(tile) || (getClass(tile).spliced & columns) == columns)
      return;
    getClass(tile).spliced |= columns;
    for (unsigned number : getClass(tile).edges) {
      Value own = edges[number].from, other = edges[number].to;
      Operation *op = own.getDefiningOp();
      if (!op || !llvm::is_contained(op->getOperands(), other))
        continue;
      if (&getClass(own) != &getClass(tile))
        std::swap(own, other);
      if (isa<ReshapeOp>(op))
        wantInRegisters(other, columns);
      else if (auto splice = dyn_cast<SpliceOp>(op))
        wantInRegisters(other, moveColumns(columns & ~splice.getBlockColumns(own), own, other));
    }
  }

  /// The columns of `to` that take the same steps, as far as it has them.
  static uint32_t moveColumns(uint32_t columns, Value from, Value to) {
    Layout source(getTileShape(from.getType())), target(getTileShape(to.getType()));
    uint32_t moved = 0;
    for (unsigned axis : llvm::seq(source.getRank()))
      moved |= source.getCoordinate(columns, axis) << target.getAxisShift(axis) &
               target.getAxisMask(axis);
    return moved;
  }

  void formClasses() {
    equal.compress();
    classes.resize(equal.getNumClasses());
    for (auto [value, number] : numbers) {
      getClass(value).shape = getTileShape(value.getType());
      if (const Layout *fixed = findLayout(value.getType()))
        getClass(value).layout = *fixed;
    }
    for (auto [number, edge] : llvm::enumerate(edges))
      for (Value end : {edge.from, edge.to})
        getClass(end).edges.push_back(number);
    for (auto [number, access] : llvm::enumerate(accesses))
      if (access.tile)
        getClass(access.tile).accesses.push_back(number);
    for (const auto &[value, layout] : suggestions)
      getClass(value).suggestions.push_back(layout);
  }

  /// The layouts that cost `tiles` nothing on an edge to a settled class.
  std::vector<Layout> getNeighbourLayouts(const TileClass &tiles) {
    std::vector<Layout> layouts;
    for (unsigned number : tiles.edges) {
      const Edge &edge = edges[number];
      const std::optional<Layout> &from = getClass(edge.from).layout;
      const std::optional<Layout> &to = getClass(edge.to).layout;
      if (from)
        layouts.push_back(edge.derive(*from));
      else if (to && edge.reverse)
        layouts.push_back(edge.reverse(*to));
    }
    return layouts;
  }

  /// The cost of what touches `tiles`, as far as it is settled.
  double getCost(const TileClass &tiles) {
    double cost = 0;
    for (unsigned number : tiles.edges) {
      const Edge &edge = edges[number];
      const std::optional<Layout> &from = getClass(edge.from).layout;
      const std::optional<Layout> &to = getClass(edge.to).layout;
      if (from && to)
        cost += edge.weight *
                getConversionCost(edge.derive(*from), *to, getElementBytes(edge.to.getType()));
    }
    for (unsigned number : tiles.accesses)
      cost += getWeight(accesses[number].op) * accesses[number].cost.plan(*tiles.layout).second;
    for (auto [op, axis] : tiles.folds)
      cost += getWeight(op) * op->getNumResults() *
              (getOrderedAxis(op) ? getFoldCost : getReductionCost)(*tiles.layout, axis);
    return cost + getConversionCost(*tiles.layout, tiles.layout->withRegisters(tiles.spliced),
                                    sizeof(float));
  }

  void settle(TileClass &tiles) {
    std::vector<Layout> candidates = getNeighbourLayouts(tiles);
    llvm::append_range(candidates, tiles.suggestions);
    for (unsigned number : tiles.accesses)
      candidates.push_back(accesses[number].cost.getPreferred());
    if (candidates.empty())
      candidates.push_back(getPlainLayout(tiles.shape, threads));

    for (size_t number : llvm::seq(candidates.size()))
      if (tiles.spliced != 0)
        candidates.push_back(candidates[number].withRegisters(tiles.spliced));

    llvm::SmallSetVector<unsigned, 4> axes;
    axes.insert_range(llvm::make_second_range(tiles.folds));
    for (unsigned axis : axes) {
      for (size_t number : llvm::seq(candidates.size()))
        candidates.push_back(getRowLayout(candidates[number], axis, kCoalescingLaneBits));
      for (size_t number : llvm::seq(candidates.size()))
        for (bool staysCoalesced : {true, false})
          // Rows that are not aligned move by elements, and a scan would shuffle every one.
          if (staysCoalesced || tiles.folds.size() >= kManyFolds ||
              (getOrderedAxis(tiles.folds.front().first) &&
               candidates[number].getContiguity(axis) == 1))
            candidates.push_back(getFoldLayout(candidates[number], axis, staysCoalesced));
    }

    std::vector<std::pair<double, Layout>> costs;
    for (const Layout &candidate : candidates) {
      if (llvm::is_contained(llvm::make_second_range(costs), candidate))
        continue;
      tiles.layout = candidate;
      costs.emplace_back(getCost(tiles), candidate);
    }
    tiles.layout = llvm::min_element(costs, llvm::less_first())->second;
  }

  void settleAll() {
    // Larger classes first; then those with a settled neighbour, with accesses, and the earliest.
    std::priority_queue<std::tuple<int64_t, bool, bool, int64_t>> queue;
    // The queue gives the greatest first, so a class's number is negated.
    auto enqueue = [&](const TileClass &tiles) {
      if (tiles.layout)
        return;
      // A tile that is taken apart counts as one part, so that it can learn how those are wanted.
      bool hasNeighbour = !getNeighbourLayouts(tiles).empty();
      int64_t size =
          Layout(tiles.shape).getIndexBits() - (hasNeighbour ? 0 : llvm::popcount(tiles.spliced));
      queue.emplace(size, hasNeighbour, !tiles.accesses.empty(), classes.data() - &tiles);
    };
    llvm::for_each(classes, enqueue);
    while (!queue.empty()) {
      TileClass &tiles = classes[-std::get<3>(queue.top())];
      queue.pop();
      if (tiles.layout)
        continue;
      settle(tiles);
      llvm::SmallPtrSet<TileClass *, 8> neighbours;
      for (unsigned number : tiles.edges)
        for (Value end : {edges[number].from, edges[number].to})
          if (neighbours.insert(&getClass(end)).second)
            enqueue(getClass(end));
    }
  }

  Layout getLayout(const Access &access) {
    if (!access.tile)
      return access.cost.getPreferred();
    const Layout &layout = *getClass(access.tile).layout;
    // A copy holds no tile, so only its indices and mask would gain from their own layout.
    bool holdsTile = isa<LoadOp, StoreOp, AtomicOp>(access.op);
    return holdsTile ? access.cost.plan(layout).first : access.cost.getPreferred();
  }

  const Alignment &alignment;
  Threads threads;
  DenseMap<Value, unsigned> recomputed;
  llvm::MapVector<Value, unsigned> numbers;
  llvm::IntEqClasses equal;
  std::vector<TileClass> classes;
  std::vector<Edge> edges;
  std::vector<Access> accesses;
  std::vector<std::pair<Value, Layout>> suggestions;
};

} // namespace

LayoutChoice tile::chooseLayouts(Operation *kernel, const Alignment &alignment) {
  return Solver(kernel, alignment).solve();
}
