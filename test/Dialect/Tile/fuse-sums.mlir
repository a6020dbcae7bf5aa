// RUN: tile-opt %s --tile-fuse-sums | FileCheck %s

!halves = !tile.array<?x?xf16>
!sums = !tile.array<?x?xf32>
!operand = tensor<32x32xf16>
!sum = tensor<32x32xf32>

// CHECK-LABEL: @carried
// CHECK:      scf.for {{.*}} iter_args(%[[ACC:.*]] = {{.*}})
// CHECK:        %[[FIRST:.*]] = tile.dot {{.*}}, %[[ACC]] :
// CHECK-NEXT:   %[[SECOND:.*]] = tile.dot {{.*}}, %[[FIRST]] :
// CHECK-NEXT:   scf.yield %[[SECOND]]
tile.kernel @carried(%x: !halves, %y: !sums, %end: i64) {
  tile.grid () in () {
    %c0 = arith.constant 0 : i64
    %c32 = arith.constant 32 : i64
    %zeros = arith.constant dense<0.0> : !sum
    %sums = scf.for %k = %c0 to %end step %c32 iter_args(%acc = %zeros) -> !sum : i64 {
      %a = tile.load %x[span %c0, span %k] : !halves -> !operand
      %first = tile.dot %a, %a, %zeros : !operand, !operand -> !sum
      %second = tile.dot %a, %a, %zeros : !operand, !operand -> !sum
      %both = arith.addf %first, %second : !sum
      %next = arith.addf %acc, %both : !sum
      scf.yield %next : !sum
    }
    tile.store %sums, %y[span %c0, span %c0] : !sum, !sums
  }
}

// CHECK-LABEL: @subtracted
// CHECK:      %[[START:.*]] = arith.subf
// CHECK:      %[[LOOP:.*]] = scf.for {{.*}} iter_args(%[[ACC:.*]] = %[[START]])
// CHECK:        %[[NEXT:.*]] = tile.dot {{.*}}, %[[ACC]] :
// CHECK-NEXT:   scf.yield %[[NEXT]]
// CHECK:      %[[END:.*]] = arith.subf %{{.*}}, %[[LOOP]]
// CHECK:      tile.store %[[END]]
tile.kernel @subtracted(%x: !halves, %y: !sums, %end: i64) {
  tile.grid () in () {
    %c0 = arith.constant 0 : i64
    %c32 = arith.constant 32 : i64
    %zeros = arith.constant dense<0.0> : !sum
    %start = tile.load %y[span %c0, span %c0] : !sums -> !sum
    %sums = scf.for %k = %c0 to %end step %c32 iter_args(%acc = %start) -> !sum : i64 {
      %a = tile.load %x[span %c0, span %k] : !halves -> !operand
      %product = tile.dot %a, %a, %zeros : !operand, !operand -> !sum
      %next = arith.subf %acc, %product : !sum
      scf.yield %next : !sum
    }
    tile.store %sums, %y[span %c0, span %c0] : !sum, !sums
  }
}

// CHECK-LABEL: @bias
// CHECK: arith.addf
tile.kernel @bias(%x: !halves, %y: !sums) {
  tile.grid () in () {
    %c0 = arith.constant 0 : i64
    %zeros = arith.constant dense<0.0> : !sum
    %a = tile.load %x[span %c0, span %c0] : !halves -> !operand
    %bias = tile.load %y[span %c0, span %c0] : !sums -> !sum
    %product = tile.dot %a, %a, %zeros : !operand, !operand -> !sum
    %sum = arith.addf %product, %bias : !sum
    tile.store %sum, %y[span %c0, span %c0] : !sum, !sums
  }
}

// CHECK-LABEL: @without_fma
// CHECK-NOT: arith.addi
// CHECK:     arith.addf
tile.kernel @without_fma(%x: !tile.array<?x?xi8>, %y: !halves, %z: !sums) attributes {fma = false} {
  tile.grid () in () {
    %c0 = arith.constant 0 : i64
    %none = arith.constant dense<0> : tensor<32x32xi32>
    %a = tile.load %x[span %c0, span %c0] : !tile.array<?x?xi8> -> tensor<32x32xi8>
    %exact = tile.dot %a, %a, %none : tensor<32x32xi8>, tensor<32x32xi8> -> tensor<32x32xi32>
    %again = tile.dot %a, %a, %none : tensor<32x32xi8>, tensor<32x32xi8> -> tensor<32x32xi32>
    %count = arith.addi %exact, %again : tensor<32x32xi32>
    %start = arith.sitofp %count : tensor<32x32xi32> to !sum
    %zeros = arith.constant dense<0.0> : !sum
    %b = tile.load %y[span %c0, span %c0] : !halves -> !operand
    %first = tile.dot %b, %b, %start : !operand, !operand -> !sum
    %second = tile.dot %b, %b, %zeros : !operand, !operand -> !sum
    %sum = arith.addf %first, %second : !sum
    tile.store %sum, %z[span %c0, span %c0] : !sum, !sums
  }
}
