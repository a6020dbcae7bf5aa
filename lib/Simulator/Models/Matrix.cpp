// The matrix instructions of one warp, and those that move their fragments to and from memory.

#include "Machine/Access.h"
#include "Models/Fragments.h"
#include "Models/Models.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"

#include <cstring>

namespace mlir::tile::sim {

//===------------------------------------------------------------------------------------------===//
// ldmatrix and stmatrix
//===------------------------------------------------------------------------------------------===//

/// Moves `site.form` matrices of 8 x 8 16-bit elements. Each lane gives the address of one row,
/// and a store's registers follow that address.
template <uint32_t Kind, bool Transposed>
static void moveMatrices(Thread &thread, const Site &site, uint32_t *words) {
  thread.words = words;
  thread.converge(site, [&] {
    llvm::MutableArrayRef<Thread> lanes = thread.warp->lanes;
    std::array<std::byte *, 32> rows;
    for (Thread &lane : lanes.take_front(size_t(8) * site.form)) {
      Place place = locate(lane, site, Space::Shared, lane.words[0], 16, 16, Kind);
      access(lane, site, place, Kind);
      rows[lane.lane] = place.host;
    }
    for (Thread &lane : lanes) {
      auto *fragment = reinterpret_cast<std::byte *>(lane.words + (Kind == kWrite ? 2 : 0));
      for (size_t element = 0; element < size_t(2) * site.form; ++element) {
        size_t row = lane.lane / 4, column = size_t(lane.lane) % 4 * 2 + element % 2;
        if (Transposed)
          std::swap(row, column);
        std::byte *shared = rows[element / 2 * 8 + row] + 2 * column, *own = fragment + 2 * element;
        std::memcpy(Kind == kWrite ? shared : own, Kind == kWrite ? own : shared, 2);
      }
    }
  });
}

template <uint32_t Kind>
static std::optional<Model> findMove(llvm::StringRef name) {
  Site site;
  if (!name.consume_front(".sync.aligned.m8n8.x") || name.consumeInteger(10, site.form))
    return std::nullopt;
  if (name == ".trans.b16.p3")
    return Model(moveMatrices<Kind, true>, site);
  if (name == ".b16.p3")
    return Model(moveMatrices<Kind, false>, site);
  return std::nullopt;
}

//===------------------------------------------------------------------------------------------===//
// Products
//===------------------------------------------------------------------------------------------===//

/// No instruction of one warp has a larger operand, or a larger fragment.
constexpr size_t kMaxElements = 1024, kMaxFragment = 32;

/// The fragments of A, B and the accumulator follow each other, and AMD's modifiers come last.
template <typename Fragments, typename T>
static void multiply(Thread &thread, const Site &site, uint32_t *words) {
  thread.words = words;
  thread.converge(site, [&] {
    const Product product = site.product;
    llvm::MutableArrayRef<Thread> lanes = thread.warp->lanes;
    uint32_t countA = product.m * product.k / lanes.size();
    uint32_t countB = product.k * product.n / lanes.size();
    uint32_t countD = product.m * product.n / lanes.size();
    uint32_t startB = countA * getBytes(product.a) / 4;
    uint32_t startD = startB + countB * getBytes(product.b) / 4;
    uint32_t end = startD + countD * sizeof(T) / 4;
    if (end > site.operandWords ||
        std::any_of(words + end, words + site.operandWords, std::identity()))
      thread.fail(site, "the simulator does not model this form of the matrix instruction");

    std::array<T, kMaxElements> a, b, d;
    std::array<T, kMaxFragment> fragment;
    auto at = [](auto &matrix, uint32_t width, Position position) -> T & {
      return matrix[position.row * width + position.column];
    };
    for (Thread &lane : lanes) {
      decode(product.a, lane.words, countA, fragment.data());
      for (uint32_t i = 0; i < countA; ++i)
        at(a, product.k, Fragments::getA(product, lane.lane, i)) = fragment[i];
      decode(product.b, lane.words + startB, countB, fragment.data());
      for (uint32_t i = 0; i < countB; ++i)
        at(b, product.n, Fragments::getB(product, lane.lane, i)) = fragment[i];
      std::memcpy(fragment.data(), lane.words + startD, countD * sizeof(T));
      for (uint32_t i = 0; i < countD; ++i)
        at(d, product.n, Fragments::getD(product, lane.lane, i)) = fragment[i];
    }
    multiplyAdd(product, a.data(), b.data(), d.data());
    for (Thread &lane : lanes) {
      for (uint32_t i = 0; i < countD; ++i)
        fragment[i] = at(d, product.n, Fragments::getD(product, lane.lane, i));
      std::memcpy(lane.words, fragment.data(), countD * sizeof(T));
    }
  });
}

template <typename Fragments>
static Model getProductModel(Product product) {
  return Model(isInteger(product.a)       ? multiply<Fragments, int32_t>
               : product.a == Number::F64 ? multiply<Fragments, double>
                                          : multiply<Fragments, float>,
               {.product = product});
}

using Formats = std::pair<Number, Number>;
using FindFormats = llvm::StringSwitch<std::optional<Formats>>;

/// Takes what follows `mma.`, such as `m16n8k16.row.col.bf16`.
static std::optional<Model> findMma(llvm::StringRef name) {
  using enum Number;
  Product product;
  if (!name.consume_front("m") || name.consumeInteger(10, product.m) || !name.consume_front("n") ||
      name.consumeInteger(10, product.n) || !name.consume_front("k") ||
      name.consumeInteger(10, product.k) || !name.consume_front(".row.col."))
    return std::nullopt;
  std::optional<Formats> formats = FindFormats(name)
                                       .Case("f32.f32", Formats(F16, F16))
                                       .Case("bf16", Formats(BF16, BF16))
                                       .Case("tf32", Formats(TF32, TF32))
                                       .Case("f64", Formats(F64, F64))
                                       .Case("s8", Formats(S8, S8))
                                       .Case("s8.u8", Formats(S8, U8))
                                       .Case("u8.s8", Formats(U8, S8))
                                       .Case("u8", Formats(U8, U8))
                                       .Case("f32.e4m3.e4m3.f32", Formats(E4M3, E4M3))
                                       .Case("f32.e4m3.e5m2.f32", Formats(E4M3, E5M2))
                                       .Case("f32.e5m2.e4m3.f32", Formats(E5M2, E4M3))
                                       .Case("f32.e5m2.e5m2.f32", Formats(E5M2, E5M2))
                                       .Default(std::nullopt);
  // The old 8 x 8 instruction on halves is four products, one for each pair of quads.
  if (!formats || (product.m == 8 && formats->first == F16))
    return std::nullopt;
  std::tie(product.a, product.b) = *formats;
  return getProductModel<MmaFragments>(product);
}

/// Takes what follows `mfma.`, such as `f32.32x32x8f16`. Its 8-bit floats are those of gfx942.
static std::optional<Model> findMfma(llvm::StringRef name) {
  using enum Number;
  Product product;
  name = name.split('.').second;
  if (name.consumeInteger(10, product.m) || !name.consume_front("x") ||
      name.consumeInteger(10, product.n) || !name.consume_front("x") ||
      name.consumeInteger(10, product.k))
    return std::nullopt;
  std::optional<Formats> formats = FindFormats(name)
                                       .Cases({"f16", ".f16"}, Formats(F16, F16))
                                       .Cases({"bf16.1k", ".bf16"}, Formats(BF16, BF16))
                                       .Case("f32", Formats(F32, F32))
                                       .Case(".xf32", Formats(TF32, TF32))
                                       .Case("f64", Formats(F64, F64))
                                       .Case(".i8", Formats(S8, S8))
                                       .Case(".fp8.fp8", Formats(E4M3FNUZ, E4M3FNUZ))
                                       .Case(".fp8.bf8", Formats(E4M3FNUZ, E5M2FNUZ))
                                       .Case(".bf8.fp8", Formats(E5M2FNUZ, E4M3FNUZ))
                                       .Case(".bf8.bf8", Formats(E5M2FNUZ, E5M2FNUZ))
                                       .Default(std::nullopt);
  if (!formats)
    return std::nullopt;
  std::tie(product.a, product.b) = *formats;
  // An instruction whose A does not fill a register in every lane works on several blocks.
  if (product.m < 16 || product.m * product.k < (getBytes(product.a) < 4 ? 256 : 64))
    return std::nullopt;
  return getProductModel<MfmaFragments>(product);
}

std::optional<Model> findMatrixModel(llvm::StringRef name) {
  if (name.consume_front("llvm.nvvm.ldmatrix"))
    return findMove<kRead>(name);
  if (name.consume_front("llvm.nvvm.stmatrix"))
    return findMove<kWrite>(name);
  if (name.consume_front("llvm.nvvm.mma."))
    return findMma(name);
  if (name.consume_front("llvm.amdgcn.mfma."))
    return findMfma(name);
  return std::nullopt;
}

} // namespace mlir::tile::sim
