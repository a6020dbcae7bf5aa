// Reports about addresses, arithmetic and launches.

#include "Harness.h"

#include <set>

namespace mlir::tile::sim {
namespace {

/// Every thread stores to the word of `out` that its word of `in` names.
TestKernel scatter(const char *target, int32_t index) {
  return {.body = R"(
    %index = simt.load %own_in from !llvm.ptr<1> -> i32
    %to = llvm.getelementptr %out[%index] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
    simt.store %c1, %to : i32, !llvm.ptr<1> // A)",
          .target = target,
          .in = std::vector<int32_t>(128, index)};
}

TEST(SimulatorMemory, ReportsAccessesOutsideAnArray) {
  for (const char *target : kVendors) {
    EXPECT_EQ(scatter(target, 127).run(), "ok");
    auto inside = [&](int32_t index) {
      TestKernel kernel = scatter(target, index);
      kernel.outOffset = 32, kernel.outShape = {64}, kernel.outStrides = {1};
      return kernel.run();
    };
    EXPECT_EQ(inside(64), "out-of-bounds write of 4 bytes 0 bytes past the end of 'out' at A");
    EXPECT_EQ(inside(-2), "out-of-bounds write of 4 bytes 8 bytes before the start of 'out' at A");
    EXPECT_TRUE(says(inside(1 << 30), {"out-of-bounds write", "at A"}));
  }
}

TEST(SimulatorMemory, KnowsTheElementsOfAnyView) {
  struct View {
    std::vector<int64_t> shape, strides;
  };
  // Padded, reversed, transposed, repeated, overlapping, interleaved and empty.
  for (const View &view : std::vector<View>{{{2, 3}, {5, 1}},
                                            {{2, 3}, {-5, -1}},
                                            {{2, 2}, {2, -7}},
                                            {{3, 2}, {0, 3}},
                                            {{3, 3}, {2, 1}},
                                            {{3, 2}, {3, 4}},
                                            {{0, 4}, {4, 1}}}) {
    std::set<int64_t> elements;
    for (int64_t i = 0; i < view.shape[0]; ++i)
      for (int64_t j = 0; j < view.shape[1]; ++j)
        elements.insert(i * view.strides[0] + j * view.strides[1]);
    int64_t first = elements.empty() ? 0 : *elements.begin(),
            last = elements.empty() ? 0 : *elements.rbegin();
    for (auto index = int32_t(first - 1); index <= last + 1; ++index) {
      TestKernel kernel = scatter("sm_90a", index);
      kernel.outOffset = 64, kernel.outShape = view.shape, kernel.outStrides = view.strides;
      std::string expected = elements.contains(index)        ? "ok"
                             : elements.empty()              ? "which is empty"
                             : index > first && index < last ? "in the padding"
                                                             : "out-of-bounds";
      EXPECT_TRUE(says(kernel.run(), {expected})) << view.strides[0] << " " << index;
    }
  }
}

TEST(SimulatorMemory, ReportsAVectorThatLeavesTheArray) {
  TestKernel kernel = {.body = "%v = simt.load %in from !llvm.ptr<1> -> vector<4xi32> // A\n"
                               "simt.store %v, %out : vector<4xi32>, !llvm.ptr<1>",
                       .in = {1, 2, 3}};
  EXPECT_EQ(kernel.run(), "out-of-bounds read of 16 bytes across the end of 'in' at A");
}

TEST(SimulatorMemory, ReportsAWriteToAReadOnlyArray) {
  EXPECT_EQ(TestKernel{"simt.store %c1, %own_in : i32, !llvm.ptr<1> // A"}.run(),
            "write of 4 bytes in 'in', which is read-only at A");
}

TEST(SimulatorMemory, ReportsMisalignment) {
  for (const char *target : kVendors) {
    TestKernel kernel = {R"(
      %word = llvm.getelementptr %out[1] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i32
      %zero = arith.constant 0 : i64
      simt.store %zero, %word : i64, !llvm.ptr<1> // A)",
                         target};
    EXPECT_EQ(kernel.run(), "misaligned write in 'out': the address is 4 modulo 8 at A");
  }
}

TEST(SimulatorMemory, BoundsSharedAndPrivateMemory) {
  for (const char *target : kVendors) {
    TestKernel shared = {.body = "simt.store %c1, %own_shared : i32, !llvm.ptr<3> // A",
                         .target = target,
                         .sharedBytes = 508};
    EXPECT_EQ(shared.run(),
              "out-of-bounds write of 4 bytes at offset 508 of 508 bytes of shared memory at A");
    TestKernel table = {R"(
      %table = llvm.alloca %c128 x i32 : (i32) -> !llvm.ptr
      %slot = llvm.getelementptr %table[%thread] : (!llvm.ptr, i32) -> !llvm.ptr, i32
      llvm.store %next, %slot : i32, !llvm.ptr // A
      %back = llvm.load %slot : !llvm.ptr -> i32
      simt.store %back, %own_out : i32, !llvm.ptr<1>)",
                        target};
    EXPECT_EQ(table.run(), "ok");
    EXPECT_EQ(table.out[3], 67);
    table.body = edit(table.body, "%c128", "%c64");
    EXPECT_EQ(table.run(), "out-of-bounds write of 4 bytes in private memory at A");
  }
}

TEST(SimulatorMemory, FreshSharedMemoryIsNaNInEachCta) {
  TestKernel kernel = {.body = R"(
    %old = simt.load %own_shared from !llvm.ptr<3> -> i32
    simt.store %c0, %own_shared : i32, !llvm.ptr<3>
    %number = arith.bitcast %old : i32 to f32
    %is_nan = arith.cmpf uno, %number, %number : f32
    %count = arith.extui %is_nan : i1 to i32
    %before = simt.atomic add %own_out, %count : !llvm.ptr<1>, i32)",
                       .ctas = 20};
  EXPECT_EQ(kernel.run(), "ok");
  EXPECT_EQ(kernel.out, std::vector<int32_t>(128, 20));
}

TEST(SimulatorArithmetic, ChecksWhatInstructionsPromise) {
  struct Case {
    const char *op;
    int32_t a, fine, broken;
    const char *report;
  };
  for (Case test : std::initializer_list<Case>{
           {"llvm.add %a, %b overflow<nsw> : i32", INT32_MAX, -1, 1,
            "2147483647 + 1 does not fit 32 bits"},
           {"llvm.add %a, %b overflow<nuw> : i32", 1, -2, -1, "1 + 4294967295 does not fit"},
           {"llvm.sub %a, %b overflow<nsw> : i32", INT32_MIN, 0, 1, "-2147483648 - 1 does not fit"},
           {"llvm.sub %a, %b overflow<nuw> : i32", 1, 1, 2, "1 - 2 does not fit"},
           {"llvm.mul %a, %b overflow<nsw> : i32", 65536, -32768, 32768,
            "65536 * 32768 does not fit"},
           {"llvm.mul %a, %b overflow<nuw> : i32", 65536, 65535, 65536,
            "65536 * 65536 does not fit"},
           {"llvm.shl %a, %b overflow<nsw> : i32", 1, 30, 31, "1 << 31 does not fit"},
           {"llvm.shl %a, %b overflow<nuw> : i32", 2, 30, 31, "2 << 31 does not fit"},
           {"llvm.trunc %b overflow<nsw> : i32 to i8 // A\n %r = llvm.zext %t : i8 to i32", 0, -128,
            128, "128 does not fit 8 bits"},
           {"llvm.trunc %b overflow<nuw> : i32 to i8 // A\n %r = llvm.zext %t : i8 to i32", 0, 255,
            256, "256 does not fit 8 bits"},
           {"llvm.uitofp nneg %b : i32 to f32 // A\n %r = llvm.bitcast %t : f32 to i32", 0, 0, -1,
            "-1 is negative"},
           {"llvm.or disjoint %a, %b : i32", 5, 2, 4, "5 and 4 share a bit"},
           {"llvm.udiv %a, %b : i32", 7, -1, 0, "7 / 0"},
           {"llvm.srem %a, %b : i32", INT32_MIN, 1, -1, "-2147483648 / -1 does not fit"},
           {"llvm.icmp \"ne\" %a, %b : i32\n llvm.intr.assume %t : i1 // A\n %r = llvm.add %a, %b "
            ": i32",
            1, 2, 1, "assumption is false"}}) {
    std::string op = test.op;
    TestKernel kernel = {R"(
      %second = llvm.getelementptr %in[1] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i32
      %a = simt.load %in from !llvm.ptr<1> -> i32
      %b = simt.load %second from !llvm.ptr<1> -> i32
      )" + (op.find('\n') == std::string::npos ? "%r = " + op + " // A" : "%t = " + op) +
                         "\n simt.store %r, %own_out : i32, !llvm.ptr<1>"};
    kernel.in = {test.a, test.fine};
    EXPECT_EQ(kernel.run(), "ok") << op;
    kernel.in = {test.a, test.broken};
    EXPECT_TRUE(says(kernel.run(), {test.report, "at A"}));
  }
}

TEST(SimulatorLaunch, EnforcesTheLimitsOfALaunch) {
  EXPECT_TRUE(says(TestKernel{.ctas = int64_t(1) << 31}.run(), {"from 1 to 2147483647 CTAs"}));
  EXPECT_TRUE(says(TestKernel{.target = "gfx942", .ctas = 1 << 25}.run(),
                   {"from 1 to 33554431 CTAs of 128 threads"}));
  EXPECT_TRUE(
      says(TestKernel{.ctas = 6, .cluster = 4}.run(), {"does not divide into clusters of 4"}));
  EXPECT_TRUE(says(TestKernel{.ctas = 32, .ctasPerProgram = 32}.run(), {"at most 16 CTAs"}));
  EXPECT_EQ((TestKernel{.ctas = 32, .cooperative = true}.run()), "ok");
  EXPECT_TRUE(says(TestKernel{.sharedBytes = 200000, .ctas = 32, .cooperative = true}.run(),
                   {"at most the 16 CTAs"}));
}

std::string load(const std::string &body, runtime::Code code, std::string_view target = "gfx942") {
  code.bytes = "module attributes {tile.target = \"" + std::string(target) +
               "\"} { llvm.func @k() {" + body + "} }";
  auto executable = createSimulator()->load(code);
  return executable.failed() ? executable.getError().render() : "ok";
}

TEST(SimulatorLaunch, RefusesWhatItCannotRun) {
  runtime::Code fine = {.symbol = "k", .threads = 64};
  EXPECT_EQ(load("llvm.return", fine), "ok");
  EXPECT_TRUE(says(load("llvm.return", {.symbol = "k", .threads = 32}), {"whole warps of 64"}));
  EXPECT_TRUE(says(load("llvm.return", {.symbol = "k", .threads = 2048}), {"up to 1024 threads"}));
  EXPECT_TRUE(
      says(load("llvm.return", {.symbol = "k", .threads = 64, .cluster = 2}), {"at most 1 CTAs"}));
  EXPECT_TRUE(says(load("llvm.return", {.symbol = "k", .threads = 64, .sharedBytes = 65537}),
                   {"at most 65536 bytes"}));
  EXPECT_TRUE(
      says(load("llvm.return", {.symbol = "other", .threads = 64}), {"no function 'other'"}));
  EXPECT_TRUE(says(load("llvm.return", fine, "sm_1"), {"no known chip"}));
  EXPECT_TRUE(says(load("nonsense", fine), {"cannot load the kernel"}));
  EXPECT_TRUE(says(load("\n%y = rocdl.workitem.id.y : i32\n llvm.return", fine),
                   {"k:2:", "no model of this 'llvm.amdgcn.workitem.id.y'"}));
}

TEST(SimulatorLaunch, EnforcesTheLimitsOfTensorMaps) {
  using Info = runtime::TensorMapInfo;
  alignas(16) std::array<std::byte, 32> memory;
  auto encode = [&](void (*change)(Info &)) {
    Info info = {memory.data(), 2, 2, 64, {100, 100}, {2, 208}, {32, 8}};
    change(info);
    runtime::TensorMap map;
    runtime::Status status = createSimulator()->encodeTensorMap(info, map);
    return status.failed() ? status.getError().message : "ok";
  };
  EXPECT_EQ(encode([](Info &) {}), "ok");
  EXPECT_TRUE(says(encode([](Info &map) { map.rank = 6; }), {"rank"}));
  EXPECT_TRUE(says(encode([](Info &map) { map.strides[0] = 4; }), {"adjacent"}));
  EXPECT_TRUE(
      says(encode([](Info &map) { map.data = static_cast<char *>(map.data) + 8; }), {"base"}));
  EXPECT_TRUE(says(encode([](Info &map) { map.extents[1] = 0; }), {"from 1 to 2^32"}));
  EXPECT_TRUE(says(encode([](Info &map) { map.strides[1] = 200; }), {"outer strides"}));
  EXPECT_TRUE(
      says(encode([](Info &map) { map.strides[1] = uint64_t(1) << 40; }), {"outer strides"}));
  EXPECT_TRUE(says(encode([](Info &map) { map.box[1] = 257; }), {"from 1 to 256"}));
  EXPECT_TRUE(says(encode([](Info &map) { map.box[0] = 4; }), {"multiples of 16"}));
  EXPECT_TRUE(says(encode([](Info &map) { map.swizzle = 16; }), {"0, 32, 64 or 128"}));
  EXPECT_TRUE(says(encode([](Info &map) { map.box[0] = 64; }), {"longer than its swizzle"}));
}

} // namespace
} // namespace mlir::tile::sim
