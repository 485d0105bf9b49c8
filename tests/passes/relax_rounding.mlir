func.func @main(%x: tensor<8xi32>) -> tensor<8xi8> {
  %m = "tosa.const"() <{values = dense<1500000000> : tensor<1xi32>}> : () -> tensor<1xi32>
  %s = "tosa.const"() <{values = dense<38> : tensor<1xi8>}> : () -> tensor<1xi8>
  %i = "tosa.const"() <{values = dense<0> : tensor<1xi32>}> : () -> tensor<1xi32>
  %o = "tosa.const"() <{values = dense<5> : tensor<1xi8>}> : () -> tensor<1xi8>
  %r = tosa.rescale %x, %m, %s, %i, %o {scale32 = true, rounding_mode = DOUBLE_ROUND, per_channel = false, input_unsigned = false, output_unsigned = false}
    : (tensor<8xi32>, tensor<1xi32>, tensor<1xi8>, tensor<1xi32>, tensor<1xi8>) -> tensor<8xi8>
  %y = tosa.clamp %r {min_val = 5 : i8, max_val = 127 : i8} : (tensor<8xi8>) -> tensor<8xi8>
  return %y : tensor<8xi8>
}

// Before, for znver4:
//   t0: i32[8] = input 0
//   t1: i32[8] = constant 1500000000
//   t2: i8[8] = constant 38
//   t3: i32[8] = constant 0
//   t4: i8[8] = constant 5
//   t5: i8[8] = rescale(i32 to i8, double_round) t0, t1, t2, t3, t4
//   t6: i8[8] = clamp(5, 127) t5
//   outputs t6
// After:
//   t0: i32[8] = input 0
//   t1: i32[8] = constant 1500000000
//   t2: i8[8] = constant 38
//   t3: i32[8] = constant 0
//   t4: i8[8] = constant 5
//   t5: i8[8] = rescale(i32 to i8, double_round, exact from 5) t0, t1, t2, t3, t4
//   t6: i8[8] = clamp(5, 127) t5
//   outputs t6
