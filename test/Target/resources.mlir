// What ptxas says reaches the caller, so a test that finds no spill and no note means something.

// RUN: tile-opt %s --convert-simt-to-nvvm --tile-print-code -o /dev/null | FileCheck %s

module attributes {tile.target = "sm_90a"} {

// CHECK-DAG: kernel stack: {{[1-9][0-9]*}} registers, 0 bytes spilled, 400 of stack
func.func @stack(%x: !llvm.ptr<1>, %i: i32) attributes {simt.threads = 32} {
  %size = arith.constant 100 : i32
  %array = llvm.alloca %size x i32 : (i32) -> !llvm.ptr
  %element = llvm.getelementptr %array[%i] : (!llvm.ptr, i32) -> !llvm.ptr, i32
  simt.store %i, %element : i32, !llvm.ptr
  %first = simt.load %array from !llvm.ptr -> i32
  simt.store %first, %x : i32, !llvm.ptr<1>
  return
}

// CHECK-DAG: note: ptxas {{.*}}(C75{{[0-9]+}}){{.*}}'impatient'
func.func @impatient(%x: !llvm.ptr<1>, %d: i64, %i: i32) attributes {simt.threads = 128} {
  %true = arith.constant true
  simt.group_mma_fence
  %0:4 = simt.group_mma [64, 8, 32] s8(%d) s8(%d) (%i, %i, %i, %i) if %true
      : (i64), (i32, i32, i32, i32) -> i32, i32, i32, i32
  simt.group_mma_commit
  simt.store %0#0, %x : i32, !llvm.ptr<1>
  simt.group_mma_wait 0 () : () -> ()
  return
}

}
