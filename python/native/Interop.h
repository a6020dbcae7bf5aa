// The Python objects that the binding uses, and how its failures become exceptions.

#ifndef TILE_PYTHON_INTEROP_H
#define TILE_PYTHON_INTEROP_H

#include "tile/Runtime/Argument.h"
#include "tile/Runtime/Error.h"

#include <nanobind/nanobind.h>

namespace mlir::tile::python {

namespace nb = nanobind;

/// These are looked up once, when the module loads, and live as long as the interpreter.
struct Imports {
  nb::handle ndarray, numpyScalar;
  /// From `tilewright._arrays`.
  nb::handle strided, findExchange, exportArray;
  /// From `tilewright._process`.
  nb::handle interruptibly;
  /// From `tilewright._probes`.
  nb::handle findProbes;
  /// NumPy's dtypes in the order of `runtime::DType`, and a dict from each to its position.
  nb::handle dtypes, dtypeCodes;
};

const Imports &getImports();

nb::object toPython(runtime::DType type);

/// Text from the compiler may quote a piece of a character.
nb::str toPython(std::string_view text);

/// `(message, [(file, line, column), ...])`.
nb::tuple toPython(const runtime::Note &note);

/// An item of a tuple, with no checks.
inline nb::handle at(nb::handle tuple, size_t index) {
  return NB_TUPLE_GET_ITEM(tuple.ptr(), Py_ssize_t(index));
}

/// Python holds addresses and streams as integers.
inline void *toPointer(uintptr_t address) {
  return reinterpret_cast<void *>(address); // NOLINT(performance-no-int-to-ptr)
}

/// An error and its notes, as a list of those.
nb::list toNotes(const runtime::Error &error);

nb::object makeException(const runtime::Error &error);

[[noreturn]] void raise(nb::handle exception);

/// Raises an error that is both a `LaunchError` and a `TypeError`.
[[noreturn]] void raiseArgumentError(const std::string &message);

inline void check(const runtime::Status &status) {
  if (status.failed())
    raise(makeException(status.getError()));
}

template <typename T>
T take(runtime::Result<T> result) {
  check(result);
  return std::move(*result);
}

} // namespace mlir::tile::python

#endif // TILE_PYTHON_INTEROP_H
