// DEFINE: %{passes} = --tile-normalize-loops --tile-stage-operands --tile-assign-layouts \
// DEFINE:   --tile-pipeline-loops --tile-allocate-shared --tile-insert-barriers \
// DEFINE:   --tile-use-tensor-memory
// DEFINE: %{blackwell} = tile-opt --tile-set-target=arch=sm_100a --tile-cap-grid %{passes}

// RUN: %{blackwell} %s | FileCheck %s --check-prefix=FREE
// RUN: sed 's|^ *// SCALE:||; s|%%right, %%acc|%%right, %%scaled|' %s | %{blackwell} \
// RUN:   | FileCheck %s --check-prefix=QUEUE
// RUN: sed 's/tile.aligned, //' %s | %{blackwell} | FileCheck %s --check-prefix=THREADS
// RUN: sed 's/128x/256x/g; s/num_ctas = 1/num_ctas = 2/' %s | %{blackwell} \
// RUN:   | FileCheck %s --check-prefix=PAIR
// RUN: not tile-opt --tile-set-target=arch=sm_100a %{passes} %s 2>&1 \
// RUN:   | FileCheck %s --check-prefix=EARLY

// The consumers only wait for the finished sums, of which there are two.
// FREE: tile.tensor_memory
// FREE-DAG: %[[OPERANDS:.*]] = tile.ring {{.*}}<4, multicast = false, operands>
// FREE-DAG: %[[SUMS:.*]] = tile.ring {{.*}}<2, multicast = false, sums>
// FREE: consumer
// FREE-NOT: tile.tensor_mma
// FREE: tile.ring_wait %[[SUMS]]
// FREE: tile.tensor_load
// FREE: tile.ring_release %[[SUMS]]
// FREE: issuer
// FREE: tile.ring_acquire %[[SUMS]]
// FREE: scf.for
// FREE: tile.ring_wait %[[OPERANDS]]
// FREE: tile.tensor_mma
// FREE: tile.ring_release %[[OPERANDS]]
// FREE: tile.ring_commit %[[SUMS]]
// FREE: tile.tensor_free

// Arithmetic on the sums takes them through registers on every step.
// QUEUE: consumer
// QUEUE: tile.tensor_load
// QUEUE: arith.addf
// QUEUE: tile.tensor_store
// QUEUE: tile.tensor_hand_over
// QUEUE: tile.tensor_await
// QUEUE: issuer
// QUEUE: %[[TICKET:.*]] = tile.tensor_ticket {{.*}} {passive}
// QUEUE: tile.tensor_mma %{{.*}}[%[[TICKET]]]

// THREADS-NOT: tile.roles
// THREADS: tile.tensor_hand_over
// THREADS: tile.tensor_mma {{.*}} {by_consumer,
// THREADS: tile.tensor_await
// THREADS: tile.tensor_load

// The producer outlives the last releases, which come from the other CTA.
// PAIR: tile.paired
// PAIR-COUNT-4: tile.ring_acquire {{.*}} {bytes = 0
// PAIR-NEXT: consumer
// PAIR: tile.tensor_mma {{.*}} -> !tile.tensor_matrix<tensor<256x64xf32>

// EARLY: error: tensor memory belongs to a CTA, and not to a program; run --tile-cap-grid before

!matrix = !tile.array<?x?xf16>

tile.kernel @product(%a: !matrix {tile.aligned, tile.unit_stride = 1},
                     %c: !matrix {tile.aligned, tile.unit_stride = 1}, %n: i64)
    attributes {num_ctas = 1, num_stages = 4, tile.disjoint} {
  tile.grid (%i, %j) in (%n, %n) {
    %c0 = arith.constant 0 : i64
    %c64 = arith.constant 64 : i64
    %zeros = arith.constant dense<0.0> : tensor<128x64xf32>
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zeros) -> tensor<128x64xf32> : i64 {
      %left = tile.load %a[span %i, span %k] : !matrix -> tensor<128x64xf16>
      %right = tile.load %a[span %k, span %c0] : !matrix -> tensor<64x64xf16>
      // SCALE: %scaled = arith.addf %acc, %acc : tensor<128x64xf32>
      %next = tile.dot %left, %right, %acc
          : tensor<128x64xf16>, tensor<64x64xf16> -> tensor<128x64xf32>
      scf.yield %next : tensor<128x64xf32>
    }
    %half = tile.cast %sum : tensor<128x64xf32> to tensor<128x64xf16>
    tile.store %half, %c[span %j, span %c0] : tensor<128x64xf16>, !matrix
  }
}
