func.func @main(%x: tensor<1x48x128x8xf32>) -> tensor<1x46x126x96xf32> {
  %z = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %w = "tosa.const"() <{values = dense<0.5> : tensor<96x1x1x8xf32>}> : () -> tensor<96x1x1x8xf32>
  %c = tosa.conv2d %x, %w, %z, %z, %z {acc_type = f32, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>, dilation = array<i64: 1, 1>}
    : (tensor<1x48x128x8xf32>, tensor<96x1x1x8xf32>, tensor<1xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x48x128x96xf32>
  %y = tosa.max_pool2d %c {kernel = array<i64: 3, 3>, pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>}
    : (tensor<1x48x128x96xf32>) -> tensor<1x46x126x96xf32>
  return %y : tensor<1x46x126x96xf32>
}

// Before, for znver4:
//   t0: f32[49152] = input 0
//   t1: f32[589824] = contraction t0 by constants of f32 [8:1, 96:8], 1x48x128x8 * 1x1 -> 1x48x128x96
//   t2: f32[589824] = constant 0.0
//   t3: f32[589824] = accumulate(f32) t1, t2
//   t4: f32[556416] = pool max(propagate) t3, 1x48x128x96 * 3x3 -> 1x46x126x96
//   outputs t4
// After:
//   t0: f32[49152] = input 0
//   t1: f32[25600] = view t0 [25600:1]
//   t2: f32[307200] = contraction t1 by constants of f32 [8:1, 96:8], 1x25x128x8 * 1x1 -> 1x25x128x96
//   t3: f32[307200] = constant 0.0
//   t4: f32[307200] = accumulate(f32) t2, t3
//   t5: f32[278208] = pool max(propagate) t4, 1x25x128x96 * 3x3 -> 1x23x126x96
//   t6: f32[25600] = view t0 [25600:1] + 23552
//   t7: f32[307200] = contraction t6 by constants of f32 [8:1, 96:8], 1x25x128x8 * 1x1 -> 1x25x128x96
//   t8: f32[307200] = constant 0.0
//   t9: f32[307200] = accumulate(f32) t7, t8
//   t10: f32[278208] = pool max(propagate) t9, 1x25x128x96 * 3x3 -> 1x23x126x96
//   t11: f32[556416] = assemble t5 at [278208:1]; t10 at [278208:1] + 278208
//   outputs t11
