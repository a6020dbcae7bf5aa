// RUN: tile-opt %s --allow-unregistered-dialect --split-input-file --tile-import-triton \
// RUN:   | FileCheck %s
// RUN: tile-opt %s --allow-unregistered-dialect --split-input-file \
// RUN:   --tile-import-triton='irregular=1,3 check' | FileCheck %s --check-prefix=CHECKED

// The address is exact, and the stored value keeps Triton's 32 bits.

// CHECK-LABEL: tile.kernel @column(
// CHECK-SAME: triton.source = ["value", 2, 1]
// CHECK-SAME: triton.source = ["unit", 3, 1]
// CHECK-SAME: triton.source = ["origin", 0, 4]
// CHECK-SAME: triton.source = ["value", 1, 16]
// CHECK-SAME: !tile.array<?xi32> {{.*}}tile.storage, triton.source = ["storage", 0, 0]
// CHECK: "'#1' is a multiple of 16"
// CHECK: tile.grid (%{{[^,]*}}) in
// CHECK-DAG: %[[BITS:.*]] = arith.muli {{.*}} : i32
// CHECK-DAG: %[[EXACT:.*]] = arith.muli {{.*}} : i64
// CHECK: %[[AT:.*]] = arith.addi %{{.*}}, %[[EXACT]]
// CHECK: tile.store %[[BITS]], %{{.*}}[%[[AT]]]

// CHECKED-LABEL: tile.kernel @column(
// CHECKED-NOT: "'#1' is
// CHECKED: tile.grid (%{{[^,]*}}, %{{[^,]*}}) in
// CHECKED: "in Triton, this address would have overflowed 32 bits"
// CHECKED: "this writes outside the storage of '#0'"
"tt.func"() <{arg_attrs = [{tt.divisibility = 16 : i32}, {tt.divisibility = 16 : i32}],
              sym_name = "column"}> ({
^bb0(%x: !tt.ptr<i32>, %pitch: i32):
  %program = "tt.get_program_id"() <{axis = 0 : i32}> : () -> i32
  %offset = arith.muli %program, %pitch : i32
  %at = "tt.addptr"(%x, %offset) : (!tt.ptr<i32>, i32) -> !tt.ptr<i32>
  "tt.store"(%at, %offset) : (!tt.ptr<i32>, i32) -> ()
  "tt.return"() : () -> ()
}) : () -> ()

// -----

// CHECK-LABEL: tile.kernel @early(
// CHECK-NOT: tt.call
// CHECK: scf.if
// CHECK: tile.store
"tt.func"() <{sym_name = "early"}> ({
^bb0(%x: !tt.ptr<f32>, %skip: i1):
  cf.cond_br %skip, ^done, ^work
^done:
  "tt.return"() : () -> ()
^work:
  %one = "tt.call"() <{callee = @one}> : () -> f32
  "tt.store"(%x, %one) : (!tt.ptr<f32>, f32) -> ()
  "tt.return"() : () -> ()
}) : () -> ()
"tt.func"() <{sym_name = "one", sym_visibility = "private"}> ({
  %one = arith.constant 1.0 : f32
  "tt.return"(%one) : (f32) -> ()
}) : () -> ()

// -----

// A loop that advances a tile of pointers carries one scalar.

// CHECK-LABEL: tile.kernel @advance(
// CHECK: scf.for {{.*}} -> (i64)
"tt.func"() <{sym_name = "advance"}> ({
^bb0(%x: !tt.ptr<i32>, %count: i32):
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %step = arith.constant dense<64> : tensor<64xi32>
  %range = "tt.make_range"() <{end = 64 : i32, start = 0 : i32}> : () -> tensor<64xi32>
  %all = "tt.splat"(%x) : (!tt.ptr<i32>) -> tensor<64x!tt.ptr<i32>>
  %first = "tt.addptr"(%all, %range)
      : (tensor<64x!tt.ptr<i32>>, tensor<64xi32>) -> tensor<64x!tt.ptr<i32>>
  %last = scf.for %k = %c0 to %count step %c1 iter_args(%at = %first)
      -> tensor<64x!tt.ptr<i32>> : i32 {
    "tt.store"(%at, %range) : (tensor<64x!tt.ptr<i32>>, tensor<64xi32>) -> ()
    %next = "tt.addptr"(%at, %step)
        : (tensor<64x!tt.ptr<i32>>, tensor<64xi32>) -> tensor<64x!tt.ptr<i32>>
    scf.yield %next : tensor<64x!tt.ptr<i32>>
  }
  "tt.return"() : () -> ()
}) : () -> ()
