// RUN: tile-opt %s --tile-set-target=arch=sm_90a --tile-transpose-products --canonicalize | FileCheck %s
// RUN: tile-opt %s --tile-set-target=arch=sm_80 --tile-transpose-products | FileCheck %s --check-prefix=WARPS

!halves = !tile.array<?x?xf16>
!bytes = !tile.array<?x?xi8>
!sums = !tile.array<?x?xf32>

// CHECK:      %[[SUMS:.*]] = scf.for {{.*}} iter_args(%[[ACC:.*]] = {{.*}}) -> (tensor<64x128xf32>)
// CHECK:        %[[NEXT:.*]] = tile.dot {{.*}}, %[[ACC]] : tensor<64x32xf16>, tensor<32x128xf16>
// CHECK-NEXT:   scf.yield %[[NEXT]]
// CHECK:      tile.permute %[[SUMS]]
// WARPS-NOT:  tile.permute
tile.kernel @weights(%x: !halves, %w: !bytes, %y: !sums) {
  tile.grid () in () {
    %c0 = arith.constant 0 : i64
    %c32 = arith.constant 32 : i64
    %end = tile.dim %x, 1 : !halves
    %zeros = arith.constant dense<0.0> : tensor<128x64xf32>
    %sums = scf.for %k = %c0 to %end step %c32 iter_args(%acc = %zeros) -> tensor<128x64xf32> : i64 {
      %left = tile.load %x[span %c0, span %k] : !halves -> tensor<128x32xf16>
      %codes = tile.load %w[span %k, span %c0] : !bytes -> tensor<32x64xi8>
      %right = arith.sitofp %codes : tensor<32x64xi8> to tensor<32x64xf16>
      %next = tile.dot %left, %right, %acc : tensor<128x32xf16>, tensor<32x64xf16> -> tensor<128x64xf32>
      scf.yield %next : tensor<128x64xf32>
    }
    tile.store %sums, %y[span %c0, span %c0] : tensor<128x64xf32>, !sums
  }
}
