// Scalars of every element type, as the 64-bit words that plans and logs hold.

#ifndef TILE_LIB_RUNTIME_NUMBERS_H
#define TILE_LIB_RUNTIME_NUMBERS_H

#include "tile/Runtime/Argument.h"

namespace mlir::tile::runtime {

/// Keeps the low bits that an integer type has. They are sign-extended, unless it is a bool.
inline int64_t wrap(int64_t value, DType type) {
  if (type == DType::Bool)
    return value & 1;
  int64_t unused = 64 - 8 * getBytes(type);
  return static_cast<int64_t>(static_cast<uint64_t>(value) << unused) >> unused;
}

/// The number that a word stands for. A `long double` holds each of them exactly.
long double decode(int64_t word, DType type);

/// Converts as `tile.cast` does: to floats by rounding to nearest even, with saturation for those
/// of 8 bits, and to integers by truncating and saturating, with NaN giving 0.
int64_t encode(long double number, DType type);

/// The inverse of `findFloatFunction`.
std::string_view getFloatFunctionName(unsigned function);

/// Applies the function that `findFloatFunction` numbered.
int64_t applyFloatFunction(unsigned function, DType type, int64_t a, int64_t b, int64_t c);

/// The number as Python shows it: for a float, the fewest digits that identify it in its type.
std::string formatNumber(int64_t word, DType type);

} // namespace mlir::tile::runtime

#endif // TILE_LIB_RUNTIME_NUMBERS_H
