// The product reads both operands as the bf16 that they are, and no copy in f32 is made.
func.func @main(%x: tensor<1x8x16xbf16>, %w: tensor<1x16x32xbf16>) -> tensor<1x8x32xf32> {
  %zero = "tosa.const"() <{values = dense<0.0> : tensor<1xbf16>}> : () -> tensor<1xbf16>
  %y = tosa.matmul %x, %w, %zero, %zero : (tensor<1x8x16xbf16>, tensor<1x16x32xbf16>, tensor<1xbf16>, tensor<1xbf16>) -> tensor<1x8x32xf32>
  return %y : tensor<1x8x32xf32>
}
