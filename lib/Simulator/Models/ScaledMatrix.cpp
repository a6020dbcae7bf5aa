// `mma.sync` with block scales: PTX ISA, "Block Scaling for mma.sync".

#include "Machine/Machine.h"
#include "Models/Fragments.h"
#include "Models/Models.h"

#include "llvm/ADT/StringSwitch.h"

#include <bit>

namespace mlir::tile::sim {

namespace {

/// Which lanes of a quad give an operand's scales, and from which byte of their words.
struct Selector {
  uint32_t word, byte, lane;
};

struct Operands {
  std::array<uint32_t, 4> a;
  std::array<uint32_t, 2> b;
  std::array<float, 4> sums;
  Selector scaleA, scaleB;
};

} // namespace

/// The form is the number of scales along k. With more than one, the numbers are E2M1, and with
/// four the scales are UE4M3.
static void multiplyScaled(Thread &thread, const Site &site, uint32_t *words) {
  thread.words = words;
  thread.converge(site, [&] {
    const Product &product = site.product;
    llvm::MutableArrayRef<Thread> lanes = thread.warp->lanes;
    auto getOperands = [&](uint32_t lane) {
      return std::bit_cast<Operands>(
          *reinterpret_cast<std::array<uint32_t, 16> *>(lanes[lane].words));
    };
    Operands first = getOperands(0);
    if ((first.scaleA.byte | first.scaleB.byte) % site.form || first.scaleA.byte > 3 ||
        first.scaleB.byte > 3 || first.scaleA.lane > 1 || first.scaleB.lane > 3)
      thread.fail(site, "the selector of a block scale is out of range");
    auto getScale = [&](Selector selector, uint32_t k) {
      return decodeScale(selector.word >> 8 * (selector.byte + k * site.form / product.k),
                         site.form < 4);
    };

    // The fragments are those of 8-bit floats, with one number or two in each byte.
    uint32_t perByte = product.k / 32;
    std::array<float, size_t(16) * 64> a, b, d;
    std::array<float, 32> fragment;
    auto read = [&](Number format, llvm::ArrayRef<uint32_t> from) {
      if (perByte == 2)
        decodeFloat4(from.data(), 8 * from.size(), fragment.data());
      else
        decode(format, from.data(), 4 * from.size(), fragment.data());
      return 4 * perByte * from.size();
    };
    for (uint32_t lane = 0; lane < lanes.size(); ++lane) {
      Operands own = getOperands(lane);
      for (uint32_t i = 0, count = read(product.a, own.a); i < count; ++i) {
        auto [row, byte] = MmaFragments::getA(product, lane, i / perByte);
        uint32_t k = byte * perByte + i % perByte;
        Selector scale = getOperands(row % 8 * 4 + 2 * first.scaleA.lane + row / 8).scaleA;
        at(a, product.k, {row, k}) = fragment[i] * getScale(scale, k);
      }
      for (uint32_t i = 0, count = read(product.b, own.b); i < count; ++i) {
        auto [byte, column] = MmaFragments::getB(product, lane, i / perByte);
        uint32_t k = byte * perByte + i % perByte;
        Selector scale = getOperands(column * 4 + first.scaleB.lane).scaleB;
        at(b, product.n, {k, column}) = fragment[i] * getScale(scale, k);
      }
      for (uint32_t i = 0; i < own.sums.size(); ++i)
        at(d, product.n, MmaFragments::getD(product, lane, i)) = own.sums[i];
    }
    multiplyAdd(product, a.data(), b.data(), d.data());
    for (Thread &lane : lanes)
      for (uint32_t i = 0; i < 4; ++i)
        lane.words[i] =
            std::bit_cast<uint32_t>(at(d, product.n, MmaFragments::getD(product, lane.lane, i)));
  });
}

std::optional<Model> findScaledMatrixModel(llvm::StringRef name) {
  using enum Number;
  if (!name.consume_front("llvm.nvvm.mma.block.scale.m16n8"))
    return std::nullopt;
  auto getModel = [](uint32_t scales, Number a = E4M3, Number b = E4M3) {
    return Model(multiplyScaled,
                 {.form = scales, .product = {16, 8, scales > 1 ? 64U : 32U, a, b}});
  };
  return llvm::StringSwitch<std::optional<Model>>(name)
      .Case("k32.row.col.mxf8f6f4.scale.1x.f32.e4m3.e4m3.f32.ue8m0", getModel(1))
      .Case("k32.row.col.mxf8f6f4.scale.1x.f32.e4m3.e5m2.f32.ue8m0", getModel(1, E4M3, E5M2))
      .Case("k32.row.col.mxf8f6f4.scale.1x.f32.e5m2.e4m3.f32.ue8m0", getModel(1, E5M2, E4M3))
      .Case("k32.row.col.mxf8f6f4.scale.1x.f32.e5m2.e5m2.f32.ue8m0", getModel(1, E5M2, E5M2))
      .Case("k64.row.col.mxf4.scale.2x.f32.e2m1.e2m1.f32.ue8m0", getModel(2))
      .Case("k64.row.col.mxf4nvf4.scale.4x.f32.e2m1.e2m1.f32.ue4m3", getModel(4))
      .Default(std::nullopt);
}

} // namespace mlir::tile::sim
