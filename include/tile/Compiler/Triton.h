// Tile IR as text, from Triton's. It includes nothing of LLVM. Internal.

#ifndef TILE_COMPILER_TRITON_H
#define TILE_COMPILER_TRITON_H

#include "tile/Runtime/Error.h"

namespace mlir::tile {

/// Those of `--tile-import-triton`, for IR that is `sanitized`.
struct TritonOptions {
  std::vector<unsigned> irregular;
  bool check = false;
};

/// Where a launcher gets one parameter, as that pass describes.
struct TritonSource {
  std::string role;
  int64_t argument, multiple;
};

struct ImportedTriton {
  std::string text;
  std::vector<TritonSource> parameters;
  /// What is outside the guarantee.
  std::vector<runtime::Note> notes;
};

runtime::Result<ImportedTriton> importTriton(std::string_view ttir, const TritonOptions &options);

} // namespace mlir::tile

#endif // TILE_COMPILER_TRITON_H
