// Orders a loop's grouped products so that the tensor cores have work during its arithmetic.
//
// Attention is written as the left column, in which each step waits for the one before. It runs as
// the right one, where the softmax of step i hides behind the second product of step i - 1:
//
//     s = q k[i]                      p = round(e)             late, from step i - 1
//     e = softmax(s)                  s = q k[i]
//     p = round(e)                    acc = acc * d + p v[i-1] late
//     acc = acc * d + p v[i]          e, d = softmax(s)
//
// The early part of the first step goes before the loop, and the late part of the last after it.

#include "Rings.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"
#include "tile/Analysis/Registers.h"
#include "tile/Analysis/Values.h"
#include "tile/Dialect/Tile/IR/ExchangeOps.h"
#include "tile/Dialect/Tile/Transforms/IntegerBuilder.h"

using namespace mlir;
using namespace mlir::tile;

/// Beside the tiles at their peak. It is less than `kScalarRegisters`, as that estimate counts
/// whole tiles where the assembler frees one element at a time.
static constexpr int64_t kSpareRegisters = 16;

static SetVector<Value> getInputs(Operation *op) {
  SetVector<Value> inputs(llvm::from_range, op->getOperands());
  getUsedValuesDefinedAbove(op->getRegions(), inputs);
  return inputs;
}

/// The ops with which the producer fills the slot that `wait` waits for, and then the wait.
static SmallVector<Operation *> getFilling(RingWaitOp wait) {
  SmallVector<Operation *> ops;
  for (Operation *user : wait.getRing().getUsers())
    if (isa<RingAcquireOp, BulkLoadOp, RingWaitOp>(user))
      ops.push_back(user);
  llvm::sort(ops, [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  return ops;
}

/// Whether the product reads only registers, slots that a producer has filled, and buffers that its
/// loop leaves as they are.
static bool hasSteadyOperands(MmaOp product) {
  return !isPromoted(product) && llvm::all_of(product->getOperands(), [&](Value operand) {
    auto slice = operand.getDefiningOp<SliceOp>();
    if (!slice)
      return true;
    auto wait = slice.getOrigin().front().getDefiningOp<RingWaitOp>();
    return wait ? llvm::none_of(wait->getUsers(), llvm::IsaPred<StoreOp>)
                : isConstantIn(product->getParentOp(), slice.getBuffer());
  });
}

/// Moves `product`, with the scalars and slots that it needs, right after `previous` if it can.
static bool startAfter(MmaOp product, Operation *previous) {
  SetVector<Operation *> moved;
  moved.insert(product);
  for (size_t next = 0; next < moved.size(); ++next) {
    Operation *op = moved[next];
    if (auto wait = dyn_cast<RingWaitOp>(op))
      moved.insert_range(getFilling(wait));
    else if (op != product && !isa<RingAcquireOp, BulkLoadOp>(op) &&
             (!isPure(op) || op->getNumRegions() != 0 ||
              (op->getNumOperands() != 0 && isa<TensorType>(op->getResult(0).getType()))))
      return false;
    for (Value operand : op->getOperands())
      if (Operation *source = operand.getDefiningOp();
          source && source->getBlock() == previous->getBlock() && previous->isBeforeInBlock(source))
        moved.insert(source);
  }
  SmallVector<Operation *> ops = moved.takeVector();
  llvm::sort(ops, [](Operation *a, Operation *b) { return b->isBeforeInBlock(a); });
  for (Operation *op : ops)
    op->moveAfter(previous);
  return true;
}

namespace {

class Rotation {
public:
  /// The late ops will follow `lastEarly`.
  Rotation(scf::ForOp loop, MmaOp lastEarly) : loop(loop), lastEarly(lastEarly) {}

  /// Finds the ops that go with these products into the next iteration, if they can go.
  bool plan(ArrayRef<MmaOp> products, const SpareSlots &spare) {
    late.insert_range(products);
    if (!addDependents())
      return false;
    for (MmaOp product : products)
      addOperands(product);
    auto isRounding = [&](Operation *op) { return llvm::is_contained(roundings, op); };
    for (Operation &op : llvm::reverse(loop.getBody()->without_terminator()))
      // The roundings come before all other late ops, so what they use stays early.
      if (keepsRegisters(&op) && isOnlyUsedLate(&op) && llvm::none_of(op.getUsers(), isRounding))
        late.insert(&op);
    // A slot that both parts read is held for longer, and the next must be on its way meanwhile.
    return llvm::all_of(held, [&](Value buffer) { return spare.lookup(buffer) >= 2; });
  }

  ArrayRef<Value> getHeldBuffers() const { return held.getArrayRef(); }

  void apply() {
    IntegerBuilder b(loop);
    Value zero = loop.getLowerBound(), one = loop.getStep();
    auto branch = scf::IfOp::create(
        b, loop.getResultTypes(), b.compare(arith::CmpIPredicate::slt, zero, loop.getUpperBound()),
        /*withElseRegion=*/true);
    b.setInsertionPointToEnd(branch.elseBlock());
    scf::YieldOp::create(b, loop.getInitArgs());
    for (Operation &op : *loop.getBody())
      if (late.contains(&op))
        for (Value input : getInputs(&op))
          if (!loop.isDefinedOutsideOfLoop(input) && !isLate(input))
            passed.insert(input);

    b.setInsertionPointToEnd(branch.thenBlock());
    SmallVector<Value> first = emit(b, loop.getInitArgs(), zero, /*runsLate=*/false);
    auto body = [&](OpBuilder &, Location, Value counter, ValueRange carried) {
      scf::YieldOp::create(b, emit(b, carried, b.add(counter, one), /*runsLate=*/true));
    };
    auto rotated = scf::ForOp::create(b, zero, b.sub(loop.getUpperBound(), one), one, first, body);
    SmallVector<Value> results = emit(b, rotated.getResults(), Value(), /*runsLate=*/true);
    scf::YieldOp::create(b, ValueRange(results).take_front(loop.getNumResults()));
    loop.replaceAllUsesWith(branch.getResults());
    loop.erase();
  }

private:
  /// Whether a late op gives the value, perhaps by way of the previous iteration.
  bool isLate(Value value) {
    auto argument = dyn_cast<BlockArgument>(value);
    OpOperand *yielded = argument && argument.getOwner() == loop.getBody()
                             ? loop.getTiedLoopYieldedValue(argument)
                             : nullptr;
    return late.contains((yielded ? yielded->get() : value).getDefiningOp());
  }

  bool isOnlyUsedLate(Operation *op) const {
    return !op->use_empty() &&
           llvm::all_of(op->getUsers(), [&](Operation *user) { return late.contains(user); });
  }

  /// Whatever needs a late result is late too. That must be plain arithmetic on tiles.
  bool addDependents() {
    for (size_t known = 0; std::exchange(known, late.size()) != late.size();)
      for (Operation &op : loop.getBody()->without_terminator())
        if (llvm::any_of(getInputs(&op), [&](Value input) { return isLate(input); }) &&
            late.insert(&op).second && !op.hasTrait<OpTrait::Elementwise>() && !keepsRegisters(&op))
          return false;
    return llvm::none_of(loop.getYieldedValues(),
                         [&](Value value) { return isa<BlockArgument>(value) && isLate(value); });
  }

  void addOperands(MmaOp product) {
    // The rounding writes the registers that the previous product reads, so it is late as well.
    for (Operation *op = product.getA().getDefiningOp();
         op && op->getParentOp() == loop && (keepsRegisters(op) || isa<CastOp>(op)) &&
         isOnlyUsedLate(op) && late.insert(op).second;
         op = isa<CastOp>(op) ? nullptr : op->getOperand(0).getDefiningOp())
      roundings.push_back(op);
    for (Value operand : product->getOperands()) {
      auto slice = operand.getDefiningOp<SliceOp>();
      if (!slice || slice->getParentOp() != loop)
        continue;
      if (isOnlyUsedLate(slice))
        late.insert(slice);
      auto wait = slice.getOrigin().front().getDefiningOp<RingWaitOp>();
      if (!wait || wait->getParentOp() != loop)
        continue;
      for (Operation *user : wait.getRing().getUsers())
        if (isa<RingReleaseOp>(user))
          late.insert(user);
      if (llvm::all_of(wait->getUsers(),
                       [&](Operation *user) { return isa<SliceOp>(user) && isOnlyUsedLate(user); }))
        late.insert_range(getFilling(wait));
      else
        held.insert(slice.getBuffer());
    }
  }

  /// Emits the late part of one iteration, and unless `counter` is null the early part of the next.
  /// The state is what the loop carried, followed by `passed`.
  SmallVector<Value> emit(OpBuilder &builder, ValueRange state, Value counter, bool runsLate) {
    IRMapping early, previous;
    early.map(loop.getInductionVar(), counter);
    early.map(loop.getRegionIterArgs(), state);
    previous.map(loop.getRegionIterArgs(), state);
    previous.map(passed, state.drop_front(loop.getNumResults()));
    if (runsLate)
      for (Operation &op : *loop.getBody())
        if (llvm::is_contained(roundings, &op))
          builder.clone(op, previous);
    // A wait pins them here. LLVM would sink them, and keep their sources beside the new sums.
    for (Operation *op : counter &&runsLate ? ArrayRef(roundings) : ArrayRef<Operation *>())
      if (Value operand = op->getResult(0); llvm::any_of(operand.getUsers(), llvm::IsaPred<MmaOp>))
        previous.map(operand,
                     MmaWaitOp::create(builder, op->getLoc(), 0, previous.lookup(operand)));
    for (Operation &op : loop.getBody()->without_terminator()) {
      if (counter && !late.contains(&op))
        builder.clone(op, early);
      if (&op == lastEarly && runsLate)
        for (Operation &other : *loop.getBody())
          if (late.contains(&other) && !llvm::is_contained(roundings, &other))
            builder.clone(other, previous);
    }
    SmallVector<Value> next;
    for (auto [value, old] : llvm::zip(loop.getYieldedValues(), state)) {
      bool isRenewed = isLate(value) ? runsLate : counter != nullptr;
      next.push_back(isRenewed ? (isLate(value) ? previous : early).lookupOrDefault(value) : old);
    }
    for (Value value : passed)
      next.push_back(early.lookupOrDefault(value));
    return next;
  }

  scf::ForOp loop;
  MmaOp lastEarly;
  DenseSet<Operation *> late;
  SmallVector<Operation *> roundings;
  /// The values that the early part hands to the late one, and the buffers that both read.
  SetVector<Value> passed, held;
};

} // namespace

int64_t tile::countLeftRegisters(ArrayRef<MmaOp> products, int64_t threads) {
  int64_t count = 0;
  SmallPtrSet<Value, 4> operands;
  for (MmaOp product : products)
    if (operands.insert(product.getA()).second)
      count += countRegisters(product.getA().getType(), threads);
  return count;
}

void tile::reorderProducts(scf::ForOp loop, int64_t registers, SpareSlots &spare) {
  SmallVector<MmaOp> products(loop.getOps<MmaOp>());
  if (products.size() < 2 || !canRunAhead(loop) || !hasSteadyOperands(products.front()))
    return;
  int64_t threads = Machine::of(loop).threads.perCta();
  registers -= kSpareRegisters;

  MmaOp lastEarly = products.front();
  SmallVector<MmaOp> others;
  for (MmaOp product : llvm::drop_begin(products)) {
    // Started early, a product with sums of its own has them alive for longer.
    bool isFresh = product.getAcc().getDefiningOp<arith::ConstantOp>() != nullptr;
    int64_t more = isFresh ? countRegisters(product.getType(), threads) : 0;
    if (hasSteadyOperands(product) &&
        getTightRegisters(loop, threads) + more <= registers + more / 2 &&
        startAfter(product, lastEarly))
      lastEarly = product;
    else
      others.push_back(product);
  }
  if (others.empty() || !llvm::all_of(others, hasSteadyOperands))
    return;

  int64_t needed = getTightRegisters(loop, threads) + countLeftRegisters(others, threads);
  Rotation rotation(loop, lastEarly);
  Location loc = others.front().getLoc();
  if (!rotation.plan(others, spare)) {
    emitRemark(loc) << "the product cannot overlap the next step: its result must only be carried "
                       "on, and a ring that two products read needs 3 slots";
  } else if (needed > registers) {
    emitRemark(loc) << "the product cannot overlap the next step, which would take about "
                    << needed + kSpareRegisters << " registers; use smaller tiles, or more warps";
  } else {
    emitRemark(loc) << "the product overlaps the arithmetic of the next step";
    for (Value buffer : rotation.getHeldBuffers())
      --spare[buffer];
    rotation.apply();
  }
}
