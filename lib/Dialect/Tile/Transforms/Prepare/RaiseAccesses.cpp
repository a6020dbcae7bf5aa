// Makes gathers cheap. Neighbouring positions become spans, which move wide words and which TMA can
// copy; so do the even and the odd ones together. Any other is computed once for its loop,
// and marked with the neighbours and the repeats that it still has.

#include "../Hoist.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Analysis/Effects.h"
#include "tile/Analysis/Positions.h"
#include "tile/Analysis/Steps.h"
#include "tile/Dialect/Tile/IR/Access.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Dialect/Tile/IR/TileOps.h"
#include "tile/Dialect/Tile/Transforms/Passes.h"

namespace mlir::tile {

#define GEN_PASS_DEF_RAISEACCESSESPASS
#include "tile/Dialect/Tile/Transforms/TransformPasses.h.inc"

namespace {

void setIndex(AccessOpInterface access, unsigned axis, Value index, bool isSpan) {
  access.getIndicesMutable()[axis].set(index);
  SmallVector<bool> spans(access.getSpans());
  spans[axis] = isSpan;
  access->setAttr("spans", DenseBoolArrayAttr::get(access.getContext(), spans));
}

/// `tile` without an axis along which it is constant, if that can be had for nothing.
Value dropAxis(ImplicitLocOpBuilder &b, Value tile, unsigned axis) {
  SmallVector<int64_t> shape(getTileShape(tile.getType()));
  Value source = tile;
  if (auto broadcast = tile.getDefiningOp<BroadcastOp>())
    source = broadcast.getSource();
  SmallVector<int64_t> own(getTileShape(source.getType()));
  if (own[axis] != 1 || shape.size() == 1)
    return {};
  own.erase(own.begin() + axis);
  shape.erase(shape.begin() + axis);
  Type element = getElementTypeOrSelf(tile);
  return b.createOrFold<BroadcastOp>(getTileType(shape, element),
                                     b.createOrFold<ReshapeOp>(getTileType(own, element), source));
}

/// Makes a span of the first or the last gather, if it alone runs along that end of their shape.
bool raiseOne(AccessOpInterface access, bool isLast) {
  SmallVector<AxisIndex> indices = getAxisIndices(access);
  SmallVector<unsigned> gathers;
  for (auto [axis, index] : llvm::enumerate(indices))
    if (index.kind == AxisIndex::Gather)
      gathers.push_back(axis);
  // The gathers' axes stand together in the tile, so a span between them would change places.
  if (gathers.empty() ||
      std::any_of(&indices[gathers.front()], &indices[gathers.back()],
                  [](const AxisIndex &index) { return index.kind == AxisIndex::Span; }))
    return false;
  unsigned raised = isLast ? gathers.back() : gathers.front();
  llvm::erase(gathers, raised);
  ArrayRef<int64_t> shape = getTileShape(indices[raised].value.getType());
  unsigned axis = isLast ? shape.size() - 1 : 0;
  std::optional<Positions> form = Positions::of(indices[raised].value);
  if (!form || form->getStride(shape, axis) != 1 || (gathers.empty() && shape.size() != 1) ||
      form->getSpread() != std::pair<int64_t, int64_t>(0, roundUp(shape[axis]) - 1))
    return false;

  ImplicitLocOpBuilder b(access.getLoc(), access);
  SmallVector<Value> rest = llvm::map_to_vector(
      gathers, [&](unsigned other) { return dropAxis(b, indices[other].value, axis); });
  if (llvm::is_contained(rest, Value()))
    return false;
  for (auto [other, index] : llvm::zip_equal(gathers, rest))
    setIndex(access, other, index, /*isSpan=*/false);
  setIndex(access, raised, form->build(b), /*isSpan=*/true);
  return true;
}

/// The form of the access's last index, if that takes every other element and is its only gather.
std::optional<Positions> findAlternate(AccessOpInterface access) {
  ValueRange indices = access.getIndices();
  if (indices.empty() || access.getMask() || findLayout(access.getTileType()) ||
      getTileShape(indices.back().getType()).size() != 1 ||
      getTileShape(access.getTileType()).size() == kMaxRank ||
      llvm::any_of(indices.drop_back().getTypes(), llvm::IsaPred<TensorType>))
    return std::nullopt;
  std::optional<Positions> form = Positions::of(indices.back());
  return form && form->getStride(getTileShape(indices.back().getType()), 0) == 2 ? form
                                                                                 : std::nullopt;
}

/// The type of a tile with its last axis doubled, or else with a further axis of `extent`.
Type reshapeEnd(Type tile, std::optional<int64_t> extent) {
  SmallVector<int64_t> shape(getTileShape(tile));
  if (extent)
    shape.push_back(*extent);
  else
    shape.back() *= 2;
  return getTileType(shape, getElementTypeOrSelf(tile));
}

/// Two loads or two stores that together take each element of a span: the even, and then the odd.
using Pair = std::array<AccessOpInterface, 2>;

void joinLoads(Pair pair, Value start, ImplicitLocOpBuilder &b) {
  Type type = pair[0].getTileType(), element = getElementTypeOrSelf(type);
  auto whole = cast<LoadOp>(b.clone(*pair[0]));
  setIndex(whole, whole.getIndices().size() - 1, start, /*isSpan=*/true);
  whole.getResult().setType(reshapeEnd(type, std::nullopt));
  Value pairs = ReshapeOp::create(b, reshapeEnd(type, 2), whole);
  for (auto [parity, load] : llvm::enumerate(pair)) {
    // Keeping the earlier of two, or the later, is associative.
    auto half = ReduceOp::create(b, type, pairs, getTileShape(type).size());
    OpBuilder::InsertionGuard guard(b);
    Block *combiner =
        b.createBlock(&half.getCombiner(), {}, {element, element}, {b.getLoc(), b.getLoc()});
    YieldOp::create(b, combiner->getArgument(parity));
    load->replaceAllUsesWith(half);
  }
}

void joinStores(Pair pair, Value start, ImplicitLocOpBuilder &b) {
  Type type = pair[0].getTileType(), pairs = reshapeEnd(type, 2);
  auto spread = [&](Value tile, Type from, Type to) -> Value {
    return BroadcastOp::create(b, to, b.createOrFold<ReshapeOp>(from, tile));
  };
  auto getHalf = [&](unsigned parity) {
    return spread(cast<StoreOp>(*pair[parity]).getValue(), reshapeEnd(type, 1), pairs);
  };
  SmallVector<int64_t> thin(getTileShape(type).size(), 1);
  thin.push_back(2);
  Value parities = IotaOp::create(b, getTileType(2, b.getI32Type()));
  Value isOdd = spread(arith::TruncIOp::create(b, getTileType(2, b.getI1Type()), parities),
                       getTileType(thin, b.getI1Type()), withElementType(pairs, b.getI1Type()));
  Value odd = getHalf(1), even = getHalf(0);
  Value joined = ReshapeOp::create(b, reshapeEnd(type, std::nullopt),
                                   arith::SelectOp::create(b, isOdd, odd, even));
  auto whole = cast<StoreOp>(b.clone(*pair[0]));
  whole.getValueMutable().set(joined);
  setIndex(whole, whole.getIndices().size() - 1, start, /*isSpan=*/true);
}

/// The next access in the block that has the other half of `first`'s elements, if nothing between
/// them could tell that they are made together.
AccessOpInterface findOtherHalf(AccessOpInterface first, const Positions &form) {
  constexpr unsigned kMaxDistance = 256;
  bool isLoad = isa<LoadOp>(*first);
  Operation *op = first->getNextNode();
  for (unsigned distance = 0; op && distance < kMaxDistance; op = op->getNextNode(), ++distance) {
    auto other = dyn_cast<AccessOpInterface>(op);
    std::optional<Positions> own = other ? findAlternate(other) : std::nullopt;
    if (own && op->getName() == first->getName() && other.getArray() == first.getArray() &&
        other.getTileType() == first.getTileType() && other.getSpans() == first.getSpans() &&
        llvm::equal(other.getIndices().drop_back(), first.getIndices().drop_back()) &&
        own->terms == form.terms && std::abs(own->constant - form.constant) == 1 &&
        (!isLoad || cast<LoadOp>(op).getFill() == cast<LoadOp>(*first).getFill()))
      return other;
    auto overlaps = [&](Value root) { return mayOverlap(root, first.getArray()); };
    if (!isMemoryEffectFree(op) &&
        (!isa<LoadOp>(op) ||
         (!isLoad && (first.getArray().getDefiningOp() ||
                      llvm::any_of(getArrayRoots(other.getArray()), overlaps)))))
      break;
  }
  return {};
}

void joinHalves(KernelOp kernel) {
  SmallVector<AccessOpInterface> halves;
  kernel.walk([&](AccessOpInterface access) {
    if (isa<LoadOp, StoreOp>(*access) && findAlternate(access) &&
        countWithPadding(access.getTileType()) < kMaxTileElements)
      halves.push_back(access);
  });
  DenseSet<Operation *> joined;
  for (AccessOpInterface first : halves) {
    if (joined.contains(first))
      continue;
    Positions form = *findAlternate(first);
    AccessOpInterface second = findOtherHalf(first, form);
    if (!second)
      continue;
    joined.insert(second);
    bool isLoad = isa<LoadOp>(*first), isEven = form.constant < findAlternate(second)->constant;
    ImplicitLocOpBuilder b(first.getLoc(), isLoad ? first : second);
    Pair pair = isEven ? Pair{first, second} : Pair{second, first};
    (isLoad ? joinLoads : joinStores)(pair, form.build(b, isEven ? 0 : -1), b);
    first.erase();
    second.erase();
  }
}

/// The longest run of the gather on the axis with stride 1, along which the others are constant.
std::optional<GatherRun> inferRun(AccessOpInterface access, const Alignment &alignment,
                                  const StepAnalysis &analysis) {
  std::optional<unsigned> unitAxis = alignment.getAlignment(access.getArray()).unitAxis;
  SmallVector<AxisIndex> indices = getAxisIndices(access);
  if (!unitAxis || indices[*unitAxis].kind != AxisIndex::Gather ||
      access.getArray().getType().getShared())
    return std::nullopt;
  uint32_t even = ~0U;
  for (auto [axis, index] : llvm::enumerate(indices))
    if (axis != unitAxis && index.kind == AxisIndex::Gather)
      even &= analysis.getGathered(access, index.value).getConstantBits();

  Layout tile(getTileShape(access.getTileType()));
  std::optional<GatherRun> longest;
  for (unsigned axis : llvm::seq<unsigned>(tile.getShape().size())) {
    Steps starts = analysis.getGathered(access, indices[*unitAxis].value);
    // No word is part padding.
    int64_t length = 1, most = getEvenPart(getTileShape(access.getTileType())[axis]);
    for (unsigned bit = tile.getAxisShift(axis);
         length < std::min(most, kMaxVectorBytes) && starts.steps[bit] == length &&
         (even >> bit & 1) != 0;
         length *= 2)
      starts.steps[bit++] = 0;
    if (length > (longest ? longest->length : 1))
      longest = {axis, length, int64_t{1} << std::min(starts.getCommonZeroBits(), 4U)};
  }
  return longest;
}

void markSteps(KernelOp kernel) {
  SmallVector<AccessOpInterface> accesses;
  kernel.walk([&](AccessOpInterface access) {
    if (access.getMask() || llvm::any_of(access.getIndices().getTypes(), llvm::IsaPred<TensorType>))
      accesses.push_back(access);
  });
  if (accesses.empty())
    return;
  Alignment alignment(kernel);
  StepAnalysis analysis(kernel, alignment);
  Builder builder(kernel);
  for (AccessOpInterface access : accesses) {
    auto mark = [&](StringRef name, uint32_t bits) {
      if (bits != 0)
        access->setAttr(name, builder.getI64IntegerAttr(bits));
    };
    if (access.getMask())
      mark(kEvenMaskAttr, analysis.get(access.getMask()).getConstantBits());
    if (isa<LoadOp>(*access))
      mark(kRepeatsAttr, analysis.getRepeats(access));
    if (std::optional<GatherRun> run = inferRun(access, alignment, analysis))
      access->setAttr(kRunAttr,
                      builder.getDenseI32ArrayAttr({static_cast<int32_t>(run->tileAxis),
                                                    static_cast<int32_t>(run->length),
                                                    static_cast<int32_t>(run->alignment)}));
  }
}

struct RaiseAccessesPass : impl::RaiseAccessesPassBase<RaiseAccessesPass> {
  void runOnOperation() override {
    getOperation().walk([](AccessOpInterface access) {
      while (raiseOne(access, /*isLast=*/true) || raiseOne(access, /*isLast=*/false))
        ;
    });
    joinHalves(getOperation());
    markSteps(getOperation());
    getOperation().walk([](RandomOp op) {
      std::optional<Positions> index = Positions::of(op.getIndex());
      if (index && ArrayRef(index->steps).take_front(2).equals({1, 2}))
        op->setAttr(kConsecutiveAttr, UnitAttr::get(op.getContext()));
    });
    // An index that is loaded may need another layout, which it then gets once.
    getOperation().walk([](AccessOpInterface access) {
      auto loop = access->getParentOfType<scf::ForOp>();
      for (Value index : access.getIndices())
        if (loop && isa<TensorType>(index.getType()))
          hoist(index, loop);
    });
  }
};

} // namespace
} // namespace mlir::tile
