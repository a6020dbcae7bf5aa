// Chooses each product's instruction, and puts its operands where that reads them.

#include "../Tensor/Columns.h"
#include "Room.h"
#include "Slots.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"
#include "tile/Analysis/Alignment.h"
#include "tile/Analysis/Effects.h"
#include "tile/Dialect/Tile/IR/Access.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Dialect/Tile/IR/ExchangeOps.h"
#include "tile/Dialect/Tile/IR/StagingOps.h"
#include "tile/Dialect/Tile/IR/TileOps.h"
#include "tile/Dialect/Tile/Transforms/Passes.h"
#include "tile/Layout/Swizzle.h"
#include "tile/Planning/Mover.h"
#include "tile/Planning/Phase.h"
#include "tile/Planning/Product.h"
#include "tile/Planning/SharedSpace.h"

namespace mlir::tile {

#define GEN_PASS_DEF_STAGEOPERANDSPASS
#include "tile/Dialect/Tile/Transforms/TransformPasses.h.inc"

namespace {

/// Gives a swizzled layout to each buffer whose accesses can all profit from one.
void layOutBuffers(KernelOp kernel, const Alignment &alignment) {
  kernel.walk([&](SharedOp buffer) {
    ArrayType type = buffer.getType();
    ArrayRef<int64_t> matrix = type.getShape().take_back(2);
    if (type.getLayout() || matrix.size() != 2 || !llvm::all_of(matrix, llvm::isPowerOf2_64) ||
        getBufferBytes(type) > Machine::of(kernel).sharedBytes ||
        !llvm::all_of(buffer->getUsers(), [&](Operation *user) {
          return isa<LoadOp, StoreOp>(user) &&
                 alignment.isWholeBlock(cast<AccessOpInterface>(user));
        }))
      return;
    int64_t bytes = getElementBytes(type);
    Swizzle swizzle{1, std::clamp(matrix[1] * bytes, Swizzle::kChunkBytes, Swizzle::kMaxRowBytes),
                    bytes};
    buffer.getResult().setType(
        ArrayType::get(type.getContext(), type.getShape(), type.getElementType(), /*shared=*/true,
                       LayoutAttr::get(type.getContext(), swizzle.getLayout(matrix))));
  });
}

class Stager {
public:
  Stager(KernelOp kernel, const Alignment &alignment)
      : kernel(kernel), machine(Machine::of(kernel)), alignment(alignment), room(kernel),
        writes(kernel), rewriter(kernel.getContext()), columns(machine.chip) {}

  LogicalResult run() {
    SmallVector<DotOp> dots;
    kernel.walk([&](DotOp dot) { dots.push_back(dot); });
    if (dots.empty())
      return success();
    isPaired = canPairProducts(dots, machine);
    hasScales = llvm::any_of(dots, [](DotOp dot) { return !dot.getScales().empty(); });
    isChained = dots.size() > 1 &&
                llvm::any_of(dots, [](DotOp dot) { return !Operand(kLeft, dot.getA()).load; });
    // In registers, a kept operand is also copied for each step; see `pinGroupOperands`.
    storesKeptOperands =
        llvm::any_of(dots, keepsComputedLeft) &&
        room.holdsAll(
            dots, [&](DotOp dot) { return planFirst(dot); },
            [&](DotOp dot, const ProductPlan &plan) { return mustStoreLeft(dot, plan); });
    for (DotOp dot : dots)
      if (failed(stage(dot)))
        return failure();
    for (DotOp dot : llvm::reverse(dots))
      dot.erase();
    columns.record(kernel, isPaired);
    readCopiesAgain();
    (void)runRegionDCE(rewriter, kernel->getRegions());
    kernel.walk([&](Block *block) { waitForCopies(*block); });
    return success();
  }

private:
  ProductPlan planFirst(DotOp dot) const {
    return planProduct(dot, machine, {.wholeRows = isChained, .paired = isPaired});
  }

  LogicalResult stage(DotOp dot) {
    std::array operands = {Operand(kLeft, dot.getA()), Operand(kRight, dot.getB())};
    ProductPlan plan = planFirst(dot);
    if (plan.usesTensorMemory() && !columns.hasRoom(dot, plan, /*withLeft=*/false)) {
      plan = planProduct(dot, machine, {.allowGrouped = false, .wholeRows = isChained});
      emitRemark(dot.getLoc()) << "tensor memory has no room for the sums; use smaller tiles";
    }
    for (Operand &operand : operands)
      chooseRoute(operand, dot, plan);
    if (!plan.instruction)
      plan = followBuffers(operands, dot);
    if (machine.chip.hasTensorMover && plan.instruction)
      chooseMover(operands, plan);
    if (!room.claim(operands, dot)) {
      plan = planProduct(dot, machine, {.allowGrouped = false, .wholeRows = isChained});
      for (Operand &operand : operands)
        operand.route = Operand::Registers;
      emitRemark(dot.getLoc()) << "the operands stay in registers, since shared memory has no room "
                                  "for them; use smaller tiles";
    }
    if (!plan.instruction && !dot.getScales().empty())
      return emitError(dot.getLoc(), "no instruction can apply these scales; use smaller tiles");
    for (Operand &operand : operands)
      if (operand.isStaged() && !operand.isFlipped)
        fillBuffer(operand);

    rewriter.setInsertionPoint(dot);
    Value acc = convert(dot.getAcc(), plan.accumulator);
    acc = plan.isGrouped() ? multiplyInPlace(dot, operands, acc, plan)
                           : multiplyInRegisters(dot, operands, acc, plan);
    dot.replaceAllUsesWith(
        ConvertLayoutOp::create(rewriter, dot.getLoc(), dot.getType(), acc).getResult());
    InFlightDiagnostic remark = emitRemark(dot.getLoc(), "the product uses ");
    remark << (plan.instruction ? plan.instruction->name : "multiply-adds");
    if (plan.isGrouped() && dot.getType().getDimSize(1) % plan.instruction->n != 0)
      remark << ", cut off at the tile's " << dot.getType().getDimSize(1) << " columns";
    return success();
  }

  //===----------------------------------------------------------------------------------------===//
  // Routes
  //===----------------------------------------------------------------------------------------===//

  /// `wgmma` transposes only 16-bit operands, and `tcgen05.mma` all but fp4. Others need
  /// `simt.load_matrix` to.
  bool canRead(const ProductPlan &plan, Side side, unsigned contiguousAxis, int64_t bytes) const {
    if (!plan.instruction || contiguousAxis == getDepthAxis(side))
      return true;
    if (plan.usesTensorMemory())
      return plan.instruction->input != MatrixInput::ScaledFp4;
    return plan.isGrouped() ? bytes == 2 : machine.chip.hasLoadMatrix;
  }

  static bool isTransposed(Operand &operand) {
    return operand.fromLoad != LinearMap::identity(operand.fromLoad.size());
  }

  /// A load is a snapshot, so the product may read the buffer instead only if it is still the same.
  bool canReadInPlace(Operand &operand, DotOp dot, const ProductPlan &plan) const {
    LoadOp load = operand.load;
    ArrayType type = load.getArray().getType();
    // The CTAs of a pair must have their halves at one address.
    if (!type.getLayout() || load.getMask() || !alignment.isWholeBlock(load) ||
        plan.instruction->isPaired())
      return false;
    SmallVector<AxisIndex> indices = getAxisIndices(load);
    for (auto [axis, index] : llvm::enumerate(indices))
      if (!index.nonNegative || !index.belowExtent ||
          index.kind != (axis + 2 < indices.size() ? AxisIndex::Scalar : AxisIndex::Span))
        return false;
    ArrayRef<int64_t> shape = getTileShape(load.getType());
    bool transposed = isTransposed(operand);
    if (operand.value.getType().getDimSize(0) != shape[transposed ? 1 : 0] ||
        (transposed && operand.fromLoad != getPermuteMap(shape, {1, 0})))
      return false;
    std::optional<Swizzle> swizzle =
        Swizzle::match(type.getLayout().getValue(), getElementBytes(type));
    if (!swizzle || !canRead(plan, operand.side, transposed ? 1 - swizzle->axis : swizzle->axis,
                             swizzle->elementBytes))
      return false;
    Operation *last = load->getBlock()->findAncestorOpInBlock(*dot);
    return std::none_of(load->getIterator(), std::next(last->getIterator()),
                        [&](Operation &op) { return mayWrite(&op, load.getArray()); });
  }

  /// Tensor memory gets a copy for each product, so it suits an operand that is new each time.
  /// Scales have the first claim on it.
  bool canTakeFromRegisters(DotOp dot, const ProductPlan &plan) const {
    if (!plan.usesTensorMemory())
      return canHoldLeftOperand(dot, plan, machine);
    return !hasScales && dot.getA().getParentBlock() == dot->getBlock() &&
           columns.hasRoom(dot, plan, /*withLeft=*/true);
  }

  bool mustStoreLeft(DotOp dot, const ProductPlan &plan) const {
    return plan.isGrouped() && (isTurnedProduct(dot.getA()) || !canTakeFromRegisters(dot, plan));
  }

  static bool keepsComputedLeft(DotOp dot) {
    Operand left(kLeft, dot.getA());
    return !left.load && left.isKept(dot);
  }

  /// Whether neighbours in memory are none in the operand, so that a copy would move each alone.
  bool partsNeighbours(Operand &operand) const {
    Vectorization words = alignment.getVectorization(operand.load);
    if (words.width == 1)
      return false;
    Layout loaded(getTileShape(operand.load.getType())), matrix(operand.value.getType().getShape());
    uint32_t step = operand.fromLoad(1U << loaded.getAxisShift(*words.tileAxis));
    return matrix.getCoordinate(step, 0) > 1 || matrix.getCoordinate(step, 1) > 1;
  }

  void chooseRoute(Operand &operand, DotOp dot, const ProductPlan &plan) const {
    int64_t depth = dot.getA().getType().getDimSize(1);
    if (operand.comesFromGlobal() && operand.load.fillsZero() && !partsNeighbours(operand))
      operand.route = Operand::Copied;
    else if (plan.isGrouped() && operand.load && canReadInPlace(operand, dot, plan))
      operand.route = Operand::InPlace;
    else if (plan.instruction
                 ? plan.isGrouped() &&
                       (operand.side == kRight || (storesKeptOperands && keepsComputedLeft(dot)) ||
                        mustStoreLeft(dot, plan))
                 : depth > 2 * kScalarDepth)
      operand.route = Operand::Stored;
    if (operand.isStaged())
      operand.bufferType = getBufferType(operand, plan);
    if (operand.route == Operand::Copied && plan.isGrouped())
      shareTranspose(operand);
  }

  /// Without an instruction, the threads' shares are free to suit the buffers.
  ProductPlan followBuffers(MutableArrayRef<Operand> operands, DotOp dot) const {
    ProductOptions options;
    for (Operand &operand : operands)
      if (operand.isStaged()) {
        const Layout &buffer = operand.bufferType.getLayout().getValue();
        const LinearMap &offsets = buffer[Level::Offset];
        options.runsAcross[operand.side] =
            offsets.size() != 0 && (offsets[0] & buffer.getAxisMask(operand.side)) != 0;
      }
    ProductPlan plan = planProduct(dot, machine, options);
    for (Operand &operand : operands)
      chooseRoute(operand, dot, plan);
    return plan;
  }

  /// The first op with this property among those from which `tile` is computed element by element.
  static Operation *findSource(Value tile, function_ref<bool(Operation *)> isWanted) {
    SetVector<Value> sources(&tile, &tile + 1);
    for (size_t next = 0; next < sources.size(); ++next) {
      Operation *op = sources[next].getDefiningOp();
      if (op && isWanted(op))
        return op;
      if (op && op->hasTrait<OpTrait::Elementwise>())
        sources.insert_range(op->getOperands());
    }
    return nullptr;
  }

  /// Whether the tile is the transpose of arithmetic on a product. It has to change threads anyway.
  static bool isTurnedProduct(Value tile) {
    auto permute = tile.getDefiningOp<PermuteOp>();
    return permute && findSource(permute.getSource(), [](Operation *op) {
             // A product has no layout until it is staged, and till then any one counts.
             return isa<DotOp>(op)
                        ? !findLayout(op->getResult(0).getType())
                        : isa<ConvertLayoutOp>(op) && op->getOperand(0).getDefiningOp<MmaOp>();
           });
  }

  /// The axis along which threads are likely to hold neighbours of a computed operand.
  std::optional<unsigned> findNaturalAxis(Operand &operand) const {
    if (operand.load)
      return std::nullopt;
    if (isTurnedProduct(operand.value))
      return 0;
    Operation *load = findSource(operand.value, [&](Operation *op) {
      return isa<LoadOp>(op) && isa<TensorType>(op->getResult(0).getType());
    });
    return load ? alignment.getVectorization(cast<LoadOp>(load)).tileAxis : std::nullopt;
  }

  /// A grouped instruction reads a matrix either way round, so one copy serves for both.
  void shareTranspose(Operand &operand) const {
    const Layout &wanted = operand.bufferType.getLayout().getValue();
    for (CopyOp copy : copies.lookup(operand.load)) {
      const Layout &held = copy.getBuffer().getType().getLayout().getValue();
      if (held.permute({1, 0}) == wanted &&
          copy.getIndexMap().then(getPermuteMap(held.getShape(), {1, 0})) == operand.fromLoad) {
        operand.buffer = copy.getBuffer();
        operand.isFlipped = true;
      }
    }
  }

  /// One slot that holds the CTA's part of the operand, contiguous where its source is if possible.
  ArrayType getBufferType(Operand &operand, const ProductPlan &plan) const {
    RankedTensorType type = operand.value.getType();
    int64_t bytes = getElementBytes(type);
    Layout matrix(type.getShape());
    Swizzle swizzle{getDepthAxis(operand.side), Swizzle::kMaxRowBytes, bytes};
    std::optional<unsigned> fast =
        operand.load ? alignment.getVectorization(operand.load).tileAxis : std::nullopt;
    if (std::optional<unsigned> axis = findNaturalAxis(operand);
        axis && plan.isGrouped() && canRead(plan, operand.side, *axis, bytes))
      swizzle.axis = *axis;
    for (unsigned axis = 0; fast && axis < 2; ++axis) {
      Layout loaded(getTileShape(operand.load.getType()));
      int64_t run = 1;
      while (run < loaded.getShape()[*fast] &&
             matrix.getCoordinate(operand.fromLoad(run << loaded.getAxisShift(*fast)), axis) == run)
        run *= 2;
      if (run > 1 && canRead(plan, operand.side, axis, bytes))
        swizzle = {axis, std::min(run * bytes, Swizzle::kMaxRowBytes), bytes};
    }

    int64_t depth = type.getDimSize(getDepthAxis(operand.side));
    LinearMap ctas = plan.getBufferCtas(operand.side, depth);
    int64_t local = matrix.getShape()[swizzle.axis] >>
                    llvm::popcount(ctas.reach() & matrix.getAxisMask(swizzle.axis));
    swizzle.rowBytes = std::max(std::min(swizzle.rowBytes, local * bytes), Swizzle::kChunkBytes);
    Type element = operand.route == Operand::Copied
                       ? operand.load.getArray().getType().getElementType()
                       : type.getElementType();
    return getSlotType(swizzle.getLayout(type.getShape(), ctas), element);
  }

  /// The buffer that the tensor mover would fill, or null if it cannot. It does not transpose, and
  /// is not ordered with the kernel's writes.
  ArrayType getMoverBuffer(Operand &operand, const ProductPlan &plan) const {
    LoadOp load = operand.load;
    ArrayRef<int64_t> shape = operand.value.getType().getShape();
    int64_t bytes = getElementBytes(load.getType());
    Vectorization vectors = alignment.getVectorization(load);
    if (vectors.provenWidth * bytes < kMaxVectorBytes || writes.reach(load.getArray()) ||
        hasPadding(load.getType()))
      return {};
    uint32_t step = 1U << Layout(getTileShape(load.getType())).getAxisShift(*vectors.tileAxis);
    unsigned axis = (operand.fromLoad(step) & Layout(shape).getAxisMask(1)) != 0;
    unsigned depthAxis = getDepthAxis(operand.side);
    if (axis != depthAxis && (bytes != 2 || !machine.chip.hasTransposingLoad))
      return {};
    // Sixteen lanes read one word of sixteen rows or, to transpose, two words of eight.
    ArrayType type =
        getPaddedBuffer(shape, load.getArray().getType().getElementType(), axis,
                        plan.getOperandLayout(operand.side, shape[depthAxis])[Level::Cta],
                        kMaxVectorBytes * (axis == depthAxis ? 1 : 2));
    std::optional<MoverPlan> move =
        planMove(load, operand.fromLoad.rightInverse(operand.fromLoad.size()), type);
    return move && move->box.front().tileAxis == *vectors.tileAxis ? type : ArrayType();
  }

  /// A loop's copies are pipelined together, so the mover makes all of a product's or none.
  void chooseMover(std::array<Operand, 2> &operands, const ProductPlan &plan) const {
    std::array moved = operands;
    for (Operand &operand : moved) {
      operand.isBulk = operand.route == Operand::Copied;
      if (operand.isBulk && !(operand.bufferType = getMoverBuffer(operand, plan)))
        return;
    }
    operands = moved;
  }

  //===----------------------------------------------------------------------------------------===//
  // Rewriting
  //===----------------------------------------------------------------------------------------===//

  Value i32(Location loc, int64_t value) {
    return arith::ConstantIntOp::create(rewriter, loc, value, 32);
  }

  Value convert(Value value, const Layout &layout) {
    return ConvertLayoutOp::create(rewriter, value.getLoc(), withLayout(value.getType(), layout),
                                   value);
  }

  void fillBuffer(Operand &operand) {
    LoadOp load = operand.load;
    bool isCopied = operand.route == Operand::Copied;
    Value &buffer = buffers[{operand.value, operand.bufferType}];
    if ((operand.buffer = buffer))
      return;
    rewriter.setInsertionPointAfterValue(isCopied ? load.getResult() : operand.value);
    // Constants, too, stand in the prologue, where nothing may touch memory.
    if (rewriter.getInsertionBlock() == kernel.getBody())
      rewriter.setInsertionPointToStart(&kernel.getBody()->back().getRegion(0).front());
    Location loc = isCopied ? load.getLoc() : operand.value.getLoc();
    operand.buffer = buffer = SharedOp::create(rewriter, loc, operand.bufferType);
    ImplicitLocOpBuilder builder(loc, rewriter);
    if (!isCopied) {
      storeSlot(builder, operand.value, operand.buffer);
      return;
    }
    CopyOp copy = copyToSlot(builder, load, buffer, operand.fromLoad);
    copies[load].push_back(copy);
    copy.setBulk(operand.isBulk);
    if (operand.isBulk)
      emitRemark(loc) << "the tensor mover makes the load";
  }

  Value getSlice(Operand &operand, Location loc) {
    SmallVector<Value> origin;
    Value buffer = operand.buffer;
    if (operand.route == Operand::InPlace) {
      buffer = operand.load.getArray();
      origin = operand.load.getIndices();
    } else {
      origin.assign(3, i32(loc, 0));
    }
    bool transposed = operand.route == Operand::InPlace ? isTransposed(operand) : operand.isFlipped;
    const Layout &layout = cast<ArrayType>(buffer.getType()).getLayout().getValue();
    MLIRContext *context = loc.getContext();
    auto type =
        SliceType::get(context, operand.value.getType().dropEncoding(),
                       LayoutAttr::get(context, transposed ? layout.permute({1, 0}) : layout));
    return SliceOp::create(rewriter, loc, type, buffer, origin, transposed);
  }

  SmallVector<Value> getScales(DotOp dot, const ProductPlan &plan) {
    SmallVector<Value> scales;
    for (auto [side, scale] : llvm::zip(std::array{kLeft, kRight}, dot.getScales()))
      scales.push_back(convert(
          scale, plan.getScaleLayout(side, getTileShape(scale.getType())[getDepthAxis(side)])));
    return scales;
  }

  Value multiplyInPlace(DotOp dot, MutableArrayRef<Operand> operands, Value acc,
                        const ProductPlan &plan) {
    Value a =
        operands[kLeft].route == Operand::Registers
            ? convert(dot.getA(), plan.getOperandLayout(kLeft, dot.getA().getType().getDimSize(1)))
            : getSlice(operands[kLeft], dot.getLoc());
    auto mma = MmaOp::create(rewriter, dot.getLoc(), a, getSlice(operands[kRight], dot.getLoc()),
                             acc, getScales(dot, plan), dot.getIsUnsigned());
    if (plan.usesTensorMemory())
      mma->setAttr(kColumnAttr, rewriter.getI64IntegerAttr(columns.claim(
                                    dot, plan, operands[kLeft].route == Operand::Registers)));
    mma->setAttr(kInstructionAttr, rewriter.getStringAttr(plan.instruction->name));
    return mma;
  }

  /// `depth` steps of an operand from `start`, in the layout and type that the instruction takes.
  Value getRegisters(Operand &operand, Value start, int64_t depth, const ProductPlan &plan) {
    Location loc = start.getLoc();
    Value value = operand.value;
    if (operand.isStaged()) {
      SmallVector<int64_t> shape(operand.value.getType().getShape());
      SmallVector<Value> indices(3, i32(loc, 0));
      shape[getDepthAxis(operand.side)] = depth;
      indices[1 + getDepthAxis(operand.side)] = start;
      value =
          LoadOp::create(rewriter, loc, getTileType(shape, getElementTypeOrSelf(value)),
                         operand.buffer, indices, ArrayRef{false, true, true}, Value(), Value());
      markInBounds(value.getDefiningOp());
    }
    value = convert(value, plan.getOperandLayout(operand.side, depth));
    if (!plan.instruction ||
        !llvm::is_contained({MatrixInput::F16, MatrixInput::BF16}, plan.instruction->input))
      return value;
    Type wide = plan.instruction->input == MatrixInput::F16 ? Type(rewriter.getF16Type())
                                                            : rewriter.getBF16Type();
    return rewriter.createOrFold<CastOp>(loc, withElementType(value.getType(), wide), value);
  }

  /// In a longer step, the assembler hides more reads behind the multiply-adds before them.
  static int64_t getScalarStep(int64_t depth) {
    return std::clamp(getEvenPart(depth) / 4, kScalarDepth, 4 * kScalarDepth);
  }

  /// Takes staged operands a few steps at a time, so that they need few registers.
  Value multiplyInRegisters(DotOp dot, MutableArrayRef<Operand> operands, Value acc,
                            const ProductPlan &plan) {
    Location loc = dot.getLoc();
    int64_t depth = dot.getA().getType().getDimSize(1);
    int64_t step = depth;
    if (operands[kLeft].isStaged() && operands[kRight].isStaged() && dot.getScales().empty())
      step = std::min(depth, plan.instruction ? 2 * plan.instruction->k : getScalarStep(depth));
    auto multiply = [&](Value start, int64_t size, Value sum) -> Value {
      Value a = getRegisters(operands[kLeft], start, size, plan);
      Value b = getRegisters(operands[kRight], start, size, plan);
      auto part = DotOp::create(rewriter, loc, sum.getType(), a, b, sum, getScales(dot, plan),
                                dot.getIsUnsigned(), dot.getTf32());
      part->setDiscardableAttrs(dot->getDiscardableAttrDictionary());
      if (plan.instruction)
        part->setAttr(kInstructionAttr, rewriter.getStringAttr(plan.instruction->name));
      return part;
    };
    if (plan.instruction || step == depth) {
      for (int64_t start = 0; start < depth; start += step)
        acc = multiply(i32(loc, start), std::min(step, depth - start), acc);
      return acc;
    }
    auto body = [&](OpBuilder &, Location, Value round, ValueRange sums) {
      Value start = arith::MulIOp::create(rewriter, loc, round, i32(loc, step));
      scf::YieldOp::create(rewriter, loc, multiply(start, step, sums.front()));
    };
    Value first = i32(loc, 0);
    Value rounds = i32(loc, depth / step);
    return scf::ForOp::create(rewriter, loc, first, rounds, i32(loc, 1), acc, body).getResult(0);
  }

  /// Has the other users of an operand's load read its copy, rather than global memory again. The
  /// buffer then lives longer, so this is done only if all buffers fit side by side.
  void readCopiesAgain() {
    if (!machine.chip.hasLoadMatrix || machine.threads.ctas > 1 || !room.holdsClaimsSideBySide())
      return;
    for (auto &[load, made] : copies) {
      CopyOp copy = made.front();
      ArrayRef<int64_t> shape = getTileShape(copy.getTile());
      if (ArrayRef(roundUp(shape)) != copy.getBuffer().getType().getShape().take_back(2) ||
          copy.getIndexMap() != LinearMap::identity(copy.getColumns().size()))
        continue;
      Operation *first = nullptr;
      for (Operation *user : load->getUsers()) {
        Operation *op = load->getBlock()->findAncestorOpInBlock(*user);
        if (isLive(user) && (!first || op->isBeforeInBlock(first)))
          first = op;
      }
      if (!first || first->isBeforeInBlock(copy))
        continue;
      ImplicitLocOpBuilder builder(load->getLoc(), first);
      Value again = loadSlot(builder, copy.getTile(), copy.getBuffer());
      load->getResult(0).replaceUsesWithIf(again,
                                           [](OpOperand &use) { return isLive(use.getOwner()); });
    }
  }

  /// The changes of shape that led to a staged operand are dead.
  static bool isLive(Operation *op) {
    return !isa<ReshapeOp, PermuteOp>(op) || llvm::any_of(op->getUsers(), isLive);
  }

  /// Lets neighbouring copies overlap, and ends them before anything could tell that they are not
  /// loads.
  void waitForCopies(Block &block) {
    SmallVector<Value> pending;
    for (Operation &op : block) {
      if (auto copy = dyn_cast<CopyOp>(op)) {
        pending.push_back(copy.getBuffer());
        continue;
      }
      auto load = dyn_cast<LoadOp>(op);
      if (pending.empty() || isa<SharedOp>(op) || (isMemoryEffectFree(&op) && !isa<SliceOp>(op)) ||
          (load && !load.getArray().getType().getShared()))
        continue;
      rewriter.setInsertionPoint(&op);
      CopyCommitOp::create(rewriter, op.getLoc());
      CopyWaitOp::create(rewriter, op.getLoc(), 0, pending);
      pending.clear();
    }
  }

  KernelOp kernel;
  Machine machine;
  const Alignment &alignment;
  Room room;
  Writes writes;
  IRRewriter rewriter;
  Columns columns;
  bool isChained = false, isPaired = false, hasScales = false, storesKeptOperands = false;
  /// Products that stage one operand in one way share the buffer.
  DenseMap<std::pair<Value, Type>, Value> buffers;
  llvm::MapVector<Operation *, SmallVector<CopyOp, 1>> copies;
};

struct StageOperandsPass : impl::StageOperandsPassBase<StageOperandsPass> {
  void runOnOperation() override {
    KernelOp kernel = getOperation();
    if (failed(returnToPhase(kernel, Phase::Expanded)))
      return signalPassFailure();
    Alignment alignment(kernel);
    layOutBuffers(kernel, alignment);
    if (failed(Stager(kernel, alignment).run()))
      signalPassFailure();
  }
};

} // namespace
} // namespace mlir::tile
