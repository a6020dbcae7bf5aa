// Loads, stores and atomics, as gathers in the storages that their pointers may be in.

#include "Translator.h"

#include "mlir/IR/Matchers.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::tile::triton {

/// Triton's enumerations, as its IR numbers them.
static constexpr int64_t kRelaxed = 1, kSystemScope = 3, kUnsignedMax = 8, kUnsignedMin = 9;

void Translator::addAccesses(Rules &rules) {
  rules["tt.load"] = &Translator::translateLoad;
  rules["tt.store"] = &Translator::translateStore;
  for (StringRef name : {"tt.atomic_rmw", "tt.atomic_cas", "tt.atomic_load", "tt.atomic_store"})
    rules[name] = &Translator::translateAtomic;
}

Place Translator::locate(Value pointer, Value mask) {
  Value exact = mask ? getExact(mask) : Value();
  return {pointer, Pointer::of(get(pointer)),
          exact && matchPattern(exact, m_One()) ? Value() : exact};
}

Value Translator::access(const Place &place, Type element, StringRef verb,
                         function_ref<Value(Value, Value, Value)> make) {
  using arith::CmpIPredicate;
  Value positions = getOffsets(place.pointer), result;
  auto expect = [&](Value mask, Value condition, const std::string &message) {
    Value holds = mask ? b.select(mask, condition, b.constant(1, mask.getType())) : condition;
    AssertOp::create(b, holds, message);
  };
  if (check)
    expect(place.mask, b.compare(CmpIPredicate::eq, place.pointer.drift, 0),
           "in Triton, this address would have overflowed 32 bits");

  ArrayRef<int> all = findArguments(place.source);
  for (int argument : all) {
    Value isOwn = all.size() == 1 ? Value() : isIn(place.pointer, argument);
    Value mask = isOwn && place.mask ? b.apply<arith::AndIOp>(isOwn, place.mask)
                                     : (isOwn ? isOwn : place.mask);
    Type type = ArrayType::get(1, element);
    Value array = argument == kAnywhere ? parameters.get(Role::Memory, 0, type)
                                        : parameters.get(Role::Storage, argument, type);
    if (check && argument != kAnywhere)
      expect(mask,
             b.compare(CmpIPredicate::ult, positions,
                       b.broadcast(DimOp::create(b, array, 0), getShape(positions))),
             llvm::formatv("this {0} outside the storage of '{1}'", verb,
                           parameters.getName(argument)));
    Value own = make(array, positions, mask);
    result = result && own ? b.select(isOwn, own, result) : own;
  }
  return result;
}

Value Translator::load(const Place &place, Type element, Value other) {
  Type type = withElementType(place.pointer.offsets.getType(), element);
  Value tile = access(place, element, "reads", [&](Value array, Value positions, Value mask) {
    return LoadOp::create(b, type, array, positions, ArrayRef{false}, Value(), mask).getResult();
  });
  tile = tile ? tile : b.zeros(type);
  // A fill would also stand for what is outside the storage.
  return other && place.mask ? b.select(place.mask, tile, other) : tile;
}

void Translator::store(const Place &place, Value tile) {
  access(place, getElementTypeOrSelf(tile), "writes",
         [&](Value array, Value positions, Value mask) {
           StoreOp::create(b, tile, array, positions, ArrayRef{false}, mask);
           return Value();
         });
}

Value Translator::update(const Place &place, AtomicKind kind, bool isRelaxed, bool isUnsigned,
                         Value tile, Value expected) {
  Type element = getElementTypeOrSelf(tile);
  if (isUnsigned && (kind == AtomicKind::Max || kind == AtomicKind::Min))
    element = b.getIntegerType(element.getIntOrFloatBitWidth(), /*isSigned=*/false);
  Value old = access(place, element, "updates", [&](Value array, Value positions, Value mask) {
    return AtomicOp::create(b, kind, isRelaxed, tile, array, positions, ArrayRef{false}, expected,
                            mask)
        .getResult();
  });
  return old ? old : b.zeros(tile.getType());
}

LogicalResult Translator::defineLoaded(Operation *op, Value tile) {
  std::optional<Pointee> pointee = Pointee::of(op->getResult(0).getType());
  return pointee ? define(op, makePointer(tile, pointee->element).toItem()) : define(op, tile);
}

LogicalResult Translator::translateLoad(Operation *op) {
  Pointee pointee = *Pointee::of(op->getOperand(0).getType());
  if (!pointee.block.empty()) {
    Value padsWithNan = b.constant(getNumber(op, "padding") == kPadNan ? 1 : 0, b.getI1Type());
    Place place = locateBlock(op);
    return define(
        op, load(place, pointee.element, getPadding(padsWithNan, op->getResult(0).getType())));
  }
  Place place = locate(op->getOperand(0), findOptionalOperand(op, 1));
  Value other = findOptionalOperand(op, 2);
  if (other)
    other = Pointee::of(other.getType()) ? getAddress(other) : getBits(other);
  if (getNumber(op, "isVolatile") == 0 || !op->getParentOfType<scf::WhileOp>())
    return defineLoaded(op, load(place, pointee.element, other));

  if (pointee.element.getIntOrFloatBitWidth() < 32)
    return refuse(op) << "volatile loads of less than 32 bits in a `while` loop";
  // The loop may be waiting for another program's store, which only an atomic is sure to see.
  Type bits = withElementType(place.pointer.offsets.getType(),
                              b.getIntegerType(pointee.element.getIntOrFloatBitWidth()));
  Value tile = b.bitcast(update(place, AtomicKind::Or, /*isRelaxed=*/false, false, b.zeros(bits)),
                         pointee.element);
  return defineLoaded(op, other && place.mask ? b.select(place.mask, tile, other) : tile);
}

LogicalResult Translator::translateStore(Operation *op) {
  Value pointer = op->getOperand(0), value = op->getOperand(1);
  Value tile = Pointee::of(value.getType()) ? getAddress(value) : getBits(value);
  store(Pointee::of(pointer.getType())->block.empty()
            ? locate(pointer, op->getNumOperands() > 2 ? op->getOperand(2) : Value())
            : locateBlock(op),
        tile);
  return success();
}

LogicalResult Translator::translateAtomic(Operation *op) {
  using enum AtomicKind;
  if (getNumber(op, "scope") == kSystemScope)
    return refuse(op) << "atomics whose scope is the whole system";
  bool isRelaxed = getNumber(op, "sem") == kRelaxed;
  Value pointer = op->getOperand(0);
  auto locateUnder = [&](unsigned mask) {
    return locate(pointer, mask < op->getNumOperands() ? op->getOperand(mask) : Value());
  };
  if (is(op, "tt.atomic_cas"))
    return define(op, update(locate(pointer, Value()), CompareExchange, isRelaxed, false,
                             getBits(op->getOperand(2)), getBits(op->getOperand(1))));
  if (is(op, "tt.atomic_load")) {
    Type type = op->getResult(0).getType();
    return define(op, b.bitcast(update(locateUnder(1), Or, isRelaxed, false, b.bits(b.zeros(type))),
                                getElementTypeOrSelf(type)));
  }
  Value tile = getBits(op->getOperand(1));
  if (is(op, "tt.atomic_store")) {
    update(locateUnder(2), Exchange, isRelaxed, false, tile);
    return success();
  }
  constexpr std::array kKinds = {And, Or, Xor, Add, Add, Max, Min, Max, Min, Exchange};
  int64_t number = getNumber(op, "atomic_rmw_op");
  if (number < 1 || number > std::ssize(kKinds))
    return refuse(op) << "such atomic";
  return define(op, update(locateUnder(2), kKinds[number - 1], isRelaxed,
                           number == kUnsignedMax || number == kUnsignedMin, tile));
}

} // namespace mlir::tile::triton
