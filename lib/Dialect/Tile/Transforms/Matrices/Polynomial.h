// Integers as sums of products of scalars and of a matrix tile's two coordinates.
//
//     (pid * 64 + iota)[:, None] * pitch + iota[None, :]     64 pid pitch + pitch row + column
//
// An offset that a loop carries becomes a polynomial in the loop's counter. Any other op gives an
// atom, which is the same for two ops of one kind on equal polynomials.

#ifndef TILE_LIB_DIALECT_TILE_TRANSFORMS_MATRICES_POLYNOMIAL_H
#define TILE_LIB_DIALECT_TILE_TRANSFORMS_MATRICES_POLYNOMIAL_H

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Dialect/Tile/IR/TileOps.h"

#include <map>

namespace mlir::tile {

struct Factor {
  enum Kind : uint8_t { Coordinate, Invariant, Variant };

  /// An invariant is the same throughout the launch.
  Kind kind;
  /// The axis of a coordinate. Equal scalars have one number.
  size_t number;
  Value value;

  bool operator==(const Factor &other) const { return (*this <=> other) == 0; }
  std::strong_ordering operator<=>(const Factor &other) const {
    return std::tie(kind, number) <=> std::tie(other.kind, other.number);
  }
};

/// Its factors are in order.
using Monomial = std::vector<Factor>;

/// Its coefficients wrap, as the arithmetic that it stands for does.
class Polynomial {
public:
  Polynomial(int64_t constant = 0) { add({}, constant); }
  explicit Polynomial(const Monomial &factors) { add(factors, 1); }

  const std::map<Monomial, int64_t> &getTerms() const { return terms; }
  bool has(Factor::Kind kind) const;
  /// The terms that have a factor of this kind.
  Polynomial with(Factor::Kind kind) const;
  /// For each product of factors of this kind, even the empty one, what it is multiplied by.
  std::map<Monomial, Polynomial> collect(Factor::Kind kind) const;
  /// The quotient, if the divisor is one term and divides each of these.
  std::optional<Polynomial> divide(const Polynomial &divisor) const;

  bool operator==(const Polynomial &) const = default;
  friend Polynomial operator+(Polynomial a, const Polynomial &b);
  friend Polynomial operator*(const Polynomial &a, const Polynomial &b);
  friend Polynomial operator-(const Polynomial &a, const Polynomial &b) { return a + (b * -1); }

private:
  void add(const Monomial &factors, uint64_t coefficient);

  std::map<Monomial, int64_t> terms;
};

/// For each axis of a tile, the matrix's axis that it runs along, if its extent is above 1.
using AxisMap = SmallVector<unsigned, 4>;

/// The same for the source of a broadcast or a permutation, or of a reshape that only adds and
/// removes axes of extent 1.
std::optional<AxisMap> getSourceAxes(Operation *op, const AxisMap &axes);

/// A tile of positions that equals `position` wherever that is below `limit`.
struct Wrap {
  Polynomial position, limit;
  /// Whether it must not be negative either.
  bool isRemainder;
};

class Expander {
public:
  explicit Expander(KernelOp kernel) : kernel(kernel) {}

  Polynomial expand(Value scalar);
  /// With `wraps`, a remainder or a selection by position stands for that position, and is listed.
  std::optional<Polynomial> expand(Value tile, const AxisMap &axes,
                                   SmallVector<Wrap> *wraps = nullptr);

private:
  std::optional<Polynomial> expandOp(Operation *op, const AxisMap &axes, SmallVector<Wrap> *wraps);
  std::optional<Polynomial> expandWrap(Operation *op, const AxisMap &axes,
                                       SmallVector<Wrap> &wraps);
  std::optional<Polynomial> expandCarried(BlockArgument carried, const AxisMap &axes,
                                          SmallVector<Wrap> *wraps);
  Polynomial getAtom(Value value);

  KernelOp kernel;
  DenseMap<Value, Polynomial> scalars;
  /// Each atom's number, by its op's kind and operands, or else by its value.
  std::map<std::vector<intptr_t>, size_t> numbers;
  /// While the next value of something that a loop carries is being expanded, its axes.
  const AxisMap *pending = nullptr;
  unsigned depth = 0, visits = 0;
};

} // namespace mlir::tile

#endif // TILE_LIB_DIALECT_TILE_TRANSFORMS_MATRICES_POLYNOMIAL_H
