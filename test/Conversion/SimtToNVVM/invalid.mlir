// RUN: tile-opt %s --convert-simt-to-nvvm --split-input-file --verify-diagnostics

// expected-error @below {{the module names no chip; run --tile-set-target first}}
module {}

// -----

// expected-error @below {{gfx942 needs --convert-simt-to-rocdl}}
module attributes {tile.target = "gfx942"} {}

// -----

module attributes {tile.target = "sm_80"} {
  // expected-error @below {{the kernel works on tiles; run --convert-tile-to-simt first}}
  tile.kernel @k(%n: i64) {
    tile.grid (%i) in (%n) {
    }
  }
}

// -----

module attributes {tile.target = "sm_80"} {
  // expected-error @below {{a kernel needs a body, and returns nothing}}
  func.func private @k()
}

// -----

module attributes {tile.target = "sm_80"} {
  // expected-error @below {{the kernel needs 'simt.threads' to be between 1 and 1024}}
  func.func @k() {
    return
  }
}

// -----

module attributes {tile.target = "sm_80"} {
  // expected-error @below {{the kernel needs 'simt.cluster' to be between 1 and 1}}
  func.func @k() attributes {simt.threads = 32, simt.cluster = 2} {
    return
  }
}

// -----

module attributes {tile.target = "sm_80"} {
  // expected-error @below {{the kernel needs 'simt.shared_bytes' to be between 0 and 166912}}
  func.func @k() attributes {simt.threads = 32, simt.shared_bytes = 200000} {
    return
  }
}

// -----

module attributes {tile.target = "sm_80"} {
  func.func @k() attributes {simt.threads = 64} {
    // expected-error @below {{'simt.cluster_wait' is not available on sm_80}}
    simt.cluster_wait
    return
  }
}

// -----

module attributes {tile.target = "sm_80"} {
  func.func @k(%p: !llvm.ptr<3>, %i: i32) attributes {simt.threads = 64} {
    // expected-error @below {{'simt.peer_address' is not available on sm_80}}
    %0 = simt.peer_address %p, %i
    return
  }
}

// -----

module attributes {tile.target = "sm_80"} {
  func.func @k(%p: !llvm.ptr<3>, %i: i32) attributes {simt.threads = 64} {
    // expected-error @below {{'simt.mbarrier_wait' is not available on sm_80}}
    simt.mbarrier_wait %p, %i
    return
  }
}

// -----

module attributes {tile.target = "sm_80"} {
  func.func @k(%p: !llvm.ptr<3>, %i: i32) attributes {simt.threads = 64} {
    // expected-error @below {{'simt.store_matrix' is not available on sm_80}}
    simt.store_matrix %p, %i
    return
  }
}

// -----

module attributes {tile.target = "sm_80"} {
  func.func @k() attributes {simt.threads = 64} {
    // expected-error @below {{'simt.group_mma_fence' is not available on sm_80}}
    simt.group_mma_fence
    return
  }
}

// -----

module attributes {tile.target = "sm_80"} {
  func.func @k(%v: vector<2xf32>) attributes {simt.threads = 64} {
    // expected-error @below {{'math.exp' has no lowering for 'vector<2xf32>'}}
    %0 = math.exp %v : vector<2xf32>
    return
  }
}

// -----

module attributes {tile.target = "sm_80"} {
  func.func @k(%f: f32) attributes {simt.threads = 64} {
    // expected-error @below {{'arith.truncf' can only round to nearest even}}
    %0 = arith.truncf %f downward : f32 to f16
    return
  }
}

// -----

module attributes {tile.target = "sm_80"} {
  func.func @k(%h: f16) attributes {simt.threads = 64} {
    // expected-error @below {{failed to legalize operation 'arith.scaling_extf'}}
    %0 = arith.scaling_extf %h, %h : f16, f16 to f32
    return
  }
}

// -----

module attributes {tile.target = "sm_80"} {
  func.func @k(%p: !llvm.ptr<3>, %i: i32) attributes {simt.threads = 64} {
    // expected-error @below {{'simt.load' cannot have this ordering on this word}}
    %0 = simt.load release %p from !llvm.ptr<3> -> i32
    return
  }
}

// -----

module attributes {tile.target = "sm_80"} {
  func.func @k(%p: !llvm.ptr<1>, %v: vector<4xi32>) attributes {simt.threads = 64} {
    // expected-error @below {{'simt.store' cannot have this ordering on this word}}
    simt.store release %v, %p : vector<4xi32>, !llvm.ptr<1>
    return
  }
}

// -----

module attributes {tile.target = "sm_80"} {
  func.func @k(%p: !llvm.ptr<1>, %h: f16) attributes {simt.threads = 64} {
    // expected-error @below {{'simt.atomic' can only add 16-bit floats}}
    %0 = simt.atomic max %p, %h : !llvm.ptr<1>, f16
    return
  }
}

// -----

module attributes {tile.target = "sm_80"} {
  func.func @k() attributes {simt.threads = 64} {
    // expected-error @below {{'simt.barrier' joins whole warps of the CTA}}
    simt.barrier 48
    return
  }
}

// -----

module attributes {tile.target = "sm_80"} {
  func.func @k(%p: !llvm.ptr<3>, %i: i32) attributes {simt.threads = 64} {
    // expected-error @below {{'simt.load_matrix' moves 1, 2 or 4 matrices}}
    %0:3 = simt.load_matrix %p : i32, i32, i32
    return
  }
}

// -----

module attributes {tile.target = "sm_90a"} {
  func.func @k(%p: !llvm.ptr<7>) attributes {simt.threads = 64} {
    // expected-error @below {{'simt.mbarrier_arrive' cannot expect bytes at a peer's barrier}}
    simt.mbarrier_arrive %p expect 16 : !llvm.ptr<7>
    return
  }
}

// -----

module attributes {tile.target = "sm_90a"} {
  func.func @k(%p: !llvm.ptr<3>, %i: i32) attributes {simt.threads = 64} {
    // expected-error @below {{'simt.matrix_descriptor' swizzles 0, 32, 64 or 128 bytes}}
    %0 = simt.matrix_descriptor %p leading 0 stride 0 swizzle 16
    return
  }
}

// -----

module attributes {tile.target = "sm_90a"} {
  func.func @k(%p: !llvm.ptr<3>, %i: i32) attributes {simt.threads = 64} {
    // expected-error @below {{'simt.group_mma_wait' returns the types that it takes}}
    %0 = simt.group_mma_wait 0 (%i) : (i32) -> f32
    return
  }
}

// -----

module attributes {tile.target = "sm_80"} {
  func.func @k(%p: !llvm.ptr<3>, %i: i32) attributes {simt.threads = 64} {
    // expected-error @below {{'simt.mma' of shape [16, 8, 32] on e4m3 and e5m2 is not available on sm_80}}
    %0 = simt.mma [16, 8, 32] e4m3(%i) e5m2(%i) (%i) : (i32, i32, i32) -> i32
    return
  }
}

// -----

module attributes {tile.target = "sm_80"} {
  func.func @k(%d: f64) attributes {simt.threads = 64} {
    // expected-error @below {{'simt.mma' needs 2 of 'f64' as 'acc'}}
    %0 = simt.mma [8, 8, 4] f64(%d) f64(%d) (%d) : (f64, f64, f64) -> f64
    return
  }
}

// -----

module attributes {tile.target = "sm_80"} {
  func.func @k(%i: i32, %d: f64) attributes {simt.threads = 64} {
    // expected-error @below {{'simt.mma' needs 1 of 'f64' as 'a'}}
    %0:2 = simt.mma [8, 8, 4] f64(%i) f64(%d) (%d, %d) : (i32, f64, f64, f64) -> (f64, f64)
    return
  }
}

// -----

module attributes {tile.target = "sm_90a"} {
  func.func @k(%s: !llvm.ptr<3>, %g: !llvm.ptr<1>, %i: i32) attributes {simt.threads = 64} {
    // expected-error @below {{'simt.buffer_load' is not available on sm_90a}}
    %0 = simt.buffer_load %g[%i] : i32
    return
  }
}

// -----

module attributes {tile.target = "sm_90a"} {
  func.func @k(%s: !llvm.ptr<3>) attributes {simt.threads = 128} {
    // expected-error @below {{'simt.tensor_commit' is not available on sm_90a}}
    simt.tensor_commit %s
    return
  }
}

// -----

module attributes {tile.target = "sm_120"} {
  func.func @k(%i: i32, %f: f32) attributes {simt.threads = 32} {
    // expected-error @below {{'simt.scaled_mma' is not available on sm_120}}
    %0:4 = simt.scaled_mma e4m3(%i, %i, %i, %i) e4m3(%i, %i) (%f, %f, %f, %f) e8m0(%i, %i) from 0
        : f32, f32, f32, f32
    return
  }
}
