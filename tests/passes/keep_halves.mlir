// The product reads both operands as the bf16 that they are, and no copy in f32 is made.
func.func @main(%x: tensor<1x8x16xbf16>, %w: tensor<1x16x32xbf16>) -> tensor<1x8x32xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xbf16>}> : () -> tensor<1xbf16>
  %y = tosa.matmul %x, %w, %zero, %zero : (tensor<1x8x16xbf16>, tensor<1x16x32xbf16>, tensor<1xbf16>, tensor<1xbf16>) -> tensor<1x8x32xf32>
  return %y : tensor<1x8x32xf32>
}

// Before, for neoverse-v2:
//   t0: i16[128] = input 0
//   t1: i16[512] = input 1
//   t2: f32[128] = decode(bf16) t0
//   t3: f32[512] = decode(bf16) t1
//   t4: f32[256] = contraction t2 by t3 [16:32, 32:1], 1x1x8x16 * 1x1 -> 1x1x8x32, as 2 of bf16 * bf16
//   outputs t4
// After:
//   t0: i16[128] = input 0
//   t1: i16[512] = input 1
//   t2: f32[256] = contraction t0 by t1 [16:32, 32:1], 1x1x8x16 * 1x1 -> 1x1x8x32, as 2 of bf16 * bf16
//   outputs t2
