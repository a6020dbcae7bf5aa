// A slice of a buffer keeps its parent's strides, on every axis.

// RUN: tile-opt %s --tile-lower=arch=sm_90a --tile-print-code -o /dev/null \
// RUN:   | FileCheck %s --check-prefix=NVVM
// RUN: tile-opt %s --tile-lower=arch=gfx942 --tile-print-code -o /dev/null \
// RUN:   | FileCheck %s --check-prefix=ROCDL

!buffer = !tile.array<3x5x7xi32, shared>
!plane = !tile.array<?x?xi32, shared>

// Element (2, 3, 4) is at 4 * (2 * 35 + 3 * 7 + 4) bytes.
// NVVM-LABEL: .entry element(
// NVVM: ld.shared.b32 {{.*}}+380]
// ROCDL-LABEL: element:
// ROCDL: ds_read_b32 {{.*}} offset:380
tile.kernel @element(%x: !tile.array<?xi32>, %i: i64, %v: i32) {
  tile.grid () in () {
    %c0 = arith.constant 0 : i64
    %c2 = arith.constant 2 : i64
    %c3 = arith.constant 3 : i64
    %c4 = arith.constant 4 : i64
    %buffer = tile.shared : !buffer
    tile.store %v, %buffer[%i, %i, %i] : i32, !buffer
    %plane = tile.view %buffer[%c2, %c3 to %c4] : !buffer -> !plane
    %w = tile.load %plane[%c0, %c4] : !plane -> i32
    tile.store %w, %x[%c0] : i32, !tile.array<?xi32>
  }
}

!stages = !tile.array<3x64x128xf16, shared>

// A swizzled matrix is panels of 64 columns. The second one of stage 2 starts at
// 2 * (2 * 64 * 128 + 64 * 64) bytes, and its first row is not permuted.
// NVVM-LABEL: .entry swizzled(
// NVVM: ld.shared.b16 {{.*}}+40966]
// ROCDL-LABEL: swizzled:
// ROCDL: ds_read_u16 {{.*}} offset:40966
tile.kernel @swizzled(%x: !tile.array<?xf16>, %i: i64, %v: f16) {
  tile.grid () in () {
    %c0 = arith.constant 0 : i64
    %c2 = arith.constant 2 : i64
    %c67 = arith.constant 67 : i64
    %buffer = tile.shared : !stages
    tile.store %v, %buffer[%i, %i, %i] : f16, !stages
    %w = tile.load %buffer[%c2, %c0, %c67] : !stages -> f16
    tile.store %w, %x[%c0] : f16, !tile.array<?xf16>
  }
}
