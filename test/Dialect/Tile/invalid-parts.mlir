// Ops on parts of tiles, and on their bits, that are refused.

// RUN: tile-opt %s --split-input-file --verify-diagnostics

func.func @f(%t: tensor<4x6xf32>) {
  // expected-error@+1 {{axis 2 is out of range for 'tensor<4x6xf32>'}}
  %0 = tile.extract %t axis 2 from 0 step 1 : tensor<4x6xf32> -> tensor<4x6xf32>
  return
}

// -----

func.func @f(%t: tensor<4x6xf32>) {
  // expected-error@+1 {{expects the shapes [4, 6] and [2, 3] to differ only along axis 1}}
  %0 = tile.extract %t axis 1 from 0 step 1 : tensor<4x6xf32> -> tensor<2x3xf32>
  return
}

// -----

func.func @f(%t: tensor<4x6xf32>) {
  // expected-error@+1 {{expects a step of 1 to 16777216 either way, not 0}}
  %0 = tile.extract %t axis 1 from 0 step 0 : tensor<4x6xf32> -> tensor<4x6xf32>
  return
}

// -----

func.func @f(%t: tensor<4x6xf32>) {
  // expected-error@+1 {{takes 3 positions from 2 in steps of 2, but the axis has 6}}
  %0 = tile.extract %t axis 1 from 2 step 2 : tensor<4x6xf32> -> tensor<4x3xf32>
  return
}

// -----

func.func @f(%t: tensor<4x6xf32>) {
  // expected-error@+1 {{gives an extent of 12, not 16}}
  %0 = tile.concat %t, %t axis 1 : tensor<4x6xf32>, tensor<4x6xf32> -> tensor<4x16xf32>
  return
}

// -----

func.func @f(%t: tensor<4x6xf32>, %i: tensor<4x6xi64>) {
  // expected-error@+1 {{expects indices of shape [4, 2], not 'tensor<4x6xi64>'}}
  %0 = tile.take %t, %i axis 1 : tensor<4x6xf32>, tensor<4x6xi64> -> tensor<4x2xf32>
  return
}

// -----

func.func @f(%t: tensor<4x6xf32>) {
  // expected-error@+1 {{cannot give 7 of 6 values}}
  %0:2 = tile.sort %t axis 1 : tensor<4x6xf32> -> tensor<4x7xf32>, tensor<4x7xi64>
  return
}

// -----

func.func @f(%t: tensor<4x6xf32>) {
  // expected-error@+1 {{takes 'unsigned' only for integers}}
  %0:2 = tile.sort unsigned %t axis 1 : tensor<4x6xf32> -> tensor<4x6xf32>, tensor<4x6xi64>
  return
}

// -----

func.func @f(%t: tensor<4x6xf32>) {
  // expected-error@+1 {{expects positions of shape [4, 2]}}
  %0:2 = tile.sort %t axis 1 : tensor<4x6xf32> -> tensor<4x2xf32>, tensor<4x6xi64>
  return
}

// -----

func.func @f(%i: tensor<4x6xi64>) {
  // expected-error@+1 {{expects a source with axes, and a result with one}}
  %0 = tile.bincount %i : tensor<4x6xi64> -> tensor<4x6xi64>
  return
}

// -----

func.func @f(%t: tensor<4x6xf32>) {
  // expected-error@+1 {{cannot turn rows of 192 bits into rows of 96}}
  %0 = tile.reinterpret %t : tensor<4x6xf32> -> tensor<4x6xf16>
  return
}

// -----

func.func @f(%t: tensor<4x6xf32>) {
  // expected-error@+1 {{does not take or give i1}}
  %0 = tile.reinterpret %t : tensor<4x6xf32> -> tensor<4x192xi1>
  return
}

// -----

func.func @f(%t: tensor<4x6xf32>) {
  // expected-error@+1 {{expects integers of 8 to 64 bits, not 'f32'}}
  %0 = tile.unpack int4 %t : tensor<4x6xf32> -> tensor<4x48xi8>
  return
}

// -----

func.func @f(%i: tensor<4x6xi64>) {
  // expected-error@+1 {{gives f8E4M3FN, not 'i8'}}
  %0 = tile.unpack float4_e2m1fn %i : tensor<4x6xi64> -> tensor<4x96xi8>
  return
}

// -----

func.func @f(%t: tensor<4x6xf32>) {
  // expected-error@+1 {{cannot pack 'f32' as int4}}
  %0 = tile.pack int4 %t : tensor<4x6xf32> -> tensor<4x3xi8>
  return
}

// -----

func.func @f(%i: tensor<4x6xi64>) {
  // expected-error@+1 {{gives i8, not 'i16'}}
  %0 = tile.pack int4 %i : tensor<4x6xi64> -> tensor<4x3xi16>
  return
}

// -----

func.func @f(%i: tensor<4x6xi64>) {
  // expected-error@+1 {{gives i32 or f32, shaped and laid out like its index}}
  %0 = tile.random %i, %i : tensor<4x6xi64> -> tensor<4x6xi64>
  return
}

// -----

func.func @f(%t: tensor<4x6xf32>) {
  // expected-error@+1 {{expects 'hypot' to take 2 of f32 or f64}}
  %0 = tile.math hypot %t : tensor<4x6xf32>
  return
}

// -----

func.func @f(%f: f32, %x: !tile.array<f32>) {
  // expected-error@+1 {{'xor' takes integers, not 'f32'}}
  %0 = tile.atomic xor %f, %x[] : f32, !tile.array<f32>
  return
}

// -----

func.func @f(%s: tensor<4x4xf32>) {
  // expected-error@+1 {{takes 'tf32' or 'tf32x3', but not both}}
  %0 = tile.dot tf32 tf32x3 %s, %s, %s : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%t: tensor<4x6xf32>) {
  // expected-error@+1 {{expects an 'initial' tile like each source}}
  %0 = tile.scan %t axis 0 exclusive (%a: f32, %b: f32) { tile.yield %a : f32 } : tensor<4x6xf32>
  return
}

// -----

func.func @f(%t: tensor<4x6xf32>) {
  // expected-error@+1 {{expects a block that is a power of two within the result}}
  %0 = tile.splice %t axis 1 block 3 picks [0, 1] : tensor<4x6xf32> -> tensor<4x6xf32>
  return
}

// -----

func.func @f(%t: tensor<4x6xf32>) {
  // expected-error@+1 {{expects 3 picks below 3}}
  %0 = tile.splice %t axis 1 block 2 picks [0, 1, 3] : tensor<4x6xf32> -> tensor<4x6xf32>
  return
}

// -----

func.func @f(%i: tensor<4x6xi64>) {
  // expected-error@+1 {{expects powers of two along its axis}}
  %0 = tile.sort_keys %i axis 1 : tensor<4x6xi64> -> tensor<4x6xi64>
  return
}

// -----

func.func @f(%i: tensor<4x6xi64>) {
  // expected-error@+1 {{expects sources of one shape, and a result of one shape for each}}
  %0 = tile.sort_keys %i, %i axis 0 : tensor<4x6xi64>, tensor<4x6xi64> -> tensor<4x6xi64>
  return
}

// -----

func.func @f(%s: tensor<4x4xf32>) {
  // expected-error@+1 {{takes a scale for each operand or none}}
  %0 = tile.dot %s, %s, %s scales(%s : tensor<4x4xf32>)
      : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%s: tensor<4x4xf32>, %i: tensor<4x4xi8>) {
  // expected-error@+1 {{scales floats of up to 32 bits by others, not 'i8'}}
  %0 = tile.dot %s, %s, %s scales(%s, %i : tensor<4x4xf32>, tensor<4x4xi8>)
      : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  return
}

// -----

func.func @f(%s: tensor<4x4xf32>, %t: tensor<4x3xf32>) {
  // expected-error@+1 {{cannot cut [4, 4] into runs along k with the scales [4, 3]}}
  %0 = tile.dot %s, %s, %s scales(%t, %s : tensor<4x3xf32>, tensor<4x4xf32>)
      : tensor<4x4xf32>, tensor<4x4xf32> -> tensor<4x4xf32>
  return
}
