// RUN: tile-opt %s --tile-set-target=arch=sm_80 --tile-cap-grid --tile-add-exchange-space \
// RUN:   | FileCheck %s
// RUN: tile-opt %s --tile-set-target=arch=sm_90a --tile-cap-grid --tile-add-exchange-space \
// RUN:   | FileCheck %s --check-prefix=CLUSTER
// RUN: tile-opt %s --tile-set-target=arch=sm_80 --tile-cap-grid --tile-allocate-shared \
// RUN:   --tile-build-plan --convert-tile-to-simt --verify-diagnostics

// CHECK:       %[[CLUSTERS:.*]] = tile.cap {{.*}} cooperative
// CHECK:       %[[ROW:.*]] = arith.constant 640 : i64
// CHECK:       %[[SPACE:.*]] = tile.workspace[%[[CLUSTERS]], %[[ROW]]] zeroed
// CHECK:       tile.launch
// CHECK:         tile.exchange_space %[[SPACE]] bytes 128
// CLUSTER-NOT: tile.workspace
// CLUSTER:     tile.barrier cluster

// expected-error @below {{the CTAs have nothing to exchange data through}}
tile.kernel @joins() attributes {num_ctas = 4} {
  tile.grid () in () {
    tile.barrier cluster
  }
}
