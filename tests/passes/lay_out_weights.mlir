func.func @main(%x: tensor<1x64x6xi8>, %w: tensor<1x6x16xi8>) -> tensor<1x64x16xi32> {
  %a = "tosa.const"() <{values = dense<-128> : tensor<1xi8>}> : () -> tensor<1xi8>
  %b = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %y = tosa.matmul %x, %w, %a, %b : (tensor<1x64x6xi8>, tensor<1x6x16xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<1x64x16xi32>
  return %y : tensor<1x64x16xi32>
}

// Before, for znver4:
//   t0: i8[384] = input 0
//   t1: i8[96] = input 1
//   t2: i32[1024] = contraction t0 less -128 by t1 [6:16, 16:1], 1x1x64x6 * 1x1 -> 1x1x64x16, as 4 of u8 * i8
//   outputs t2
// After:
//   t0: i8[384] = input 0
//   t1: i8[96] = input 1
//   t2: i8[32] in 0..=0 = constant 0
//   t3: i8[128] = assemble t2 at [32:1] + 96; t1 at [96:1]
//   t4: i8[128] = view t3 [2:64, 16:1, 4:16]
//   t5: i32[1024] = contraction t0 less -128 by t4 in panels of 16, 1x1x64x6 * 1x1 -> 1x1x64x16, as 4 of u8 * i8
//   outputs t5
