func.func @main(%x: tensor<1x4x6xi8>) -> tensor<1x4x16xi32> {
  %w = "tosa.const"() <{values = dense<2> : tensor<1x6x16xi8>}> : () -> tensor<1x6x16xi8>
  %a = "tosa.const"() <{values = dense<-3> : tensor<1xi8>}> : () -> tensor<1xi8>
  %b = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %y = tosa.matmul %x, %w, %a, %b : (tensor<1x4x6xi8>, tensor<1x6x16xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<1x4x16xi32>
  return %y : tensor<1x4x16xi32>
}

// Before, for znver4:
//   t0: i8[24] = input 0
//   t1: i8[96] = constant 2
//   t2: i32[64] = contraction t0 less -3 by t1 [6:16, 16:1], 1x1x4x6 * 1x1 -> 1x1x4x16
//   outputs t2
// After:
//   t0: i8[24] = input 0
//   t1: i8[96] = constant 2
//   t2: i32[64] = contraction t0 less -3 by t1 [6:16, 16:1], 1x1x4x6 * 1x1 -> 1x1x4x16, as 4 of u8 * i8
//   outputs t2
