// How native code shares a process with Python: the GIL, Ctrl-C, forks, and the end of the
// interpreter.

#ifndef TILE_PYTHON_PROCESS_H
#define TILE_PYTHON_PROCESS_H

#include "Interop.h"

#include <cxxabi.h>

namespace mlir::tile::python {

/// Has forks wait for native work, and lets the process exit in spite of it.
void watchProcess();

/// Stops this thread for good.
[[noreturn]] void park();

/// Runs `work`, in which Python may take the GIL. Once the interpreter is ending, Python before
/// 3.14 ends a daemon thread that does so, by unwinding its stack. That would run destructors
/// without the GIL, and abort at the first `noexcept`. So the thread stays here, as in 3.14.
template <typename Work>
auto orPark(Work &&work) {
  try {
    return work();
  } catch (abi::__forced_unwind &) {
    park();
  }
}

/// Runs `work` for a slot of a type, and gives None or else null, with Python's error set.
template <typename Work>
PyObject *callFromPython(Work &&work) noexcept {
  try {
    orPark(work);
    return nb::none().release().ptr();
  } catch (nb::python_error &error) {
    error.restore();
  } catch (const std::bad_alloc &) {
    PyErr_NoMemory();
  } catch (const std::exception &error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

/// Calls Python code. Under `torch.compile`, it runs as it is written and is not traced.
nb::object applyPython(nb::handle function, const nb::tuple &arguments, nb::handle keywords = {});

template <typename... Arguments>
nb::object callPython(nb::handle function, Arguments &&...arguments) {
  return applyPython(function, nb::make_tuple(std::forward<Arguments>(arguments)...));
}

/// While one lives, this thread does native work and other Python threads run.
class GilReleased {
public:
  GilReleased();
  GilReleased(const GilReleased &) = delete;
  GilReleased &operator=(const GilReleased &) = delete;
  ~GilReleased();
};

/// While one lives, native work that has released the GIL has it back.
class GilRegained {
public:
  GilRegained();
  GilRegained(const GilRegained &) = delete;
  GilRegained &operator=(const GilRegained &) = delete;
  ~GilRegained();

private:
  bool wasReleased;
};

template <typename Work>
auto withoutGil(Work &&work) {
  GilReleased released;
  return work();
}

/// For callbacks from work that runs under `withoutGil`.
template <typename Work>
auto withGil(Work &&work) {
  GilRegained regained;
  return orPark(work);
}

/// Like `withoutGil`, but raises what a signal's handler raises meanwhile. LLVM cannot be stopped,
/// so `work` then goes on in another thread, and must own all that it uses.
template <typename Work>
auto interruptibly(const Work &work) {
  auto outcome = std::make_shared<std::optional<std::invoke_result_t<const Work &>>>();
  callPython(getImports().interruptibly,
             nb::cpp_function([outcome, work] { outcome->emplace(withoutGil(work)); }));
  return std::move(**outcome); // NOLINT(bugprone-unchecked-optional-access)
}

} // namespace mlir::tile::python

#endif // TILE_PYTHON_PROCESS_H
