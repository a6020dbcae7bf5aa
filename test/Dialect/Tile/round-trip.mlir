// Each op prints as it was written, and survives the generic form and bytecode.

// RUN: tile-opt %s > %t.mlir
// RUN: FileCheck %s < %t.mlir
// RUN: tile-opt %t.mlir | diff %t.mlir -
// RUN: tile-opt %s --mlir-print-op-generic | tile-opt | diff %t.mlir -
// RUN: tile-opt %s --emit-bytecode | tile-opt | diff %t.mlir -

// CHECK-DAG: #layout = #tile.layout<register = [4 by (0, 1)], lane = [8 by (0, 4), 4 by (1, 0)], warp = [2 by (0, 0)], cta = [2 by (4, 0)]>
// CHECK-DAG: #shared = #tile.layout<offset = [64 by (0, 1), 8 by (1, 8)]>
#rows = #tile.layout<register = [4 by (0, 1)], lane = [8 by (0, 4), 4 by (1, 0)],
                     warp = [2 by (0, 0)], cta = [2 by (4, 0)]>
#swizzled = #tile.layout<offset = [64 by (0, 1), 8 by (1, 8)]>
!matrix = !tile.array<?x?xf32>

// CHECK-LABEL: tile.kernel @options(%arg0: !tile.array<?xui8> {tile.name = "x"}, %arg1: i64, %arg2: i1)
// CHECK-SAME: {group = 8 : i64, index_bits = 64 : i64, max_grid = 7 : i64, num_ctas = 2 : i64, num_stages = 3 : i64, num_warps = 4 : i64}
tile.kernel @options(%x: !tile.array<?xui8> {tile.name = "x"}, %n: i64, %flag: i1) attributes {
    group = 8, index_bits = 64, max_grid = 7, num_ctas = 2, num_stages = 3, num_warps = 4} {
  // CHECK: tile.require %arg2, "a \22quoted\22 caf\C3\A9"
  tile.require %flag, "a \"quoted\" café"
  // CHECK: %0 = tile.dim %arg0, 0 : !tile.array<?xui8>
  %length = tile.dim %x, 0 : !tile.array<?xui8>
  // CHECK: tile.grid (%arg3, %arg4) in (%0, %arg1) attributes {note} {
  tile.grid (%i, %j) in (%length, %n) attributes {note} {
    // CHECK: tile.assert %arg2, "holds" : i1
    tile.assert %flag, "holds" : i1
    // CHECK: tile.print ["plain\0A"]
    tile.print ["plain\n"]
    // CHECK: tile.print ["", " and ", ""], %arg3, %arg2 : i64, i1 {unsigned_values = array<i1: true, false>}
    tile.print ["", " and ", ""], %i, %flag : i64, i1 {unsigned_values = array<i1: true, false>}
    %t = tile.iota : tensor<8xi64>
    // CHECK: tile.scan %1 axis 0 reverse across %arg4 (%arg5: i64, %arg6: i64) {
    %last = tile.scan %t axis 0 reverse across %j (%a: i64, %b: i64) {
      tile.yield %b : i64
    } : tensor<8xi64>
  }
}

// CHECK-LABEL: @one_program
tile.kernel @one_program() {
  // CHECK: tile.grid () in () {
  tile.grid () in () {}
}

// CHECK-LABEL: @arrays
func.func @arrays(%x: !matrix, %i: i64, %j: i64) {
  // CHECK: tile.view %arg0[%arg1, %arg1 to %arg2] : !tile.array<?x?xf32> -> !tile.array<?xf32>
  %0 = tile.view %x[%i, %i to %j] : !matrix -> !tile.array<?xf32>
  // CHECK: tile.view %arg0[%arg1, %arg2] : !tile.array<?x?xf32> -> !tile.array<f32>
  %1 = tile.view %x[%i, %j] : !matrix -> !tile.array<f32>
  // CHECK: tile.pick %arg1 of %arg0, %arg0 : !tile.array<?x?xf32>
  %2 = tile.pick %i of %x, %x : !matrix
  // CHECK: tile.shared : !tile.array<3x5xi1, shared>
  %3 = tile.shared : !tile.array<3x5xi1, shared>
  // CHECK: tile.shared : !tile.array<3x8x64xf16, shared, #shared>
  %4 = tile.shared : !tile.array<3x8x64xf16, shared, #swizzled>
  return
}

// CHECK-LABEL: @accesses
func.func @accesses(%x: !matrix, %i: i64, %narrow: i32, %ids: tensor<4xi64>, %f: f32,
                    %live: tensor<4xi1>) {
  // CHECK: %0 = tile.load %arg0[%arg1, span %arg2 : i32] fill %arg4 mask %arg5 : !tile.array<?x?xf32> -> tensor<4xf32>
  %v = tile.load %x[%i, span %narrow : i32] fill %f mask %live : !matrix -> tensor<4xf32>
  // CHECK: tile.load %arg0[%arg3 : tensor<4xi64>, span %arg1] : !tile.array<?x?xf32> -> tensor<4x8xf32>
  %1 = tile.load %x[%ids : tensor<4xi64>, span %i] : !matrix -> tensor<4x8xf32>
  // CHECK: tile.load %arg0[span %arg1, span %arg1] : !tile.array<?x?xf32> -> tensor<8x32xf32, #layout>
  %2 = tile.load %x[span %i, span %i] : !matrix -> tensor<8x32xf32, #rows>
  // CHECK: tile.store %0, %arg0[span %arg1, %arg1] mask %arg5 : tensor<4xf32>, !tile.array<?x?xf32>
  tile.store %v, %x[span %i, %i] mask %live : tensor<4xf32>, !matrix
  // CHECK: tile.atomic add relaxed %0, %arg0[%arg1, span %arg1] mask %arg5 : tensor<4xf32>, !tile.array<?x?xf32>
  %3 = tile.atomic add relaxed %v, %x[%i, span %i] mask %live : tensor<4xf32>, !matrix
  // CHECK: tile.atomic max %arg4
  %4 = tile.atomic max %f, %x[%i, %i] : f32, !matrix
  // CHECK: tile.atomic min %arg4
  %5 = tile.atomic min %f, %x[%i, %i] : f32, !matrix
  // CHECK: %6 = tile.atomic exchange %arg4
  %6 = tile.atomic exchange %f, %x[%i, %i] : f32, !matrix
  // CHECK: tile.atomic cas %arg4, %arg0[%arg1, %arg1] expected %6 : f32, !tile.array<?x?xf32>
  %7 = tile.atomic cas %f, %x[%i, %i] expected %6 : f32, !matrix
  return
}

// CHECK-LABEL: @shapes
func.func @shapes(%f: f32) {
  // CHECK: tile.iota : tensor<8xi32>
  %0 = tile.iota : tensor<8xi32>
  // CHECK: %1 = tile.splat %arg0 : tensor<8xf32>
  %1 = tile.splat %f : tensor<8xf32>
  // CHECK: %2 = tile.reshape %1 : tensor<8xf32> -> tensor<8x1xf32>
  %2 = tile.reshape %1 : tensor<8xf32> -> tensor<8x1xf32>
  // CHECK: %3 = tile.broadcast %2 : tensor<8x1xf32> -> tensor<8x32xf32>
  %3 = tile.broadcast %2 : tensor<8x1xf32> -> tensor<8x32xf32>
  // CHECK: tile.permute %3 [1, 0] : tensor<8x32xf32> -> tensor<32x8xf32>
  %4 = tile.permute %3 [1, 0] : tensor<8x32xf32> -> tensor<32x8xf32>
  // CHECK: tile.reshape %arg0 : f32 -> tensor<1x1xf32>
  %5 = tile.reshape %f : f32 -> tensor<1x1xf32>
  return
}

// CHECK-LABEL: @arithmetic
func.func @arithmetic(%i: i64, %t: tensor<4xi32>) {
  // CHECK: tile.div %arg0, %arg0 : i64
  %0 = tile.div %i, %i : i64
  // CHECK: tile.cdiv unsigned %arg0, %arg0 : i64
  %1 = tile.cdiv unsigned %i, %i : i64
  // CHECK: tile.mod %arg1, %arg1 : tensor<4xi32>
  %2 = tile.mod %t, %t : tensor<4xi32>
  // CHECK: tile.shl %arg0, %arg0 : i64
  %3 = tile.shl %i, %i : i64
  // CHECK: tile.shr unsigned %arg1, %arg1 : tensor<4xi32>
  %4 = tile.shr unsigned %t, %t : tensor<4xi32>
  // CHECK: tile.cast unsigned %arg1 : tensor<4xi32> to tensor<4xf8E5M2>
  %5 = tile.cast unsigned %t : tensor<4xi32> to tensor<4xf8E5M2>
  return
}

// CHECK-LABEL: @products
func.func @products(%f: tensor<4x4xf32>, %b: tensor<4x4xi8>, %w: tensor<4x4xi32>,
                    %p: tensor<4x2xf8E4M3FN>, %q: tensor<2x4xf8E5M2>) {
  // CHECK: tile.dot tf32 %arg0, %arg0, %arg0 : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  %0 = tile.dot tf32 %f, %f, %f : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  // CHECK: tile.dot unsigned %arg1, %arg1, %arg2 : tensor<4x4xi8>, tensor<4x4xi8> -> tensor<4x4xi32>
  %1 = tile.dot unsigned %b, %b, %w : tensor<4x4xi8>, tensor<4x4xi8> -> tensor<4x4xi32>
  // CHECK: tile.dot %arg3, %arg4, %arg0 : tensor<4x2xf8E4M3FN>, tensor<2x4xf8E5M2> -> tensor<4x4xf32>
  %2 = tile.dot %p, %q, %f : tensor<4x2xf8E4M3FN>, tensor<2x4xf8E5M2> -> tensor<4x4xf32>
  return
}

// CHECK-LABEL: @tuples
func.func @tuples(%v: tensor<4x8xf32>, %w: tensor<4x8xi64>) {
  // CHECK: tile.reduce %arg0, %arg1 axis 1 (%arg2: f32, %arg3: i64, %arg4: f32, %arg5: i64) {
  // CHECK-NEXT: tile.yield %arg2, %arg5 : f32, i64
  // CHECK-NEXT: } {note} : tensor<4x8xf32>, tensor<4x8xi64> -> tensor<4xf32>, tensor<4xi64>
  %0:2 = tile.reduce %v, %w axis 1 (%a: f32, %i: i64, %b: f32, %j: i64) {
    tile.yield %a, %j : f32, i64
  } {note} : tensor<4x8xf32>, tensor<4x8xi64> -> tensor<4xf32>, tensor<4xi64>
  // CHECK: tile.scan %arg0, %arg1 axis 0 (%arg2: f32, %arg3: i64, %arg4: f32, %arg5: i64) {
  // CHECK: } : tensor<4x8xf32>, tensor<4x8xi64>
  %1:2 = tile.scan %v, %w axis 0 (%a: f32, %i: i64, %b: f32, %j: i64) {
    tile.yield %a, %j : f32, i64
  } : tensor<4x8xf32>, tensor<4x8xi64>
  return
}

// CHECK-LABEL: @launch
tile.kernel @launch(%x: !matrix, %n: i64, %flag: i1) {
  // CHECK: tile.stride %arg0, 1 : !tile.array<?x?xf32>
  %0 = tile.stride %x, 1 : !matrix
  // CHECK: tile.guard narrow %arg2, "offsets fit"
  tile.guard narrow %flag, "offsets fit"
  // CHECK: %1 = tile.cap %arg1 limit 100 waves 2 cooperative
  %clusters = tile.cap %n limit 100 waves 2 cooperative
  // CHECK: tile.divisor %arg1 bits 32
  %multiplier, %shift = tile.divisor %n bits 32
  // CHECK: tile.workspace[%arg1] zeroed : !tile.array<?xi32>
  %2 = tile.workspace[%n] zeroed : !tile.array<?xi32>
  // CHECK: tile.tensor_map %arg0 axes [1, 0] box [32, 8] swizzle 128 : !tile.array<?x?xf32>
  %3 = tile.tensor_map %x axes [1, 0] box [32, 8] swizzle 128 : !matrix
  // CHECK: tile.launch %1 for %arg1 {
  tile.launch %clusters for %n {
  ^bb0(%cluster: i64):
    // CHECK: tile.coordinates %arg3 in (%arg1, %arg1) group 8 : i64 -> i64, i64
    %4:2 = tile.coordinates %cluster in(%n, %n) group 8 : i64 -> i64, i64
  }
}
