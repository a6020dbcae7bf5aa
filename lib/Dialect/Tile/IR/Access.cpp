// How the indices of an access make up its tile.

#include "tile/Dialect/Tile/IR/Access.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Dialect/Tile/IR/LaunchOps.h"
#include "tile/Dialect/Tile/IR/StagingOps.h"
#include "tile/Dialect/Tile/IR/TileOps.h"
#include "llvm/ADT/SetVector.h"

using namespace mlir;
using namespace mlir::tile;

/// The type of the first gather index, or null.
static RankedTensorType findGatherType(AccessOpInterface access) {
  for (Type type : access.getIndices().getTypes())
    if (auto tensor = dyn_cast<RankedTensorType>(type))
      return tensor;
  return {};
}

/// Classifies the indices, and counts the tile axes that they contribute.
static SmallVector<AxisIndex> classifyIndices(AccessOpInterface access, unsigned &tileRank) {
  SmallVector<AxisIndex> indices;
  std::optional<unsigned> gatherAxis;
  tileRank = 0;
  for (auto [value, isSpan] : llvm::zip(access.getIndices(), access.getSpans())) {
    size_t rank = getTileShape(value.getType()).size();
    if (isSpan) {
      indices.push_back({AxisIndex::Span, value, tileRank++});
    } else if (rank == 0) {
      indices.push_back({AxisIndex::Scalar, value});
    } else {
      if (!gatherAxis)
        gatherAxis = std::exchange(tileRank, tileRank + rank);
      indices.push_back({AxisIndex::Gather, value, *gatherAxis});
    }
  }
  return indices;
}

SmallVector<AxisIndex> tile::getAxisIndices(AccessOpInterface access) {
  unsigned tileRank = 0;
  SmallVector<AxisIndex> indices = classifyIndices(access, tileRank);
  auto nonNegative = access->getAttrOfType<DenseBoolArrayAttr>(kNonNegativeAttr);
  auto belowExtent = access->getAttrOfType<DenseBoolArrayAttr>(kBelowExtentAttr);
  for (auto [axis, index] : llvm::enumerate(indices)) {
    if (index.kind == AxisIndex::Span)
      index.size = getTileShape(access.getTileType())[index.tileAxis];
    index.nonNegative = nonNegative && nonNegative[axis];
    index.belowExtent = belowExtent && belowExtent[axis];
  }
  return indices;
}

bool tile::isIndex(AccessOpInterface access, OpOperand &operand) {
  return llvm::any_of(access.getIndicesMutable(),
                      [&](OpOperand &index) { return &index == &operand; });
}

LinearMap tile::getGatherMap(AccessOpInterface access) {
  ArrayRef<int64_t> shape = getTileShape(access.getTileType());
  SmallVector<int64_t> gathered(shape);
  for (const AxisIndex &index : getAxisIndices(access))
    if (index.kind == AxisIndex::Span)
      gathered[index.tileAxis] = 1;
  return getShrinkMap(shape, gathered);
}

std::optional<GatherRun> tile::findRun(AccessOpInterface access) {
  auto run = access->getAttrOfType<DenseI32ArrayAttr>(kRunAttr);
  if (!run)
    return std::nullopt;
  return GatherRun{static_cast<unsigned>(run[0]), run[1], run[2]};
}

uint32_t tile::getIndexBitSet(AccessOpInterface access, StringRef name) {
  auto bits = access->getAttrOfType<IntegerAttr>(name);
  return bits ? bits.getInt() : 0;
}

/// Adds the values that control flow may pass into `value`.
static void addIncoming(Value value, llvm::SetVector<Value> &values) {
  auto argument = dyn_cast<BlockArgument>(value);
  Operation *owner = argument ? argument.getOwner()->getParentOp() : value.getDefiningOp();
  auto branch = dyn_cast<RegionBranchOpInterface>(owner);
  if (!branch)
    return;
  RegionBranchInverseSuccessorMapping mapping;
  branch.getSuccessorInputOperandMapping(mapping);
  for (OpOperand *operand : mapping.lookup(value))
    values.insert(operand->get());
}

SmallVector<Value> tile::getArrayRoots(Value array) {
  SmallVector<Value> roots;
  llvm::SetVector<Value> values;
  values.insert(array);
  for (size_t next = 0; next < values.size(); ++next) {
    Value value = values[next];
    Operation *op = value.getDefiningOp();
    if (isa_and_present<ViewOp, MatrixOp, PickOp, SliceOp, arith::SelectOp>(op)) {
      for (Value operand : op->getOperands())
        if (isa<ArrayType>(operand.getType()))
          values.insert(operand);
    } else if (isa<RegionBranchOpInterface>(op ? op : value.getParentBlock()->getParentOp())) {
      addIncoming(value, values);
    } else {
      roots.push_back(value);
    }
  }
  return roots;
}

static LogicalResult verifyGathers(AccessOpInterface access, ArrayRef<AxisIndex> indices) {
  RankedTensorType first = findGatherType(access);
  ArrayRef<int64_t> shape = getTileShape(access.getTileType());
  const Layout *layout = findLayout(access.getTileType());
  for (auto [axis, index] : llvm::enumerate(indices)) {
    if (index.kind != AxisIndex::Gather)
      continue;
    ArrayRef<int64_t> gathered = getTileShape(index.value.getType());
    if (gathered != first.getShape())
      return access.emitOpError() << "gathers must have one shape, but index " << axis << " has ["
                                  << gathered << "] and an earlier one [" << first.getShape()
                                  << "]";
    if (gathered != shape.slice(index.tileAxis, gathered.size()))
      return access.emitOpError() << "expects the gather's shape [" << gathered << "] at axis "
                                  << index.tileAxis << " of " << access.getTileType();
    const Layout *own = findLayout(index.value.getType());
    if (layout && own && *own != layout->mapIndex(gathered, getGatherMap(access)))
      return access.emitOpError() << "expects index " << axis
                                  << " to be laid out like the elements that it selects";
  }
  return success();
}

LogicalResult tile::verifyAccess(AccessOpInterface access) {
  ArrayType array = access.getArray().getType();
  Type tile = access.getTileType();
  if (access.getIndices().size() != array.getRank() || access.getSpans().size() != array.getRank())
    return access.emitOpError() << "expects " << array.getRank() << " indices for " << array
                                << ", but has " << access.getIndices().size();
  if (getElementTypeOrSelf(tile) != array.getTileElementType())
    return access.emitOpError() << "expects elements of type " << array.getTileElementType()
                                << " for " << array << ", but has " << getElementTypeOrSelf(tile);

  unsigned tileRank = 0;
  SmallVector<AxisIndex> indices = classifyIndices(access, tileRank);
  for (auto [axis, index] : llvm::enumerate(indices))
    if (index.kind == AxisIndex::Span && isa<RankedTensorType>(index.value.getType()))
      return access.emitOpError() << "expects the span on axis " << axis << " to start at a scalar";
  if (tileRank != getTileShape(tile).size())
    return access.emitOpError() << "has indices that make a tile of rank " << tileRank << ", not "
                                << tile;
  Value mask = access.getMask();
  if (mask && mask.getType() != withElementType(tile, IntegerType::get(tile.getContext(), 1)))
    return access.emitOpError() << "expects a mask shaped like " << tile << ", but has "
                                << mask.getType();
  return verifyGathers(access, indices);
}

bool mlir::tile::onlyAdds(Operation *op) {
  auto atomic = dyn_cast<AtomicOp>(op);
  return atomic && atomic.getKind() == AtomicKind::Add && op->use_empty() &&
         !atomic.getArray().getType().getShared() &&
         isa<Float16Type, BFloat16Type, Float32Type>(atomic.getArray().getType().getElementType());
}
