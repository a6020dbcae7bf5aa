// Builds integer arithmetic on scalars and tiles, folding as it goes.

#include "tile/Dialect/Tile/Transforms/IntegerBuilder.h"

#include "mlir/IR/Matchers.h"
#include "tile/Dialect/Tile/IR/LaunchOps.h"
#include "tile/Dialect/Tile/IR/TileOps.h"

namespace mlir::tile {

Value IntegerBuilder::constant(int64_t value, Type type) {
  Type element = getElementTypeOrSelf(type);
  APInt bits = APInt(64, value, /*isSigned=*/true).sextOrTrunc(element.getIntOrFloatBitWidth());
  TypedAttr attribute = getIntegerAttr(element, bits);
  if (auto shaped = dyn_cast<ShapedType>(type))
    attribute = DenseElementsAttr::get(shaped, attribute);
  return arith::ConstantOp::create(*this, attribute);
}

Value IntegerBuilder::resize(Value value, Type type) {
  unsigned from = getElementTypeOrSelf(value).getIntOrFloatBitWidth();
  unsigned to = getElementTypeOrSelf(type).getIntOrFloatBitWidth();
  if (from == to)
    return value;
  if (from > to)
    return createOrFold<arith::TruncIOp>(type, value);
  return createOrFold<arith::ExtSIOp>(type, value);
}

Value IntegerBuilder::countPrograms(ValueRange extents) {
  Value zero = constant(0), one = constant(1);
  if (extents.empty())
    return one;
  // An empty grid starts from 0, so that its other extents cannot overflow the product.
  Value programs = max(extents.front(), zero);
  if (extents.size() > 2) {
    Value least = extents[2];
    for (Value extent : extents.drop_front(3))
      least = min(least, extent);
    programs = select(compare(arith::CmpIPredicate::sgt, least, zero), programs, zero);
  }
  for (Value extent : extents.drop_front()) {
    Value room = createOrFold<DivOp>(constant(INT64_MAX), max(extent, one), false);
    Value fits = compare(arith::CmpIPredicate::sle, programs, room);
    if (!matchPattern(fits, m_One()))
      RequireOp::create(*this, fits, "the grid has fewer than 2^63 programs");
    programs = mul(programs, max(extent, zero));
  }
  return programs;
}

Divisor IntegerBuilder::prepareDivisor(Value value, unsigned bits) {
  if (matchPattern(value, m_Constant()))
    return {value};
  auto constants = DivisorOp::create(*this, getI64Type(), getI64Type(), value, bits);
  return {value, constants.getMultiplier(), constants.getShift()};
}

std::pair<Value, Value> IntegerBuilder::divide(Value dividend, const Divisor &divisor) {
  Type type = dividend.getType();
  auto spread = [&](Value scalar) {
    scalar = resize(scalar, getElementTypeOrSelf(type));
    return isa<TensorType>(type) ? createOrFold<SplatOp>(type, scalar) : scalar;
  };
  Value value = spread(divisor.value);
  if (!divisor.multiplier)
    return {createOrFold<arith::DivUIOp>(dividend, value),
            createOrFold<arith::RemUIOp>(dividend, value)};
  Value high =
      arith::MulUIExtendedOp::create(*this, dividend, spread(divisor.multiplier)).getHigh();
  Value sum = add(high, dividend);
  Value quotient = arith::ShRUIOp::create(*this, sum, spread(divisor.shift));
  return {quotient, sub(dividend, mul(quotient, value))};
}

} // namespace mlir::tile
