// RUN: tile-opt %s --tile-set-target --tile-normalize-loops --cse --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: @from_zero
// CHECK: %[[LAST:.*]] = arith.subi %arg1, %c1_i32
// CHECK: arith.divui %[[LAST]], %c64_i32
// CHECK: scf.for %[[K:.*]] = %c0_i32 to %{{.*}} step %c1_i32 : i32
// CHECK: %[[AT:.*]] = arith.muli %[[K]], %c64_i32 overflow<nsw>
// CHECK: tile.store %[[AT]]
tile.kernel @from_zero(%x: !tile.array<?xi32>, %stop: i32, %n: i64) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  tile.grid (%i) in (%n) {
    scf.for %k = %c0 to %stop step %c64 : i32 {
      tile.store %k, %x[%i] : i32, !tile.array<?xi32>
    }
  }
}

// There may be 2^32 - 1 iterations, and the step may be zero.
// CHECK-LABEL: @any_range
// CHECK: %[[ADVANCES:.*]] = arith.cmpi sgt, %arg3, %c0_i32
// CHECK: %[[SAFE:.*]] = arith.select %[[ADVANCES]], %arg3, %c1_i32
// CHECK: arith.divui %{{.*}}, %[[SAFE]]
// CHECK: %[[COUNT:.*]] = arith.extui %{{.*}} : i32 to i64
// CHECK: scf.for %{{.*}} = %c0_i64 to %[[COUNT]] step %c1_i64 : i64
// CHECK-NOT: overflow
// CHECK: tile.store
tile.kernel @any_range(%x: !tile.array<?xi32>, %start: i32, %stop: i32, %step: i32, %n: i64) {
  tile.grid (%i) in (%n) {
    scf.for %k = %start to %stop step %step : i32 {
      tile.store %k, %x[%i] : i32, !tile.array<?xi32>
    }
  }
}

// CHECK-LABEL: @unsigned
// CHECK: arith.cmpi ugt, %arg2, %arg1
// CHECK: arith.minui
// CHECK: scf.for %{{.*}} = %c0_i64
tile.kernel @unsigned(%x: !tile.array<?xi64>, %start: i64, %stop: i64) {
  %c1 = arith.constant 1 : i64
  tile.grid (%i) in (%c1) {
    scf.for unsigned %k = %start to %stop step %c1 : i64 {
      tile.store %k, %x[%i] : i64, !tile.array<?xi64>
    }
  }
}

// -----

tile.kernel @backwards(%n: i64) {
  %c0 = arith.constant 0 : i64
  %down = arith.constant -1 : i64
  tile.grid (%i) in (%n) {
    // expected-error @below {{expected a positive step, found -1}}
    scf.for %k = %n to %c0 step %down : i64 {
    }
  }
}
