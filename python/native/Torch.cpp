// What DLPack leaves unsaid about a PyTorch tensor.
//
// Asking through Python's methods takes about 200 ns a tensor, and `is_neg` gives up the GIL. So
// the functions behind them are looked up in the PyTorch that is loaded. With a release that lacks
// them, or lays its objects out otherwise, no tensor counts as plain: launches are slower, and
// still right.

#include "Torch.h"

#include <dlfcn.h>

namespace mlir::tile::python {
namespace {

/// A `tensor` is the address of an `at::Tensor`. The last two are of PyTorch's stable C interface.
struct Functions {
  bool (*requiresGrad)(const void *implementation) = nullptr;
  void (*bumpVersion)(const void *tensor) = nullptr;
  bool (*isNegated)(const void *tensor) = nullptr;
  int32_t (*getStorageBytes)(const void *tensor, int64_t *bytes) = nullptr;
  int32_t (*getStorageOffset)(const void *tensor, int64_t *elements) = nullptr;

  bool areFound() const { return isNegated && getStorageBytes && getStorageOffset; }
};

/// The start of a tensor's Python object. An `at::Tensor` is one pointer, which `_cdata` shows.
struct TensorObject {
  PyObject head;
  uintptr_t tensor;
};

} // namespace

static const uintptr_t *unwrap(nb::handle tensor) {
  return &reinterpret_cast<const TensorObject *>(tensor.ptr())->tensor;
}

static Functions findFunctions(nb::handle tensor, const void *address) {
  Functions functions;
  Dl_info info;
  nb::object shown = nb::getattr(tensor, "_cdata", nb::none());
  if (!shown.equal(nb::int_(*unwrap(tensor))) || !dladdr(address, &info))
    return functions;
  if (void *library = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD)) {
    auto find = [&]<typename Function>(Function &function, const char *name) {
      function = reinterpret_cast<Function>(dlsym(library, name));
    };
    find(functions.requiresGrad, "_ZNK3c1010TensorImpl13requires_gradEv");
    find(functions.bumpVersion, "_ZN5torch8autograd4impl12bump_versionERKN2at6TensorE");
    find(functions.isNegated, "_ZN2at6native6is_negERKNS_6TensorE");
    find(functions.getStorageBytes, "aoti_torch_get_storage_size");
    find(functions.getStorageOffset, "aoti_torch_get_storage_offset");
  }
  return functions;
}

/// The GIL guards this. A guarded initializer could deadlock, since it may run Python code.
static std::optional<Functions> loaded;

static const Functions &getFunctions(nb::handle tensor, const void *library) {
  if (!loaded)
    loaded = findFunctions(tensor, library);
  return *loaded;
}

bool requiresGrad(nb::handle tensor) {
  if (loaded && loaded->requiresGrad)
    return loaded->requiresGrad(toPointer(*unwrap(tensor)));
  return tensor.attr("requires_grad").is(Py_True);
}

bool tryBumpVersion(nb::handle tensor) {
  if (!loaded || !loaded->bumpVersion)
    return false;
  try {
    loaded->bumpVersion(unwrap(tensor));
  } catch (const std::exception &) {
    // A tensor that was made in inference mode has no version.
    return false;
  }
  return true;
}

std::optional<TensorStorage> findTensorStorage(nb::handle tensor, const void *library) {
  const Functions &torch = getFunctions(tensor, library);
  TensorStorage storage{};
  if (!torch.areFound() || torch.getStorageBytes(unwrap(tensor), &storage.bytes) ||
      torch.getStorageOffset(unwrap(tensor), &storage.offset))
    return std::nullopt;
  return storage;
}

bool isPlainTensor(nb::handle tensor, const ArrayView &view, const void *library) {
  std::optional<TensorStorage> storage = findTensorStorage(tensor, library);
  if (!storage || getFunctions(tensor, library).isNegated(unwrap(tensor)))
    return false;
  auto [bytes, offset] = *storage;

  // PyTorch has no negative strides, and refuses a view whose reach overflows.
  int64_t last = offset, elementBytes = getBytes(view.type);
  for (size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (view.shape[axis] == 0)
      return true;
    last += (view.shape[axis] - 1) * view.strides[axis];
  }
  bool hasStorage = reinterpret_cast<intptr_t>(view.data) != offset * elementBytes;
  return view.data && hasStorage && (last + 1) * elementBytes <= bytes;
}

} // namespace mlir::tile::python
