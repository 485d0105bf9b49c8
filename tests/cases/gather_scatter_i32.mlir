// Gathered rows, scattered to other places.
// case: {"run": [{"int32": [[[-120, -113, -106], [-99, -92, -85], [-78, -71, -64], [-57, -50, -43], [-36, -29, -22], [-15, -8, -1]], [[6, 13, 20], [27, 34, 41], [48, 55, 62], [69, 76, 83], [90, 97, 104], [111, 118, 125]]]}, {"int32": [[4, 0], [1, 3]]}], "gives": [{"int32": [[[-36, -29, -22], [-99, -92, -85], [-78, -71, -64], [-57, -50, -43], [-36, -29, -22], [-120, -113, -106]], [[6, 13, 20], [69, 76, 83], [27, 34, 41], [69, 76, 83], [90, 97, 104], [111, 118, 125]]]}]}
func.func @main(%arg0: tensor<2x6x3xi32>, %arg1: tensor<2x2xi32>) -> (tensor<2x6x3xi32>) {
  %0 = tosa.gather %arg0, %arg1 : (tensor<2x6x3xi32>, tensor<2x2xi32>) -> tensor<2x2x3xi32>
  %1 = "tosa.const"() <{values = dense<[[0, 5], [2, 1]]> : tensor<2x2xi32>}> : () -> tensor<2x2xi32>
  %2 = tosa.scatter %arg0, %1, %0 : (tensor<2x6x3xi32>, tensor<2x2xi32>, tensor<2x2x3xi32>) -> tensor<2x6x3xi32>
  return %2 : tensor<2x6x3xi32>
}
