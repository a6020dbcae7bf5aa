// Writes the conditions of narrowing as prologue arithmetic, which the launcher evaluates.

#include "IndexWidth.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "tile/Dialect/Tile/IR/Access.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Dialect/Tile/IR/LaunchOps.h"
#include "tile/Dialect/Tile/Transforms/IntegerBuilder.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::tile {

using arith::CmpIPredicate;

//===------------------------------------------------------------------------------------------===//
// Offsets
//===------------------------------------------------------------------------------------------===//

/// The greatest of an argument's extents and its reach, which is how far its last element can be
/// from its first. Every view's extents and offsets are within these.
static Value measureArgument(IntegerBuilder &b, KernelOp kernel, BlockArgument array) {
  auto unitAxis = kernel.getArgAttrOfType<IntegerAttr>(array.getArgNumber(), kUnitStrideAttr);
  int64_t rank = cast<ArrayType>(array.getType()).getRank();
  Value one = b.constant(1), reach, most;
  for (int64_t axis = 0; axis < rank; ++axis) {
    Value extent = DimOp::create(b, array, axis);
    bool isUnit = unitAxis && unitAxis.getInt() == axis;
    if (isUnit && rank == 1)
      return extent;
    Value distance = b.sub(extent, one);
    if (!isUnit)
      distance = b.mul(distance, math::AbsIOp::create(b, StrideOp::create(b, array, axis)));
    reach = reach ? b.add(reach, distance) : distance;
    most = most ? b.max(most, extent) : extent;
  }
  return b.max(most, reach);
}

static Value measureWorkspace(IntegerBuilder &b, WorkspaceOp workspace) {
  Value one = b.constant(1), elements = one;
  for (Value extent : workspace.getExtents())
    elements = b.mul(b.max(extent, one), elements);
  return elements;
}

static std::string describeArray(Value root) {
  auto argument = dyn_cast<BlockArgument>(root);
  return argument ? "'" + getArgumentName(argument) + "'" : "a workspace";
}

void selectOffsetWidth(KernelOp kernel, unsigned bits, bool mayGuard) {
  Operation *program = getProgramOp(kernel);
  // The guards of arguments come first, so that the rest of the prologue is bounded by them.
  Operation *firstOp = &kernel.getBody()->front();
  DenseSet<Value> guarded;
  auto guard = [&](Value root, Location loc) {
    auto workspace = root.getDefiningOp<WorkspaceOp>();
    IntegerBuilder b(workspace ? program : firstOp);
    b.setLoc(loc);
    Value size = workspace ? measureWorkspace(b, workspace)
                           : measureArgument(b, kernel, cast<BlockArgument>(root));
    Value limit = b.constant(static_cast<int64_t>(Range::ofSigned(bits).hi));
    GuardOp::create(
        b, Assumption::Narrow, b.compare(CmpIPredicate::sle, size, limit),
        llvm::formatv("the extents of {0}, and the offsets of its elements, fit {1} bits",
                      describeArray(root), bits)
            .str());
  };

  IntegerAttr narrow = Builder(kernel).getI64IntegerAttr(32);
  auto stamp = [&](Operation *op, bool fits) {
    if (fits)
      op->setAttr(kOffsetBitsAttr, narrow);
    else
      op->removeAttr(kOffsetBitsAttr);
  };
  bool allFit = mayGuard;
  program->walk([&](AccessOpInterface access) {
    bool fits = true;
    for (Value root : getArrayRoots(access.getArray())) {
      auto type = cast<ArrayType>(root.getType());
      if (type.getShared() || type.getRank() == 0)
        continue;
      bool isKnown = root.getParentBlock() == kernel.getBody() &&
                     (isa<BlockArgument>(root) || root.getDefiningOp<WorkspaceOp>());
      fits &= mayGuard && isKnown;
      if (!guarded.insert(root).second)
        continue;
      if (mayGuard && isKnown)
        guard(root, access.getLoc());
      else if (isKnown && kernel.getIndexBits() != 64)
        emitRemark(access.getLoc()) << "offsets into " << describeArray(root)
                                    << " are 64-bit: one of the kernel's arrays may be too large";
    }
    stamp(access, fits);
    allFit &= fits;
  });
  stamp(kernel, allFit);
}

//===------------------------------------------------------------------------------------------===//
// Values
//===------------------------------------------------------------------------------------------===//

namespace {

class ExprEmitter {
public:
  ExprEmitter(IntegerBuilder &b, const Bounds &bounds) : b(b), bounds(bounds) {}

  Value emit(const Expr &expr) {
    Value sum;
    auto add = [&](Value part) { sum = sum ? b.add(sum, part) : part; };
    for (auto [atom, factor] : expr.getTerms())
      add(factor == 1 ? emit(*atom) : b.mul(emit(*atom), b.constant(static_cast<int64_t>(factor))));
    if (!sum || expr.getOffset() != 0)
      add(b.constant(static_cast<int64_t>(expr.getOffset())));
    return sum;
  }

private:
  Value emit(const Atom &atom) {
    if (Value known = values.lookup(&atom))
      return known;
    Value value = atom.kind == Atom::Symbol ? emitSymbol(atom) : emitCompound(atom);
    return values[&atom] = value;
  }

  Value emitSymbol(const Atom &atom) {
    auto [value, axis] = bounds.getSource(&atom);
    return axis ? DimOp::create(b, value, *axis) : b.resize(value, b.getI64Type());
  }

  Value emitCompound(const Atom &atom) {
    Value lhs = emit(atom.lhs), rhs = emit(atom.rhs);
    if (atom.kind == Atom::Quotient)
      return DivOp::create(b, lhs, b.max(rhs, b.constant(1)), false);
    if (atom.kind == Atom::Product)
      return b.mul(lhs, rhs);
    return atom.kind == Atom::Min ? b.min(lhs, rhs) : b.max(lhs, rhs);
  }

  IntegerBuilder &b;
  const Bounds &bounds;
  DenseMap<const Atom *, Value> values;
};

} // namespace

void guardAssumptions(KernelOp kernel, const Bounds &bounds) {
  IntegerBuilder b(getProgramOp(kernel));
  ExprEmitter emitter(b, bounds);
  for (const Bounds::Condition &condition : bounds.getConditions()) {
    Expr sum = condition.margin - condition.margin.getOffset();
    bool isUpper = !sum.getTerms().empty() && sum.getTerms().back().factor < 0;
    Expr tested = isUpper ? -sum : sum;
    Expr limit = condition.margin.getOffset() * (isUpper ? 1 : -1);
    b.setLoc(condition.value.getLoc());
    Value holds = limit.isSmall() ? b.compare(isUpper ? CmpIPredicate::sle : CmpIPredicate::sge,
                                              emitter.emit(tested), emitter.emit(limit))
                                  : b.constant(0, b.getI1Type());
    std::string reason;
    llvm::raw_string_ostream(reason)
        << tested << (isUpper ? " is at most " : " is at least ") << limit;
    GuardOp::create(b, Assumption::SmallValues, holds, reason);
  }
}

} // namespace mlir::tile
