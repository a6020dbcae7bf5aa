// What the models compute, against references that share nothing with them.

#include "Harness.h"

#include "llvm/ADT/APFloat.h"
#include "llvm/Support/FormatVariadic.h"

#include <bit>
#include <cmath>
#include <numeric>

namespace mlir::tile::sim {
namespace {

using llvm::APFloat;

/// Applies `body`, which makes the i32 %y of the i32 %x, to each of a multiple of 128 words.
std::vector<int32_t> map(const char *target, const std::string &body,
                         const std::vector<int32_t> &words) {
  TestKernel kernel = {.body = R"(
    %base = arith.muli %cta, %c128 : i32
    %from = llvm.getelementptr %own_in[%base] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
    %to = llvm.getelementptr %own_out[%base] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
    %x = simt.load %from from !llvm.ptr<1> -> i32
    )" + body + "\n simt.store %y, %to : i32, !llvm.ptr<1>",
                       .target = target,
                       .sharedBytes = 0,
                       .ctas = std::ssize(words) / 128,
                       .in = words,
                       .out = words};
  EXPECT_EQ(kernel.run(), "ok");
  return kernel.out;
}

std::vector<int32_t> countTo(size_t size) {
  std::vector<int32_t> words(size);
  std::iota(words.begin(), words.end(), 0);
  return words;
}

/// Floats of every sign, exponent and leading fraction, at and beside the ties of narrow formats.
std::vector<int32_t> getHardFloats() {
  std::vector<int32_t> words;
  for (uint32_t high = 0; high < 1 << 13; ++high)
    for (uint32_t low :
         {0, 1, 0xFFF, 0x1000, 0x1001, 0x3000, 0x8000, 0x8001, 0x18000, 0x7EFFF, 0x7F000, 0x7FFFF})
      words.push_back(int32_t(high << 19 | low));
  return words;
}

struct Format {
  const char *target, *type;
  const llvm::fltSemantics &semantics;
};

std::vector<Format> getFormats() {
  return {
      {"sm_90a", "f16", APFloat::IEEEhalf()},          {"sm_90a", "bf16", APFloat::BFloat()},
      {"sm_90a", "f8E4M3FN", APFloat::Float8E4M3FN()}, {"sm_90a", "f8E5M2", APFloat::Float8E5M2()},
      {"gfx950", "f8E4M3FN", APFloat::Float8E4M3FN()}, {"gfx950", "f8E5M2", APFloat::Float8E5M2()}};
}

TEST(SimulatorNumbers, WidensEveryNarrowFloat) {
  for (auto [target, type, semantics] : getFormats()) {
    unsigned bits = APFloat::getSizeInBits(semantics);
    std::vector<int32_t> results = map(target,
                                       llvm::formatv(R"(
      %bits = arith.trunci %x : i32 to i{1}
      %narrow = arith.bitcast %bits : i{1} to {0}
      %wide = tile.cast %narrow : {0} to f32
      %y = arith.bitcast %wide : f32 to i32)",
                                                     type, bits),
                                       countTo(1 << bits));
    for (auto [input, result] : llvm::enumerate(results)) {
      float expected = APFloat(semantics, llvm::APInt(bits, input)).convertToFloat();
      ASSERT_TRUE(std::isnan(expected) ? std::isnan(std::bit_cast<float>(result))
                                       : result == std::bit_cast<int32_t>(expected))
          << target << " " << type << " " << input;
    }
  }
}

TEST(SimulatorNumbers, RoundsToNearestEven) {
  std::vector<int32_t> inputs = getHardFloats();
  for (auto [target, type, semantics] : getFormats()) {
    unsigned bits = APFloat::getSizeInBits(semantics);
    std::vector<int32_t> results = map(target,
                                       llvm::formatv(R"(
      %wide = arith.bitcast %x : i32 to f32
      %narrow = tile.cast %wide : f32 to {0}
      %bits = arith.bitcast %narrow : {0} to i{1}
      %y = arith.extui %bits : i{1} to i32)",
                                                     type, bits),
                                       inputs);
    for (auto [input, result] : llvm::zip_equal(inputs, results)) {
      auto number = std::bit_cast<float>(input);
      APFloat expected(number), actual(semantics, llvm::APInt(bits, result));
      bool losesInfo;
      expected.convert(semantics, APFloat::rmNearestTiesToEven, &losesInfo);
      if (bits == 8 && !expected.isFinite())
        expected = APFloat::getLargest(semantics, number < 0);
      ASSERT_TRUE(std::isnan(number) ? actual.isNaN() : actual.bitwiseIsEqual(expected))
          << target << " " << type << " " << number;
    }
  }
}

TEST(SimulatorLanes, ShufflesAndVotesOnEveryChip) {
  for (auto [target, lanes] : {std::pair("sm_90a", 32), {"gfx942", 64}, {"gfx1201", 32}}) {
    // Constant masks become DPP moves and swizzles on AMD.
    for (int mask : {1, 2, 3, 4, 7, 8, 13, 15, 16, 21, lanes - 1}) {
      std::string body = llvm::formatv(
          "%mask = arith.constant {0} : i32\n %y = simt.shuffle xor %x, %mask : i32", mask);
      for (auto [thread, result] : llvm::enumerate(map(target, body, countTo(128))))
        ASSERT_EQ(result, int(thread) ^ mask) << target;
    }
    std::string reverse = llvm::formatv(R"(
      %last = arith.constant {0} : i32
      %lane = arith.andi %thread, %last : i32
      %mirror = arith.subi %last, %lane : i32
      %y = simt.shuffle index %x, %mirror : i32)",
                                        lanes - 1);
    for (auto [thread, result] : llvm::enumerate(map(target, reverse, countTo(128))))
      ASSERT_EQ(result, int(thread) ^ (lanes - 1)) << target;

    std::vector<int32_t> votes(128);
    votes[64 + 3] = votes[64 + lanes - 1] = 1;
    std::vector<int32_t> highest = map(target, R"(
      %vote = arith.trunci %x : i32 to i1
      %all = simt.ballot %vote
      %zeros = math.ctlz %all : i64
      %y = arith.trunci %zeros : i64 to i32)",
                                       votes);
    EXPECT_EQ(highest[0], 64);
    EXPECT_EQ(highest[64], 64 - lanes);
  }
}

TEST(SimulatorLanes, MovesMatricesThroughSharedMemory) {
  TestKernel kernel = {.body = R"(
    %row = llvm.getelementptr %shared[%thread] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, vector<4xi32>
    %x = simt.load %own_in from !llvm.ptr<1> -> i32
    simt.store %x, %own_shared : i32, !llvm.ptr<3>
    simt.warp_barrier
    %y = simt.load_matrix %row : i32
    simt.store %y, %own_out : i32, !llvm.ptr<1>)",
                       .threads = 32};
  auto pack = [](int low, int high) { return low | high << 16; };
  for (int lane = 0; lane < 32; ++lane)
    kernel.in[lane] = pack(2 * lane, 2 * lane + 1);
  EXPECT_EQ(kernel.run(), "ok");
  EXPECT_EQ(kernel.out, kernel.in);

  TestKernel loads = kernel, stores = kernel;
  loads.body = edit(kernel.body, "load_matrix", "load_matrix transposed");
  stores.body = edit(kernel.body, "simt.store %x, %own_shared : i32, !llvm.ptr<3>",
                     "simt.store_matrix transposed %row, %x");
  for (TestKernel &transposes : {std::ref(loads), std::ref(stores)}) {
    EXPECT_EQ(transposes.run(), "ok");
    for (int lane = 0; lane < 32; ++lane)
      EXPECT_EQ(transposes.out[lane], pack(lane % 4 * 16 + lane / 4, lane % 4 * 16 + 8 + lane / 4));
  }
}

} // namespace
} // namespace mlir::tile::sim
