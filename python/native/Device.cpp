// GPUs and simulators, as Python sees them.

#include "Bindings.h"

#include "tile/Simulator/Simulator.h"
#include "tile/Target/Chip.h"

#include <nanobind/stl/string.h>

#include <cstring>

namespace mlir::tile::python {

static Device makeDevice(std::shared_ptr<runtime::Device> device, runtime::Gpu *gpu) {
  // Notebooks and test runners replace `sys.stdout`, and never see the process's own.
  device->setPrinter([](std::string_view text) {
    nb::gil_scoped_acquire acquired;
    PyObject *decoded = PyUnicode_DecodeUTF8(text.data(), Py_ssize_t(text.size()), "replace");
    if (!decoded)
      return PyErr_WriteUnraisable(nullptr);
    PySys_FormatStdout("%U", decoded);
    Py_DECREF(decoded);
  });
  return {std::move(device), gpu};
}

static Device openCuda(int ordinal) {
  auto gpu = take(withoutGil([&] { return runtime::openCudaDevice(ordinal); }));
  return makeDevice(gpu, gpu.get());
}

static Device openHip(int ordinal) {
  auto gpu = take(withoutGil([&] { return runtime::openHipDevice(ordinal); }));
  return makeDevice(gpu, gpu.get());
}

static Device openSimulator(std::string target, uint64_t seed) {
  auto handleSignals = [] {
    nb::gil_scoped_acquire acquired;
    return PyErr_CheckSignals() != 0;
  };
  return makeDevice(sim::createSimulator(std::move(target), seed, handleSignals), nullptr);
}

static uintptr_t allocate(const Device &self, int64_t bytes) {
  void *memory = self.gpu ? take(withoutGil([&] { return self.gpu->allocate(bytes); }))
                          : ::operator new(bytes);
  return reinterpret_cast<uintptr_t>(memory);
}

static void deallocate(const Device &self, uintptr_t address) {
  if (self.gpu)
    check(withoutGil([&] { return self.gpu->deallocate(toPointer(address)); }));
  else
    ::operator delete(toPointer(address));
}

static void copy(const Device &self, uintptr_t to, uintptr_t from, int64_t bytes,
                 uintptr_t stream) {
  check(withoutGil([&] {
    if (self.gpu)
      return self.gpu->copy(toPointer(to), toPointer(from), bytes, toPointer(stream));
    std::memcpy(toPointer(to), toPointer(from), bytes);
    return runtime::Status();
  }));
}

void bindDevice(nb::module_ &module) {
  nb::list targets;
  for (const Chip &chip : getChips())
    targets.append(toPython(chip.name));
  module.attr("TARGETS") = nb::tuple(targets);

  nb::class_<Device>(module, "Device")
      .def_static("cuda", openCuda, nb::arg("ordinal"))
      .def_static("hip", openHip, nb::arg("ordinal"))
      .def_static("simulator", openSimulator, nb::arg("target"), nb::arg("seed"))
      .def_prop_ro("target", [](const Device &self) { return self.device->getDefaultTarget(); })
      .def_prop_ro("name",
                   [](const Device &self) { return self.gpu ? self.gpu->getName() : "simulator"; })
      .def(
          "can_run",
          [](const Device &self, const std::string &target) {
            return !self.device->getFormat(target).failed();
          },
          nb::arg("target"))
      .def(
          "synchronize",
          [](const Device &self) { check(withoutGil([&] { return self.device->synchronize(); })); })
      .def(
          "wait",
          [](const Device &self, uintptr_t stream) {
            return take(withoutGil([&] { return self.device->waitForStream(toPointer(stream)); }));
          },
          nb::arg("stream"))
      .def("allocate", allocate, nb::arg("size"))
      .def("deallocate", deallocate, nb::arg("address"))
      .def("copy", copy, nb::arg("to"), nb::arg("source"), nb::arg("size"), nb::arg("stream"));
}

} // namespace mlir::tile::python
