// Changes `i64` values to `i32`, in place.
//
// The low half of a sum, a product, a choice or a carried value follows from the low halves of its
// inputs. Such a value is therefore narrow unless it does not fit *and* something reads its high
// half. Any other op is narrow only if all of its operands and results fit.

#include "IndexWidth.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "tile/Analysis/Junction.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Dialect/Tile/IR/ExchangeOps.h"
#include "tile/Dialect/Tile/IR/LaunchOps.h"
#include "tile/Dialect/Tile/Transforms/IntegerBuilder.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::tile {

using namespace arith;

namespace {

/// When an op gives the same result in 32 bits.
enum class Narrowable : uint8_t { Never, InLowBits, IfAllFit, IfAllFitAndNatural };

Narrowable classify(Operation *op, Bounds &bounds) {
  auto isSecondWithin = [&](Range range) {
    Interval second = bounds.get(op->getOpOperand(1));
    return bounds.getRules().isAtLeast(second, range.lo) &&
           bounds.getRules().isAtMost(second, range.hi);
  };
  auto onlyIf = [](bool condition, Narrowable kind) {
    return condition ? kind : Narrowable::Never;
  };
  Range narrow = Range::ofSigned(bounds.getNarrowBits()), counts{0, bounds.getNarrowBits() - 1};
  return TypeSwitch<Operation *, Narrowable>(op)
      .Case<AddIOp, SubIOp, MulIOp, AndIOp, OrIOp, XOrIOp, SelectOp, IotaOp, SplatOp, BroadcastOp,
            ReshapeOp, PermuteOp, SpliceOp>([](auto) { return Narrowable::InLowBits; })
      .Case<ExtSIOp, ExtUIOp>([&](Operation *) {
        return onlyIf(getIntegerWidth(op->getOperand(0).getType()) <= 32, Narrowable::InLowBits);
      })
      .Case([&](ShlOp) { return onlyIf(isSecondWithin(narrow), Narrowable::InLowBits); })
      .Case([&](ShLIOp) { return onlyIf(isSecondWithin(counts), Narrowable::InLowBits); })
      .Case([&](ShRSIOp) { return onlyIf(isSecondWithin(counts), Narrowable::IfAllFit); })
      .Case([&](ShRUIOp) { return onlyIf(isSecondWithin(counts), Narrowable::IfAllFitAndNatural); })
      // Sign extension keeps the unsigned order too.
      .Case<CmpIOp, MinSIOp, MaxSIOp, MinUIOp, MaxUIOp, SIToFPOp, math::AbsIOp>(
          [](auto) { return Narrowable::IfAllFit; })
      // The least `i32` divided by -1 is undefined, even for the remainder.
      .Case<DivSIOp, RemSIOp, FloorDivSIOp, CeilDivSIOp>([&](auto) {
        return onlyIf(isSecondWithin({0, narrow.hi}) ||
                          bounds.getRules().isAtLeast(bounds.get(op->getOpOperand(0)), -narrow.hi),
                      Narrowable::IfAllFit);
      })
      .Case<DivUIOp, RemUIOp, CeilDivUIOp, UIToFPOp>(
          [](auto) { return Narrowable::IfAllFitAndNatural; })
      .Case<DivOp, CeilDivOp, ModOp, ShrOp, CastOp>([](auto op) {
        return op.getIsUnsigned() ? Narrowable::IfAllFitAndNatural : Narrowable::IfAllFit;
      })
      .Default(Narrowable::Never);
}

/// The values that are narrow or wide together with `value`, and the uses that then are.
Junction getGroup(Value value) {
  if (std::optional<Junction> junction = findJunction(value))
    return *junction;
  return {{value},
          llvm::to_vector<2>(llvm::make_pointer_range(value.getDefiningOp()->getOpOperands()))};
}

} // namespace

Narrowing::Narrowing(KernelOp kernel, Bounds &bounds)
    : program(getProgramOp(kernel)), bounds(bounds) {
  program->getRegion(0).walk([&](Operation *op) {
    for (OpOperand &use : op->getOpOperands())
      if (isWideInteger(use.get()))
        uses.push_back(&use);
    chooseForOp(op);
  });
  keepHighBits();
  for (Value value : narrowed)
    if (Operation *op = value.getDefiningOp(); isa_and_present<AddIOp, SubIOp, MulIOp, ShLIOp>(op))
      flags.push_back({op, proveNoWrap(op)});
}

/// Narrows all that may be narrow. `keepHighBits` then takes back what must not.
void Narrowing::chooseForOp(Operation *op) {
  auto narrowGroup = [&](Value value) {
    if (!isWideInteger(value))
      return;
    Junction group = getGroup(value);
    narrowed.insert_range(group.members);
    narrowUses.insert_range(group.incoming);
  };
  auto fits = [&](Value value) { return bounds.isNarrow(bounds.get(value)); };

  if (isa<scf::IfOp, scf::ForOp, scf::WhileOp, ReduceOp, ScanOp>(op)) {
    llvm::for_each(op->getResults(), narrowGroup);
    if (auto loop = dyn_cast<scf::WhileOp>(op))
      llvm::for_each(loop.getBeforeArguments(), narrowGroup);
    if (auto loop = dyn_cast<scf::ForOp>(op))
      chooseForLoop(loop);
  } else if (auto access = dyn_cast<AccessOpInterface>(op)) {
    for (OpOperand &index : access.getIndicesMutable())
      if (isNarrow(index))
        narrowUses.insert(&index);
  } else if (auto coordinates = dyn_cast<CoordinatesOp>(op)) {
    if (auto launch = dyn_cast<LaunchOp>(program); launch && fits(launch.getPrograms()))
      narrowUses.insert(&coordinates.getProgramMutable());
    for (Value coordinate : op->getResults())
      if (isWideInteger(coordinate) && fits(coordinate))
        narrowed.insert(coordinate);
  } else if (auto truncation = dyn_cast<TruncIOp>(op)) {
    if (getIntegerWidth(truncation.getType()) <= 32)
      narrowUses.insert(&truncation.getInMutable());
  } else if (op->getNumResults() == 1 &&
             (isWideInteger(op->getResult(0)) || llvm::any_of(op->getOperands(), isWideInteger))) {
    Value result = op->getResult(0);
    Narrowable kind = classify(op, bounds);
    if (kind == Narrowable::InLowBits)
      return narrowGroup(result);
    auto isReady = [&](OpOperand &use) {
      return isWideInteger(use.get()) && isNarrow(use) &&
             (kind == Narrowable::IfAllFit || bounds.getRules().isAtLeast(bounds.get(use), 0));
    };
    if (kind == Narrowable::Never || !llvm::all_of(op->getOpOperands(), isReady) ||
        (isWideInteger(result) && !fits(result)))
      return;
    narrowUses.insert_range(llvm::make_pointer_range(op->getOpOperands()));
    if (isWideInteger(result))
      narrowed.insert(result);
  }
}

void Narrowing::chooseForLoop(scf::ForOp loop) {
  Value counter = loop.getInductionVar();
  unsigned bits = getIntegerWidth(counter.getType());
  loop->removeAttr(kShortRangeAttr);
  if (bits <= 1 || loop.getUnsignedCmp())
    return;
  Junction group = getGroup(counter);
  if (bits == 64 && bounds.isNarrow(bounds.get(counter)) &&
      llvm::all_of(group.incoming, [&](OpOperand *use) { return isNarrow(*use); })) {
    narrowed.insert(counter);
    narrowUses.insert_range(group.incoming);
    bits = bounds.getNarrowBits();
  }
  Interval length =
      bounds.get(loop.getUpperBoundMutable()) - bounds.get(loop.getLowerBoundMutable());
  if (!getConstantIntValue(loop.getLowerBound()) &&
      bounds.getRules().isAtMost(length, Range::ofSigned(bits).hi))
    loop->setAttr(kShortRangeAttr, UnitAttr::get(loop.getContext()));
}

void Narrowing::keepHighBits() {
  SmallVector<Value> readInFull;
  for (OpOperand *use : uses)
    if (!narrowUses.contains(use))
      readInFull.push_back(use->get());
  DenseSet<Value> widened;
  while (!readInFull.empty()) {
    Value value = readInFull.pop_back_val();
    if (!narrowed.contains(value) || widened.contains(value) || bounds.isNarrow(bounds.get(value)))
      continue;
    Junction group = getGroup(value);
    widened.insert_range(group.members);
    for (OpOperand *use : group.incoming) {
      narrowUses.erase(use);
      readInFull.push_back(use->get());
    }
  }
  narrowed.remove_if([&](Value value) { return widened.contains(value); });
}

IntegerOverflowFlags Narrowing::proveNoWrap(Operation *op) {
  // A combiner may also be run on lanes whose results are dropped, which no bound covers.
  if (op->getParentOfType<ReduceOp>() || op->getParentOfType<ScanOp>())
    return IntegerOverflowFlags::none;
  Interval all[] = {bounds.get(op->getResult(0)), bounds.get(op->getOpOperand(0)),
                    bounds.get(op->getOpOperand(1))};
  if (!llvm::all_of(all, [&](const Interval &part) { return bounds.isNarrow(part); }))
    return IntegerOverflowFlags::none;
  if (!llvm::all_of(all,
                    [&](const Interval &part) { return bounds.getRules().isAtLeast(part, 0); }))
    return IntegerOverflowFlags::nsw;
  return IntegerOverflowFlags::nsw | IntegerOverflowFlags::nuw;
}

void Narrowing::apply() {
  IntegerBuilder b(program);
  for (Value value : narrowed)
    value.setType(withElementType(value.getType(), b.getI32Type()));
  for (auto [op, proven] : flags)
    op->setAttr(cast<ArithIntegerOverflowFlagsInterface>(op).getIntegerOverflowAttrName(),
                IntegerOverflowFlagsAttr::get(op->getContext(), proven));

  // Each value is converted once, where it is defined or where the program starts.
  Block &body = program->getRegion(0).front();
  Block::iterator bodyStart = body.begin();
  DenseMap<Value, Value> converted;
  for (OpOperand *use : uses) {
    Value value = use->get();
    bool wantsNarrow = narrowUses.contains(use);
    if (wantsNarrow == narrowed.contains(value))
      continue;
    Value &other = converted[value];
    if (!other) {
      if (program->getRegion(0).isAncestor(value.getParentRegion()))
        b.setInsertionPointAfterValue(value);
      else
        b.setInsertionPoint(&body, bodyStart);
      b.setLoc(value.getLoc());
      other = b.resize(value,
                       withElementType(value.getType(), b.getIntegerType(wantsNarrow ? 32 : 64)));
    }
    use->set(other);
  }

  program->walk([](Operation *op) {
    if (isa<ExtSIOp, ExtUIOp, TruncIOp>(op) &&
        op->getOperand(0).getType() == op->getResult(0).getType()) {
      op->replaceAllUsesWith(op->getOperands());
      op->erase();
    }
  });
}

} // namespace mlir::tile
