//! Block scaling.

use tosajit_frontend::ElementType::*;
use tosajit_frontend::{
    Conformance, ElementType, Extension, Graph, OpKind, Syntax, Tensor, Version, canonicalize, evaluate, pack_bits,
    read_bytes, specialize, unpack_bits, validate, verify, write_text,
};

use crate::notation::line;
use crate::support::*;

const FP4: &str = "!tosa.block_scaled<BLOCK_SHAPE_32:f8E8M0FNU:f4E2M1FN>";
const SIZE: &str = "| block_size = BLOCK_SIZE_32";

fn graph(text: &str) -> Graph {
    line(&text.replace("FP4", FP4).replace("| SIZE", SIZE)).graph()
}

fn constants(graph: &Graph) -> Vec<&Tensor> {
    graph.ops().iter().filter_map(|op| graph.constant(op.result())).collect()
}

#[test]
fn every_format_gives_the_same_blocks() {
    let graph = read(fixture("blocks.mlir"));
    verify(&graph).unwrap();
    let [fp4, _, fp6, int8, plain_int8, plain_fp6] = constants(&graph)[..] else { panic!("six constants") };
    assert_eq!(fp4.floats()[..4], [0.375, -1.5, 0.125, 0.0]);
    assert_eq!([fp6.float(31), fp6.float(32)], [-28.0 * 2f64.powi(-127), -28.0 * 2f64.powi(127)]);
    assert_eq!(int8.floats()[..2], [-4.0, 127.0 / 32.0]);
    assert_eq!(plain_int8.floats(), [1.0 / 64.0, -2.0 / 64.0, 1.0]);
    assert_eq!(plain_fp6.floats(), [0.5, 4.0, -1.0, 7.5, 0.125]);

    let written = [text(&graph, Syntax::Llvm24).into(), text(&graph, Syntax::Generic).into(), flatbuffer(&graph)];
    for bytes in written.into_iter().chain([fixture("blocks.mlirbc"), fixture("blocks.tosa")]) {
        let back = read(bytes);
        assert_eq!(constants(&back), constants(&graph));
        assert!(back.ops().iter().map(|op| &op.attributes).eq(graph.ops().iter().map(|op| &op.attributes)));
        assert_eq!(back.element(back.inputs()[0].value), ScaledF4E2M1);
    }
    for nan in ["{0xFF}", "{0x7FF8000000000000}"] {
        let graph = read(fixture_text("blocks.mlir").replace("{0.25}", nan));
        assert!(constants(&graph)[0].float(0).is_nan() && printed(&graph).contains("{0x7FF8000000000000}"));
    }
    assert!(write_text(&graph, Syntax::Llvm22, &mut Vec::new()).unwrap_err().to_string().contains("LLVM 24"));
}

#[test]
fn narrow_floats_are_one_stream_of_bits() {
    assert_eq!(pack_bits(&[0x01, 0x0f, 0x03], 4), [0xf1, 0x03]);
    assert_eq!(pack_bits(&[4, 24, 40, 31, 1], 6), [4, 134, 126, 1]);
    assert_eq!(unpack_bits(&[4, 134, 126, 1], 6, 5).unwrap(), [4, 24, 40, 31, 1]);
}

#[test]
fn faults_of_blocks_are_located() {
    let cases = [
        (
            "cast | 2x48xf32 | | 2x48xFP4",
            "has the shape [2, 48], whose last dimension is no multiple of the block size 32",
        ),
        ("cast | 2x48xf32 | | *xFP4", "no multiple of the block size"),
        ("cast | f32 | | FP4", "has rank 0"),
        ("cast | 32xi8 | | 32xFP4", "does not take the element types"),
        ("reshape | 2x32xFP4 [4,16] | | ?x?xFP4", "has the shape [4, 16]"),
        ("transpose | 32x32xFP4 | perms = array<i32: 1, 0> | 32x32xFP4", "must stay last"),
        ("slice | 64xFP4 [16] [32] | | 32xFP4", "start must end with a multiple of the block size 32"),
        ("resize | 1x2x2x32xFP4 [2,1,2,1] [0,0] [0,0] | mode = BILINEAR | *xFP4", "BILINEAR cannot resize"),
        ("matmul_t | 1x1x32xFP4 1x1x32xf16 1xf16=0.0 1xf16=0.0 | | *xf32", "does not take the element types"),
        ("cast_to_block_scaled | 40xf32 | SIZE | *xf4E2M1FN *xf8E8M0FNU", "no multiple of the block size"),
        (
            "cast_to_block_scaled | 64xf32 | SIZE | 64xf4E2M1FN 1xf8E8M0FNU",
            "output_scale must have the shape [2], found [1]",
        ),
        (
            "cast_from_block_scaled | 3x64xf4E2M1FN 3x64xf8E8M0FNU | SIZE | *xf32",
            "input_scale must have the shape [3, 2], one scale for each 32 values of input_data, found [3, 64]",
        ),
        (
            "cast_from_block_scaled | 32xf4E2M1FN 1xf8E8M0FNU | block_size = BLOCK_SIZE_1 | *xf32",
            "must be BLOCK_SIZE_32",
        ),
        ("reshape_block_scaled | 32xi8 [32] | SIZE | 32xi8", "must be BLOCK_SIZE_1 without scales"),
        (
            "matmul_t_block_scaled | 1x1x32xf8E5M2 1x1x1xf8E8M0FNU 2x1x32xf8E5M2 2x1x1xf8E8M0FNU | SIZE | *xf32",
            "must have 1 batch, or as many as A",
        ),
    ];
    for (text, part) in cases {
        let graph = graph(text);
        assert_fails(verify(&graph), part);
        assert_fails(verify(&graph), " at line ");
    }
    let source = fixture_text("blocks.mlir");
    assert_fails(verify(&read(source.replace("{0.25}", "{0.25, 1.0}"))), "needs 1 scales, found 2");
    assert_fails(read_bytes(source.replace("f4E2M1FN>\n", "f4E2M1FN, {1.0}>\n").into()), "may list scales");
    assert_fails(read_bytes(source.replace("{0.25}", "{-0.25}").into()), "is not a value of f8E8M0FNU");
    let dynamic = graph("cast | ?xFP4 | | ?xf32");
    assert_fails(specialize(&dynamic, &[&[40]], &Default::default()), "no multiple of the block size");
}

#[test]
fn blocks_need_their_extensions() {
    use Extension::*;
    let cases: [(_, &[Extension]); 3] = [
        ("cast | 32xbf16 | | 32xFP4", &[Bf16, MxCommon, MxFp4E2M1]),
        ("cast_from_block_scaled | 32xf8E4M3FN 1xf8E8M0FNU | SIZE | 32xf32", &[MxCommon, MxFp8E4M3]),
        ("row_gather | 1x4x32xFP4 1x2xi32 1xi32=1 | | 1x2x32xFP4", &[MxCommon, MxFp4E2M1]),
    ];
    for (text, extensions) in cases {
        let graph = graph(text);
        let needs = validate(&graph, &Conformance::default()).unwrap().needs;
        assert_eq!((needs.version, &needs.extensions[..]), (Version::V1_1, extensions));
        assert_stays_valid(&graph, &canonicalize(graph.clone(), Default::default()));
    }
}

/// The scale, and the first two values, for a block that begins with `numbers`.
fn quantized(element: ElementType, numbers: [f64; 2]) -> [f64; 3] {
    let block = floats(&[&numbers[..], &[0.0; 30]].concat());
    let like = Tensor::from_bytes(element, &[32], Vec::new());
    let result = evaluate(&single(OpKind::Cast, &[block], attributes!(), &like), &[]).unwrap().remove(0);
    [result.scales().unwrap().float(0), result.values().float(0), result.values().float(1)]
}

#[test]
fn a_block_takes_the_least_scale_at_which_nothing_overflows() {
    assert_eq!(quantized(ScaledF4E2M1, [6.99, -0.75]), [1.0, 6.0, -1.0]);
    assert_eq!(quantized(ScaledF4E2M1, [7.0, -0.5]), [2.0, 4.0, -0.0]);
    assert_eq!(quantized(ScaledF8E4M3, [464.0, 1.0]), [1.0, 448.0, 1.0]);
    assert_eq!(quantized(ScaledF8E4M3, [465.0, 1.0]), [2.0, 240.0, 0.5]);
    assert_eq!(quantized(ScaledInt8, [-0.25, 0.1]), [0.25, -1.0, 26.0 / 64.0]);
    assert_eq!(quantized(ScaledF6E2M3, [0.0, 0.0]), [2f64.powi(-127), 0.0, 0.0]);
    assert!(quantized(ScaledF8E5M2, [f64::INFINITY, 1.0]).iter().all(|value| value.is_nan()));
}

#[test]
fn cast_to_block_scaled_keeps_every_value_within_the_greatest_number() {
    let types = [(F4E2M1, 6.0), (F6E2M3, 7.5), (F6E3M2, 28.0), (F8E4M3, 448.0), (F8E5M2, 57344.0)];
    for (element, greatest) in types.into_iter().chain([(MxInt8, 127f32 / 64.0)]) {
        for (number, scale) in [(greatest, 1.0), (greatest.next_up(), 2.0)] {
            let text = format!("cast_to_block_scaled | 32xf32={number:?} | SIZE | 32x{element} 1xf8E8M0FNU");
            assert_eq!(evaluate(&graph(&text), &[]).unwrap()[1].floats(), [scale], "{text}");
        }
    }
}

#[test]
fn only_weights_stay_in_blocks() {
    let kinds = |user: &str| {
        let graph = read(format!(
            "func.func @main(%x: tensor<1x1x32xf32>) -> tensor<*xf32> {{
               %w = tosa.const values(dense<tensor<1x1x32x{}, {{2.0}}>> : 1.5 : f4E2M1FN>) : () -> tensor<1x1x32x{FP4}>
               %z = tosa.const values(dense<0.0> : tensor<1xf32>) : () -> tensor<1xf32>
               %d = tosa.cast %w : (tensor<1x1x32x{FP4}>) -> tensor<1x1x32xf32>
               %y = {user} -> tensor<*xf32>
               return %y : tensor<*xf32>
             }}",
            FP4.trim_end_matches('>')
        ));
        let canonical = specialize(&graph, &[&[1, 1, 32]], &Default::default()).unwrap();
        canonical.ops().iter().map(|op| op.kind).filter(|kind| !kind.is_constant()).collect::<Vec<_>>()
    };
    let both = "tensor<1x1x32xf32>, tensor<1x1x32xf32>";
    assert_eq!(kinds(&format!("tosa.add %x, %d : ({both})")), [OpKind::Add]);
    let product = format!("tosa.matmul_t %x, %d, %z, %z : ({both}, tensor<1xf32>, tensor<1xf32>)");
    assert_eq!(kinds(&product), [OpKind::CastFromBlockScaled, OpKind::MatmulT]);
}

#[test]
fn constants_are_quantized_while_compiling() {
    let canonical = specialize(&graph("cast | 64xf32=3.39 | | 64xFP4"), &[], &Default::default()).unwrap();
    let parts: Vec<_> =
        canonical.outputs().iter().map(|port| canonical.constant(port.value).unwrap().floats()).collect();
    assert_eq!(parts, [vec![6.0; 64], vec![0.5; 2]]);
}

#[test]
fn operators_from_before_blocks_refuse_them() {
    assert_fails(verify(&graph("negate | 32xFP4 | | 32xFP4")), "no multiple of the block size");
}
