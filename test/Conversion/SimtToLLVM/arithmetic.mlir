// RUN: tile-opt %s --convert-simt-to-nvvm --canonicalize | FileCheck %s

module attributes {tile.target = "sm_80"} {

// CHECK-LABEL: @by_power_of_two
// CHECK-NOT: {{div|rem}}
// CHECK: llvm.ashr
// CHECK: llvm.and
// CHECK-NOT: {{div|rem}}
// CHECK: llvm.return
func.func @by_power_of_two(%x: !llvm.ptr<1>, %n: i32) attributes {simt.threads = 32} {
  %c8 = arith.constant 8 : i32
  %0 = tile.div %n, %c8 : i32
  %1 = tile.mod %0, %c8 : i32
  simt.store %1, %x : i32, !llvm.ptr<1>
  return
}

// CHECK-LABEL: @by_positive_constant
// CHECK-NOT: llvm.select
// CHECK: llvm.udiv
// CHECK-NOT: llvm.select
// CHECK: llvm.return
func.func @by_positive_constant(%x: !llvm.ptr<1>, %n: i64) attributes {simt.threads = 32} {
  %c7 = arith.constant 7 : i64
  %0 = tile.div %n, %c7 : i64
  simt.store %0, %x : i64, !llvm.ptr<1>
  return
}

// CHECK-LABEL: @by_anything
// CHECK-SAME: %{{.*}}: i64, %[[D:.*]]: i64)
// CHECK-NOT: llvm.cond_br
// CHECK: %[[SAFE:.*]] = llvm.select %{{.*}}, %{{.*}}, %[[D]]
// CHECK: llvm.sdiv %{{.*}}, %[[SAFE]]
func.func @by_anything(%x: !llvm.ptr<1>, %n: i64, %d: i64) attributes {simt.threads = 32} {
  %0 = tile.cdiv %n, %d : i64
  simt.store %0, %x : i64, !llvm.ptr<1>
  return
}

// A product that another lane also sees must be rounded for both.
// CHECK-LABEL: @fusion
// CHECK: llvm.intr.fma
// CHECK: llvm.fmul
// CHECK: nvvm.shfl.sync
// CHECK: llvm.fadd
func.func @fusion(%x: !llvm.ptr<1>, %a: f32, %b: f32, %lane: i32) attributes {simt.threads = 32} {
  %once = arith.mulf %a, %b : f32
  %fused = arith.addf %b, %once : f32
  %twice = arith.mulf %fused, %a : f32
  %sent = arith.bitcast %twice : f32 to i32
  %received = simt.shuffle xor %sent, %lane : i32
  %other = arith.bitcast %received : i32 to f32
  %sum = arith.addf %twice, %other : f32
  %bits = arith.bitcast %sum : f32 to i32
  simt.store %bits, %x : i32, !llvm.ptr<1>
  return
}

// CHECK-LABEL: @one_divisor
// CHECK: llvm.cond_br
// CHECK: llvm.fdiv
// CHECK-NOT: llvm.fdiv
// CHECK-COUNT-8: llvm.intr.fma
// CHECK: llvm.br
// CHECK-COUNT-4: llvm.fdiv
func.func @one_divisor(%x: !llvm.ptr<1>, %a: f32, %b: f32, %c: f32, %d: f32, %by: f32)
    attributes {simt.threads = 32} {
  %0 = arith.divf %a, %by : f32
  %1 = arith.divf %b, %by : f32
  %2 = arith.divf %c, %by : f32
  %3 = arith.divf %d, %by : f32
  %4 = arith.addf %0, %1 : f32
  %5 = arith.addf %2, %3 : f32
  %6 = arith.addf %4, %5 : f32
  %bits = arith.bitcast %6 : f32 to i32
  simt.store %bits, %x : i32, !llvm.ptr<1>
  return
}

// CHECK-LABEL: @chained_divisions
// CHECK-NOT: llvm.cond_br
// CHECK: llvm.return
func.func @chained_divisions(%x: !llvm.ptr<1>, %a: f32, %by: f32) attributes {simt.threads = 32} {
  %0 = arith.divf %a, %by : f32
  %1 = arith.divf %0, %by : f32
  %2 = arith.divf %1, %by : f32
  %3 = arith.divf %2, %by : f32
  %bits = arith.bitcast %3 : f32 to i32
  simt.store %bits, %x : i32, !llvm.ptr<1>
  return
}

// An element that a loop carries stays in its word.
// CHECK-LABEL: @carried
// CHECK: llvm.br ^[[HEAD:bb[0-9]+]]
// CHECK: ^[[HEAD]]({{.*}}: vector<4xi32>)
func.func @carried(%x: !llvm.ptr<1>, %n: i32) attributes {simt.threads = 32} {
  %c1 = arith.constant 1 : i32
  %word = simt.load %x from !llvm.ptr<1> -> vector<4xi32>
  %halves = llvm.bitcast %word : vector<4xi32> to vector<8xi16>
  %first = llvm.extractelement %halves[%c1 : i32] : vector<8xi16>
  %last = scf.for %i = %c1 to %n step %c1 iter_args(%half = %first) -> i16 : i32 {
    simt.store %half, %x : i16, !llvm.ptr<1>
    %next_word = simt.load %x from !llvm.ptr<1> -> vector<4xi32>
    %next_halves = llvm.bitcast %next_word : vector<4xi32> to vector<8xi16>
    %next = llvm.extractelement %next_halves[%c1 : i32] : vector<8xi16>
    scf.yield %next : i16
  }
  return
}

// The stack does not grow in a loop.
// CHECK-LABEL: @stack
// CHECK: llvm.alloca
// CHECK: llvm.br
func.func @stack(%n: i32, %end: i32) attributes {simt.threads = 32} {
  scf.for %i = %n to %end step %n : i32 {
    %size = arith.constant 4 : i32
    %array = llvm.alloca %size x i32 : (i32) -> !llvm.ptr
    simt.store %i, %array : i32, !llvm.ptr
  }
  return
}

}
