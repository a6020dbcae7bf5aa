// Linear maps over GF(2), between integers seen as vectors of bits. Internal.

#ifndef TILE_LAYOUT_LINEARMAP_H
#define TILE_LAYOUT_LINEARMAP_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"

#include <cstdint>
#include <optional>

namespace mlir::tile {

/// Column k is the image of bit k, and the image of an integer is the xor of its bits' columns.
class LinearMap {
public:
  LinearMap() = default;
  LinearMap(std::initializer_list<uint32_t> columns) : columns(columns) {}
  explicit LinearMap(llvm::ArrayRef<uint32_t> columns) : columns(columns) {}

  static LinearMap identity(unsigned bits);

  /// The number of input bits, and of inputs.
  unsigned size() const { return columns.size(); }
  int64_t count() const { return int64_t{1} << size(); }

  uint32_t operator[](unsigned bit) const { return columns[bit]; }
  llvm::ArrayRef<uint32_t> getColumns() const { return columns; }
  const uint32_t *begin() const { return columns.begin(); }
  const uint32_t *end() const { return columns.end(); }
  void append(uint32_t column) { columns.push_back(column); }

  uint32_t operator()(uint32_t input) const;

  /// The map x -> outer(this(x)).
  LinearMap then(const LinearMap &outer) const;
  /// A map whose low input bits are this one's and whose high ones are `high`'s.
  LinearMap concat(const LinearMap &high) const;

  /// The output bits that some input sets.
  uint32_t reach() const;
  /// The input bits whose columns are zero.
  uint32_t zeroBits() const;
  unsigned rank() const;

  /// An input that gives `output`, built from the lowest columns that will do.
  std::optional<uint32_t> preimage(uint32_t output) const;
  /// A map back from `outputBits` bits, which this map must reach in full. Where several inputs
  /// give one output it picks the `preimage`, so zero columns stay unused.
  LinearMap rightInverse(unsigned outputBits) const;

  bool operator==(const LinearMap &other) const = default;

private:
  llvm::SmallVector<uint32_t, 8> columns;
};

} // namespace mlir::tile

#endif // TILE_LAYOUT_LINEARMAP_H
