//! The REQUIREs on values: those that constants break, and the guards for the others.

use fastrand::Rng;
use tosajit_frontend::ElementType::{I8, I16};
use tosajit_frontend::FaultKind::Unpredictable;
use tosajit_frontend::{
    CanonicalizeOptions, Conformance, Error, Evaluator, Graph, Tensor, Type, check_constants, evaluate, guards,
    infer_shapes, specialize, validate,
};

use crate::notation::line;
use crate::support::*;

fn shapes(graph: &Graph) -> Vec<&[usize]> {
    graph.inputs().iter().map(|port| graph.shape(port.value)).collect()
}

/// What loading says, and compiling with and without folding.
fn outcomes(graph: &Graph) -> [Result<(), Error>; 3] {
    let compile = |fold_constants| specialize(graph, &shapes(graph), &CanonicalizeOptions { fold_constants }).map(drop);
    [check_constants(&infer_shapes(graph.clone()).unwrap()), compile(true), compile(false)]
}

#[track_caller]
fn assert_reported(graph: &Graph, part: &str) {
    let faults = validate(graph, &Conformance::default()).err().unwrap_or_default();
    assert!(faults.iter().any(|fault| fault.kind == Unpredictable && fault.rule.contains(part)), "{part}: {faults:?}");
}

#[track_caller]
fn assert_refused(graph: &Graph, part: &str) {
    assert_reported(graph, part);
    outcomes(graph).into_iter().for_each(|outcome| assert_fails(outcome, part));
}

#[track_caller]
fn assert_valid(graph: &Graph) {
    validate(graph, &Conformance::default()).unwrap();
    outcomes(graph).into_iter().for_each(Result::unwrap);
}

const SCALE32: &str = "scale32 = true, per_channel = false, rounding_mode = \"SINGLE_ROUND\"";
const SCALE16: &str = "scale32 = false, per_channel = true, rounding_mode = \"SINGLE_ROUND\"";

#[test]
fn constants_that_leave_no_result_are_refused() {
    for (text, part) in [
        ("intdiv | 2xi32 2xi32=[1,0] | | 2xi32", "a divisor is 0"),
        ("intdiv | 1xi32=-2147483648 1xi32=-1 | | 1xi32", "overflows i32"),
        ("logical_left_shift | 2xi32 1xi32=40 | | 2xi32", "from 0 to 31, found 40"),
        ("logical_right_shift | 2xi8 1xi8=8 | | 2xi8", "from 0 to 7, found 8"),
        ("arithmetic_right_shift | 2xi16 2xi16=[15,-1] | round = true | 2xi16", "found -1"),
        ("add | 2xi32=[1,2147483647] 1xi32=1 | | 2xi32", "2147483648 overflows i32"),
        ("add | 9000x9000xi32=2147483647 1x1xi32=1 | | 9000x9000xi32", "overflows i32"),
        ("sub | 1xi64=-2 1xi64=9223372036854775807 | | 1xi64", "overflows i64"),
        ("abs | 1xi32=-2147483648 | | 1xi32", "overflows i32"),
        ("negate | 1xi32=-2147483648 1xi32=0 1xi32=0 | | 1xi32", "overflows i32"),
        ("mul | 1xi32=2147483647 1xi32=4 1xi8=1 | | 1xi32", "overflows i32"),
        ("reduce_sum | 3xi32=[2147483647,1,-5] | axis = 0 : i32 | 1xi32", "overflows i32"),
        (&format!("rescale | 1xi32=8 1xi32=1 1xi8=4 1xi32=0 1xi8=0 | {SCALE32} | 1xi8"), "too large for a shift"),
        ("gather | 1x4x2xi8 1x2xi32=[[0,4]] | | 1x2x2xi8", "from 0 to 3, found 4"),
    ] {
        assert_refused(&line(text).graph(), part);
    }
    // Loading leaves a large operator to the compiler, which evaluates it anyway.
    let large = line(&format!("abs | 9001xi32=[{}-2147483648] | | 9001xi32", "1,".repeat(9000))).graph();
    assert_reported(&large, "overflows i32");
    outcomes(&large).into_iter().skip(1).for_each(|outcome| assert_fails(outcome, "overflows i32"));
}

#[test]
fn what_exporters_write_is_reported_and_still_compiled() {
    let steep = format!("table | 2xi16 513xi16=[{}-32768,32767] | | 2xi32", "0,".repeat(511));
    for (text, part) in [
        (&*steep, "segment 511 must fit i16, found 65535"),
        ("pow | 2xf32=[1.0,-2.0] 2xf32 | | 2xf32", "found -2"),
        ("pow | 1xf32=0.0 1xf32=0.0 | | 1xf32", "not defined"),
        ("scatter | 1x4x1xi8 1x2xi32=1 1x2x1xi8 | | 1x4x1xi8", "twice"),
        (
            "conv2d | 1x1x1x1xi8=1 1x1x1x1xi8=1 1xi32=2147483647 1xi8=0 1xi8=0 | pad = array<i64: 0, 0, 0, 0>, \
             stride = array<i64: 1, 1>, dilation = array<i64: 1, 1> | 1x1x1x1xi32",
            "overflows i32",
        ),
    ] {
        let graph = line(text).graph();
        assert_reported(&graph, part);
        outcomes(&graph).into_iter().for_each(Result::unwrap);
    }
}

/// A function of `%x` and `%flag` that returns `%y`, in which `%zero` is 0 only once it is folded.
fn function(body: &str) -> Graph {
    read(format!(
        "!n = tensor<1xi32>
         !b = tensor<1xi1>
         func.func @main(%x: !n, %flag: !b) -> !n {{
           %one = tosa.const {{values = dense<1> : !n}} : () -> !n
           %zero = tosa.sub %one, %one : (!n, !n) -> !n
           %yes = tosa.greater %one, %zero : (!n, !n) -> !b
           %no = tosa.logical_not %yes : (!b) -> !b
           {body}
           return %y : !n }}"
    ))
}

#[test]
fn only_what_every_run_reaches_is_refused() {
    let divide = "tosa.intdiv %x, %zero : (!n, !n) -> !n";
    assert_refused(&function(&format!("%y = {divide}")), "a divisor is 0");
    assert_valid(&function(&format!("%dead = {divide}\n %y = tosa.abs %x : (!n) -> !n")));

    let branch = |condition| {
        function(&format!(
            r#"%y = "tosa.cond_if"({condition}, %x, %zero) (
                 {{ ^bb0(%a: !n, %d: !n): %q = tosa.intdiv %a, %d : (!n, !n) -> !n
                    tosa.yield %q : !n }},
                 {{ ^bb0(%a: !n, %d: !n): tosa.yield %a : !n }}) : (!b, !n, !n) -> !n"#
        ))
    };
    assert_refused(&branch("%yes"), "a divisor is 0");
    assert_valid(&branch("%no"));
    assert_valid(&branch("%flag"));

    let repeat = |start| {
        function(&format!(
            r#"%i, %y, %e = "tosa.while_loop"({start}, %x, %zero) (
                 {{ ^bb0(%n: !n, %a: !n, %d: !n): %more = tosa.greater %n, %d : (!n, !n) -> !b
                    tosa.yield %more : !b }},
                 {{ ^bb0(%n: !n, %a: !n, %d: !n): %q = tosa.intdiv %a, %d : (!n, !n) -> !n
                    tosa.yield %d, %q, %d : !n, !n, !n }}) : (!n, !n, !n) -> (!n, !n, !n)"#
        ))
    };
    assert_refused(&repeat("%one"), "a divisor is 0");
    assert_valid(&repeat("%zero"));
    assert_valid(&repeat("%x"));
}

/// Small numbers, and ones next to a power of two or to an end of the type.
fn edgy(rng: &mut Rng, ty: &Type) -> Tensor {
    let (element, count) = (ty.element(), ty.shape().iter().product());
    if element.is_float() {
        let values = [0.0, -0.0, 0.5, 1.0, 2.0, 3.0, -1.0, f64::INFINITY, f64::NAN];
        return Tensor::from_floats(element, ty.shape(), (0..count).map(|_| values[rng.usize(..values.len())]));
    }
    let value = |_: usize| match rng.u8(..4) {
        0 => element.int_range().1.wrapping_add(rng.i64(-1..=2)),
        1 => (rng.i64(-1..=1) << rng.u32(..element.bits() - 1)) + rng.i64(-1..=1),
        2 if matches!(element, I8 | I16) => rng.i64(0..=2 * i64::from(element.bits()) + 1),
        _ => rng.i64(-1..=3),
    };
    Tensor::from_ints(element, ty.shape(), (0..count).map(value))
}

#[test]
fn guards_fail_exactly_when_the_evaluator_does() {
    for text in [
        "add | 2x1xi32 1x2xi32 | | 2x2xi32",
        "add | i64 i64 | | i64",
        "sub | 1xi32 1xi32 | | 1xi32",
        "sub | 1xi64 2xi64 | | 2xi64",
        "abs | 2xi32 | | 2xi32",
        "negate | 1xi64 1xi64 1xi64=0 | | 1xi64",
        "intdiv | 2x1xi32 1x2xi32 | | 2x2xi32",
        "logical_left_shift | 1xi8 1xi8 | | 1xi8",
        "logical_right_shift | 1xi16 1xi16 | | 1xi16",
        "arithmetic_right_shift | 1xi64 1xi64 | round = true | 1xi64",
        "mul | 1x1xi32 1x2xi32 1xi8 | | 1x2xi32",
        "mul | i32 i32 1xi8=1 | | i32",
        "mul | 1xi16 1xi16 1xi8 | | 1xi32",
        "pow | 1xf32 1xf32 | | 1xf32",
        "pow | 1xf16 2xf16 | | 2xf16",
        "table | 2xi16 513xi16 | | 2xi32",
        "reduce_sum | 1x5x2xi32 | axis = 1 : i32 | 1x1x2xi32",
        "reduce_sum | 2x3xi64 | axis = 1 : i32 | 2x1xi64",
        "scatter | 1x4x1xi8 1x2xi32 1x2x1xi8 | | 1x4x1xi8",
        "conv2d | 1x1x1x1xi8 1x1x1x1xi4 1xi32=0 1xi8 1xi4 | pad = array<i64: 0, 0, 0, 0>, \
         stride = array<i64: 1, 1>, dilation = array<i64: 1, 1> | 1x1x1x1xi32",
        "row_gather | 1x4x1xi8 1x1xi32=0 1xi32 | | 1x2x1xi8",
        &format!("rescale | i32 1xi32 1xi8 1xi32=0 1xi8 | {SCALE32} | i8"),
        &format!("rescale | 1xi8 1xi32=9 1xi8=8 1xi8 1xi16 | {SCALE32}, input_unsigned = true | 1xi16"),
        &format!("rescale | 1xi16 1xi32=9 1xi8=16 1xi16 1xi8=0 | {SCALE32}, input_unsigned = true | 1xi8"),
        &format!("rescale | 1x2xi48 2xi16=[4,9] 2xi8=[2,9] 1xi48=0 1xi8 | {SCALE16} | 1x2xi8"),
        &format!("rescale | 1xi32 1xi16=4 1xi8=2 1xi32=0 1xi8 | {SCALE16} | 1xi8"),
    ] {
        let (graph, mut rng, mut counts) = (line(text).graph(), Rng::with_seed(1), [0; 2]);
        let guarded = guards(&graph, &shapes(&graph)).unwrap().expect(text).graph;
        for _ in 0..400 {
            let inputs: Vec<_> = graph.inputs().iter().map(|port| edgy(&mut rng, graph.ty(port.value))).collect();
            let require = |_: &_, holds: &[Tensor], _: &[&Type]| match holds[0].int(0) {
                0 => Err(Error::Empty),
                _ => Ok(Vec::new()),
            };
            let alarm = match Evaluator::new(&guarded).with_custom(require).run(&inputs) {
                Ok(_) => false,
                Err(Error::Empty) => true,
                // The guard of a scatter is one too, which the evaluator stops at.
                Err(Error::Require { name: "scatter", .. }) => true,
                Err(error) => panic!("{text}: a guard fails on {inputs:?}: {error}"),
            };
            assert_eq!(alarm, evaluate(&graph, &inputs).is_err(), "{text}: {inputs:?}");
            counts[usize::from(alarm)] += 1;
        }
        assert!(!counts.contains(&0), "{text}: {counts:?}");
    }
    let floats = line("add | 2xf32 2xf32 | | 2xf32").graph();
    assert!(guards(&floats, &shapes(&floats)).unwrap().is_none());
}
