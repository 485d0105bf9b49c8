func.func @main(%x: tensor<2x3x4xi8>, %of_x: tensor<2x3x1xf32>) -> tensor<1x3x2xf32> {
  %w = "tosa.const"() <{values = dense<"0x000102030405060708090A0B0C0D0E0F"> : tensor<2x4x2xi8>}> : () -> tensor<2x4x2xi8>
  %of_w = "tosa.const"() <{values = dense<[[[0.5, 2.0]], [[3.0, 4.0]]]> : tensor<2x1x2xf32>}> : () -> tensor<2x1x2xf32>
  %z = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %p = tosa.matmul %x, %w, %z, %z : (tensor<2x3x4xi8>, tensor<2x4x2xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<2x3x2xi32>
  %f = tosa.cast %p : (tensor<2x3x2xi32>) -> tensor<2x3x2xf32>
  %a = tosa.mul %f, %of_x, %z : (tensor<2x3x2xf32>, tensor<2x3x1xf32>, tensor<1xi8>) -> tensor<2x3x2xf32>
  %b = tosa.mul %a, %of_w, %z : (tensor<2x3x2xf32>, tensor<2x1x2xf32>, tensor<1xi8>) -> tensor<2x3x2xf32>
  %y = tosa.reduce_sum %b {axis = 0 : i32} : (tensor<2x3x2xf32>) -> tensor<1x3x2xf32>
  return %y : tensor<1x3x2xf32>
}

// Before, for znver4:
//   t0: i8[24] = input 0
//   t1: f32[6] = input 1
//   t2: i8[16] = constant
//   t3: i32[12] = contraction t0 by t2 [2:8, 4:2, 2:1], 2x1x3x4 * 1x1 -> 2x1x3x2
//   t4: f32[12] = cast(i32 to f32) t3
//   t5: f32[12] = view t1 [6:1, 2:0]
//   t6: f32[12] = mul t4, t5
//   t7: f32[4] = constant 0.5, 2.0, 3.0, 4.0
//   t8: f32[12] = view t7 [2:2, 3:0, 2:1]
//   t9: f32[12] = mul t6, t8
//   t10: f32[6] = reduce sum t9 over 2:6
//   outputs t10
// After:
//   t0: i8[24] = input 0
//   t1: f32[6] = input 1
//   t2: f32[6] = contraction t0 by constants of i8 [2:8, 4:2, 2:1], 1x2x3x4 * 2x1 -> 1x1x3x2, in groups times t1 times constants
//   outputs t2
