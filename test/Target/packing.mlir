// RUN: tile-opt %s --convert-simt-to-nvvm --tile-print-code -o /dev/null | FileCheck %s

module attributes {tile.target = "sm_90a"} {

// Neighbours share each conversion, and the bytes are never taken apart.
// CHECK-LABEL: .entry quantize(
// CHECK-NOT: prmt
// CHECK: and.b32 {{.*}}, -65536;
// CHECK-NOT: prmt
// CHECK: cvt.rn.satfinite.e4m3x2.f32 [[PAIR:%rs[0-9]+]],
// CHECK-NOT: {{cvt|prmt}}
// CHECK: st.global.b16 {{.*}}, [[PAIR]];
func.func @quantize(%x: !llvm.ptr<1>, %word: i32) attributes {simt.threads = 32} {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %halves = llvm.bitcast %word : i32 to vector<2xbf16>
  %h0 = llvm.extractelement %halves[%c0 : i32] : vector<2xbf16>
  %h1 = llvm.extractelement %halves[%c1 : i32] : vector<2xbf16>
  %q0 = tile.cast %h0 : bf16 to f8E4M3FN
  %q1 = tile.cast %h1 : bf16 to f8E4M3FN
  %b0 = arith.bitcast %q0 : f8E4M3FN to i8
  %b1 = arith.bitcast %q1 : f8E4M3FN to i8
  %empty = llvm.mlir.poison : vector<2xi8>
  %one = llvm.insertelement %b0, %empty[%c0 : i32] : vector<2xi8>
  %both = llvm.insertelement %b1, %one[%c1 : i32] : vector<2xi8>
  %pair = llvm.bitcast %both : vector<2xi8> to i16
  simt.store %pair, %x : i16, !llvm.ptr<1>
  return
}

}
