// RUN: tile-opt %s --split-input-file --verify-diagnostics

func.func @copy_to_a_plain_buffer(%x: !tile.array<?xf16>, %b: !tile.array<1x8x8xf16, shared>,
                                  %i: i32) {
  // expected-error @below {{expects a buffer with a slot axis and a layout}}
  tile.copy %x[span %i : i32] as tensor<64xf16> to %b[%i] {columns = array<i32: 1, 2, 4, 8, 16, 32>}
      : !tile.array<?xf16>, !tile.array<1x8x8xf16, shared>
  return
}

// -----

!buffer = !tile.array<1x8x8xf16, shared, #tile.layout<offset = [8 by (0, 1), 8 by (1, 0)]>>

func.func @copy_two_elements_to_one_place(%x: !tile.array<?xf16>, %b: !buffer, %i: i32) {
  // expected-error @below {{expects its tile to map one to one onto a slot of the buffer}}
  tile.copy %x[span %i : i32] as tensor<64xf16> to %b[%i] {columns = array<i32: 1, 1, 4, 8, 16, 32>}
      : !tile.array<?xf16>, !buffer
  return
}

// -----

#rows = #tile.layout<offset = [8 by (0, 1), 8 by (1, 0)]>
!buffer = !tile.array<1x8x8xf16, shared, #rows>

func.func @slice_without_a_slot(%b: !buffer, %i: i32) {
  // expected-error @below {{expects a buffer with a layout, and an origin on each of its axes}}
  %s = tile.slice %b[%i, %i : i32, i32] : !buffer -> !tile.slice<tensor<8x8xf16> of #rows>
  return
}

// -----

#rows = #tile.layout<offset = [8 by (0, 1), 8 by (1, 0)]>
!buffer = !tile.array<1x8x8xf16, shared, #rows>

func.func @slice_of_another_layout(%b: !buffer, %i: i32) {
  // expected-error @below {{expects its result to have the buffer's layout}}
  %s = tile.slice %b[%i, %i, %i : i32, i32, i32] transposed
      : !buffer -> !tile.slice<tensor<8x8xf16> of #rows>
  return
}
