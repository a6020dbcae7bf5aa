// RUN: tile-opt %s --split-input-file --verify-diagnostics --tile-chain-scans | tile-opt --split-input-file | FileCheck %s

// CHECK-LABEL: tile.kernel @backwards
// CHECK-SAME:    %[[M:[^:]*]]: i64, %[[N:[^:]*]]: i64
// CHECK:         %[[COUNTER:.*]] = tile.workspace[%{{.*}}] zeroed : !tile.array<?xi64>
// A record holds two words for each of the eight i64 in a row.
// CHECK:         %[[WORDS:.*]] = arith.constant 16 : i64
// CHECK:         %[[RECORDS:.*]] = tile.workspace[%[[PROGRAMS:.*]], %[[WORDS]]] zeroed
// CHECK:         tile.grid (%{{[^,]*}}) in (%[[PROGRAMS]])
// CHECK:           %[[TICKET:.*]] = tile.atomic add relaxed %{{.*}}, %[[COUNTER]]
// CHECK:           %[[ORDER:.*]]:2 = tile.coordinates %[[TICKET]] in (%[[M]], %[[N]])
// CHECK:           %[[CHAIN:.*]] = tile.view %[[RECORDS]]
// CHECK:           %[[I:.*]] = arith.subi %{{.*}}, %[[ORDER]]#0
// CHECK:           tile.load %{{.*}}[span %[[I]], span %[[ORDER]]#1]
// CHECK:           tile.scan %{{.*}} axis 0 reverse across %[[CHAIN]] : !tile.array<?x?xi64>
tile.kernel @backwards(%x: !tile.array<?x?xi64>, %m: i64, %n: i64) {
  tile.grid (%i, %j) in (%m, %n) {
    %v = tile.load %x[span %i, span %j] : !tile.array<?x?xi64> -> tensor<4x8xi64>
    %s = tile.scan %v axis 0 reverse across %i (%a: i64, %b: i64) {
      tile.yield %a : i64
    } : tensor<4x8xi64>
  }
}

// -----

tile.kernel @both_ways(%n: i64) {
  tile.grid (%j) in (%n) {
    %v = tile.iota : tensor<8xi64>
    // expected-note @below {{this scan runs the other way}}
    %s = tile.scan %v axis 0 across %j (%a: i64, %b: i64) {
      tile.yield %a : i64
    } : tensor<8xi64>
    // expected-error @below {{scans across one coordinate must run in one direction}}
    %t = tile.scan %s axis 0 reverse across %j (%a: i64, %b: i64) {
      tile.yield %a : i64
    } : tensor<8xi64>
  }
}

// -----

tile.kernel @wrong_records(%x: !tile.array<?xf32>) {
  tile.grid () in () {
    %v = tile.iota : tensor<8xi64>
    // expected-error @below {{expects its records to be a global matrix of i64}}
    %s = tile.scan %v axis 0 across %x : !tile.array<?xf32> (%a: i64, %b: i64) {
      tile.yield %a : i64
    } : tensor<8xi64>
  }
}
