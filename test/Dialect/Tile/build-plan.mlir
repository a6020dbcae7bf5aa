// RUN: tile-opt %s --split-input-file --tile-build-plan | FileCheck %s
// The result parses, and a second run leaves it alone.
// RUN: tile-opt %s --split-input-file --tile-build-plan | tile-opt --split-input-file --tile-build-plan | FileCheck %s

// Integers are passed, and floats are computed again. The plan keeps only what it needs.
// CHECK-LABEL: tile.plan @scalars(
// CHECK-NOT:     arith.mulf
// CHECK:         %[[TILES:.*]] = tile.cdiv
// CHECK:         tile.require
// CHECK:         %[[CAP:.*]] = tile.cap %[[TILES]]
// CHECK:         tile.dispatch %[[CAP]] for %[[TILES]] with %[[TILES]], %[[CAP]] : i64, i64
// CHECK:       tile.kernel @scalars(%[[X:.*]]: !tile.array<?xf32>, %[[A:.*]]: f32, %{{.*}}: i64, %[[T:.*]]: i64, %[[C:.*]]: i64)
// CHECK-NEXT:    tile.launch %[[C]] for %[[T]]
// CHECK-NEXT:    ^bb0
// CHECK-NEXT:      %[[SQUARE:.*]] = arith.mulf %[[A]], %[[A]]
// CHECK-NEXT:      tile.store %[[SQUARE]], %[[X]][%[[T]]]
tile.kernel @scalars(%x: !tile.array<?xf32>, %a: f32, %size: i64) {
  %n = tile.dim %x, 0 : !tile.array<?xf32>
  %tiles = tile.cdiv %n, %size : i64
  %square = arith.mulf %a, %a : f32
  %fits = arith.cmpi sle, %size, %n : i64
  tile.require %fits, "a tile fits"
  %clusters = tile.cap %tiles limit 100
  tile.launch %clusters for %tiles {
  ^bb0(%cluster: i64):
    tile.store %square, %x[%tiles] : f32, !tile.array<?xf32>
  }
}

// -----

// The device still sees that the view starts at a multiple of 16 and ends with the array.
// CHECK-LABEL: tile.kernel @views(
// CHECK-SAME:      %[[X:.*]]: !tile.array<?xf32>, %{{.*}}: i64, %[[HALF:.*]]: i64)
// CHECK:         ^bb0
// CHECK-DAG:       %[[N:.*]] = tile.dim %[[X]], 0
// CHECK-DAG:       %[[START:.*]] = arith.muli %[[HALF]], %c16_i64
// CHECK:           tile.view %[[X]][%[[START]] to %[[N]]]
tile.kernel @views(%x: !tile.array<?xf32>, %m: i64) {
  %c16 = arith.constant 16 : i64
  %n = tile.dim %x, 0 : !tile.array<?xf32>
  %half = tile.div %n, %m : i64
  %start = arith.muli %half, %c16 : i64
  %tail = tile.view %x[%start to %n] : !tile.array<?xf32> -> !tile.array<?xf32>
  tile.launch %m for %m {
  ^bb0(%cluster: i64):
    %v = tile.load %tail[%cluster] : !tile.array<?xf32> -> f32
  }
}

// -----

// CHECK-LABEL: tile.plan @resources(
// CHECK-COUNT-2: tile.workspace
// CHECK-NOT:     tile.workspace
// CHECK:       tile.kernel @resources(
// CHECK-SAME:      !tile.array<?x?xi32> {tile.aligned, tile.unit_stride = 1 : i64}
// CHECK-SAME:      !tile.array<?x?xi32> {tile.unit_stride = 1 : i64})
tile.kernel @resources(%n: i64) {
  %c4 = arith.constant 4 : i64
  %even = tile.workspace [%n, %c4] zeroed : !tile.array<?x?xi32>
  %ragged = tile.workspace [%n, %n] : !tile.array<?x?xi32>
  %unused = tile.workspace [%n] : !tile.array<?xi32>
  tile.launch %n for %n {
  ^bb0(%i: i64):
    %v = tile.load %even[%i, %i] : !tile.array<?x?xi32> -> i32
    tile.store %v, %ragged[%i, %i] : i32, !tile.array<?x?xi32>
  }
}

// -----

// An integer that comes from a tile is the device's to compute; a requirement is the host's alone.
// CHECK-LABEL: tile.plan @mixed(
// CHECK-NOT:     tile.iota
// CHECK:         tile.require
// CHECK:       tile.kernel @mixed(
// CHECK:         ^bb0
// CHECK:           tile.iota
// CHECK:           scf.if
// CHECK-NOT:       tile.require
// CHECK:           tile.store
tile.kernel @mixed(%x: !tile.array<?xf32>, %n: i64, %a: f32, %flag: i1) {
  %positions = tile.iota : tensor<1xi64>
  %first = tile.reshape %positions : tensor<1xi64> -> i64
  %value = scf.if %flag -> f32 {
    tile.require %flag, "always"
    %negated = arith.negf %a : f32
    scf.yield %negated : f32
  } else {
    scf.yield %a : f32
  }
  tile.launch %n for %n {
  ^bb0(%cluster: i64):
    tile.store %value, %x[%first] : f32, !tile.array<?xf32>
  }
}
