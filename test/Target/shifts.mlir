// PTX reads 32 bits of a shift's count, so a 64-bit count needs its own test. The simulator cannot
// see that test go missing, since it runs the code before LLVM does.

// RUN: tile-opt %s --convert-simt-to-nvvm --tile-print-code -o /dev/null | FileCheck %s

module attributes {tile.target = "sm_80"} {

// CHECK-LABEL: .entry left(
// CHECK: setp.{{lt|gt}}.u64
// CHECK: selp.b64
func.func @left(%x: !llvm.ptr<1>, %value: i64, %count: i64) attributes {simt.threads = 32} {
  %0 = tile.shl %value, %count : i64
  simt.store %0, %x : i64, !llvm.ptr<1>
  return
}

// CHECK-LABEL: .entry right(
// CHECK: setp.{{lt|gt}}.u64
// CHECK: selp.b64
func.func @right(%x: !llvm.ptr<1>, %value: i64, %count: i64) attributes {simt.threads = 32} {
  %0 = tile.shr unsigned %value, %count : i64
  simt.store %0, %x : i64, !llvm.ptr<1>
  return
}

// CHECK-LABEL: .entry signed(
// CHECK: min.u64
func.func @signed(%x: !llvm.ptr<1>, %value: i64, %count: i64) attributes {simt.threads = 32} {
  %0 = tile.shr %value, %count : i64
  simt.store %0, %x : i64, !llvm.ptr<1>
  return
}

// CHECK-LABEL: .entry by_hand(
// CHECK: setp.{{lt|gt}}.u64
// CHECK: selp.b64
func.func @by_hand(%x: !llvm.ptr<1>, %value: i64, %count: i64) attributes {simt.threads = 32} {
  %c0 = arith.constant 0 : i64
  %c63 = arith.constant 63 : i64
  %beyond = arith.cmpi ugt, %count, %c63 : i64
  %0 = arith.shli %value, %count : i64
  %1 = arith.select %beyond, %c0, %0 : i64
  simt.store %1, %x : i64, !llvm.ptr<1>
  return
}

}
