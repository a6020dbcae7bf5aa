// y = the transpose of x, in tiles of 64 x 64.
//
// Both the load and the store want consecutive threads on consecutive addresses, so the compiler
// passes each tile through shared memory, and adds the barriers that this needs.

!matrix = !tile.array<?x?xf32>

tile.kernel @transpose(%x: !matrix {tile.name = "x"}, %y: !matrix {tile.name = "y"}) {
  %size = arith.constant 64 : i64
  %rows = tile.dim %x, 0 : !matrix
  %columns = tile.dim %x, 1 : !matrix
  %y_rows = tile.dim %y, 0 : !matrix
  %y_columns = tile.dim %y, 1 : !matrix
  %rows_match = arith.cmpi eq, %y_rows, %columns : i64
  tile.require %rows_match, "y has as many rows as x has columns"
  %columns_match = arith.cmpi eq, %y_columns, %rows : i64
  tile.require %columns_match, "y has as many columns as x has rows"

  %row_tiles = tile.cdiv %rows, %size : i64
  %column_tiles = tile.cdiv %columns, %size : i64
  tile.grid (%i, %j) in (%row_tiles, %column_tiles) {
    %row = arith.muli %i, %size : i64
    %column = arith.muli %j, %size : i64
    %block = tile.load %x[span %row, span %column] : !matrix -> tensor<64x64xf32>
    %turned = tile.permute %block [1, 0] : tensor<64x64xf32> -> tensor<64x64xf32>
    tile.store %turned, %y[span %column, span %row] : tensor<64x64xf32>, !matrix
  }
}
