// Linear maps over GF(2).

#include "tile/Layout/LinearMap.h"

#include "llvm/ADT/STLExtras.h"

#include <array>
#include <bit>

namespace mlir::tile {
namespace {

/// The columns in echelon form. Each pivot remembers the input that gives it.
class Echelon {
public:
  explicit Echelon(const LinearMap &map) {
    for (auto [bit, column] : llvm::enumerate(map)) {
      Row row = reduce({column, 1U << bit});
      if (row.output != 0) {
        pivots[std::bit_width(row.output) - 1] = row;
        ++rank;
      }
    }
  }

  std::optional<uint32_t> solve(uint32_t output) const {
    Row row = reduce({output, 0});
    return row.output == 0 ? std::optional(row.input) : std::nullopt;
  }

  unsigned rank = 0;

private:
  struct Row {
    uint32_t output = 0;
    uint32_t input = 0;
  };

  Row reduce(Row row) const {
    while (row.output != 0) {
      const Row &pivot = pivots[std::bit_width(row.output) - 1];
      if (pivot.output == 0)
        break;
      row = {row.output ^ pivot.output, row.input ^ pivot.input};
    }
    return row;
  }

  std::array<Row, 32> pivots;
};

} // namespace

LinearMap LinearMap::identity(unsigned bits) {
  LinearMap map;
  for (unsigned bit = 0; bit < bits; ++bit)
    map.append(1U << bit);
  return map;
}

uint32_t LinearMap::operator()(uint32_t input) const {
  uint32_t output = 0;
  for (auto [bit, column] : llvm::enumerate(columns))
    if ((input >> bit) & 1)
      output ^= column;
  return output;
}

LinearMap LinearMap::then(const LinearMap &outer) const {
  LinearMap map;
  for (uint32_t column : columns)
    map.append(outer(column));
  return map;
}

LinearMap LinearMap::concat(const LinearMap &high) const {
  LinearMap map = *this;
  llvm::append_range(map.columns, high.columns);
  return map;
}

uint32_t LinearMap::reach() const {
  uint32_t bits = 0;
  for (uint32_t column : columns)
    bits |= column;
  return bits;
}

uint32_t LinearMap::zeroBits() const {
  uint32_t bits = 0;
  for (auto [bit, column] : llvm::enumerate(columns))
    if (column == 0)
      bits |= 1U << bit;
  return bits;
}

unsigned LinearMap::rank() const { return Echelon(*this).rank; }

std::optional<uint32_t> LinearMap::preimage(uint32_t output) const {
  return Echelon(*this).solve(output);
}

LinearMap LinearMap::rightInverse(unsigned outputBits) const {
  Echelon echelon(*this);
  LinearMap inverse;
  for (unsigned bit = 0; bit < outputBits; ++bit) {
    std::optional<uint32_t> input = echelon.solve(1U << bit);
    assert(input && "the map does not reach every output");
    inverse.append(input.value_or(0));
  }
  return inverse;
}

} // namespace mlir::tile
