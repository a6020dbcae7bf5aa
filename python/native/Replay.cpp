// The warm path of an operation on PyTorch's tensors. `tilewright.ops._replay` makes its recipes.

#include "Autograd.h"
#include "Bindings.h"

namespace mlir::tile::python {

namespace {

/// All that an operation may learn of its arguments. Of addresses, that is only which tensors meet.
struct Key {
  std::string bytes;
  std::vector<Bounds> tensors;
};

} // namespace

static bool appendTensor(Key &key, nb::handle tensor) {
  std::optional<Bounds> bounds = appendGeometry(key.bytes, tensor);
  if (!bounds)
    return false;
  for (Bounds other : key.tensors)
    key.bytes += bounds->meets(other) ? '\1' : '\0';
  key.tensors.push_back(*bounds);
  return true;
}

/// Gives false for any other kind of argument than a tensor, a scalar or a sequence of scalars.
static bool appendToKey(Key &key, nb::handle value, bool isItem = false) {
  auto append = [&](auto field) {
    key.bytes.append(reinterpret_cast<const char *>(&field), sizeof(field));
    return true;
  };
  PyObject *object = value.ptr();
  append(reinterpret_cast<uintptr_t>(Py_TYPE(object)));
  if (value.is_none() || PyBool_Check(object))
    return append(value.is(Py_True));
  if (PyFloat_CheckExact(object))
    return append(PyFloat_AsDouble(object));
  if (PyLong_CheckExact(object)) {
    int overflow = 0;
    return append(PyLong_AsLongLongAndOverflow(object, &overflow)) && !overflow;
  }
  if (PyUnicode_CheckExact(object)) {
    key.bytes += nb::borrow<nb::str>(value).c_str();
    return append('\0') && append(nb::len(value));
  }
  if (isItem)
    return false;
  if (!PyTuple_CheckExact(object) && !PyList_CheckExact(object))
    return isTensor(value) && appendTensor(key, value);
  append(nb::len(value));
  for (nb::handle item : value)
    if (!appendToKey(key, item, /*isItem=*/true))
      return false;
  return true;
}

static nb::object makeKey(const nb::tuple &arguments, const nb::dict &keywords) {
  Key key;
  key.bytes.reserve(512);
  key.tensors.reserve(arguments.size() + keywords.size());
  for (nb::handle value : arguments)
    if (!appendToKey(key, value))
      return nb::none();
  // No type's address starts with this byte.
  key.bytes += '\1';
  for (auto [name, value] : keywords)
    if (!appendToKey(key, name) || !appendToKey(key, value))
      return nb::none();
  return nb::bytes(key.bytes.data(), key.bytes.size());
}

/// Values are numbered: the arguments, the keywords' values, and then what each step gives. A step
/// is a function and the numbers of its arguments, or None for a tuple of those, or a constant
/// and None. The last one gives the result.
static nb::object follow(nb::handle recipe, const nb::tuple &arguments, const nb::dict &keywords) {
  size_t steps = NB_TUPLE_GET_SIZE(recipe.ptr());
  std::vector<nb::object> values;
  values.reserve(arguments.size() + keywords.size() + steps);
  for (nb::handle value : arguments)
    values.push_back(nb::borrow(value));
  for (auto [name, value] : keywords)
    values.push_back(nb::borrow(value));

  for (size_t step = 0; step < steps; ++step) {
    nb::handle function = at(at(recipe, step), 0), numbers = at(at(recipe, step), 1);
    if (numbers.is_none()) {
      values.push_back(nb::borrow(function));
      continue;
    }
    Py_ssize_t count = NB_TUPLE_GET_SIZE(numbers.ptr());
    nb::object given = nb::steal(PyTuple_New(count));
    if (!given)
      throw nb::python_error();
    for (Py_ssize_t index = 0; index < count; ++index) {
      nb::handle value = values.at(PyLong_AsSize_t(at(numbers, index).ptr()));
      NB_TUPLE_SET_ITEM(given.ptr(), index, value.inc_ref().ptr());
    }
    if (!function.is_none())
      given =
          nb::steal(orPark([&] { return PyObject_Call(function.ptr(), given.ptr(), nullptr); }));
    if (!given)
      throw nb::python_error();
    values.push_back(std::move(given));
  }
  return values.back();
}

void bindReplay(nb::module_ &module) {
  module.def(
      "replay",
      [](const nb::dict &recipes, nb::handle learn, nb::handle function, const nb::tuple &arguments,
         const nb::dict &keywords) {
        nb::object key = makeKey(arguments, keywords);
        if (key.is_none())
          return applyPython(function, arguments, keywords);
        nb::object recipe = nb::borrow(PyDict_GetItem(recipes.ptr(), key.ptr()));
        if (!recipe || recipe.is_none())
          return callPython(learn, key, arguments, keywords);
        return recipe.is(Py_False) ? applyPython(function, arguments, keywords)
                                   : follow(recipe, arguments, keywords);
      },
      nb::arg("recipes"), nb::arg("learn"), nb::arg("function"), nb::arg("arguments"),
      nb::arg("keywords"));
}

} // namespace mlir::tile::python
