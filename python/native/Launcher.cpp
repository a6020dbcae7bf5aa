// The warm path of `kernel(...)`, which runs no Python code.
//
// It binds the arguments, looks their key up in the kernel's table, checks that the globals and
// cells which the front end read are unchanged, and launches. Anything else is left to the methods
// of the Python subclass: `_capture`, `_reject`, `_specialize`, `_warn_of_writes`,
// `_warn_of_gradient` and `_recover`.

#include "Autograd.h"
#include "Bindings.h"

#include <nanobind/stl/vector.h>

namespace mlir::tile::python {
namespace {

/// The bits that describe a parameter.
enum Trait : uint8_t {
  kPositional = 1,
  kKeyword = 2,
  /// `*args`.
  kRest = 4,
  kConstant = 8,
  /// Its rough size is part of the key.
  kSized = 16,
};

/// The fields of an entry of the table, `tilewright._definition.Entry`.
enum Field : uint8_t { kProgram, kDevice, kItems, kAttributes, kContents, kAreCurrent };

struct Launcher {
  /// A tuple of the parameters' names, and a dict of their defaults.
  nb::object names, defaults;
  std::vector<uint8_t> traits;
  /// A dict from keys to entries.
  nb::object table;
};

} // namespace

/// One value for each parameter, or null if the arguments do not match them.
static nb::object bindValues(const Launcher &launcher, nb::handle args, nb::handle keywords) {
  size_t count = launcher.traits.size(), given = NB_TUPLE_GET_SIZE(args.ptr()), next = 0;
  Py_ssize_t unused = keywords ? PyDict_Size(keywords.ptr()) : 0;
  nb::object values = nb::steal(PyTuple_New(Py_ssize_t(count)));
  if (!values)
    throw nb::python_error();

  for (size_t index = 0; index < count; ++index) {
    uint8_t traits = launcher.traits[index];
    nb::object value;
    if (traits & kRest) {
      value = nb::steal(PyTuple_GetSlice(args.ptr(), Py_ssize_t(next), Py_ssize_t(given)));
      if (!value)
        throw nb::python_error();
      next = given;
    } else if ((traits & kPositional) && next < given) {
      value = nb::borrow(at(args, next++));
    } else {
      PyObject *name = at(launcher.names, index).ptr();
      if ((traits & kKeyword) && unused)
        value = nb::borrow(PyDict_GetItem(keywords.ptr(), name));
      if (value)
        --unused;
      else
        value = nb::borrow(PyDict_GetItem(launcher.defaults.ptr(), name));
      if (!value)
        return {};
    }
    NB_TUPLE_SET_ITEM(values.ptr(), Py_ssize_t(index), value.release().ptr());
  }
  return next == given && !unused ? values : nb::object();
}

static std::pair<nb::object, Call> bindCall(nb::handle self, nb::handle args, nb::handle keywords) {
  if (!nb::inst_ready(self))
    throw nb::type_error("the kernel has not been initialised");
  const Launcher &launcher = *nb::inst_ptr<Launcher>(self);
  std::pair<nb::object, Call> bound;
  auto &[values, call] = bound;
  values = bindValues(launcher, args, keywords);
  if (!values)
    raise(callPython(self.attr("_reject"), args, keywords ? nb::borrow(keywords) : nb::dict()));
  for (size_t index = 0; index < launcher.traits.size(); ++index) {
    if (launcher.traits[index] & kConstant)
      call.addConstant(at(launcher.names, index), at(values, index));
    else
      call.addValue(at(launcher.names, index), at(values, index), launcher.traits[index] & kSized);
  }
  call.finish();
  return bound;
}

/// Whether `lookUp(owner, key)` is still `value` for each `(owner, key, value)`.
template <typename LookUp>
static bool areIdentical(nb::handle reads, LookUp lookUp) {
  for (size_t index = 0, count = NB_TUPLE_GET_SIZE(reads.ptr()); index < count; ++index) {
    nb::handle read = at(reads, index);
    if (!lookUp(at(read, 0), at(read, 1)).is(at(read, 2)))
      return false;
  }
  return true;
}

static bool isCurrent(nb::handle entry) {
  auto getItem = [](nb::handle dict, nb::handle key) {
    // A name that must stay undefined is recorded as NotImplemented.
    PyObject *found = PyDict_GetItem(dict.ptr(), key.ptr());
    return nb::handle(found ? found : Py_NotImplemented);
  };
  auto getAttribute = [](nb::handle owner, nb::handle name) {
    return nb::getattr(owner, name, nb::handle());
  };
  if (at(entry, kContents).is(Py_False) && areIdentical(at(entry, kItems), getItem) &&
      areIdentical(at(entry, kAttributes), getAttribute))
    return true;
  return callPython(at(entry, kAreCurrent)).is(Py_True);
}

/// The position of a tensor whose gradient the launch would cut off, by writing floats while
/// autograd records.
static std::optional<size_t> findLostGradient(const Call &call, const Program &program) {
  for (const auto &[position, tensor] : call.getTensors()) {
    if (!isRecorded(tensor))
      continue;
    for (const runtime::Parameter &parameter : program.kernel->getSignature().parameters)
      if (parameter.written && isFloat(parameter.type))
        return position;
    break;
  }
  return std::nullopt;
}

static void bumpVersions(const Call &call, const Program &program) {
  const auto &parameters = program.kernel->getSignature().parameters;
  for (const auto &[position, tensor] : call.getTensors())
    if (position < parameters.size() && parameters[position].written)
      bumpVersion(tensor);
}

static void launch(nb::handle self, nb::handle args, nb::handle keywords) {
  auto [values, fresh] = bindCall(self, args, keywords);
  // The call moves into a Python object only if Python needs to see it.
  const Call *call = &fresh;
  nb::object shared;
  auto share = [&, &fresh = fresh]() -> nb::handle {
    if (!shared) {
      shared = nb::cast(std::move(fresh));
      call = nb::inst_ptr<Call>(shared);
    }
    return shared;
  };

  nb::handle table = nb::inst_ptr<Launcher>(self)->table;
  nb::object entry = nb::borrow(PyDict_GetItem(table.ptr(), call->getKey().ptr()));
  if (!entry || !isCurrent(entry))
    entry = callPython(self.attr("_specialize"), values, share());
  if (!call->getImmutable().empty())
    callPython(self.attr("_warn_of_writes"), values, share(), entry);

  const auto &program = *nb::inst_ptr<Program>(at(entry, kProgram));
  const auto &device = *nb::inst_ptr<Device>(at(entry, kDevice));
  if (std::optional<size_t> position = findLostGradient(*call, program))
    callPython(self.attr("_warn_of_gradient"), values, share(), *position);
  runtime::Status status = program.launch(*call, device, call->getStream());
  if (status.failed())
    entry =
        callPython(self.attr("_recover"), values, share(), entry, makeException(status.getError()));
  bumpVersions(*call, *nb::inst_ptr<Program>(at(entry, kProgram)));
}

/// While this is a list, the calls of this thread go there and launch nothing.
static thread_local PyObject *recorded = nullptr;

static nb::list recordCalls(nb::handle function, const nb::tuple &args, const nb::dict &keywords) {
  struct Restore {
    PyObject *outer;
    ~Restore() { recorded = outer; }
  };
  nb::list calls;
  Restore restore{std::exchange(recorded, calls.ptr())};
  applyPython(function, args, keywords);
  return calls;
}

static PyObject *callSlot(PyObject *self, PyObject *args, PyObject *keywords) noexcept {
  return callFromPython([&] {
    nb::handle kernel = self, arguments = args;
    auto named = [&] { return keywords ? nb::borrow(keywords) : nb::dict(); };
    if (recorded)
      nb::borrow<nb::list>(recorded).append(nb::make_tuple(kernel, arguments, named()));
    else if (!isTorchTracing() ||
             !callPython(kernel.attr("_capture"), arguments, named()).is(Py_True))
      launch(self, args, keywords);
  });
}

/// Dynamo cannot look into a slot, and follows a call by looking `__call__` up. Assigning that to
/// the class would replace the slot too, and put a Python frame into every launch.
static void setTracedCall(const nb::type_object &type, nb::handle function) {
  nb::object members = nb::steal(PyObject_GenericGetDict(type.ptr(), nullptr));
  if (!members || PyDict_SetItemString(members.ptr(), "__call__", function.ptr()) != 0)
    throw nb::python_error();
  PyType_Modified(reinterpret_cast<PyTypeObject *>(type.ptr()));
}

// A kernel's table reaches the globals that it read, and those often hold the kernel. The dicts
// in such a cycle can break it, so a launcher need only report its references.
static int traverseSlot(PyObject *self, visitproc visit, void *arg) {
  Py_VISIT(Py_TYPE(self));
  if (nb::inst_ready(self)) {
    const Launcher &launcher = *nb::inst_ptr<Launcher>(self);
    for (PyObject *member : {launcher.names.ptr(), launcher.defaults.ptr(), launcher.table.ptr()})
      Py_VISIT(member);
  }
  return 0;
}

void bindLauncher(nb::module_ &module) {
  nb::class_<Call>(module, "Call")
      .def_prop_ro("key", &Call::getKey)
      .def_prop_ro("leaves", &Call::getLeaves)
      .def_prop_ro("size_classes", &Call::getSizeClasses)
      .def_prop_ro("held", &Call::getHeld)
      .def_prop_ro("immutable", &Call::getImmutable)
      .def_prop_ro("stream",
                   [](const Call &call) { return reinterpret_cast<uintptr_t>(call.getStream()); });

  module.def(
      "describe",
      [](nb::handle name, nb::handle value) {
        Call call;
        call.addValue(name, value, /*sized=*/false);
        call.finish();
        return call.getLeaves();
      },
      nb::arg("name"), nb::arg("value").none());

  module.def("is_current", isCurrent, nb::arg("entry"));
  module.def("record_calls", recordCalls, nb::arg("function"), nb::arg("arguments"),
             nb::arg("keywords"));
  module.def("set_traced_call", setTracedCall, nb::arg("kind"), nb::arg("function"));

  module.attr("POSITIONAL") = int(kPositional);
  module.attr("KEYWORD") = int(kKeyword);
  module.attr("REST") = int(kRest);
  module.attr("CONSTANT") = int(kConstant);
  module.attr("SIZED") = int(kSized);

  static const PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void *>(callSlot)},
                                      {Py_tp_traverse, reinterpret_cast<void *>(traverseSlot)},
                                      {0, nullptr}};
  nb::class_<Launcher>(module, "Launcher", nb::type_slots(slots), nb::is_generic())
      .def(
          "__init__",
          [](Launcher *self, const nb::dict &traits, const nb::dict &defaults,
             const nb::dict &table) {
            new (self) Launcher{nb::tuple(traits.keys()), defaults,
                                nb::cast<std::vector<uint8_t>>(traits.values()), table};
          },
          nb::arg("traits"), nb::arg("defaults"), nb::arg("table"))
      .def(
          "_launch",
          [](nb::handle_t<Launcher> self, const nb::tuple &args, const nb::dict &keywords) {
            launch(self, args, keywords);
          },
          nb::arg("args"), nb::arg("keywords"))
      .def(
          "_bind",
          [](nb::handle_t<Launcher> self, const nb::tuple &args, const nb::dict &keywords) {
            auto [values, call] = bindCall(self, args, keywords);
            return nb::make_tuple(values, std::move(call));
          },
          nb::arg("args"), nb::arg("keywords"));
}

} // namespace mlir::tile::python
