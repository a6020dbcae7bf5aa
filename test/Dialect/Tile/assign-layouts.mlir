// RUN: tile-opt %s --tile-set-target --tile-assign-layouts --mlir-print-local-scope \
// RUN:   | FileCheck %s --implicit-check-not=tile.convert_layout --implicit-check-not=tile.test_alignment

!halves = !tile.array<?xf16>
!floats = !tile.array<?xf32>
!matrix = !tile.array<?x?xf32>

// CHECK-LABEL: @words_of_16_bytes
tile.kernel @words_of_16_bytes(%x: !halves {tile.aligned, tile.unit_stride = 0}, %n: i64)
    attributes {num_warps = 4} {
  tile.grid (%i) in (%n) {
    %size = arith.constant 1024 : i64
    %start = arith.muli %i, %size : i64
    // CHECK: tile.load {{.*}} tile.vector = 8 {{.*}} #tile.layout<register = [8 by (1)], lane = [32 by (8)], warp = [4 by (256)]>
    %v = tile.load %x[span %start] : !halves -> tensor<1024xf16>
    %w = arith.negf %v : tensor<1024xf16>
    // CHECK: tile.store {{.*}} tile.vector = 8
    tile.store %w, %x[span %start] : tensor<1024xf16>, !halves
  }
}

// CHECK-LABEL: @what_is_known_of_the_start
tile.kernel @what_is_known_of_the_start(%x: !halves {tile.aligned, tile.unit_stride = 0},
                                        %strided: !halves, %n: i64) attributes {num_warps = 4} {
  tile.grid (%i) in (%n) {
    %c2 = arith.constant 2 : i64
    // CHECK: tile.load {{.*}} tile.test_alignment, tile.vector = 8
    %unknown = tile.load %x[span %i] : !halves -> tensor<1024xf16>
    // CHECK: tile.load {{.*}} tile.vector = 2
    %constant = tile.load %x[span %c2] : !halves -> tensor<1024xf16>
    // CHECK: tile.load %arg1[span %{{[a-z0-9]+}}] : {{.*}}lane = [32 by (1)]
    %apart = tile.load %strided[span %i] : !halves -> tensor<1024xf16>
  }
}

// CHECK-LABEL: @one_layout_round_a_loop
tile.kernel @one_layout_round_a_loop(%x: !matrix {tile.aligned, tile.unit_stride = 1},
                                     %y: !matrix {tile.aligned, tile.unit_stride = 0}, %n: i64) {
  tile.grid () in () {
    %c0 = arith.constant 0 : i64
    %c64 = arith.constant 64 : i64
    %zeros = arith.constant dense<0.0> : tensor<64x64xf32>
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zeros) -> tensor<64x64xf32> : i64 {
      // CHECK: tile.load {{.*}} tile.vector = 4
      %v = tile.load %x[span %k, span %c0] : !matrix -> tensor<64x64xf32>
      %next = arith.addf %acc, %v : tensor<64x64xf32>
      scf.yield %next : tensor<64x64xf32>
    }
    // The result is transposed, but so is its array.
    %t = tile.permute %sum [1, 0] : tensor<64x64xf32> -> tensor<64x64xf32>
    // CHECK: tile.store {{.*}} tile.vector = 4
    tile.store %t, %y[span %c0, span %c0] : tensor<64x64xf32>, !matrix
  }
}

// CHECK-LABEL: @a_transposition_converts_once
tile.kernel @a_transposition_converts_once(%x: !matrix {tile.aligned, tile.unit_stride = 1}) {
  tile.grid () in () {
    %c0 = arith.constant 0 : i64
    // CHECK: tile.load {{.*}} tile.vector = 4
    %v = tile.load %x[span %c0, span %c0] : !matrix -> tensor<64x64xf32>
    // CHECK: tile.convert_layout
    %t = tile.permute %v [1, 0] : tensor<64x64xf32> -> tensor<64x64xf32>
    // CHECK: tile.store {{.*}} tile.vector = 4
    tile.store %t, %x[span %c0, span %c0] : tensor<64x64xf32>, !matrix
  }
}

#odd = #tile.layout<register = [2 by (32)], lane = [32 by (1)]>

// CHECK-LABEL: @a_written_layout_stays
tile.kernel @a_written_layout_stays(%x: !floats {tile.aligned, tile.unit_stride = 0}) {
  tile.grid () in () {
    %c0 = arith.constant 0 : i64
    %v = tile.load %x[span %c0] : !floats -> tensor<64xf32, #odd>
    // CHECK: arith.negf {{.*}} #tile.layout<register = [2 by (32)], lane = [32 by (1)]>
    %w = arith.negf %v : tensor<64xf32, #odd>
    tile.store %w, %x[span %c0] : tensor<64xf32, #odd>, !floats
  }
}

// CHECK-LABEL: @positions_are_recomputed
tile.kernel @positions_are_recomputed(%x: !tile.array<?xi32> {tile.aligned, tile.unit_stride = 0},
                                      %y: !tile.array<?xi32>) attributes {num_warps = 1} {
  tile.grid () in () {
    %c0 = arith.constant 0 : i64
    // CHECK-DAG: tile.iota {{.*}} lane = [32 by (4)]
    // CHECK-DAG: tile.iota {{.*}} lane = [32 by (1)]
    %t = tile.iota : tensor<128xi32>
    %squares = arith.muli %t, %t : tensor<128xi32>
    tile.store %squares, %x[span %c0] : tensor<128xi32>, !tile.array<?xi32>
    tile.store %squares, %y[span %c0] : tensor<128xi32>, !tile.array<?xi32>
  }
}
