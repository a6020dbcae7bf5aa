// c = a @ b, stored as bf16 and summed in f32.
//
// Each program computes 128 x 256 elements of c, taking 64 columns of a at a time. The compiler
// turns this plain loop into a pipeline of asynchronous copies that feeds the tensor cores.
// `group` runs the programs in bands of eight rows of tiles, which share b's tiles in the cache.

!matrix = !tile.array<?x?xbf16>

tile.kernel @matmul(%a: !matrix {tile.name = "a"},
                    %b: !matrix {tile.name = "b"},
                    %c: !matrix {tile.name = "c"}) attributes {group = 8} {
  %m = tile.dim %a, 0 : !matrix
  %k = tile.dim %a, 1 : !matrix
  %b_rows = tile.dim %b, 0 : !matrix
  %n = tile.dim %b, 1 : !matrix
  %c_rows = tile.dim %c, 0 : !matrix
  %c_columns = tile.dim %c, 1 : !matrix
  %depths_match = arith.cmpi eq, %k, %b_rows : i64
  tile.require %depths_match, "a has as many columns as b has rows"
  %rows_match = arith.cmpi eq, %c_rows, %m : i64
  tile.require %rows_match, "c has as many rows as a"
  %columns_match = arith.cmpi eq, %c_columns, %n : i64
  tile.require %columns_match, "c has as many columns as b"

  %height = arith.constant 128 : i64
  %width = arith.constant 256 : i64
  %row_tiles = tile.cdiv %m, %height : i64
  %column_tiles = tile.cdiv %n, %width : i64
  tile.grid (%i, %j) in (%row_tiles, %column_tiles) {
    %row = arith.muli %i, %height : i64
    %column = arith.muli %j, %width : i64
    %start = arith.constant 0 : i64
    %depth = arith.constant 64 : i64
    %zeros = arith.constant dense<0.0> : tensor<128x256xf32>
    %product = scf.for %offset = %start to %k step %depth
        iter_args(%partial = %zeros) -> tensor<128x256xf32> : i64 {
      %left = tile.load %a[span %row, span %offset] : !matrix -> tensor<128x64xbf16>
      %right = tile.load %b[span %offset, span %column] : !matrix -> tensor<64x256xbf16>
      %sum = tile.dot %left, %right, %partial
          : tensor<128x64xbf16>, tensor<64x256xbf16> -> tensor<128x256xf32>
      scf.yield %sum : tensor<128x256xf32>
    }
    %rounded = tile.cast %product : tensor<128x256xf32> to tensor<128x256xbf16>
    tile.store %rounded, %c[span %row, span %column] : tensor<128x256xbf16>, !matrix
  }
}
