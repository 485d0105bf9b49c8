//! Each rewrite fires where it should, declines where it must, and keeps what the evaluator computes.

use tosajit_frontend::ElementType::{F32, I8, I32, I64};
use tosajit_frontend::OpKind::*;
use tosajit_frontend::{
    Attributes, CanonicalizeOptions, Graph, NanMode, OpKind, Tensor, ValueId, canonicalize, evaluate, verify,
};

use crate::support::*;

fn kinds(graph: &Graph) -> Vec<OpKind> {
    graph.ops().iter().map(|op| op.kind).filter(|kind| !kind.is_constant()).collect()
}

/// The operators that remain of the graph that `build` makes from one input, which must still compute the same.
#[track_caller]
fn remaining(input: Tensor, build: impl FnOnce(&mut Graph, ValueId) -> ValueId) -> Vec<OpKind> {
    let mut graph = Graph::new();
    let x = graph.add_input("x", input.element(), input.shape());
    let y = build(&mut graph, x);
    graph.add_output("y", y);
    let inputs = [input];
    let expected = evaluate(&graph, &inputs).unwrap();
    let canonical = canonicalize(graph, CanonicalizeOptions::default());
    assert_eq!(evaluate(&canonical, &inputs).unwrap(), expected);
    kinds(&canonical)
}

#[test]
fn copies_are_dropped() {
    let x = counting(I8, &[2, 2]);
    let cases = [
        (Identity, vec![], attributes!(), true),
        (Cast, vec![], attributes!(), true),
        (Reshape, vec![shape(&[2, 2])], attributes!(), true),
        (Slice, vec![shape(&[0, 0]), shape(&[2, 2])], attributes!(), true),
        (Pad, vec![shape(&[0; 4]), zeros(I8, &[1])], attributes!(), true),
        (Tile, vec![shape(&[1, 1])], attributes!(), true),
        (Concat, vec![], attributes!(Axis: 0), true),
        (Transpose, vec![], attributes!(Perms: [0, 1]), true),
        (Transpose, vec![], attributes!(Perms: [1, 0]), false),
        (Clamp, vec![], attributes!(MinVal: -128, MaxVal: 127), true),
        (Clamp, vec![], attributes!(MinVal: -127, MaxVal: 127), false),
    ];
    for (kind, constants, attributes, dropped) in cases {
        let left = remaining(x.clone(), |graph, input| apply(graph, kind, &[input], &constants, attributes, &x));
        assert_eq!(left.is_empty(), dropped, "{kind:?}");
    }
    let nan = floats(&[f64::NAN]);
    let unbounded = attributes!(MinVal: f64::NEG_INFINITY, MaxVal: f64::INFINITY, NanMode: NanMode::Ignore);
    assert_eq!(remaining(nan.clone(), |graph, x| apply(graph, Clamp, &[x], &[], unbounded, &nan)), [Clamp]);
}

fn reshape(graph: &mut Graph, value: ValueId, dims: [usize; 2]) -> ValueId {
    apply(graph, Reshape, &[value], &[shape(&dims.map(|dim| dim as i64))], attributes!(), &zeros(I8, &dims))
}

#[test]
fn a_long_chain_of_reshapes_collapses() {
    for (last, expected) in [([6, 1], &[Reshape][..]), ([2, 3], &[])] {
        let chain = |graph: &mut Graph, x| {
            let end = (0..10_000).fold(x, |value, step| reshape(graph, value, [[1, 6], [3, 2]][step % 2]));
            reshape(graph, end, last)
        };
        assert_eq!(remaining(counting(I8, &[2, 3]), chain), expected);
    }
}

#[test]
fn row_gather_of_one_row_is_gather_where_gather_has_the_types() {
    for (values, index, count, expected) in
        [(I8, I32, 1, Gather), (I64, I64, 1, Gather), (I64, I32, 1, RowGather), (I8, I32, 2, RowGather)]
    {
        let constants = [ints(index, &[1, 2], &[2, 0]), vector(I32, &[count])];
        let like = zeros(values, &[1, 2 * count as usize, 3]);
        let build = |graph: &mut Graph, x| apply(graph, RowGather, &[x], &constants, attributes!(), &like);
        assert_eq!(remaining(counting(values, &[1, 4, 3]), build), [expected]);
    }
}

#[test]
fn a_pad_of_the_zero_point_joins_the_convolution() {
    let spatial = [0, 0, 1, 0, 0, 2, 0, 0];
    let infinite = floats(&[f64::INFINITY]).splat(&[1, 2, 2, 1]);
    let cases = [
        (Conv2d, counting(I8, &[1, 2, 2, 1]), spatial, [3, 3], true),
        (DepthwiseConv2d, counting(I8, &[2, 2, 1, 1]), spatial, [3, 3], true),
        (Conv2d, counting(F32, &[1, 2, 2, 1]), spatial, [0, 0], true),
        (Conv2d, counting(I8, &[1, 2, 2, 1]), spatial, [0, 3], false),
        (Conv2d, counting(I8, &[1, 2, 2, 2]), [0, 0, 1, 0, 0, 2, 0, 1], [3, 3], false),
        (Conv2d, infinite, spatial, [0, 0], false),
    ];
    for (kind, weight, padding, [fill, zero_point], folds) in cases {
        let element = weight.element();
        let sum = if element == I8 { I32 } else { F32 };
        let left = remaining(counting(element, &[1, 2, 2, 1]), |graph, x| {
            let like = zeros(element, &[1, 3, 4, 1 + padding[7] as usize]);
            let padded = apply(graph, Pad, &[x], &[shape(&padding), vector(element, &[fill])], attributes!(), &like);
            let constants = [weight, counting(sum, &[1]), vector(element, &[zero_point]), zeros(element, &[1])];
            let window = attributes!(Pad: [0, 1, 1, 0], Stride: [1, 1], Dilation: [1, 1]);
            apply(graph, kind, &[padded], &constants, window, &zeros(sum, &[1, 3, 4, 1]))
        });
        assert_eq!(left, if folds { vec![kind] } else { vec![Pad, kind] });
    }
}

#[test]
fn equal_operators_merge() {
    let x = floats(&[f64::NAN, -1.0]);
    let twice = |second: Tensor, attributes: Attributes| {
        remaining(x.clone(), |graph, input| {
            let a = apply(graph, Maximum, &[input], &[floats(&[0.0, 0.0])], attributes!(), &x);
            let b = apply(graph, Maximum, &[input], &[second], attributes, &x);
            apply(graph, Concat, &[a, b], &[], attributes!(Axis: 0), &zeros(F32, &[4]))
        })
    };
    assert_eq!(twice(zeros(F32, &[2]), attributes!(NanMode: NanMode::Propagate)), [Maximum, Concat]);
    assert_eq!(twice(zeros(F32, &[2]), attributes!(NanMode: NanMode::Ignore)), [Maximum, Maximum, Concat]);
    assert_eq!(twice(floats(&[0.0, -0.0]), attributes!()), [Maximum, Maximum, Concat]);
}

fn folded(graph: Graph, fold_constants: bool) -> Option<Tensor> {
    verify(&graph).unwrap();
    let graph = canonicalize(graph, CanonicalizeOptions { fold_constants });
    verify(&graph).unwrap();
    graph.constant(graph.outputs()[0].value).cloned()
}

#[test]
fn constants_fold_when_that_is_asked_for_defined_and_affordable() {
    let word = |value| vector(I32, &[value]);
    let sum = |value| single(Add, &[word(value), word(1)], attributes!(), &word(0));
    assert_eq!(folded(sum(1), true), Some(word(2)));
    assert_eq!(folded(sum(1), false), None);
    assert_eq!(folded(sum(i32::MAX.into()), true), None);

    let tile = |input| single(Tile, &[input, shape(&[1 << 28])], attributes!(), &zeros(I8, &[1 << 29]));
    assert_eq!(folded(tile(counting(I8, &[2])), true), None);
    assert!(folded(tile(zeros(I8, &[2])), true).unwrap().is_splat());
    let vast = single(ReduceSum, &[zeros(I32, &[1 << 28])], attributes!(Axis: 0), &word(0));
    assert_eq!(folded(vast, true), None);

    let weights = counting(I8, &[1000, 100]);
    let flat = single(Reshape, &[weights.clone(), shape(&[-1])], attributes!(), &zeros(I8, &[100_000]));
    assert_eq!(folded(flat, true).unwrap().stored_bytes().as_ptr(), weights.stored_bytes().as_ptr());
}

#[test]
fn dead_code_goes_and_ports_stay() {
    let mut graph = Graph::new();
    let (unused, x) = (graph.add_input("unused", I32, &[1]), graph.add_input("x", I32, &[1]));
    graph.add_op(Clz, &[unused], attributes!(), I32, &[1]);
    let magnitude = graph.add_op(Abs, &[x], attributes!(), I32, &[1]);
    for (name, value) in [("c", magnitude), ("b", x), ("a", magnitude)] {
        graph.add_output(name, value);
    }
    let graph = canonicalize(graph, CanonicalizeOptions::default());
    assert_eq!(kinds(&graph), [Abs]);
    let names: Vec<_> = graph.inputs().iter().chain(graph.outputs()).map(|port| port.name.as_str()).collect();
    assert_eq!(names, ["unused", "x", "c", "b", "a"]);
    let outputs = evaluate(&graph, &[zeros(I32, &[1]), vector(I32, &[-2])]).unwrap();
    assert_eq!(outputs, [2, -2, 2].map(|value| vector(I32, &[value])));
}
