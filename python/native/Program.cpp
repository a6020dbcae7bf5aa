// The compiler and its kernels, as Python sees them.

#include "Bindings.h"

#include "tile/Compiler/Save.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <dlfcn.h>

namespace mlir::tile::python {

using runtime::Explanation;
using runtime::Format;
using runtime::Parameter;

namespace {

/// `tilewright._cache`, for a compiler that runs without the GIL and cannot take exceptions.
class DiskCache : public Cache {
public:
  std::optional<std::string> load(const std::string &key) override {
    std::optional<std::string> bytes;
    withModule([&](nb::handle cache) {
      if (nb::object found = callPython(cache.attr("load"), key); !found.is_none()) {
        auto contents = nb::borrow<nb::bytes>(found);
        bytes.emplace(contents.c_str(), contents.size());
      }
    });
    return bytes;
  }

  void store(const std::string &key, std::string_view bytes) override {
    withModule([&](nb::handle cache) {
      callPython(cache.attr("store"), key, nb::bytes(bytes.data(), bytes.size()));
    });
  }

private:
  template <typename Use>
  static void withModule(Use use) {
    withGil([&] {
      try {
        use(nb::module_::import_("tilewright._cache"));
      } catch (nb::python_error &error) {
        error.discard_as_unraisable("Tilewright's cache");
      }
    });
  }
};

void warn(const runtime::Note &note) {
  callPython(nb::module_::import_("tilewright._errors").attr("warn"), toPython(note));
}

/// Shows what assembling the call's variants, which are loaded, found wrong with the user's lines.
void warnOfCode(runtime::Kernel &kernel, const Call &call, runtime::Device &device) {
  std::vector<runtime::Note> notes;
  withoutGil([&] {
    runtime::Result<std::vector<Explanation>> grids = kernel.explain(call.getArguments(), device);
    runtime::Result<Format> format = device.getFormat(kernel.getSignature().target);
    if (grids.failed() || format.failed())
      return;
    for (const Explanation &grid : *grids)
      if (auto code = kernel.getCode(grid.specialization, *format, grid.number);
          !code.failed() && grid.programs != 0)
        notes.insert(notes.end(), (*code)->notes.begin(), (*code)->notes.end());
  });
  for (const runtime::Note &note : notes)
    if (note.message.starts_with("warning: ") && !note.where.empty())
      warn(note);
}

} // namespace

runtime::Status Program::launch(const Call &call, const Device &device,
                                runtime::Stream stream) const {
  auto launchIfWarm = [&] {
    return kernel->launchIfWarm(call.getArguments(), *device.device, stream);
  };
  // The simulator waits for the kernel, and so may a GPU without memory pools.
  bool mayWait = !device.gpu || !device.gpu->getInfo().hasMemoryPools;
  runtime::Result<bool> done = mayWait ? withoutGil(launchIfWarm) : launchIfWarm();
  if (done.failed())
    return done.takeError();
  if (*done)
    return {};

  // Only the compile goes to another thread, so that a call which is interrupted never launches.
  if (!kernel->isPrepared(call.getArguments(), *device.device)) {
    runtime::Status status =
        interruptibly([kernel = kernel, device, copy = std::make_shared<Call>(call.getLeaves())] {
          return kernel->prepare(copy->getArguments(), *device.device);
        });
    if (status.failed())
      return status;
    if (device.gpu && !isQuiet)
      warnOfCode(*kernel, call, *device.device);
  }
  return withoutGil([&] { return kernel->launch(call.getArguments(), *device.device, stream); });
}

static void construct(Program *self, const Source &source, nb::handle options,
                      std::vector<std::string> packageDirectories,
                      std::optional<int64_t> sharedBytes, bool isQuiet) {
  auto get = [&](const char *name) { return nb::cast<std::optional<int64_t>>(options.attr(name)); };
  CompileOptions converted = {
      .target = nb::cast<std::string>(options.attr("target")),
      .numWarps = get("num_warps"),
      .numStages = get("num_stages"),
      .numCtas = get("num_ctas"),
      .group = get("group"),
      .maxGrid = get("max_grid"),
      .indexBits = get("index_bits"),
      .fma = nb::cast<std::optional<bool>>(options.attr("fma")),
      .packageDirectories = std::move(packageDirectories),
      .sharedBytes = sharedBytes,
      .check = options.attr("check").is(Py_True),
  };
  std::vector<runtime::Note> warnings;
  if (!isQuiet)
    converted.forewarn = [&](const runtime::Note &note) { warnings.push_back(note); };
  auto kernel = take(
      withoutGil([&] { return createKernel(source, converted, std::make_shared<DiskCache>()); }));
  converted.forewarn = nullptr;
  for (const runtime::Note &note : warnings)
    warn(note);
  new (self) Program{std::move(kernel), source, std::move(converted), isQuiet};
}

static void launch(const Program &self, const nb::list &leaves, const Device &device,
                   uintptr_t stream) {
  check(self.launch(Call(leaves), device, toPointer(stream)));
}

/// The simulator's speed says nothing about a GPU's, so there every launch takes no time.
static double timeLaunch(const Program &self, const nb::list &leaves, const Device &device,
                         uintptr_t stream) {
  Call call(leaves);
  auto enqueue = [&] {
    return self.kernel->launch(call.getArguments(), *device.device, toPointer(stream));
  };
  if (device.gpu)
    return take(withoutGil([&] { return device.gpu->time(toPointer(stream), enqueue); }));
  check(withoutGil(enqueue));
  return 0;
}

static std::vector<Explanation> explain(const Program &self, const nb::list &leaves,
                                        const Device &device) {
  return take(interruptibly([kernel = self.kernel, device, call = std::make_shared<Call>(leaves)] {
    return kernel->explain(call->getArguments(), *device.device);
  }));
}

static const runtime::Code &getCode(const Program &self, const Explanation &variant,
                                    Format format) {
  return *take(interruptibly([kernel = self.kernel, variant, format] {
    return kernel->getCode(variant.specialization, format, variant.number);
  }));
}

/// Compiles the variant for arrays that are contiguous and aligned, and gives its resources.
static nb::tuple precompile(const Program &self, bool isDisjoint, bool forSimulator) {
  Explanation variant{.specialization = {.disjoint = isDisjoint}};
  for (const Parameter &parameter : self.kernel->getSignature().parameters)
    variant.specialization.arrays.push_back(
        {static_cast<int8_t>(parameter.rank - 1), parameter.isArray});
  const runtime::Code &code =
      getCode(self, variant, forSimulator ? Format::VendorIR : Format::Binary);
  return nb::make_tuple(code.registers, code.spilledBytes, code.sharedBytes);
}

/// The bytes of a saved kernel, and the compiler's warnings.
static nb::tuple save(const Program &self, const std::vector<Explanation> &variants,
                      std::vector<std::string> targets, bool simulator) {
  SaveOptions options{std::move(targets), simulator};
  for (const Explanation &variant : variants)
    options.example.push_back(variant.specialization);
  auto notes = std::make_shared<std::vector<runtime::Note>>();
  std::string bytes = writeSavedKernel(take(interruptibly([self, options, notes] {
    CompileOptions unchecked = self.options;
    unchecked.check = false;
    return compileForSaving(self.source, unchecked, options, *notes, std::make_shared<DiskCache>());
  })));
  nb::list warnings;
  for (const runtime::Note &note : *notes)
    warnings.append(
        toPython(runtime::Error{runtime::Error::Compile, note.message, note.where}.render()));
  return nb::make_tuple(nb::bytes(bytes.data(), bytes.size()), warnings);
}

/// The file that holds the compiler, which is this module or a library beside it.
static nb::object findCompiler() {
  Dl_info info;
  if (!dladdr(reinterpret_cast<void *>(&createKernel), &info))
    throw nb::import_error("the compiler's library cannot be found");
  return nb::steal(PyUnicode_DecodeFSDefault(info.dli_fname));
}

void bindProgram(nb::module_ &module) {
  module.attr("COMPILER_FILE") = findCompiler();

  nb::enum_<Format>(module, "Format")
      .value("TILE", Format::Tile)
      .value("LLVM", Format::LLVM)
      .value("ASM", Format::Assembly);

  nb::class_<Parameter>(module, "Parameter")
      .def_prop_ro("name", [](const Parameter &self) { return toPython(self.name); })
      .def_prop_ro("dtype", [](const Parameter &self) { return toPython(self.type); })
      .def_ro("is_array", &Parameter::isArray)
      .def_ro("rank", &Parameter::rank)
      .def_ro("written", &Parameter::written);

  nb::class_<Source>(module, "Source")
      .def(nb::init<std::string, std::string, std::optional<std::string>>(), nb::arg("text"),
           nb::arg("file"), nb::arg("kernel").none())
      .def_ro("text", &Source::text)
      .def_ro("file", &Source::file)
      .def_ro("kernel", &Source::kernel)
      .def("read_signature", [](const Source &self) {
        runtime::Signature signature = take(withoutGil([&] { return readSignature(self); }));
        return nb::make_tuple(toPython(signature.name), std::move(signature.parameters));
      });

  nb::class_<Explanation>(module, "Variant")
      .def_ro("index_bits", &Explanation::indexBits)
      .def_ro("programs", &Explanation::programs)
      .def_ro("grid", &Explanation::grid)
      .def_ro("threads", &Explanation::threads)
      .def_ro("strided", &Explanation::strided)
      .def_ro("shared_bytes", &Explanation::sharedBytes)
      .def_ro("workspace_bytes", &Explanation::workspaceBytes)
      .def_prop_ro("notes", [](const Explanation &self) {
        nb::list notes;
        for (const runtime::Note &note : self.notes)
          notes.append(toPython(note));
        return notes;
      });

  nb::class_<Program>(module, "Program", nb::is_weak_referenceable())
      .def("__init__", construct, nb::arg("source"), nb::arg("options"),
           nb::arg("package_directories"), nb::arg("shared_bytes").none() = nb::none(),
           nb::arg("is_quiet") = false)
      .def_prop_ro("parameters",
                   [](const Program &self) { return self.kernel->getSignature().parameters; })
      .def_ro("source", &Program::source)
      .def_prop_ro("target", [](const Program &self) { return self.kernel->getSignature().target; })
      .def("launch", launch, nb::arg("leaves"), nb::arg("device"), nb::arg("stream"))
      .def("time", timeLaunch, nb::arg("leaves"), nb::arg("device"), nb::arg("stream"))
      .def("explain", explain, nb::arg("leaves"), nb::arg("device"))
      .def("precompile", precompile, nb::arg("is_disjoint"), nb::arg("for_simulator"))
      .def("save", save, nb::arg("variants"), nb::arg("targets"), nb::arg("simulator"))
      .def(
          "text",
          [](const Program &self, const Explanation &variant, Format format) {
            return toPython(getCode(self, variant, format).bytes);
          },
          nb::arg("variant"), nb::arg("format"))
      .def(
          "binary",
          [](const Program &self, const Explanation &variant) {
            const std::string &bytes = getCode(self, variant, Format::Binary).bytes;
            return nb::bytes(bytes.data(), bytes.size());
          },
          nb::arg("variant"))
      .def(
          "count_registers",
          [](const Program &self, const Explanation &variant) {
            const runtime::Code &code = getCode(self, variant, Format::Binary);
            return nb::make_tuple(code.registers, code.spilledBytes);
          },
          nb::arg("variant"));
}

} // namespace mlir::tile::python
