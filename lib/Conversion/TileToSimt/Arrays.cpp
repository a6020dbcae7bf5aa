// Lowers the ops that make arrays, or ask about them.

#include "Addressing.h"
#include "Patterns.h"
#include "tile/Dialect/Tile/IR/Annotations.h"
#include "tile/Dialect/Tile/IR/LaunchOps.h"
#include "tile/Dialect/Tile/IR/TileOps.h"

using namespace mlir;
using namespace mlir::tile;

using arith::CmpIPredicate;

static Replacements lowerDim(DimOp op, Operands<DimOp> in, Emitter & /*e*/) {
  return {{ArrayParts(in.getArray()).extents[op.getAxis()]}};
}

static Replacements lowerStride(StrideOp op, Operands<StrideOp> in, Emitter & /*e*/) {
  return {{ArrayParts(in.getArray()).strides[op.getAxis()]}};
}

static void emptyUnless(Emitter &e, Value condition, ArrayParts &array) {
  for (Value &extent : array.extents)
    extent = e.select(condition, extent, e.i64(0));
}

static Replacements lowerView(ViewOp op, Operands<ViewOp> in, Emitter &e) {
  ArrayParts parent(in.getArray());
  ArrayParts view(parent.base);
  ArrayRef<ValueRange> bounds = in.getBounds();
  Value offset = e.i64(0);
  Value inRange = e.boolean(true);
  for (auto [axis, extent, stride] : llvm::enumerate(parent.extents, parent.strides)) {
    Value length = extent;
    if (axis < op.getSlices().size()) {
      Value start = bounds.consume_front().front();
      if (!op.getSlices()[axis]) {
        inRange = e.both(inRange, e.compare(CmpIPredicate::ult, start, extent));
        offset = e.add(offset, e.mul(start, stride));
        continue;
      }
      start = e.min(e.max(start, e.i64(0)), extent);
      length = e.sub(e.min(e.max(bounds.consume_front().front(), start), extent), start);
      offset = e.add(offset, e.mul(start, stride));
    }
    view.extents.push_back(length);
    view.strides.push_back(stride);
  }
  view.base = e.advance(view.base, offset, getElementBytes(op.getType()));
  emptyUnless(e, inRange, view);
  return {view.getValues()};
}

static Replacements lowerMatrix(MatrixOp op, Operands<MatrixOp> in, Emitter &e) {
  Value base =
      e.advance(in.getArray().front(), in.getOffset().front(), getElementBytes(op.getType()));
  return {{base, in.getRows().front(), in.getColumns().front(), in.getPitch().front(), e.i64(1)}};
}

static Replacements lowerPick(PickOp /*op*/, Operands<PickOp> in, Emitter &e) {
  Value index = in.getIndex().front();
  SmallVector<Value> values(in.getArrays().front());
  for (auto [number, array] : llvm::enumerate(in.getArrays().drop_front())) {
    Value isThis = e.compare(CmpIPredicate::eq, index, static_cast<int64_t>(number) + 1);
    for (auto [value, part] : llvm::zip(values, array))
      value = e.select(isThis, part, value);
  }
  ArrayParts picked(values);
  emptyUnless(e, e.compare(CmpIPredicate::ult, index, std::ssize(in.getArrays())), picked);
  return {picked.getValues()};
}

static Replacements lowerShared(SharedOp op, Operands<SharedOp> /*in*/, Emitter &e) {
  ArrayParts buffer(e.sharedAddress(op->getAttrOfType<IntegerAttr>(kSharedOffsetAttr).getInt()));
  ArrayRef<int64_t> shape = op.getType().getShape();
  for (auto [axis, extent] : llvm::enumerate(shape)) {
    buffer.extents.push_back(e.i64(extent));
    buffer.strides.push_back(e.i64(ShapedType::getNumElements(shape.drop_front(axis + 1))));
  }
  return {buffer.getValues()};
}

void tile::addArrayLowerings(Lowerings &lowerings) {
  lowerings.add(lowerDim);
  lowerings.add(lowerStride);
  lowerings.add(lowerView);
  lowerings.add(lowerMatrix);
  lowerings.add(lowerPick);
  lowerings.add(lowerShared);
}
