// Splits values into host scalars, and moves bits between scalars.

#include "Host/Scalars.h"

#include <numeric>

namespace mlir::tile::sim {

using namespace llvm;

static unsigned getBits(Type *type) { return type->getScalarSizeInBits(); }

ScalarTypes ScalarBuilder::getScalarTypes(Type *type) {
  if (type->isPointerTy())
    return {getInt64Ty()};
  if (type->is16bitFPTy())
    return {getInt16Ty()};
  if (type->isIntegerTy() || type->isFloatingPointTy())
    return {type};
  uint64_t repeats = 1;
  if (auto *vector = dyn_cast<FixedVectorType>(type))
    repeats = vector->getNumElements();
  else if (type->isArrayTy())
    repeats = type->getArrayNumElements();
  ScalarTypes types;
  for (uint64_t i = 0; i < repeats; ++i)
    for (Type *element : type->subtypes())
      append_range(types, getScalarTypes(element));
  return types;
}

ScalarTypes ScalarBuilder::getPackedTypes(Type *type) {
  ScalarTypes types;
  if (type->isStructTy()) {
    for (Type *element : type->subtypes())
      append_range(types, getPackedTypes(element));
    return types;
  }
  types = getScalarTypes(type);
  if (!type->isVectorTy() || getBits(types[0]) >= 32)
    return types;
  unsigned bits = types.size() * getBits(types[0]), word = std::gcd(bits, 32);
  return ScalarTypes(bits / word, getIntNTy(word));
}

Value *ScalarBuilder::toInteger(Value *scalar, unsigned bits) {
  return CreateZExtOrTrunc(CreateBitCast(scalar, getIntNTy(getBits(scalar->getType()))),
                           getIntNTy(bits));
}

Value *ScalarBuilder::fromInteger(Value *integer, Type *type) {
  return CreateBitCast(CreateZExtOrTrunc(integer, getIntNTy(getBits(type))), type);
}

Value *ScalarBuilder::extract(Value *scalar, unsigned offset, Type *type) {
  Value *integer = toInteger(scalar, getBits(scalar->getType()));
  Value *piece = fromInteger(offset ? CreateLShr(integer, offset) : integer, type);
  if (isa<Instruction>(piece))
    origins[piece] = {scalar, offset};
  return piece;
}

Value *ScalarBuilder::concatenate(ArrayRef<Value *> pieces, Type *type) {
  unsigned bits = getBits(type), step = getBits(pieces[0]->getType());
  Value *source = origins.lookup(pieces[0]).first;
  bool isWhole = source && getBits(source->getType()) == bits && pieces.size() * step == bits;
  for (auto [index, piece] : enumerate(pieces))
    isWhole &= origins.lookup(piece) == std::pair(source, unsigned(index * step));
  if (isWhole)
    return CreateBitCast(source, type);

  Value *integer = toInteger(pieces[0], bits);
  for (size_t index = 1; index < pieces.size(); ++index)
    integer = CreateOr(integer, CreateShl(toInteger(pieces[index], bits), index * step));
  return CreateBitCast(integer, type);
}

Scalars ScalarBuilder::regroup(ArrayRef<Value *> scalars, ArrayRef<Type *> types) {
  Scalars results;
  unsigned offset = 0;
  for (Type *type : types) {
    unsigned from = getBits(scalars[0]->getType()), to = getBits(type);
    if (from == to) {
      results.push_back(CreateBitCast(scalars.consume_front(), type));
    } else if (from < to) {
      results.push_back(concatenate(scalars.take_front(to / from), type));
      scalars = scalars.drop_front(to / from);
    } else {
      results.push_back(extract(scalars[0], offset, type));
      offset = (offset + to) % from;
      if (offset == 0)
        scalars = scalars.drop_front();
    }
  }
  return results;
}

Value *ScalarBuilder::widen(Value *scalar, Type *type) {
  if (type->isHalfTy())
    return callHost(Model(widenHalf).function, getFloatTy(), scalar);
  if (type->isBFloatTy())
    return CreateBitCast(CreateShl(toInteger(scalar, 32), 16), getFloatTy());
  return scalar;
}

Value *ScalarBuilder::narrow(Value *number, Type *type) {
  if (!type->is16bitFPTy())
    return CreateFPCast(number, type);
  return callHost(Model(type->isHalfTy() ? narrowToHalf : narrowToBFloat).function, getInt16Ty(),
                  CreateFPCast(number, getDoubleTy()));
}

Value *ScalarBuilder::select(Value *condition, Value *ifTrue, Value *ifFalse) {
  // The fast selector has no select of booleans.
  if (ifTrue->getType()->isIntegerTy(1))
    return CreateXor(ifFalse, CreateAnd(condition, CreateXor(ifTrue, ifFalse)));
  return CreateSelect(condition, ifTrue, ifFalse);
}

Value *ScalarBuilder::getAddress(uintptr_t address) {
  return CreateIntToPtr(getInt64(address), getPtrTy());
}

Value *ScalarBuilder::callHost(uintptr_t function, Type *result, ArrayRef<Value *> arguments) {
  auto isNarrow = [](Type *type) { return type->isIntegerTy() && getBits(type) < 32; };
  SmallVector<Value *> values;
  SmallVector<Type *> types;
  for (Value *argument : arguments) {
    values.push_back(isNarrow(argument->getType()) ? toInteger(argument, 32) : argument);
    types.push_back(values.back()->getType());
  }
  auto *type = FunctionType::get(isNarrow(result) ? getInt32Ty() : result, types, false);
  Value *call = CreateCall(type, getAddress(function), values);
  return isNarrow(result) ? CreateTrunc(call, result) : call;
}

} // namespace mlir::tile::sim
