func.func @main(%x: tensor<1x1x4x2xf32>, %w: tensor<3x1x2x2xf32>) -> tensor<1x1x8x3xf32> {
  %z = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %b = "tosa.const"() <{values = dense<0.5> : tensor<1xf32>}> : () -> tensor<1xf32>
  %c = tosa.transpose_conv2d %x, %w, %b, %z, %z {acc_type = f32, out_pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 2>}
    : (tensor<1x1x4x2xf32>, tensor<3x1x2x2xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x1x8x3xf32>
  %y = tosa.tanh %c : (tensor<1x1x8x3xf32>) -> tensor<1x1x8x3xf32>
  return %y : tensor<1x1x8x3xf32>
}

// Before, for znver4:
//   t0: f32[8] = input 0
//   t1: f32[12] = input 1
//   t2: f32[12] = contraction t0 by t1 [2:1, 3:4], 1x1x4x2 * 1x1 -> 1x1x4x3
//   t3: f32[12] = contraction t0 by t1 [2:1, 3:4] + 2, 1x1x4x2 * 1x1 -> 1x1x4x3
//   t4: f32[24] = assemble phases t2 at [4:6, 3:1]; t3 at [4:6, 3:1] + 3
//   t5: f32[24] = constant 0.5
//   t6: f32[24] = accumulate(f32) t4, t5
//   t7: f32[24] = tanh t6
//   outputs t7
// After:
//   t0: f32[8] = input 0
//   t1: f32[12] = input 1
//   t2: f32[12] = contraction t0 by t1 [2:1, 3:4], 1x1x4x2 * 1x1 -> 1x1x4x3
//   t3: f32[12] = contraction t0 by t1 [2:1, 3:4] + 2, 1x1x4x2 * 1x1 -> 1x1x4x3
//   t4: f32[12] = constant 0.5
//   t5: f32[12] = accumulate(f32) t2, t4
//   t6: f32[12] = constant 0.5
//   t7: f32[12] = accumulate(f32) t3, t6
//   t8: f32[12] = tanh t5
//   t9: f32[12] = tanh t7
//   t10: f32[24] = assemble phases t8 at [4:6, 3:1]; t9 at [4:6, 3:1] + 3
//   outputs t10
