func.func @main(%x: tensor<1x1x16xf32>) -> tensor<1x1x2xf32> {
  %q = "tosa.const"() <{values = dense<"0x000102030405060708090A0B0C0D0E0F0F0E0D0C0B0A09080706050403020100"> : tensor<2x2x8xi8>}> : () -> tensor<2x2x8xi8>
  %s = "tosa.const"() <{values = dense<[[[0.5], [2.0]], [[3.0], [4.0]]]> : tensor<2x2x1xf32>}> : () -> tensor<2x2x1xf32>
  %none = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %z = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
  %shape = tosa.const_shape {values = dense<[1, 2, 16]> : tensor<3xindex>} : () -> !tosa.shape<3>
  %f = tosa.cast %q : (tensor<2x2x8xi8>) -> tensor<2x2x8xf32>
  %g = tosa.mul %f, %s, %none : (tensor<2x2x8xf32>, tensor<2x2x1xf32>, tensor<1xi8>) -> tensor<2x2x8xf32>
  %r = tosa.reshape %g, %shape : (tensor<2x2x8xf32>, !tosa.shape<3>) -> tensor<1x2x16xf32>
  %w = tosa.transpose %r {perms = array<i32: 0, 2, 1>} : (tensor<1x2x16xf32>) -> tensor<1x16x2xf32>
  %y = tosa.matmul %x, %w, %z, %z : (tensor<1x1x16xf32>, tensor<1x16x2xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x1x2xf32>
  return %y : tensor<1x1x2xf32>
}
