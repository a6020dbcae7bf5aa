// Takes a long formula through its branches a piece at a time.

#ifndef TILE_LIB_DIALECT_SIMT_TRANSFORMS_PIECES_H
#define TILE_LIB_DIALECT_SIMT_TRANSFORMS_PIECES_H

#include "tile/Dialect/Simt/Transforms/Expansions.h"

namespace mlir::tile::simt {

/// Has `expand` replace each piece of `run` by a branch, which it gives. If that takes several,
/// they are added to `pieces`.
template <typename Op>
void expandInPieces(ArrayRef<Op> run, Operation *(*expand)(ArrayRef<Op>), Pieces &pieces) {
  // Two tiles of this many fit a thread's registers beside the sums of a product.
  constexpr size_t kMostAtOnce = 64, kPiece = 32;
  if (run.size() <= kMostAtOnce) {
    expand(run);
    return;
  }
  for (size_t first = 0; first < run.size(); first += kPiece)
    pieces.insert(expand(run.drop_front(first).take_front(kPiece)));
}

} // namespace mlir::tile::simt

#endif // TILE_LIB_DIALECT_SIMT_TRANSFORMS_PIECES_H
