// Reports about threads that are out of step: races, divergence and deadlock. Each test runs a
// correct kernel, and then takes away what makes it correct.

#include "Harness.h"

#include <set>

namespace mlir::tile::sim {
namespace {

TEST(SimulatorRaces, ABarrierOrdersSharedMemory) {
  for (const char *target : kVendors)
    for (uint64_t seed = 0; seed < 3; ++seed) {
      TestKernel kernel = {.body = R"(
        simt.store %thread, %own_shared : i32, !llvm.ptr<3> // A
        simt.barrier // first
        %value = simt.load %next_shared from !llvm.ptr<3> -> i32 // B
        simt.barrier // second
        simt.store %value, %own_shared : i32, !llvm.ptr<3> // C
        simt.store %value, %own_out : i32, !llvm.ptr<1>)",
                           .target = target,
                           .seed = seed};
      EXPECT_EQ(kernel.run(), "ok");
      EXPECT_EQ(kernel.out[1], 65);
      EXPECT_TRUE(says(runWith(kernel, "simt.barrier // first"),
                       {"race on shared memory", "at A after B"}));
      EXPECT_TRUE(says(runWith(kernel, "simt.barrier // second"),
                       {"race on shared memory", "at B after C"}));
      EXPECT_TRUE(says(runWith(kernel, "simt.barrier // first", "simt.warp_barrier"), {"race"}));
    }
}

TEST(SimulatorRaces, AWarpBarrierOrdersItsLanes) {
  for (const char *target : kVendors) {
    TestKernel kernel = {R"(
      %lane = arith.xori %thread, %c1 : i32
      %other = llvm.getelementptr %shared[%lane] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i32
      simt.store %thread, %own_shared : i32, !llvm.ptr<3>
      simt.warp_barrier
      %value = simt.load %other from !llvm.ptr<3> -> i32
      simt.store %value, %own_out : i32, !llvm.ptr<1>)",
                         target};
    EXPECT_EQ(kernel.run(), "ok");
    EXPECT_TRUE(says(runWith(kernel, "simt.warp_barrier"), {"race"}));
  }
}

TEST(SimulatorRaces, AnAmdBarrierOrdersNothingWithoutAFence) {
  TestKernel kernel = {R"(
    simt.store %thread, %own_shared : i32, !llvm.ptr<3>
    llvm.fence syncscope("workgroup") release
    rocdl.s.barrier
    %value = simt.load %next_shared from !llvm.ptr<3> -> i32
    simt.store %value, %own_out : i32, !llvm.ptr<1>)",
                       "gfx942"};
  EXPECT_EQ(kernel.run(), "ok");
  EXPECT_TRUE(says(runWith(kernel, "workgroup", "wavefront"), {"race"}));
}

TEST(SimulatorRaces, NeighbouringBytesDoNotMeet) {
  TestKernel kernel = {R"(
    %byte = arith.trunci %thread : i32 to i8
    %own = llvm.getelementptr %shared[%thread] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, i8
    simt.store %byte, %own : i8, !llvm.ptr<3>
    %back = simt.load %own from !llvm.ptr<3> -> i8
    %to = llvm.getelementptr %out[%thread] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i8
    simt.store %back, %to : i8, !llvm.ptr<1>)"};
  EXPECT_EQ(kernel.run(), "ok");
  EXPECT_EQ(kernel.out[1], 0x07060504);
  EXPECT_TRUE(says(runWith(kernel, "simt.load %own ", "simt.load %shared "), {"race"}));
}

TEST(SimulatorRaces, GlobalMemoryIsOrderedWithinAProgramOnly) {
  for (const char *target : kVendors) {
    TestKernel kernel = {.body = R"(
      %other = llvm.getelementptr %out[%next] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
      simt.store %thread, %own_out : i32, !llvm.ptr<1>
      simt.barrier
      simt.store %cta, %other : i32, !llvm.ptr<1>)",
                         .target = target,
                         .ctas = 9};
    EXPECT_EQ(kernel.run(), "ok");
    EXPECT_TRUE(says(runWith(kernel, "simt.barrier"), {"race on 'out'"}));
    EXPECT_EQ(
        runWith(kernel, "simt.barrier", "llvm.call_intrinsic \"llvm.donothing\"() : () -> ()"),
        "ok");
  }
}

TEST(SimulatorRaces, AtomicsRaceOnlyWithPlainAccesses) {
  TestKernel kernel = {R"(
    %old = simt.atomic add %out, %c1 : !llvm.ptr<1>, i32
    simt.barrier
    %total = simt.load %out from !llvm.ptr<1> -> i32
    simt.store %total, %own_shared : i32, !llvm.ptr<3>)"};
  EXPECT_EQ(kernel.run(), "ok");
  EXPECT_EQ(kernel.out[0], 128);
  EXPECT_TRUE(says(runWith(kernel, "simt.barrier"), {"race on 'out'", "atomic update"}));
}

/// CTA 0 fills `out` and raises a flag, for which the other CTAs wait before they read.
constexpr const char *kHandOver = R"(
  %is_first = arith.cmpi eq, %cta, %c0 : i32
  scf.if %is_first {
    simt.store %thread, %own_out : i32, !llvm.ptr<1>
    simt.barrier
    simt.fence // releases
    simt.store relaxed %c1, %work : i32, !llvm.ptr<1>
  } else {
    scf.while : () -> () {
      %flag = simt.load relaxed %work from !llvm.ptr<1> -> i32 // A
      %waits = arith.cmpi eq, %flag, %c0 : i32
      scf.condition(%waits)
    } do {
      scf.yield
    }
    simt.fence // acquires
    %value = simt.load %own_out from !llvm.ptr<1> -> i32
    simt.store %value, %own_shared : i32, !llvm.ptr<3>
  })";

TEST(SimulatorRaces, FencesWithAtomicsOrderTheCtasOfAProgram) {
  for (const char *target : {"sm_80", "gfx942"}) {
    TestKernel kernel = {.body = kHandOver, .target = target, .ctas = 2, .ctasPerProgram = 2};
    EXPECT_EQ(kernel.run(), "ok");
    EXPECT_TRUE(says(runWith(kernel, "simt.fence // releases"), {"race on 'out'"}));
    EXPECT_TRUE(says(runWith(kernel, "simt.fence // acquires"), {"race on 'out'"}));
    kernel.body = edit(edit(kernel.body, "simt.fence // releases"), "simt.fence // acquires");
    kernel.body =
        edit(edit(kernel.body, "store relaxed", "store release"), "load relaxed", "load acquire");
    EXPECT_EQ(kernel.run(), "ok");
  }
}

TEST(SimulatorSchedule, PollingLetsEveryResidentCtaStart) {
  for (uint64_t seed = 0; seed < 3; ++seed)
    EXPECT_EQ((TestKernel{.body = kHandOver, .threads = 32, .ctas = 32, .seed = seed}.run()), "ok");
}

TEST(SimulatorSchedule, ReportsPollingThatNothingEnds) {
  TestKernel kernel = {.body = kHandOver, .threads = 32, .ctas = 3};
  EXPECT_TRUE(says(runWith(kernel, "relaxed %c1", "relaxed %c0"),
                   {"deadlock: every resident CTA", "at A"}));
}

TEST(SimulatorSchedule, TheSeedFixesTheOrder) {
  auto getOrder = [](uint64_t seed) {
    TestKernel kernel = {.body = R"(
      %ticket = simt.atomic add %work, %c1 : !llvm.ptr<1>, i32
      %base = arith.muli %cta, %c64 : i32
      %to = llvm.getelementptr %own_out[%base] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
      simt.store %ticket, %to : i32, !llvm.ptr<1>)",
                         .threads = 64,
                         .ctas = 7,
                         .seed = seed,
                         .out = std::vector<int32_t>(448)};
    EXPECT_EQ(kernel.run(), "ok");
    EXPECT_EQ(std::set(kernel.out.begin(), kernel.out.end()).size(), 448U);
    return kernel.out;
  };
  EXPECT_EQ(getOrder(1), getOrder(1));
  EXPECT_NE(getOrder(1), getOrder(2));
}

TEST(SimulatorDivergence, ReportsLanesThatPart) {
  for (const char *target : kVendors) {
    TestKernel kernel = {R"(
      %is_low = arith.cmpi ult, %thread, %c64 : i32
      scf.if %is_low {
        %a = simt.shuffle xor %thread, %c1 : i32 // A
        simt.store %a, %own_out : i32, !llvm.ptr<1>
      } else {
        simt.barrier // B
      })",
                         target};
    EXPECT_EQ(kernel.run(), "ok");
    kernel.body = edit(kernel.body, "%c64", "%c16");
    EXPECT_TRUE(says(kernel.run(), {"divergent collective: the lanes", " A", " B"}));
    // The lanes that skip the shuffle exit before the others reach it, or after.
    for (kernel.seed = 0; kernel.seed < 4; ++kernel.seed)
      EXPECT_TRUE(says(runWith(kernel, "simt.barrier"), {"divergent collective", "exit", "at A"}));
  }
}

TEST(SimulatorDivergence, ReportsWarpsThatWaitForEachOther) {
  TestKernel kernel = {R"(
    %is_low = arith.cmpi ult, %thread, %c32 : i32
    scf.if %is_low {
      simt.barrier 64 // A
    }
    simt.barrier // B)"};
  EXPECT_EQ(runWith(kernel, "%c32", "%c64"), "ok");
  EXPECT_EQ(kernel.run(),
            "deadlock: threads wait here, and none is left to wake them at A after B");
  kernel.threads = 256;
  kernel.body = edit(edit(kernel.body, "%c32", "%c128"), "barrier 64", "barrier 160");
  EXPECT_TRUE(
      says(runWith(kernel, "simt.barrier // B", "simt.barrier 192"), {"disagree on how many"}));
}

/// Two CTAs read each other's shared memory.
constexpr const char *kExchange = R"(
  %rank = arith.xori %cta, %c1 : i32
  %peer = simt.peer_address %own_shared, %rank
  simt.store %cta, %own_shared : i32, !llvm.ptr<3>
  simt.cluster_arrive // first
  simt.cluster_wait // first
  %value = simt.load %peer from !llvm.ptr<7> -> i32 // A
  %old = simt.atomic add %own_out, %value : !llvm.ptr<1>, i32
  simt.cluster_arrive // second
  simt.cluster_wait // second)";

TEST(SimulatorClusters, ReportsAPeerThatMayNotBeThere) {
  TestKernel kernel = {.body = kExchange, .ctas = 2, .cluster = 2};
  EXPECT_EQ(kernel.run(), "ok");
  EXPECT_EQ(kernel.out, std::vector<int32_t>(128, 1));
  EXPECT_TRUE(says(runWith(kernel, "simt.cluster_arrive // first", "simt.cluster_arrive relaxed"),
                   {"race", "at A"}));
  EXPECT_TRUE(says(runWith(kernel, "simt.cluster_arrive // first\n  simt.cluster_wait"),
                   {"may not have started", "at A"}));
  EXPECT_TRUE(says(runWith(kernel, "%cta, %c1", "%cta, %c2"), {"in a cluster of 2", "at A"}));
  EXPECT_TRUE(
      says(runWith(kernel, "simt.cluster_wait // first", "simt.cluster_arrive"), {"twice"}));
  EXPECT_TRUE(says(runWith(kernel, "simt.cluster_arrive // second"), {"without having arrived"}));
  EXPECT_TRUE(says(runWith(kernel, "simt.cluster_arrive // second", "simt.cluster_arrive relaxed"),
                   {"exits with nothing to order", "at A"}));
  constexpr const char *kFenced = "simt.fence {only_acquires}\n simt.cluster_arrive relaxed";
  EXPECT_EQ(runWith(kernel, "simt.cluster_arrive // second", kFenced), "ok");
  EXPECT_TRUE(says(runWith(kernel, "simt.cluster_arrive // second",
                           "simt.cluster_arrive relaxed\n simt.fence {only_acquires}"),
                   {"exits with nothing to order", "at A"}));
  kernel.threads = 32;
  EXPECT_TRUE(says(runWith(kernel, "simt.cluster_arrive // second\n  simt.cluster_wait"),
                   {"has exited", "at A"}));
}

TEST(SimulatorClusters, OneWaveSignalsForAnAmdCtaAndFencesOrder) {
  constexpr const char *kThroughWorkspace = R"(
    %base = arith.muli %cta, %c128 : i32
    %own = arith.addi %base, %thread : i32
    %peer = arith.xori %own, %c128 : i32
    %to = llvm.getelementptr %work[%own] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
    %from = llvm.getelementptr %work[%peer] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, i32
    simt.store %own, %to : i32, !llvm.ptr<1>
    simt.cluster_arrive
    simt.cluster_wait
    %value = simt.load %from from !llvm.ptr<1> -> i32 // A
    %old = simt.atomic add %own_out, %value : !llvm.ptr<1>, i32)";
  constexpr const char *kByHand = R"(
    llvm.fence syncscope("cluster") release
    rocdl.s.barrier
    %leads = arith.cmpi ult, %thread, %c32 : i32
    scf.if %leads {
      rocdl.s.barrier.signal id = -3
    }
    rocdl.s.barrier.wait id = -3
    llvm.fence syncscope("cluster") acquire)";
  TestKernel kernel = {.body = kThroughWorkspace, .target = "gfx1250", .ctas = 2, .cluster = 2};
  EXPECT_EQ(kernel.run(), "ok");
  EXPECT_EQ(kernel.out[5], 5 + 133);
  EXPECT_TRUE(says(runWith(kernel, "cluster_arrive", "cluster_arrive relaxed"), {"race"}));
  EXPECT_TRUE(says(runWith(kernel, "simt.cluster_arrive"), {"deadlock"}));

  kernel.body = edit(kernel.body, "simt.cluster_arrive\n    simt.cluster_wait", kByHand);
  EXPECT_EQ(kernel.run(), "ok");
  EXPECT_TRUE(says(runWith(kernel, "cluster\") release", "workgroup\") release"), {"race"}));
  EXPECT_TRUE(says(runWith(kernel, "cluster\") acquire", "workgroup\") acquire"), {"race"}));
  EXPECT_TRUE(says(runWith(kernel, "rocdl.s.barrier\n"), {"race"}));
  EXPECT_TRUE(says(runWith(kernel, "%thread, %c32", "%thread, %c128"), {"signals", "twice"}));
  EXPECT_TRUE(says(runWith(kernel, "id = -3", "id = 1"), {"does not model the split barrier 1"}));
  kernel.cluster = 1;
  EXPECT_TRUE(says(kernel.run(), {"has no clusters"}));
}

} // namespace
} // namespace mlir::tile::sim
