// Counts the steps of the Collatz sequence from a number to 1: 111 from 27. From 0 it never ends.
func.func @main(%start: tensor<1xi32>) -> tensor<1xi32> attributes {tf.entry_function = {inputs = "start", outputs = "steps"}} {
  %zero = "tosa.const"() <{values = dense<0> : tensor<1xi32>}> : () -> tensor<1xi32>
  %end:2 = "tosa.while_loop"(%start, %zero) ({
  ^bb0(%n: tensor<1xi32>, %steps: tensor<1xi32>):
    %one = "tosa.const"() <{values = dense<1> : tensor<1xi32>}> : () -> tensor<1xi32>
    %done = tosa.equal %n, %one : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi1>
    %go_on = tosa.logical_not %done : (tensor<1xi1>) -> tensor<1xi1>
    tosa.yield %go_on : tensor<1xi1>
  }, {
  ^bb0(%n: tensor<1xi32>, %steps: tensor<1xi32>):
    %one = "tosa.const"() <{values = dense<1> : tensor<1xi32>}> : () -> tensor<1xi32>
    %three = "tosa.const"() <{values = dense<3> : tensor<1xi32>}> : () -> tensor<1xi32>
    %no_shift = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
    %low_bit = tosa.bitwise_and %n, %one : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi32>
    %is_odd = tosa.equal %low_bit, %one : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi1>
    %tripled = tosa.mul %n, %three, %no_shift : (tensor<1xi32>, tensor<1xi32>, tensor<1xi8>) -> tensor<1xi32>
    %up = tosa.add %tripled, %one : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi32>
    %down = tosa.logical_right_shift %n, %one : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi32>
    %next = tosa.select %is_odd, %up, %down : (tensor<1xi1>, tensor<1xi32>, tensor<1xi32>) -> tensor<1xi32>
    %more = tosa.add %steps, %one : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi32>
    tosa.yield %next, %more : tensor<1xi32>, tensor<1xi32>
  }) : (tensor<1xi32>, tensor<1xi32>) -> (tensor<1xi32>, tensor<1xi32>)
  return %end#1 : tensor<1xi32>
}
