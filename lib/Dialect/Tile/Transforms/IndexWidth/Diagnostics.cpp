// Tells the author which integers stay 64-bit, and which narrow ones may wrap.

#include "IndexWidth.h"

#include "mlir/IR/Matchers.h"
#include "tile/Analysis/Junction.h"
#include "tile/Dialect/Tile/IR/LaunchOps.h"

namespace mlir::tile {

static bool isCarried(Value value) {
  Operation *owner = getOwningOp(value);
  if (auto loop = dyn_cast<scf::ForOp>(owner))
    return value != loop.getInductionVar();
  auto loop = dyn_cast<scf::WhileOp>(owner);
  return loop && value.getParentBlock() == loop.getBeforeBody();
}

static std::string describeRange(const Interval &interval) {
  constexpr size_t kLongest = 200;
  std::string text;
  llvm::raw_string_ostream(text) << "it may be anywhere in " << interval;
  return text.size() <= kLongest ? text : "its bounds are too intricate to show that it is small";
}

static void explainOrigin(Value value, Bounds &bounds) {
  std::string text;
  llvm::raw_string_ostream out(text);
  Operation *owner = getOwningOp(value);
  if (isa<KernelOp>(owner))
    out << "'" << getArgumentName(cast<BlockArgument>(value)) << "' is 64-bit: ";
  else if (isCarried(value))
    out << "a value that this loop carries is 64-bit: ";
  else
    out << (isa<scf::ForOp>(owner) ? "this loop's counter" : "this integer") << " is 64-bit: ";

  Interval interval = bounds.get(value);
  if (isa<AccessOpInterface>(owner))
    out << "it is read from an array of 64-bit integers";
  else if (interval.isPoint())
    out << (isa<KernelOp>(owner) ? "it" : "its value") << " may be too large in this variant";
  else if (bounds.getRules().fits(interval, 63) || !interval.hi.getConstant())
    out << describeRange(interval);
  else
    out << "nothing bounds it";
  emitRemark(value.getLoc()) << text;
}

void explainWideValues(ArrayRef<Value> roots, Bounds &bounds, const Narrowing &narrowing) {
  auto isWide = [&](Value value) {
    return isWideInteger(value) && !narrowing.isNarrowed(value) &&
           !matchPattern(value, m_Constant()) && !bounds.isNarrow(bounds.get(value));
  };
  SetVector<Value> wide;
  wide.insert_range(llvm::make_filter_range(roots, isWide));
  for (size_t next = 0; next < wide.size(); ++next) {
    Value value = wide[next];
    SmallVector<Value> inputs;
    if (!isa<KernelOp>(value.getParentBlock()->getParentOp()) &&
        !value.getDefiningOp<CoordinatesOp>())
      inputs = getInputs(value);
    // What a loop carries is wide on its own account if it starts narrow.
    if (llvm::none_of(isCarried(value) ? ArrayRef(inputs).take_front() : inputs, isWide))
      explainOrigin(value, bounds);
    wide.insert_range(llvm::make_filter_range(inputs, isWide));
  }
}

void warnOfWrappingIndices(KernelOp kernel) {
  for (Value value : findWrappingIndices(kernel))
    emitWarning(value.getLoc())
        << "this " << getIntegerWidth(value.getType())
        << "-bit arithmetic may wrap, and an index depends on it; in i64 it "
           "is exact, and is narrowed wherever that is safe";
}

} // namespace mlir::tile
