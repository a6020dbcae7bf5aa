// Conversions, mathematical functions, and the checks of what integer instructions promise.

#include "Models/Numbers.h"
#include "Machine/Machine.h"
#include "Models/Models.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"

#include <bit>
#include <cmath>
#include <cstring>

namespace mlir::tile::sim {

using llvm::APFloat;
using FindModel = llvm::StringSwitch<std::optional<Model>>;

//===------------------------------------------------------------------------------------------===//
// Formats
//===------------------------------------------------------------------------------------------===//

float widenHalf(uint32_t bits) {
  uint32_t magnitude = (bits & 0x7FFF) << 13, sign = (bits & 0x8000) << 16;
  // Scaling rebiases the exponent, and normalises a subnormal.
  if (magnitude < 0x7C00 << 13)
    return std::bit_cast<float>(magnitude | sign) * 0x1p112F;
  return std::bit_cast<float>(magnitude | sign | 0x7F800000);
}

/// Rounds to the nearest even number with so many exponent and fraction bits, of which `largest`
/// is the bits of the greatest magnitude that may result. It is many times faster than `APFloat`.
template <int Exponent, int Fraction>
static uint32_t narrow(double value, uint32_t largest) {
  constexpr int kSign = Exponent + Fraction, kLeast = 2 - (1 << (Exponent - 1));
  if (std::isnan(value))
    return (1 << kSign) - 1;
  auto bits = std::bit_cast<uint64_t>(value);
  int exponent = int(bits >> 52 & 0x7FF) - 1023;
  int dropped = std::min(52 - Fraction + std::max(kLeast - exponent, 0), 63);
  uint64_t significand = (bits & llvm::maskTrailingOnes<uint64_t>(52)) | uint64_t(1) << 52;
  significand += (uint64_t(1) << (dropped - 1)) - 1 + (significand >> dropped & 1);
  // The leading one, and a carry out of it, add to the exponent.
  uint64_t magnitude =
      (uint64_t(std::max(exponent - kLeast, 0)) << Fraction) + (significand >> dropped);
  return std::min<uint64_t>(magnitude, largest) | bits >> 63 << kSign;
}

uint32_t narrowToHalf(double value) { return narrow<5, 10>(value, 0x7C00); }
uint32_t narrowToBFloat(double value) { return narrow<8, 7>(value, 0x7F80); }

uint64_t encode(Number format, double value) {
  if (format == Number::F16)
    return narrowToHalf(value);
  if (format == Number::BF16)
    return narrowToBFloat(value);
  return format == Number::F64 ? std::bit_cast<uint64_t>(value)
                               : std::bit_cast<uint32_t>(float(value));
}

static const std::array<float, 256> &getByteValues(Number format) {
  auto tabulate = [](const llvm::fltSemantics &semantics) {
    std::array<float, 256> values;
    for (unsigned bits = 0; bits < values.size(); ++bits)
      values[bits] = APFloat(semantics, llvm::APInt(8, bits)).convertToFloat();
    return values;
  };
  static const std::array tables = {
      tabulate(APFloat::Float8E4M3FN()), tabulate(APFloat::Float8E5M2()),
      tabulate(APFloat::Float8E4M3FNUZ()), tabulate(APFloat::Float8E5M2FNUZ())};
  return tables[unsigned(format) - unsigned(Number::E4M3)];
}

void decodeFloat4(const void *from, size_t count, float *to) {
  constexpr std::array kMagnitudes = {0.0F, 0.5F, 1.0F, 1.5F, 2.0F, 3.0F, 4.0F, 6.0F};
  for (size_t i = 0; i < count; ++i) {
    unsigned nibble = static_cast<const uint8_t *>(from)[i / 2] >> (i % 2 * 4);
    to[i] = nibble & 8 ? -kMagnitudes[nibble & 7] : kMagnitudes[nibble & 7];
  }
}

float decodeScale(uint8_t bits, bool isPowerOfTwo) {
  if (isPowerOfTwo)
    return bits == 0xFF ? NAN : std::ldexp(1.0F, bits - 127);
  return getByteValues(Number::E4M3)[bits & 0x7F];
}

template <typename Bits, typename T, typename Convert>
static void decodeEach(const void *from, size_t count, T *to, Convert convert) {
  for (size_t i = 0; i < count; ++i) {
    Bits bits;
    std::memcpy(&bits, static_cast<const std::byte *>(from) + i * sizeof(Bits), sizeof(Bits));
    to[i] = T(convert(bits));
  }
}

template <typename T>
void decode(Number format, const void *from, size_t count, T *to) {
  auto toFloat = [](uint32_t bits) { return std::bit_cast<float>(bits); };
  switch (format) {
  case Number::F16:
    return decodeEach<uint16_t>(from, count, to, widenHalf);
  case Number::BF16:
    return decodeEach<uint16_t>(from, count, to,
                                [&](uint32_t bits) { return toFloat(bits << 16); });
  case Number::S8:
    return decodeEach<uint8_t>(from, count, to, llvm::SignExtend32<8>);
  case Number::U8:
    return decodeEach<uint8_t>(from, count, to, std::identity());
  case Number::TF32:
    // A matrix unit ignores the low bits, and does not round them.
    return decodeEach<uint32_t>(from, count, to,
                                [&](uint32_t bits) { return toFloat(bits & ~0x1FFF); });
  case Number::F32:
    return decodeEach<float>(from, count, to, std::identity());
  case Number::F64:
    return decodeEach<double>(from, count, to, std::identity());
  default:
    return decodeEach<uint8_t>(
        from, count, to, [&values = getByteValues(format)](uint8_t bits) { return values[bits]; });
  }
}

template <typename T>
void multiplyAdd(const Product &product, const T *a, const T *b, T *d) {
  size_t m = product.m, n = product.n, k = product.k;
  // The products of narrower formats are exact anyway.
  bool isFused = product.a == Number::F32 || product.a == Number::F64;
  for (size_t i = 0; i < m; ++i) {
    T *__restrict row = d + i * n;
    for (size_t l = 0; l < k; ++l) {
      T factor = a[i * k + l];
      for (size_t j = 0; j < n; ++j) {
        if constexpr (std::is_integral_v<T>)
          row[j] = T(uint32_t(row[j]) + uint32_t(factor * b[l * n + j]));
        else if (isFused)
          row[j] = std::fma(factor, b[l * n + j], row[j]);
        else
          row[j] += factor * b[l * n + j];
      }
    }
  }
}

template void decode(Number, const void *, size_t, int32_t *);
template void decode(Number, const void *, size_t, float *);
template void decode(Number, const void *, size_t, double *);
template void multiplyAdd(const Product &, const int32_t *, const int32_t *, int32_t *);
template void multiplyAdd(const Product &, const float *, const float *, float *);
template void multiplyAdd(const Product &, const double *, const double *, double *);

//===------------------------------------------------------------------------------------------===//
// Functions
//===------------------------------------------------------------------------------------------===//

float fuseMultiplyAdd(float a, float b, float c) { return std::fma(a, b, c); }

static double getReciprocalRoot(double x) { return 1 / std::sqrt(x); }
static double getReciprocal(double x) { return 1 / x; }

static double getMaximum(double a, double b) {
  return std::isunordered(a, b) ? a + b : a > b || (a == b && !std::signbit(a)) ? a : b;
}
static double getMinimum(double a, double b) { return -getMaximum(-a, -b); }

std::optional<Model> findMathModel(llvm::StringRef name) {
  using Unary = double (*)(double);
  using Binary = double (*)(double, double);
  static constexpr std::pair<llvm::StringLiteral, Unary> unary[] = {
      {"acos", acos},   {"acosh", acosh},  {"asin", asin},   {"asinh", asinh},
      {"atan", atan},   {"atanh", atanh},  {"cbrt", cbrt},   {"ceil", ceil},
      {"cos", cos},     {"cosh", cosh},    {"erf", erf},     {"erfc", erfc},
      {"exp", exp},     {"exp2", exp2},    {"expm1", expm1}, {"fabs", fabs},
      {"floor", floor}, {"log", log},      {"log10", log10}, {"log1p", log1p},
      {"log2", log2},   {"rint", rint},    {"round", round}, {"roundeven", rint},
      {"sin", sin},     {"sinh", sinh},    {"sqrt", sqrt},   {"rsqrt", getReciprocalRoot},
      {"tan", tan},     {"tanh", tanh},    {"trunc", trunc}, {"lgamma", lgamma},
      {"logb", logb},   {"tgamma", tgamma}};
  static constexpr std::pair<llvm::StringLiteral, Binary> binary[] = {
      {"atan2", atan2},
      {"copysign", copysign},
      {"fmod", fmod},
      {"maxnum", fmax},
      {"minnum", fmin},
      {"maximum", getMaximum},
      {"minimum", getMinimum},
      {"pow", pow},
      {"hypot", hypot},
      {"ldexp", [](double x, double n) { return ldexp(x, int(std::clamp(n, -9999., 9999.))); }}};
  for (auto [known, function] : unary)
    if (name == known)
      return function;
  for (auto [known, function] : binary)
    if (name == known)
      return function;
  if (name == "fma" || name == "fmuladd")
    return static_cast<double (*)(double, double, double)>(fma);
  return std::nullopt;
}

static float flush(float x) {
  return std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(0.F, x) : x;
}

/// A fast instruction is taken to be exact, but for the subnormals that it may flush.
template <double (*Function)(double), bool Flushes>
static float approximate(float x) {
  double operand = Flushes ? flush(x) : x;
  auto result = float(Function(operand));
  return Flushes ? flush(result) : result;
}

/// The first operand goes to the high byte.
template <int Exponent, int Fraction, uint32_t Largest>
static uint32_t narrowPair(float high, float low) {
  return narrow<Exponent, Fraction>(high, Largest) << 8 | narrow<Exponent, Fraction>(low, Largest);
}

static void widenPair(Thread &, const Site &site, uint32_t *words) {
  float pair[2];
  decode(site.product.a, words, 2, pair);
  words[0] = narrowToHalf(pair[0]) | narrowToHalf(pair[1]) << 16;
}

/// AMD's conversions work on one half of a register, and overflow to NaN or infinity.
template <int Exponent, int Fraction, uint32_t Overflow>
static uint32_t narrowIntoHalf(Thread &thread, const Site &site, float low, float high,
                               uint32_t old, uint32_t isUpper) {
  if (thread.grid->program.hasFnuzFloats)
    thread.fail(site, "the simulator does not model conversions to this chip's own 8-bit floats");
  uint32_t pair = narrowPair<Exponent, Fraction, Overflow>(high, low);
  return isUpper ? (old & 0xFFFF) | pair << 16 : (old & 0xFFFF0000) | pair;
}

static void widenFromHalf(Thread &thread, const Site &site, uint32_t *words) {
  uint32_t bits = words[1] ? words[0] >> 16 : words[0];
  float pair[2];
  decode(getVariant(site.product.a, thread.grid->program), &bits, 2, pair);
  std::memcpy(words, pair, sizeof(pair));
}

std::optional<Model> findNumberModel(llvm::StringRef name) {
  return FindModel(name)
      .Case("llvm.nvvm.ex2.approx.f32", approximate<exp2, false>)
      .Cases({"llvm.nvvm.ex2.approx.ftz.f32", "llvm.amdgcn.exp2.f32"}, approximate<exp2, true>)
      .Case("llvm.nvvm.lg2.approx.f", approximate<log2, false>)
      .Cases({"llvm.nvvm.lg2.approx.ftz.f", "llvm.amdgcn.log.f32"}, approximate<log2, true>)
      .Cases({"llvm.nvvm.rcp.approx.ftz.f", "llvm.amdgcn.rcp.f32"},
             approximate<getReciprocal, true>)
      .Case("llvm.nvvm.rsqrt.approx.f", approximate<getReciprocalRoot, false>)
      .Cases({"llvm.nvvm.rsqrt.approx.ftz.f", "llvm.amdgcn.rsq.f32"},
             approximate<getReciprocalRoot, true>)
      .Cases({"llvm.nvvm.sqrt.approx.ftz.f", "llvm.amdgcn.sqrt.f32"}, approximate<sqrt, true>)
      .Case("llvm.nvvm.ff.to.e4m3x2.rn", narrowPair<4, 3, 0x7E>)
      .Case("llvm.nvvm.ff.to.e5m2x2.rn", narrowPair<5, 2, 0x7B>)
      .Case("llvm.nvvm.e4m3x2.to.f16x2.rn", Model(widenPair, {.product = {.a = Number::E4M3}}))
      .Case("llvm.nvvm.e5m2x2.to.f16x2.rn", Model(widenPair, {.product = {.a = Number::E5M2}}))
      .Case("llvm.amdgcn.cvt.pk.fp8.f32", narrowIntoHalf<4, 3, 0x7F>)
      .Case("llvm.amdgcn.cvt.pk.bf8.f32", narrowIntoHalf<5, 2, 0x7C>)
      .Case("llvm.amdgcn.cvt.pk.f32.fp8", Model(widenFromHalf, {.product = {.a = Number::E4M3}}))
      .Case("llvm.amdgcn.cvt.pk.f32.bf8", Model(widenFromHalf, {.product = {.a = Number::E5M2}}))
      .Default(std::nullopt);
}

//===------------------------------------------------------------------------------------------===//
// Promises
//===------------------------------------------------------------------------------------------===//

template <typename T>
[[noreturn]] LLVM_ATTRIBUTE_NOINLINE static void failPromise(Thread &thread, const Site &site,
                                                             const char *format, T a, T b) {
  thread.fail(site, llvm::formatv(/*Validate=*/false, format, site.bits, a, b));
}

/// `T` gives the signedness, and `operation` counts from addition in the order of `Promise`.
template <typename T>
static void checkNoWrap(Thread &thread, const Site &site, unsigned operation, T a, T b) {
  constexpr bool isSigned = std::is_signed_v<T>;
  constexpr const char *formats[] = {"broken no-wrap flag: {1} + {2} does not fit {0} bits",
                                     "broken no-wrap flag: {1} - {2} does not fit {0} bits",
                                     "broken no-wrap flag: {1} * {2} does not fit {0} bits",
                                     "broken no-wrap flag: {1} << {2} does not fit {0} bits",
                                     "broken no-wrap flag: {1} does not fit {2} bits"};
  T result = a;
  unsigned bits = site.bits;
  bool wraps = false;
  switch (Promise(operation)) {
  case Promise::SignedAdd:
    wraps = __builtin_add_overflow(a, b, &result);
    break;
  case Promise::SignedSub:
    wraps = __builtin_sub_overflow(a, b, &result);
    break;
  case Promise::SignedMul:
    wraps = __builtin_mul_overflow(a, b, &result);
    break;
  case Promise::SignedShift:
    wraps = uint64_t(b) >= bits || __builtin_mul_overflow(a, uint64_t(1) << b, &result);
    break;
  default:
    bits = b;
  }
  if (wraps || !(isSigned ? llvm::isIntN(bits, result) : llvm::isUIntN(bits, result)))
    failPromise(thread, site, formats[operation], a, b);
}

void checkPromise(Thread &thread, const Site &site, uint64_t a, uint64_t b) {
  auto promise = Promise(site.form);
  int64_t signedA = llvm::SignExtend64(a, site.bits), signedB = llvm::SignExtend64(b, site.bits);
  if (promise < Promise::UnsignedAdd)
    return checkNoWrap(thread, site, site.form, signedA, signedB);
  if (promise < Promise::NonNegative)
    return checkNoWrap(thread, site, site.form - unsigned(Promise::UnsignedAdd), a, b);

  const char *broken = nullptr;
  switch (promise) {
  case Promise::NonNegative:
    broken = signedA < 0 ? "broken nneg flag: {1} is negative" : nullptr;
    break;
  case Promise::Disjoint:
    broken = a & b ? "broken disjoint flag: {1} and {2} share a bit" : nullptr;
    break;
  case Promise::SignedDivision:
    broken = signedA == llvm::minIntN(site.bits) && signedB == -1
                 ? "undefined division: {1} / {2} does not fit {0} bits"
                 : nullptr;
    [[fallthrough]];
  case Promise::UnsignedDivision:
    broken = b ? broken : "undefined division: {1} / 0";
    break;
  case Promise::Assumption:
    broken = a ? nullptr : "an assumption is false";
    break;
  default:
    broken = "code that is marked unreachable is reached";
  }
  if (broken)
    failPromise(thread, site, broken, signedA, signedB);
}

} // namespace mlir::tile::sim
