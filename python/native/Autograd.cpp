// What a launch owes to PyTorch's autograd and tracers.
//
// These questions are asked on every launch, so they go to PyTorch's C++ functions and run no
// Python code.

#include "Autograd.h"

#include "Process.h"
#include "Torch.h"

#include <dlfcn.h>

namespace mlir::tile::python {
namespace {

/// The fields of `tilewright._probes.Probes`.
enum Probe : uint8_t {
  kTensor,
  kParameter,
  kLibrary,
  kIsIncluded,
  kIsExcluded,
  kTracingKeys,
  kAutocastKeys,
  kForwardAd,
  kIsGradEnabled,
  kBumpVersions,
};

/// Asks whether one of this thread's sets of dispatch keys holds certain ones.
class KeyTest {
public:
  KeyTest(void *native, nb::handle fallback, nb::handle keys)
      : native(reinterpret_cast<bool (*)(uint16_t)>(native)), fallback(fallback), keys(keys) {
    for (nb::handle key : keys)
      numbers.push_back(nb::cast<uint16_t>(key.attr("value")));
  }

  bool anyGives(bool answer) const {
    for (size_t index = 0; index < numbers.size(); ++index)
      if ((native ? native(numbers[index]) : fallback(at(keys, index)).is(Py_True)) == answer)
        return true;
    return false;
  }

private:
  /// Null with a release that lacks it. Launches are then slower, and still right.
  bool (*native)(uint16_t);
  nb::handle fallback, keys;
  std::vector<uint16_t> numbers;
};

struct Torch {
  nb::handle probes;
  KeyTest tracing, autocast;
};

} // namespace

/// Null until PyTorch is loaded, and then never freed. The GIL guards it.
static const Torch *torch = nullptr;

static bool findTorch() {
  if (torch)
    return true;
  static nb::handle name = nb::str("torch").release();
  nb::handle module = PyDict_GetItem(PyImport_GetModuleDict(), name.ptr());
  nb::object found = module ? callPython(getImports().findProbes, module) : nb::none();
  if (found.is_none())
    return false;
  nb::handle probes = found.release();
  void *library = dlopen(nb::str(at(probes, kLibrary)).c_str(), RTLD_LAZY | RTLD_NOLOAD);
  auto makeTest = [&](const char *symbol, Probe fallback, Probe keys) {
    return KeyTest(library ? dlsym(library, symbol) : nullptr, at(probes, fallback),
                   at(probes, keys));
  };
  torch = new Torch{probes,
                    makeTest("_ZN3c104impl28tls_is_dispatch_key_includedENS_11DispatchKeyE",
                             kIsIncluded, kTracingKeys),
                    makeTest("_ZN3c104impl28tls_is_dispatch_key_excludedENS_11DispatchKeyE",
                             kIsExcluded, kAutocastKeys)};
  return true;
}

static nb::handle get(Probe probe) { return at(torch->probes, probe); }

bool isTensor(nb::handle value) {
  return findTorch() && PyType_IsSubtype(Py_TYPE(value.ptr()),
                                         reinterpret_cast<PyTypeObject *>(get(kTensor).ptr()));
}

bool isTorchTracing() {
  if (!findTorch())
    return false;
  static nb::handle name = PyUnicode_InternFromString("_current_level");
  PyObject *level = PyDict_GetItem(get(kForwardAd).ptr(), name.ptr());
  return torch->tracing.anyGives(true) || (level && PyLong_AsLong(level) >= 0);
}

bool isRecorded(nb::handle tensor) {
  return requiresGrad(tensor) && get(kIsGradEnabled)().is(Py_True);
}

void bumpVersion(nb::handle tensor) {
  if (!tryBumpVersion(tensor))
    callPython(get(kBumpVersions), nb::make_tuple(tensor));
}

/// Whether `holds` for a tensor among `values`, or in their lists down to this depth.
template <typename Predicate>
static bool anyTensor(nb::handle values, unsigned depth, Predicate holds) {
  nb::tuple items(values);
  for (size_t index = 0, count = items.size(); index < count; ++index) {
    nb::handle item = at(items, index);
    if (PyList_Check(item.ptr()) || PyTuple_Check(item.ptr())
            ? depth > 0 && anyTensor(item, depth - 1, holds)
            : isTensor(item) && holds(item))
      return true;
  }
  return false;
}

bool needsDispatcher(const nb::tuple &arguments, const nb::dict &keywords) {
  if (!findTorch())
    return false;
  bool isWatched = isTorchTracing() || torch->autocast.anyGives(false);
  auto needs = [&](nb::handle tensor) {
    bool isPlain = tensor.type().is(get(kTensor)) || tensor.type().is(get(kParameter));
    return isWatched || !isPlain || isRecorded(tensor);
  };
  // The deepest argument of an operation is a grid of blocks.
  constexpr unsigned kDepth = 2;
  return anyTensor(arguments, kDepth, needs) ||
         (!keywords.empty() && anyTensor(keywords.values(), kDepth, needs));
}

} // namespace mlir::tile::python
