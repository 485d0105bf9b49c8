func.func @main(%queries: tensor<2x3x8xf32>, %keys: tensor<5x2x8xf32>) -> tensor<2x3x5xf32> {
  %z = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %k = tosa.transpose %keys {perms = array<i32: 1, 2, 0>} : (tensor<5x2x8xf32>) -> tensor<2x8x5xf32>
  %y = tosa.matmul %queries, %k, %z, %z : (tensor<2x3x8xf32>, tensor<2x8x5xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<2x3x5xf32>
  return %y : tensor<2x3x5xf32>
}

// Before, for znver4:
//   t0: f32[48] = input 0
//   t1: f32[80] = input 1
//   t2: f32[80] = view t1 [16:1, 5:16]
//   t3: f32[30] = contraction t0 by t2 [2:40, 8:5, 5:1], 2x1x3x8 * 1x1 -> 2x1x3x5
//   outputs t3
// After:
//   t0: f32[48] = input 0
//   t1: f32[80] = input 1
//   t2: f32[30] = contraction t0 by t1 [2:8, 8:1, 5:16], 2x1x3x8 * 1x1 -> 2x1x3x5
//   outputs t2
