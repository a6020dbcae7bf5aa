// Finds what a broken requirement should show: its comparisons, in the words of the source.

#include "PlanBuilder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::tile;

/// The Python expression for a value, or nothing if there is none within a few operators.
static std::string describe(Value value, KernelOp kernel, unsigned depth = 0) {
  constexpr unsigned kMaxDepth = 3;
  if (auto argument = dyn_cast<BlockArgument>(value))
    return isa<PlanOp>(argument.getOwner()->getParentOp())
               ? getArgumentName(kernel, argument.getArgNumber())
               : "";
  // A constant that stands alone is shown as a value already.
  if (APInt constant; matchPattern(value, m_ConstantInt(&constant)))
    return depth == 0 ? "" : std::to_string(constant.getSExtValue());

  Operation *op = value.getDefiningOp();
  if (isa<arith::ExtSIOp, arith::ExtUIOp, arith::ExtFOp, arith::TruncFOp, CastOp>(op))
    return describe(op->getOperand(0), kernel, depth);
  if (auto dim = dyn_cast<DimOp>(op)) {
    std::string array = describe(dim.getArray(), kernel);
    return array.empty() ? "" : llvm::formatv("{0}.shape[{1}]", array, dim.getAxis()).str();
  }

  StringRef symbol = llvm::StringSwitch<StringRef>(op->getName().getStringRef())
                         .Case("arith.addi", "+")
                         .Case("arith.subi", "-")
                         .Case("arith.muli", "*")
                         .Case("arith.andi", "&")
                         .Case("tile.div", "//")
                         .Case("tile.mod", "%")
                         .Default("");
  if (symbol.empty() || depth == kMaxDepth)
    return "";
  std::string lhs = describe(op->getOperand(0), kernel, depth + 1);
  std::string rhs = describe(op->getOperand(1), kernel, depth + 1);
  if (lhs.empty() || rhs.empty())
    return "";
  return llvm::formatv(depth == 0 ? "{0} {1} {2}" : "({0} {1} {2})", lhs, symbol, rhs);
}

/// The operator for a predicate of `cmpi` or `cmpf`, or else the predicate's own name.
static StringRef getSymbol(StringRef predicate) {
  return llvm::StringSwitch<StringRef>(predicate)
      .EndsWith("eq", "==")
      .EndsWith("ne", "!=")
      .EndsWith("lt", "<")
      .EndsWith("le", "<=")
      .EndsWith("gt", ">")
      .EndsWith("ge", ">=")
      .Default(predicate);
}

std::vector<runtime::Comparison> tile::findComparisons(const PlanBuilder &builder, Value condition,
                                                       KernelOp kernel) {
  std::vector<runtime::Comparison> comparisons;
  auto add = [&](auto op, StringRef predicate, Type type) {
    comparisons.push_back({describe(op.getLhs(), kernel), describe(op.getRhs(), kernel),
                           getSymbol(predicate).str(), getDType(type), builder.get(op.getLhs()),
                           builder.get(op.getRhs()), builder.get(op.getResult())});
  };

  DenseSet<Value> seen;
  for (SmallVector<Value> pending = {condition}; !pending.empty();) {
    auto result = dyn_cast<OpResult>(pending.pop_back_val());
    if (!result || !seen.insert(result).second)
      continue;
    Operation *op = result.getOwner();
    if (auto integers = dyn_cast<arith::CmpIOp>(op)) {
      StringRef predicate = stringifyCmpIPredicate(integers.getPredicate());
      Type type = integers.getLhs().getType();
      if (predicate.starts_with("u"))
        type =
            IntegerType::get(op->getContext(), type.getIntOrFloatBitWidth(), IntegerType::Unsigned);
      add(integers, predicate, type);
    } else if (auto floats = dyn_cast<arith::CmpFOp>(op)) {
      add(floats, stringifyCmpFPredicate(floats.getPredicate()), floats.getLhs().getType());
    } else if (auto branch = dyn_cast<scf::IfOp>(op)) {
      unsigned number = result.getResultNumber();
      pending.append({branch.elseYield().getOperand(number), branch.thenYield().getOperand(number),
                      branch.getCondition()});
    } else if (isa<arith::AndIOp, arith::OrIOp, arith::XOrIOp, arith::SelectOp>(op)) {
      llvm::append_range(pending, llvm::reverse(op->getOperands()));
    }
  }
  return comparisons;
}
