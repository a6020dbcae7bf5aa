// Block pointers and tensor descriptors, as tiles of plain pointers under masks. They then have the
// same bounds as any other, and `--tile-recover-matrices` finds their shape again.

#include "Translator.h"

#include "tile/Layout/SharedTransfer.h"

namespace mlir::tile::triton {

void Translator::addWindows(Rules &rules) {
  rules["tt.make_tensor_ptr"] = rules["tt.make_tensor_descriptor"] = &Translator::translateWindow;
  rules["tt.advance"] = &Translator::translateAdvance;
  for (StringRef name : {"tt.descriptor_load", "tt.descriptor_store", "tt.descriptor_reduce",
                         "tt.descriptor_gather", "tt.descriptor_scatter"})
    rules[name] = &Translator::translateDescriptorAccess;
}

Window Window::of(const Item &item) {
  ArrayRef<Value> sizes = ArrayRef(item.scalars).drop_front().drop_back();
  size_t rank = sizes.size() / 3;
  return {Pointer::of(item), SmallVector<Value>(sizes.take_front(rank)),
          SmallVector<Value>(sizes.slice(rank, rank)), SmallVector<Value>(sizes.take_back(rank)),
          item.scalars.back()};
}

Item Window::toItem() const {
  Item item = base.toItem();
  llvm::append_range(item.scalars, llvm::concat<const Value>(shape, strides, starts));
  item.scalars.push_back(padsWithNan);
  return item;
}

/// Its extents and its strides are the arguments that follow it.
LogicalResult Translator::defineDescriptor(BlockArgument argument) {
  Pointee pointee = *Pointee::of(argument.getType());
  unsigned number = argument.getArgNumber();
  size_t rank = pointee.block.size();
  ValueRange sizes =
      argument.getOwner()->getArguments().drop_front(number + 1).take_front(2 * rank);
  if (sizes.size() != 2 * rank || !llvm::all_of(sizes.getTypes(), llvm::IsaPred<IntegerType>))
    return refuse(function) << "tensor descriptors without extents and strides";

  Window window{
      makePointer(static_cast<int>(number), parameters.get(Role::Origin, number, b.getI64Type()))};
  for (auto [extent, stride] : llvm::zip_equal(sizes.take_front(rank), sizes.take_back(rank))) {
    window.shape.push_back(getExact(extent));
    window.strides.push_back(getExact(stride));
    window.starts.push_back(b.constant(0));
    parameters.expectMultiple(
        getBits(stride),
        stride == sizes.back() ? 1 : kMaxVectorBytes / getElementBytes(pointee.element));
  }
  // Triton refuses any other.
  window.strides.back() = b.constant(1);
  window.padsWithNan = parameters.get(Role::Padding, number, b.getI1Type());
  if (parameters.isRegular(number))
    window.padsWithNan = b.zeros(b.getI1Type());
  items[argument] = window.toItem();
  return success();
}

LogicalResult Translator::translateWindow(Operation *op) {
  size_t rank = Pointee::of(op->getResult(0).getType())->block.size();
  SmallVector<Value> sizes = llvm::map_to_vector(op->getOperands().drop_front(),
                                                 [&](Value size) { return getExact(size); });
  sizes.resize(3 * rank, b.constant(0));
  Item item = get(op->getOperand(0));
  llvm::append_range(item.scalars, sizes);
  item.scalars.push_back(b.constant(getNumber(op, "padding") == kPadNan ? 1 : 0, b.getI1Type()));
  return define(op, item);
}

LogicalResult Translator::translateAdvance(Operation *op) {
  Window window = Window::of(get(op->getOperand(0)));
  for (auto [start, step] : llvm::zip_equal(window.starts, op->getOperands().drop_front()))
    start = b.add(start, getExact(step));
  return define(op, window.toItem());
}

Place Translator::locate(Value source, ArrayRef<Value> positions, ArrayRef<int64_t> checkedAxes) {
  using arith::CmpIPredicate;
  Window window = Window::of(get(source));
  Shape shape = llvm::map_to_vector(positions, [](Value own) { return getShape(own).front(); });
  Place place{source,
              {b.broadcast(window.base.argument, shape), b.broadcast(window.base.offsets, shape),
               b.broadcast(window.base.drift, shape), b.broadcast(window.base.excess, shape),
               window.base.start}};
  for (auto [axis, own] : llvm::enumerate(positions)) {
    auto spread = [&](Value vector) {
      return b.broadcast(b.reshape(vector, withExtent(Shape(shape.size(), 1), axis, shape[axis])),
                         shape);
    };
    Value stride = b.broadcast(window.strides[axis], shape[axis]);
    place.pointer.offsets = b.add(place.pointer.offsets, spread(b.mul(own, stride)));
    if (!llvm::is_contained(checkedAxes, axis))
      continue;
    Value isInside = spread(b.apply<arith::AndIOp>(
        b.compare(CmpIPredicate::sge, own, 0),
        b.compare(CmpIPredicate::slt, own, b.broadcast(window.shape[axis], shape[axis]))));
    place.mask = place.mask ? b.apply<arith::AndIOp>(place.mask, isInside) : isInside;
  }
  return place;
}

static Value createSpan(TileBuilder &b, Value start, int64_t size) {
  return b.add(b.broadcast(start, size), b.coordinates(size, 0));
}

Place Translator::locateBlock(Operation *op) {
  Value source = op->getOperand(0);
  Pointee pointee = *Pointee::of(source.getType());
  SmallVector<Value> positions = Window::of(get(source)).starts;
  for (auto [position, size] : llvm::zip_equal(positions, pointee.block))
    position = createSpan(b, position, size);
  return locate(source, positions, getNumbers(op, "boundaryCheck"));
}

Value Translator::getPadding(Value padsWithNan, Type tile) {
  if (!isa<FloatType>(getElementTypeOrSelf(tile)))
    return {};
  return b.select(padsWithNan, b.real(NAN, tile), b.real(0, tile));
}

LogicalResult Translator::translateDescriptorAccess(Operation *op) {
  Value source = op->getOperand(0), tile;
  Pointee pointee = *Pointee::of(source.getType());
  ValueRange starts = op->getOperands().drop_front();
  if (is(op, "tt.descriptor_scatter")) {
    tile = starts.back();
    starts = starts.drop_back();
  } else if (op->getNumResults() == 0) {
    tile = starts.front();
    starts = starts.drop_front();
  }
  SmallVector<Value> positions;
  for (auto [start, size] : llvm::zip_equal(starts, pointee.block))
    positions.push_back(isa<TensorType>(start.getType()) ? getExact(start)
                                                         : createSpan(b, getExact(start), size));
  Place place = locate(source, positions, llvm::to_vector(llvm::seq<int64_t>(positions.size())));
  if (!tile)
    return define(
        op, load(place, pointee.element,
                 getPadding(Window::of(get(source)).padsWithNan, op->getResult(0).getType())));
  if (!is(op, "tt.descriptor_reduce")) {
    store(place, getBits(tile));
    return success();
  }
  using enum AtomicKind;
  constexpr std::array<std::optional<AtomicKind>, 9> kKinds = {
      {{}, Add, Min, Max, {}, {}, And, Or, Xor}};
  auto number = static_cast<size_t>(getNumber(op, "kind"));
  std::optional<AtomicKind> kind = number < kKinds.size() ? kKinds[number] : std::nullopt;
  if (!kind)
    return refuse(op) << "such reduction into memory";
  update(place, *kind, /*isRelaxed=*/true, pointee.isUnsigned, getBits(tile));
  return success();
}

} // namespace mlir::tile::triton
