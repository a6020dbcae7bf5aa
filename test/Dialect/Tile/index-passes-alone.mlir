// The passes on integers leave alone what `--tile-set-target` would have refused, in any order.

// RUN: tile-opt %s --tile-remove-masks --tile-select-index-width --tile-normalize-loops --tile-print-bounds 2>/dev/null | FileCheck %s
// RUN: tile-opt %s --tile-normalize-loops --tile-expand-coordinates --tile-select-index-width --tile-select-index-width --tile-remove-masks 2>/dev/null | FileCheck %s

// CHECK: arith.addi {{.*}} : vector<4xi64>
// CHECK: arith.muli {{.*}} : i128
// CHECK: scf.for %{{.*}} = %c1 to %c9 step %c1
tile.kernel @foreign_types(%x: !tile.array<?xi64>, %n: i64, %flag: i1) {
  %c1 = arith.constant 1 : index
  %c9 = arith.constant 9 : index
  %one = arith.constant 1 : i64
  %lanes = arith.constant dense<1> : vector<4xi64>
  %huge = arith.constant 1267650600228229401496703205376 : i128
  tile.grid (%i) in (%n) {
    %sums = arith.addi %lanes, %lanes : vector<4xi64>
    %wide = arith.extsi %i : i64 to i128
    %product = arith.muli %wide, %huge : i128
    %low = arith.trunci %product : i128 to i64
    %total = scf.for %k = %c1 to %c9 step %c1 iter_args(%sum = %one) -> (i64) {
      %inner = scf.for %l = %c1 to %k step %c1 iter_args(%part = %sum) -> (i64) {
        %next = arith.addi %part, %one : i64
        scf.yield %next : i64
      }
      scf.yield %inner : i64
    }
    %region = scf.execute_region -> i64 {
      %two = arith.addi %one, %one : i64
      scf.yield %two : i64
    }
    scf.for %k = %flag to %flag step %flag : i1 {
      tile.store %low, %x[%total] : i64, !tile.array<?xi64>
      tile.store %low, %x[%region] : i64, !tile.array<?xi64>
    }
  }
}
