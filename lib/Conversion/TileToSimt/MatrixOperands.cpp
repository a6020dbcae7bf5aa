// How instructions are told of their operands.

#include "MatrixOperands.h"

#include "SharedMemory.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::tile {

simt::OperandKind getKind(const MatrixInstruction &instruction, Type element, bool isUnsigned) {
  using Kind = simt::OperandKind;
  if (instruction.input == MatrixInput::ScaledFp4)
    return Kind::E2M1;
  return llvm::TypeSwitch<Type, Kind>(element)
      .Case([](Float16Type) { return Kind::F16; })
      .Case([](BFloat16Type) { return Kind::BF16; })
      .Case([](Float8E4M3FNType) { return Kind::E4M3; })
      .Case([](Float8E5M2Type) { return Kind::E5M2; })
      .Case([&](Float32Type) {
        return instruction.input == MatrixInput::TF32 ? Kind::TF32 : Kind::F32;
      })
      .Case([](Float64Type) { return Kind::F64; })
      .Default(isUnsigned ? Kind::U8 : Kind::S8);
}

simt::ScaleKind getScaleKind(Type element) {
  return isa<Float8E8M0FNUType>(element) ? simt::ScaleKind::E8M0 : simt::ScaleKind::E4M3;
}

Value packScales(Emitter &e, ValueRange scales) {
  constexpr int64_t kMagnitudes = 0x7F7F7F7F;
  Value word = e.pack(scales);
  if (getScaleKind(scales.front().getType()) == simt::ScaleKind::E8M0)
    return word;
  // The sum carries into the top bit of each byte that is not zero.
  Value magnitudes = e.bitAnd(word, kMagnitudes);
  Value negative = e.bitAnd(e.bitAnd(e.add(magnitudes, kMagnitudes), word), ~kMagnitudes);
  return e.bitOr(magnitudes, e.sub(negative, e.shift(negative, -7)));
}

int64_t getWidth(const MatrixInstruction &instruction, int64_t left) {
  return std::min<int64_t>(instruction.n, llvm::alignTo(left, getWidthStep(instruction, left)));
}

Value getFirstOfWarp(Emitter &e) {
  OpBuilder::InsertionGuard guard(e.builder);
  Region *region = e.builder.getBlock()->getParent();
  e.builder.setInsertionPointToStart(region->getParentOfType<KernelOp>().getBody());
  return e.shuffle(simt::ShuffleMode::Index, e.thread(), e.i32(0));
}

SharedOperand::SharedOperand(Emitter &e, SliceType slice, Value address, Side side,
                             const MatrixInstruction &instruction, const Layout &sums,
                             const LinearMap &threadMap, Value thread)
    : parent(slice.getParent().getValue()),
      swizzle(*Swizzle::match(parent, getElementBytes(slice.getTile()))),
      offsets(getByteOffsets(swizzle.unswizzle(parent), swizzle.elementBytes)),
      transposed(swizzle.axis == side) {
  // The warps of one group share a descriptor.
  LinearMap threadOffsets;
  int64_t extent = instruction.accumulator.getShape()[side];
  for (uint32_t column : threadMap) {
    Point point = {};
    point[side] = sums.getCoordinate(column, side) / extent * extent;
    threadOffsets.append(getOffset(point));
  }
  address = e.advance(address, e.apply(threadOffsets, thread));

  // The instruction's two strides lead to the next panel and to the next eight rows.
  int64_t leading = swizzle.getPanelBytes(parent);
  int64_t stride = 8 * swizzle.rowBytes;
  bool isSwizzled = swizzle.rowBytes > Swizzle::kChunkBytes;
  if (transposed && !isSwizzled)
    std::swap(leading, stride);
  // Along k it stays within a swizzled panel, and the PTX ISA then takes the first to be one chunk.
  if (!transposed && isSwizzled && instruction.usesTensorMemory)
    leading = Swizzle::kChunkBytes;
  descriptor = e.create<simt::MatrixDescriptorOp>(address, leading, stride,
                                                  isSwizzled ? swizzle.rowBytes : 0);
}

} // namespace mlir::tile
