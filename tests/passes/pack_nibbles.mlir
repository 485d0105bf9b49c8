func.func @main(%i: tensor<1x3xi32>) -> tensor<1x3x32xf4E2M1FN> {
  %t = "tosa.const"() <{values = dense<"0x000102030405060708090A0B0C0D0E0F000102030405060708090A0B0C0D0E0F000102030405060708090A0B0C0D0E0F000102030405060708090A0B0C0D0E0F"> : tensor<1x2x32xf4E2M1FN>}> : () -> tensor<1x2x32xf4E2M1FN>
  %y = tosa.gather %t, %i : (tensor<1x2x32xf4E2M1FN>, tensor<1x3xi32>) -> tensor<1x3x32xf4E2M1FN>
  return %y : tensor<1x3x32xf4E2M1FN>
}

// Before, for znver4:
//   t0: i32[3] = input 0
//   t1: i8[64] in 0..=15 = constant
//   t2: i8[96] in 0..=15 = gather t1 [3:0, 32:1] + 32 * t0 [3:1, 32:0] up to 1
//   outputs t2
// After:
//   t0: i32[3] = input 0
//   t1: i8[32] = constant
//   t2: i8[48] = gather t1 [3:0, 16:1] + 16 * t0 [3:1, 16:0] up to 1
//   t3: i8[96] = view t2 [3:16, 2:0, 16:1]
//   t4: i32[2] = parameter 0, 1
//   t5: i32[96] = view t4 [3:0, 2:1, 16:0]
//   t6: i8[96] in 0..=15 = nibble t3, t5
//   t7: i8[96] in 0..=15 = add(0) t6
//   outputs t7
