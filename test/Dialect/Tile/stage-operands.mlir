// RUN: tile-opt %s --tile-set-target=arch=sm_90a --tile-remove-masks --tile-stage-operands | FileCheck %s

!matrix = !tile.array<?x?xf16>
!buffer = !tile.array<3x64x256xf16, shared>
!t = tensor<64x64xf16>
!sum = tensor<64x64xf32>

// CHECK-LABEL: @loads_become_copies
tile.kernel @loads_become_copies(%x: !matrix, %i: i64) {
  tile.grid () in () {
    // CHECK-NOT: tile.load
    // CHECK-COUNT-2: tile.copy %arg0
    // CHECK: tile.copy_wait 0
    // CHECK-NOT: tile.permute
    // CHECK: tile.mma {{.*}}wgmma.m64n64k16.f16{{.*}} : !tile.slice<{{.*}}, !tile.slice<
    %zeros = arith.constant dense<0.0> : !sum
    %a = tile.load %x[span %i, span %i] : !matrix -> !t
    %b = tile.permute %a [1, 0] : !t -> !t
    %c = tile.dot %a, %b, %zeros : !t, !t -> !sum
    tile.print ["", ""], %c : !sum
  }
}

// CHECK-LABEL: @computed_operands
tile.kernel @computed_operands(%v: f16) {
  tile.grid () in () {
    // CHECK: %[[BUFFER:.*]] = tile.shared
    // CHECK: tile.store %{{.*}}, %[[BUFFER]]
    // CHECK: tile.mma {{.*}} : tensor<64x64xf16, {{.*}}, !tile.slice<
    %zeros = arith.constant dense<0.0> : !sum
    %a = tile.splat %v : !t
    %c = tile.dot %a, %a, %zeros : !t, !t -> !sum
    tile.print ["", ""], %c : !sum
  }
}

// CHECK-LABEL: @an_aligned_slice_is_not_copied
tile.kernel @an_aligned_slice_is_not_copied() {
  tile.grid () in () {
    %zeros = arith.constant dense<0.0> : !sum
    %c0 = arith.constant 0 : i64
    %c2 = arith.constant 2 : i64
    %c128 = arith.constant 128 : i64
    // CHECK: %[[BUFFER:.*]] = tile.shared : !tile.array<3x64x256xf16, shared, #
    // CHECK-NOT: {{tile.(shared|load|store)}}
    // CHECK: tile.slice %[[BUFFER]][%c2_i64, %c0_i64, %c128_i64 : i64, i64, i64] :
    // CHECK-NEXT: tile.slice %[[BUFFER]][%c2_i64, %c0_i64, %c128_i64 : i64, i64, i64] transposed
    // CHECK-NEXT: tile.mma
    %buffer = tile.shared : !buffer
    %a = tile.load %buffer[%c2, span %c0, span %c128] : !buffer -> !t
    %b = tile.permute %a [1, 0] : !t -> !t
    %c = tile.dot %a, %b, %zeros : !t, !t -> !sum
    tile.print ["", ""], %c : !sum
  }
}

// CHECK-LABEL: @an_unaligned_slice_is
tile.kernel @an_unaligned_slice_is() {
  tile.grid () in () {
    %zeros = arith.constant dense<0.0> : !sum
    %c0 = arith.constant 0 : i64
    %c3 = arith.constant 3 : i64
    // CHECK: %[[VALUE:.*]] = tile.load
    // CHECK: tile.store %[[VALUE]], %[[COPY:[0-9]+]]
    // CHECK: tile.slice %[[COPY]]
    %buffer = tile.shared : !buffer
    %a = tile.load %buffer[%c0, span %c0, span %c3] : !buffer -> !t
    %c = tile.dot %a, %a, %zeros : !t, !t -> !sum
    tile.print ["", ""], %c : !sum
  }
}

// CHECK-LABEL: @so_is_one_that_changes_before_the_product
tile.kernel @so_is_one_that_changes_before_the_product() {
  tile.grid () in () {
    %zeros = arith.constant dense<0.0> : !sum
    %ones = arith.constant dense<1.0> : !t
    %c0 = arith.constant 0 : i64
    // CHECK: %[[VALUE:.*]] = tile.load
    // CHECK: tile.store %[[VALUE]], %[[COPY:[0-9]+]]
    // CHECK: tile.slice %[[COPY]]
    %buffer = tile.shared : !buffer
    %a = tile.load %buffer[%c0, span %c0, span %c0] : !buffer -> !t
    tile.store %ones, %buffer[%c0, span %c0, span %c0] : !t, !buffer
    %c = tile.dot %a, %a, %zeros : !t, !t -> !sum
    tile.print ["", ""], %c : !sum
  }
}

// CHECK-LABEL: @ieee_floats_take_multiply_adds
tile.kernel @ieee_floats_take_multiply_adds(%v: f32) {
  tile.grid () in () {
    // CHECK: scf.for
    // CHECK: tile.dot %{{[0-9]+}}, %{{[0-9]+}}, %{{[a-z0-9]+}} : tensor<64x16xf32
    %a = tile.splat %v : !sum
    %c = tile.dot %a, %a, %a : !sum, !sum -> !sum
    tile.print ["", ""], %c : !sum
  }
}
