//! What must hold of every operator, on the examples in `fixtures/operators.txt`.

use std::collections::BTreeSet;

use tosajit_frontend::OpKind::*;
use tosajit_frontend::{
    Conformance, FaultKind, Graph, OpKind, Tensor, canonicalize, evaluate, infer_shapes, specialize, validate,
};

use crate::notation::{Line, is_shape, line, type_of};
use crate::support::*;

fn examples() -> impl Iterator<Item = Line> {
    include_str!("../fixtures/operators.txt").lines().map(line)
}

fn element(word: &str) -> &str {
    word.rsplit('x').next().unwrap()
}

fn unranked(word: &str) -> String {
    if is_shape(word) || word.contains('=') { word.into() } else { format!("*x{}", element(word)) }
}

fn dynamic(word: &str) -> String {
    if is_shape(word) || word.contains('=') {
        word.into()
    } else {
        "?x".repeat(word.matches('x').count()) + element(word)
    }
}

fn with_open_results(example: &Line) -> Line {
    Line { results: example.results.iter().map(|word| unranked(word)).collect(), ..example.clone() }
}

#[track_caller]
fn assert_gives_results(graph: &Graph, example: &Line) {
    for (port, word) in graph.outputs().iter().zip(&example.results) {
        assert_eq!(graph.ty(port.value).to_string(), type_of(word), "{example:?}");
        if is_shape(word) {
            assert_eq!(&format!("{:?}", graph.constant(port.value).unwrap().ints()).replace(' ', ""), word);
        }
    }
}

/// Values that every example takes: they are also shifts, divisors and indices.
fn inputs(graph: &Graph) -> Vec<Tensor> {
    let types = graph.inputs().iter().map(|port| graph.ty(port.value));
    types
        .map(|ty| Tensor::from_ints(ty.element(), ty.shape(), (1..5).cycle().take(ty.shape().iter().product())))
        .collect()
}

#[test]
fn every_operator_has_an_example() {
    let covered: BTreeSet<_> = examples().map(|example| example.graph().ops().last().unwrap().kind).collect();
    let others: Vec<_> = OpKind::ALL.iter().copied().filter(|kind| !covered.contains(kind)).collect();
    assert_eq!(
        others,
        [Const, ConstShape, CastToParts, Custom, CondIf, WhileLoop, Variable, VariableWrite, VariableRead]
    );
}

#[test]
fn results_are_inferred() {
    for example in examples() {
        assert_eq!(example.faults(&Conformance::default()), [], "{example:?}");
        assert_gives_results(&infer_shapes(with_open_results(&example).graph()).unwrap(), &example);
    }
}

#[test]
fn any_other_result_is_refused() {
    for example in examples() {
        for (index, word) in example.results.iter().enumerate().filter(|(_, word)| !is_shape(word)) {
            let larger = word.match_indices('x').map(|(at, _)| format!("{}1{}", &word[..at], &word[at..]));
            // The reader itself refuses a clamp whose bounds are not of its type.
            let retyped = (example.name != "clamp").then(|| format!("{}i4", word.trim_end_matches(element(word))));
            for wrong in larger.chain([format!("1x{word}")]).chain(retyped) {
                let mut changed = example.clone();
                changed.results[index] = wrong;
                let faults = changed.faults(&Conformance::default());
                assert!(faults.iter().any(|fault| fault.kind == FaultKind::Invalid), "{changed:?}");
            }
        }
    }
}

#[test]
fn inputs_of_unknown_shape_are_valid_and_can_be_specialized() {
    for example in examples() {
        let inputs = inputs(&example.graph());
        let shapes: Vec<_> = inputs.iter().map(Tensor::shape).collect();
        for (open, chosen) in [dynamic, unranked].into_iter().flat_map(|open| (1..8).map(move |chosen| (open, chosen)))
        {
            let mut changed = example.clone();
            for (index, word) in changed.operands.iter_mut().enumerate() {
                if chosen >> index & 1 == 1 {
                    *word = open(word);
                }
            }
            for graph in [changed.graph(), with_open_results(&changed).graph()] {
                validate(&graph, &Conformance::default()).unwrap();
                assert_gives_results(&specialize(&graph, &shapes, &Default::default()).unwrap(), &example);
            }
        }
    }
}

#[test]
fn every_format_and_pass_keeps_every_operator() {
    for example in examples() {
        let graph = example.graph();
        round_trips(&graph).for_each(|back| assert_eq!(printed(&back), printed(&graph)));
        if example.results.is_empty() {
            continue;
        }
        let (inputs, canonical) = (inputs(&graph), canonicalize(graph.clone(), Default::default()));
        let shapes: Vec<_> = inputs.iter().map(Tensor::shape).collect();
        assert_stays_valid(&graph, &canonical);
        for changed in [canonical, specialize(&graph, &shapes, &Default::default()).unwrap()] {
            assert_eq!(evaluate(&changed, &inputs).unwrap(), evaluate(&graph, &inputs).unwrap(), "{example:?}");
        }
    }
}
