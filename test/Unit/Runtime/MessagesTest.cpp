// The host's side of prints and assertions, with a test's code in the kernel's place.

#include "Harness.h"

namespace mlir::tile::runtime::test {
namespace {

constexpr const char *kLog =
    R"(%log: !tile.array<?xi64> {tile.provided = "log"}, %token: i64 {tile.provided = "token"})";
constexpr const char *kFlags = R"(%flags: !tile.array<?xi32> {tile.provided = "flags"},)"
                               R"(%failed: !tile.array<?xi32> {tile.provided = "failed"})";

template <typename T>
T get(const Launch &launch, size_t parameter) {
  return *static_cast<T *>(launch.parameters[parameter]);
}

/// What comes out when a kernel with one print, of these parts, prints these words so many times.
std::string print(const std::string &parts, const std::vector<int64_t> &words, int times = 1) {
  PlannedKernel kernel({.arguments = kLog, .attributes = "tile.prints = [[" + parts + "]]"});
  std::string text;
  kernel.device->setPrinter([&](std::string_view more) { text += more; });
  kernel.device->run = [&](const Launch &launch) {
    std::span log(get<int64_t *>(launch, 0), get<int64_t>(launch, 1));
    auto append = [&](int64_t word) {
      if (++log[0] < std::ssize(log))
        log[log[0]] = word;
    };
    for (int k = 0; k < times; ++k) {
      append(get<int64_t>(launch, 3));
      append(0);
      std::ranges::for_each(words, append);
    }
  };
  EXPECT_EQ(kernel.launch({}), "ok");
  EXPECT_FALSE(*kernel.kernel->launchIfWarm({}, *kernel.device, nullptr));
  EXPECT_EQ(describe(kernel.device->synchronize()), "ok");
  return text;
}

TEST(Print, ShowsNumbersAsPythonDoes) {
  auto show = [](const std::string &type, int64_t word) {
    return print(R"("", )" + type + R"(, "")", {word});
  };
  auto bits = [](double value) { return std::bit_cast<int64_t>(value); };
  EXPECT_EQ(show("i1", 1), "True");
  EXPECT_EQ(show("i8", 0xff), "-1");
  EXPECT_EQ(show("ui8", 0xff), "255");
  EXPECT_EQ(show("ui64", -1), "18446744073709551615");
  EXPECT_EQ(show("f8E4M3FN", 0x7e), "448.0");
  EXPECT_EQ(show("f16", 0x2e66), "0.1");
  EXPECT_EQ(show("bf16", 0xff80), "-inf");
  EXPECT_EQ(show("f32", 0xbdcccccd), "-0.1");
  EXPECT_EQ(show("f32", 0x7fc00000), "nan");
  EXPECT_EQ(show("f64", bits(0.1 + 0.2)), "0.30000000000000004");
  EXPECT_EQ(show("f64", bits(100000)), "100000.0");
  EXPECT_EQ(show("f64", bits(-0.0)), "-0.0");
  EXPECT_EQ(show("f64", bits(1e16)), "1e+16");
  EXPECT_EQ(show("f64", bits(0.00001)), "1e-05");
}

TEST(Print, ShowsTilesAsArraysAndTextsAsTheyAre) {
  EXPECT_EQ(print(R"("%s {}: ", tensor<2x2x2xi32>, "\n")", {0, 1, 2, 3, 4, 5, 6, 7}),
            "%s {}: [[[0 1]\n  [2 3]]\n\n [[4 5]\n  [6 7]]]\n");
}

TEST(Print, SaysWhenTheLogOverflows) {
  std::string text = print(R"("", tensor<262144xi1>, "\n")", std::vector<int64_t>(262144), 5);
  EXPECT_EQ(std::ranges::count(text, '\n'), 4);
  EXPECT_TRUE(text.ends_with("False]\n[output is cut short: the log of prints overflowed, and held "
                             "786438 of 1310730 words]\n"));
}

TEST(Assertion, IsReportedOnceByALaterLaunchOrBySynchronize) {
  PlannedKernel kernel(
      {.arguments = std::string("%fail: i1, ") + kFlags,
       .attributes = R"(tile.assertions = [["first", loc("a.py":3:5)], ["holds", loc("a.py":4:5)],)"
                     R"(["", loc("a.py":9:5)]])"});
  kernel.device->run = [](const Launch &launch) {
    if (get<bool>(launch, 0))
      get<int32_t *>(launch, 1)[0] = get<int32_t *>(launch, 1)[2] = *get<int32_t *>(launch, 4) = 1;
  };
  std::string report = "a.py:3:5: assertion failed: first\na.py:9:5: note: assertion failed";
  ASSERT_EQ(kernel.launch({true}), "ok");
  EXPECT_EQ(describe(kernel.device->synchronize()), report);
  EXPECT_EQ(describe(kernel.device->synchronize()), "ok");

  // The failure outlives its kernel, and stops another.
  ASSERT_EQ(kernel.launch({true}), "ok");
  kernel.kernel.reset();
  kernel.device->run = nullptr;
  PlannedKernel other({});
  EXPECT_EQ(other.launch({}, *kernel.device), report);
  EXPECT_EQ(kernel.device->launches, 2);
  EXPECT_EQ(other.launch({}, *kernel.device), "ok");
}

} // namespace
} // namespace mlir::tile::runtime::test
