func.func @main(%x: tensor<2x3x4xi8>, %of_x: tensor<2x3x1xf32>) -> tensor<1x3x2xf32> {
  %w = "tosa.const"() <{values = dense<"0x000102030405060708090A0B0C0D0E0F"> : tensor<2x4x2xi8>}> : () -> tensor<2x4x2xi8>
  %of_w = "tosa.const"() <{values = dense<[[[0.5, 2.0]], [[3.0, 4.0]]]> : tensor<2x1x2xf32>}> : () -> tensor<2x1x2xf32>
  %z = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %p = tosa.matmul %x, %w, %z, %z : (tensor<2x3x4xi8>, tensor<2x4x2xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<2x3x2xi32>
  %f = tosa.cast %p : (tensor<2x3x2xi32>) -> tensor<2x3x2xf32>
  %a = tosa.mul %f, %of_x, %z : (tensor<2x3x2xf32>, tensor<2x3x1xf32>, tensor<1xi8>) -> tensor<2x3x2xf32>
  %b = tosa.mul %a, %of_w, %z : (tensor<2x3x2xf32>, tensor<2x1x2xf32>, tensor<1xi8>) -> tensor<2x3x2xf32>
  %y = tosa.reduce_sum %b {axis = 0 : i32} : (tensor<2x3x2xf32>) -> tensor<1x3x2xf32>
  return %y : tensor<1x3x2xf32>
}
