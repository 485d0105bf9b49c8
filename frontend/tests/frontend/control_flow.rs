//! Regions and variables through inference, canonicalization and the evaluator.

use tosajit_frontend::ElementType::{Bool, I32};
use tosajit_frontend::{
    CanonicalizeOptions, Conformance, Evaluator, FaultKind, OpKind, Type, canonicalize, infer_shapes, read_bytes,
    specialize, validate, verify,
};

use crate::support::*;

/// Adds `x` to a running total three times over, and gives the total, reversed if `flag` is not set. The regions
/// capture an input, constants and a shape, and the loop carries a constant that never changes.
const TEXT: &str = r#"
!row = tensor<?xi32>
!any = tensor<*xi32>
!n = tensor<i32>
tosa.variable @total = dense<[100, 200]> : tensor<2xi32>
func.func @main(%x: !row, %flag: tensor<i1>) -> !any {
  %zero = arith.constant dense<0> : !n
  %one = arith.constant dense<1> : !n
  %three = arith.constant dense<3> : !n
  %length = tosa.dim %x {axis = 0 : i32} : (!row) -> !tosa.shape<1>
  %old = tosa.variable_read @total : !any
  %loop:3 = tosa.while_loop (%i = %zero, %step = %one, %sum = %old) : (!n, !n, !any) -> (!n, !n, !any) {
    %more = tosa.greater %three, %i : (!n, !n) -> tensor<i1>
    tosa.yield %more : tensor<i1>
  } do {
  ^bb0(%i: !n, %step: !n, %sum: !any):
    %next = tosa.add %i, %step : (!n, !n) -> !n
    %same = tosa.reshape %x, %length : (!row, !tosa.shape<1>) -> !any
    %grown = tosa.add %sum, %same : (!any, !any) -> !any
    tosa.variable_write @total, %grown : !any
    tosa.yield %next, %step, %grown : !n, !n, !any
  }
  %y = tosa.cond_if %flag : tensor<i1> -> !any {
    tosa.yield %loop#2 : !any
  } else {
    %new = tosa.variable_read @total : tensor<2xi32>
    %reversed = tosa.reverse %new {axis = 0 : i32} : (tensor<2xi32>) -> tensor<2xi32>
    tosa.yield %reversed : tensor<2xi32>
  }
  return %y : !any
}"#;

#[test]
fn types_are_inferred_through_regions_and_variables() {
    let graph = infer_shapes(read(TEXT)).unwrap();
    assert_eq!(graph.ty(graph.outputs()[0].value), &Type::new(I32, &[2]));
    assert_fails(specialize(&graph, &[&[3], &[]], &Default::default()), "the shapes [2] and [3] do not broadcast");
}

#[test]
fn a_canonical_graph_captures_nothing_and_computes_the_same() {
    let graph = read(TEXT);
    let captures = |graph| {
        let faults = validate(graph, &Conformance::default()).err().unwrap_or_default();
        faults.iter().filter(|fault| fault.kind == FaultKind::Nonstandard && fault.rule.contains("outside")).count()
    };
    assert_eq!(captures(&graph), 2);
    let [unfolded, folded] =
        [false, true].map(|fold_constants| canonicalize(graph.clone(), CanonicalizeOptions { fold_constants }));
    assert_eq!((captures(&unfolded), captures(&folded)), (0, 0));

    let specialized = specialize(&graph, &[&[2], &[]], &Default::default()).unwrap();
    let carried = |graph: &tosajit_frontend::Graph| {
        graph.ops().iter().find(|op| op.kind == OpKind::WhileLoop).unwrap().operands.len()
    };
    assert_eq!((carried(&unfolded), carried(&folded)), (4, 3));
    for graph in [graph.clone(), unfolded.clone(), folded.clone(), specialized].into_iter().chain(round_trips(&folded))
    {
        let mut evaluator = Evaluator::new(&graph);
        let mut run = |flag| evaluator.run(&[vector(I32, &[1, 2]), ints(Bool, &[], &[flag])]).unwrap();
        assert_eq!([run(1), run(0)], [[vector(I32, &[103, 206])], [vector(I32, &[212, 106])]]);
    }
}

#[test]
fn rules_of_regions_and_variables() {
    let cases = [
        ("yield %more : tensor<i1>", "yield %i : !n", "the condition must be a single i1, found tensor<i32>"),
        ("yield %more : tensor<i1>", "yield", "cond_graph must yield 1 value, found 0"),
        ("%step, %grown : !n, !n,", "%grown : !n,", "the number of outputs of body_graph must be 3, found 2"),
        ("%step, %grown : !n, !n, !any", "%step, %i : !n, !n, !n", "output 2 of body_graph must be a tensor<2xi32>"),
        ("%sum: !any):", "%sum: !any, %more: !n):", "the number of inputs of body_graph must be 3, found 4"),
        ("yield %reversed : tensor<2xi32>", "yield %one : !n", "for else_graph, result 0 must be a tensor<i32>"),
        ("write @total, %grown : !any", "write @total, %i : !n", "a value of 'total' must be a tensor<2xi32>"),
        ("write @total", "write @other", "no variable 'other' is declared"),
        ("func.func", "tosa.variable @total : !n func.func", "'total' is declared twice"),
        ("func.func", "tosa.variable @open : !any func.func", "'open' must have a rank"),
    ];
    for (from, to, message) in cases {
        assert_fails(read_bytes(TEXT.replace(from, to).into()).and_then(|graph| verify(&graph)), message);
    }
}
