// Looks up 6 tokens in a table of 32 random vectors. Written by ../make_embedding.py.
module {
  func.func @main(%arg0: tensor<1x6xi32>) -> tensor<1x6x8xi8> attributes {tf.entry_function = {inputs = "tokens", outputs = "vectors"}} {
    %0 = "tosa.const"() <{values = dense<"0xDF0242594F6B8F23A1575902783D90C538684DCE29BDFD8A9D70C29336A7BB84BBD15EACF8FAB250CE9CC026F9D92A69FF326D00F1FBCC1BC51A0278DFC9403A3FFF5C216781AB0B6D3FD60F8768E06FCCB780C7CD475B5030103E2BE8F83380707566E43F58FE5B9F15670DF3901988F9534F4387334A3A26A73958C94477AC8EFF5B96BACB795CAEF9288559B31D0AB8921594A06B39CC7156A6FB4FBAB5EC8C23BAE7BD75BF87E84ADE81E087519F286B9E82298A2E2B3B620E06BAB62E25B1E65EC17060091DE59A1943B331B8E29A757EF5FDA6C97FBF45934ED686987BADF1A8E1732DFF2FBE46B97346FF04263C259E57008BBE302FE9B9343CDA10E3"> : tensor<1x32x8xi8>}> : () -> tensor<1x32x8xi8>
    %1 = "tosa.const"() <{values = dense<1> : tensor<1xi32>}> : () -> tensor<1xi32>
    %2 = tosa.row_gather %0, %arg0, %1 : (tensor<1x32x8xi8>, tensor<1x6xi32>, tensor<1xi32>) -> tensor<1x6x8xi8>
    %3 = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
    %4 = "tosa.const"() <{values = dense<-3> : tensor<1xi8>}> : () -> tensor<1xi8>
    %5 = "tosa.const"() <{values = dense<[1265158008, 1514065818, 1219229601, 1791728555, 1159823171, 1766609135, 1833586953, 1934696527]> : tensor<8xi32>}> : () -> tensor<8xi32>
    %6 = "tosa.const"() <{values = dense<[32, 31, 31, 32, 31, 31, 31, 32]> : tensor<8xi8>}> : () -> tensor<8xi8>
    %7 = tosa.rescale %2, %5, %6, %3, %4 {input_unsigned = false, output_unsigned = false, per_channel = true, rounding_mode = DOUBLE_ROUND, scale32 = true} : (tensor<1x6x8xi8>, tensor<8xi32>, tensor<8xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<1x6x8xi8>
    return %7 : tensor<1x6x8xi8>
  }
}
