// Kernels that Python cannot write. They compile, and they seed the fuzzers.

// RUN: tile-compile %s --arch=sm_90a --emit=llvm -o /dev/null
// RUN: tile-compile %s --arch=gfx1201 --emit=llvm -o /dev/null

!v = !tile.array<?xf32>
!m = !tile.array<?x?xf32>
!h = !tile.array<?x?xf16>
#rows = #tile.layout<register = [8 by (0, 1)], lane = [2 by (0, 8), 16 by (1, 0)]>
#columns = #tile.layout<register = [8 by (1, 0)], lane = [16 by (0, 1), 2 by (8, 0)]>
#swizzled = #tile.layout<offset = [16 by (0, 1), 2 by (1, 8), 8 by (2, 0)]>

tile.kernel @rank_zero(%x: !tile.array<f32>, %y: !tile.array<i32>) {
  tile.grid () in () {
    %buffer = tile.shared : !tile.array<f32, shared>
    %v = tile.load %x[] : !tile.array<f32> -> f32
    tile.store %v, %buffer[] : f32, !tile.array<f32, shared>
    %w = tile.load %buffer[] : !tile.array<f32, shared> -> f32
    %n = tile.cast %w : f32 to i32
    %old = tile.atomic add %n, %y[] : i32, !tile.array<i32>
    tile.store %old, %y[] : i32, !tile.array<i32>
  }
}

tile.kernel @empty_buffer(%x: !m, %n: i64) {
  tile.grid (%i) in (%n) {
    %buffer = tile.shared : !tile.array<0x16xf32, shared>
    %v = tile.load %x[%i, span %n] : !m -> tensor<16xf32>
    tile.store %v, %buffer[%i, span %n] : tensor<16xf32>, !tile.array<0x16xf32, shared>
    %w = tile.load %buffer[%n, span %i] : !tile.array<0x16xf32, shared> -> tensor<16xf32>
    tile.store %w, %x[%i, span %n] : tensor<16xf32>, !m
  }
}

tile.kernel @constants(%x: !v, %n: i64) {
  %outside = arith.constant dense<[1.0, 2.0, 4.0, 8.0]> : tensor<4xf32>
  tile.grid (%i) in (%n) {
    %at = arith.constant dense<[3, 1, 0, 2]> : tensor<4xi64>
    %keep = arith.constant dense<[true, false, true, true]> : tensor<4xi1>
    %v = tile.load %x[%at : tensor<4xi64>] : !v -> tensor<4xf32>
    %w = arith.select %keep, %v, %outside : tensor<4xi1>, tensor<4xf32>
    tile.store %w, %x[span %i] : tensor<4xf32>, !v
  }
}

tile.kernel @layouts(%x: !m, %n: i64, %flag: i1) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  tile.grid (%i) in (%n) {
    %ones = arith.constant dense<1.0> : tensor<16x16xf32, #rows>
    %total = scf.for %k = %c0 to %n step %c1 iter_args(%sum = %ones)
        -> tensor<16x16xf32, #rows> : i64 {
      %v = tile.load %x[span %i, span %k] : !m -> tensor<16x16xf32, #rows>
      %next = arith.addf %sum, %v : tensor<16x16xf32, #rows>
      scf.yield %next : tensor<16x16xf32, #rows>
    }
    %chosen = scf.if %flag -> tensor<16x16xf32, #rows> {
      scf.yield %total : tensor<16x16xf32, #rows>
    } else {
      %s = tile.cast %i : i64 to f32
      %same = tile.splat %s : tensor<16x16xf32, #rows>
      scf.yield %same : tensor<16x16xf32, #rows>
    }
    %turned = tile.permute %chosen [1, 0] : tensor<16x16xf32, #rows> -> tensor<16x16xf32>
    %moved = tile.convert_layout %turned : tensor<16x16xf32> -> tensor<16x16xf32, #columns>
    %sums = tile.scan %moved axis 1 (%a: f32, %b: f32) {
      %c = arith.addf %a, %b : f32
      tile.yield %c : f32
    } : tensor<16x16xf32, #columns>
    %most = tile.reduce %sums axis 0 (%a: f32, %b: f32) {
      %c = arith.maximumf %a, %b : f32
      tile.yield %c : f32
    } : tensor<16x16xf32, #columns> -> tensor<16xf32>
    %row = tile.reshape %most : tensor<16xf32> -> tensor<1x16xf32>
    %all = tile.broadcast %row : tensor<1x16xf32> -> tensor<16x16xf32, #rows>
    tile.store %all, %x[span %i, span %c0] : tensor<16x16xf32, #rows>, !m
  }
}

tile.kernel @laid_out_product(%x: !h, %y: !m, %n: i64) {
  %c0 = arith.constant 0 : i64
  tile.grid (%i) in (%n) {
    %buffer = tile.shared : !tile.array<16x16xf16, shared, #swizzled>
    %a = tile.load %x[span %i, span %c0] : !h -> tensor<16x16xf16, #rows>
    tile.store %a, %buffer[span %c0, span %c0]
        : tensor<16x16xf16, #rows>, !tile.array<16x16xf16, shared, #swizzled>
    %b = tile.load %buffer[span %c0, span %c0]
        : !tile.array<16x16xf16, shared, #swizzled> -> tensor<16x16xf16>
    %zeros = arith.constant dense<0.0> : tensor<16x16xf32, #columns>
    %c = tile.dot %a, %b, %zeros
        : tensor<16x16xf16, #rows>, tensor<16x16xf16> -> tensor<16x16xf32, #columns>
    tile.store %c, %y[span %i, span %c0] : tensor<16x16xf32, #columns>, !m
  }
}

tile.kernel @carried_arrays(%x: !v, %y: !v, %n: i64) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %part = tile.view %x[%c1 to %n] : !v -> !v
  tile.grid (%i) in (%n) {
    %last, %count = scf.while (%from = %part, %k = %c0) : (!v, i64) -> (!v, i64) {
      %more = arith.cmpi slt, %k, %i : i64
      scf.condition(%more) %from, %k : !v, i64
    } do {
    ^bb0(%from: !v, %k: i64):
      %to = tile.pick %k of %from, %y : !v
      %at = tile.iota : tensor<32xi64>
      %v = tile.load %from[%at : tensor<32xi64>] : !v -> tensor<32xf32>
      %e = math.exp %v : tensor<32xf32>
      %old = tile.atomic max %e, %to[span %k] : tensor<32xf32>, !v
      %next = arith.addi %k, %c1 : i64
      scf.yield %to, %next : !v, i64
    }
    %size = tile.dim %last, 0 : !v
    %fits = arith.cmpi sle, %count, %size : i64
    tile.assert %fits, "the count fits" : i1
  }
}
