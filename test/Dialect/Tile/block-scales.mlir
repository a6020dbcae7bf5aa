// RUN: tile-opt %s | tile-opt | FileCheck %s --check-prefix=TEXT
// RUN: tile-opt %s --tile-set-target=arch=sm_100a --tile-expand-ops | FileCheck %s --check-prefix=HARDWARE
// RUN: tile-opt %s --tile-set-target=arch=sm_120a --tile-expand-ops | FileCheck %s --check-prefix=HARDWARE
// RUN: tile-opt %s --tile-set-target=arch=sm_90a --tile-expand-ops | FileCheck %s --check-prefix=SOFTWARE
// RUN: sed 's/f8E8M0FNU/f32/g' %s | tile-opt --tile-set-target=arch=sm_100a --tile-expand-ops 2>&1 \
// RUN:   | FileCheck %s --check-prefix=WIDE

// TEXT: tile.dot {{.*}} scales(%{{.*}}, %{{.*}} : tensor<128x4xf8E8M0FNU>, tensor<2x128xf8E8M0FNU>)

// An instruction takes a scale for every 32 numbers, so longer runs repeat theirs.
// HARDWARE: tile.dot {{.*}} : tensor<128x4xf8E8M0FNU>, tensor<4x128xf8E8M0FNU>) {tile.hardware_scales}

// SOFTWARE-COUNT-2: arith.mulf
// SOFTWARE: tile.dot %{{[0-9]+}}, %{{[0-9]+}}, %cst : tensor<128x128xbf16>, tensor<128x128xbf16>

// WIDE: remark: no instruction applies the scales: they take matrices of MXFP8, MXFP4 or NVFP4
// WIDE: tile.dot %{{[0-9]+}}, %{{[0-9]+}}, %cst : tensor<128x128xf32>, tensor<128x128xf32>

!numbers = !tile.array<?x?xf8E4M3FN>
!scales = !tile.array<?x?xf8E8M0FNU>
!square = tensor<128x128xf8E4M3FN>

tile.kernel @product(%x: !numbers, %s: !scales, %c: !tile.array<?x?xf32>, %i: i64) {
  tile.grid () in () {
    %zeros = arith.constant dense<0.0> : tensor<128x128xf32>
    %a = tile.load %x[span %i, span %i] : !numbers -> !square
    %rows = tile.load %s[span %i, span %i] : !scales -> tensor<128x4xf8E8M0FNU>
    %columns = tile.load %s[span %i, span %i] : !scales -> tensor<2x128xf8E8M0FNU>
    %sum = tile.dot %a, %a, %zeros
        scales(%rows, %columns : tensor<128x4xf8E8M0FNU>, tensor<2x128xf8E8M0FNU>)
        : !square, !square -> tensor<128x128xf32>
    tile.store %sum, %c[span %i, span %i] : tensor<128x128xf32>, !tile.array<?x?xf32>
  }
}
