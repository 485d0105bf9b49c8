//! Every rewrite against the evaluator, on seeded random graphs. `TOSAJIT_TEST_GRAPHS` sets how many of each pattern.

mod builder;
mod patterns;

use std::collections::BTreeSet;

use tosajit_frontend::OpKind::Cast;
use tosajit_frontend::{CanonicalizeOptions, Error, Graph, Tensor, canonicalize_traced, evaluate, rewrite_names};

use self::builder::{ANY, Builder};
use self::patterns::{PATTERNS, Pattern, mixture};
use crate::support::*;

fn graph_count() -> u64 {
    std::env::var("TOSAJIT_TEST_GRAPHS").map_or(150, |count| count.parse().unwrap())
}

/// Equal bits, but for the payload of a NaN.
fn same(a: &Tensor, b: &Tensor) -> bool {
    let equal = |index| a.int(index) == b.int(index) || (a.float(index).is_nan() && b.float(index).is_nan());
    a.ty() == b.ty() && (0..a.len()).all(equal)
}

/// The rewrites that were applied to the graph; none if its results are unpredictable, so that they went untested.
fn check_graph(graph: &Graph, inputs: &[Tensor], fold_constants: bool) -> BTreeSet<&'static str> {
    let mut applied = BTreeSet::new();
    let canonical = canonicalize_traced(graph.clone(), CanonicalizeOptions { fold_constants }, &mut |name| {
        applied.insert(name);
    });
    assert_stays_valid(graph, &canonical);
    let expected = match evaluate(graph, inputs) {
        Err(Error::Require { .. }) => return BTreeSet::new(),
        other => other.unwrap(),
    };
    let found = evaluate(&canonical, inputs).unwrap();
    assert!(
        found.len() == expected.len() && found.iter().zip(&expected).all(|(a, b)| same(a, b)),
        "{}gives {expected:?} for {inputs:?}, but after {applied:?}\n{}gives {found:?}",
        printed(graph),
        printed(&canonical)
    );
    applied
}

/// Checks one graph of the pattern, with static shapes and with dynamic ones, and gives the rewrites of the first.
fn check_pattern(pattern: Pattern, seed: u64) -> BTreeSet<&'static str> {
    let mut builder = Builder::new(seed);
    let result = pattern(&mut builder);
    builder.graph.add_output("y", result);
    let fold_constants = builder.one_in(2);
    check_graph(&builder.with_dynamic_shapes(), &builder.inputs, fold_constants);
    check_graph(&builder.graph, &builder.inputs, fold_constants)
}

#[test]
fn every_rewrite_has_a_pattern() {
    assert_eq!(rewrite_names().collect::<BTreeSet<_>>(), PATTERNS.iter().map(|entry| entry.0).collect());
}

#[test]
fn every_rewrite_keeps_the_results_and_the_graph_valid() {
    let count = graph_count();
    for (index, &(name, pattern)) in (0..).zip(PATTERNS) {
        let applied = (0..count).filter(|round| check_pattern(pattern, index << 32 | round).contains(name)).count();
        assert!(applied as u64 >= count.div_ceil(30), "{name} was applied to only {applied} of {count} graphs");
    }
}

/// Few pairs of casts are both valid and unavailable as one, so chance is not enough.
#[test]
fn every_pair_of_casts_keeps_its_results_and_stays_valid() {
    for (index, (&from, &between)) in (0..).zip(ANY.iter().flat_map(|from| ANY.iter().map(move |next| (from, next)))) {
        for &to in ANY {
            let mut builder = Builder::new(index);
            let source = builder.source(from, &[16]);
            let result =
                [between, to].iter().fold(source, |value, &to| builder.op_to(to, Cast, &[value], attributes!()));
            builder.graph.add_output("y", result);
            check_graph(&builder.graph, &builder.inputs, false);
        }
    }
}

#[test]
fn rewrites_work_together() {
    let applied: BTreeSet<_> = (0..graph_count()).flat_map(|seed| check_pattern(mixture, seed)).collect();
    assert!(applied.len() >= 12, "{applied:?}");
}
