// The classes that the module exports.

#ifndef TILE_PYTHON_BINDINGS_H
#define TILE_PYTHON_BINDINGS_H

#include "Call.h"
#include "Process.h"

#include "tile/Compiler/Compiler.h"

namespace mlir::tile::python {

/// A GPU or a simulator.
struct Device {
  std::shared_ptr<runtime::Device> device;
  /// The same, or null for a simulator, whose memory is the host's.
  runtime::Gpu *gpu;
};

/// One piece of tile IR under one set of options, with its variants.
struct Program {
  std::shared_ptr<runtime::Kernel> kernel;
  Source source;
  CompileOptions options;
  /// Whether the compiler's warnings go unshown.
  bool isQuiet;

  /// Lets other threads run, unless all that it takes is to enqueue the kernel.
  runtime::Status launch(const Call &call, const Device &device, runtime::Stream stream) const;
};

void bindDevice(nb::module_ &module);
void bindProgram(nb::module_ &module);
void bindLauncher(nb::module_ &module);
void bindReplay(nb::module_ &module);
void bindTriton(nb::module_ &module);

} // namespace mlir::tile::python

#endif // TILE_PYTHON_BINDINGS_H
