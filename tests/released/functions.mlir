// The source of the .tjit files here, which have every part of the format. They stand for what users have stored, so they
// are never made again: a new version of the format gets new files. Those of version 1 came from
//
//   tosajit compile functions.mlir --state sum=total --shape rows=1x2 --shape rows=3x2 -o FILE --cpu CPUS
//
// with x86-64-v2,x86-64-v3,znver4 and with cortex-a53,neoverse-n1,armv9-sme.
module {
  tosa.variable @count = dense<100> : tensor<1xi32>

  // A quantized result, a constant, and an index check.
  func.func @main(%indices: tensor<1x3xi32>) -> tensor<1x3x1x!quant.uniform<i8:f32, 0.5:-1>> {
    %table = "tosa.const"() <{values = dense<[[[1], [3], [5], [7]]]> : tensor<1x4x1xi8>}> : () -> tensor<1x4x1xi8>
    %found = tosa.gather %table, %indices : (tensor<1x4x1xi8>, tensor<1x3xi32>) -> tensor<1x3x1xi8>
    %real = builtin.unrealized_conversion_cast %found : tensor<1x3x1xi8> to tensor<1x3x1x!quant.uniform<i8:f32, 0.5:-1>>
    return %real : tensor<1x3x1x!quant.uniform<i8:f32, 0.5:-1>>
  }

  // A loop, a variable, a branch and a custom operator. It doubles the count until that reaches the limit.
  func.func @control(%limit: tensor<1xi32>) -> tensor<1xi32> {
    %start = tosa.variable_read @count : tensor<1xi32>
    %end:2 = "tosa.while_loop"(%start, %limit) ({
    ^bb0(%n: tensor<1xi32>, %most: tensor<1xi32>):
      %below = tosa.greater %most, %n : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi1>
      tosa.yield %below : tensor<1xi1>
    }, {
    ^bb0(%n: tensor<1xi32>, %most: tensor<1xi32>):
      %twice = tosa.add %n, %n : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi32>
      tosa.yield %twice, %most : tensor<1xi32>, tensor<1xi32>
    }) : (tensor<1xi32>, tensor<1xi32>) -> (tensor<1xi32>, tensor<1xi32>)
    tosa.variable_write @count, %end#0 : tensor<1xi32>
    %same = tosa.equal %start, %end#0 : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi1>
    %result = "tosa.cond_if"(%same, %end#0) ({
    ^bb0(%n: tensor<1xi32>):
      %marked = tosa.custom %n {domain_name = "demo", operator_name = "mark", implementation_attrs = "\07"}
        : (tensor<1xi32>) -> tensor<1xi32>
      tosa.yield %marked : tensor<1xi32>
    }, {
    ^bb0(%n: tensor<1xi32>):
      tosa.yield %n : tensor<1xi32>
    }) : (tensor<1xi1>, tensor<1xi32>) -> tensor<1xi32>
    return %result : tensor<1xi32>
  }

  // A state, and two shapes.
  func.func @total(%total: tensor<1x2xi32>, %rows: tensor<?x2xi32>) -> (tensor<1x2xi32>, tensor<?x2xi32>)
      attributes {tf.entry_function = {inputs = "total,rows", outputs = "sum,raised"}} {
    %added = tosa.reduce_sum %rows {axis = 0 : i32} : (tensor<?x2xi32>) -> tensor<1x2xi32>
    %sum = tosa.add %added, %total : (tensor<1x2xi32>, tensor<1x2xi32>) -> tensor<1x2xi32>
    %raised = tosa.add %rows, %total : (tensor<?x2xi32>, tensor<1x2xi32>) -> tensor<?x2xi32>
    return %sum, %raised : tensor<1x2xi32>, tensor<?x2xi32>
  }

  // A pipeline, with a product that suits SME.
  func.func @greatest(%a: tensor<1x1024x64xi8>, %b: tensor<1x64x1024xi8>) -> tensor<1x1024x1xi32> {
    %zero = "tosa.const"() <{values = dense<0> : tensor<1xi8>}> : () -> tensor<1xi8>
    %products = tosa.matmul %a, %b, %zero, %zero
      : (tensor<1x1024x64xi8>, tensor<1x64x1024xi8>, tensor<1xi8>, tensor<1xi8>) -> tensor<1x1024x1024xi32>
    %greatest = tosa.reduce_max %products {axis = 2 : i32} : (tensor<1x1024x1024xi32>) -> tensor<1x1024x1xi32>
    return %greatest : tensor<1x1024x1xi32>
  }
}
