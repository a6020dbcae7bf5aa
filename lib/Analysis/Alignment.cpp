// Divisibility of integers and alignment of arrays, in walks from definitions to uses. An integer
// that a loop carries starts as it enters the loop, and the walk repeats until it holds throughout.

#include "tile/Analysis/Alignment.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "tile/Dialect/Tile/IR/Access.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Dialect/Tile/IR/LaunchOps.h"
#include "tile/Dialect/Tile/IR/TileOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tile;

/// The count of zero bits that stands for the value 0, at any width.
static constexpr unsigned kAllZero = 64;

/// The alignment, in bytes, of a multiple of 2^zeroBits elements.
static int64_t toAlignment(unsigned zeroBits, int64_t elementBytes) {
  return std::min(kMaxVectorBytes, elementBytes << std::min(zeroBits, 8U));
}

/// A dense, row-major array whose rows have a multiple of 2^rowZeroBits elements.
static ArrayAlignment getDenseAlignment(ArrayType type, unsigned rowZeroBits) {
  if (type.getRank() == 0)
    return {};
  return {type.getRank() - 1, kMaxVectorBytes,
          type.getRank() == 1 ? kMaxVectorBytes : toAlignment(rowZeroBits, getElementBytes(type))};
}

Alignment::Alignment(Operation *kernel) {
  auto function = cast<KernelOp>(kernel);
  for (BlockArgument argument : function.getArguments()) {
    auto type = dyn_cast<ArrayType>(argument.getType());
    if (!type)
      continue;
    unsigned number = argument.getArgNumber();
    int64_t bytes =
        function.getArgAttr(number, kAlignedAttr) ? kMaxVectorBytes : getElementBytes(type);
    ArrayAlignment &known = arrays[argument];
    known = {std::nullopt, bytes, type.getRank() == 1 ? kMaxVectorBytes : bytes};
    if (auto axis = function.getArgAttrOfType<IntegerAttr>(number, kUnitStrideAttr))
      known.unitAxis = axis.getInt();
    else
      known.strideBytes = bytes;
  }
  for (RequireOp requirement : function.getOps<RequireOp>())
    learn(requirement.getCondition());
  zeroBits = required;

  bool hasChanged = false;
  auto visitInOrder = [&](Operation *op, const WalkStage &stage) {
    auto loop = dyn_cast<scf::ForOp>(op);
    if (loop && stage.isBeforeAllRegions())
      enter(loop);
    else if (loop)
      hasChanged |= leave(loop);
    else if (stage.isAfterAllRegions())
      visit(op);
  };
  do {
    hasChanged = false;
    kernel->walk(visitInOrder);
  } while (hasChanged);
}

/// Takes in `x & 15 == 0` and `x % 16 == 0`.
void Alignment::learn(Value condition) {
  auto equality = condition.getDefiningOp<arith::CmpIOp>();
  if (!equality || equality.getPredicate() != arith::CmpIPredicate::eq ||
      !matchPattern(equality.getRhs(), m_Zero()))
    return;
  Operation *op = equality.getLhs().getDefiningOp();
  APInt constant;
  if (!isa_and_present<arith::AndIOp, ModOp>(op) ||
      !matchPattern(op->getOperand(1), m_ConstantInt(&constant)) || constant.isZero())
    return;
  unsigned &bits = required[op->getOperand(0)];
  bits = std::max(bits, isa<ModOp>(op) ? constant.countr_zero() : constant.countr_one());
}

void Alignment::enter(scf::ForOp loop) {
  zeroBits.insert_or_assign(loop.getInductionVar(), std::min(getZeroBits(loop.getLowerBound()),
                                                             getZeroBits(loop.getStep())));
  for (auto [carried, first] : llvm::zip_equal(loop.getRegionIterArgs(), loop.getInitArgs()))
    zeroBits.insert_or_assign(carried,
                              std::min(getZeroBits(first), zeroBits.lookup_or(carried, kAllZero)));
}

bool Alignment::leave(scf::ForOp loop) {
  bool hasChanged = false;
  for (auto [carried, next, result] :
       llvm::zip_equal(loop.getRegionIterArgs(), loop.getYieldedValues(), loop.getResults())) {
    unsigned bits = std::min(getZeroBits(carried), getZeroBits(next));
    hasChanged |= bits != getZeroBits(carried);
    zeroBits[carried] = bits;
    zeroBits[result] = bits;
  }
  return hasChanged;
}

void Alignment::visit(Operation *op) {
  if (auto branch = dyn_cast<scf::IfOp>(op)) {
    for (OpResult result : branch.getResults()) {
      Value then = branch.thenYield().getOperand(result.getResultNumber());
      Value otherwise = branch.elseYield().getOperand(result.getResultNumber());
      if (isa<ArrayType>(result.getType()))
        arrays.insert_or_assign(result, getCommonAlignment({then, otherwise}));
      else
        zeroBits.insert_or_assign(result, std::min(getZeroBits(then), getZeroBits(otherwise)));
    }
  } else if (op->getNumResults() == 1) {
    Value result = op->getResult(0);
    if (isa<ArrayType>(result.getType())) {
      arrays.insert_or_assign(result, inferAlignment(op));
    } else if (result.getType().isInteger()) {
      unsigned bits = std::max(inferZeroBits(op), required.lookup(result));
      zeroBits[result] = bits >= result.getType().getIntOrFloatBitWidth() ? kAllZero : bits;
    }
  }
}

unsigned Alignment::inferZeroBits(Operation *op) const {
  auto operand = [&](unsigned number) { return getZeroBits(op->getOperand(number)); };
  auto constantOperand = [&](unsigned number) -> std::optional<uint64_t> {
    APInt value;
    if (matchPattern(op->getOperand(number), m_ConstantInt(&value)) && value.isNonNegative())
      return value.getZExtValue();
    return std::nullopt;
  };
  auto dropBits = [&](uint64_t count) -> unsigned {
    return operand(0) - std::min<uint64_t>(operand(0), count);
  };
  if (APInt value; matchPattern(op->getResult(0), m_ConstantInt(&value)))
    return value.countr_zero();
  return llvm::TypeSwitch<Operation *, unsigned>(op)
      .Case<arith::AddIOp, arith::SubIOp, arith::OrIOp, arith::XOrIOp, arith::MinSIOp,
            arith::MaxSIOp, arith::MinUIOp, arith::MaxUIOp, arith::RemSIOp, arith::RemUIOp, ModOp>(
          [&](auto) { return std::min(operand(0), operand(1)); })
      .Case([&](arith::MulIOp) { return operand(0) + operand(1); })
      .Case([&](arith::AndIOp) { return std::max(operand(0), operand(1)); })
      .Case([&](arith::SelectOp) { return std::min(operand(1), operand(2)); })
      .Case<arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp>([&](auto) { return operand(0); })
      .Case<arith::ShLIOp, ShlOp>([&](auto) {
        return operand(0) + std::min<uint64_t>(constantOperand(1).value_or(0), kAllZero);
      })
      .Case<arith::ShRSIOp, arith::ShRUIOp, ShrOp>(
          [&](auto) { return dropBits(constantOperand(1).value_or(kAllZero)); })
      .Case<arith::DivSIOp, arith::DivUIOp, DivOp, CeilDivOp>([&](auto) {
        uint64_t divisor = constantOperand(1).value_or(0);
        return dropBits(llvm::isPowerOf2_64(divisor) ? llvm::Log2_64(divisor) : kAllZero);
      })
      .Default(0U);
}

ArrayAlignment Alignment::getAlignment(Value array) const { return arrays.lookup(array); }

ArrayAlignment Alignment::getCommonAlignment(ValueRange choices) const {
  ArrayAlignment common = getAlignment(choices.front());
  for (Value choice : choices.drop_front()) {
    ArrayAlignment other = getAlignment(choice);
    common.baseBytes = std::min(common.baseBytes, other.baseBytes);
    common.strideBytes = std::min(common.strideBytes, other.strideBytes);
    if (common.unitAxis != other.unitAxis)
      common = {std::nullopt, common.baseBytes, 1};
  }
  return common;
}

ArrayAlignment Alignment::inferAlignment(Operation *op) const {
  if (auto shared = dyn_cast<SharedOp>(op)) {
    ArrayRef<int64_t> shape = shared.getType().getShape();
    return getDenseAlignment(shared.getType(),
                             shape.empty() ? 0 : llvm::countr_zero<uint64_t>(shape.back()));
  }
  if (auto workspace = dyn_cast<WorkspaceOp>(op)) {
    ValueRange extents = workspace.getExtents();
    return getDenseAlignment(workspace.getType(),
                             extents.empty() ? 0 : getZeroBits(extents.back()));
  }
  if (isa<MatrixOp>(op))
    return {1, getAlignment(op->getOperand(0)).baseBytes, kMaxVectorBytes};
  if (isa<PickOp, arith::SelectOp>(op))
    return getCommonAlignment(op->getOperands().drop_front());
  auto view = dyn_cast<ViewOp>(op);
  if (!view)
    return {};

  ArrayAlignment parent = getAlignment(view.getArray());
  ArrayAlignment known = parent;
  ValueRange bounds = view.getBounds();
  for (auto [axis, isSlice] : llvm::enumerate(view.getSlices())) {
    // A start that is clamped to the extent leaves no elements, so its alignment does not matter.
    bool isUnit = axis == parent.unitAxis;
    int64_t step = isUnit ? getElementBytes(view.getType()) : parent.strideBytes;
    known.baseBytes = std::min(known.baseBytes, toAlignment(getZeroBits(bounds.front()), step));
    bounds = bounds.drop_front(isSlice ? 2 : 1);
    if (!isSlice && isUnit)
      known.unitAxis.reset();
    else if (!isSlice && known.unitAxis && axis < parent.unitAxis)
      --*known.unitAxis;
  }
  return known;
}

bool Alignment::isWholeBlock(AccessOpInterface access) const {
  if (access->hasAttr(kWholeBlockAttr))
    return true;
  SmallVector<AxisIndex> indices = getAxisIndices(access);
  return llvm::all_of(ArrayRef(indices).take_back(2), [&](const AxisIndex &index) {
    return index.kind != AxisIndex::Gather && isMultiple(index.value, roundUp(index.size)) &&
           (isa<LoadOp>(*access) || llvm::isPowerOf2_64(index.size));
  });
}

/// How many successive offsets of a shared layout are neighbours along one axis, and which axis.
static std::pair<unsigned, int64_t> getLeadingRun(const Layout &layout) {
  LinearMap offsets = layout.getOffsetMap();
  for (unsigned axis : {1U, 0U}) {
    int64_t run = 1;
    auto extends = [&] {
      // No other index bit may disturb the offset bit, as a swizzle's rows do.
      uint32_t bit = run << layout.getAxisShift(axis);
      return run < layout.getShape()[axis] && offsets(bit) == run &&
             llvm::count_if(offsets, [&](uint32_t column) { return (column & run) != 0; }) == 1;
    };
    while (extends())
      run *= 2;
    if (run > 1)
      return {axis, run};
  }
  return {1, 1};
}

/// Whether the access is to one row, and starts a remainder of `word` before some position. That is
/// how a kernel reaches the words of a row that does not start at one.
static bool stepsBackToWord(AccessOpInterface access, const AxisIndex &span, int64_t word) {
  auto findOp = [](Value value) {
    while (isa_and_nonnull<arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp>(value.getDefiningOp()))
      value = value.getDefiningOp()->getOperand(0);
    return value.getDefiningOp();
  };
  auto difference = dyn_cast_or_null<arith::SubIOp>(findOp(span.value));
  Operation *step = difference ? findOp(difference.getRhs()) : nullptr;
  APInt divisor;
  return isa_and_nonnull<ModOp, arith::RemSIOp, arith::RemUIOp, arith::AndIOp>(step) &&
         matchPattern(step->getOperand(1), m_ConstantInt(&divisor)) &&
         (isa<arith::AndIOp>(step) ? divisor.countr_one() : divisor.countr_zero()) >=
             llvm::Log2_64(word) &&
         !access->hasAttr(kWholeWordsAttr) &&
         ShapedType::getNumElements(getTileShape(access.getTileType())) == span.size &&
         llvm::none_of(access.getIndices().getTypes(), llvm::IsaPred<TensorType>);
}

Vectorization Alignment::getVectorization(AccessOpInterface access) const {
  ArrayType type = access.getArray().getType();
  int64_t elementBytes = getElementBytes(type);
  ArrayAlignment known = getAlignment(access.getArray());
  if (type.getLayout()) {
    auto [axis, run] = getLeadingRun(type.getLayout().getValue());
    known = {type.getRank() - 2 + axis, kMaxVectorBytes,
             toAlignment(isWholeBlock(access) ? llvm::Log2_64(run) : 0, elementBytes)};
  }
  if (!known.unitAxis)
    return {};
  AxisIndex index = getAxisIndices(access)[*known.unitAxis];
  if (std::optional<GatherRun> run = findRun(access); run && index.kind == AxisIndex::Gather) {
    int64_t width = std::clamp<int64_t>(known.strideBytes / elementBytes, 1, run->length);
    int64_t proven = std::min(run->alignment, known.baseBytes / elementBytes);
    return {run->tileAxis, width, std::clamp<int64_t>(proven, 1, width)};
  }
  if (index.kind != AxisIndex::Span)
    return {};

  if (int64_t word = kMaxVectorBytes / elementBytes; known.strideBytes < kMaxVectorBytes &&
                                                     !type.getShared() &&
                                                     stepsBackToWord(access, index, word))
    return {index.tileAxis, std::min(word, getEvenPart(index.size))};

  // No word is part padding.
  int64_t width = std::clamp<int64_t>(known.strideBytes / elementBytes, 1, getEvenPart(index.size));
  int64_t startBytes = toAlignment(getZeroBits(index.value), elementBytes);
  // No test can rescue a constant start.
  if (matchPattern(index.value, m_Constant()))
    width = std::min(width, startBytes / elementBytes);
  int64_t proven = std::min(startBytes, known.baseBytes) / elementBytes;
  return {index.tileAxis, width, std::clamp<int64_t>(proven, 1, width)};
}
