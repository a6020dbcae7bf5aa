// What DLPack leaves unsaid about a PyTorch tensor.

#ifndef TILE_PYTHON_TORCH_H
#define TILE_PYTHON_TORCH_H

#include "Arrays.h"

namespace mlir::tile::python {

/// The size of a tensor's storage, and the tensor's first element in it.
struct TensorStorage {
  int64_t bytes, offset;
};

std::optional<TensorStorage> findTensorStorage(nb::handle tensor, const void *library);

/// Whether the tensor's values are known to be just what `view` points to: it is not negated
/// lazily, and its storage exists and holds every element. `library` is any address in PyTorch's
/// extension module. Where this gives false, `tilewright._arrays.export` has the last word.
bool isPlainTensor(nb::handle tensor, const ArrayView &view, const void *library);

bool requiresGrad(nb::handle tensor);

/// Where this gives false, it has done nothing, and PyTorch's Python function must be used.
bool tryBumpVersion(nb::handle tensor);

} // namespace mlir::tile::python

#endif // TILE_PYTHON_TORCH_H
