// How instructions are told of their operands: the kind of number, and a place in shared memory.

#ifndef TILE_LIB_CONVERSION_TILETOSIMT_MATRIXOPERANDS_H
#define TILE_LIB_CONVERSION_TILETOSIMT_MATRIXOPERANDS_H

#include "Emitter.h"
#include "tile/Layout/Swizzle.h"
#include "tile/Planning/Product.h"

namespace mlir::tile {

/// A position in a matrix, relative to the first element of a thread or a CTA.
using Point = std::array<int64_t, 2>;

simt::OperandKind getKind(const MatrixInstruction &instruction, Type element, bool isUnsigned);
simt::ScaleKind getScaleKind(Type element);

/// Four scales as the word that an instruction takes. Its e4m3 scales have no sign, so a negative
/// one becomes NaN, which at least shows in the result.
Value packScales(Emitter &e, ValueRange scales);

/// The columns that a grouped instruction takes, if `left` remain. It leaves out what it can of the
/// padding.
int64_t getWidth(const MatrixInstruction &instruction, int64_t left);

/// The number of the warp's first thread. A shuffle at the kernel's start shows the assembler that
/// it is uniform, so descriptors stay in uniform registers.
Value getFirstOfWarp(Emitter &e);

/// An operand that a grouped instruction reads from shared memory.
class SharedOperand {
public:
  /// `threadMap` sends `thread` to the index in `sums` of the first that its instruction adds to.
  SharedOperand(Emitter &e, SliceType slice, Value address, Side side,
                const MatrixInstruction &instruction, const Layout &sums,
                const LinearMap &threadMap, Value thread);

  Value at(Emitter &e, Point corner) const { return e.add(descriptor, getOffset(corner) / 16); }
  bool isTransposed() const { return transposed; }

private:
  uint32_t getOffset(Point point) const {
    return offsets((point[0] << parent.getAxisShift(0)) | point[1]);
  }

  Layout parent;
  Swizzle swizzle;
  LinearMap offsets;
  bool transposed;
  Value descriptor;
};

} // namespace mlir::tile

#endif // TILE_LIB_CONVERSION_TILETOSIMT_MATRIXOPERANDS_H
