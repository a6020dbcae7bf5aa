// Reads the address, shape, strides and device of any library's array.

#ifndef TILE_PYTHON_ARRAYS_H
#define TILE_PYTHON_ARRAYS_H

#include "Interop.h"

#include "tile/Runtime/Device.h"

namespace mlir::tile::python {

/// Where an array's elements are: DLPack's device type, and the ordinal.
struct Home {
  static constexpr int32_t kHost = 1;

  int32_t kind = kHost;
  int32_t ordinal = 0;
};

/// An array as its library describes it. It is valid until the next one is read.
struct ArrayView {
  void *data;
  runtime::DType type;
  std::span<const int64_t> shape;
  /// Null for a dense array in row-major order.
  const int64_t *strides;
  bool stridesInBytes = false;
  bool writable = true;
  /// Its library counts on it not to change, but does not say that it is read-only.
  bool immutable = false;
  Home home;
};

/// All the memory that a pointer's tensor is a view of.
struct Storage {
  uintptr_t base;
  int64_t bytes;
  uintptr_t pointer;
  Home home;
};

/// Gives nothing unless `value` is a tensor of PyTorch's that has elements.
std::optional<Storage> readStorage(nb::handle value);

/// The lowest address of a tensor's bytes, and the one past the highest. Operations decide by
/// `Strided.bounds`, so their recipes need the two to agree.
struct Bounds {
  uintptr_t low, high;

  bool meets(Bounds other) const { return std::max(low, other.low) < std::min(high, other.high); }
};

/// Adds the dtype, device, shape and strides of one of PyTorch's tensors, or gives nothing.
std::optional<Bounds> appendGeometry(std::string &key, nb::handle tensor);

/// What is wrong with a value, as the rest of a sentence that starts with its name.
struct BadArgument {
  std::string reason;
};

struct ExchangeApi;

/// Reads the arrays of one call. The first one on a GPU gives the call its stream, and the others
/// are made ready for that stream.
class ArrayReader {
public:
  /// Gives nothing if `value` is no array, and throws `BadArgument` if it is an unusable one.
  std::optional<ArrayView> read(nb::handle value);

  runtime::Stream getStream() const { return stream.value_or(nullptr); }

private:
  ArrayView readNumPy(nb::handle array);
  ArrayView readStrided(nb::handle array);
  std::optional<ArrayView> readByExchange(nb::handle tensor, const ExchangeApi &exchange);
  std::optional<ArrayView> readByCapsule(nb::handle value);

  std::optional<runtime::Stream> stream;
  /// Capsules, whose producers may free the elements once they die.
  std::vector<nb::object> owners;
  std::vector<int64_t> stridedSizes;
};

} // namespace mlir::tile::python

#endif // TILE_PYTHON_ARRAYS_H
