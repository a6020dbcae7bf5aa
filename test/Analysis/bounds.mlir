// RUN: tile-opt %s --tile-print-bounds | FileCheck %s

// CHECK-LABEL: @tiles
tile.kernel @tiles(%x: !tile.array<?xi32> {tile.name = "x"}, %pitch: i64) {
  %c64 = arith.constant 64 : i64
  // CHECK: tile.dim {{.*}} "x.shape[0]"
  %n = tile.dim %x, 0 : !tile.array<?xi32>
  // CHECK: tile.cdiv {{.*}} "[[T:\(\(x.shape\[0\] \+ 63\) // 64\)]]"
  %tiles = tile.cdiv %n, %c64 : i64
  // CHECK: tile.grid {{.*}} "[0, [[T]] - 1]"
  tile.grid (%i) in (%tiles) {
    // CHECK: arith.muli {{.*}} "[0, 64 * [[T]] - 64]"
    %start = arith.muli %i, %c64 : i64
    // CHECK: arith.muli {{.*}} "[-9223372036854775808, 9223372036854775807]"
    %far = arith.muli %start, %pitch : i64
    %id = tile.load %x[%i] : !tile.array<?xi32> -> i32
    // CHECK: arith.extsi {{.*}} "[-2147483648, 2147483647]"
    %wide = arith.extsi %id : i32 to i64
    // CHECK: tile.mod {{.*}} "[0, x.shape[0] - 1]"
    %row = tile.mod %wide, %n : i64
  }
}

// CHECK-LABEL: @carried
tile.kernel @carried(%x: !tile.array<?xi8> {tile.name = "x"}) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %c10 = arith.constant 10 : i64
  %n = tile.dim %x, 0 : !tile.array<?xi8>
  tile.grid (%i) in (%c1) {
    // The counter, then a sum and a last position inside the loop and after it.
    // CHECK: } {bounds = "[0, 9]; [-1152, 1143]; [0, 10]; [-1280, 1270]; [0, 10]"}
    %r:2 = scf.for %k = %c0 to %c10 step %c1 iter_args(%sum = %c0, %last = %c10) -> (i64, i64) : i64 {
      %byte = tile.load %x[%k] : !tile.array<?xi8> -> i8
      %wide = arith.extsi %byte : i8 to i64
      %next = arith.addi %sum, %wide : i64
      scf.yield %next, %k : i64, i64
    }
    // CHECK: } attributes {bounds = "[0, x.shape[0]]; [0, x.shape[0] - 1]; x.shape[0]"}
    %end = scf.while (%k = %c0) : (i64) -> i64 {
      %more = arith.cmpi slt, %k, %n : i64
      scf.condition(%more) %k : i64
    } do {
    ^bb0(%k: i64):
      %next = arith.addi %k, %c1 : i64
      scf.yield %next : i64
    }
  }
}

// CHECK-LABEL: @combined
tile.kernel @combined(%n: i64) {
  tile.grid (%i) in (%n) {
    %positions = tile.iota : tensor<64xi64>
    // CHECK: bounds = "[0, 4032]; [0, 4032]; [0, 4032]"
    %sum = tile.reduce %positions axis 0 (%a: i64, %b: i64) {
      %c = arith.addi %a, %b : i64
      tile.yield %c : i64
    } : tensor<64xi64> -> i64
    // CHECK: bounds = "[0, 63]; [0, 63]; [0, 63]"
    %most = tile.scan %positions axis 0 (%a: i64, %b: i64) {
      %c = arith.maxsi %a, %b : i64
      tile.yield %c : i64
    } : tensor<64xi64>
  }
}

// CHECK-LABEL: @views
tile.kernel @views(%x: !tile.array<?x?xf32> {tile.name = "x"}) {
  %c0 = arith.constant 0 : i64
  %c8 = arith.constant 8 : i64
  %rows = tile.dim %x, 0 : !tile.array<?x?xf32>
  tile.grid (%i) in (%rows) {
    %row = tile.view %x[%i] : !tile.array<?x?xf32> -> !tile.array<?xf32>
    // CHECK: tile.view
    // CHECK: tile.dim {{.*}} "x.shape[1]"
    %whole = tile.dim %row, 0 : !tile.array<?xf32>
    %part = tile.view %x[%c8, %c0 to %c8] : !tile.array<?x?xf32> -> !tile.array<?xf32>
    // CHECK: tile.dim {{.*}} "[0, min(8, x.shape[1])]"
    %some = tile.dim %part, 0 : !tile.array<?xf32>
  }
}
