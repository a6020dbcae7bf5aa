// The number formats of GPUs.

#ifndef TILE_SIMULATOR_MODELS_NUMBERS_H
#define TILE_SIMULATOR_MODELS_NUMBERS_H

#include "Machine/Program.h"

#include <cstddef>

namespace mlir::tile::sim {

constexpr uint32_t getBytes(Number format) {
  constexpr uint8_t bytes[] = {2, 2, 1, 1, 1, 1, 1, 1, 4, 4, 8};
  return bytes[static_cast<unsigned>(format)];
}

constexpr bool isInteger(Number format) { return format == Number::S8 || format == Number::U8; }

/// What the chip takes a format to mean.
inline Number getVariant(Number format, const Program &program) {
  if (!program.hasFnuzFloats)
    return format;
  return format == Number::E4M3   ? Number::E4M3FNUZ
         : format == Number::E5M2 ? Number::E5M2FNUZ
                                  : format;
}

/// Reads `count` consecutive numbers. `T` is `int32_t` for integers, else `float` or `double`.
template <typename T>
void decode(Number format, const void *from, size_t count, T *to);

/// The same for E2M1, of which a byte holds two, the first one low.
void decodeFloat4(const void *from, size_t count, float *to);

/// A block scale: a UE8M0, or else a UE4M3, whose top bit has no meaning.
float decodeScale(uint8_t bits, bool isPowerOfTwo);

/// The bits of the nearest F16, BF16, F32 or F64.
uint64_t encode(Number format, double value);

/// Adds the product of a row-major m x k and k x n matrix to `d`. Integers wrap.
template <typename T>
void multiplyAdd(const Product &product, const T *a, const T *b, T *d);

} // namespace mlir::tile::sim

#endif // TILE_SIMULATOR_MODELS_NUMBERS_H
