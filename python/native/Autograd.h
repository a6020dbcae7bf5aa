// What a launch owes to PyTorch's autograd and tracers.

#ifndef TILE_PYTHON_AUTOGRAD_H
#define TILE_PYTHON_AUTOGRAD_H

#include "Interop.h"

namespace mlir::tile::python {

/// Whether `value` is a tensor of PyTorch's, or of a subclass.
bool isTensor(nb::handle value);

/// Whether a tracer, a dispatch mode or forward-mode differentiation watches this thread's
/// operators. It would miss a launch.
bool isTorchTracing();

/// Whether autograd would record an operator that took this tensor now.
bool isRecorded(nb::handle tensor);

/// Tells autograd that the tensor's elements have changed.
void bumpVersion(nb::handle tensor);

/// Whether an operation on these arguments means more to PyTorch than a launch: it is traced,
/// differentiated or autocast, or a subclass may want to see it.
bool needsDispatcher(const nb::tuple &arguments, const nb::dict &keywords);

} // namespace mlir::tile::python

#endif // TILE_PYTHON_AUTOGRAD_H
