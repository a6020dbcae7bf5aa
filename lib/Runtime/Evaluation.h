// Runs a launch plan on the arguments of one call.

#ifndef TILE_LIB_RUNTIME_EVALUATION_H
#define TILE_LIB_RUNTIME_EVALUATION_H

#include "Binding.h"
#include "tile/Runtime/Plan.h"

namespace mlir::tile::runtime {

struct Evaluation {
  std::span<int64_t> registers;
  std::span<TensorMapInfo> tensorMaps;
  /// The assumptions whose guards failed.
  uint8_t failed;
  /// The same for the guards that depend on how many programs are resident.
  uint8_t failedByResidency;
  /// Whether the grid, and the workspaces' sizes, were computed without overflow.
  bool gridIsExact;
  bool workspacesAreExact;
};

/// Fails if a requirement does. Unless `reasons` is null, the guards that fail are added to it.
Status evaluate(const Plan &plan, const Binding &binding, int64_t resident, Arena &arena,
                Evaluation &evaluation, std::vector<Note> *reasons);

} // namespace mlir::tile::runtime

#endif // TILE_LIB_RUNTIME_EVALUATION_H
