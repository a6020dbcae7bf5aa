// Replaces the divisions and shifts that are defined for every input by cheaper ones, where the
// bounds exclude the inputs on which they differ.

#include "IndexWidth.h"

#include "mlir/IR/Matchers.h"
#include "tile/Analysis/Values.h"
#include "tile/Dialect/Tile/Transforms/IntegerBuilder.h"

namespace mlir::tile {

static bool isDivision(Operation *op) { return isa<DivOp, CeilDivOp, ModOp>(op); }

static bool isUnsigned(Operation *op) {
  return isa_and_present<UnitAttr>(op->getInherentAttr("is_unsigned").value_or(nullptr));
}

/// Whether the launcher can compute `value` in a few levels of arithmetic.
static bool isLaunchInvariant(Value value, Block *prologue, unsigned levels = 6) {
  if (value.getParentBlock() == prologue)
    return !isa<TensorType>(value.getType());
  Operation *op = value.getDefiningOp();
  return op && levels > 0 && value.getType().isInteger(64) &&
         (isDivision(op) || isa<DimOp, arith::ConstantOp, arith::AddIOp, arith::SubIOp,
                                arith::MulIOp, arith::MinSIOp, arith::MaxSIOp>(op)) &&
         llvm::all_of(op->getOperands(), [&](Value operand) {
           return isa<DimOp>(op)
                      ? isa<BlockArgument>(operand) && operand.getParentBlock() == prologue
                      : isLaunchInvariant(operand, prologue, levels - 1);
         });
}

static void moveToPrologue(Value value, Operation *program) {
  if (value.getParentBlock() == program->getBlock())
    return;
  for (Value operand : value.getDefiningOp()->getOperands())
    moveToPrologue(operand, program);
  value.getDefiningOp()->moveBefore(program);
}

void hoistDivisors(KernelOp kernel) {
  Operation *program = getProgramOp(kernel);
  SmallVector<Value> candidates;
  program->walk([&](Operation *op) {
    if (isDivision(op) && !matchPattern(findSource(op->getOperand(1)), m_Constant()))
      candidates.append({findSource(op->getOperand(1)), op->getResult(0)});
  });
  for (Value value : candidates)
    if (isLaunchInvariant(value, kernel.getBody()))
      moveToPrologue(value, program);
}

DivisionRewrites::DivisionRewrites(KernelOp kernel, Bounds &bounds)
    : program(getProgramOp(kernel)) {
  const IntervalRules &rules = bounds.getRules();
  program->walk([&](Operation *op) {
    if (!isDivision(op) && !isa<ShlOp, ShrOp>(op))
      return;
    Interval a = bounds.get(op->getOpOperand(0)), b = bounds.get(op->getOpOperand(1));
    Value scalar = findSource(op->getOperand(1));
    auto choose = [&](Form form) {
      rewrites.push_back(
          {op, form, scalar,
           static_cast<int64_t>(std::clamp<Wide>(rules.getRange(b).hi, 0, INT64_MAX))});
    };
    if (!isDivision(op)) {
      if (rules.isAtLeast(b, 0))
        choose(Form::PlainShift);
      return;
    }
    Wide constant = b.isPoint() ? b.lo.getConstant().value_or(0) : 0;
    if (!rules.isAtLeast(b, 1))
      return;
    if (llvm::isPowerOf2_64(static_cast<uint64_t>(constant)) && !isa<CeilDivOp>(op))
      return choose(Form::ByShift);
    if (!rules.isAtLeast(a, 0))
      return;
    bool isPrepared =
        scalar.getParentBlock() == kernel.getBody() && isa<IntegerType>(scalar.getType());
    choose(isPrepared && constant == 0 ? Form::ByMultiplication : Form::Unsigned);
  });
}

static Value createShift(IntegerBuilder &b, Operation *op, Value count) {
  if (isa<ShlOp>(op))
    return arith::ShLIOp::create(b, op->getOperand(0), count);
  if (isUnsigned(op))
    return arith::ShRUIOp::create(b, op->getOperand(0), count);
  return arith::ShRSIOp::create(b, op->getOperand(0), count);
}

void DivisionRewrites::apply() {
  DenseMap<std::pair<Value, unsigned>, Divisor> prepared;
  for (auto [op, form, scalar, most] : rewrites) {
    IntegerBuilder b(op);
    Value lhs = op->getOperand(0), rhs = op->getOperand(1), result;
    Type type = lhs.getType();
    unsigned bits = getIntegerWidth(type);
    switch (form) {
    case Form::PlainShift:
      if (most >= bits)
        continue;
      result = createShift(b, op, rhs);
      break;
    case Form::ByShift:
      result = isa<ModOp>(op) ? arith::AndIOp::create(b, lhs, b.constant(most - 1, type))
                              : createShift(b, op, b.constant(llvm::Log2_64(most), type));
      break;
    case Form::Unsigned:
      // Both operands are below half of the unsigned range, so their sum does not wrap.
      if (isa<CeilDivOp>(op))
        lhs = b.add(lhs, b.sub(rhs, b.constant(1, type)));
      result = isa<ModOp>(op) ? b.createOrFold<arith::RemUIOp>(lhs, rhs)
                              : b.createOrFold<arith::DivUIOp>(lhs, rhs);
      break;
    case Form::ByMultiplication: {
      Divisor &divisor = prepared[{scalar, bits}];
      if (!divisor.value) {
        // The launcher computes this even where the division is never reached.
        IntegerBuilder host(program);
        Value wide = host.resize(scalar, host.getI64Type());
        divisor = host.prepareDivisor(host.max(wide, host.constant(1)), bits);
      }
      auto [quotient, remainder] = b.divide(lhs, divisor);
      result = isa<ModOp>(op) ? remainder : quotient;
      if (isa<CeilDivOp>(op))
        result = b.add(quotient, b.min(remainder, b.constant(1, type)));
      break;
    }
    }
    op->getResult(0).replaceAllUsesWith(result);
    op->erase();
  }
}

} // namespace mlir::tile
