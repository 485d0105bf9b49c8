func.func @main(%table: tensor<1x100x8xi8>, %rows: tensor<1x3xi32>) -> tensor<1x3x8xf32> {
  %all = tosa.cast %table : (tensor<1x100x8xi8>) -> tensor<1x100x8xf32>
  %y = tosa.gather %all, %rows : (tensor<1x100x8xf32>, tensor<1x3xi32>) -> tensor<1x3x8xf32>
  return %y : tensor<1x3x8xf32>
}

// Before, for znver4:
//   t0: i8[800] = input 0
//   t1: i32[3] = input 1
//   t2: f32[800] = cast(i8 to f32) t0
//   t3: f32[24] = gather t2 [3:0, 8:1] + 8 * t1 [3:1, 8:0] up to 99
//   outputs t3
// After:
//   t0: i8[800] = input 0
//   t1: i32[3] = input 1
//   t2: i8[24] = gather t0 [3:0, 8:1] + 8 * t1 [3:1, 8:0] up to 99
//   t3: f32[24] = cast(i8 to f32) t2
//   outputs t3
