// The Python objects that the binding uses, and how its failures become exceptions.

#include "Interop.h"

#include "Process.h"

namespace mlir::tile::python {

static nb::object importName(const char *module, const char *name) {
  return nb::module_::import_(module).attr(name);
}

static Imports importAll() {
  // `_arrays` imports ml_dtypes, from which NumPy learns the names of the narrow floats.
  Imports imports = {
      .ndarray = importName("numpy", "ndarray").release(),
      .numpyScalar = importName("numpy", "generic").release(),
      .strided = importName("tilewright._arrays", "Strided").release(),
      .findExchange = importName("tilewright._arrays", "find_exchange").release(),
      .exportArray = importName("tilewright._arrays", "export").release(),
      .interruptibly = importName("tilewright._process", "interruptibly").release(),
      .findProbes = importName("tilewright._probes", "find_probes").release(),
  };
  nb::list dtypes;
  nb::dict codes;
  for (unsigned code = 0; code <= static_cast<unsigned>(runtime::DType::Float64); ++code) {
    nb::object dtype = importName("numpy", "dtype")(toPython(getName(runtime::DType(code))));
    dtypes.append(dtype);
    codes[dtype] = code;
  }
  imports.dtypes = dtypes.release();
  imports.dtypeCodes = codes.release();
  return imports;
}

const Imports &getImports() {
  static const Imports imports = importAll();
  return imports;
}

nb::object toPython(runtime::DType type) {
  return getImports().dtypes[static_cast<unsigned>(type)];
}

nb::str toPython(std::string_view text) {
  PyObject *decoded = PyUnicode_DecodeUTF8(text.data(), Py_ssize_t(text.size()), "replace");
  if (!decoded)
    throw nb::python_error();
  return nb::steal<nb::str>(decoded);
}

nb::tuple toPython(const runtime::Note &note) {
  nb::list chain;
  for (const runtime::SourceLocation &place : note.where)
    chain.append(nb::make_tuple(toPython(place.file), place.line, place.column));
  return nb::make_tuple(toPython(note.message), chain);
}

nb::list toNotes(const runtime::Error &error) {
  nb::list notes;
  notes.append(toPython(runtime::Note{error.message, error.where}));
  for (const runtime::Note &note : error.notes)
    notes.append(toPython(note));
  return notes;
}

nb::object makeException(const runtime::Error &error) {
  // What a signal's handler has raised, such as KeyboardInterrupt, is the cause of the error.
  if (PyErr_Occurred())
    throw nb::python_error();
  static constexpr const char *kinds[] = {"CompileError", "LaunchError", "SimulationError"};
  nb::module_ errors = nb::module_::import_("tilewright._errors");
  return callPython(errors.attr("from_notes"), errors.attr(kinds[error.kind]), toNotes(error));
}

void raise(nb::handle exception) {
  PyErr_SetObject(exception.type().ptr(), exception.ptr());
  throw nb::python_error();
}

void raiseArgumentError(const std::string &message) {
  raise(importName("tilewright._errors", "ArgumentError")(toPython(message)));
}

} // namespace mlir::tile::python
