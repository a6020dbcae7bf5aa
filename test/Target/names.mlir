// Any text is a kernel's name, and any path its source's.

// RUN: tile-opt %s --tile-set-target=arch=sm_80 --convert-simt-to-nvvm --tile-print-code -o /dev/null | FileCheck %s
// RUN: tile-opt %s --tile-set-target=arch=gfx942 --convert-simt-to-rocdl --tile-print-code -o /dev/null | FileCheck %s

// CHECK-DAG: kernel gr$C3$B6$C3$9Fe$20$221$22$3B:
func.func @"größe \"1\";"() attributes {simt.threads = 64} {
  return loc("/größe \"1\";\n\\/k.py":3:1)
} loc("/größe \"1\";\n\\/k.py":2:1)

// CHECK-DAG: kernel $32d$2Ecopy:
func.func @"2d.copy"() attributes {simt.threads = 64} { return }

// CHECK-DAG: kernel $32d$242Ecopy:
func.func @"2d$2Ecopy"() attributes {simt.threads = 64} { return }

// CHECK-DAG: kernel $5F_nv_sinf:
func.func @__nv_sinf(%x: !llvm.ptr<1>, %f: f32) attributes {simt.threads = 64} {
  %0 = math.sin %f : f32
  %1 = arith.bitcast %0 : f32 to i32
  simt.store %1, %x : i32, !llvm.ptr<1>
  return
}

// Words that mean something to an assembler.
// CHECK-DAG: kernel $57ARP_SZ:
func.func @WARP_SZ() attributes {simt.threads = 64} { return }
// CHECK-DAG: kernel add:
func.func @add() attributes {simt.threads = 64} { return }
// CHECK-DAG: kernel max:
func.func @max() attributes {simt.threads = 64} { return }
// CHECK-DAG: kernel v0:
func.func @v0() attributes {simt.threads = 64} { return }
// CHECK-DAG: kernel true:
func.func @"true"() attributes {simt.threads = 64} { return }
// CHECK-DAG: kernel _private:
func.func @_private() attributes {simt.threads = 64} { return }
