// A terse builder for arithmetic on one thread's scalars.

#include "tile/Dialect/Simt/Transforms/ScalarBuilder.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"

namespace mlir::tile::simt {

Value ScalarBuilder::integer(Type type, int64_t value) {
  APInt bits = APInt(64, value).sextOrTrunc(type.getIntOrFloatBitWidth());
  return arith::ConstantOp::create(*this, getIntegerAttr(type, bits));
}

Value ScalarBuilder::real(Type type, double value) {
  return arith::ConstantOp::create(*this, getFloatAttr(type, value));
}

Value ScalarBuilder::compare(arith::CmpIPredicate predicate, Value lhs, int64_t rhs) {
  return createOrFold<arith::CmpIOp>(predicate, lhs, integer(lhs.getType(), rhs));
}

Value ScalarBuilder::compare(arith::CmpFPredicate predicate, Value lhs, double rhs) {
  return createOrFold<arith::CmpFOp>(predicate, lhs, real(lhs.getType(), rhs));
}

Value ScalarBuilder::select(Value condition, Value a, Value b) {
  return createOrFold<arith::SelectOp>(condition, a, b);
}

Value ScalarBuilder::resize(Value value, Type type) {
  if (value.getType() == type)
    return value;
  if (value.getType().getIntOrFloatBitWidth() < type.getIntOrFloatBitWidth())
    return createOrFold<arith::ExtUIOp>(type, value);
  return createOrFold<arith::TruncIOp>(type, value);
}

Value ScalarBuilder::bitcast(Value value, Type type) {
  return value.getType() == type ? value : createOrFold<arith::BitcastOp>(type, value);
}

Value ScalarBuilder::bits(Value value) {
  return bitcast(value, getIntegerType(value.getType().getIntOrFloatBitWidth()));
}

Value ScalarBuilder::join(ValueRange elements) {
  auto type = VectorType::get(llvm::size(elements), elements.front().getType());
  Value vector = LLVM::PoisonOp::create(*this, type);
  for (auto [index, element] : llvm::enumerate(elements))
    vector = LLVM::InsertElementOp::create(*this, vector, element, i32(index));
  return vector;
}

Value ScalarBuilder::joinBytes(Value low, Value high) {
  return LLVM::BitcastOp::create(*this, getI32Type(),
                                 join({resize(low, getI16Type()), resize(high, getI16Type())}));
}

Values ScalarBuilder::split(Value vector) {
  Values elements;
  for (int64_t index : llvm::seq(cast<VectorType>(vector.getType()).getNumElements()))
    elements.push_back(LLVM::ExtractElementOp::create(*this, vector, i32(index)));
  return elements;
}

Value ScalarBuilder::intrinsic(StringRef name, Type result, ValueRange operands) {
  return LLVM::CallIntrinsicOp::create(*this, result, getStringAttr(name), operands).getResult(0);
}

Values ScalarBuilder::choose(Value condition, TypeRange types, function_ref<Values()> then,
                             function_ref<Values()> otherwise) {
  auto branch = scf::IfOp::create(*this, types, condition, /*addThenBlock=*/true,
                                  /*addElseBlock=*/true);
  InsertionGuard guard(*this);
  setInsertionPointToStart(branch.thenBlock());
  scf::YieldOp::create(*this, then());
  setInsertionPointToStart(branch.elseBlock());
  scf::YieldOp::create(*this, otherwise());
  return branch.getResults();
}

std::optional<uint64_t> getConstant(Value value) {
  APInt constant;
  return matchPattern(value, m_ConstantInt(&constant)) ? constant.tryZExtValue() : std::nullopt;
}

void replace(Operation *op, ValueRange values) {
  op->replaceAllUsesWith(values);
  op->erase();
}

} // namespace mlir::tile::simt
