// RUN: tile-opt %s --convert-simt-to-rocdl --tile-print-code -o /dev/null | FileCheck %s

module attributes {tile.target = "gfx942"} {

// CHECK-LABEL: {{^}}memory:
// CHECK: global_load_dwordx4
// CHECK: ds_write_b128
// CHECK: s_barrier
// CHECK: ds_read_b64
// CHECK: global_store_dwordx2 {{.*}} sc1
// CHECK: .amdhsa_group_segment_fixed_size 4096
func.func @memory(%x: !llvm.ptr<1>, %live: i1)
    attributes {simt.threads = 256, simt.shared_bytes = 4096, simt.min_ctas = 2} {
  %shared = simt.shared_base
  %thread = simt.thread_id
  %from = llvm.getelementptr %x[%thread] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, vector<4xi32>
  %to = llvm.getelementptr %shared[%thread] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, vector<4xi32>
  %zeros = arith.constant dense<0> : vector<4xi32>
  %wide = simt.load %from if %live else %zeros : vector<4xi32> from !llvm.ptr<1> -> vector<4xi32>
  simt.store %wide, %to : vector<4xi32>, !llvm.ptr<3>
  simt.barrier
  %pair = simt.load %shared from !llvm.ptr<3> -> vector<2xi32>
  simt.store release %pair, %x : vector<2xi32>, !llvm.ptr<1>
  return
}

// CHECK-LABEL: {{^}}shuffles:
// CHECK: quad_perm:[1,0,3,2]
// CHECK: row_half_mirror
// CHECK: quad_perm:[3,2,1,0]
// CHECK: row_ror:8
// CHECK: ds_swizzle_b32 {{.*}}swizzle(SWAP,16)
// CHECK-COUNT-2: ds_bpermute_b32
// CHECK: s_sleep
func.func @shuffles(%x: !llvm.ptr<1>, %lane: i32) attributes {simt.threads = 64} {
  %c1 = arith.constant 1 : i32
  %c4 = arith.constant 4 : i32
  %c8 = arith.constant 8 : i32
  %c16 = arith.constant 16 : i32
  %c32 = arith.constant 32 : i32
  %thread = simt.thread_id
  %0 = simt.shuffle xor %thread, %c1 : i32
  %1 = simt.shuffle xor %0, %c4 : i32
  %2 = simt.shuffle xor %1, %c8 : i32
  %3 = simt.shuffle xor %2, %c16 : i32
  %4 = simt.shuffle xor %3, %c32 : i32
  %5 = simt.shuffle index %4, %3 : i32
  %odd = arith.trunci %5 : i32 to i1
  %6 = simt.ballot %odd
  simt.warp_barrier
  simt.store %6, %x : i64, !llvm.ptr<1>
  simt.pause
  return
}

// CHECK-LABEL: {{^}}products:
// CHECK: v_mfma_f32_16x16x16_f16
// CHECK: v_mfma_f32_16x16x16_bf16
// CHECK: v_mfma_i32_16x16x32_i8
// CHECK: v_mfma_f64_16x16x4_f64
func.func @products(%x: !llvm.ptr<1>, %i: i32, %f: f32) attributes {simt.threads = 64} {
  %0:4 = simt.mma [16, 16, 16] f16(%i, %i) f16(%i, %i) (%f, %f, %f, %f)
      : (i32, i32, i32, i32, f32, f32, f32, f32) -> (f32, f32, f32, f32)
  %1:4 = simt.mma [16, 16, 16] bf16(%i, %i) bf16(%i, %i) (%0#0, %0#1, %0#2, %0#3)
      : (i32, i32, i32, i32, f32, f32, f32, f32) -> (f32, f32, f32, f32)
  %j = arith.bitcast %1#0 : f32 to i32
  %2:4 = simt.mma [16, 16, 32] u8(%j, %j) u8(%j, %j) (%j, %j, %j, %j)
      : (i32, i32, i32, i32, i32, i32, i32, i32) -> (i32, i32, i32, i32)
  %d = arith.sitofp %2#0 : i32 to f64
  %3:4 = simt.mma [16, 16, 4] f64(%d) f64(%d) (%d, %d, %d, %d)
      : (f64, f64, f64, f64, f64, f64) -> (f64, f64, f64, f64)
  %bits = arith.bitcast %3#0 : f64 to i64
  simt.store %bits, %x : i64, !llvm.ptr<1>
  return
}

// An array on the stack that is indexed at run time.
// CHECK-LABEL: {{^}}stack:
// CHECK-NOT: flat_
// CHECK: s_endpgm
func.func @stack(%x: !llvm.ptr<1>, %i: i32) attributes {simt.threads = 64} {
  %size = arith.constant 4 : i32
  %array = llvm.alloca %size x i32 : (i32) -> !llvm.ptr
  %element = llvm.getelementptr %array[%i] : (!llvm.ptr, i32) -> !llvm.ptr, i32
  simt.store %i, %element : i32, !llvm.ptr
  %first = simt.load %array from !llvm.ptr -> i32
  simt.store %first, %x : i32, !llvm.ptr<1>
  return
}

// CHECK: .max_flat_workgroup_size: 256
// CHECK: .wavefront_size: 64
// CHECK: kernel memory: {{[1-9][0-9]*}} registers, 0 bytes spilled, 0 of stack
}
