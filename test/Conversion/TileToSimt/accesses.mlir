// RUN: tile-opt %s --tile-set-target --tile-remove-masks --tile-cap-grid --tile-assign-layouts \
// RUN:   --tile-allocate-shared --tile-build-plan --convert-tile-to-simt --canonicalize | FileCheck %s

!array = !tile.array<?xf32>

// CHECK-LABEL: func.func @ragged(
// CHECK-SAME: !llvm.ptr<1>, %{{.*}}: i64, %{{.*}}: i64
// CHECK-SAME: simt.threads = 32
tile.kernel @ragged(%x: !array {tile.aligned, tile.unit_stride = 0}) attributes {num_warps = 1} {
  tile.grid () in () {
    %c0 = arith.constant 0 : i64
    %ones = arith.constant dense<1.0> : tensor<128xf32>
    // Only a thread whose word is cut by the end stores single elements.
    // CHECK: scf.if
    // CHECK-COUNT-4: simt.store {{.*}} : i32
    // CHECK: else
    // CHECK: simt.store {{.*}} vector<4xi32>
    // CHECK-NOT: simt.store
    tile.store %ones, %x[span %c0] : tensor<128xf32>, !array
  }
}

// CHECK-LABEL: func.func @proven(
tile.kernel @proven(%x: !array {tile.aligned, tile.unit_stride = 0}) attributes {num_warps = 1} {
  %c128 = arith.constant 128 : i64
  %n = tile.dim %x, 0 : !array
  %fits = arith.cmpi sge, %n, %c128 : i64
  tile.require %fits, "a whole tile"
  tile.grid () in () {
    %c0 = arith.constant 0 : i64
    // CHECK-NOT: {{arith.cmpi|scf.if}}
    // CHECK: simt.load {{.*}} vector<4xi32>
    // CHECK-NOT: {{arith.cmpi|scf.if}}
    // CHECK: simt.store {{.*}} vector<4xi32>
    %v = tile.load %x[span %c0] : !array -> tensor<128xf32>
    tile.store %v, %x[span %c0] : tensor<128xf32>, !array
  }
}

// CHECK-LABEL: func.func @atomics(
tile.kernel @atomics(%x: !array, %i: i64, %v: f32) {
  tile.grid () in () {
    // One thread makes each update, and only the second is fenced.
    // CHECK: simt.thread_id
    // CHECK-NOT: simt.fence
    // CHECK: scf.if
    // CHECK-NOT: simt.fence
    // CHECK: simt.add_word
    %0 = tile.atomic add relaxed %v, %x[%i] : f32, !array
    // CHECK: simt.fence {only_releases}
    // CHECK: simt.atomic max
    // CHECK: simt.fence
    %1 = tile.atomic max %v, %x[%i] : f32, !array
  }
}
