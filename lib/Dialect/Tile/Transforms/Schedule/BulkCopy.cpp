// Expresses a tile's way between an array and a buffer as boxes of the copy engine.

#include "BulkCopy.h"

#include "Rings.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "tile/Conversion/TileToPlan.h"
#include "tile/Dialect/Tile/IR/Access.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Dialect/Tile/IR/ExchangeOps.h"
#include "tile/Dialect/Tile/IR/LaunchOps.h"
#include "tile/Dialect/Tile/Transforms/IntegerBuilder.h"
#include "tile/Layout/Swizzle.h"
#include "tile/Planning/Product.h"

using namespace mlir;
using namespace mlir::tile;

// The limits of cuTensorMapEncodeTiled.
static constexpr size_t kMaxMapRank = 5;
static constexpr int64_t kMaxBoxExtent = 256;

/// Past these, issuing the boxes or passing the maps costs more than the engine saves.
static constexpr size_t kMaxBoxBits = 4;
static constexpr size_t kMaxPickedArrays = 9;

namespace {

/// A step along one axis of the array.
struct Move {
  int64_t axis = 0;
  int64_t distance = 0;
};

} // namespace

static bool isWholeAxis(ViewOp view, unsigned axis, Value low, Value high) {
  auto extent = high.getDefiningOp<DimOp>();
  return matchPattern(low, m_Zero()) && extent && extent.getArray() == view.getArray() &&
         extent.getAxis() == axis;
}

/// Whether the launcher can compute a value from the kernel's arguments.
static bool isKnownAtLaunch(Value value) {
  SetVector<Value> sources;
  sources.insert(value);
  for (size_t next = 0; next < sources.size(); ++next) {
    Value source = sources[next];
    Operation *op = source.getDefiningOp();
    if (op ? !isPure(op) || op->getNumRegions() != 0 || findDeviceOnlyOp(op)
           : !isa<KernelOp>(source.getParentBlock()->getParentOp()))
      return false;
    if (op)
      sources.insert_range(op->getOperands());
  }
  return true;
}

/// Whether the launcher can give a view a tensor map of its own.
static bool hasOwnMap(ViewOp view) {
  Value root = view;
  while (auto outer = root.getDefiningOp<ViewOp>())
    root = outer.getArray();
  return isa<BlockArgument>(root) && isKnownAtLaunch(view) &&
         !view->getParentOfType<KernelOp>()->hasAttr(kNoViewMapsAttr);
}

/// Looks through views, and restates `indices` for their array. Fixed axes read zeros just where
/// TMA does. One axis may be a slice, whose `mapAxis` is for now its number in the array.
/// With `ownMaps` it stops at a view that can have one.
static Value findParent(Value array, SmallVector<AxisIndex> &indices,
                        std::optional<BulkPlan::Slice> &slice, bool ownMaps) {
  for (Value outermost = array; auto view = array.getDefiningOp<ViewOp>();
       array = view.getArray()) {
    if (ownMaps && hasOwnMap(view))
      return array;
    SmallVector<AxisIndex> outer = indices;
    std::optional<BulkPlan::Slice> found = slice;
    ValueRange bounds = view.getBounds();
    unsigned own = 0;
    for (auto [axis, isSlice] : llvm::enumerate(view.getSlices())) {
      if (!isSlice) {
        outer.insert(outer.begin() + axis, {AxisIndex::Scalar, bounds.front()});
        if (found && found->mapAxis >= axis)
          ++found->mapAxis;
      } else if (!isWholeAxis(view, axis, bounds[0], bounds[1])) {
        const AxisIndex &index = outer[axis];
        if (found || array != outermost || index.kind != AxisIndex::Span ||
            !(index.nonNegative || matchPattern(bounds[0], m_Zero())))
          return array;
        found = {view, bounds[0], own, static_cast<unsigned>(axis), 0, index.value, index.size};
      }
      own += isSlice ? 1 : 0;
      bounds = bounds.drop_front(isSlice ? 2 : 1);
    }
    indices = outer;
    slice = found;
  }
  return array;
}

static bool isArgument(Value array) {
  if (auto matrix = array.getDefiningOp<MatrixOp>())
    array = matrix.getArray();
  return isa<BlockArgument>(array) && isa<KernelOp>(array.getParentBlock()->getParentOp());
}

static bool hasTensorMap(Value array) {
  auto pick = array.getDefiningOp<PickOp>();
  if (!pick)
    return isArgument(array);
  return getArrayRoots(array).size() <= kMaxPickedArrays &&
         llvm::all_of(pick.getArrays(), hasTensorMap);
}

/// What each of `columns`, which are single bits of the tile's index, does in the array.
static SmallVector<Move> getMoves(const LinearMap &columns, const Layout &tile,
                                  ArrayRef<AxisIndex> indices) {
  return llvm::map_to_vector(columns, [&](uint32_t column) {
    for (auto [axis, index] : llvm::enumerate(indices))
      if (index.kind == AxisIndex::Span && tile.getCoordinate(column, index.tileAxis) != 0)
        return Move{static_cast<int64_t>(axis), tile.getCoordinate(column, index.tileAxis)};
    return Move();
  });
}

/// The launcher tests where each map starts, so a view's start is trusted unless it is a constant.
static ArrayAlignment getHopedAlignment(Value array, const Alignment &alignment) {
  ArrayAlignment known = alignment.getAlignment(array);
  auto view = array.getDefiningOp<ViewOp>();
  if (!view)
    return known;
  ArrayAlignment parent = getHopedAlignment(view.getArray(), alignment);
  known.baseBytes = parent.baseBytes;
  ValueRange bounds = view.getBounds();
  for (auto [axis, isSlice] : llvm::enumerate(view.getSlices())) {
    if (axis == parent.unitAxis && matchPattern(bounds[0], m_Constant()) &&
        !alignment.isMultiple(bounds[0], kMaxVectorBytes / getElementBytes(view.getType())))
      known.baseBytes = 1;
    bounds = bounds.drop_front(isSlice ? 2 : 1);
  }
  return known;
}

/// What keeps a tensor map from describing the access, or nothing.
static StringRef findObstacle(AccessOpInterface access, const BulkPlan &plan,
                              ArrayRef<AxisIndex> indices, const Alignment &alignment) {
  // A store gains too little to risk the maps of the views that are loaded.
  ArrayAlignment known = isa<StoreOp>(*access) ? alignment.getAlignment(plan.array)
                                               : getHopedAlignment(plan.array, alignment);
  if (access.getMask())
    return "it has a mask; leave the bounds to the array, or apply the mask with where()";
  if (llvm::is_contained(llvm::map_range(indices, [](auto index) { return index.kind; }),
                         AxisIndex::Gather))
    return "it is a gather; only spans and scalars can be TMA's coordinates";
  auto view = plan.array.getDefiningOp<ViewOp>();
  if (!(view ? hasOwnMap(view) : hasTensorMap(plan.array)) ||
      (plan.slice &&
       (plan.slice->mapAxis == known.unitAxis || Machine::of(access).threads.ctas > 1)))
    return "it goes through a view that TMA cannot follow; slice an argument by plain arithmetic "
           "on others, or slice one outer axis and start its span at 0 or above";
  if (indices.size() > kMaxMapRank)
    return "the array has more than 5 axes; merge some";
  if (!known.unitAxis || std::min(known.baseBytes, known.strideBytes) < kMaxVectorBytes)
    return "the array's rows are not known to be contiguous and aligned to 16 bytes; pad them";
  if (!alignment.isMultiple(indices[*known.unitAxis].value,
                            kMaxVectorBytes / getElementBytes(access.getTileType())))
    return "its start along the row is not known to be a multiple of 16 bytes; compute it as one";
  return {};
}

/// Completes a slice for a matrix, which must have the slice's span as one of its axes.
static bool placeSlice(BulkPlan &plan, const Layout &matrix, const LinearMap &toTile,
                       const Layout &tile, ArrayRef<AxisIndex> indices) {
  BulkPlan::Slice &slice = *plan.slice;
  LinearMap along = toTile.then(tile.getAxisMap(indices[slice.mapAxis].tileAxis));
  slice.mapAxis = llvm::find(plan.axes, slice.mapAxis) - plan.axes.begin();
  slice.matrixAxis = along == matrix.getAxisMap(0) ? 0 : 1;
  return along == matrix.getAxisMap(slice.matrixAxis);
}

/// The most bits of the offset that one box may take. Sharers take the next, and have equal work if
/// those come before any bit that leads into padding.
static size_t limitBox(ArrayRef<Move> moves, uint32_t sharers, size_t leastBits,
                       ArrayRef<AxisIndex> indices) {
  if (sharers == 0)
    return moves.size();
  auto isEven = [&](Move move) { return move.distance < getEvenPart(indices[move.axis].size); };
  size_t even = moves.take_while(isEven).size(), bits = llvm::popcount(sharers);
  size_t least =
      std::max(leastBits + bits, moves.size() - std::min(moves.size(), kMaxBoxBits - bits));
  return std::max(even, least) - bits;
}

/// Leaves out the boxes that hold only padding, and that at the end of each box. `moves` are those
/// of the bits of a box's number, of which there are `bits`, and then those of the CTA's.
static void skipPadding(BulkPlan &plan, ArrayRef<Move> moves, size_t bits,
                        ArrayRef<AxisIndex> indices, int64_t elementBytes) {
  int64_t last = plan.axes.back(), spacing = llvm::product_of(plan.box) * elementBytes;
  if (plan.axes.size() > 1 &&
      llvm::none_of(moves, [&](Move move) { return move.axis == last && move.distance != 0; }))
    plan.box.back() = std::min(plan.box.back(), indices[last].size);
  size_t ownBits = bits - llvm::popcount(plan.sharers);
  for (uint32_t number = 0; number < (1U << ownBits); ++number) {
    SmallVector<int64_t> start(indices.size());
    for (auto [bit, move] : llvm::enumerate(moves.slice(bits - ownBits, ownBits)))
      if ((number >> bit & 1) != 0 &&
          (start[move.axis] += move.distance) >= indices[move.axis].size)
        plan.idle |= 1U << number;
  }
  int64_t boxes = ((1 << ownBits) - llvm::popcount(plan.idle)) << llvm::popcount(plan.sharers);
  int64_t boxBytes = llvm::product_of(plan.box) * elementBytes;
  plan.bytes = boxes * boxBytes;
  int64_t live = 1 << ownBits;
  while ((plan.idle >> (live - 1) & 1) != 0)
    --live;
  plan.endBytes = (((live << llvm::popcount(plan.sharers)) - 1) * spacing) + boxBytes;
}

std::optional<BulkPlan> tile::planBulkCopy(AccessOpInterface access, const LinearMap &toTile,
                                           const Layout &matrix, const Alignment &alignment,
                                           StringRef &obstacle) {
  SmallVector<AxisIndex> indices;
  BulkPlan plan{};
  StringRef found;
  // A view's own map comes second, since a call in which it is empty needs another variant.
  for (bool ownMaps : {false, true}) {
    indices = getAxisIndices(access);
    plan.slice.reset();
    plan.array = findParent(access.getArray(), indices, plan.slice, ownMaps);
    if (found = findObstacle(access, plan, indices, alignment); found.empty())
      break;
  }
  if (!found.empty()) {
    obstacle = found;
    return std::nullopt;
  }
  auto refuseShape = [&] {
    obstacle = "the tile is too small for a box, or its axes are not in the array's order";
    return std::nullopt;
  };
  int64_t bytes = getElementBytes(access.getTileType());
  std::optional<Swizzle> swizzle = Swizzle::match(matrix, bytes);
  if (!swizzle)
    return refuseShape();

  // The box takes the offset's bits from the lowest, for as long as each extends its last axis or
  // begins a new one. Sharers need a box each, provided that boxes keep a whole swizzle pattern.
  Layout tile(getTileShape(access.getTileType()));
  SmallVector<Move> moves =
      getMoves(swizzle->unswizzle(matrix)[Level::Offset].then(toTile), tile, indices);
  size_t rowBits = llvm::Log2_64(swizzle->rowBytes / bytes);
  size_t leastBits = rowBits + 3;
  plan.sharers = matrix[Level::Cta].zeroBits();
  if (!Machine::of(access).chip.hasBulkMulticast ||
      moves.size() < leastBits + llvm::popcount(plan.sharers))
    plan.sharers = 0;
  size_t taken = 0;
  for (Move move : ArrayRef(moves).take_front(limitBox(moves, plan.sharers, leastBits, indices))) {
    if (move.distance == 1 && !llvm::is_contained(plan.axes, move.axis)) {
      plan.axes.push_back(move.axis);
      plan.box.push_back(1);
    }
    if (plan.axes.empty() || move.axis != plan.axes.back() || move.distance != plan.box.back() ||
        move.distance == kMaxBoxExtent)
      break;
    plan.box.back() *= 2;
    ++taken;
  }
  // A single row has no swizzle, so its box may have any length.
  bool isRow = matrix.getShape()[1 - swizzle->axis] == 1 && plan.box.size() == 1;
  if (taken < leastBits || moves.size() - taken > kMaxBoxBits ||
      plan.axes.front() != alignment.getAlignment(plan.array).unitAxis ||
      (!isRow && plan.box.front() * bytes != swizzle->rowBytes))
    return refuseShape();

  size_t bits = moves.size() - taken;
  llvm::append_range(moves, getMoves(matrix[Level::Cta].then(toTile), tile, indices));
  skipPadding(plan, ArrayRef(moves).drop_front(taken), bits, indices, bytes);
  for (int64_t axis : llvm::reverse(llvm::seq<int64_t>(indices.size())))
    if (!llvm::is_contained(plan.axes, axis))
      plan.axes.push_back(axis);
  plan.box.resize(plan.axes.size(), 1);
  plan.starts = llvm::map_to_vector(plan.axes, [&](int64_t axis) { return indices[axis].value; });
  plan.swizzle = swizzle->rowBytes > Swizzle::kChunkBytes ? swizzle->rowBytes : 0;
  for (Move move : ArrayRef(moves).drop_front(taken))
    for (int64_t axis : plan.axes)
      plan.steps.push_back(axis == move.axis ? move.distance : 0);
  // A store is made only where all of it is within the slice.
  if (plan.slice && !placeSlice(plan, matrix, toTile, tile, indices) && !isa<StoreOp>(*access))
    return refuseShape();
  return plan;
}

/// Whether the product's threads share its operand evenly, so that none is given only padding.
static bool isSharedEvenly(OpOperand &operand) {
  auto product = dyn_cast<MmaOp>(operand.getOwner());
  if (!product)
    return false;
  unsigned axis = operand.getOperandNumber();
  const Layout &sums = *findLayout(product.getType());
  int64_t extent = product.getType().getDimSize(axis);
  // An instruction in tensor memory is cut off after the last column, but takes all of its rows.
  if (ProductPlan plan = getProductPlan(product, Machine::of(product).chip);
      plan.usesTensorMemory())
    return axis == kRight || extent % plan.instruction->m == 0;
  return sums.getCoordinate(sums.getThreadMap().reach(), axis) < getEvenPart(extent);
}

void tile::dropPadding(CopyOp copy, const BulkPlan &plan) {
  // The widths of instructions are multiples of this, or less.
  constexpr int64_t kWidthStep = 16;
  ArrayType type = copy.getBuffer().getType();
  if (plan.slice || type.getLayout().getValue()[Level::Cta].reach() != 0)
    return;
  SmallVector<int64_t> read(type.getShape());
  for (Operation *user : copy.getBuffer().getUsers()) {
    auto slice = dyn_cast<SliceOp>(user);
    if (!slice && user != copy && !isa<CopyWaitOp>(user))
      return;
    if (!slice)
      continue;
    if (!llvm::all_of(slice->getUses(), isSharedEvenly))
      return;
    for (auto [axis, extent] : llvm::enumerate(slice.getType().getTile().getShape()))
      read[slice.getTransposed() ? 2 - axis : 1 + axis] = extent;
  }
  // The last box may reach into the padding.
  for (int64_t step = kWidthStep;; step *= 2) {
    SmallVector<int64_t> shape = read;
    for (int64_t &extent : llvm::drop_begin(shape))
      extent = std::min<int64_t>(llvm::alignTo(extent, step), roundUp(extent));
    auto shorter = ArrayType::get(type.getContext(), shape, type.getElementType(), /*shared=*/true,
                                  type.getLayout());
    if (shorter.getMatrixBytes() >= plan.endBytes)
      return copy.getBuffer().setType(shorter);
    if (step >= std::max(read[1], read[2]))
      return;
  }
}

SmallVector<Value> BulkPlan::getInputs() const {
  SmallVector<Value> inputs = starts;
  inputs.push_back(array);
  if (slice)
    inputs.push_back(slice->low);
  return inputs;
}

/// Computes a value that is known at launch once more, if it is not in the builder's block.
static Value cloneHere(OpBuilder &builder, Value value, IRMapping &clones) {
  if (value.getParentBlock() != builder.getBlock() && !clones.contains(value)) {
    for (Value operand : value.getDefiningOp()->getOperands())
      cloneHere(builder, operand, clones);
    builder.clone(*value.getDefiningOp(), clones);
  }
  return clones.lookupOrDefault(value);
}

static Value buildArgumentMap(Location loc, Value array, const BulkPlan &plan) {
  OpBuilder builder(&getArrayRoots(array).front().getParentBlock()->back());
  IRMapping clones;
  array = cloneHere(builder, array, clones);
  Value limit = arith::ConstantIntOp::create(builder, loc, kMaxBulkExtent, 64);
  Value largest;
  for (int64_t axis : plan.axes) {
    Value extent = DimOp::create(builder, loc, array, axis);
    largest = largest ? arith::MaxSIOp::create(builder, loc, largest, extent) : extent;
  }
  GuardOp::create(builder, loc, Assumption::Bulk,
                  arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::sle, largest, limit),
                  "the array's extents fit the copy engine's coordinates");
  return TensorMapOp::create(builder, loc, array, plan.axes, plan.box, plan.swizzle);
}

static Value buildChosenMap(OpBuilder &builder, Location loc, Value array, const BulkPlan &plan) {
  auto pick = array.getDefiningOp<PickOp>();
  if (!pick)
    return buildArgumentMap(loc, array, plan);
  Value map = buildChosenMap(builder, loc, pick.getArrays().front(), plan);
  for (auto [number, choice] : llvm::drop_begin(llvm::enumerate(pick.getArrays()))) {
    Value constant = arith::ConstantIntOp::create(builder, loc, static_cast<int64_t>(number), 64);
    Value isThis =
        arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::eq, pick.getIndex(), constant);
    map = arith::SelectOp::create(builder, loc, isThis, buildChosenMap(builder, loc, choice, plan),
                                  map);
  }
  return map;
}

Value tile::buildTensorMap(OpBuilder &builder, Location loc, BulkPlan &plan) {
  if (plan.slice) {
    // A sum that wraps is below zero, and so is out of range like the span.
    IntegerBuilder b(loc, builder);
    Value extent = DimOp::create(b, plan.array, plan.axes[plan.slice->mapAxis]);
    plan.starts[plan.slice->mapAxis] = b.add(b.min(b.max(plan.slice->low, b.constant(0)), extent),
                                             b.resize(plan.slice->start, b.getI64Type()));
  }
  // A pick that is out of range has no elements, and every array that a map describes has some.
  if (plan.array.getDefiningOp<PickOp>()) {
    Value &start = plan.starts.back();
    Value extent = DimOp::create(builder, loc, plan.array, 0);
    Value isEmpty = arith::CmpIOp::create(builder, loc, arith::CmpIPredicate::eq, extent,
                                          arith::ConstantIntOp::create(builder, loc, 0, 64));
    Value outside = arith::ConstantIntOp::create(builder, loc, start.getType(), kMaxBulkExtent);
    start = arith::SelectOp::create(builder, loc, isEmpty, outside, start);
  }
  return buildChosenMap(builder, loc, plan.array, plan);
}

Value tile::countWithinView(OpBuilder &builder, Location loc, const BulkPlan::Slice &slice) {
  IntegerBuilder b(loc, builder);
  Value extent = DimOp::create(b, slice.view, slice.viewAxis);
  Value start = b.max(b.resize(slice.start, b.getI64Type()), b.constant(-slice.size));
  Value left = b.sub(extent, start);
  return b.min(b.max(left, b.constant(0)), b.constant(slice.size));
}

void tile::clearBeyondView(OpBuilder &builder, Location loc, const BulkPlan &plan, Value buffer,
                           Value slot) {
  if (!plan.slice)
    return;
  Value count = countWithinView(builder, loc, *plan.slice);
  IntegerBuilder b(loc, builder);
  Value isCut = b.compare(arith::CmpIPredicate::slt, count, b.constant(plan.slice->size));
  b.setInsertionPointToStart(scf::IfOp::create(b, isCut).thenBlock());

  auto type = cast<ArrayType>(buffer.getType());
  unsigned cut = plan.slice->matrixAxis, fast = 1 - cut;
  ArrayRef<int64_t> shape = type.getShape().take_back(2);
  int64_t width = kMaxVectorBytes / getElementBytes(type);
  Layout layout =
      Layout::blocked(shape, {fast, cut}, width, Machine::of(buffer.getDefiningOp()).threads);
  RankedTensorType tile = withLayout(getTileType(shape, type.getTileElementType()), layout);
  SmallVector<Value> indices = {slot, b.constant(0, b.getI32Type()), b.constant(0, b.getI32Type())};
  indices[1 + cut] = b.resize(count, b.getI32Type());
  Value zeros = arith::ConstantOp::create(b, b.getZeroAttr(tile));
  auto store = StoreOp::create(b, zeros, buffer, indices, ArrayRef{false, true, true}, Value());
  markInBounds(store);
  store->setAttr(kBelowExtentAttr, b.getDenseBoolArrayAttr({true, cut != 0, cut != 1}));
  store->setAttr(kContiguousAttr, b.getI64IntegerAttr(1 + fast));
  store->setAttr(kVectorAttr, b.getI64IntegerAttr(width));
  BarrierOp::create(b, /*cluster=*/false, /*proxy=*/true);
}
