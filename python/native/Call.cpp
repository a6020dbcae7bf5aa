// The arguments of one call, flattened for the runtime, and the key of the code that they need.

#include "Call.h"

#include "Autograd.h"
#include "Process.h"

#include <algorithm>
#include <bit>

namespace mlir::tile::python {

enum class Call::Tag : uint8_t { None, Bool, Int, Float, Text, NumPy, Array, Sequence, Object };

/// A parameter, or an item of a tuple or list within one.
struct Call::Place {
  static constexpr unsigned kMaxDepth = 64;

  nb::handle name;
  const Place *parent = nullptr;
  Py_ssize_t index = 0;
  unsigned depth = 0;

  std::string spell() const {
    return parent ? parent->spell() + "[" + std::to_string(index) + "]" : nb::str(name).c_str();
  }

  [[noreturn]] void reject(const std::string &reason) const {
    raiseArgumentError("argument '" + spell() + "' " + reason);
  }
};

Call::Call() {
  // Enough for most calls, so that none of these grows.
  arguments.reserve(12);
  homes.reserve(8);
  sizes.reserve(48);
  key.reserve(160);
}

Call::Call(const nb::list &leaves) : Call() {
  addValue(nb::str("arguments"), leaves, /*sized=*/false);
  finish();
}

template <typename... Fields>
void Call::append(Fields... fields) {
  (key.append(reinterpret_cast<const char *>(&fields), sizeof(fields)), ...);
}

template <typename Visit>
void Call::addSequence(const Place &place, nb::handle sequence, Visit visit) {
  if (place.depth == Place::kMaxDepth)
    Place{place.name}.reject("is nested too deeply, or contains itself");
  // A list may change while its items are read, and so is read from a copy.
  nb::tuple items(sequence);
  auto count = Py_ssize_t(items.size());
  // The type tells a list from a tuple, and gives a named tuple its fields.
  append(Tag::Sequence, count);
  addIdentity(sequence.type());
  for (Py_ssize_t index = 0; index < count; ++index)
    visit(Place{place.name, &place, index, place.depth + 1}, NB_TUPLE_GET_ITEM(items.ptr(), index));
}

void Call::addValue(nb::handle name, nb::handle value, bool sized) {
  addValue(Place{name}, value, sized);
}

void Call::addValue(const Place &place, nb::handle value, bool sized) {
  if (value.is_none())
    return append(Tag::None);
  if (PyTuple_Check(value.ptr()) || PyList_Check(value.ptr()))
    return addSequence(place, value,
                       [&](const Place &at, nb::handle item) { addValue(at, item, sized); });
  try {
    if (addScalar(value, sized))
      return;
    if (std::optional<ArrayView> view = reader.read(value)) {
      addArray(*view, sized);
      if (isTensor(value)) {
        tensors.reserve(homes.capacity());
        tensors.emplace_back(arguments.size() - 1, nb::borrow(value));
      }
      return;
    }
    if (nb::isinstance(value, getImports().numpyScalar) && addScalar(value.attr("item")(), sized))
      return;
  } catch (const BadArgument &bad) {
    place.reject(bad.reason);
  }
  place.reject("has type " + std::string(nb::inst_name(value).c_str()) +
               ", but a kernel takes arrays, int, float, bool, None, and tuples or lists of those; "
               "for a value that is fixed at compile time, annotate the parameter with tw.Const");
}

bool Call::addScalar(nb::handle value, bool sized) {
  if (PyBool_Check(value.ptr())) {
    append(Tag::Bool);
    arguments.emplace_back(value.is(Py_True));
  } else if (PyLong_Check(value.ptr())) {
    int overflow = 0;
    int64_t number = PyLong_AsLongLongAndOverflow(value.ptr(), &overflow);
    if (overflow)
      throw BadArgument{"does not fit int64, whose range is -2**63 to 2**63 - 1"};
    append(Tag::Int);
    arguments.emplace_back(number);
    if (sized)
      addSizeClass(number);
  } else if (PyFloat_Check(value.ptr())) {
    append(Tag::Float);
    arguments.emplace_back(PyFloat_AsDouble(value.ptr()));
  } else {
    return false;
  }
  return true;
}

void Call::addArray(const ArrayView &view, bool sized) {
  size_t rank = view.shape.size(), start = sizes.size();
  bool empty = std::ranges::find(view.shape, 0) != view.shape.end();
  if (!view.data && !empty)
    throw BadArgument{"has no memory behind it"};

  sizes.resize(start + 2 * rank);
  std::ranges::copy(view.shape, sizes.data() + start);
  int64_t *strides = sizes.data() + start + rank;
  int64_t elementBytes = getBytes(view.type);
  int shift = std::countr_zero(uint64_t(elementBytes));
  uint64_t dense = 1;
  for (size_t axis = rank; axis-- > 0; dense *= view.shape[axis]) {
    // Going through bytes restores the sign, which CuPy 14 loses in an unsigned division.
    uint64_t stride = view.strides ? view.strides[axis] : dense;
    auto bytes = int64_t(view.strides && view.stridesInBytes ? stride : stride << shift);
    if ((bytes & (elementBytes - 1)) && view.shape[axis] > 1 && !empty)
      throw BadArgument{"has a stride of " + std::to_string(bytes) +
                        " bytes, which is not a whole number of elements; pass a copy"};
    strides[axis] = bytes >> shift;
  }

  append(Tag::Array, view.type, uint32_t(rank), view.home);
  homes.push_back(view.home);
  if (view.immutable && view.writable)
    immutable.push_back(arguments.size());
  arguments.emplace_back(runtime::Array{
      .data = view.data, .rank = uint32_t(rank), .type = view.type, .writable = view.writable});
  if (sized) {
    for (int64_t extent : view.shape)
      addSizeClass(extent);
    sizeClasses.push_back(char(std::find(strides, strides + rank, 1) - strides));
  }
}

/// Sizes that round up to the same power of two are alike.
void Call::addSizeClass(int64_t size) {
  sizeClasses.push_back(char(size > 0 ? 1 + std::bit_width(uint64_t(size) - 1) : 0));
}

void Call::addConstant(nb::handle name, nb::handle value) { addConstant(Place{name}, value); }

void Call::addConstant(const Place &place, nb::handle value) {
  PyObject *object = value.ptr();
  if (PyLong_CheckExact(object)) {
    int overflow = 0;
    int64_t number = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (!overflow)
      return append(Tag::Int, number);
  } else if (PyFloat_CheckExact(object)) {
    return append(Tag::Float, PyFloat_AsDouble(object));
  } else if (PyUnicode_CheckExact(object)) {
    Py_ssize_t size = 0;
    const char *text = PyUnicode_AsUTF8AndSize(object, &size);
    if (!text)
      throw nb::python_error();
    append(Tag::Text, size);
    key.append(text, size);
    return;
  } else if (PyTuple_Check(object) || PyList_Check(object)) {
    return addSequence(place, value,
                       [&](const Place &at, nb::handle item) { addConstant(at, item); });
  } else if (PyType_IsSubtype(Py_TYPE(object),
                              reinterpret_cast<PyTypeObject *>(getImports().numpyScalar.ptr()))) {
    // Each is a new object, so it goes by its type and its bytes.
    append(Tag::NumPy);
    addIdentity(value.type());
    return addConstant(place, value.attr("tobytes")().attr("hex")());
  }
  addIdentity(value);
}

void Call::addIdentity(nb::handle object) {
  append(Tag::Object, reinterpret_cast<uintptr_t>(object.ptr()));
  held.push_back(nb::borrow(object));
}

void Call::finish() {
  key += sizeClasses;
  const int64_t *next = sizes.data();
  for (runtime::Argument &argument : arguments) {
    if (auto *array = std::get_if<runtime::Array>(&argument)) {
      array->shape = next;
      array->strides = next + array->rank;
      next = array->strides + array->rank;
    }
  }
}

template <typename Range>
static nb::list makeList(const Range &range) {
  nb::list list;
  for (const auto &item : range)
    list.append(item);
  return list;
}

nb::list Call::getLeaves() const {
  nb::list leaves;
  const Home *home = homes.data();
  auto convert = [&]<typename T>(const T &leaf) {
    if constexpr (std::is_same_v<T, runtime::Array>) {
      leaves.append(callPython(getImports().strided, reinterpret_cast<uintptr_t>(leaf.data),
                               toPython(leaf.type),
                               nb::tuple(makeList(std::span(leaf.shape, leaf.rank))),
                               nb::tuple(makeList(std::span(leaf.strides, leaf.rank))),
                               leaf.writable, nb::make_tuple(home->kind, home->ordinal)));
      ++home;
    } else {
      leaves.append(leaf);
    }
  };
  for (const runtime::Argument &argument : arguments)
    std::visit(convert, argument);
  return leaves;
}

nb::list Call::getSizeClasses() const {
  return nb::list(nb::bytes(sizeClasses.data(), sizeClasses.size()));
}

nb::list Call::getHeld() const { return makeList(held); }

} // namespace mlir::tile::python
