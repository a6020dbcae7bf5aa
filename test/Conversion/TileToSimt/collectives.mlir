// RUN: tile-opt %s --split-input-file --verify-diagnostics --tile-set-target --tile-cap-grid \
// RUN:   --tile-expand-coordinates --tile-allocate-shared --tile-build-plan --convert-tile-to-simt \
// RUN:   | FileCheck %s

// A product's epilogue: 64 KiB go in two rounds, as whole matrices in and 16 bytes out.
!accumulator = tensor<128x256xbf16, #tile.layout<
    register = [2 by (0, 1), 2 by (8, 0), 32 by (0, 8)], lane = [4 by (0, 2), 8 by (1, 0)],
    warp = [8 by (16, 0)]>>
!rows = tensor<128x256xbf16, #tile.layout<
    register = [8 by (0, 1), 16 by (8, 0)], lane = [32 by (0, 8)], warp = [8 by (1, 0)]>>

// CHECK-LABEL: func @epilogue
// CHECK-SAME:    simt.shared_bytes = 32768
// CHECK-COUNT-8: simt.store_matrix %{{[^,]*}}, %{{[^,]*}}, %{{[^,]*}}, %{{[^,]*}}, %
// CHECK-NEXT:    simt.barrier
// CHECK-COUNT-8: simt.load {{.*}} -> vector<4xi32>
// CHECK:         simt.barrier
// CHECK-COUNT-8: simt.store_matrix
// CHECK-NEXT:    simt.barrier
// CHECK-COUNT-8: simt.load {{.*}} -> vector<4xi32>
// CHECK-NOT:     simt.{{load|barrier}}
tile.kernel @epilogue(%f: bf16) attributes {num_warps = 8} {
  tile.grid () in () {
    %acc = tile.splat %f : !accumulator
    // expected-remark @below {{a tile changes layout through 32768 bytes of shared memory, in 2 rounds}}
    %rows = tile.convert_layout %acc : !accumulator -> !rows
  }
}

// -----

// Two register bits trade places with lane bits, for one shuffle of each packed word.
!from = tensor<256xf16, #tile.layout<register = [8 by (1)], lane = [32 by (8)]>>
!to = tensor<256xf16, #tile.layout<register = [2 by (1), 4 by (8)], lane = [4 by (2), 8 by (32)]>>

// CHECK-LABEL: func @within_a_warp
// CHECK-SAME:    simt.shared_bytes = 0
// CHECK-COUNT-4: simt.shuffle index
// CHECK-NOT:     simt.shuffle
tile.kernel @within_a_warp(%f: f16) attributes {num_warps = 1} {
  tile.grid () in () {
    %v = tile.splat %f : !from
    // expected-remark @below {{a tile changes layout by shuffles}}
    %w = tile.convert_layout %v : !from -> !to
  }
}

// -----

!from = tensor<64xf32, #tile.layout<lane = [32 by (1)], cta = [2 by (32)]>>
!to = tensor<64xf32, #tile.layout<lane = [32 by (2)], cta = [2 by (1)]>>

// CHECK-LABEL: func @across_ctas
// CHECK:         simt.peer_address
tile.kernel @across_ctas(%f: f32) attributes {num_warps = 1, num_ctas = 2} {
  tile.grid () in () {
    %v = tile.splat %f : !from
    // expected-remark @below {{a tile changes layout across CTAs, through 128 bytes of each}}
    %w = tile.convert_layout %v : !from -> !to
  }
}

// -----

!row = tensor<1024xf32, #tile.layout<register = [4 by (1), 2 by (512)], lane = [32 by (4)],
                                     warp = [4 by (128)]>>

// A combiner that commutes folds all registers first.
// CHECK-LABEL: func @commutes
// CHECK-COUNT-5: simt.shuffle xor
// CHECK-NOT:     simt.shuffle
// CHECK:         simt.barrier
// CHECK-NOT:     simt.{{shuffle|barrier}}
tile.kernel @commutes(%f: f32) attributes {num_warps = 4} {
  tile.grid () in () {
    %v = tile.splat %f : !row
    %norm = tile.reduce %v axis 0 (%a: f32, %b: f32) {
      %left = math.absf %a : f32
      %right = math.absf %b : f32
      %sum = arith.addf %left, %right : f32
      tile.yield %sum : f32
    } : !row -> f32
  }
}

// CHECK-LABEL: func @keeps_its_order
// CHECK-COUNT-10: simt.shuffle xor
// CHECK:          simt.barrier
tile.kernel @keeps_its_order(%f: f32) attributes {num_warps = 4} {
  tile.grid () in () {
    %v = tile.splat %f : !row
    %last = tile.reduce %v axis 0 (%a: f32, %b: f32) {
      tile.yield %b : f32
    } : !row -> f32
  }
}
