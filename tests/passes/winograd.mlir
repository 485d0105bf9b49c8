func.func @main(%x: tensor<1x16x16x64xf32>) -> tensor<1x16x16x64xf32> {
  %z = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %w = "tosa.const"() <{values = dense<0.5> : tensor<64x3x3x64xf32>}> : () -> tensor<64x3x3x64xf32>
  %y = tosa.conv2d %x, %w, %z, %z, %z
    {acc_type = f32, dilation = array<i64: 1, 1>, pad = array<i64: 1, 1, 1, 1>, stride = array<i64: 1, 1>}
    : (tensor<1x16x16x64xf32>, tensor<64x3x3x64xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x16x16x64xf32>
  return %y : tensor<1x16x16x64xf32>
}

// Before, for znver4:
//   t0: f32[16384] = input 0
//   t1: f32[36864] = constant 0.5
//   t2: f32[16384] = contraction t0 by t1 [576:1, 64:576], 1x16x16x64 * 3x3 -> 1x16x16x64 pad [1, 1, 1, 1] of 0
//   t3: f32[16384] = constant 0.0
//   t4: f32[16384] = accumulate(f32) t2, t3
//   outputs t4
// After:
//   t0: f32[16384] = input 0
//   t1: f32[65536] = transform t0, 1x16x16x64 * 4x4 -> 1x128x8x64 stride 2x2 pad [1, 1, 1, 1] of 0
//   t2: f32[65536] = view t1 [16:512, 8:8192, 512:1]
//   t3: f32[65536] = constant
//   t4: f32[65536] = contraction t2 by t3 [16:4096, 64:1, 64:64], 16x8x8x64 * 1x1 -> 16x8x8x64
//   t5: f32[65536] = view t4 [8:512, 16:4096, 512:1]
//   t6: f32[65536] = copy t5
//   t7: f32[16384] = transform_back t6, 1x128x8x64 * 16x1 -> 1x16x16x64 stride 16x1
//   t8: f32[16384] = constant 0.0
//   t9: f32[16384] = accumulate(f32) t7, t8
//   outputs t9
