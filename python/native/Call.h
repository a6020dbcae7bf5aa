// The arguments of one call, flattened for the runtime, and the key of the code that they need.

#ifndef TILE_PYTHON_CALL_H
#define TILE_PYTHON_CALL_H

#include "Arrays.h"

namespace mlir::tile::python {

/// Two calls have the same key exactly if the front end sees the same in both: the nesting, each
/// array's dtype and rank, each scalar's type and each constant's value. It also holds the devices.
class Call {
public:
  Call();
  /// A call with just these arrays and scalars.
  explicit Call(const nb::list &leaves);
  Call(Call &&) = default;

  /// Adds a parameter's value. If `sized`, the key tells its rough size as well.
  void addValue(nb::handle name, nb::handle value, bool sized);
  void addConstant(nb::handle name, nb::handle value);
  /// Adds a scalar or an array that has been read already.
  void addScalar(const runtime::Argument &scalar) { arguments.push_back(scalar); }
  void addArray(const ArrayView &view, bool sized);
  void reserve(size_t count) {
    arguments.reserve(count);
    homes.reserve(count);
    sizes.reserve(2 * count);
    key.reserve(16 * count);
  }
  /// Ends the adding.
  void finish();

  std::span<const runtime::Argument> getArguments() const { return arguments; }
  runtime::Stream getStream() const { return reader.getStream(); }
  nb::bytes getKey() const { return nb::bytes(key.data(), key.size()); }

  /// The positions among the arguments of arrays that their libraries take to be immutable.
  const std::vector<size_t> &getImmutable() const { return immutable; }

  /// PyTorch's tensors among the arguments, each after its position.
  const std::vector<std::pair<size_t, nb::object>> &getTensors() const { return tensors; }

  /// The arguments as `Strided` arrays and Python's own scalars.
  nb::list getLeaves() const;
  /// The part of the key that tells sizes. Unlike the rest, it means the same in every process.
  nb::list getSizeClasses() const;
  /// The objects that the key names by address. Whoever keeps the key must keep these.
  nb::list getHeld() const;

private:
  enum class Tag : uint8_t;
  struct Place;

  void addValue(const Place &place, nb::handle value, bool sized);
  void addConstant(const Place &place, nb::handle value);
  bool addScalar(nb::handle value, bool sized);
  void addIdentity(nb::handle object);
  void addSizeClass(int64_t size);
  template <typename... Fields>
  void append(Fields... fields);
  template <typename Visit>
  void addSequence(const Place &place, nb::handle sequence, Visit visit);

  ArrayReader reader;
  std::vector<runtime::Argument> arguments;
  /// For each array in turn, its home, and its extents and strides.
  std::vector<Home> homes;
  std::vector<int64_t> sizes;
  std::string key, sizeClasses;
  std::vector<nb::object> held;
  std::vector<size_t> immutable;
  std::vector<std::pair<size_t, nb::object>> tensors;
};

} // namespace mlir::tile::python

#endif // TILE_PYTHON_CALL_H
