!matrix = !tile.array<?x?xf16>

tile.kernel @product(%a: !matrix {tile.aligned, tile.unit_stride = 1},
                   %c: !matrix {tile.aligned, tile.unit_stride = 1}, %n: i64)
    attributes {num_ctas = 2, tile.disjoint} {
  tile.grid (%i, %j) in (%n, %n) {
    %c0 = arith.constant 0 : i64
    %c16 = arith.constant 16 : i64
    %zeros = arith.constant dense<0.0> : tensor<64x16xf32>
    %sum = scf.for %k = %c0 to %n step %c16 iter_args(%acc = %zeros) -> tensor<64x16xf32> : i64 {
      %left = tile.load %a[span %i, span %k] : !matrix -> tensor<64x16xf16>
      %right = tile.load %a[span %k, span %c0] : !matrix -> tensor<16x16xf16>
      %next = tile.dot %left, %right, %acc : tensor<64x16xf16>, tensor<16x16xf16> -> tensor<64x16xf32>
      scf.yield %next : tensor<64x16xf32>
    }
    %half = tile.cast %sum : tensor<64x16xf32> to tensor<64x16xf16>
    tile.store %half, %c[span %j, span %c0] : tensor<64x16xf16>, !matrix
  }
}
