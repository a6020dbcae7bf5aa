// RUN: tile-opt %s --split-input-file --tile-set-target=arch=gfx942 --tile-allocate-shared \
// RUN:   --verify-diagnostics | FileCheck %s

!buffer = !tile.array<1000xf32, shared>

// CHECK-LABEL: @one_after_another
// CHECK-SAME: tile.shared_bytes = 4000
tile.kernel @one_after_another(%i: i64, %v: f32) {
  tile.grid () in () {
    // CHECK-COUNT-2: tile.shared {tile.shared_offset = 0
    %a = tile.shared : !buffer
    %b = tile.shared : !buffer
    tile.store %v, %a[%i] : f32, !buffer
    %w = tile.load %a[%i] : !buffer -> f32
    tile.store %w, %b[%i] : f32, !buffer
  }
}

// CHECK-LABEL: @live_round_a_loop
// CHECK-SAME: tile.shared_bytes = 8000
tile.kernel @live_round_a_loop(%n: i64, %v: f32) {
  tile.grid () in () {
    // CHECK: tile.shared {tile.shared_offset = 0
    // CHECK: tile.shared {tile.shared_offset = 4000
    %a = tile.shared : !buffer
    %b = tile.shared : !buffer
    scf.for %i = %n to %n step %n : i64 {
      tile.store %v, %a[%i] : f32, !buffer
      %w = tile.load %a[%i] : !buffer -> f32
      tile.store %w, %b[%i] : f32, !buffer
    }
  }
}

// CHECK-LABEL: @live_through_a_view
// CHECK-SAME: tile.shared_bytes = 8000
tile.kernel @live_through_a_view(%i: i64, %v: f32) {
  tile.grid () in () {
    %a = tile.shared : !buffer
    %b = tile.shared : !buffer
    %part = tile.view %a[%i to %i] : !buffer -> !tile.array<?xf32, shared>
    tile.store %v, %a[%i] : f32, !buffer
    tile.store %v, %b[%i] : f32, !buffer
    %w = tile.load %part[%i] : !tile.array<?xf32, shared> -> f32
  }
}

// -----

tile.kernel @too_much(%i: i64, %v: i8) {
  tile.grid () in () {
    %a = tile.shared : !tile.array<16xi8, shared>
    // expected-error @below {{the kernel needs 65552 bytes of shared memory, 65536 of them here, but gfx942 has 65536}}
    %b = tile.shared : !tile.array<65536xi8, shared>
    tile.store %v, %a[%i] : i8, !tile.array<16xi8, shared>
    tile.store %v, %b[%i] : i8, !tile.array<65536xi8, shared>
    %w = tile.load %a[%i] : !tile.array<16xi8, shared> -> i8
  }
}

// -----

!buffer = !tile.array<8xf32, shared>

tile.kernel @carried(%n: i64) {
  tile.grid () in () {
    %first = tile.shared : !buffer
    %last = scf.for %i = %n to %n step %n iter_args(%previous = %first) -> !buffer : i64 {
      // expected-error @below {{a shared buffer cannot outlive the iteration that makes it}}
      %next = tile.shared : !buffer
      %kept = tile.load %previous[%i] : !buffer -> f32
      scf.yield %next : !buffer
    }
  }
}
