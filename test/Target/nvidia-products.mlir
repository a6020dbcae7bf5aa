// RUN: tile-opt %s --convert-simt-to-nvvm --tile-print-code -o /dev/null | FileCheck %s

module attributes {tile.target = "sm_90a"} {

// CHECK-LABEL: .entry warp(
// CHECK: ldmatrix.sync.aligned.m8n8.x4.shared.b16
// CHECK: ldmatrix.sync.aligned.m8n8.x1.trans.shared.b16
// CHECK: mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32
// CHECK: mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32
// CHECK: mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32
// CHECK: mma.sync.aligned.m16n8k32.row.col.s32.u8.s8.s32
// CHECK: stmatrix.sync.aligned.m8n8.x2.shared.b16
// CHECK: mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64
// CHECK: mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64
func.func @warp(%x: !llvm.ptr<1>, %f: f32, %d: f64)
    attributes {simt.threads = 32, simt.shared_bytes = 1024} {
  %shared = simt.shared_base
  %a:4 = simt.load_matrix %shared : i32, i32, i32, i32
  %b = simt.load_matrix transposed %shared : i32
  %0:4 = simt.mma [16, 8, 16] f16(%a#0, %a#1, %a#2, %a#3) f16(%b, %b) (%f, %f, %f, %f)
      : (i32, i32, i32, i32, i32, i32, f32, f32, f32, f32) -> (f32, f32, f32, f32)
  %1:4 = simt.mma [16, 8, 16] bf16(%a#0, %a#1, %a#2, %a#3) bf16(%b, %b) (%0#0, %0#1, %0#2, %0#3)
      : (i32, i32, i32, i32, i32, i32, f32, f32, f32, f32) -> (f32, f32, f32, f32)
  %2:4 = simt.mma [16, 8, 8] tf32(%a#0, %a#1, %a#2, %a#3) tf32(%b, %b) (%1#0, %1#1, %1#2, %1#3)
      : (i32, i32, i32, i32, i32, i32, f32, f32, f32, f32) -> (f32, f32, f32, f32)
  %i = arith.bitcast %2#0 : f32 to i32
  %3:4 = simt.mma [16, 8, 32] u8(%a#0, %a#1, %a#2, %a#3) s8(%b, %b) (%i, %i, %i, %i)
      : (i32, i32, i32, i32, i32, i32, i32, i32, i32, i32) -> (i32, i32, i32, i32)
  simt.store_matrix %shared, %3#0, %3#1
  %4:2 = simt.mma [8, 8, 4] f64(%d) f64(%d) (%d, %d) : (f64, f64, f64, f64) -> (f64, f64)
  %5:4 = simt.mma [16, 8, 4] f64(%d, %d) f64(%d) (%4#0, %4#1, %d, %d)
      : (f64, f64, f64, f64, f64, f64, f64) -> (f64, f64, f64, f64)
  %bits = arith.bitcast %5#0 : f64 to i64
  simt.store %bits, %x : i64, !llvm.ptr<1>
  return
}

// One product stays in flight round the loop.
// CHECK-LABEL: .entry group(
// CHECK: wgmma.fence.sync.aligned;
// CHECK: wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16 {{{.*}}}, %rd{{[0-9]+}}, %rd{{[0-9]+}}, 1, 1, 1, 0, 1;
// CHECK: wgmma.mma_async.sync.aligned.m64n8k32.f32.e4m3.e5m2 {{{.*}}}, %rd{{[0-9]+}}, %rd{{[0-9]+}}, %p{{[0-9]+}}, 1, 1;
// CHECK: wgmma.commit_group.sync.aligned;
// CHECK: wgmma.wait_group.sync.aligned 1;
// CHECK: wgmma.wait_group.sync.aligned 0;
func.func @group(%x: !llvm.ptr<1>, %n: i32, %flag: i1)
    attributes {simt.threads = 128, simt.shared_bytes = 16384} {
  %shared = simt.shared_base
  %d = simt.matrix_descriptor %shared leading 16 stride 1024 swizzle 128
  %true = arith.constant true
  %zero = arith.constant 0.0 : f32
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %r:4 = scf.for %k = %c0 to %n step %c1 iter_args(%p = %zero, %q = %zero, %s = %zero, %t = %zero)
      -> (f32, f32, f32, f32) : i32 {
    simt.group_mma_fence
    %0:4 = simt.group_mma [64, 8, 16] bf16(%d) bf16(%d) (%p, %q, %s, %t) if %true {b_transposed}
        : (i64), (f32, f32, f32, f32) -> f32, f32, f32, f32
    %1:4 = simt.group_mma [64, 8, 32] e4m3(%d) e5m2(%d) (%0#0, %0#1, %0#2, %0#3) if %flag
        : (i64), (f32, f32, f32, f32) -> f32, f32, f32, f32
    simt.group_mma_commit
    %2:4 = simt.group_mma_wait 1 (%1#0, %1#1, %1#2, %1#3)
        : (f32, f32, f32, f32) -> (f32, f32, f32, f32)
    scf.yield %2#0, %2#1, %2#2, %2#3 : f32, f32, f32, f32
  }
  %done:4 = simt.group_mma_wait 0 (%r#0, %r#1, %r#2, %r#3)
      : (f32, f32, f32, f32) -> (f32, f32, f32, f32)
  %bits = arith.bitcast %done#3 : f32 to i32
  simt.store %bits, %x : i32, !llvm.ptr<1>
  return
}

// What ordinary code computes for a product comes before the fence.
// CHECK-LABEL: .entry from_registers(
// CHECK: xor.b32
// CHECK: wgmma.fence.sync.aligned;
// CHECK-NOT: xor.b32
// CHECK: wgmma.mma_async.sync.aligned.m64n8k32.s32.s8.s8 {{{.*}}}, {{{.*}}}, %rd{{[0-9]+}}, 0;
// CHECK: wgmma.mma_async.sync.aligned.m64n8k32.s32.u8.u8 {{{.*}}}, {{{.*}}}, %rd{{[0-9]+}}, 1;
func.func @from_registers(%x: !llvm.ptr<1>, %i: i32)
    attributes {simt.threads = 128, simt.shared_bytes = 16384} {
  %shared = simt.shared_base
  %d = simt.matrix_descriptor %shared leading 128 stride 256 swizzle 0
  %true = arith.constant true
  %false = arith.constant false
  %zero = arith.constant 0 : i32
  %thread = simt.thread_id
  %a = arith.xori %thread, %i : i32
  simt.group_mma_fence
  %0:4 = simt.group_mma [64, 8, 32] s8(%i, %i, %zero, %i) s8(%d) (%zero, %zero, %zero, %zero) if %false
      : (i32, i32, i32, i32), (i32, i32, i32, i32) -> i32, i32, i32, i32
  %1:4 = simt.group_mma [64, 8, 32] u8(%a, %a, %a, %a) u8(%d) (%0#0, %0#1, %0#2, %0#3) if %true
      : (i32, i32, i32, i32), (i32, i32, i32, i32) -> i32, i32, i32, i32
  simt.group_mma_commit
  %done:4 = simt.group_mma_wait 0 (%1#0, %1#1, %1#2, %1#3)
      : (i32, i32, i32, i32) -> (i32, i32, i32, i32)
  simt.store %done#0, %x : i32, !llvm.ptr<1>
  return
}

// CHECK-NOT: note:
}
