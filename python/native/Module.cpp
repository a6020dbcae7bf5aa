// The extension module `tilewright._native`, which `_native.pyi` describes.

#include "Autograd.h"
#include "Bindings.h"

NB_MODULE(_native, module) {
  using namespace mlir::tile::python;

  // Importing may release the GIL, so it must not wait until threads race to launch.
  getImports();
  // Kernels are usually globals, which may outlive the interpreter's last collection.
  nb::set_leak_warnings(false);

  watchProcess();
  module.def(
      "call_untraced",
      [](nb::handle function, const nb::tuple &arguments, const nb::dict &keywords) {
        return applyPython(function, arguments, keywords);
      },
      nb::arg("function"), nb::arg("arguments"), nb::arg("keywords"));
  module.def("needs_dispatcher", needsDispatcher, nb::arg("arguments"), nb::arg("keywords"));

  bindDevice(module);
  bindProgram(module);
  bindLauncher(module);
  bindReplay(module);
  bindTriton(module);
}
