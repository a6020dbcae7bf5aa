// RUN: tile-opt %s --tile-remove-masks | FileCheck %s

!vector = !tile.array<?xf32>

// CHECK-LABEL: @tiled
tile.kernel @tiled(%x: !vector, %y: !vector, %z: !vector) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %c64 = arith.constant 64 : i64
  %n = tile.dim %x, 0 : !vector
  %m = tile.dim %y, 0 : !vector
  %tiles = tile.cdiv %n, %c64 : i64
  %rest = tile.mod %m, %c64 : i64
  %whole = arith.cmpi eq, %rest, %c0 : i64
  %same = arith.cmpi eq, %m, %n : i64
  %both = arith.andi %whole, %same : i1
  tile.require %both, "x and y have one length, a multiple of 64"
  tile.grid (%i) in (%tiles) {
    %start = arith.muli %i, %c64 : i64
    // CHECK: tile.load {{.*}} {tile.below_extent = array<i1: true>, tile.non_negative = array<i1: true>}
    %v = tile.load %x[span %start] : !vector -> tensor<64xf32>
    // CHECK: tile.store {{.*}} {tile.below_extent = array<i1: true>, tile.non_negative = array<i1: true>}
    tile.store %v, %y[span %start] : tensor<64xf32>, !vector
    // Nothing is known of z.
    // CHECK: tile.store {{.*}}] {tile.non_negative = array<i1: true>}
    tile.store %v, %z[span %start] : tensor<64xf32>, !vector
    %after = arith.addi %start, %c1 : i64
    // CHECK: tile.store {{.*}}] {tile.non_negative = array<i1: true>}
    tile.store %v, %y[span %after] : tensor<64xf32>, !vector
    %before = arith.subi %start, %c1 : i64
    // CHECK: tile.store {{.*}}] {tile.below_extent = array<i1: true>} :
    tile.store %v, %y[span %before] : tensor<64xf32>, !vector
  }
}

// CHECK-LABEL: @ragged
tile.kernel @ragged(%x: !tile.array<?x?xf32>) {
  %c0 = arith.constant 0 : i64
  %c32 = arith.constant 32 : i64
  %rows = tile.dim %x, 0 : !tile.array<?x?xf32>
  %columns = tile.dim %x, 1 : !tile.array<?x?xf32>
  %tiles = tile.div %columns, %c32 : i64
  tile.grid (%i, %j) in (%rows, %tiles) {
    scf.for %k = %c0 to %columns step %c32 : i64 {
      // CHECK: tile.load {{.*}} {tile.below_extent = array<i1: true, false>
      %tail = tile.load %x[%i, span %k] : !tile.array<?x?xf32> -> tensor<32xf32>
      // CHECK: tile.load {{.*}} {tile.below_extent = array<i1: true, true>
      %first = tile.load %x[%i, %k] : !tile.array<?x?xf32> -> f32
    }
    %start = arith.muli %j, %c32 : i64
    %row = tile.view %x[%i] : !tile.array<?x?xf32> -> !vector
    // CHECK: tile.load {{.*}} {tile.below_extent = array<i1: true>
    %full = tile.load %row[span %start] : !vector -> tensor<32xf32>
  }
}

// CHECK-LABEL: @branches
tile.kernel @branches(%x: !vector, %k: i64) {
  %n = tile.dim %x, 0 : !vector
  tile.grid (%i) in (%k) {
    %inside = arith.cmpi slt, %i, %n : i64
    scf.if %inside {
      // CHECK: tile.load {{.*}} {tile.below_extent = array<i1: true>
      %v = tile.load %x[%i] : !vector -> f32
    } else {
      // CHECK: tile.load {{.*}}] {tile.non_negative = array<i1: true>}
      %v = tile.load %x[%i] : !vector -> f32
    }
  }
}

// CHECK-LABEL: @buffers
tile.kernel @buffers(%n: i64) {
  %c0 = arith.constant 0 : i64
  %c3 = arith.constant 3 : i64
  %c64 = arith.constant dense<64> : tensor<64xi64>
  tile.grid (%i) in (%n) {
    %buffer = tile.shared : !tile.array<3x64xf32, shared>
    %stage = tile.mod %i, %c3 : i64
    %positions = tile.iota : tensor<64xi64>
    // CHECK-NOT: arith.cmpi
    %live = arith.cmpi slt, %positions, %c64 : tensor<64xi64>
    // CHECK: tile.load {{.*}}>] {tile.below_extent = array<i1: true, true>, tile.non_negative = array<i1: true, true>}
    %v = tile.load %buffer[%stage, %positions : tensor<64xi64>] mask %live
        : !tile.array<3x64xf32, shared> -> tensor<64xf32>
  }
}

// A stamp in the input is no proof, and a sum that may wrap has no sign.
// CHECK-LABEL: @unproven
tile.kernel @unproven(%x: !vector, %n: i64) {
  tile.grid (%i) in (%n) {
    %twice = arith.addi %i, %i : i64
    // CHECK: tile.load %{{.*}}] :
    %v = tile.load %x[%twice] {tile.below_extent = array<i1: true>} : !vector -> f32
  }
}
