// Which arguments a kernel refuses, and which facts it finds in the others.

#include "Harness.h"

#include <random>
#include <set>

namespace mlir::tile::runtime::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Recipe getCopy(const std::string &facts = "", const std::string &attributes = "") {
  return {.arguments = R"(%x: !tile.array<?x?xf32> {tile.name = "x")" + facts +
                       R"(}, %y: !tile.array<?x?xf32> {tile.name = "y"})",
          .attributes = attributes,
          .written = {1}};
}

const Strided kMatrix{{4, 8}, {8, 1}};
const Strided kElsewhere{{4, 8}, {8, 1}, DType::Float32, 1 << 30};

TEST(Arguments, AreRefusedByName) {
  PlannedKernel kernel(getCopy());
  EXPECT_EQ(kernel.launch({kMatrix}), "'k' takes 2 arguments (x, y), but was given 1");
  EXPECT_EQ(kernel.launch({kMatrix, Strided{{4}, {1}, DType::UInt8}}),
            "argument 'y' of 'k' must be a 2-d array of float32, but is a 1-d array of uint8");
  EXPECT_EQ(kernel.launch({1.5, kMatrix}),
            "argument 'x' of 'k' must be a 2-d array of float32, but is a float");
  EXPECT_THAT(kernel.launch({Strided{{4, 8}, {8, 1}, DType::Float32, 4098}, kMatrix}),
              HasSubstr("'x' of 'k' has elements that are not aligned to their size of 4 bytes"));
  EXPECT_THAT(kernel.launch({Strided{{4, -8}, {8, 1}}, kMatrix}),
              HasSubstr("'x' of 'k' has a negative extent"));
  for (int64_t stride : {INT64_MIN, int64_t{1} << 59})
    EXPECT_THAT(kernel.launch({Strided{{4, 8}, {stride, 1}}, kMatrix}),
                HasSubstr("beyond the address space"));

  Strided readOnly = kElsewhere;
  readOnly.writable = false;
  EXPECT_EQ(kernel.launch({kMatrix, readOnly}),
            "argument 'y' of 'k' is read-only, but the kernel writes to it");
  EXPECT_TRUE(kernel.planned.empty());
  EXPECT_EQ(kernel.launch({readOnly, kMatrix}), "ok");
  readOnly.shape = {0, 8};
  EXPECT_EQ(kernel.launch({kMatrix, readOnly}), "ok");
}

TEST(Arguments, ScalarsAreConvertedIfTheyFit) {
  PlannedKernel kernel({"%b: i1, %i: i8, %l: i64, %h: f16"});
  ASSERT_EQ(kernel.launch({true, int64_t{255}, UINT64_MAX, int64_t{-2}}), "ok");
  EXPECT_THAT(kernel.getLast(4), ElementsAre(1, -1, -1, static_cast<int16_t>(0xc000)));
  ASSERT_EQ(kernel.launch({int64_t{0}, int64_t{-128}, true, 0.1}), "ok");
  EXPECT_THAT(kernel.getLast(4), ElementsAre(0, -128, 1, 0x2e66));

  EXPECT_EQ(kernel.launch({true, int64_t{256}, true, 0.0}),
            "argument '#1' of 'k' is 256, which does not fit int8");
  EXPECT_THAT(kernel.launch({true, int64_t{-129}, true, 0.0}), HasSubstr("does not fit int8"));
  EXPECT_THAT(kernel.launch({true, UINT64_MAX, true, 0.0}), HasSubstr("does not fit int8"));
  EXPECT_THAT(kernel.launch({int64_t{2}, true, true, 0.0}), HasSubstr("does not fit bool"));
  EXPECT_THAT(kernel.launch({true, true, 1.0, 0.0}),
              HasSubstr("must be a scalar of type int64, but is a float"));
  EXPECT_THAT(kernel.launch({true, true, true, kMatrix}), HasSubstr("float16, but is a 2-d array"));
}

TEST(Arguments, AnOutputMayNotOverlapItself) {
  PlannedKernel kernel(getCopy());
  auto write = [&](std::vector<int64_t> shape, std::vector<int64_t> strides) {
    return kernel.launch({Strided{{4, 8}, {0, 0}}, Strided{std::move(shape), std::move(strides)}});
  };
  EXPECT_EQ(write({4, 8}, {7, 1}),
            "argument 'y' of 'k' is written, but may overlap itself: it has shape "
            "(4, 8) and strides (7, 1) in elements");
  // The last of these does not overlap in fact, but the rule is about reach.
  for (const std::string &outcome :
       {write({4, 8}, {0, 1}), write({2, 2}, {1, -1}), write({2, 3}, {3, 2})})
    EXPECT_THAT(outcome, HasSubstr("may overlap itself"));
  for (const std::string &outcome :
       {write({4, 8}, {-8, -1}), write({4, 8}, {1, 4}), write({4, 8}, {15, 2}),
        write({1, 8}, {0, 1}), write({0, 8}, {0, 0})})
    EXPECT_EQ(outcome, "ok");
}

TEST(Facts, FollowStridesAndAddresses) {
  PlannedKernel kernel(getCopy());
  auto find = [&](std::vector<int64_t> shape, std::vector<int64_t> strides,
                  intptr_t address = 4096) {
    Strided x{std::move(shape), std::move(strides), DType::Float32, address};
    ArrayFacts facts = kernel.explain({x, kElsewhere}).specialization.arrays.at(0);
    return std::pair<int, bool>(facts.unitStride, facts.aligned);
  };
  EXPECT_EQ(find({5, 7}, {8, 1}), std::pair(1, true));
  EXPECT_EQ(find({5, 7}, {-8, 1}), std::pair(1, true));
  EXPECT_EQ(find({5, 7}, {7, 1}), std::pair(1, false));
  EXPECT_EQ(find({5, 7}, {8, 1}, 4100), std::pair(1, false));
  EXPECT_EQ(find({5, 7}, {1, 8}), std::pair(0, true));
  EXPECT_EQ(find({5, 7}, {32, 4}), std::pair(-1, false));
  EXPECT_EQ(find({5, 7}, {8, -1}), std::pair(-1, false));
  EXPECT_EQ(find({5, 1}, {1, 1}), std::pair(0, true));
}

TEST(Facts, IgnoreStridesThatNoElementDependsOn) {
  PlannedKernel kernel(getCopy());
  for (const Strided &x : {kMatrix, Strided{{1, 7}, {7, 1}}, Strided{{1, 1}, {1, 3}},
                           Strided{{5, 1}, {8, 0}}, Strided{{0, 7}, {1, 3}, DType::Float32, 1}}) {
    ASSERT_EQ(kernel.launch({x, kElsewhere}), "ok");
    // The device is given strides that agree with the facts.
    EXPECT_EQ(kernel.device->parameters[0] % 16 + kernel.device->parameters[3] % 4, 0);
    EXPECT_EQ(kernel.device->parameters[4], 1);
  }
  EXPECT_EQ(kernel.planned.size(), 1);
}

TEST(Facts, ThatTheSourceStatesAreChecked) {
  PlannedKernel kernel(getCopy(", tile.unit_stride = 0, tile.aligned", "tile.disjoint"));
  EXPECT_EQ(kernel.launch({Strided{{4, 8}, {1, 4}}, kElsewhere}), "ok");
  EXPECT_EQ(kernel.launch({Strided{{1, 8}, {9, 4}}, kElsewhere}), "ok");
  EXPECT_THAT(kernel.launch({kMatrix, kElsewhere}),
              HasSubstr("'x' of 'k' must have a stride of 1 on axis 0"));
  EXPECT_THAT(kernel.launch({Strided{{4, 8}, {1, 5}}, kElsewhere}),
              HasSubstr("multiples of 16 bytes"));
  EXPECT_THAT(kernel.launch({Strided{{4, 8}, {1, 4}}, kMatrix}),
              HasSubstr("'y' of 'k' may overlap 'x'"));
}

bool areDisjoint(PlannedKernel &kernel, const Strided &x, const Strided &y) {
  return kernel.explain({x, y}).specialization.disjoint;
}

TEST(Facts, PartsOfOneMatrixAreDisjoint) {
  PlannedKernel kernel(getCopy());
  auto at = [](intptr_t element, std::vector<int64_t> shape, std::vector<int64_t> strides) {
    return Strided{std::move(shape), std::move(strides), DType::Float32, 4096 + 4 * element};
  };
  EXPECT_FALSE(areDisjoint(kernel, kMatrix, kMatrix));
  EXPECT_TRUE(areDisjoint(kernel, at(0, {2, 8}, {8, 1}), at(16, {2, 8}, {8, 1})));
  EXPECT_TRUE(areDisjoint(kernel, at(0, {4, 3}, {8, 1}), at(3, {4, 5}, {8, 1})));
  EXPECT_FALSE(areDisjoint(kernel, at(0, {4, 4}, {8, 1}), at(3, {4, 5}, {8, 1})));
  EXPECT_TRUE(areDisjoint(kernel, at(0, {4, 4}, {8, 2}), at(1, {4, 4}, {8, 2})));
  EXPECT_TRUE(areDisjoint(kernel, at(0, {2, 8}, {16, 1}), at(24, {2, 8}, {-16, 1})));
  EXPECT_TRUE(areDisjoint(kernel, at(5, {0, 8}, {8, 1}), at(0, {4, 8}, {8, 1})));
}

TEST(Facts, ArraysThatShareAByteAreNeverDisjoint) {
  PlannedKernel kernel(
      {.arguments = "%x: !tile.array<?x?xi8>, %y: !tile.array<?x?xi16>", .written = {1}});
  std::mt19937 random(1);
  auto draw = [&](int least, int most) {
    return std::uniform_int_distribution(least, most)(random);
  };
  auto make = [&](DType type) {
    return Strided{{draw(1, 4), draw(1, 4)},
                   {int64_t{4} * draw(-4, 4), draw(-3, 3)},
                   type,
                   4096 + getBytes(type) * draw(0, 15)};
  };
  auto listBytes = [](const Strided &array) {
    std::set<int64_t> bytes;
    int64_t size = getBytes(array.type);
    for (int64_t i = 0; i < array.shape[0]; ++i)
      for (int64_t j = 0; j < array.shape[1]; ++j)
        for (int64_t k = 0; k < size; ++k)
          bytes.insert(array.address + (i * array.strides[0] + j * array.strides[1]) * size + k);
    return bytes;
  };

  int interleaved = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    Strided x = make(DType::Int8), y = make(DType::Int16);
    if (kernel.launch({x, y}) != "ok" || !areDisjoint(kernel, x, y))
      continue;
    std::set<int64_t> a = listBytes(x), b = listBytes(y);
    ASSERT_EQ(std::ssize(b), 2 * y.shape[0] * y.shape[1]);
    ASSERT_TRUE(std::ranges::none_of(a, [&](int64_t byte) { return b.contains(byte); })) << trial;
    interleaved += *a.begin() < *b.rbegin() && *b.begin() < *a.rbegin();
  }
  EXPECT_GT(interleaved, 100);
}

} // namespace
} // namespace mlir::tile::runtime::test
