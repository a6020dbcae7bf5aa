// y = the softmax of each row of x, stored as bf16 and computed in f32.
//
// One program holds one row, so the row is read once. The columns past its end read as minus
// infinity, which changes neither the maximum nor the sum.

!matrix = !tile.array<?x?xbf16>

tile.kernel @softmax(%x: !matrix {tile.name = "x"}, %y: !matrix {tile.name = "y"}) {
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
    %minus_infinity = arith.constant 0xFF80 : bf16
    %stored = tile.load %x[%row, span %start] fill %minus_infinity : !matrix -> tensor<4096xbf16>
    %values = tile.cast %stored : tensor<4096xbf16> to tensor<4096xf32>

    %peak = tile.reduce %values axis 0 (%earlier: f32, %later: f32) {
      %larger = arith.maximumf %earlier, %later : f32
      tile.yield %larger : f32
    } : tensor<4096xf32> -> f32
    %peaks = tile.splat %peak : tensor<4096xf32>
    %shifted = arith.subf %values, %peaks : tensor<4096xf32>
    // The hardware's fast exponential is far more precise than the result's eight bits.
    %weights = math.exp %shifted fastmath<afn> : tensor<4096xf32>

    %total = tile.reduce %weights axis 0 (%earlier: f32, %later: f32) {
      %sum = arith.addf %earlier, %later : f32
      tile.yield %sum : f32
    } : tensor<4096xf32> -> f32
    %one = arith.constant 1.0 : f32
    %scale = arith.divf %one, %total : f32
    %scales = tile.splat %scale : tensor<4096xf32>
    %shares = arith.mulf %weights, %scales : tensor<4096xf32>

    %rounded = tile.cast %shares : tensor<4096xf32> to tensor<4096xbf16>
    tile.store %rounded, %y[%row, span %start] : tensor<4096xbf16>, !matrix
  }
}
