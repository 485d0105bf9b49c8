func.func @main(%x: tensor<64xi8>) -> tensor<64xi8> {
  %z = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
  %s = "tosa.const"() <{values = dense<5> : tensor<1xi8>}> : () -> tensor<1xi8>
  %p = tosa.mul %x, %x, %z : (tensor<64xi8>, tensor<64xi8>, tensor<1xi8>) -> tensor<64xi32>
  %n = tosa.cast %p : (tensor<64xi32>) -> tensor<64xi8>
  %y = tosa.arithmetic_right_shift %n, %s {round = true} : (tensor<64xi8>, tensor<1xi8>) -> tensor<64xi8>
  return %y : tensor<64xi8>
}

// Before, for znver4:
//   t0: i8[64] = input 0
//   t1: i8[64] = constant 0
//   t2: i32[64] = fixed_product t0, t0, t1
//   t3: i8[64] = cast(i32 to i8) t2
//   t4: i8[64] = constant 5
//   t5: i8[64] = shift(shr_round, 8) t3, t4
//   outputs t5
// After:
//   t0: i8[64] = input 0
//   t1: i8[64] = lookup(256 entries) t0
//   outputs t1
