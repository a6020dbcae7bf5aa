// Divisions and shifts that are defined for every input.
//
// A division may be hoisted past any guard, so each one gets a divisor that is always safe.

#include "mlir/IR/Matchers.h"
#include "tile/Dialect/Simt/Transforms/Expansions.h"
#include "tile/Dialect/Tile/IR/TileOps.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::tile::simt {
namespace {

using Predicate = arith::CmpIPredicate;

/// What is wanted of a division. `Mod` goes with `Floor`, and `Rem` with `Truncate`.
enum class Part : uint8_t { Floor, Ceiling, Mod, Truncate, Rem };

/// Any part of `n / d`, from the quotient rounded down.
Value deriveFromFloor(ScalarBuilder &b, Part part, Value n, Value d, Value floor) {
  if (part == Part::Floor || part == Part::Truncate)
    return floor;
  Value rest = b.apply<arith::SubIOp>(n, b.apply<arith::MulIOp>(floor, d));
  if (part != Part::Ceiling)
    return rest;
  return b.apply<arith::AddIOp>(floor, b.resize(b.compare(Predicate::ne, rest, 0), n.getType()));
}

Value divideUnsigned(ScalarBuilder &b, Part part, Value n, Value d) {
  n = b.select(b.compare(Predicate::eq, d, 0), d, n);
  d = b.apply<arith::MaxUIOp>(d, 1);
  if (part == Part::Mod || part == Part::Rem)
    return b.apply<arith::RemUIOp>(n, d);
  return deriveFromFloor(b, part, n, d, b.apply<arith::DivUIOp>(n, d));
}

Value divideByPositive(ScalarBuilder &b, Part part, Value n, Value d, const APInt &constant) {
  if (constant.isPowerOf2()) {
    if (part == Part::Mod)
      return b.apply<arith::AndIOp>(n, constant.getSExtValue() - 1);
    return deriveFromFloor(b, part, n, d, b.apply<arith::ShRSIOp>(n, constant.logBase2()));
  }
  // For negative n, floor(n / d) = ~(~n / d).
  Value sign = b.apply<arith::ShRSIOp>(n, constant.getBitWidth() - 1);
  Value quotient = b.apply<arith::DivUIOp>(b.apply<arith::XOrIOp>(n, sign), d);
  return deriveFromFloor(b, part, n, d, b.apply<arith::XOrIOp>(quotient, sign));
}

Value divideSigned(ScalarBuilder &b, Part part, Value n, Value d) {
  bool truncates = part == Part::Truncate || part == Part::Rem;
  APInt constant;
  if (!truncates && matchPattern(d, m_ConstantInt(&constant)) && constant.isStrictlyPositive())
    return divideByPositive(b, part, n, d, constant);

  // A divisor of 0 or -1 can trap. The quotient is then `-n & d`, so that is divided by 1 instead.
  Type type = n.getType();
  Value unsafe = b.compare(Predicate::ule, b.apply<arith::AddIOp>(d, 1), 1);
  Value negated = b.apply<arith::SubIOp>(b.integer(type, 0), n);
  n = b.select(unsafe, b.apply<arith::AndIOp>(negated, d), n);
  d = b.select(unsafe, b.integer(type, 1), d);

  Value quotient = b.apply<arith::DivSIOp>(n, d);
  if (part == Part::Truncate)
    return quotient;
  Value rest = b.apply<arith::SubIOp>(n, b.apply<arith::MulIOp>(quotient, d));
  if (part == Part::Rem)
    return rest;

  Value inexact = b.compare(Predicate::ne, rest, 0);
  Value onWrongSide = b.compare(part == Part::Ceiling ? Predicate::sge : Predicate::slt,
                                b.apply<arith::XOrIOp>(rest, d), 0);
  Value adjust = b.apply<arith::AndIOp>(inexact, onWrongSide);
  if (part == Part::Mod)
    return b.select(adjust, b.apply<arith::AddIOp>(rest, d), rest);
  Value step = b.resize(adjust, type);
  return part == Part::Ceiling ? b.apply<arith::AddIOp>(quotient, step)
                               : b.apply<arith::SubIOp>(quotient, step);
}

void expandDivision(Operation *op, Part part, bool isUnsigned) {
  if (!op->getResult(0).getType().isInteger())
    return;
  ScalarBuilder b(op);
  auto divide = isUnsigned ? divideUnsigned : divideSigned;
  replace(op, divide(b, part, op->getOperand(0), op->getOperand(1)));
}

template <typename Shift>
void expandLogicalShift(Operation *op) {
  ScalarBuilder b(op);
  Value value = op->getOperand(0);
  Value count = op->getOperand(1);
  Value inRange = b.compare(Predicate::ult, count, value.getType().getIntOrFloatBitWidth());
  replace(op, b.select(inRange, b.apply<Shift>(value, count), b.integer(value.getType(), 0)));
}

void expandRightShift(ShrOp op) {
  if (op.getIsUnsigned())
    return expandLogicalShift<arith::ShRUIOp>(op);
  ScalarBuilder b(op);
  Value count = b.apply<arith::MinUIOp>(op.getRhs(), op.getType().getIntOrFloatBitWidth() - 1);
  replace(op, b.apply<arith::ShRSIOp>(op.getLhs(), count));
}

/// LLVM 22 takes a guarded shift for PTX's own, which clamps its count, and drops the guard even
/// though PTX reads only 32 bits of a count. It does not recognise a count that is masked.
void maskWideCount(Operation *shift) {
  Value count = shift->getOperand(1);
  if (count.getType().isInteger(64) && !getConstant(count))
    shift->setOperand(1, ScalarBuilder(shift).apply<arith::AndIOp>(count, 63));
}

} // namespace

void expandIntegerOps(Operation *root) {
  root->walk([](Operation *any) {
    llvm::TypeSwitch<Operation *>(any)
        .Case([](DivOp op) { expandDivision(op, Part::Floor, op.getIsUnsigned()); })
        .Case([](CeilDivOp op) { expandDivision(op, Part::Ceiling, op.getIsUnsigned()); })
        .Case([](ModOp op) { expandDivision(op, Part::Mod, op.getIsUnsigned()); })
        .Case([](ShlOp op) { expandLogicalShift<arith::ShLIOp>(op); })
        .Case([](ShrOp op) { expandRightShift(op); })
        // Upstream leaves these undefined for some divisors, which would trap in the simulator.
        .Case([](arith::FloorDivSIOp op) { expandDivision(op, Part::Floor, false); })
        .Case([](arith::CeilDivSIOp op) { expandDivision(op, Part::Ceiling, false); })
        .Case([](arith::DivSIOp op) { expandDivision(op, Part::Truncate, false); })
        .Case([](arith::RemSIOp op) { expandDivision(op, Part::Rem, false); })
        .Case([](arith::CeilDivUIOp op) { expandDivision(op, Part::Ceiling, true); })
        .Case([](arith::DivUIOp op) { expandDivision(op, Part::Truncate, true); })
        .Case([](arith::RemUIOp op) { expandDivision(op, Part::Rem, true); });
  });
  root->walk([](Operation *op) {
    if (isa<arith::ShLIOp, arith::ShRUIOp>(op))
      maskWideCount(op);
  });
}

} // namespace mlir::tile::simt
