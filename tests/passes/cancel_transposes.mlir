func.func @main(%x: tensor<4x6x8xf32>, %scale: tensor<8x1x1xf32>) -> tensor<4x6x8xf32> {
  %a = tosa.transpose %x {perms = array<i32: 2, 0, 1>} : (tensor<4x6x8xf32>) -> tensor<8x4x6xf32>
  %b = tosa.maximum %a, %scale : (tensor<8x4x6xf32>, tensor<8x1x1xf32>) -> tensor<8x4x6xf32>
  %y = tosa.transpose %b {perms = array<i32: 1, 2, 0>} : (tensor<8x4x6xf32>) -> tensor<4x6x8xf32>
  return %y : tensor<4x6x8xf32>
}

// Before, for znver4:
//   t0: f32[192] = input 0
//   t1: f32[8] = input 1
//   t2: f32[192] = view t0 [8:1, 24:8]
//   t3: f32[192] = view t1 [8:1, 24:0]
//   t4: f32[192] = max(propagate) t2, t3
//   t5: f32[192] = view t4 [24:1, 8:24]
//   outputs t5
// After:
//   t0: f32[192] = input 0
//   t1: f32[8] = input 1
//   t2: f32[192] = view t1 [24:0, 8:1]
//   t3: f32[192] = max(propagate) t0, t2
//   outputs t3
