// RUN: tile-opt %s --tile-set-target=arch=sm_90a --tile-recover-matrices | FileCheck %s
// RUN: tile-opt %s --tile-set-target=arch=sm_80 --tile-recover-matrices \
// RUN:   | FileCheck %s --check-prefix=KEPT
// RUN: sed 's/cmpi slt/cmpi ne/' %s | tile-opt --tile-set-target=arch=sm_90a \
// RUN:   --tile-recover-matrices 2>&1 | FileCheck %s --check-prefixes=KEPT,WHY

// WHY: TMA cannot make this load: its mask does more than bound the rows and the columns
// KEPT-NOT: tile.matrix
// KEPT: tile.load %arg0[%{{.*}} : tensor<64x64xi64>]

// CHECK: tile.guard bulk
// CHECK: %[[MATRIX:.*]] = tile.matrix %arg0
// CHECK: scf.for
// CHECK: tile.load %[[MATRIX]][span %{{.*}}, span %{{.*}}] :

!offsets = tensor<64x64xi64>
!sums = tensor<64x64xf32>

tile.kernel @squares(%x: !tile.array<?xf16> {tile.aligned, tile.storage, tile.unit_stride = 0},
                     %out: !tile.array<?x?xf32>, %pitch: i64, %length: i64) {
  %c0 = arith.constant 0 : i64
  %c64 = arith.constant 64 : i64
  tile.grid () in () {
    %iota = tile.iota : tensor<64xi64>
    %down = tile.reshape %iota : tensor<64xi64> -> tensor<64x1xi64>
    %across = tile.reshape %iota : tensor<64xi64> -> tensor<1x64xi64>
    %row = tile.broadcast %down : tensor<64x1xi64> -> !offsets
    %column = tile.broadcast %across : tensor<1x64xi64> -> !offsets
    %pitches = tile.splat %pitch : !offsets
    %lengths = tile.splat %length : !offsets
    %starts = arith.muli %row, %pitches : !offsets
    %zeros = arith.constant dense<0.0> : !sums
    %total = scf.for %k = %c0 to %length step %c64 iter_args(%sums = %zeros) -> !sums : i64 {
      %done = tile.splat %k : !offsets
      %along = arith.addi %done, %column : !offsets
      %at = arith.addi %starts, %along : !offsets
      %kept = arith.cmpi slt, %along, %lengths : !offsets
      %tile = tile.load %x[%at : !offsets] mask %kept : !tile.array<?xf16> -> tensor<64x64xf16>
      %next = tile.dot %tile, %tile, %sums : tensor<64x64xf16>, tensor<64x64xf16> -> !sums
      scf.yield %next : !sums
    }
    tile.store %total, %out[span %c0, span %c0] : !sums, !tile.array<?x?xf32>
  }
}
