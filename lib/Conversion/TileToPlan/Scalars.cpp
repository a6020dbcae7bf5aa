// Translates arithmetic on scalars of every type into a plan's 64-bit instructions.

#include "PlanBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::tile;

namespace {

/// An op on two integers, as an instruction on their extensions.
struct IntegerRule {
  Opcode opcode;
  bool isUnsigned = false;
};

} // namespace

static std::optional<IntegerRule> findIntegerRule(Operation *op) {
  using Rule = std::optional<IntegerRule>;
  auto either = [](auto op, Opcode ifSigned, Opcode ifUnsigned) {
    return IntegerRule{op.getIsUnsigned() ? ifUnsigned : ifSigned, op.getIsUnsigned()};
  };
  Rule own =
      TypeSwitch<Operation *, Rule>(op)
          .Case([&](DivOp op) { return either(op, Opcode::FloorDiv, Opcode::UnsignedDiv); })
          .Case([&](CeilDivOp op) { return either(op, Opcode::CeilDiv, Opcode::UnsignedCeilDiv); })
          .Case([&](ModOp op) { return either(op, Opcode::FloorMod, Opcode::UnsignedMod); })
          .Case(
              [&](ShrOp op) { return either(op, Opcode::ShiftRight, Opcode::UnsignedShiftRight); })
          .Default(std::nullopt);
  return llvm::StringSwitch<Rule>(op->getName().getStringRef())
      .Case("arith.addi", IntegerRule{Opcode::Add})
      .Case("arith.subi", IntegerRule{Opcode::Sub})
      .Case("arith.muli", IntegerRule{Opcode::Mul})
      .Case("arith.divsi", IntegerRule{Opcode::TruncDiv})
      .Case("arith.floordivsi", IntegerRule{Opcode::FloorDiv})
      .Case("arith.ceildivsi", IntegerRule{Opcode::CeilDiv})
      .Case("arith.remsi", IntegerRule{Opcode::TruncMod})
      .Case("arith.divui", IntegerRule{Opcode::UnsignedDiv, true})
      .Case("arith.ceildivui", IntegerRule{Opcode::UnsignedCeilDiv, true})
      .Case("arith.remui", IntegerRule{Opcode::UnsignedMod, true})
      .Cases({"arith.shli", "tile.shl"}, IntegerRule{Opcode::ShiftLeft})
      .Case("arith.shrsi", IntegerRule{Opcode::ShiftRight})
      .Case("arith.shrui", IntegerRule{Opcode::UnsignedShiftRight, true})
      .Case("arith.minsi", IntegerRule{Opcode::Min})
      .Case("arith.maxsi", IntegerRule{Opcode::Max})
      .Case("arith.minui", IntegerRule{Opcode::UnsignedMin, true})
      .Case("arith.maxui", IntegerRule{Opcode::UnsignedMax, true})
      .Default(own);
}

bool tile::isScalarOp(Operation *op) {
  if (auto truncation = dyn_cast<arith::TruncFOp>(op))
    return !truncation.getRoundingmode();
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return isa<IntegerAttr, FloatAttr>(constant.getValue());
  return isa<arith::AndIOp, arith::OrIOp, arith::XOrIOp, arith::CmpIOp, arith::CmpFOp,
             arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp, arith::BitcastOp, arith::ExtFOp,
             arith::SIToFPOp, arith::UIToFPOp, arith::FPToSIOp, arith::FPToUIOp, CastOp,
             math::AbsIOp, math::IsNaNOp>(op) ||
         findIntegerRule(op) || runtime::findFloatFunction(op->getName().getStringRef());
}

/// Brings a 64-bit result into its type. Only one that is signed can be said to overflow it.
static Register narrow(PlanBuilder &builder, Register wide, DType type, bool mayOverflow) {
  if (type == DType::Int64)
    return wide;
  return builder.emit(mayOverflow && type != DType::Bool ? Opcode::Fit : Opcode::Wrap, wide, {}, {},
                      type);
}

static Register compareIntegers(PlanBuilder &builder, arith::CmpIOp op) {
  using enum arith::CmpIPredicate;
  arith::CmpIPredicate predicate = op.getPredicate();
  if (predicate == eq || predicate == ne)
    return builder.emit(predicate == eq ? Opcode::Equal : Opcode::NotEqual,
                        builder.get(op.getLhs()), builder.get(op.getRhs()));
  bool isUnsigned = llvm::is_contained({ult, ule, ugt, uge}, predicate);
  Register lhs = builder.getExtended(op.getLhs(), isUnsigned);
  Register rhs = builder.getExtended(op.getRhs(), isUnsigned);
  if (llvm::is_contained({sgt, sge, ugt, uge}, predicate))
    std::swap(lhs, rhs);
  if (llvm::is_contained({slt, sgt, ult, ugt}, predicate))
    return builder.emit(isUnsigned ? Opcode::UnsignedLess : Opcode::Less, lhs, rhs);
  return builder.emit(isUnsigned ? Opcode::UnsignedLessEqual : Opcode::LessEqual, lhs, rhs);
}

static Register compareFloats(PlanBuilder &builder, arith::CmpFOp op) {
  auto holds = [&](double lhs, runtime::FloatOrder order) {
    return arith::applyCmpPredicate(op.getPredicate(), APFloat(lhs), APFloat(0.0)) ? order : 0;
  };
  int orders = holds(-1, runtime::kLess) | holds(0, runtime::kEqual) | holds(1, runtime::kGreater) |
               holds(NAN, runtime::kUnordered);
  return builder.emit(Opcode::CompareFloats, builder.get(op.getLhs()), builder.get(op.getRhs()), {},
                      getDType(op.getLhs().getType()), orders);
}

/// A conversion to or from a float, whose integer side has the given signedness.
static Register convert(PlanBuilder &builder, Value source, Type result, bool isUnsigned) {
  auto emit = [&](Register from, DType fromType, DType toType) {
    return builder.emit(Opcode::Convert, from, {}, {}, fromType, llvm::to_underlying(toType));
  };
  if (source.getType().isInteger())
    return emit(builder.getExtended(source, isUnsigned), isUnsigned ? DType::UInt64 : DType::Int64,
                getDType(result));
  DType from = getDType(source.getType());
  if (result.isInteger(1))
    return narrow(builder, emit(builder.get(source), from, DType::Int64), DType::Bool, false);
  if (result.isInteger() && isUnsigned)
    result = IntegerType::get(result.getContext(), result.getIntOrFloatBitWidth(),
                              IntegerType::Unsigned);
  return emit(builder.get(source), from, getDType(result));
}

Register tile::translateScalarOp(PlanBuilder &builder, Operation *op) {
  Type result = op->getResult(0).getType();
  DType type = getDType(result);
  if (auto constant = dyn_cast<arith::ConstantOp>(op)) {
    auto real = dyn_cast<FloatAttr>(constant.getValue());
    APInt bits =
        real ? real.getValue().bitcastToAPInt() : cast<IntegerAttr>(constant.getValue()).getValue();
    return builder.getConstant(type == DType::Bool ? bits.isOne() : bits.getSExtValue());
  }

  Value first = op->getOperand(0), last = op->getOperands().back();
  if (std::optional<IntegerRule> rule = findIntegerRule(op)) {
    Register lhs = builder.getExtended(first, rule->isUnsigned);
    Register rhs = builder.getExtended(last, rule->isUnsigned);
    return narrow(builder, builder.emit(rule->opcode, lhs, rhs), type, !rule->isUnsigned);
  }
  if (std::optional<uint8_t> function = runtime::findFloatFunction(op->getName().getStringRef())) {
    Value second = op->getNumOperands() > 1 ? op->getOperand(1) : first;
    return builder.emit(Opcode::Float, builder.get(first), builder.get(second), builder.get(last),
                        type, *function);
  }

  auto bitwise = [&](Opcode opcode) {
    return builder.emit(opcode, builder.get(first), builder.get(last));
  };
  return TypeSwitch<Operation *, Register>(op)
      .Case([&](arith::AndIOp) { return bitwise(Opcode::And); })
      .Case(
          [&](arith::OrIOp) { return bitwise(type == DType::Bool ? Opcode::Either : Opcode::Or); })
      .Case([&](arith::XOrIOp) { return bitwise(Opcode::Xor); })
      .Case([&](arith::CmpIOp op) { return compareIntegers(builder, op); })
      .Case([&](arith::CmpFOp op) { return compareFloats(builder, op); })
      .Case([&](arith::ExtSIOp) { return builder.getExtended(first, /*isUnsigned=*/false); })
      .Case([&](arith::ExtUIOp) { return builder.getExtended(first, /*isUnsigned=*/true); })
      .Case([&](arith::TruncIOp) { return narrow(builder, builder.get(first), type, false); })
      .Case([&](arith::BitcastOp) { return builder.get(first); })
      .Case([&](math::AbsIOp) {
        Register value = builder.getExtended(first, /*isUnsigned=*/false);
        Register negated = builder.emit(Opcode::Sub, builder.getConstant(0), value);
        return narrow(builder, builder.emit(Opcode::Max, value, negated), type, true);
      })
      .Case([&](math::IsNaNOp) {
        return builder.emit(Opcode::CompareFloats, builder.get(first), {}, {},
                            getDType(first.getType()), runtime::kUnordered);
      })
      .Case([&](CastOp op) { return convert(builder, first, result, op.getIsUnsigned()); })
      .Default([&](Operation *) {
        return convert(builder, first, result, isa<arith::UIToFPOp, arith::FPToUIOp>(op));
      });
}
