// RUN: tile-opt %s --tile-lower-messages --canonicalize | FileCheck %s

// CHECK-LABEL: tile.kernel @assertions(
// CHECK-SAME:      %[[OK:.*]]: i1, %[[FLAGS:.*]]: !tile.array<?xi32> {{.*}}tile.provided = "flags"
// CHECK-SAME:      , %[[FAILED:.*]]: !tile.array<?xi32> {{.*}}tile.provided = "failed"
// CHECK-SAME:      tile.assertions = {{\[}}["scalar", #{{.*}}], ["tile", #{{.*}}]]
// CHECK:         %[[BROKEN:.*]] = arith.xori %[[OK]], %true
// CHECK:         tile.store %c1_i32, %[[FLAGS]][%c0_i64] mask %[[BROKEN]]
// CHECK:         tile.store %c1_i32, %[[FAILED]][%c0_i64] mask %[[BROKEN]]
// CHECK:         tile.store %{{.*}}, %[[FLAGS]][%{{.*}} : tensor<4x8xi64>] mask
tile.kernel @assertions(%ok: i1) {
  %c1 = arith.constant 1 : i64
  tile.grid (%i) in (%c1) {
    tile.assert %ok, "scalar" : i1
    %all = tile.splat %ok : tensor<4x8xi1>
    tile.assert %all, "tile" : tensor<4x8xi1>
  }
}

// A record has two words of header, 32 for the tile and one for the scalar.
// CHECK-LABEL: tile.kernel @prints(
// CHECK-SAME:      %{{.*}}: i8, %[[LOG:.*]]: !tile.array<?xi64> {{.*}}tile.provided = "log"
// CHECK-SAME:      tile.prints = {{\[}}["v = ", tensor<4x8xf16>, ", ", ui8, "\0A"]]
// CHECK:         tile.atomic add relaxed %c35_i64, %[[LOG]][%c0_i64]
// CHECK:         tile.store %{{.*}}, %[[LOG]][span %{{.*}}] : tensor<32xi64>
tile.kernel @prints(%h: f16, %byte: i8) {
  %c1 = arith.constant 1 : i64
  tile.grid (%i) in (%c1) {
    %v = tile.splat %h : tensor<4x8xf16>
    tile.print ["v = ", ", ", "\n"], %v, %byte : tensor<4x8xf16>, i8 {unsigned_values = array<i1: false, true>}
  }
}

// CHECK-LABEL: tile.kernel @silent(%{{[a-z0-9]*}}: i64) {
tile.kernel @silent(%n: i64) {
  tile.grid (%i) in (%n) {
  }
}
