// How a matrix product is spread over threads.

#include "tile/Planning/Product.h"

#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Dialect/Tile/IR/StagingOps.h"
#include "tile/Planning/Budget.h"
#include "tile/Planning/SharedSpace.h"

using namespace mlir;
using namespace mlir::tile;

/// `fragment` in the top left corner of a larger tile.
static Layout embed(const Layout &fragment, ArrayRef<int64_t> shape) {
  return fragment.mapIndex(
      shape, getShrinkMap(shape, fragment.getShape()).rightInverse(fragment.getIndexBits()));
}

/// Gives the registers every bit of `axis` that no level has yet.
static void repeatAlong(Layout &layout, unsigned axis) {
  for (uint32_t step = 1; step < layout.getShape()[axis]; step *= 2)
    if (uint32_t column = step << layout.getAxisShift(axis); !layout.findColumn(column))
      layout[Level::Register].append(column);
}

/// Drops the registers whose columns the threads have too.
static void leaveToThreads(Layout &layout) {
  SmallVector<uint32_t> registers(layout[Level::Register].getColumns());
  llvm::erase_if(registers,
                 [taken = layout.getThreadMap().reach()](uint32_t step) { return step & taken; });
  layout[Level::Register] = LinearMap(registers);
}

namespace {

/// Halves a tile again and again among the threads of one level after another.
class Splitter {
public:
  Splitter(Layout &layout, ArrayRef<int64_t> least, ArrayRef<int64_t> whole)
      : layout(layout), least(least), left(whole) {}

  /// Splits the longer side, which keeps the operands that a thread reads small. With `rowsFirst`,
  /// splits rows for as long as it can. What cannot be split is replicated.
  void split(Level level, int64_t count, bool rowsFirst) {
    SmallVector<uint32_t> columns;
    for (int64_t have = layout[level].count(); have < count; have *= 2) {
      bool canSplitRows = left[0] > least[0];
      bool canSplitColumns = left[1] > least[1];
      unsigned axis = canSplitRows && (rowsFirst || !canSplitColumns || left[0] >= left[1]) ? 0 : 1;
      if (!canSplitRows && !canSplitColumns) {
        columns.push_back(0);
        continue;
      }
      left[axis] /= 2;
      columns.push_back(left[axis] << layout.getAxisShift(axis));
    }
    // Subtracting one wraps the zeros round, so that the replicas come last.
    llvm::sort(columns, [](uint32_t a, uint32_t b) { return a - 1 < b - 1; });
    layout[level] = layout[level].concat(LinearMap(columns));
  }

  /// Threads that split an uneven column would have unequal shares, so it is left to the registers
  /// if there is enough for `sharers` below it.
  void avoidPadding(ArrayRef<int64_t> extents, int64_t sharers, bool rowsOnly) {
    for (unsigned axis : {1, 0}) {
      SmallVector<int64_t> even = left;
      even[axis] = std::clamp(getEvenPart(extents[axis]), least[axis], left[axis]);
      if (even[0] / least[0] * (rowsOnly ? 1 : even[1] / least[1]) >= sharers)
        left = even;
    }
  }

private:
  Layout &layout;
  ArrayRef<int64_t> least;
  SmallVector<int64_t> left;
};

} // namespace

static Layout spreadFragment(const Layout &fragment, ProductShape shape, Threads threads,
                             bool wholeRows) {
  Layout layout = embed(fragment, {shape.m, shape.n});
  // A CTA's part of an operand is one block of shared memory, so CTAs take the top columns.
  Splitter splitter(layout, fragment.getShape(), layout.getShape());
  splitter.split(Level::Cta, threads.ctas, wholeRows || !llvm::isPowerOf2_64(shape.n));
  splitter.avoidPadding({shape.m, shape.n}, threads.warps / fragment.getThreads().warps, wholeRows);
  // Each group reads all of B, so groups that split the rows read the least.
  splitter.split(Level::Warp, threads.warps, wholeRows || fragment.getThreads().warps > 1);
  repeatAlong(layout, 1);
  repeatAlong(layout, 0);
  return layout;
}

/// Warps that held the same sums would race to update them in tensor memory. So further ones take
/// the other 16 of a warp's lanes, then further rows, and then columns.
static std::optional<Layout> spreadOverLanes(const Layout &fragment, ProductShape shape,
                                             Threads threads, bool wholeRows) {
  Layout layout = embed(fragment, {shape.m, shape.n});
  Splitter(layout, fragment.getShape(), layout.getShape())
      .split(Level::Cta, threads.ctas, wholeRows || !llvm::isPowerOf2_64(shape.n));
  SmallVector<uint32_t> steps;
  auto offer = [&](unsigned axis, int64_t step) {
    uint32_t column = step << layout.getAxisShift(axis);
    if ((layout.getThreadMap().reach() & column) == 0)
      steps.push_back(column);
  };
  for (int64_t step = 16; step < shape.m; step *= 2)
    offer(0, step);
  for (int64_t step = roundUp(shape.n) / 2; step >= 8; step /= 2)
    offer(1, step);
  size_t needed = llvm::Log2_64(threads.warps / kGroupWarps);
  if (steps.size() < needed)
    return std::nullopt;
  layout[Level::Warp] = layout[Level::Warp].concat(LinearMap(ArrayRef(steps).take_front(needed)));
  leaveToThreads(layout);
  repeatAlong(layout, 1);
  repeatAlong(layout, 0);
  return layout;
}

/// A warp's share of a product without matrix units. A lane has neighbours only where it can read
/// them as one word: elsewhere they would put the lanes' words in the same banks.
///
/// Shared memory serves twice as many lanes at once if they read in pairs. So the first lane bit
/// takes rows and the second columns, which pairs them for both operands.
static Layout getScalarFragment(ProductShape shape, Threads threads, ProductOptions options) {
  std::array<int64_t, 2> whole = {roundUp(shape.m), roundUp(shape.n)}, own = {1, 1};
  int64_t perThread = whole[0] * whole[1] / threads.perCta() / threads.ctas;
  SmallVector<std::tuple<Level, unsigned, int64_t>> steps;
  auto grow = [&](Level level, unsigned axis) {
    steps.emplace_back(level, axis, own[axis]);
    own[axis] *= 2;
  };
  for (Side side : {kRight, kLeft})
    while (options.runsAcross[side] && own[side] < std::min<int64_t>(4, whole[side]) &&
           4 * own[0] * own[1] <= perThread)
      grow(Level::Register, side);
  constexpr unsigned kLaneAxes[] = {0, 1, 1, 1, 0, 0};
  for (unsigned axis : ArrayRef(kLaneAxes).take_front(llvm::Log2_64(threads.lanes))) {
    axis = own[axis] < whole[axis] ? axis : 1 - axis;
    if (own[axis] < whole[axis])
      grow(Level::Lane, axis);
    else
      steps.emplace_back(Level::Lane, axis, 0);
  }
  Layout fragment(own);
  for (auto [level, axis, step] : steps)
    fragment[level].append(step << fragment.getAxisShift(axis));
  return fragment;
}

/// Instructions are chosen before the producer is, so they leave room for one.
static Budget getBudgetWithProducer(Machine machine) {
  machine.producerWarps =
      machine.threads.perCta() < machine.chip.maxThreadsPerCta ? kGroupWarps : 0;
  return Budget(machine);
}

/// The layout of the sums, if the machine can make the product with this instruction.
static std::optional<Layout> spreadInstruction(const MatrixInstruction &instruction,
                                               ProductShape shape, const Machine &machine,
                                               ProductOptions options) {
  Threads threads = machine.threads;
  if (instruction.usesTensorMemory) {
    // The CTAs of a pair hold the halves of both operands, which are so one instruction wide.
    if (instruction.isPaired() != options.paired ||
        (options.paired &&
         (threads.ctas != 2 || roundUp(shape.m) != instruction.m || shape.n != instruction.n)))
      return std::nullopt;
    return spreadOverLanes(instruction.accumulator, shape, threads, options.wholeRows);
  }
  // An fp8 run needs a second set of accumulators.
  if (instruction.grouped &&
      ((instruction.input == MatrixInput::Fp8 && instruction.n > 128) ||
       getLeastRegisters(instruction) > getBudgetWithProducer(machine).launchRegisters))
    return std::nullopt;
  return spreadFragment(instruction.accumulator, shape, threads, options.wholeRows);
}

ProductPlan tile::planProduct(ProductShape shape, MatrixInput input, const Machine &machine,
                              ProductOptions options) {
  Threads threads = machine.threads;
  std::optional<ProductPlan> best;
  for (MatrixInstruction &instruction : machine.chip.getMatrixInstructions()) {
    if (instruction.input != input || instruction.m > roundUp(shape.m) ||
        instruction.n > roundUp(shape.n) || shape.k % instruction.k != 0 ||
        instruction.accumulator.getThreads().warps > threads.warps ||
        (instruction.grouped && !options.allowGrouped) ||
        (best && best->isGrouped() != instruction.grouped))
      continue;
    std::optional<Layout> spread = spreadInstruction(instruction, shape, machine, options);
    if (!spread)
      continue;
    const Layout &layout = *spread;
    // A smaller instruction is better only if it leaves fewer threads repeating each other's work.
    if (!best || layout.getRegisterCount() < best->accumulator.getRegisterCount() ||
        (options.deepest && layout == best->accumulator && instruction.k > best->instruction->k))
      best = {std::move(instruction), layout};
  }
  if (best)
    return *best;
  return {std::nullopt,
          spreadFragment(getScalarFragment(shape, threads, options), shape, threads, false)};
}

static MatrixInput getInput(DotOp dot) {
  Type element = dot.getA().getType().getElementType();
  if (dot->hasAttr(kHardwareScalesAttr))
    return element.isInteger() ? MatrixInput::ScaledFp4 : MatrixInput::ScaledFp8;
  if (element.isF32())
    return dot.getTf32() ? MatrixInput::TF32 : MatrixInput::F32;
  if (element.isFloat(16))
    return element.isF16() ? MatrixInput::F16 : MatrixInput::BF16;
  if (element.isF64())
    return MatrixInput::F64;
  return element.isInteger() ? MatrixInput::Int8 : MatrixInput::Fp8;
}

static ProductPlan planWithDepth(DotOp dot, int64_t depth, const Machine &machine,
                                 ProductOptions options) {
  ProductShape shape{dot.getType().getDimSize(0), dot.getType().getDimSize(1), depth};
  if (options.transposed)
    std::swap(shape.m, shape.n);
  MatrixInput input = getInput(dot);
  // A grouped instruction would cut tf32 operands short in shared memory. They are rounded in
  // registers.
  options.allowGrouped &= input != MatrixInput::TF32;
  ProductPlan plan = planProduct(shape, input, machine, options);
  if (!plan.instruction && input == MatrixInput::TF32)
    return planProduct(shape, MatrixInput::F32, machine, options);
  if (plan.instruction || input != MatrixInput::Fp8)
    return plan;
  // Every fp8 value is an f16 value, and a normal bf16 value. The widening happens in registers.
  options.allowGrouped = false;
  options.deepest = true;
  MatrixInput wide = machine.chip.flushesMatrixSubnormals ? MatrixInput::BF16 : MatrixInput::F16;
  return planProduct(shape, wide, machine, options);
}

ProductPlan tile::planProduct(DotOp dot, const Machine &machine, ProductOptions options) {
  return planWithDepth(dot, dot.getA().getType().getDimSize(1), machine, options);
}

bool tile::canHoldLeftOperand(DotOp dot, const ProductPlan &plan, const Machine &machine) {
  Layout layout = plan.getOperandLayout(kLeft, dot.getA().getType().getDimSize(1));
  int64_t words = layout.getRegisterCount() * getElementBytes(dot.getA().getType()) / 4;
  return getLeastRegisters(*plan.instruction, words) <= getBudgetWithProducer(machine).registers;
}

bool tile::hasStorageOperand(DotOp dot) {
  return isStorageFloat(dot.getA().getType().getElementType()) ||
         isStorageFloat(dot.getB().getType().getElementType());
}

int64_t tile::getOperandBudget(KernelOp kernel) {
  int64_t all = Machine::of(kernel).sharedBytes, bytes = all - std::min<int64_t>(all / 5, 32 << 10);
  kernel.walk([&](SharedOp buffer) { bytes -= getSharedBytes(buffer); });
  return bytes;
}

int64_t tile::getWholeDepth(DotOp dot, const Machine &machine) {
  int64_t depth = dot.getA().getType().getDimSize(1);
  if (llvm::isPowerOf2_64(depth))
    return depth;
  ProductPlan plan = planWithDepth(dot, roundUp(depth), machine, {});
  return llvm::alignTo(depth, std::max(plan.instruction ? plan.instruction->k : 1, kScalarDepth));
}

/// Spreads the fragment of an operand, or of its scales, over the threads that need it. A product
/// without an instruction has none.
static Layout spreadOperand(const Layout &accumulator, Side side, int64_t depth,
                            const Layout *fragment, bool inEveryWarp = false) {
  // The accumulator's columns on the shared axis carry over, and the others become replication.
  SmallVector<int64_t> flat(accumulator.getShape());
  flat[getDepthAxis(side)] = 1;
  SmallVector<int64_t> shape = flat;
  shape[getDepthAxis(side)] = roundUp(depth);
  Layout inherited = embed(accumulator.shrink(flat), shape);

  Layout layout(shape);
  if (fragment)
    layout = embed(*fragment, shape);
  else
    layout[Level::Lane] = inherited[Level::Lane];
  layout[Level::Warp] = inherited[Level::Warp];
  if (inEveryWarp)
    layout[Level::Warp] = LinearMap(SmallVector<uint32_t>(layout[Level::Warp].size(), 0));
  layout[Level::Cta] = inherited[Level::Cta];
  leaveToThreads(layout);
  repeatAlong(layout, getDepthAxis(side));
  repeatAlong(layout, side);
  return layout;
}

Layout ProductPlan::getOperandLayout(Side side, int64_t depth) const {
  if (!instruction)
    return spreadOperand(accumulator, side, depth, nullptr);
  return spreadOperand(accumulator, side, depth, side == kLeft ? &instruction->a : &instruction->b);
}

Layout ProductPlan::getScaleLayout(Side side, int64_t runs) const {
  return spreadOperand(accumulator, side, runs, &instruction->scales[side], usesTensorMemory());
}

LinearMap ProductPlan::getBufferCtas(Side side, int64_t depth) const {
  if (side == kRight && instruction && instruction->isPaired())
    return {static_cast<uint32_t>(instruction->n / 2)};
  return getOperandLayout(side, depth)[Level::Cta];
}

std::optional<MatrixInstruction> tile::findInstruction(Operation *product, const Chip &chip) {
  if (auto name = product->getAttrOfType<StringAttr>(kInstructionAttr))
    for (MatrixInstruction &instruction : chip.getMatrixInstructions())
      if (instruction.name == name)
        return std::move(instruction);
  return std::nullopt;
}

ProductPlan tile::getProductPlan(Operation *product, const Chip &chip) {
  return {findInstruction(product, chip), *findLayout(product->getResult(0).getType())};
}

bool tile::hasProductLayouts(Operation *product) {
  ProductPlan plan = getProductPlan(product, Machine::of(product).chip);
  ValueRange scales =
      isa<DotOp>(product) ? cast<DotOp>(product).getScales() : cast<MmaOp>(product).getScales();
  if (scales.empty() != (!plan.instruction || !hasBlockScales(plan.instruction->input)))
    return false;
  return llvm::all_of(std::array{kLeft, kRight}, [&](Side side) {
    auto getDepth = [&](const Layout *layout) { return layout->getShape()[getDepthAxis(side)]; };
    const Layout *scale = scales.empty() ? nullptr : findLayout(scales[side].getType());
    if (scale && *scale != plan.getScaleLayout(side, getDepth(scale)))
      return false;
    const Layout *layout = findLayout(product->getOperand(side).getType());
    return layout ? *layout == plan.getOperandLayout(side, getDepth(layout)) : plan.isGrouped();
  });
}
