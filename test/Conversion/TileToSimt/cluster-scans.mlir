// Scans whose layouts name the CTAs. Each kernel is given the lanes of the chip that it is tested on.

// RUN: sed 's/LANES/32/; s/WARP_STEP/128/; s/SIZE/1024/; s/CTA_STEP/256/' %s \
// RUN:   | tile-opt --tile-lower=arch=sm_90a | FileCheck %s --check-prefixes=CHECK,NVVM
// RUN: sed 's/LANES/64/; s/WARP_STEP/256/; s/SIZE/2048/; s/CTA_STEP/512/' %s \
// RUN:   | tile-opt --tile-lower=arch=gfx942 | FileCheck %s --check-prefixes=CHECK,ROCDL

!matrix = !tile.array<?x?xi32>

!along = tensor<1xSIZExi32, #tile.layout<register = [4 by (0, 1)], lane = [LANES by (0, 4)],
                                         warp = [2 by (0, WARP_STEP)], cta = [4 by (0, CTA_STEP)]>>

// CHECK-LABEL: llvm.func @ctas_split_the_axis
// NVVM-SAME:     simt.cluster = 4
// NVVM-COUNT-5:  nvvm.shfl.sync bfly
// NVVM:          nvvm.barrier
// A peer is read only after it has arrived, and no CTA exits before its readers are done.
// NVVM-NOT:      nvvm.mapa
// NVVM:          nvvm.fence.sync_restrict
// NVVM-NEXT:     nvvm.cluster.arrive.relaxed
// NVVM-NEXT:     nvvm.cluster.wait
// NVVM:          nvvm.mapa
// NVVM:          llvm.fence syncscope("device") acquire
// NVVM-NEXT:     nvvm.cluster.arrive.relaxed
// NVVM:          nvvm.cluster.wait
// NVVM-NEXT:     llvm.return
// Without clusters, the totals go through global memory between two barriers on a counter.
// ROCDL-SAME:    simt.cluster = 1
// ROCDL:         rocdl.barrier
// ROCDL:         llvm.store {{.*}} : i32, !llvm.ptr<1>
// ROCDL:         llvm.atomicrmw add
// ROCDL:         rocdl.s.sleep
// ROCDL:         llvm.load {{.*}} : !llvm.ptr<1> -> i32
// ROCDL:         llvm.atomicrmw add
tile.kernel @ctas_split_the_axis(%x: !matrix) attributes {num_warps = 2, num_ctas = 4} {
  %one = arith.constant 1 : i64
  tile.grid (%i) in (%one) {
    %v = tile.load %x[span %i, span %i] : !matrix -> !along
    %sums = tile.scan %v axis 1 (%a: i32, %b: i32) {
      %sum = arith.addi %a, %b : i32
      tile.yield %sum : i32
    } : !along
    tile.store %sums, %x[span %i, span %i] : !along, !matrix
  }
}

!mixed = tensor<2xCTA_STEPxi32, #tile.layout<register = [4 by (0, 1)], lane = [LANES by (0, 4)],
                                         warp = [2 by (0, WARP_STEP)],
                                         cta = [2 by (1, 0), 2 by (0, 0)]>>

// CTAs that split another axis, or replicate the tile, have nothing to tell each other.
// CHECK-LABEL: llvm.func @ctas_split_rows_and_replicate
// CHECK-NOT:     {{nvvm.cluster.arrive|nvvm.mapa|llvm.atomicrmw}}
// CHECK:         {{nvvm|rocdl}}.barrier
// CHECK-NOT:     {{nvvm.cluster.arrive|nvvm.mapa|llvm.atomicrmw}}
// CHECK:         llvm.return
tile.kernel @ctas_split_rows_and_replicate(%x: !matrix, %y: !matrix)
    attributes {num_warps = 2, num_ctas = 4, tile.disjoint} {
  %one = arith.constant 1 : i64
  tile.grid (%i) in (%one) {
    %v = tile.load %x[span %i, span %i] : !matrix -> !mixed
    %sums = tile.scan %v axis 1 reverse (%a: i32, %b: i32) {
      %sum = arith.addi %a, %b : i32
      tile.yield %sum : i32
    } : !mixed
    tile.store %sums, %y[span %i, span %i] : !mixed, !matrix
  }
}
