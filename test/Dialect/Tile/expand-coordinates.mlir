// RUN: split-file %s %t
// RUN: tile-opt %t/valid.mlir --tile-set-target=arch=sm_90a --tile-cap-grid --tile-select-index-width --tile-expand-coordinates | FileCheck %t/valid.mlir
// RUN: tile-opt %t/valid.mlir --tile-set-target=arch=gfx942 --tile-cap-grid --tile-select-index-width --tile-expand-coordinates | FileCheck %t/valid.mlir
// RUN: tile-opt %t/early.mlir --tile-cap-grid --tile-expand-coordinates --split-input-file --verify-diagnostics

//--- valid.mlir
// One divisor for the plane, one for a band, and one each for a full band's rows and the last's.
// CHECK-LABEL: @grouped
// CHECK-COUNT-4: tile.divisor %{{.*}} bits 32
// CHECK: tile.launch
// CHECK-NOT: {{arith.div|arith.rem|tile.div|tile.mod|tile.coordinates}}
// CHECK: tile.store
tile.kernel @grouped(%x: !tile.array<?x?x?xi64>, %l: i64, %m: i64, %n: i64) attributes {group = 4} {
  tile.grid (%h, %i, %j) in (%l, %m, %n) {
    tile.store %l, %x[%h, %i, %j] : i64, !tile.array<?x?x?xi64>
  }
}

// CHECK-LABEL: @huge
// CHECK: tile.divisor %{{.*}} bits 64
// CHECK: arith.mului_extended {{.*}} : i64
tile.kernel @huge(%m: i64, %n: i64) attributes {tile.strided} {
  tile.grid (%i, %j) in (%m, %n) {
  }
}

//--- early.mlir
module attributes {tile.target = "sm_90a"} {
  tile.kernel @extent_in_the_body(%n: i64) attributes {num_warps = 1} {
    tile.grid (%i) in (%n) {
      // expected-error @below {{must stand in a launch and take its extents from the prologue}}
      %j = tile.coordinates %i in (%i) : i64 -> i64
    }
  }
}

// -----

module attributes {tile.target = "sm_90a"} {
  tile.kernel @scan(%n: i64) attributes {num_warps = 1} {
    tile.grid (%i) in (%n) {
      %v = tile.iota : tensor<64xi64>
      // expected-error @below {{a scan across the grid must be expanded before the grid is capped}}
      %s = tile.scan %v axis 0 across %i (%a: i64, %b: i64) {
        tile.yield %b : i64
      } : tensor<64xi64>
    }
  }
}
