// Chips, the vendors' tools, GPUs and simulators, as Python sees them.

#include "Bindings.h"

#include "tile/Simulator/Simulator.h"
#include "tile/Target/Toolchain.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstring>

namespace mlir::tile::python {

static Device makeDevice(std::shared_ptr<runtime::Device> device, runtime::Gpu *gpu) {
  // Notebooks and test runners replace `sys.stdout`, and never see the process's own.
  device->setPrinter([](std::string_view text) {
    withGil([&] {
      PyObject *decoded = PyUnicode_DecodeUTF8(text.data(), Py_ssize_t(text.size()), "replace");
      if (!decoded)
        return PyErr_WriteUnraisable(nullptr);
      PySys_FormatStdout("%U", decoded);
      Py_DECREF(decoded);
    });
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

/// A filter may make the warning an exception, which then stays set and is the launch's error.
static runtime::Status warnOfRace(const runtime::Error &race) {
  return withGil([&]() -> runtime::Status {
    try {
      callPython(nb::module_::import_("tilewright._errors").attr("warn_of_race"), toNotes(race));
      return {};
    } catch (nb::python_error &error) {
      error.restore();
      return race;
    }
  });
}

static Device openSimulator(std::string target, uint64_t seed, bool check, bool findsRaces) {
  if (!findChip(target))
    raise(makeException({runtime::Error::Launch, describeUnknownChip(target)}));
  sim::SimulatorOptions options = {
      .defaultTarget = std::move(target),
      .seed = seed,
      .isInterrupted = [] { return withGil([] { return PyErr_CheckSignals() != 0; }); },
      .onRace = [check](const runtime::Error &race) { return check ? race : warnOfRace(race); },
      .checksUnwritten = check,
  };
  if (!findsRaces)
    options.onRace = nullptr;
  return makeDevice(sim::createSimulator(std::move(options)), nullptr);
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

static const Chip &getChip(const Device &self) {
  return *findChip(self.device->getDefaultTarget());
}

static nb::list listMatrixInstructions(const Chip &chip) {
  // In the order of `MatrixInput`.
  constexpr const char *kInputs[] = {"f16", "bf16", "fp8",        "int8",      "tf32",
                                     "f32", "f64",  "scaled fp8", "scaled fp4"};
  nb::list list;
  for (const MatrixInstruction &each : chip.getMatrixInstructions())
    list.append(nb::make_tuple(kInputs[llvm::to_underlying(each.input)], each.m, each.n, each.k));
  return list;
}

template <typename T>
static T takeTool(llvm::Expected<T> found) {
  if (!found)
    raise(makeException({runtime::Error::Compile, llvm::toString(found.takeError())}));
  return std::move(*found);
}

/// The path and the release, if it is known, of what builds the chip's plainest kernels.
static nb::tuple findProgram(const Chip &chip, std::vector<std::string> packageDirectories) {
  Toolchain toolchain{std::move(packageDirectories)};
  if (chip.vendor != Vendor::Nvidia)
    return nb::make_tuple(toPython(takeTool(toolchain.findProgram(chip.vendor))), nb::none());
  auto [path, release] = takeTool(toolchain.findPtxas(chip.minPtxVersion, chip.name));
  std::optional<std::pair<unsigned, unsigned>> numbers;
  if (!release.empty())
    numbers.emplace(release.getMajor(), release.getMinor().value_or(0));
  return nb::make_tuple(toPython(path), numbers);
}

static nb::str findMathLibrary(const Chip &chip, std::vector<std::string> packageDirectories) {
  return toPython(takeTool(Toolchain{std::move(packageDirectories)}.findMathLibrary(chip.vendor)));
}

static void bindChips(nb::module_ &module) {
  nb::class_<Chip>(module, "Chip")
      .def_prop_ro("name", [](const Chip &self) { return toPython(self.name); })
      .def_prop_ro(
          "vendor",
          [](const Chip &self) { return self.vendor == Vendor::Nvidia ? "nvidia" : "amd"; })
      .def_ro("warp_size", &Chip::warpSize)
      .def_ro("shared_bytes", &Chip::sharedBytes)
      .def_ro("max_registers", &Chip::maxRegisters)
      .def_ro("max_cluster", &Chip::maxCluster)
      .def_ro("has_peer_shared", &Chip::hasPeerShared)
      .def_ro("has_async_copy", &Chip::hasAsyncCopy)
      .def_ro("has_bulk_copy", &Chip::hasBulkCopy)
      .def_ro("has_bulk_multicast", &Chip::hasBulkMulticast)
      .def_ro("tensor_columns", &Chip::tensorColumns)
      .def_ro("has_tensor_mover", &Chip::hasTensorMover)
      .def_ro("has_narrow_fp8_sums", &Chip::hasNarrowFp8Sums)
      .def_prop_ro("has_grouped_products", &Chip::hasGroupedProducts)
      .def_prop_ro("matrix_instructions", listMatrixInstructions)
      .def("describe_occupancy", &Chip::describeOccupancy, nb::arg("threads"), nb::arg("registers"),
           nb::arg("shared_bytes"))
      .def("find_program", findProgram, nb::arg("package_directories"))
      .def("find_math_library", findMathLibrary, nb::arg("package_directories"));

  nb::dict chips;
  for (const Chip &chip : getChips())
    chips[toPython(chip.name)] = nb::cast(chip, nb::rv_policy::reference);
  module.attr("CHIPS") = chips;
  module.attr("TARGETS") = nb::tuple(chips);
}

void bindDevice(nb::module_ &module) {
  bindChips(module);

  using runtime::GpuInfo;
  nb::class_<GpuInfo>(module, "Gpu")
      .def_ro("architecture", &GpuInfo::architecture)
      .def_ro("targets", &GpuInfo::targets)
      .def_ro("shared_bytes", &GpuInfo::sharedBytes)
      .def_ro("release", &GpuInfo::release)
      .def_ro("has_memory_pools", &GpuInfo::hasMemoryPools)
      .def_ro("launches_cooperative", &GpuInfo::launchesCooperative)
      .def_ro("captures_cooperative", &GpuInfo::capturesCooperative);

  nb::class_<Device>(module, "Device")
      .def_static("count_cuda",
                  [] { return take(withoutGil([] { return runtime::countCudaDevices(); })); })
      .def_static("count_hip",
                  [] { return take(withoutGil([] { return runtime::countHipDevices(); })); })
      .def_static("cuda", openCuda, nb::arg("ordinal"))
      .def_static("hip", openHip, nb::arg("ordinal"))
      .def_static("simulator", openSimulator, nb::arg("target"), nb::arg("seed"), nb::arg("check"),
                  nb::arg("finds_races") = true)
      .def_prop_ro("target", [](const Device &self) { return self.device->getDefaultTarget(); })
      .def("trust", [](const Device &self) { self.gpu ? self.gpu->trust() : void(); })
      .def_prop_ro("name",
                   [](const Device &self) { return self.gpu ? self.gpu->getName() : "simulator"; })
      .def_prop_ro("chip", getChip, nb::rv_policy::reference)
      .def_prop_ro("gpu",
                   [](const Device &self) { return self.gpu ? &self.gpu->getInfo() : nullptr; })
      .def_prop_ro("shared_bytes",
                   [](const Device &self) {
                     return std::min(getChip(self).sharedBytes,
                                     self.gpu ? self.gpu->getInfo().sharedBytes : INT64_MAX);
                   })
      .def_prop_ro("multiprocessors",
                   [](const Device &self) {
                     return self.gpu ? self.gpu->getInfo().multiprocessors
                                     : sim::kMultiprocessorCount;
                   })
      .def(
          "can_run",
          [](const Device &self, const std::string &target) {
            return !self.device->getFormat(target).failed();
          },
          nb::arg("target"))
      .def(
          "takes_binary",
          [](const Device &self, const std::string &target) {
            return take(self.device->getFormat(target)) == runtime::Format::Binary;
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
