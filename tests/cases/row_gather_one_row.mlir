// A row_gather of one row is a gather.
// case: {"run": [{"int8": [[[-120, -113, -106], [-99, -92, -85], [-78, -71, -64], [-57, -50, -43], [-36, -29, -22], [-15, -8, -1]], [[6, 13, 20], [27, 34, 41], [48, 55, 62], [69, 76, 83], [90, 97, 104], [111, 118, 125]]]}, {"int32": [[4, 0], [1, 3]]}], "gives": [{"int8": [[[-36, -29, -22], [-120, -113, -106]], [[27, 34, 41], [69, 76, 83]]]}]}
func.func @main(%arg0: tensor<2x6x3xi8>, %arg1: tensor<2x2xi32>) -> (tensor<2x2x3xi8>) {
  %0 = "tosa.const"() <{values = dense<1> : tensor<1xi32>}> : () -> tensor<1xi32>
  %1 = tosa.row_gather %arg0, %arg1, %0 : (tensor<2x6x3xi8>, tensor<2x2xi32>, tensor<1xi32>) -> tensor<2x2x3xi8>
  return %1 : tensor<2x2x3xi8>
}
