// Reads Triton's IR, whose ops and types MLIR here knows only by name.

#include "Ttir.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::tile::triton {

Attribute findAttribute(Operation *op, StringRef name) {
  auto properties = dyn_cast_or_null<DictionaryAttr>(op->getPropertiesAsAttribute());
  Attribute found = properties ? properties.get(name) : Attribute();
  return found ? found : op->getDiscardableAttr(name);
}

int64_t getNumber(Operation *op, StringRef name, int64_t otherwise) {
  auto number = dyn_cast_or_null<IntegerAttr>(findAttribute(op, name));
  return number ? number.getValue().getSExtValue() : otherwise;
}

StringRef getText(Operation *op, StringRef name) {
  auto text = dyn_cast_or_null<StringAttr>(findAttribute(op, name));
  return text ? text.getValue() : "";
}

SmallVector<int64_t> getNumbers(Operation *op, StringRef name) {
  auto numbers = dyn_cast_or_null<DenseI32ArrayAttr>(findAttribute(op, name));
  return numbers ? llvm::to_vector_of<int64_t>(numbers.asArrayRef()) : SmallVector<int64_t>();
}

Value findOptionalOperand(Operation *op, unsigned segment) {
  SmallVector<int64_t> sizes = getNumbers(op, "operandSegmentSizes");
  if (segment >= sizes.size() || sizes[segment] == 0)
    return {};
  return op->getOperand(llvm::sum_of(ArrayRef(sizes).take_front(segment), int64_t{0}));
}

std::optional<Pointee> Pointee::of(Type type) {
  auto opaque = dyn_cast<OpaqueType>(getElementTypeOrSelf(type));
  if (!opaque || opaque.getDialectNamespace() != "tt")
    return std::nullopt;
  auto [kind, rest] = opaque.getTypeData().split('<');
  // An address space or a layout may follow. Later releases leave `tensor` out of a descriptor.
  std::string text = rest.drop_back().split(',').first.str();
  if (kind == "tensordesc" && !rest.starts_with("tensor<"))
    text = "tensor<" + text + ">";
  else if (kind != "tensordesc" && kind != "ptr")
    return std::nullopt;
  MLIRContext *context = type.getContext();
  Type inner = rest.starts_with("!") ? IntegerType::get(context, 64) : parseType(text, context);
  Type element = inner ? getElementTypeOrSelf(inner) : Type();
  if (!element || !element.isIntOrFloat())
    return std::nullopt;

  Pointee pointee{element, {}, element.isUnsignedInteger()};
  if (element.isInteger())
    pointee.element = IntegerType::get(context, std::max(element.getIntOrFloatBitWidth(), 8U));
  if (auto tile = dyn_cast<RankedTensorType>(inner))
    pointee.block.assign(tile.getShape());
  return pointee;
}

Value createOp(ImplicitLocOpBuilder &builder, StringRef name, ValueRange operands, Type type) {
  return builder.OpBuilder::create(OperationState(builder.getLoc(), name, operands, type))
      ->getResult(0);
}

InFlightDiagnostic refuse(Operation *op) { return emitError(op->getLoc(), "Tilewright has no "); }

} // namespace mlir::tile::triton
