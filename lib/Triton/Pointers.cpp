// Pointers: the storages that they may be in, and their arithmetic.

#include "Translator.h"

#include "mlir/IR/Matchers.h"
#include "tile/Analysis/Junction.h"

namespace mlir::tile::triton {

void Translator::addPointers(Rules &rules) {
  rules["tt.addptr"] = &Translator::translateAddition;
  rules["tt.bitcast"] = rules["arith.bitcast"] = &Translator::translateBitcast;
  rules["tt.int_to_ptr"] = &Translator::translateFromInteger;
  rules["tt.ptr_to_int"] = &Translator::translateToInteger;
}

static int64_t getPointeeBytes(Value pointer) {
  return getElementBytes(Pointee::of(pointer.getType())->element);
}

ArrayRef<int> Translator::findArguments(Value pointer) {
  SmallVector<int, 1> found;
  SetVector<Value> sources;
  sources.insert(pointer);
  for (size_t next = 0; next < sources.size(); ++next) {
    Value source = sources[next];
    Operation *op = getOwningOp(source);
    if (auto known = arguments.find(source); known != arguments.end())
      found.append(known->second);
    else if (op == function)
      found.push_back(static_cast<int>(cast<BlockArgument>(source).getArgNumber()));
    else if (is(op, "tt.int_to_ptr") || is(op, "tt.load"))
      found.push_back(kAnywhere);
    else
      for (Value input : getInputs(source))
        if (isa<OpaqueType>(getElementTypeOrSelf(input)))
          sources.insert(input);
  }
  llvm::sort(found);
  found.erase(llvm::unique(found), found.end());
  return arguments[pointer] = found;
}

Pointer Translator::makePointer(int argument, Value start) {
  Value zero = b.constant(0);
  return {b.constant(argument, b.getI32Type()), zero, zero, zero, start};
}

Pointer Translator::makePointer(Value address, Type element) {
  emitRemark(b.getLoc(), "a pointer that is made from an integer has no bounds");
  Value position = b.apply<ShrOp>(b.apply<arith::SubIOp>(address, kLeastAddress),
                                  llvm::Log2_64(getElementBytes(element)));
  Shape shape = getShape(address);
  Pointer pointer = makePointer(kAnywhere, shape.empty() ? position : b.constant(0));
  pointer.excess = b.apply<arith::AndIOp>(address, getElementBytes(element) - 1);
  if (shape.empty())
    return pointer;
  return {b.broadcast(pointer.argument, shape), position, b.broadcast(pointer.drift, shape),
          pointer.excess, pointer.start};
}

Value Translator::getOffsets(const Pointer &pointer) {
  return b.add(b.broadcast(pointer.start, getShape(pointer.offsets)), pointer.offsets);
}

Value Translator::isIn(const Pointer &pointer, int argument) {
  return b.compare(arith::CmpIPredicate::eq, pointer.argument, argument);
}

Value Translator::getAddress(Value pointer) {
  Pointer own = Pointer::of(get(pointer));
  Shape shape = getShape(own.offsets);
  Value base = b.broadcast(b.constant(kLeastAddress), shape);
  ArrayRef<int> all = findArguments(pointer);
  for (int argument : all) {
    if (argument == kAnywhere)
      continue;
    Value address = b.broadcast(parameters.get(Role::Address, argument, b.getI64Type()), shape);
    base = all.size() == 1 ? address : b.select(isIn(own, argument), address, base);
  }
  return b.add(b.add(base, own.excess),
               b.apply<arith::MulIOp>(getOffsets(own), getPointeeBytes(pointer)));
}

LogicalResult Translator::translateAddition(Operation *op) {
  Pointer pointer = Pointer::of(get(op->getOperand(0)));
  Value bits = b.toWidth(getBits(op->getOperand(1)), 64, true);
  Value distance = b.toWidth(getExact(op->getOperand(1)), 64, true);
  if (Value uniform = findUniform(b, distance))
    pointer.start = b.add(pointer.start, uniform);
  else
    pointer.offsets = b.add(pointer.offsets, distance);
  if (check)
    pointer.drift = b.add(pointer.drift, b.sub(bits, distance));
  return define(op, pointer.toItem());
}

LogicalResult Translator::translateBitcast(Operation *op) {
  Value source = op->getOperand(0), result = op->getResult(0);
  if (source.getType() == result.getType())
    return define(op, get(source));
  if (!Pointee::of(source.getType()))
    return define(op, b.bitcast(getBits(source), getElementTypeOrSelf(result)));
  Pointer pointer = Pointer::of(get(source));
  int64_t from = getPointeeBytes(source), to = getPointeeBytes(result);
  if (from >= to) {
    pointer.start = b.apply<arith::MulIOp>(pointer.start, from / to);
    pointer.offsets = b.apply<arith::MulIOp>(pointer.offsets, from / to);
    if (from > to && !matchPattern(pointer.excess, m_Zero())) {
      pointer.offsets = b.add(pointer.offsets, b.apply<ShrOp>(pointer.excess, llvm::Log2_64(to)));
      pointer.excess = b.apply<arith::AndIOp>(pointer.excess, to - 1);
    }
    return define(op, pointer.toItem());
  }
  Value offsets = getOffsets(pointer);
  pointer.excess =
      b.add(pointer.excess,
            b.apply<arith::MulIOp>(b.apply<arith::AndIOp>(offsets, (to / from) - 1), from));
  pointer.offsets = b.apply<ShrOp>(offsets, llvm::Log2_64(to / from));
  pointer.start = b.constant(0);
  if (getShape(source).empty())
    std::swap(pointer.start, pointer.offsets);
  return define(op, pointer.toItem());
}

LogicalResult Translator::translateFromInteger(Operation *op) {
  Type element = Pointee::of(op->getResult(0).getType())->element;
  return define(op, makePointer(getExact(op->getOperand(0)), element).toItem());
}

LogicalResult Translator::translateToInteger(Operation *op) {
  return define(op, getAddress(op->getOperand(0)));
}

} // namespace mlir::tile::triton
