// RUN: tile-opt %s --tile-set-target=arch=sm_90a --tile-cap-grid --tile-select-index-width --cse --verify-diagnostics | FileCheck %s
// RUN: tile-opt %s --tile-set-target=arch=gfx942 --tile-cap-grid --tile-select-index-width --cse --verify-diagnostics | FileCheck %s
// RUN: not tile-opt %s --tile-select-index-width=narrow-bits=64 2>&1 | FileCheck %s --check-prefix=BITS

// BITS: error: expected narrow-bits from 8 to 32, found 64

!vector = !tile.array<?xi32>
!matrix = !tile.array<?x?xi32>

// The guard on the array bounds the positions too, so they need none of their own.
// CHECK-LABEL: @dense
// CHECK-SAME: tile.offset_bits = 32
// CHECK-NEXT: %[[N:.*]] = tile.dim
// CHECK: %[[FITS:.*]] = arith.cmpi sle, %[[N]], %c2147483647_i64
// CHECK: tile.guard narrow %[[FITS]], "the extents of 'x', and the offsets of its elements, fit 32 bits"
// CHECK-NOT: small_values
// CHECK: %[[START:.*]] = arith.muli {{.*}} overflow<nsw, nuw> : i32
// CHECK: tile.iota : tensor<64xi32>
// CHECK: tile.store {{.*}}[span %[[START]] : i32] {tile.offset_bits = 32 : i64}
tile.kernel @dense(%x: !vector {tile.name = "x", tile.unit_stride = 0}) {
  %c64 = arith.constant 64 : i64
  %n = tile.dim %x, 0 : !vector
  %tiles = tile.cdiv %n, %c64 : i64
  tile.grid (%i) in (%tiles) {
    %start = arith.muli %i, %c64 : i64
    %positions = tile.iota : tensor<64xi64>
    %v = arith.trunci %positions : tensor<64xi64> to tensor<64xi32>
    tile.store %v, %x[span %start] : tensor<64xi32>, !vector
  }
}

// A scalar that leads to an index is guarded. One that is only stored is not.
// CHECK-LABEL: @scalars
// CHECK: math.absi
// CHECK-NOT: seed{{.*}} is at
// CHECK: tile.guard small_values %{{.*}}, "pitch is at most 2147483647"
// CHECK: tile.guard small_values %{{.*}}, "((n - 1) * pitch) is at most 2147483647"
// CHECK-NOT: seed{{.*}} is at
// CHECK: arith.muli {{.*}} overflow<nsw> : i32
// CHECK: arith.addi {{.*}} : i64
tile.kernel @scalars(%x: !tile.array<?xi64>, %pitch: i64 {tile.name = "pitch"},
                     %n: i64 {tile.name = "n"}, %seed: i64 {tile.name = "seed"}) {
  tile.grid (%i) in (%n) {
    %at = arith.muli %i, %pitch : i64
    %v = arith.addi %seed, %at : i64
    tile.store %v, %x[%at] : i64, !tile.array<?xi64>
  }
}

// A guard that the others imply is left out.
// CHECK-LABEL: @unrolled
// CHECK-NOT: n + pitch is
// CHECK: tile.guard small_values %{{.*}}, "n + 3 * pitch is at most 2147483648"
// CHECK-NOT: n + pitch is
// CHECK: tile.launch
tile.kernel @unrolled(%x: !vector, %pitch: i64 {tile.name = "pitch"}, %n: i64 {tile.name = "n"},
                      %v: i32) {
  %c3 = arith.constant 3 : i64
  tile.grid (%i) in (%n) {
    %near = arith.addi %i, %pitch : i64
    tile.store %v, %x[%near] : i32, !vector
    %rows = arith.muli %pitch, %c3 : i64
    %far = arith.addi %i, %rows : i64
    tile.store %v, %x[%far] : i32, !vector
  }
}

// CHECK-LABEL: @tiles_in_the_prologue
// CHECK: tile.launch
// CHECK: arith.muli {{.*}} : tensor<64xi32>
tile.kernel @tiles_in_the_prologue(%x: !vector, %pitch: i64, %n: i64) {
  %lanes = tile.iota : tensor<64xi64>
  %pitches = tile.splat %pitch : tensor<64xi64>
  %at = arith.muli %lanes, %pitches : tensor<64xi64>
  tile.grid (%i) in (%n) {
    %v = tile.load %x[%at : tensor<64xi64>] : !vector -> tensor<64xi32>
    tile.store %v, %x[span %i] : tensor<64xi32>, !vector
  }
}

// CHECK-LABEL: @loaded
// CHECK-NOT: small_values
// CHECK: %[[ID:.*]] = tile.load %arg0[%{{.*}} : i32]
// CHECK: %[[PAGE:.*]] = arith.muli {{.*}} : i64
// CHECK: tile.load %arg0[%[[PAGE]]] {tile.offset_bits = 32 : i64}
// CHECK: tile.load %arg0[%[[ID]] : i32]
tile.kernel @loaded(%x: !vector, %ids: !tile.array<?xi64>, %n: i64) {
  %c4096 = arith.constant 4096 : i64
  tile.grid (%i) in (%n) {
    %id = tile.load %x[%i] : !vector -> i32
    %wide = arith.extsi %id : i32 to i64
    // expected-remark @below {{this integer is 64-bit: it may be anywhere in [-8796093022208, 8796093018112]}}
    %page = arith.muli %wide, %c4096 : i64
    %a = tile.load %x[%page] : !vector -> i32
    %b = tile.load %x[%wide] : !vector -> i32
    %c = arith.addi %a, %b : i32
    // expected-remark @below {{this integer is 64-bit: it is read from an array of 64-bit integers}}
    %far = tile.load %ids[%i] : !tile.array<?xi64> -> i64
    tile.store %c, %x[%far] : i32, !vector
  }
}

// Only the low half of the total is stored, so it wraps at 32 bits, with no flags.
// CHECK-LABEL: @low_bits
// CHECK: scf.for {{.*}} -> (tensor<64xi32>) : i32
// CHECK: arith.muli %{{[^ ]*}}, %{{[^ ]*}} : tensor<64xi32>
// CHECK: tile.scan {{.*}}: i32, {{.*}}: i32)
// CHECK-NOT: i64>
tile.kernel @low_bits(%x: !matrix) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %ones = arith.constant dense<1> : tensor<64xi64>
  %rows = tile.dim %x, 0 : !matrix
  tile.grid (%i) in (%c1) {
    %product = scf.for %k = %c0 to %rows step %c1 iter_args(%p = %ones) -> (tensor<64xi64>) : i64 {
      %v = tile.load %x[%k, span %c0] : !matrix -> tensor<64xi32>
      %wide = arith.extsi %v : tensor<64xi32> to tensor<64xi64>
      %next = arith.muli %p, %wide overflow<nsw> : tensor<64xi64>
      scf.yield %next : tensor<64xi64>
    }
    %sums = tile.scan %product axis 0 (%a: i64, %b: i64) {
      %sum = arith.addi %a, %b : i64
      tile.yield %sum : i64
    } : tensor<64xi64>
    %low = arith.trunci %sums : tensor<64xi64> to tensor<64xi32>
    tile.store %low, %x[%c0, span %c0] : tensor<64xi32>, !matrix
  }
}

// CHECK-LABEL: @carried
// CHECK: scf.for {{.*}} -> (i32, i64) : i32
tile.kernel @carried(%x: !vector) {
  %c0 = arith.constant 0 : i64
  %c1 = arith.constant 1 : i64
  %n = tile.dim %x, 0 : !vector
  tile.grid (%i) in (%c1) {
    // expected-remark @below {{a value that this loop carries is 64-bit: nothing bounds it}}
    %r:2 = scf.for %k = %c0 to %n step %c1 iter_args(%count = %c0, %power = %c1) -> (i64, i64) : i64 {
      %v = tile.load %x[%power] : !vector -> i32
      tile.store %v, %x[%count] : i32, !vector
      %more = arith.addi %count, %c1 : i64
      %twice = arith.addi %power, %power : i64
      scf.yield %more, %twice : i64, i64
    }
  }
}

// CHECK-LABEL: @divisions
// CHECK: tile.guard small_values %{{.*}}, "batch is at least 1"
// CHECK: tile.divisor %{{.*}} bits 32
// CHECK: tile.launch
// CHECK: arith.mului_extended {{.*}} : tensor<64xi32>
// CHECK: arith.remui {{.*}} : tensor<64xi32>
// CHECK: arith.shrsi {{.*}} : tensor<64xi32>
// CHECK: tile.div {{.*}} : tensor<64xi32>
tile.kernel @divisions(%x: !vector, %batch: i64 {tile.name = "batch"}, %n: i64) {
  %c7 = arith.constant dense<7> : tensor<64xi64>
  %c8 = arith.constant dense<8> : tensor<64xi64>
  tile.grid (%i) in (%n) {
    %positions = tile.iota : tensor<64xi64>
    %all = tile.splat %batch : tensor<64xi64>
    %tables = tile.div %positions, %all : tensor<64xi64>
    %days = tile.mod %tables, %c7 : tensor<64xi64>
    %v = tile.load %x[%days : tensor<64xi64>] : !vector -> tensor<64xi32>
    %wide = arith.extsi %v : tensor<64xi32> to tensor<64xi64>
    %eighths = tile.div %wide, %c8 : tensor<64xi64>
    %signed = tile.div %eighths, %c7 : tensor<64xi64>
    tile.store %v, %x[%signed : tensor<64xi64>] : tensor<64xi32>, !vector
  }
}

// Every array that an access may reach is guarded.
// CHECK-LABEL: @picked
// CHECK: tile.guard narrow %{{.*}}, "the extents of 'a',
// CHECK: tile.guard narrow %{{.*}}, "the extents of 'b',
// CHECK-NOT: tile.guard narrow
// CHECK: tile.store {{.*}} {tile.offset_bits = 32 : i64}
tile.kernel @picked(%a: !matrix {tile.name = "a"}, %b: !matrix {tile.name = "b"}, %unused: !matrix,
                    %n: i64, %v: i32) {
  tile.grid (%i) in (%n) {
    %either = tile.pick %i of %a, %b : !matrix
    %row = tile.view %either[%i] : !matrix -> !vector
    tile.store %v, %row[%i] : i32, !vector
  }
}

// Positions stay narrow when offsets cannot, and buffers always do.
// CHECK-LABEL: @wide_offsets
// CHECK-NOT: tile.offset_bits
// CHECK-NOT: tile.guard narrow
// CHECK: tile.load %{{.*}}[%{{.*}} : i32] :
// CHECK: tile.store {{.*}} {tile.offset_bits = 32 : i64}
tile.kernel @wide_offsets(%x: !vector {tile.name = "x"}, %n: i64) attributes {tile.wide_offsets} {
  tile.grid (%i) in (%n) {
    %buffer = tile.shared : !tile.array<8xi32, shared>
    // expected-remark @below {{offsets into 'x' are 64-bit: one of the kernel's arrays may be too large}}
    %v = tile.load %x[%i] : !vector -> i32
    tile.store %v, %buffer[%i] : i32, !tile.array<8xi32, shared>
  }
}

// Offsets stay narrow when values cannot, and so do the values that need no guard.
// CHECK-LABEL: @wide_values
// CHECK-SAME: tile.offset_bits = 32
// CHECK-NOT: small_values
// CHECK: tile.load %{{.*}}[%{{.*}} : i32]
// CHECK: arith.addi {{.*}} : i64
// expected-remark @below {{'shift' is 64-bit: it may be too large in this variant}}
tile.kernel @wide_values(%x: !vector, %shift: i64 {tile.name = "shift"}, %n: i64)
    attributes {tile.wide_values} {
  tile.grid (%i) in (%n) {
    %v = tile.load %x[%i] : !vector -> i32
    %at = arith.addi %i, %shift : i64
    tile.store %v, %x[%at] : i32, !vector
  }
}

// CHECK-LABEL: @switched_off
// CHECK-NOT: tile.offset_bits
// CHECK-NOT: arith.trunci
// CHECK: tile.store
// expected-remark @below {{integers and offsets are 64-bit, as index_bits asks}}
tile.kernel @switched_off(%x: !vector, %n: i64, %v: i32) attributes {index_bits = 64} {
  tile.grid (%i) in (%n) {
    tile.store %v, %x[%i] : i32, !vector
  }
}

// CHECK-LABEL: @written_narrow
tile.kernel @written_narrow(%x: !vector, %n: i64) {
  %c3 = arith.constant 3 : i32
  %c4096 = arith.constant 4096 : i32
  tile.grid (%i) in (%n) {
    %id = tile.load %x[%i] : !vector -> i32
    // expected-warning @below {{this 32-bit arithmetic may wrap, and an index depends on it}}
    %page = arith.muli %id, %c4096 : i32
    %at = arith.extsi %page : i32 to i64
    // Neither of these is reported: one is only stored, and the other cannot wrap.
    %square = arith.muli %id, %id : i32
    %low = arith.andi %id, %c3 : i32
    %small = arith.muli %low, %c4096 : i32
    tile.store %square, %x[%at] : i32, !vector
    tile.store %square, %x[%small : i32] : i32, !vector
  }
}
