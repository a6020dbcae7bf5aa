// Tensor memory needs each of its waits, commits and fences, and must be given back.

#include "Harness.h"

namespace mlir::tile::sim {
namespace {

/// Each thread stores its word of `in` throughout its lane, as a row of A. B is all ones, so each
/// sum of the product is that of the row's 32 signed bytes.
TestKernel multiply() {
  TestKernel kernel = {.body = R"(
    %place = llvm.getelementptr %shared[1024] : (!llvm.ptr<3>) -> !llvm.ptr<3>, i8
    %done = llvm.getelementptr %shared[1032] : (!llvm.ptr<3>) -> !llvm.ptr<3>, i8
    %first = arith.cmpi eq, %thread, %c0 : i32
    %owns = arith.cmpi ult, %thread, %c32 : i32
    scf.if %first {
      simt.mbarrier_init %done, 1
    }
    simt.warp_barrier
    scf.if %owns {
      simt.tensor_alloc 32 to %place // A
    }
    %ones = arith.constant 0x01010101 : i32
    simt.store %ones, %own_shared : i32, !llvm.ptr<3>
    simt.proxy_fence
    simt.barrier
    %base = simt.load %place from !llvm.ptr<3> -> i32
    %left = arith.addi %base, %c16 : i32
    %quarter = arith.constant 96 : i32
    %lane = arith.andi %thread, %quarter : i32
    %rows = arith.shli %lane, %c16 : i32
    %own_left = arith.addi %left, %rows : i32
    %own_sums = arith.addi %base, %rows : i32
    %w = simt.load %own_in from !llvm.ptr<1> -> i32
    simt.tensor_store %own_left by 1, %w, %w, %w, %w, %w, %w, %w, %w // B
    simt.tensor_wait stores
    simt.tensor_fence {stored}
    simt.barrier 128
    scf.if %first {
      simt.tensor_fence after {stored}
      %right = simt.matrix_descriptor %shared leading 128 stride 256 swizzle 0
      %false = arith.constant false
      simt.tensor_mma 128 by 16 s8(%left : i32) s8(%right) to %base if %false // C
      simt.tensor_commit %done
    }
    simt.mbarrier_wait %done, %c0
    simt.warp_barrier
    simt.tensor_fence after {multiplied}
    %sum = simt.tensor_load %own_sums by 1 : i32 // D
    simt.tensor_wait {loaded}
    simt.store %sum, %own_out : i32, !llvm.ptr<1>
    simt.tensor_fence {loaded}
    simt.barrier
    simt.tensor_fence after {loaded}
    scf.if %owns {
      simt.tensor_free 32 at %base // E
    })",
                       .target = "sm_100a",
                       .sharedBytes = 1040};
  for (int row = 0; row < 128; ++row)
    kernel.in[row] = 0x00FE0100 + row;
  return kernel;
}

TEST(SimulatorTensorMemory, AProductTakesItsRowsFromTheLanes) {
  TestKernel kernel = multiply();
  ASSERT_EQ(kernel.run(), "ok");
  for (int row = 0; row < 128; ++row)
    EXPECT_EQ(kernel.out[row], 8 * (row + 1 - 2));
}

TEST(SimulatorTensorMemory, EachMissingStepIsNamed) {
  auto without = [](std::string_view step) { return runWith(multiply(), step); };
  EXPECT_TRUE(says(without("simt.tensor_wait stores"), {"no tcgen05.wait", "at C after B"}));
  EXPECT_TRUE(says(without("simt.tensor_fence {stored}"), {"before_thread_sync", "at C after B"}));
  EXPECT_TRUE(
      says(without("simt.tensor_fence after {stored}"), {"after_thread_sync", "at C after B"}));
  EXPECT_TRUE(says(without("simt.barrier 128"), {"race on tensor memory"}));
  EXPECT_TRUE(says(without("simt.tensor_commit %done"), {"deadlock"}));
  EXPECT_TRUE(
      says(without("simt.tensor_fence after {multiplied}"), {"after_thread_sync", "at D after C"}));
  EXPECT_TRUE(says(without("simt.tensor_wait {loaded}"), {"no tcgen05.wait", "at E after D"}));
  EXPECT_TRUE(says(without("simt.tensor_fence {loaded}"), {"before_thread_sync", "at E after D"}));
  EXPECT_TRUE(says(without("simt.proxy_fence"), {"no proxy fence", "at C"}));
}

TEST(SimulatorTensorMemory, ABarrierDoesNotWaitForAProduct) {
  TestKernel kernel = multiply();
  kernel.body = edit(kernel.body, "simt.mbarrier_wait %done, %c0", "simt.barrier");
  EXPECT_TRUE(says(kernel.run(), {"nothing waits for that to end", "at D after C"}));
  EXPECT_TRUE(
      says(runWith(kernel, "simt.tensor_commit %done"), {"no tcgen05.commit", "at D after C"}));
}

TEST(SimulatorTensorMemory, AWarpReachesOnlyItsOwnLanes) {
  EXPECT_TRUE(says(runWith(multiply(), "tensor_load %own_sums", "tensor_load %base"),
                   {"reaches only lanes", "reads lanes 0 to 31", "at D"}));
}

TEST(SimulatorTensorMemory, ItIsAllocatedAndFreed) {
  EXPECT_TRUE(
      says(runWith(multiply(), "simt.tensor_free 32 at %base"), {"without freeing", "at A"}));
  EXPECT_TRUE(says(runWith(multiply(), "tensor_free 32", "tensor_free 64"), {"no allocation"}));
  EXPECT_TRUE(says(runWith(multiply(), "alloc 32", "alloc 48"), {"powers of two"}));
  EXPECT_TRUE(says(runWith(multiply(), "addi %base, %c16", "addi %c0, %c16"),
                   {"out-of-bounds store", "at B"}));
  EXPECT_TRUE(says(runWith(multiply(), "tensor_commit", "tensor_commit paired"), {"cta_group"}));
}

} // namespace
} // namespace mlir::tile::sim
