// How each tile changes from one element to the next, as far as that is certain. Internal.
//
// Setting one bit of an element's row-major index either adds a known step, or does something else:
//
//     i = 16 * n + iota(64)        steps {1, 2, 4, 8, 16, 32}     starts at a multiple of 16
//     i % 4                        steps {1, 2, ?, ?,  ?,  ?}     and of 4
//     i // 4                       steps {0, 0, ?, ?,  ?,  ?}
//     i < 8 * m                    steps {0, 0, 0, ?,  ?,  ?}
//
// Steps of 1, 2, 4... let a gather move whole words, and steps of 0 let one test or one load serve
// several elements. `Positions` has the value of a tile too, but only where every step is known.

#ifndef TILE_ANALYSIS_STEPS_H
#define TILE_ANALYSIS_STEPS_H

#include "tile/Analysis/Alignment.h"

namespace mlir::tile {

struct Steps {
  /// By bit, the lowest first. They wrap as the tile's integers do.
  SmallVector<std::optional<int64_t>, 12> steps;
  /// Low bits that are zero in each element whose index has no bit with a known step.
  unsigned zeroBits = 0;

  /// The bits whose step is 0.
  uint32_t getConstantBits() const;
  /// Low bits that are zero in every element.
  unsigned getCommonZeroBits() const;
  void forget(unsigned bit);

  bool operator==(const Steps &) const = default;
};

class StepAnalysis {
public:
  StepAnalysis(Operation *kernel, const Alignment &alignment);

  Steps get(Value tile) const;
  /// The same for one of an access's gathers, by the bits of the access's own tile.
  Steps getGathered(AccessOpInterface access, Value gather) const;
  /// The bits of the access's tile on which neither its mask nor any index depends.
  uint32_t getRepeats(AccessOpInterface access) const;

private:
  Steps infer(Operation *op) const;
  Steps inferArithmetic(Operation *op) const;
  /// Tells whether less is known about `value` than before.
  bool merge(Value value);

  const Alignment &alignment;
  DenseMap<Value, Steps> known;
};

} // namespace mlir::tile

#endif // TILE_ANALYSIS_STEPS_H
