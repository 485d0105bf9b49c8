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

// Before, for znver4:
//   t0: f32[16] = input 0
//   t1: i8[32] = constant
//   t2: f32[32] = cast(i8 to f32) t1
//   t3: f32[4] = constant 0.5, 2.0, 3.0, 4.0
//   t4: f32[32] = view t3 [4:1, 8:0]
//   t5: f32[32] = mul t2, t4
//   t6: f32[32] = view t5 [16:1, 2:16]
//   t7: f32[2] = contraction t0 by t6 [16:2, 2:1], 1x1x1x16 * 1x1 -> 1x1x1x2
//   outputs t7
// After:
//   t0: f32[16] = input 0
//   t1: f32[2] = contraction t0 by blocks of 8 i8 [16:1, 2:16], 1x1x1x16 * 1x1 -> 1x1x1x2
//   outputs t1
