// RUN: tile-opt %s --convert-simt-to-nvvm --tile-print-code -o /dev/null | FileCheck %s

module attributes {tile.target = "sm_90a"} {

// CHECK-LABEL: .entry predicated(
// CHECK: .param .u8
// CHECK: .reqntid 128, 1, 1
// CHECK-NOT: bra
// CHECK: @%p{{[0-9]+}} ld.global.v4.b32
// CHECK-NOT: bra
// CHECK: @%p{{[0-9]+}} st.shared.v4.b32 [%r{{[0-9]+}}]
// CHECK: @%p{{[0-9]+}} ld.global.b8
// CHECK: @%p{{[0-9]+}} st.global.b8
// CHECK: @%p{{[0-9]+}} ld.acquire.gpu.global.b64
// CHECK: @%p{{[0-9]+}} st.release.gpu.global.b64
// CHECK-NOT: bra
// CHECK: ret;
func.func @predicated(%x: !llvm.ptr<1>, %live: i1)
    attributes {simt.threads = 128, simt.shared_bytes = 16} {
  %shared = simt.shared_base
  %zeros = arith.constant dense<0> : vector<4xi32>
  %wide = simt.load %x if %live else %zeros : vector<4xi32> from !llvm.ptr<1> -> vector<4xi32>
  simt.store %wide, %shared if %live : vector<4xi32>, !llvm.ptr<3>
  %seven = arith.constant 7 : i8
  %byte = simt.load %x if %live else %seven : i8 from !llvm.ptr<1> -> i8
  simt.store %byte, %x if %live : i8, !llvm.ptr<1>
  %none = arith.constant dense<0> : vector<2xi32>
  %pair = simt.load acquire %x if %live else %none : vector<2xi32> from !llvm.ptr<1> -> vector<2xi32>
  simt.store release %pair, %x if %live : vector<2xi32>, !llvm.ptr<1>
  return
}

// CHECK-LABEL: .entry plain(
// CHECK: ld.global.{{(nc.)?(v4.b32|v2.b64)}} {{.*}}+4096]
// CHECK: st.shared.{{v4.b32|v2.b64}} [%r{{[0-9]+}}+4096]
// CHECK: ld.relaxed.gpu.global.b64
// CHECK: st.release.gpu.global.b64
// CHECK: fence.acq_rel.gpu
func.func @plain(%x: !llvm.ptr<1>) attributes {simt.threads = 128, simt.shared_bytes = 8192} {
  %shared = simt.shared_base
  %thread = simt.thread_id
  %row = llvm.getelementptr %x[%thread] : (!llvm.ptr<1>, i32) -> !llvm.ptr<1>, vector<4xi32>
  %from = llvm.getelementptr %row[4096] : (!llvm.ptr<1>) -> !llvm.ptr<1>, i8
  %slot = llvm.getelementptr %shared[%thread] : (!llvm.ptr<3>, i32) -> !llvm.ptr<3>, vector<4xi32>
  %to = llvm.getelementptr %slot[4096] : (!llvm.ptr<3>) -> !llvm.ptr<3>, i8
  %wide = simt.load %from from !llvm.ptr<1> -> vector<4xi32>
  simt.store %wide, %to : vector<4xi32>, !llvm.ptr<3>
  %pair = simt.load relaxed %x from !llvm.ptr<1> -> vector<2xi32>
  simt.store release %pair, %row : vector<2xi32>, !llvm.ptr<1>
  simt.fence
  return
}

// CHECK-LABEL: .entry atomics(
// CHECK: atom{{.*}}.global.max.u64
// CHECK: atom{{.*}}.global.add.noftz.f16
// CHECK: atom{{.*}}.global.add.noftz.bf16
// CHECK: atom{{.*}}.global.add.f64
// CHECK-DAG: atom{{.*}}.global.add.f32
// CHECK-DAG: atom.relaxed.gpu.global.cas.b32
func.func @atomics(%x: !llvm.ptr<1>, %i: i64, %h: f16, %b: bf16, %d: f64, %f: f32)
    attributes {simt.threads = 32} {
  %0 = simt.atomic umax %x, %i : !llvm.ptr<1>, i64
  %1 = simt.atomic add %x, %h : !llvm.ptr<1>, f16
  %2 = simt.atomic add %x, %b : !llvm.ptr<1>, bf16
  %3 = simt.atomic add %x, %d : !llvm.ptr<1>, f64
  %4 = simt.atomic add %x, %f : !llvm.ptr<1>, f32
  return
}

// CHECK-LABEL: .entry copies(
// CHECK: cp.async.cg.shared.global {{.*}}], 16;
// CHECK: cp.async.ca.shared.global {{.*}}], 8, %r
// CHECK: cp.async.commit_group;
// CHECK: cp.async.wait_group 2;
func.func @copies(%x: !llvm.ptr<1>, %valid: i32)
    attributes {simt.threads = 32, simt.shared_bytes = 16} {
  %shared = simt.shared_base
  %all = arith.constant 16 : i32
  simt.copy_async %shared, %x, %all of 16
  simt.copy_async %shared, %x, %valid of 8
  simt.copy_commit
  simt.copy_wait 2
  return
}

// CHECK-LABEL: .entry bulk(
// CHECK: .param .align 64 .b8 bulk_param_0[128]
// CHECK: .reqnctapercluster 2, 1, 1
// CHECK-NOT: .local
// CHECK-COUNT-2: mbarrier.init.shared
// CHECK: fence.mbarrier_init.release.cluster;
// CHECK: barrier.cluster.arrive.relaxed.aligned;
// CHECK: barrier.cluster.wait.aligned;
// CHECK: mbarrier.arrive.expect_tx
// CHECK-NOT: cvta.shared
// CHECK: cp.async.bulk.tensor.2d.shared::cluster.global{{.*}}bytes [
// CHECK: cp.async.bulk.tensor.2d.shared::cluster.global{{.*}}.multicast::cluster
// CHECK: mbarrier.try_wait.parity
// CHECK: mapa.shared::cluster.u32
// CHECK: mbarrier.arrive{{.*}}.shared::cluster.b64 _,
// CHECK: ld.shared::cluster.b32
// CHECK: fence.proxy.async.shared::cta;
// CHECK: cp.async.bulk.tensor.2d.global.shared::cta
// CHECK: cp.async.bulk.commit_group;
// CHECK: cp.async.bulk.wait_group.read 0;
func.func @bulk(%map: !llvm.ptr {simt.tensor_map}, %i: i32, %ctas: i16)
    attributes {simt.threads = 32, simt.cluster = 2, simt.shared_bytes = 2048} {
  %shared = simt.shared_base
  %full = llvm.getelementptr %shared[1024] : (!llvm.ptr<3>) -> !llvm.ptr<3>, i8
  simt.mbarrier_init %full, 1
  %empty = llvm.getelementptr %shared[1032] : (!llvm.ptr<3>) -> !llvm.ptr<3>, i8
  simt.mbarrier_init %empty, 2
  simt.cluster_arrive relaxed
  simt.cluster_wait
  simt.mbarrier_arrive %full expect 1024 : !llvm.ptr<3>
  simt.bulk_load %shared, %map[%i, %i] on %full
  simt.bulk_load %shared, %map[%i, %i] on %full multicast %ctas
  simt.mbarrier_wait %full, %i
  %peer = simt.peer_address %empty, %i
  simt.mbarrier_arrive %peer : !llvm.ptr<7>
  %word = simt.load %peer from !llvm.ptr<7> -> i32
  simt.proxy_fence
  simt.bulk_store %shared, %map[%word, %i]
  simt.bulk_commit
  simt.bulk_wait 0
  return
}

// CHECK-LABEL: .entry cooperation(
// CHECK: .minnctapersm 1
// CHECK: setmaxnreg.dec.sync.aligned.u32 40;
// CHECK: shfl.sync.bfly.b32
// CHECK: shfl.sync.idx.b32
// CHECK: vote.sync.ballot.b32
// CHECK: bar.warp.sync
// CHECK: bar.sync 0;
// CHECK: bar.sync 1, 128;
// CHECK: nanosleep
func.func @cooperation(%x: !llvm.ptr<1>, %lane: i32, %flag: i1) attributes {simt.threads = 384} {
  simt.set_registers 40
  %thread = simt.thread_id
  %0 = simt.shuffle xor %thread, %lane : i32
  %1 = simt.shuffle index %0, %lane : i32
  %2 = simt.ballot %flag
  simt.store %1, %x : i32, !llvm.ptr<1>
  simt.warp_barrier
  simt.store %2, %x : i64, !llvm.ptr<1>
  simt.barrier
  simt.barrier 128
  simt.pause
  return
}

// CHECK-NOT: note:
}
