// y = a * x + y, for vectors of any length and stride.
//
// Each program takes 1,024 elements. The last span may run past the end: what is out of range
// reads as zero and is not written, so the kernel needs no mask.

!vector = !tile.array<?xf32>

tile.kernel @saxpy(%a: f32 {tile.name = "a"},
                   %x: !vector {tile.name = "x"},
                   %y: !vector {tile.name = "y"}) {
  %size = arith.constant 1024 : i64
  %length = tile.dim %x, 0 : !vector
  %y_length = tile.dim %y, 0 : !vector
  %same = arith.cmpi eq, %length, %y_length : i64
  tile.require %same, "x and y have one length"

  %tiles = tile.cdiv %length, %size : i64
  tile.grid (%i) in (%tiles) {
    %start = arith.muli %i, %size : i64
    %xs = tile.load %x[span %start] : !vector -> tensor<1024xf32>
    %ys = tile.load %y[span %start] : !vector -> tensor<1024xf32>
    %as = tile.splat %a : tensor<1024xf32>
    %sums = math.fma %as, %xs, %ys : tensor<1024xf32>
    tile.store %sums, %y[span %start] : tensor<1024xf32>, !vector
  }
}
