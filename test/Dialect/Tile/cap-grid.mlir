// RUN: tile-opt %s --tile-set-target=arch=sm_90a --tile-cap-grid | FileCheck %s --check-prefixes=CHECK,NVVM
// RUN: tile-opt %s --tile-set-target=arch=gfx942 --tile-cap-grid | FileCheck %s --check-prefixes=CHECK,ROCDL
// RUN: tile-opt %s --tile-set-target --tile-cap-grid='policy=always waves=3' | FileCheck %s --check-prefix=ALWAYS
// RUN: not tile-opt %s --tile-set-target --tile-cap-grid=policy=often 2>&1 | FileCheck %s --check-prefix=POLICY
// RUN: not tile-opt %s --tile-set-target --tile-cap-grid='policy=always waves=0' 2>&1 | FileCheck %s --check-prefix=WAVES

// POLICY: error: expected the policy 'overflow-only' or 'always', found 'often'
// WAVES: error: expected at least 1 wave, found 0

// AMD counts threads: 2^32 - 1 of them, in CTAs of four warps and four more for pipelines.
// CHECK-LABEL: @plain
// CHECK: tile.require %{{.*}}, "the grid has fewer than 2^63 programs"
// CHECK: %[[PROGRAMS:.*]] = arith.muli
// NVVM: tile.guard grid_fits %{{.*}}, "the grid has at most 2147483647 programs"
// ROCDL: tile.guard grid_fits %{{.*}}, "the grid has at most 8388607 programs"
// CHECK: %[[CLUSTERS:.*]] = tile.cap %[[PROGRAMS]]
// CHECK-NEXT: tile.launch %[[CLUSTERS]] for %[[PROGRAMS]]
// CHECK-NEXT: (%[[CLUSTER:.*]]: i64)
// CHECK-NEXT: tile.coordinates %[[CLUSTER]] in (%arg0, %arg1) group 8
// ALWAYS-LABEL: @plain
// ALWAYS-NOT: tile.guard
// ALWAYS: tile.cap %{{.*}} limit 2147483647 waves 3
// ALWAYS: scf.for
tile.kernel @plain(%m: i64, %n: i64) attributes {num_warps = 4, group = 8} {
  tile.grid (%i, %j) in (%m, %n) {
  }
}

// CHECK-LABEL: @strided
// CHECK-NOT: tile.guard
// NVVM: %[[CLUSTERS:.*]] = tile.cap %[[PROGRAMS:.*]] limit 2147483647{{$}}
// ROCDL: %[[CLUSTERS:.*]] = tile.cap %[[PROGRAMS:.*]] limit 4194303{{$}}
// CHECK: %[[FULL:.*]] = tile.div %[[PROGRAMS]], %[[CLUSTERS]]
// CHECK: %[[LEFT:.*]] = tile.mod %[[PROGRAMS]], %[[CLUSTERS]]
// CHECK: ^bb0(%[[CLUSTER:.*]]: i64)
// CHECK: arith.cmpi slt, %[[CLUSTER]], %[[LEFT]]
// CHECK: %[[ROUNDS:.*]] = arith.addi %[[FULL]]
// CHECK: scf.for %[[ROUND:.*]] = %{{.*}} to %[[ROUNDS]]
// CHECK: %[[FIRST:.*]] = arith.muli %[[ROUND]], %[[CLUSTERS]]
// CHECK: %[[PROGRAM:.*]] = arith.addi %[[FIRST]], %[[CLUSTER]]
// CHECK: tile.coordinates %[[PROGRAM]]
// CHECK: } {tile.grid_loop}
tile.kernel @strided(%n: i64) attributes {num_warps = 16, tile.strided} {
  tile.grid (%i) in (%n) {
  }
}

// Without hardware clusters, CTAs that wait for each other must all be resident.
// CHECK-LABEL: @clusters
// NVVM: tile.cap %{{.*}} limit 536870911{{$}}
// NVVM-NOT: scf.for
// ROCDL: tile.cap %{{.*}} limit 2097151 waves 1 cooperative
// ROCDL: scf.for
tile.kernel @clusters(%n: i64) attributes {num_warps = 4, num_ctas = 4} {
  tile.grid (%i) in (%n) {
  }
}

// CHECK-LABEL: @whole_programs
// CHECK: tile.cap %{{.*}} limit 3
tile.kernel @whole_programs(%n: i64) attributes {num_ctas = 2, max_grid = 7} {
  tile.grid (%i) in (%n) {
  }
}

// CHECK-LABEL: @at_least_one_program
// CHECK: tile.cap %{{.*}} limit 1{{( |$)}}
tile.kernel @at_least_one_program(%n: i64) attributes {num_ctas = 4, max_grid = 1} {
  tile.grid (%i) in (%n) {
  }
}

// CHECK-LABEL: @persistent
// CHECK: tile.cap %{{.*}} waves 2{{$}}
// CHECK: scf.for
tile.kernel @persistent(%n: i64) attributes {tile.waves = 2} {
  tile.grid (%i) in (%n) {
  }
}

// CHECK-LABEL: @constant
// CHECK-NOT: tile.require
// CHECK-NOT: tile.guard
// CHECK: tile.launch
tile.kernel @constant() {
  %c9 = arith.constant 9 : i64
  tile.grid (%i, %j) in (%c9, %c9) {
  }
}
