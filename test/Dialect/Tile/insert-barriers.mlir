// Each barrier is named here: there are no others.

// RUN: tile-opt %s --tile-set-target --tile-cap-grid --tile-stage-operands --tile-assign-layouts \
// RUN:   --tile-allocate-shared --tile-insert-barriers | FileCheck %s --implicit-check-not=tile.barrier

!array = !tile.array<?xi32>
!buffer = !tile.array<1000xi32, shared>
!t = tensor<128xi32>

// CHECK-LABEL: @each_kind_of_hazard
tile.kernel @each_kind_of_hazard(%x: !array, %i: i64, %j: i64) {
  tile.grid () in () {
    // CHECK: tile.load
    // CHECK-NEXT: tile.load
    %v = tile.load %x[span %i] : !array -> !t
    %w = tile.load %x[span %j] : !array -> !t
    // CHECK-NEXT: tile.barrier
    // CHECK-NEXT: tile.store
    tile.store %v, %x[span %j] : !t, !array
    // CHECK-NEXT: tile.barrier
    // CHECK-NEXT: tile.store
    tile.store %w, %x[span %i] : !t, !array
    // CHECK-NEXT: tile.barrier
    // CHECK-NEXT: tile.load
    %u = tile.load %x[span %j] : !array -> !t
  }
}

// CHECK-LABEL: @the_same_thread
tile.kernel @the_same_thread(%x: !array, %i: i64) {
  tile.grid () in () {
    %v = tile.load %x[span %i] : !array -> !t
    tile.store %v, %x[span %i] : !t, !array
  }
}

// Every thread reads the scalar, and one writes it.
// CHECK-LABEL: @replicas
tile.kernel @replicas(%x: !array, %i: i64) {
  tile.grid () in () {
    %v = tile.load %x[%i] : !array -> i32
    // CHECK: tile.barrier
    // CHECK-NEXT: tile.store
    tile.store %v, %x[%i] : i32, !array
  }
}

// CHECK-LABEL: @apart_and_not_quite
tile.kernel @apart_and_not_quite(%x: !array, %i: i64) {
  tile.grid () in () {
    %c128 = arith.constant 128 : i64
    %back = arith.constant -127 : i64
    %next = arith.addi %i, %c128 : i64
    %before = arith.addi %i, %back : i64
    %v = tile.load %x[span %i] : !array -> !t
    // CHECK: tile.store
    tile.store %v, %x[span %next] : !t, !array
    // CHECK-NEXT: tile.barrier
    tile.store %v, %x[span %before] : !t, !array
  }
}

// CHECK-LABEL: @arguments_may_overlap
tile.kernel @arguments_may_overlap(%x: !array, %y: !array, %i: i64) {
  tile.grid () in () {
    %v = tile.load %x[span %i] : !array -> !t
    // CHECK: tile.barrier
    // CHECK-NEXT: tile.store
    tile.store %v, %y[span %i] : !t, !array
  }
}

// CHECK-LABEL: @disjoint_arguments
tile.kernel @disjoint_arguments(%x: !array, %y: !array, %i: i64) attributes {tile.disjoint} {
  tile.grid () in () {
    %v = tile.load %x[span %i] : !array -> !t
    tile.store %v, %y[span %i] : !t, !array
  }
}

// CHECK-LABEL: @from_a_branch
tile.kernel @from_a_branch(%x: !array, %i: i64, %j: i64, %flag: i1) {
  tile.grid () in () {
    %v = tile.iota : !t
    scf.if %flag {
      tile.store %v, %x[span %i] : !t, !array
    } else {
      tile.store %v, %x[span %j] : !t, !array
    }
    // CHECK: tile.barrier
    // CHECK-NEXT: tile.load
    %w = tile.load %x[span %i] : !array -> !t
  }
}

// CHECK-LABEL: @round_a_loop
tile.kernel @round_a_loop(%x: !array, %n: i64, %step: i64) {
  tile.grid () in () {
    %v = tile.iota : !t
    // CHECK: scf.for
    // CHECK-NEXT: tile.barrier
    scf.for %i = %step to %n step %step : i64 {
      tile.store %v, %x[span %i] : !t, !array
    }
  }
}

// CHECK-LABEL: @once_before_a_loop
tile.kernel @once_before_a_loop(%x: !array, %n: i64, %step: i64) {
  tile.grid () in () {
    %v = tile.iota : !t
    tile.store %v, %x[span %n] : !t, !array
    // CHECK: tile.barrier
    // CHECK-NEXT: scf.for
    scf.for %i = %step to %n step %step : i64 {
      %w = tile.load %x[span %i] : !array -> !t
    }
  }
}

// CHECK-LABEL: @programs_are_unordered
tile.kernel @programs_are_unordered(%x: !array, %n: i64) attributes {max_grid = 1} {
  // CHECK: tile.grid_loop
  tile.grid (%i) in (%n) {
    %v = tile.iota : !t
    tile.store %v, %x[span %i] : !t, !array
  }
}

// CHECK-LABEL: @but_share_their_buffers
tile.kernel @but_share_their_buffers(%n: i64) attributes {max_grid = 1} {
  tile.grid (%i) in (%n) {
    %v = tile.iota : !t
    %buffer = tile.shared : !buffer
    // CHECK: tile.barrier
    // CHECK-NEXT: tile.store
    tile.store %v, %buffer[span %i] : !t, !buffer
  }
}

// CHECK-LABEL: @reused_bytes
tile.kernel @reused_bytes(%i: i64) {
  tile.grid () in () {
    %a = tile.shared : !buffer
    %b = tile.shared : !buffer
    %v = tile.load %a[span %i] : !buffer -> !t
    // CHECK: tile.barrier
    // CHECK-NEXT: tile.store
    tile.store %v, %b[span %i] : !t, !buffer
  }
}

// CHECK-LABEL: @atomics
tile.kernel @atomics(%x: !array, %flags: !array, %i: i64, %j: i64, %v: i32)
    attributes {tile.disjoint} {
  tile.grid () in () {
    tile.store %v, %x[%i] : i32, !array
    %0 = tile.atomic add relaxed %v, %flags[%i] : i32, !array
    %1 = tile.atomic add relaxed %v, %flags[%j] : i32, !array
    // CHECK: tile.barrier
    // CHECK-NEXT: tile.atomic add %
    %2 = tile.atomic add %v, %flags[%j] : i32, !array
    // CHECK-NEXT: tile.barrier
    %w = tile.load %x[%j] : !array -> i32
  }
}

// CHECK-LABEL: @several_ctas
tile.kernel @several_ctas(%x: !array, %i: i64, %j: i64) attributes {num_ctas = 2} {
  tile.grid () in () {
    %v = tile.load %x[span %i] : !array -> !t
    // CHECK: tile.barrier cluster
    tile.store %v, %x[span %j] : !t, !array
  }
}

// CHECK-LABEL: @read_by_the_matrix_unit
tile.kernel @read_by_the_matrix_unit() {
  tile.grid () in () {
    %ones = arith.constant dense<1.0> : tensor<64x64xf16>
    %zeros = arith.constant dense<0.0> : tensor<64x64xf32>
    // CHECK: tile.barrier proxy
    // CHECK-NEXT: tile.mma
    %c = tile.dot %ones, %ones, %zeros : tensor<64x64xf16>, tensor<64x64xf16> -> tensor<64x64xf32>
    tile.print ["", ""], %c : tensor<64x64xf32>
  }
}
