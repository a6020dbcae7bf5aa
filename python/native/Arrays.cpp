// Reads the address, shape, strides and device of any library's array.
//
// PyTorch offers DLPack's table of C functions, which describes a tensor in tens of nanoseconds
// without our linking to it. Other libraries go through `__dlpack__`, and NumPy, which cannot
// export the narrow floats that way, through `__array_struct__`.

#include "Arrays.h"

#include "Process.h"
#include "Torch.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>

namespace mlir::tile::python {

using nb::dlpack::dltensor;
using runtime::DType;

/// The layout of `DLPackExchangeAPI`, major version 1.
struct ExchangeApi {
  uint32_t major, minor;
  const void *previous, *allocate, *toManaged, *fromManaged;
  int (*describe)(void *object, dltensor *tensor);
  int (*getStream)(int32_t kind, int32_t ordinal, void **stream);
};

namespace {

/// The layout of `DLManagedTensorVersioned`, major version 1.
struct VersionedTensor {
  static constexpr uint64_t kReadOnly = 1, kCopied = 2;

  uint32_t major, minor;
  const void *context, *deleter;
  uint64_t flags;
  dltensor tensor;
};

/// The layout of NumPy's `PyArrayInterface`.
struct NumPyInterface {
  static constexpr int kWritable = 0x400;

  int two, rank;
  char kind;
  int elementBytes, flags;
  const int64_t *shape, *strides;
  void *data;
};

} // namespace

[[noreturn]] static void rejectType(nb::handle array) {
  nb::object dtype = nb::getattr(array, "dtype", nb::str("unknown"));
  if (nb::getattr(dtype, "isnative", nb::none()).is(Py_False))
    throw BadArgument{"is not in this machine's byte order; convert it with "
                      "x.astype(x.dtype.newbyteorder('='))"};
  throw BadArgument{"has dtype " + std::string(nb::str(dtype).c_str()) +
                    ", which kernels do not support"};
}

/// Blames the argument for an exception that its library raised.
[[noreturn]] static void rejectExport(nb::python_error error) {
  if (!error.matches(PyExc_Exception))
    throw std::move(error);
  std::string reason = nb::str(error.value()).c_str();
  throw BadArgument{"cannot be used as an array: " + reason.substr(0, reason.find('\n'))};
}

static std::optional<DType> fromDLPack(nb::dlpack::dtype type) {
  using Code = nb::dlpack::dtype_code;
  struct Row {
    Code code;
    DType first, last;
  };
  static constexpr Row rows[] = {
      {Code::Float, DType::Float32, DType::Float64},
      {Code::Bfloat, DType::BFloat16, DType::BFloat16},
      {Code::Float, DType::Float16, DType::Float16},
      {Code::Int, DType::Int8, DType::Int64},
      {Code::UInt, DType::UInt8, DType::UInt64},
      {Code::Bool, DType::Bool, DType::Bool},
      {Code::Float8_E4M3FN, DType::Float8E4M3FN, DType::Float8E4M3FN},
      {Code::Float8_E5M2, DType::Float8E5M2, DType::Float8E5M2},
      {Code::Float8_E4M3FNUZ, DType::Float8E4M3FNUZ, DType::Float8E4M3FNUZ},
      {Code::Float8_E5M2FNUZ, DType::Float8E5M2FNUZ, DType::Float8E5M2FNUZ},
      {Code::Float8_E8M0FNU, DType::Float8E8M0FNU, DType::Float8E8M0FNU},
  };
  for (const Row &row : rows)
    if (Code(type.code) == row.code && type.lanes == 1)
      for (auto code = unsigned(row.first); code <= unsigned(row.last); ++code)
        if (getBytes(DType(code)) * 8 == type.bits)
          return DType(code);
  return std::nullopt;
}

static DType fromNumPy(nb::handle array) {
  PyObject *code = PyDict_GetItem(getImports().dtypeCodes.ptr(), array.attr("dtype").ptr());
  if (!code)
    rejectType(array);
  return DType(PyLong_AsLong(code));
}

/// Pinned memory belongs to the host, and managed memory to its GPU.
static Home getHome(nb::dlpack::device device) {
  switch (device.device_type) {
  case nb::device::cpu::value:
  case nb::device::cuda_host::value:
  case nb::device::rocm_host::value:
    return {};
  case nb::device::cuda_managed::value:
    return {nb::device::cuda::value, device.device_id};
  default:
    return {device.device_type, device.device_id};
  }
}

static ArrayView viewTensor(const dltensor &tensor, nb::handle array) {
  std::optional<DType> type = fromDLPack(tensor.dtype);
  if (!type)
    rejectType(array);
  // An offset into no memory must not pass for an address.
  return {.data = tensor.data ? static_cast<char *>(tensor.data) + tensor.byte_offset : nullptr,
          .type = *type,
          .shape = {tensor.shape, size_t(tensor.ndim)},
          .strides = tensor.strides,
          .home = getHome(tensor.device)};
}

/// The table of functions that reads instances of this type, or null.
static const ExchangeApi *findExchange(nb::handle type) {
  // The last answer, which the GIL guards. The type is kept, so that no other takes its address.
  static nb::handle lastType;
  static const ExchangeApi *last = nullptr;
  if (type.is(lastType))
    return last;
  nb::object capsule = orPark([&] { return getImports().findExchange(type); });
  auto *found = capsule.is_none()
                    ? nullptr
                    : static_cast<const ExchangeApi *>(nb::borrow<nb::capsule>(capsule).data());
  found = found && found->major == 1 && found->describe ? found : nullptr;
  last = found;
  std::exchange(lastType, type.inc_ref()).dec_ref();
  return found;
}

std::optional<Storage> readStorage(nb::handle value) {
  const ExchangeApi *exchange = findExchange(value.type());
  dltensor tensor;
  if (!exchange || exchange->describe(value.ptr(), &tensor)) {
    PyErr_Clear();
    return std::nullopt;
  }
  std::optional<TensorStorage> storage = findTensorStorage(value, exchange);
  int bits = tensor.dtype.bits * tensor.dtype.lanes;
  if (!storage || !tensor.data || bits % 8 != 0)
    return std::nullopt;
  uintptr_t pointer = reinterpret_cast<uintptr_t>(tensor.data) + tensor.byte_offset;
  return Storage{pointer - (storage->offset * (bits / 8)), storage->bytes, pointer,
                 getHome(tensor.device)};
}

static Bounds getBounds(const dltensor &tensor) {
  uintptr_t low = reinterpret_cast<uintptr_t>(tensor.data) + tensor.byte_offset;
  // PyTorch has no negative strides.
  int64_t last = 0, elements = 1;
  for (int32_t axis = tensor.ndim; axis-- != 0; elements *= tensor.shape[axis])
    last += (tensor.shape[axis] - 1) * (tensor.strides ? tensor.strides[axis] : elements);
  int64_t bytes = ((tensor.dtype.bits * tensor.dtype.lanes) + 7) / 8;
  return {low, elements == 0 ? low : low + ((last + 1) * bytes)};
}

std::optional<Bounds> appendGeometry(std::string &key, nb::handle tensor) {
  const ExchangeApi *exchange = findExchange(tensor.type());
  dltensor described;
  if (!exchange || exchange->describe(tensor.ptr(), &described)) {
    PyErr_Clear();
    return std::nullopt;
  }
  auto append = [&](const auto *fields, size_t count) {
    key.append(reinterpret_cast<const char *>(fields), fields ? count * sizeof(*fields) : 0);
  };
  append(&described.dtype, 1);
  append(&described.device, 1);
  append(&described.ndim, 1);
  append(described.shape, described.ndim);
  append(described.strides, described.ndim);
  return getBounds(described);
}

std::optional<ArrayView> ArrayReader::read(nb::handle value) {
  const Imports &imports = getImports();
  if (const ExchangeApi *exchange = findExchange(value.type()))
    if (std::optional<ArrayView> view = readByExchange(value, *exchange))
      return view;
  if (nb::isinstance(value, imports.ndarray))
    return readNumPy(value);
  if (value.type().is(imports.strided))
    return readStrided(value);
  return readByCapsule(value);
}

/// Gives nothing for a tensor that needs more care than this route takes.
std::optional<ArrayView> ArrayReader::readByExchange(nb::handle tensor,
                                                     const ExchangeApi &exchange) {
  dltensor described;
  if (exchange.describe(tensor.ptr(), &described)) {
    PyErr_Clear();
    return std::nullopt;
  }
  ArrayView view = viewTensor(described, tensor);
  if (!isPlainTensor(tensor, view, &exchange))
    return std::nullopt;

  if (view.home.kind != Home::kHost) {
    runtime::Stream current;
    if (exchange.getStream(view.home.kind, view.home.ordinal, &current))
      throw nb::python_error();
    if (stream && *stream != current)
      return std::nullopt;
    stream = current;
  }
  return view;
}

std::optional<ArrayView> ArrayReader::readByCapsule(nb::handle value) {
  if (!nb::hasattr(value.type(), "__dlpack__"))
    return std::nullopt;

  nb::object exported;
  try {
    exported = callPython(getImports().exportArray, value,
                          stream ? nb::cast(reinterpret_cast<uintptr_t>(*stream)) : nb::none());
  } catch (nb::python_error &error) {
    rejectExport(std::move(error));
  }
  if (auto chosen = nb::cast<std::optional<uintptr_t>>(exported[1]))
    stream = toPointer(*chosen);

  // The capsule is only borrowed from, so it stays unconsumed and calls the deleter itself.
  PyObject *capsule = owners.emplace_back(exported[0]).ptr();
  auto viewExported = [&](const dltensor &tensor) {
    ArrayView view = viewTensor(tensor, value);
    view.immutable = nb::cast<bool>(exported[2]);
    return view;
  };
  if (PyCapsule_IsValid(capsule, "dltensor"))
    return viewExported(*static_cast<dltensor *>(PyCapsule_GetPointer(capsule, "dltensor")));

  auto *versioned =
      static_cast<VersionedTensor *>(PyCapsule_GetPointer(capsule, "dltensor_versioned"));
  if (!versioned)
    rejectExport({});
  if (versioned->major != 1)
    throw BadArgument{"uses DLPack " + std::to_string(versioned->major) + ", but 1 was asked for"};
  ArrayView view = viewExported(versioned->tensor);
  // A write to a copy would be lost.
  view.writable = !(versioned->flags & (VersionedTensor::kReadOnly | VersionedTensor::kCopied));
  return view;
}

ArrayView ArrayReader::readNumPy(nb::handle array) {
  DType type = fromNumPy(array);
  nb::handle capsule = owners.emplace_back(array.attr("__array_struct__"));
  auto *described = static_cast<NumPyInterface *>(nb::cast<nb::capsule>(capsule).data());
  return {.data = described->data,
          .type = type,
          .shape = {described->shape, size_t(described->rank)},
          .strides = described->strides,
          .stridesInBytes = true,
          .writable = (described->flags & NumPyInterface::kWritable) != 0};
}

ArrayView ArrayReader::readStrided(nb::handle array) {
  stridedSizes.clear();
  for (const char *name : {"shape", "strides"})
    for (nb::handle size : array.attr(name))
      stridedSizes.push_back(nb::cast<int64_t>(size));
  size_t rank = stridedSizes.size() / 2;
  nb::object home = array.attr("home");
  return {.data = PyLong_AsVoidPtr(array.attr("address").ptr()),
          .type = fromNumPy(array),
          .shape = {stridedSizes.data(), rank},
          .strides = stridedSizes.data() + rank,
          .writable = nb::cast<bool>(array.attr("writable")),
          .home = {nb::cast<int32_t>(home[0]), nb::cast<int32_t>(home[1])}};
}

} // namespace mlir::tile::python
