// RUN: tile-compile %s --arch=sm_90a --emit=asm | FileCheck %s
// RUN: not tile-compile %s --arch=gfx942 --emit=asm 2>&1 | FileCheck %s --check-prefix=AMD
// RUN: sed 's/"=f,f"/"=f"/' %s | not tile-opt 2>&1 | FileCheck %s --check-prefix=COUNT
// RUN: sed 's/"=f,f"/"=f,@"/' %s | not tile-opt 2>&1 | FileCheck %s --check-prefix=LETTER
// RUN: sed 's/"=f,f"/"=f,3"/' %s | not tile-opt 2>&1 | FileCheck %s --check-prefix=LETTER
// RUN: sed 's/1;/7;/' %s | not tile-opt 2>&1 | FileCheck %s --check-prefix=TEXT
// RUN: sed 's/__nv_saturatef/__nv_absent/' %s | not tile-compile - --arch=sm_90a --emit=asm 2>&1 \
// RUN:   | FileCheck %s --check-prefix=ABSENT

// CHECK: tanh.approx.f32
// CHECK: cvt.sat.f32.f32
// AMD: error: 'tile.asm' is not available on gfx942
// COUNT: error: 'tile.asm' op expects a result or more, and a constraint for each
// LETTER: error: 'tile.asm' op cannot take the constraint
// TEXT: error: 'tile.asm' op has a '$' that names no result or operand, before '7;'
// ABSENT: error: {{.*}}__nv_absent
tile.kernel @foreign(%x: !tile.array<?xf32>) {
  %c0 = arith.constant 0 : i64
  tile.grid () in () {
    %v = tile.load %x[span %c0] : !tile.array<?xf32> -> tensor<64xf32>
    %t = tile.asm pure "tanh.approx.f32 $0, $1;", "=f,f" (%v) : (tensor<64xf32>) -> tensor<64xf32>
    %s = tile.extern "__nv_saturatef" (%t) : (tensor<64xf32>) -> tensor<64xf32>
    tile.store %s, %x[span %c0] : tensor<64xf32>, !tile.array<?xf32>
  }
}
