!counts = !tile.array<?xi32>
tile.kernel @collectives(%x: !counts, %n: i64) attributes {num_ctas = 2, num_warps = 2} {
  tile.grid (%i) in (%n) {
    %buffer = tile.shared : !tile.array<100xi32, shared>
    %v = tile.load %x[span %i] : !counts -> tensor<256xi32>
    tile.store %v, %buffer[%v : tensor<256xi32>] : tensor<256xi32>, !tile.array<100xi32, shared>
    %w = tile.load %buffer[span %i] : !tile.array<100xi32, shared> -> tensor<256xi32>
    %sums = tile.scan %w axis 0 across %i (%a: i32, %b: i32) {
      %sum = arith.addi %a, %b : i32
      tile.yield %sum : i32
    } : tensor<256xi32>
    tile.store %sums, %x[span %i] : tensor<256xi32>, !counts
    %one = arith.constant 1 : i32
    %old = tile.atomic add %one, %x[%i] : i32, !counts
    %small = arith.cmpi slt, %old, %one : i32
    tile.assert %small, "small" : i1
    tile.print ["", ""], %old : i32
  }
}
