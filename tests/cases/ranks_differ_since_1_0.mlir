// A constant spelled as in TOSA 1.0 shows that the file is too new for operands of different ranks.
// case: {"check": [], "refused": "one rank"}
func.func @main(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %k = "tosa.const"() <{values = dense<1.0> : tensor<2xf32>}> : () -> tensor<2xf32>
  %y = tosa.add %x, %k : (tensor<2x2xf32>, tensor<2xf32>) -> tensor<2x2xf32>
  return %y : tensor<2x2xf32>
}
