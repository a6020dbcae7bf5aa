// The verifiers of the public ops.

#include "mlir/Dialect/Traits.h"
#include "tile/Dialect/Tile/IR/Access.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Dialect/Tile/IR/LaunchOps.h"
#include "tile/Dialect/Tile/IR/PlanOps.h"
#include "tile/Dialect/Tile/IR/TileOps.h"

using namespace mlir;
using namespace mlir::tile;

//===------------------------------------------------------------------------------------------===//
// Kernels
//===------------------------------------------------------------------------------------------===//

static LogicalResult verifyOptions(KernelOp kernel) {
  struct Option {
    IntegerAttr value;
    StringLiteral name;
    int64_t most;
    bool powerOfTwo;
  };
  constexpr int64_t kUnbounded = std::numeric_limits<int64_t>::max();
  for (Option option : {Option{kernel.getNumWarpsAttr(), "num_warps", 32, true},
                        Option{kernel.getNumCtasAttr(), "num_ctas", 16, true},
                        Option{kernel.getNumStagesAttr(), "num_stages", 32, false},
                        Option{kernel.getGroupAttr(), "group", kUnbounded, false},
                        Option{kernel.getMaxGridAttr(), "max_grid", kUnbounded, false}}) {
    int64_t value = option.value ? option.value.getInt() : 1;
    if (value >= 1 && value <= option.most && (!option.powerOfTwo || llvm::isPowerOf2_64(value)))
      continue;
    InFlightDiagnostic error = kernel.emitOpError() << "expects " << option.name << " to be ";
    if (option.most == kUnbounded)
      error << "at least 1";
    else
      error << (option.powerOfTwo ? "a power of two " : "") << "from 1 to " << option.most;
    return error << ", not " << value;
  }
  if (IntegerAttr bits = kernel.getIndexBitsAttr(); bits && bits.getInt() != 64)
    return kernel.emitOpError() << "expects index_bits to be 64 or left out, not " << bits.getInt();
  return success();
}

LogicalResult KernelOp::verify() {
  if (getFunctionType().getNumResults() != 0)
    return emitOpError("cannot return values; write them to an array");
  for (auto [number, type] : llvm::enumerate(getArgumentTypes())) {
    auto array = dyn_cast<ArrayType>(type);
    if (array ? array.getShared() : !isElementType(type) && !isa<TensorMapType>(type))
      return emitOpError() << "expects argument " << number
                           << " to be a global array or a scalar, not " << type;
  }
  return verifyOptions(*this);
}

LogicalResult KernelOp::verifyRegions() {
  Block &body = *getBody();
  if (body.empty() || !isa<GridOp, LaunchOp>(body.back()))
    return emitOpError("must end with a 'tile.grid'");
  for (Operation &op : llvm::drop_end(body)) {
    if (isa<GridOp>(op))
      continue;
    WalkResult walk = op.walk([](Operation *inner) -> WalkResult {
      if (isa<LaunchOp>(inner))
        return inner->emitOpError("must be the kernel's last op");
      if (isa<AccessOpInterface, PrintOp, AssertOp>(inner))
        return inner->emitOpError("must stand inside the grid, since the launcher evaluates the "
                                  "prologue");
      return WalkResult::advance();
    });
    if (walk.wasInterrupted())
      return failure();
  }
  return success();
}

LogicalResult RequireOp::verify() {
  if ((*this)->getParentOfType<GridOp>() || (*this)->getParentOfType<LaunchOp>())
    return emitOpError("must stand before the grid; inside it, use 'tile.assert'");
  return success();
}

LogicalResult GridOp::verify() {
  if (!llvm::equal(getBody()->getArgumentTypes(), getExtents().getTypes()))
    return emitOpError() << "has " << getExtents().size() << " extents, so it expects as many i64 "
                         << "coordinates, but has " << getBody()->getNumArguments();
  return success();
}

LogicalResult WorkspaceOp::verify() {
  if (getType().getShared() || getType().getRank() != getExtents().size())
    return emitOpError("expects a global array with one axis for each extent");
  if (!isa<KernelOp, PlanOp>((*this)->getParentOp()))
    return emitOpError("must stand directly in the prologue, since the launcher allocates it");
  return success();
}

LogicalResult PrintOp::verify() {
  if (getTexts().size() != getValues().size() + 1)
    return emitOpError() << "expects " << getValues().size() + 1 << " texts, one more than it has "
                         << "values, but has " << getTexts().size();
  if (getUnsignedValues() && getUnsignedValues()->size() != getValues().size())
    return emitOpError("expects 'unsigned_values' to hold one i1 for each value");
  return success();
}

//===------------------------------------------------------------------------------------------===//
// Arrays
//===------------------------------------------------------------------------------------------===//

LogicalResult DimOp::verify() {
  if (getAxis() >= getArray().getType().getRank())
    return emitOpError() << "axis " << getAxisAttr().getInt() << " is out of range for "
                         << getArray().getType();
  return success();
}

LogicalResult ViewOp::verify() {
  ArrayType source = getArray().getType();
  ArrayRef<bool> slices = getSlices();
  size_t scalars = llvm::count(slices, false);
  if (slices.size() > source.getRank() || getBounds().size() != 2 * slices.size() - scalars)
    return emitOpError() << "expects at most " << source.getRank() << " indices for " << source;
  if (source.getLayout())
    return emitOpError("cannot view a buffer that has a layout; index the buffer itself");
  auto expected =
      ArrayType::get(source.getRank() - scalars, source.getElementType(), source.getShared());
  if (getType() != expected)
    return emitOpError() << "gives " << expected << ", not " << getType();
  return success();
}

LogicalResult PickOp::verify() {
  if (getArrays().empty() ||
      llvm::any_of(getArrays().getTypes(), [&](Type type) { return type != getType(); }))
    return emitOpError() << "expects one or more arrays, all of type " << getType();
  if (getType().getRank() == 0 || getType().hasStaticShape())
    return emitOpError("needs arrays with '?' extents, since its result may be empty");
  return success();
}

LogicalResult SharedOp::verify() {
  if (!getType().hasStaticShape())
    return emitOpError() << "expects a shared array with a static shape, not " << getType();
  return success();
}

LogicalResult LoadOp::verify() {
  if (getFill() && getFill().getType() != getElementTypeOrSelf(getType()))
    return emitOpError() << "expects a fill of type " << getElementTypeOrSelf(getType());
  return verifyAccess(*this);
}

LogicalResult StoreOp::verify() { return verifyAccess(*this); }

LogicalResult AtomicOp::verify() {
  Type element = getElementTypeOrSelf(getType());
  bool addsHalves = getKind() == AtomicKind::Add && isa<Float16Type, BFloat16Type>(element);
  if (getElementBytes(element) < 4 && !addsHalves)
    return emitOpError() << "'" << stringifyAtomicKind(getKind()) << "' does not work on "
                         << element
                         << "; atomics take 32- and 64-bit elements, and 'add' 16-bit floats too";
  if (llvm::is_contained({AtomicKind::And, AtomicKind::Or, AtomicKind::Xor}, getKind()) &&
      !element.isInteger())
    return emitOpError() << "'" << stringifyAtomicKind(getKind()) << "' takes integers, not "
                         << element;
  if ((getKind() == AtomicKind::CompareExchange) != (getExpected() != nullptr))
    return emitOpError("takes 'expected' if its kind is 'cas', and only then");
  if (getExpected() && getExpected().getType() != getType())
    return emitOpError() << "expects 'expected' to be of type " << getType();
  return verifyAccess(*this);
}

//===------------------------------------------------------------------------------------------===//
// Shapes
//===------------------------------------------------------------------------------------------===//

/// If both types have layouts, checks that `derived` has the one that follows from `origin`'s.
static LogicalResult verifyDerivedLayout(Operation *op, Type origin, Type derived,
                                         function_ref<Layout(const Layout &)> derive) {
  const Layout *from = findLayout(origin);
  const Layout *to = findLayout(derived);
  if (!from || !to || derive(*from) == *to)
    return success();
  return op->emitOpError() << "moves no data, so it expects " << withLayout(derived, derive(*from))
                           << " rather than " << derived << "; add a 'tile.convert_layout'";
}

LogicalResult IotaOp::verify() {
  if (getType().getRank() != 1 || !isa<IntegerType>(getType().getElementType()))
    return emitOpError() << "expects a tile of integers with one axis, not " << getType();
  return success();
}

LogicalResult BroadcastOp::verify() {
  ArrayRef<int64_t> from = getSource().getType().getShape();
  ArrayRef<int64_t> to = getType().getShape();
  if (!llvm::equal(from, to, [](int64_t a, int64_t b) { return a == b || a == 1; }))
    return emitOpError() << "cannot broadcast [" << from << "] to [" << to
                         << "]; the rank stays, and only extents of 1 grow";
  return verifyDerivedLayout(*this, getType(), getSource().getType(),
                             [&](const Layout &layout) { return layout.shrink(from); });
}

LogicalResult ReshapeOp::verify() {
  ArrayRef<int64_t> from = getTileShape(getSource().getType());
  ArrayRef<int64_t> to = getTileShape(getType());
  if (ShapedType::getNumElements(from) != ShapedType::getNumElements(to))
    return emitOpError() << "cannot reshape " << ShapedType::getNumElements(from)
                         << " elements into " << ShapedType::getNumElements(to);
  if (!keepsIndices(from, to))
    return success();
  return verifyDerivedLayout(*this, getSource().getType(), getType(),
                             [&](const Layout &layout) { return layout.reshape(to); });
}

LogicalResult PermuteOp::verify() {
  ArrayRef<int64_t> from = getSource().getType().getShape();
  ArrayRef<int64_t> order = getOrder();
  auto axes = llvm::to_vector(llvm::seq<int64_t>(from.size()));
  if (!std::ranges::is_permutation(order, axes))
    return emitOpError() << "expects an order that names each of the " << from.size()
                         << " axes once, not [" << order << "]";
  auto shape = llvm::map_to_vector(order, [&](int64_t axis) { return from[axis]; });
  if (getType().getShape() != ArrayRef(shape))
    return emitOpError() << "gives shape [" << shape << "], not [" << getType().getShape() << "]";
  return verifyDerivedLayout(*this, getSource().getType(), getType(),
                             [&](const Layout &layout) { return layout.permute(order); });
}

//===------------------------------------------------------------------------------------------===//
// Arithmetic
//===------------------------------------------------------------------------------------------===//

LogicalResult CastOp::verify() {
  Type from = getElementTypeOrSelf(getSource().getType());
  Type to = getElementTypeOrSelf(getType());
  if ((from.isInteger() && to.isInteger()) || from.isInteger(1) || to.isInteger(1))
    return emitOpError() << "does not convert " << from << " to " << to << "; 'arith' does";
  if (withElementType(getSource().getType(), to) != getType())
    return emitOpError("keeps its operand's shape and layout");
  return success();
}

static LogicalResult verifyScales(DotOp op) {
  if (op.getScales().size() != 2 || op.getIsUnsigned() || op.getTf32() || op.getTf32x3())
    return op.emitOpError("takes a scale for each operand or none, and then has no other option");
  for (auto [side, scale] : llvm::enumerate(op.getScales())) {
    Value operand = op->getOperand(side);
    for (Value tile : {operand, scale})
      if (Type element = getElementTypeOrSelf(tile);
          (!isa<FloatType>(element) || element.isF64()) && !op->hasAttr(kHardwareScalesAttr))
        return op.emitOpError() << "scales floats of up to 32 bits by others, not " << element;
    ArrayRef<int64_t> runs = getTileShape(scale.getType()), whole = getTileShape(operand.getType());
    SmallVector<int64_t> shape(whole);
    size_t depth = shape.size() - 1 - side;
    if (runs.size() == shape.size() && shape[depth] % runs[depth] == 0)
      shape[depth] = runs[depth];
    if (ArrayRef(shape) != runs)
      return op.emitOpError() << "cannot cut [" << whole << "] into runs along k with the scales ["
                              << runs << "]";
  }
  return success();
}

static LogicalResult verifyFactors(DotOp op) {
  Type element = op.getA().getType().getElementType(), other = op.getB().getType().getElementType();
  if (element != other && !(element.isFloat(8) && other.isFloat(8)))
    return op.emitOpError() << "expects operands of one element type, not " << element << " and "
                            << other;
  if (element.isInteger() && !element.isInteger(8))
    return op.emitOpError() << "multiplies floats or 8-bit integers, not " << element;
  if (((op.getTf32() || op.getTf32x3()) && !element.isF32()) ||
      (op.getIsUnsigned() && !element.isInteger()))
    return op.emitOpError("takes 'tf32' only for f32, and 'unsigned' only for i8");
  if (op.getTf32() && op.getTf32x3())
    return op.emitOpError("takes 'tf32' or 'tf32x3', but not both");
  return success();
}

LogicalResult DotOp::verify() {
  RankedTensorType a = getA().getType();
  RankedTensorType b = getB().getType();
  int64_t rank = a.getRank();
  SmallVector<int64_t> shape;
  if (rank < 2 || b.getRank() != rank || a.getDimSize(rank - 1) != b.getDimSize(rank - 2) ||
      !OpTrait::util::getBroadcastedShape(a.getShape().drop_back(2), b.getShape().drop_back(2),
                                          shape))
    return emitOpError() << "cannot multiply [" << a.getShape() << "] by [" << b.getShape() << "]";
  if (failed(getScales().empty() ? verifyFactors(*this) : verifyScales(*this)))
    return failure();

  Builder builder(getContext());
  Type element = getScales().empty() ? a.getElementType() : builder.getF32Type();
  Type sum = element.isInteger() ? builder.getI32Type()
             : element.isF64()   ? element
                                 : builder.getF32Type();
  shape.append({a.getDimSize(rank - 2), b.getDimSize(rank - 1)});
  auto expected = RankedTensorType::get(shape, sum);
  if (getType().dropEncoding() != expected)
    return emitOpError() << "gives " << expected << ", not " << getType();
  return success();
}

//===------------------------------------------------------------------------------------------===//
// Reductions and scans
//===------------------------------------------------------------------------------------------===//

static LogicalResult verifySources(Operation *op, ValueRange sources, uint64_t axis) {
  if (sources.empty() || sources.size() != op->getNumResults())
    return op->emitOpError("expects one or more sources, and a result for each");
  Type first = sources.front().getType();
  for (Type type : sources.getTypes())
    if (withElementType(first, getElementTypeOrSelf(type)) != type)
      return op->emitOpError() << "expects sources of one shape and layout, not " << first
                               << " and " << type;
  if (axis >= getTileShape(first).size())
    return op->emitOpError() << "axis " << static_cast<int64_t>(axis) << " is out of range for "
                             << first;
  return success();
}

static LogicalResult verifyCombiner(Operation *op, ValueRange sources) {
  auto elements =
      llvm::map_to_vector(sources, [](Value source) { return getElementTypeOrSelf(source); });
  Block &body = op->getRegion(0).front();
  if (!llvm::equal(body.getArgumentTypes(), llvm::concat<Type>(elements, elements)))
    return op->emitOpError() << "expects its combiner to take the earlier (" << elements
                             << ") and then the later (" << elements << ")";
  auto yield = dyn_cast<YieldOp>(body.back());
  if (!yield || !llvm::equal(yield.getOperandTypes(), elements))
    return op->emitOpError() << "expects its combiner to end with a 'tile.yield' of (" << elements
                             << ")";
  WalkResult walk = body.walk([](Operation *inner) -> WalkResult {
    if (!isMemoryEffectFree(inner))
      return inner->emitOpError("has side effects, so it cannot stand in a combiner");
    if (llvm::any_of(inner->getResultTypes(), llvm::IsaPred<RankedTensorType>) ||
        llvm::any_of(inner->getOperandTypes(), llvm::IsaPred<RankedTensorType>))
      return inner->emitOpError("works on tiles, but a combiner holds only scalars");
    return WalkResult::advance();
  });
  return failure(walk.wasInterrupted());
}

LogicalResult ReduceOp::verify() {
  if (failed(verifySources(*this, getSources(), getAxis())))
    return failure();
  for (auto [source, result] : llvm::zip(getSources().getTypes(), getResultTypes())) {
    SmallVector<int64_t> shape(getTileShape(source));
    shape.erase(shape.begin() + getAxis());
    Type element = getElementTypeOrSelf(source);
    if (getTileShape(result) != ArrayRef(shape) || getElementTypeOrSelf(result) != element)
      return emitOpError() << "gives " << getTileType(shape, element) << ", not " << result;
    if (failed(verifyDerivedLayout(*this, source, result, [&](const Layout &layout) {
          return layout.dropAxis(getAxis());
        })))
      return failure();
  }
  return success();
}

LogicalResult ReduceOp::verifyRegions() { return verifyCombiner(*this, getSources()); }

LogicalResult ScanOp::verify() {
  if (failed(verifySources(*this, getSources(), getAxis())))
    return failure();
  if (!llvm::equal(getSources().getTypes(), getResultTypes()))
    return emitOpError("expects results of its sources' types");
  if (getInitial().empty() ? getExclusive()
                           : !llvm::equal(getInitial().getTypes(), getResultTypes()))
    return emitOpError(
        "expects an 'initial' tile like each source if it has any, or is 'exclusive'");
  if (!getAcross())
    return success();
  if (auto records = dyn_cast<ArrayType>(getAcross().getType())) {
    if (records != ArrayType::get(2, IntegerType::get(getContext(), 64)))
      return emitOpError("expects its records to be a global matrix of i64, found ") << records;
    return success();
  }
  auto grid = dyn_cast<GridOp>((*this)->getParentOp());
  if (!grid)
    return emitOpError("with 'across' must stand directly in the grid, outside branches and loops");
  if (!llvm::is_contained(grid.getBody()->getArguments(), getAcross()))
    return emitOpError("expects 'across' to be one of the grid's coordinates");
  return success();
}

LogicalResult ScanOp::verifyRegions() { return verifyCombiner(*this, getSources()); }
