//! The strict judgement: rules, versions, profiles, extensions and levels.

use tosajit_frontend::FaultKind::{self, *};
use tosajit_frontend::{Conformance, Extension, Graph, Level, Profile, Version, validate, verify};

use crate::notation::line;
use crate::support::*;

const WINDOW: &str = "pad = array<i64: 0, 0, 0, 0>, stride = array<i64: 1, 1>";
const RESCALE: &str = "scale32 = true, per_channel = false, rounding_mode";

/// That the graph has this fault, and no other.
#[track_caller]
fn has_fault(graph: &Graph, conformance: &Conformance, kind: FaultKind, part: &str) {
    let faults = validate(graph, conformance).err().unwrap_or_default();
    assert!(matches!(&faults[..], [fault] if fault.kind == kind && fault.rule.contains(part)), "{part}: {faults:?}");
}

#[track_caller]
fn all_have_faults(kind: FaultKind, cases: &[(&str, &str)]) {
    cases.iter().for_each(|(text, part)| has_fault(&line(text).graph(), &Conformance::default(), kind, part));
}

#[test]
fn error_ifs() {
    let spread = |pad| {
        format!(
            "transpose_conv2d | 1x4x4x1xi8 1x2x2x1xi8 1xi32 1xi8=0 1xi8=0 | out_pad = array<i64: {pad}, 0, 0, 0>, stride = array<i64: 1, 1> | 1x4x5x1xi32"
        )
    };
    let resize =
        |input, offset, border| format!("resize | {input}xf32 [2,1,2,1] {offset} {border} | mode = BILINEAR | *xf32");
    all_have_faults(
        Invalid,
        &[
            (&spread(-2), "out_pad [-2, 0, 0, 0] must remove less than the kernel [2, 2]"),
            (&spread(0), "must have the shape [1, 5, 5, 1]"),
            (&resize("1x16384x2x1", "[0,0]", "[0,0]"), "the input's height must be from 1 to 16383"),
            (&resize("1x2x9000x1", "[0,0]", "[0,0]"), "the result's width must be from 1 to 16383, found 17999"),
            (&resize("1x2x2x1", "[0,-3]", "[0,0]"), "the offset for the width must be from -2 to 31, found -3"),
            (&resize("1x2x2x1", "[0,0]", "[2,0]"), "the border for the height must be from -32 to 1, found 2"),
            ("max_pool2d_adaptive | 1x4x4x1xi8 [0,1] [1,1] [0,0,0,0] | | *xi8", "kernel must be from 1"),
            ("fft2d | 1x3x4xf32 1x3x4xf32 | inverse = false | *xf32 *xf32", "powers of two, found [3, 4]"),
            ("rfft2d | *xf32 | | 1x2x3xf32 2x2x3xf32", "must have the shape [1, 2, 3], found [2, 2, 3]"),
            ("matmul | 2x3x4xf32 5x4x6xf32 1xf32=0.0 1xf32=0.0 | | *xf32", "batches of A [2, 3, 4] and B [5, 4, 6]"),
            ("matmul | 2x3x4xf32 *xf32 1xf32=0.0 1xf32=0.0 | | 2x5x?xf32", "must have the shape [2, 3, ?]"),
            ("matmul_t | 1x3x4xf32 1x4x6xf32 1xf32=0.0 1xf32=0.0 | | *xf32", "sums over 4 values"),
            ("matmul | 1x3x4xf32 1x4x6xf32 1xf32=0.0 1xf32=-1.0 | | *xf32", "B_zp must be 0 for f32, found -1"),
            ("cast | 2xf32 | input_unsigned = true | 2xi8", "input_unsigned needs an integer input"),
            ("argmax | f32 | axis = 0 : i32 | i32", "input must have rank 1 or more"),
            ("reshape | ?x3xi8 [2,2] | | *xi8", "as many elements"),
            ("concat | 1x2xi8 2x?xi8 | axis = 0 : i32 | 2x?xi8", "must have the shape [3, 2]"),
            ("add_shape | [1,2] [1] | | [1,2]", "input2 must have 2 entries"),
            ("dim | 2x3xi8 | axis = 2 : i32 | [1]", "axis must be from 0 to 1"),
            ("slice_shape | [1,2,3] 1xi32=2 1xi32=2 | | [1,2]", "reach past the input's 3 entries"),
            ("slice_shape | [1,2,3] 1xi32 1xi32=2 | | [1,2]", "start must be a constant"),
            ("assert_equal_shape | [1,3] [2,3] | allow_broadcast = false |", "must be equal"),
        ],
    );
}

#[test]
fn requires_that_constants_break() {
    all_have_faults(
        Unpredictable,
        &[
            ("gather | 1x4x2xi8 1x2xi32=[[0,4]] | | *xi8", "indices must be from 0 to 3, found 4"),
            ("gather | *xi8 1x2xi32=[[0,-1]] | | *xi8", "indices must be at least 0, found -1"),
            ("scatter | 2x4x1xi8 2x2xi32=[[0,1],[3,3]] 2x2x1xi8 | | *xi8", "the row 3 of batch 1 twice"),
            ("scatter | 2x4x1xi8 2x2xi32=1 2x2x1xi8 | | *xi8", "the row 1 of batch 0 twice"),
            ("scatter | *xi8 1x2xi32 1x2x1xi8 | | 1x1x1xi8", "2 indices cannot name different rows out of 1"),
            ("row_gather | 1x4x2xi8 1x1xi32=3 1xi32=2 | | *xi8", "indices must be from 0 to 2, found 3"),
            ("exp2_shape | [63] | | [0]", "input must be from 0 to 62, found 63"),
            ("mod_shape | [4] [0] | | [0]", "input2 must be at least 1, found 0"),
            ("mul_shape | [4294967296] [4294967296] | | [0]", "overflows 64 bits"),
        ],
    );
    assert_eq!(line("scatter | 2x4x1xi8 2x2xi32=[[0,1],[1,0]] 2x2x1xi8 | | *xi8").faults(&Conformance::default()), []);
}

#[test]
fn what_exporters_write_is_verified_but_not_valid() {
    let cases = [
        ("cast | 2xf32 | | 2xf64", "no profile has the element types (input: f32) -> f64"),
        ("maximum | 2xi8 2xi8 | | 2xi8", "no profile has the element types"),
        ("cast | 2xui8 | | 2xi32", "input 'input_0' has an unsigned element type"),
        ("cast | 2xi32 | | 2x!quant.uniform<i8:f32,0.5>", "the result has a quantized element type"),
        ("reshape | 2x3xi8 [-1] | | 6xi8", "shape holds -1"),
    ];
    all_have_faults(Nonstandard, &cases);
    cases.iter().for_each(|(text, _)| verify(&line(text).graph()).unwrap());
}

#[test]
fn the_smallest_implementation_takes_the_graph_and_no_lesser_one_does() {
    use Extension::*;
    use Profile::{Fp, Int};
    use Version::{V1_0, V1_1};
    let cases: [(&str, Version, &[Profile], &[Extension]); _] = [
        ("add | 2xi32 2xi32 | | 2xi32", V1_0, &[], &[]),
        ("add | ?xi32 2xi32 | | 2xi32", V1_1, &[], &[]),
        ("add | 2xbf16 2xbf16 | | 2xbf16", V1_0, &[Fp], &[Bf16]),
        ("gather | 1x2x2xi8 1x2xi32 | | *xi8", V1_0, &[Int], &[]),
        ("gather | 1x2x2xf8E5M2 1x2xi64 | | *xf8E5M2", V1_1, &[Fp], &[Int64, Fp8E5M2]),
        ("table | 2xi16 513xi16 | | 2xi32", V1_0, &[Int], &[Int16, Dynamic]),
        ("argmin | 2xf32 | axis = 0 : i32 | i32", V1_1, &[Fp], &[Argmin]),
        ("rfft2d | 1x2x2xf32 | | *xf32 *xf32", V1_0, &[Fp], &[Fft]),
        ("dim | 2xi1 | axis = 0 : i32 | [2]", V1_1, &[], &[Shape]),
        ("arithmetic_right_shift | 2xi64 2xi64 | round = false | 2xi64", V1_1, &[], &[Int64]),
        ("arithmetic_right_shift | 2xi64 2xi64 | round = true | 2xi64", V1_1, &[Int], &[Int64]),
        ("cast | 2xi8 | input_unsigned = true | 2xi32", V1_1, &[Int], &[]),
        ("matmul | 1x2x2xf32 3x2x2xf32 1xf32=0.0 1xf32=0.0 | | *xf32", V1_1, &[Fp], &[]),
        (
            &format!("rescale | 2xi8 1xi32=1 1xi8=9 1xi8=0 1xi8=0 | {RESCALE} = DOUBLE_ROUND | 2xi8"),
            V1_0,
            &[Int],
            &[DoubleRound],
        ),
        (
            &format!("rescale | 2xi8 1xi32=1 1xi8=9 1xi8=0 1xi8=0 | {RESCALE} = INEXACT_ROUND | 2xi8"),
            V1_0,
            &[Int],
            &[InexactRound],
        ),
    ];
    for (text, version, profiles, extensions) in cases {
        let graph = line(text).graph();
        let needs = validate(&graph, &Conformance::default()).unwrap().needs;
        assert_eq!(
            (needs.version, &needs.profiles[..], &needs.extensions[..]),
            (version, profiles, extensions),
            "{text}"
        );
        assert_stays_valid(&graph, &graph);

        let least = Conformance { version, extensions: extensions.into(), ..Conformance::default() };
        let lacks = |lesser: Conformance, name: &str| {
            let faults = validate(&graph, &lesser).unwrap_err();
            assert!(faults.iter().all(|fault| fault.kind == Unavailable && fault.rule.contains(name)), "{faults:?}");
        };
        if version == V1_1 {
            lacks(Conformance { version: V1_0, ..least.clone() }, "version 1.1");
        }
        for &profile in profiles {
            lacks(
                Conformance { profiles: vec![if profile == Int { Fp } else { Int }], ..least.clone() },
                profile.name(),
            );
        }
        for extension in extensions {
            let others = extensions.iter().copied().filter(|other| other != extension).collect();
            lacks(Conformance { extensions: others, ..least.clone() }, extension.name());
        }
    }
}

/// `depth` conditionals, each in a branch of the one before.
fn nest(depth: usize) -> Graph {
    let nested = (0..depth).rev().fold(String::new(), |inner, outer| {
        let argument = format!("^bb0(%{}: tensor<i1>):", outer + 1);
        let branches = format!("{{ {argument} {inner} tosa.yield }}, {{ {argument} tosa.yield }}");
        format!("\"tosa.cond_if\"(%{outer}, %{outer}) ({branches}) : (tensor<i1>, tensor<i1>) -> ()")
    });
    read(format!("func.func @main(%0: tensor<i1>) {{ {nested} return }}"))
}

#[test]
fn each_limit_of_level_8k_is_exact() {
    let convolution = |taps: usize, dilation: usize, pad: usize| {
        let window = format!(
            "pad = array<i64: {pad}, 0, 0, 0>, stride = array<i64: 1, 1>, dilation = array<i64: {dilation}, 1>"
        );
        line(&format!("conv2d | 1x9000x1x1xi8 1x{taps}x1x1xi8 1xi32 1xi8=0 1xi8=0 | {window} | *xi32")).graph()
    };
    let graph = |text: String| line(&text).graph();
    type Maker<'a> = &'a dyn Fn(usize) -> Graph;
    let cases: [(Maker, usize, &str); _] = [
        (&|n| graph(format!("reshape | 1xi8 [1{}] | | *xi8", ",1".repeat(n - 1))), 6, "MAX_RANK"),
        (&|n| graph(format!("tile | 1xi32 [{n}] | | *xi32")), (1 << 29) - 1, "MAX_LOG2_SIZE"),
        (&|n| graph(format!("concat | {} | axis = 0 : i32 | *xi8", "1xi8 ".repeat(n))), 64, "MAX_TENSOR_LIST_SIZE"),
        (&|n| graph(format!("concat_shape | {} | | [1{}]", "[1] ".repeat(n), ",1".repeat(n - 1))), 16, "MAX_SHAPE_LEN"),
        (
            &|n| graph(format!("max_pool2d | 1x9000x1x1xi8 | kernel = array<i64: {n}, 1>, {WINDOW} | *xi8")),
            8192,
            "MAX_KERNEL",
        ),
        (&|n| graph(format!("max_pool2d_adaptive | 1x1x1x1xi8 [1,1] [1,{n}] [0,0,0,0] | | *xi8")), 8192, "MAX_STRIDE"),
        (
            &|n| graph(format!("resize | 1x2x2x1xf32 [1,1,{n},1] [0,0] [0,0] | mode = BILINEAR | *xf32")),
            256,
            "MAX_SCALE",
        ),
        (&|n| graph(format!("rfft2d | 1x{}x2xf32 | | *xf32 *xf32", 1 << n)), 13, "MAX_KERNEL"),
        (&|n| convolution(n, 8, 0), 1024, "dilation times the kernel's size reaches 8200"),
        (&|n| convolution(1, 1, n), 8192, "pad reaches 8193"),
        (&nest, 6, "MAX_NESTING"),
    ];
    let eight_k = Conformance { level: Level::EightK, ..Conformance::default() };
    for (graph, limit, part) in cases {
        assert_eq!(validate(&graph(limit), &eight_k).unwrap().level, Level::EightK, "{part}");
        assert_eq!(validate(&graph(limit + 1), &Conformance::default()).unwrap().level, Level::None, "{part}");
        has_fault(&graph(limit + 1), &eight_k, FaultKind::Level, part);
    }
    has_fault(&line("reshape | *xi8 [2] | | 2xi8").graph(), &eight_k, FaultKind::Level, "is unranked");
}
