// Integer arithmetic. Signed arithmetic has an exact form; that on bits or unsigned numbers does
// not.

#include "Translator.h"

#include "tile/Analysis/Bounds.h"

namespace mlir::tile::triton {

void Translator::addIntegers(Rules &rules) {
  for (StringRef name : {"arith.addi", "arith.subi", "arith.muli", "arith.divsi", "arith.remsi",
                         "arith.minsi", "arith.maxsi", "math.absi"})
    rules[name] = &Translator::translateSigned;
  rules["arith.andi"] = rules["arith.ori"] = rules["arith.xori"] = &Translator::translateLogic;
  rules["arith.shli"] = rules["arith.shrsi"] = rules["arith.shrui"] = &Translator::translateShift;
  rules["arith.divui"] = rules["arith.remui"] = &Translator::translateUnsignedDivision;
  rules["arith.extsi"] = rules["arith.extui"] = &Translator::translateExtension;
  rules["arith.cmpi"] = &Translator::translateComparison;
  rules["tt.mulhiui"] = &Translator::translateHighProduct;
  rules["tt.make_range"] = &Translator::translateRange;
}

/// The same op on other operands, without the flags that would make an overflow undefined.
static Value repeat(TileBuilder &b, Operation *op, ValueRange operands) {
  return b
      .OpBuilder::create(
          OperationState(b.getLoc(), op->getName(), operands, operands.front().getType()))
      ->getResult(0);
}

LogicalResult Translator::translateSigned(Operation *op) {
  Item item = makeItem(repeat(b, op, getBits(op->getOperands())));
  if (getIntegerWidth(op->getResult(0).getType()) >= 32 && !hashes.wraps(op))
    item.tiles.back() = repeat(
        b, op, llvm::map_to_vector(op->getOperands(), [&](Value own) { return getExact(own); }));
  return define(op, item);
}

LogicalResult Translator::translateLogic(Operation *op) {
  if (getIntegerWidth(op->getResult(0).getType()) != 1)
    return copy(op);
  return define(op, rearrange(op->getOperands(),
                              [&](ArrayRef<Value> operands) { return repeat(b, op, operands); }));
}

LogicalResult Translator::translateComparison(Operation *op) {
  using enum arith::CmpIPredicate;
  auto source = cast<arith::CmpIOp>(op);
  Value bits = b.compare(source.getPredicate(), getBits(source.getLhs()), getBits(source.getRhs()));
  if (getIntegerWidth(source.getLhs().getType()) < 32 || hashes.wraps(op) ||
      llvm::is_contained({ult, ule, ugt, uge}, source.getPredicate()))
    return define(op, bits);
  Value exact =
      b.compare(source.getPredicate(), getExact(source.getLhs()), getExact(source.getRhs()));
  comparisons.emplace_back(bits, exact);
  return define(op, Item{{bits, exact}});
}

LogicalResult Translator::translateExtension(Operation *op) {
  Value source = op->getOperand(0);
  unsigned from = getIntegerWidth(source.getType());
  unsigned to = getIntegerWidth(op->getResult(0).getType());
  bool isSigned = isa<arith::ExtSIOp>(op);
  Item item = makeItem(b.toWidth(getBits(source), to, isSigned));
  if (to >= 32 && (from == 1 || isSigned) && !hashes.wraps(op))
    item.tiles.back() = b.toWidth(getExact(source), 64, isSigned);
  return define(op, item);
}

/// Makes an op of ours, which is defined for every input, on integers of any width.
template <typename Op>
static Value applyTotal(TileBuilder &b, ArrayRef<Value> operands, bool isSigned) {
  unsigned bits = getIntegerWidth(operands[0].getType()), wide = std::max(bits, 32U);
  Value lhs = b.toWidth(operands[0], wide, isSigned), rhs = b.toWidth(operands[1], wide, false);
  return b.toWidth(b.createOrFold<Op>(lhs, rhs, !isSigned), bits, isSigned);
}

LogicalResult Translator::translateShift(Operation *op) {
  SmallVector<Value> operands = getBits(op->getOperands());
  return define(op, isa<arith::ShLIOp>(op)
                        ? applyTotal<ShlOp>(b, operands, true)
                        : applyTotal<ShrOp>(b, operands, isa<arith::ShRSIOp>(op)));
}

LogicalResult Translator::translateUnsignedDivision(Operation *op) {
  SmallVector<Value> operands = getBits(op->getOperands());
  return define(op, isa<arith::DivUIOp>(op) ? applyTotal<DivOp>(b, operands, false)
                                            : applyTotal<ModOp>(b, operands, false));
}

LogicalResult Translator::translateHighProduct(Operation *op) {
  return define(
      op, arith::MulUIExtendedOp::create(b, getBits(op->getOperand(0)), getBits(op->getOperand(1)))
              .getHigh());
}

LogicalResult Translator::translateRange(Operation *op) {
  Item item;
  for (Type element : {b.getI32Type(), b.getI64Type()})
    item.tiles.push_back(b.apply<arith::AddIOp>(
        IotaOp::create(b, withElementType(op->getResult(0).getType(), element)),
        getNumber(op, "start")));
  return define(op, item);
}

} // namespace mlir::tile::triton
