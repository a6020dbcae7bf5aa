// RUN: tile-opt %s --tile-reconcile-shared | FileCheck %s

!buffer = !tile.array<8xi32, shared>

// CHECK-LABEL: tile.kernel @writes
// CHECK:         tile.store %{{.*}}, %[[BUFFER:.*]][%[[IDS:.*]] : tensor<64xi64>]
// CHECK-NEXT:    %[[OWN:.*]] = tile.load %[[BUFFER]][%[[IDS]] : tensor<64xi64>]
// CHECK-NEXT:    %[[FIRST:.*]] = tile.spread %[[OWN]]
// CHECK-NEXT:    tile.store %[[FIRST]], %[[BUFFER]][%[[IDS]] : tensor<64xi64>]
// Integer sums come out the same in any order, and a span has no duplicates.
// CHECK-NEXT:    tile.atomic add
// CHECK-NEXT:    tile.store
// CHECK-NEXT:    }
tile.kernel @writes(%n: i64) attributes {num_ctas = 2} {
  tile.grid (%i) in (%n) {
    %buffer = tile.shared : !buffer
    %ids = tile.splat %i : tensor<64xi64>
    %v = tile.iota : tensor<64xi32>
    tile.store %v, %buffer[%ids : tensor<64xi64>] : tensor<64xi32>, !buffer
    %old = tile.atomic add %v, %buffer[%ids : tensor<64xi64>] : tensor<64xi32>, !buffer
    tile.store %old, %buffer[span %i] : tensor<64xi32>, !buffer
  }
}
