// y = the running sums along each row of x.
//
// One program scans one row. The launcher checks the requirements, so a row that is too long is
// refused before anything runs.

!matrix = !tile.array<?x?xf32>

tile.kernel @row_cumsum(%x: !matrix {tile.name = "x"}, %y: !matrix {tile.name = "y"}) {
  %size = arith.constant 4096 : i64
  %rows = tile.dim %x, 0 : !matrix
  %columns = tile.dim %x, 1 : !matrix
  %y_rows = tile.dim %y, 0 : !matrix
  %y_columns = tile.dim %y, 1 : !matrix
  %rows_match = arith.cmpi eq, %rows, %y_rows : i64
  tile.require %rows_match, "x and y have as many rows"
  %columns_match = arith.cmpi eq, %columns, %y_columns : i64
  tile.require %columns_match, "x and y have as many columns"
  %fits = arith.cmpi sle, %columns, %size : i64
  tile.require %fits, "a row fits in one tile"

  tile.grid (%row) in (%rows) {
    %start = arith.constant 0 : i64
    %values = tile.load %x[%row, span %start] : !matrix -> tensor<4096xf32>
    %sums = tile.scan %values axis 0 (%earlier: f32, %later: f32) {
      %sum = arith.addf %earlier, %later : f32
      tile.yield %sum : f32
    } : tensor<4096xf32>
    tile.store %sums, %y[%row, span %start] : tensor<4096xf32>, !matrix
  }
}
