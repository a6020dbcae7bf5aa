// Every public op, as release 0.1 writes it. Never edit this file: every later release must give
// the results that python/tests/test_saving.py expects of it.

!matrix = !tile.array<?x?xf32>
!integers = !tile.array<?xi64>

tile.kernel @every_op(%x: !matrix {tile.name = "x", tile.unit_stride = 1}, %y: !matrix {tile.name = "y"},
                      %z: !matrix {tile.name = "z"}, %ints: !integers {tile.name = "ints"},
                      %n: i64 {tile.name = "n"}) attributes {num_warps = 1} {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %c2 = arith.constant 2 : i64
  %c16 = arith.constant 16 : i64
  %rows = tile.dim %x, 0 : !matrix
  %fits = arith.cmpi sle, %rows, %c16 : i64
  tile.require %fits, "x has at most 16 rows"
  %tiles = tile.cdiv %rows, %c16 : i64

  tile.grid (%i) in (%tiles) {
    %first = arith.cmpi eq, %i, %c0 : i64
    tile.assert %first, "there is one program" : i1
    tile.print ["n is ", "\n"], %n : i64

    // y = x @ x.T, where x is padded with ones.
    %one = arith.constant 1.0 : f32
    %a = tile.load %x[span %c0, span %c0] fill %one : !matrix -> tensor<16x16xf32>
    %buffer = tile.shared : !tile.array<16x16xf32, shared>
    tile.store %a, %buffer[span %c0, span %c0] : tensor<16x16xf32>, !tile.array<16x16xf32, shared>
    %again = tile.load %buffer[span %c0, span %c0] : !tile.array<16x16xf32, shared> -> tensor<16x16xf32>
    %b = tile.permute %again [1, 0] : tensor<16x16xf32> -> tensor<16x16xf32>
    %zero = arith.constant 0.0 : f32
    %zeros = tile.splat %zero : tensor<16x16xf32>
    %product = tile.dot %a, %b, %zeros : tensor<16x16xf32>, tensor<16x16xf32> -> tensor<16x16xf32>
    tile.store %product, %y[span %c0, span %c0] : tensor<16x16xf32>, !matrix

    // z[1, 2:] = the sums of the suffixes of (row + column).sum(axis=1).
    %positions = tile.iota : tensor<16xi64>
    %floats = tile.cast %positions : tensor<16xi64> to tensor<16xf32>
    %column = tile.reshape %floats : tensor<16xf32> -> tensor<16x1xf32>
    %wide = tile.broadcast %column : tensor<16x1xf32> -> tensor<16x16xf32>
    %tall = tile.permute %wide [1, 0] : tensor<16x16xf32> -> tensor<16x16xf32>
    %table = arith.addf %wide, %tall : tensor<16x16xf32>
    %sums = tile.reduce %table axis 1 (%earlier: f32, %later: f32) {
      %sum = arith.addf %earlier, %later : f32
      tile.yield %sum : f32
    } : tensor<16x16xf32> -> tensor<16xf32>
    %suffixes = tile.scan %sums axis 0 reverse (%earlier: f32, %later: f32) {
      %sum = arith.addf %earlier, %later : f32
      tile.yield %sum : f32
    } : tensor<16xf32>
    %chosen = tile.pick %c1 of %y, %z : !matrix
    %part = tile.view %chosen[%c1, %c2 to %c16] : !matrix -> !tile.array<?xf32>
    tile.store %suffixes, %part[span %c0] : tensor<16xf32>, !tile.array<?xf32>

    // ints[k] += (((k // n) << n) + k % n) >> 1, for odd k.
    %ns = tile.splat %n : tensor<16xi64>
    %ones = tile.splat %c1 : tensor<16xi64>
    %quotients = tile.div %positions, %ns : tensor<16xi64>
    %rests = tile.mod %positions, %ns : tensor<16xi64>
    %shifted = tile.shl %quotients, %ns : tensor<16xi64>
    %mixed = arith.addi %shifted, %rests : tensor<16xi64>
    %halved = tile.shr unsigned %mixed, %ones : tensor<16xi64>
    %odd = arith.trunci %positions : tensor<16xi64> to tensor<16xi1>
    %old = tile.atomic add relaxed %halved, %ints[%positions : tensor<16xi64>] mask %odd : tensor<16xi64>, !integers
  }
}
