// RUN: tile-opt %s --split-input-file --tile-build-plan --verify-diagnostics

// expected-error @below {{the kernel has no 'tile.launch'; run --tile-cap-grid first}}
tile.kernel @early(%n: i64) {
  tile.grid (%i) in (%n) {
  }
}

// -----

tile.kernel @grid_from_a_tile() {
  // expected-error @below {{the grid or a requirement depends on this 'tile.iota', which the launcher cannot evaluate}}
  %positions = tile.iota : tensor<1xi64>
  %n = tile.reshape %positions : tensor<1xi64> -> i64
  tile.launch %n for %n {
  ^bb0(%cluster: i64):
  }
}

// -----

// expected-error @below {{must end with a 'tile.dispatch'}}
tile.plan @unfinished() {
  llvm.unreachable
}
