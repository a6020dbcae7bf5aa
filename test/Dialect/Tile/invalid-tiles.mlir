// Ops on tiles that are refused.

// RUN: tile-opt %s --split-input-file --verify-diagnostics

func.func @f() {
  // expected-error@+1 {{expects a tile of integers with one axis, not 'tensor<4x4xi64>'}}
  %0 = tile.iota : tensor<4x4xi64>
  return
}

// -----

func.func @f() {
  // expected-error@+1 {{expects a tile of integers with one axis}}
  %0 = tile.iota : tensor<4xf32>
  return
}

// -----

func.func @f(%t: tensor<4xf32>) {
  // expected-error@+1 {{cannot broadcast [4] to [8]; the rank stays, and only extents of 1 grow}}
  %0 = tile.broadcast %t : tensor<4xf32> -> tensor<8xf32>
  return
}

// -----

func.func @f(%t: tensor<4xf32>) {
  // expected-error@+1 {{cannot broadcast [4] to [2, 4]}}
  %0 = tile.broadcast %t : tensor<4xf32> -> tensor<2x4xf32>
  return
}

// -----

func.func @f(%t: tensor<4xf32>) {
  // expected-error@+1 {{cannot reshape 4 elements into 8}}
  %0 = tile.reshape %t : tensor<4xf32> -> tensor<4x2xf32>
  return
}

// -----

func.func @f(%t: tensor<4xf32>) {
  // expected-error@+1 {{requires the same element type}}
  %0 = tile.reshape %t : tensor<4xf32> -> tensor<4xi32>
  return
}

// -----

func.func @f(%t: tensor<4x8xf32>) {
  // expected-error@+1 {{expects an order that names each of the 2 axes once, not [1, 1]}}
  %0 = tile.permute %t [1, 1] : tensor<4x8xf32> -> tensor<8x4xf32>
  return
}

// -----

func.func @f(%t: tensor<4x8xf32>) {
  // expected-error@+1 {{gives shape [8, 4], not [4, 8]}}
  %0 = tile.permute %t [1, 0] : tensor<4x8xf32> -> tensor<4x8xf32>
  return
}

// -----

!rows = tensor<4x8xf32, #tile.layout<lane = [8 by (0, 1), 4 by (1, 0)]>>
!other = tensor<32xf32, #tile.layout<register = [32 by (1)]>>
func.func @f(%t: !rows) {
  // expected-error@+1 {{moves no data, so it expects}}
  %0 = tile.reshape %t : !rows -> !other
  return
}

// -----

!rows = tensor<4x8xf32, #tile.layout<lane = [8 by (0, 1), 4 by (1, 0)]>>
!other = tensor<8x4xf32, #tile.layout<lane = [4 by (0, 1), 8 by (1, 0)]>>
func.func @f(%t: !rows) {
  // expected-error@+1 {{moves no data, so it expects}}
  %0 = tile.permute %t [1, 0] : !rows -> !other
  return
}

// -----

!rows = tensor<4x8xf32, #tile.layout<lane = [8 by (0, 1), 4 by (1, 0)]>>
!row = tensor<1x8xf32, #tile.layout<register = [8 by (0, 1)]>>
func.func @f(%t: !row) {
  // expected-error@+1 {{add a 'tile.convert_layout'}}
  %0 = tile.broadcast %t : !row -> !rows
  return
}

// -----

func.func @f(%b: i8) {
  // expected-error@+1 {{must be scalar or tile of i64 or i32}}
  %0 = tile.div %b, %b : i8
  return
}

// -----

func.func @f(%t: i32) {
  // expected-error@+1 {{does not convert 'i32' to 'i64'; 'arith' does}}
  %0 = tile.cast %t : i32 to i64
  return
}

// -----

func.func @f(%t: f32) {
  // expected-error@+1 {{does not convert 'f32' to 'i1'}}
  %0 = tile.cast %t : f32 to i1
  return
}

// -----

!rows = tensor<4x8xf32, #tile.layout<lane = [8 by (0, 1), 4 by (1, 0)]>>
func.func @f(%t: !rows) {
  // expected-error@+1 {{keeps its operand's shape and layout}}
  %0 = tile.cast %t : !rows to tensor<4x8xf16>
  return
}

// -----

func.func @f(%a: tensor<4x8xf16>, %b: tensor<4x4xf16>, %c: tensor<4x4xf32>) {
  // expected-error@+1 {{cannot multiply [4, 8] by [4, 4]}}
  %0 = tile.dot %a, %b, %c : tensor<4x8xf16>, tensor<4x4xf16> -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%a: tensor<4xf16>, %b: tensor<4x4xf16>, %c: tensor<4xf32>) {
  // expected-error@+1 {{cannot multiply [4] by [4, 4]}}
  %0 = tile.dot %a, %b, %c : tensor<4xf16>, tensor<4x4xf16> -> tensor<4xf32>
  return
}

// -----

func.func @f(%a: tensor<4x4xf16>, %b: tensor<4x4xbf16>, %c: tensor<4x4xf32>) {
  // expected-error@+1 {{expects operands of one element type, not 'f16' and 'bf16'}}
  %0 = tile.dot %a, %b, %c : tensor<4x4xf16>, tensor<4x4xbf16> -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%a: tensor<4x4xi32>, %b: tensor<4x4xi32>, %c: tensor<4x4xi32>) {
  // expected-error@+1 {{multiplies floats or 8-bit integers, not 'i32'}}
  %0 = tile.dot %a, %b, %c : tensor<4x4xi32>, tensor<4x4xi32> -> tensor<4x4xi32>
  return
}

// -----

func.func @f(%a: tensor<4x4xf16>, %b: tensor<4x4xf16>, %c: tensor<4x4xf32>) {
  // expected-error@+1 {{takes 'tf32' only for f32, and 'unsigned' only for i8}}
  %0 = tile.dot tf32 %a, %b, %c : tensor<4x4xf16>, tensor<4x4xf16> -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%a: tensor<4x4xf32>, %b: tensor<4x4xf32>, %c: tensor<4x4xf32>) {
  // expected-error@+1 {{takes 'tf32' only for f32, and 'unsigned' only for i8}}
  %0 = tile.dot unsigned %a, %b, %c : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%a: tensor<4x4xf16>, %b: tensor<4x4xf16>, %c: tensor<4x4xf16>) {
  // expected-error@+1 {{gives 'tensor<4x4xf32>', not 'tensor<4x4xf16>'}}
  %0 = tile.dot %a, %b, %c : tensor<4x4xf16>, tensor<4x4xf16> -> tensor<4x4xf16>
  return
}

// -----

func.func @f(%t: tensor<8xf32>) {
  // expected-error@+1 {{expected 'axis'}}
  %0 = tile.reduce %t (%a: f32, %b: f32) {
    tile.yield %b : f32
  } : tensor<8xf32> -> f32
  return
}

// -----

func.func @f(%t: tensor<8xf32>) {
  // expected-error@+1 {{expects one or more sources, and a result for each}}
  %0:2 = tile.reduce %t axis 0 (%a: f32, %b: f32) {
    tile.yield %b : f32
  } : tensor<8xf32> -> f32, f32
  return
}

// -----

func.func @f(%t: tensor<8xf32>, %u: tensor<4xf32>) {
  // expected-error@+1 {{expects sources of one shape and layout, not 'tensor<8xf32>' and}}
  %0:2 = tile.reduce %t, %u axis 0 (%a: f32, %b: f32) {
    tile.yield %b : f32
  } : tensor<8xf32>, tensor<4xf32> -> f32, f32
  return
}

// -----

func.func @f(%t: tensor<8xf32>) {
  // expected-error@+1 {{axis 1 is out of range for 'tensor<8xf32>'}}
  %0 = tile.reduce %t axis 1 (%a: f32, %b: f32) {
    tile.yield %b : f32
  } : tensor<8xf32> -> f32
  return
}

// -----

func.func @f(%t: tensor<8xf32>) {
  // expected-error@+1 {{axis -1 is out of range}}
  %0 = tile.scan %t axis -1 (%a: f32, %b: f32) {
    tile.yield %b : f32
  } : tensor<8xf32>
  return
}

// -----

func.func @f(%t: tensor<8xf32>) {
  // expected-error@+1 {{gives 'f32', not 'tensor<1xf32>'}}
  %0 = tile.reduce %t axis 0 (%a: f32, %b: f32) {
    tile.yield %b : f32
  } : tensor<8xf32> -> tensor<1xf32>
  return
}

// -----

!rows = tensor<4x8xf32, #tile.layout<lane = [8 by (0, 1), 4 by (1, 0)]>>
!sums = tensor<8xf32, #tile.layout<register = [8 by (1)]>>
func.func @f(%t: !rows) {
  // expected-error@+1 {{moves no data, so it expects}}
  %0 = tile.reduce %t axis 0 (%a: f32, %b: f32) {
    tile.yield %b : f32
  } : !rows -> !sums
  return
}

// -----

func.func @f(%t: tensor<8xf32>) {
  // expected-error@+1 {{expects its combiner to take the earlier ('f32') and then the later ('f32')}}
  %0 = tile.reduce %t axis 0 (%b: f32) {
    tile.yield %b : f32
  } : tensor<8xf32> -> f32
  return
}

// -----

func.func @f(%t: tensor<8xf32>) {
  // expected-error@+1 {{expects its combiner to end with a 'tile.yield' of ('f32')}}
  %0 = tile.scan %t axis 0 (%a: f32, %b: f32) {
    tile.yield %a, %b : f32, f32
  } : tensor<8xf32>
  return
}

// -----

func.func @f(%t: tensor<8xf32>) {
  %0 = tile.scan %t axis 0 (%a: f32, %b: f32) {
    // expected-error@+1 {{has side effects, so it cannot stand in a combiner}}
    tile.print ["combining"]
    tile.yield %b : f32
  } : tensor<8xf32>
  return
}

// -----

func.func @f(%t: tensor<8xf32>) {
  %0 = tile.reduce %t axis 0 (%a: f32, %b: f32) {
    // expected-error@+1 {{works on tiles, but a combiner holds only scalars}}
    %1 = arith.addf %t, %t : tensor<8xf32>
    tile.yield %b : f32
  } : tensor<8xf32> -> f32
  return
}

// -----

func.func @f(%t: tensor<8xf32>) {
  // expected-error@+1 {{expects results of its sources' types}}
  %0 = "tile.scan"(%t) <{axis = 0, operandSegmentSizes = array<i32: 1, 0>}> ({
  ^bb0(%a: f32, %b: f32):
    tile.yield %b : f32
  }) : (tensor<8xf32>) -> tensor<4xf32>
  return
}

// -----

tile.kernel @k(%flag: i1, %n: i64) {
  tile.grid (%j) in (%n) {
    %t = arith.constant dense<1.0> : tensor<8xf32>
    scf.if %flag {
      // expected-error@+1 {{with 'across' must stand directly in the grid, outside branches and loops}}
      %0 = tile.scan %t axis 0 across %j (%a: f32, %b: f32) {
        tile.yield %b : f32
      } : tensor<8xf32>
    }
  }
}

// -----

tile.kernel @k(%n: i64) {
  tile.grid (%j) in (%n) {
    %t = arith.constant dense<1.0> : tensor<8xf32>
    // expected-error@+1 {{expects 'across' to be one of the grid's coordinates}}
    %0 = tile.scan %t axis 0 across %n (%a: f32, %b: f32) {
      tile.yield %b : f32
    } : tensor<8xf32>
  }
}
