// The importer of Triton's kernels, and the warm path of their launches.
//
// A launch reads its arguments, notes those that break what the import assumed, and looks up the
// program for that set and that device. Anything else is left to the methods of the Python
// subclass:
// `_describe`, `_choose_home`, `_specialize` and `_recover`.

#include "tile/Compiler/Triton.h"
#include "Bindings.h"
#include "tile/Runtime/Targets.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

namespace mlir::tile::python {
namespace {

using runtime::DType;

constexpr size_t kGridAxes = 3;
/// The arguments of Triton's `launcher_cls`, after the grid.
enum Position : uint8_t { kStream = kGridAxes, kDescription = 6, kEnter, kExit, kFirstArgument };

/// One of the arguments of Triton's IR, or an axis of the grid.
struct Input {
  /// Where it is in the call.
  size_t position;
  /// That of a pointer's elements.
  DType type;
  bool isPointer;
  /// If not 0, a regular value is a multiple of this, from 0 to `most`.
  int64_t multiple, most;
};

/// The roles of `--tile-import-triton`, in which a padding is a value.
enum Role : uint8_t { kValue, kStorage, kOrigin, kAddress, kMemory };

struct Binding {
  Role role;
  size_t input;
};

/// A program, and the way to each of its parameters.
struct Route {
  nb::object program, device;
  std::vector<Binding> bindings;
};

struct TritonLauncher {
  std::vector<Input> inputs;
  /// Whether a GPU is there, and so whether a tensor on the host needs a closer look.
  bool hasGpu;
  /// From whether it runs on the host, and each input that is irregular, to a `Route`.
  nb::dict routes;
};

struct Read {
  runtime::Argument scalar;
  Storage storage;
};

} // namespace

/// What a pointer that has no tensor may reach, as `--tile-import-triton` defines it.
static constexpr Storage kAllMemory = {256, int64_t{1} << 57};

static runtime::Argument readScalar(nb::handle value, DType type) {
  runtime::Argument scalar;
  if (isFloat(type)) {
    scalar = PyFloat_AsDouble(value.ptr());
  } else if (type == DType::Bool) {
    scalar = PyObject_IsTrue(value.ptr()) == 1;
  } else {
    int64_t unused = 64 - (8 * getBytes(type));
    uint64_t bits = PyLong_AsUnsignedLongLongMask(value.ptr());
    int64_t narrow = static_cast<int64_t>(bits << unused) >> unused;
    // The type may be signed or not.
    if (static_cast<uint64_t>(narrow) != bits && bits << unused >> unused != bits)
      PyErr_Format(PyExc_OverflowError, "%R does not fit the type of its parameter", value.ptr());
    scalar = narrow;
  }
  if (PyErr_Occurred())
    throw nb::python_error();
  return scalar;
}

static Storage readPointer(nb::handle self, nb::handle value, size_t position) {
  if (std::optional<Storage> storage = readStorage(value))
    return *storage;
  nb::object parts = callPython(self.attr("_describe"), value, position - kFirstArgument);
  auto pointer = nb::cast<uintptr_t>(parts[0]);
  Home home{nb::cast<int32_t>(parts[3]), 0};
  if (parts[1].is_none())
    return {kAllMemory.base, kAllMemory.bytes, pointer, home};
  return {nb::cast<uintptr_t>(parts[1]), nb::cast<int64_t>(parts[2]), pointer, home};
}

static int64_t getOrigin(const Storage &storage, DType type) {
  return static_cast<int64_t>(storage.pointer - storage.base) / getBytes(type);
}

static Call makeCall(const TritonLauncher &launcher, const Route &route,
                     std::span<const Read> reads) {
  const auto &parameters = nb::inst_ptr<Program>(route.program)->kernel->getSignature().parameters;
  Call call;
  call.reserve(parameters.size());
  for (size_t k = 0; k < parameters.size(); ++k) {
    auto [role, input] = route.bindings[k];
    const Storage &storage = role == kMemory ? kAllMemory : reads[input].storage;
    if (role == kValue) {
      call.addScalar(reads[input].scalar);
    } else if (role == kOrigin) {
      call.addScalar(getOrigin(storage, launcher.inputs[input].type));
    } else if (role == kAddress) {
      call.addScalar(static_cast<int64_t>(storage.base));
    } else {
      int64_t extent = storage.bytes / getBytes(parameters[k].type);
      call.addArray({toPointer(storage.base), parameters[k].type, {&extent, 1}}, /*sized=*/false);
    }
  }
  call.finish();
  return call;
}

static void launch(nb::handle self, nb::handle args) {
  const auto &launcher = *nb::inst_ptr<TritonLauncher>(self);
  std::vector<Read> reads(launcher.inputs.size());
  std::string key(1, 0);
  bool hasHostTensor = false;
  for (size_t k = 0; k < reads.size(); ++k) {
    const Input &input = launcher.inputs[k];
    if (input.position >= size_t(NB_TUPLE_GET_SIZE(args.ptr())))
      raiseArgumentError("the launch has too few arguments");
    nb::handle value = at(args, input.position);
    int64_t number = 0;
    if (input.isPointer) {
      const Storage &storage = reads[k].storage = readPointer(self, value, input.position);
      number = getOrigin(storage, input.type);
      hasHostTensor |= storage.home.kind == Home::kHost;
      if ((storage.pointer - storage.base) % getBytes(input.type) != 0)
        raiseArgumentError("a pointer is not aligned to the size of its elements");
    } else {
      reads[k].scalar = readScalar(value, input.type);
      std::visit(
          [&]<typename T>(T own) {
            if constexpr (std::is_integral_v<T>)
              number = own;
          },
          reads[k].scalar);
    }
    if (input.position < kGridAxes && number == 0)
      return;
    if (input.multiple && (number < 0 || number > input.most || (number & (input.multiple - 1))))
      key.append(reinterpret_cast<const char *>(&k), sizeof(k));
  }
  key[0] = char(!launcher.hasGpu ||
                (hasHostTensor && callPython(self.attr("_choose_home"), args).is(Py_True)));

  nb::bytes name(key.data(), key.size());
  nb::object found = nb::borrow(PyDict_GetItem(launcher.routes.ptr(), name.ptr()));
  if (!found)
    found = callPython(self.attr("_specialize"), name);
  if (!nb::isinstance<Route>(found))
    return void(callPython(self.attr("_recover"), args, found));
  const Route &route = *nb::inst_ptr<Route>(found);

  auto notify = [&](Position hook) {
    // Later releases pass a chain of hooks, which is mostly empty.
    static const nb::handle calls = PyUnicode_InternFromString("calls");
    if (!at(args, hook).is_none() && nb::bool_(nb::getattr(at(args, hook), calls, Py_True)))
      at(args, hook)(at(args, kDescription));
  };
  notify(kEnter);
  runtime::Stream stream = key[0] || at(args, kStream).is_none()
                               ? nullptr
                               : toPointer(nb::cast<uintptr_t>(at(args, kStream)));
  runtime::Status status =
      nb::inst_ptr<Program>(route.program)
          ->launch(makeCall(launcher, route, reads), *nb::inst_ptr<Device>(route.device), stream);
  notify(kExit);
  if (status.failed())
    callPython(self.attr("_recover"), args, makeException(status.getError()));
  else if (key[0])
    callPython(route.device.attr("synchronize"));
}

static PyObject *callSlot(PyObject *self, PyObject *args, PyObject * /*keywords*/) noexcept {
  return callFromPython([&] { launch(self, args); });
}

static nb::tuple import(std::string ttir, std::vector<unsigned> irregular, bool check) {
  ImportedTriton imported =
      take(withoutGil([&] { return importTriton(ttir, {std::move(irregular), check}); }));
  nb::list parameters, notes;
  for (const TritonSource &source : imported.parameters)
    parameters.append(nb::make_tuple(source.role, source.argument, source.multiple));
  for (const runtime::Note &note : imported.notes)
    notes.append(toPython(note));
  return nb::make_tuple(toPython(imported.text), parameters, notes);
}

void bindTriton(nb::module_ &module) {
  module.def("import_triton", import, nb::arg("ttir"), nb::arg("irregular"), nb::arg("check"));

  module.def("find_tried_target", runtime::findTriedTarget, nb::arg("targets"));
  module.def("rank_cuda_targets", runtime::rankCudaTargets, nb::arg("capability"),
             nb::arg("shared_bytes"));

  nb::class_<Route>(module, "TritonRoute")
      .def(
          "__init__",
          [](Route *self, nb::handle_t<Program> program, nb::handle_t<Device> device,
             const nb::list &bindings) {
            new (self) Route{nb::borrow(program), nb::borrow(device)};
            for (nb::handle binding : bindings)
              self->bindings.push_back(
                  {Role(nb::cast<int>(binding[0])), nb::cast<size_t>(binding[1])});
          },
          nb::arg("program"), nb::arg("device"), nb::arg("bindings"));

  static const PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void *>(callSlot)},
                                      {0, nullptr}};
  nb::class_<TritonLauncher>(module, "TritonLauncher", nb::type_slots(slots))
      .def(
          "__init__",
          [](TritonLauncher *self, const nb::list &inputs, bool hasGpu, const nb::dict &routes) {
            new (self) TritonLauncher{{}, hasGpu, routes};
            for (nb::handle input : inputs)
              self->inputs.push_back({nb::cast<size_t>(input[0]),
                                      DType(nb::cast<int>(getImports().dtypeCodes[input[1]])),
                                      nb::cast<bool>(input[2]), nb::cast<int64_t>(input[3]),
                                      nb::cast<int64_t>(input[4])});
          },
          nb::arg("inputs"), nb::arg("has_gpu"), nb::arg("routes"));
}

} // namespace mlir::tile::python
