// What is known about the divisibility of integers and the alignment of arrays. Internal.

#ifndef TILE_ANALYSIS_ALIGNMENT_H
#define TILE_ANALYSIS_ALIGNMENT_H

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Dialect/Tile/IR/TileDialect.h"
#include "tile/Layout/SharedTransfer.h"
#include "llvm/ADT/DenseMap.h"

namespace mlir::tile {

struct ArrayAlignment {
  /// The axis whose stride is 1.
  std::optional<unsigned> unitAxis;
  /// Powers of two, at most `kMaxVectorBytes`, that divide the base and the other axes' strides.
  int64_t baseBytes = 1;
  int64_t strideBytes = 1;
};

/// How an access can move neighbouring elements together.
struct Vectorization {
  /// The tile axis that is contiguous in memory.
  std::optional<unsigned> tileAxis;
  /// The most elements along it that may move as one word.
  int64_t width = 1;
  /// The most for which the alignment is proven; wider words need a test at run time.
  int64_t provenWidth = 1;
};

class Alignment {
public:
  explicit Alignment(Operation *kernel);

  /// How many low bits of a scalar integer are known to be zero.
  unsigned getZeroBits(Value integer) const { return zeroBits.lookup(integer); }
  bool isMultiple(Value integer, int64_t powerOfTwo) const {
    return getZeroBits(integer) >= llvm::Log2_64(powerOfTwo);
  }

  ArrayAlignment getAlignment(Value array) const;
  Vectorization getVectorization(AccessOpInterface access) const;

  /// Whether the indices on the array's last two axes are scalars, or spans that start at multiples
  /// of their sizes. Their bits and the tile's then never carry into each other. Only a load may
  /// take a block's padding along.
  bool isWholeBlock(AccessOpInterface access) const;

  /// Takes in an op that was added after the analysis ran, and whose operands it knows.
  void visit(Operation *op);

private:
  void learn(Value condition);
  void enter(scf::ForOp loop);
  /// Tells whether the body was visited with too much assumed of what the loop carries.
  bool leave(scf::ForOp loop);
  unsigned inferZeroBits(Operation *op) const;
  ArrayAlignment inferAlignment(Operation *op) const;
  ArrayAlignment getCommonAlignment(ValueRange arrays) const;

  DenseMap<Value, unsigned> zeroBits, required;
  DenseMap<Value, ArrayAlignment> arrays;
};

} // namespace mlir::tile

#endif // TILE_ANALYSIS_ALIGNMENT_H
