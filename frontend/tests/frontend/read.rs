use std::path::Path;

use tosajit_frontend::ElementType::*;
use tosajit_frontend::{Error, Graph, Port, Tensor, evaluate, read_bytes, read_file};

use crate::support::*;

const TEXT: &str = include_str!("../fixtures/layers.mlir");
const FLATBUFFER: &[u8] = include_bytes!("../fixtures/layers.tosa");

fn read(text: &str) -> Result<Graph, Error> {
    read_bytes(text.into())
}

fn names(ports: &[Port]) -> Vec<&str> {
    ports.iter().map(|port| port.name.as_str()).collect()
}

/// The sums are 11, 15, 23, 27 in channel 1, and 37, 47, 67, 77 in channel 0, which is halved and rounded up twice.
fn assert_is_layers(graph: &Graph) {
    let outputs = evaluate(graph, &[counting(I8, &[1, 3, 3, 1])]).unwrap();
    assert_eq!(outputs[0].ints(), [1, 1, 1, 1]);
    assert_eq!(outputs[1].floats(), [10.5, 11.0, 12.0, 15.0, 17.0, 23.0, 20.0, 25.0]);
}

#[test]
fn both_formats_give_the_same_graph() {
    let [text, binary] = ["mlir", "tosa"].map(|extension| {
        read_file(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/layers").with_extension(extension))
            .unwrap()
    });
    assert_is_layers(&text);
    assert_is_layers(&binary);
    assert_eq!(text.ops().len(), binary.ops().len());
    for (a, b) in text.ops().iter().zip(binary.ops()) {
        assert_eq!((a.kind, &a.operands, &a.attributes), (b.kind, &b.operands, &b.attributes));
        assert_eq!(text.constant(a.result()), binary.constant(b.result()));
    }
    assert_eq!((names(text.inputs()), names(text.outputs())), (vec!["image"], vec!["class", "score"]));
    assert_eq!(text.ops()[8].location.to_string(), "line 13, column 10");
    assert_eq!(binary.ops()[8].location.to_string(), "operator 8 (output 'layer_8')");
}

#[test]
fn text_is_read_however_it_was_saved() {
    let variants = [
        TEXT.replace('\n', "\r\n"),
        format!("\u{feff}{TEXT}"),
        TEXT.replace("  ", "\t"),
        format!("//  TOSA, größer\n{TEXT}// no newline"),
        TEXT.replace("DOUBLE_ROUND", "\"DOUBLE_ROUND\"").replace("IGNORE", "#tosa.nan_mode<IGNORE>"),
        format!(
            "#a = loc(\"f)\":1:2)\n{}",
            TEXT.replace("-> tensor<4x2xi8>", "-> tensor<4x2xi8> loc(fused[#a, \"b\"(#a)])")
        ),
    ];
    for text in variants {
        assert_is_layers(&read(&text).unwrap());
    }
}

#[test]
fn generic_form_and_port_names() {
    let graph = read(
        r#""builtin.module"() ({
          "func.func"() <{arg_attrs = [{tosa.tensor_name = "a\0Ab"}, {}], sym_name = "f",
                          function_type = (tensor<2xi8>, tensor<i1>) -> tensor<2xi32>}> ({
          ^bb0(%a: tensor<2xi8>, %b: tensor<i1>):
            %0 = "tosa.cast"(%a) <{input_unsigned = true}> : (tensor<2xi8>) -> tensor<2xi32>
            "func.return"(%0) : (tensor<2xi32>) -> ()
          }) : () -> ()
        }) : () -> ()"#,
    )
    .unwrap();
    assert_eq!((names(graph.inputs()), names(graph.outputs())), (vec!["a\nb", "input_1"], vec!["output_0"]));
    let flag = zeros(Bool, &[]);
    assert_eq!(evaluate(&graph, &[vector(I8, &[255, 1]), flag.clone()]).unwrap(), [vector(I32, &[255, 1])]);
    assert_fails(evaluate(&graph, &[flag.clone(), flag]), r"input 'a\nb' must be a tensor<2xi8>, found tensor<i1>");
}

fn constant(literal: &str, ty: &str) -> Result<Tensor, Error> {
    let ty = format!("tensor<{ty}>");
    let graph = read(&format!(
        "func.func @main() -> {ty} {{ %0 = tosa.const {{values = dense<{literal}> : {ty}}} : () -> {ty} return %0 : {ty} }}"
    ))?;
    Ok(graph.constant(graph.outputs()[0].value).unwrap().clone())
}

#[test]
fn constants() {
    let cases = [
        ("[[1, -2], [255, -128]]", "2x2xi8", ints(I8, &[2, 2], &[1, -2, -1, -128])),
        ("\"0x0100FEFF\"", "2xi16", vector(I16, &[1, -2])),
        ("\"0xFEFFFFFFFFFF\"", "2xi48", vector(I48, &[-2, -2])),
        ("[true, false]", "2xi1", vector(Bool, &[1, 0])),
        ("\"0x05\"", "3xi1", vector(Bool, &[1, 0, 1])),
        ("\"0x010001\"", "3xi1", vector(Bool, &[1, 0, 1])),
        ("-9223372036854775808", "i64", ints(I64, &[], &[i64::MIN])),
        ("[-0.0, 2.5E-1, 0xFF800000]", "3xf32", floats(&[-0.0, 0.25, f64::NEG_INFINITY])),
        ("1.5", "1xf16", Tensor::from_bytes(F16, &[1], vec![0x00, 0x3E])),
    ];
    for (literal, ty, expected) in cases {
        assert_eq!(constant(literal, ty).unwrap(), expected, "{literal}");
    }
    assert_eq!(constant("7", "1000000x1000000xi32").unwrap().stored_bytes(), [7, 0, 0, 0]);
    assert_fails(constant("256", "1xi8"), "'256' is not a value of i8");
    assert_fails(constant("1.5", "1xi32"), "'1.5' is not a value of i32");
    assert_fails(constant("[[1], [2, 3]]", "3xi8"), "must have one length");
    assert_fails(constant("[1, 2]", "3xi8"), "a list of shape [2] is not a tensor<3xi8>");
    assert_fails(constant("\"0x0102\"", "3xi8"), "2 bytes of data are not a tensor<3xi8>");
    assert_fails(constant("\"0x0G\"", "1xi8"), "hex digits");
    assert_fails(constant(&("[".repeat(100_000) + &"]".repeat(100_000)), "1xi8"), "nesting is deeper than 64");
}

#[test]
fn bad_text_is_named_and_located() {
    let cases = [
        ("tosa.cast", "tosa.sinh", "unsupported operator 'sinh' at line 18, column 10"),
        (
            "tosa.cast %4",
            "\"tfl.quantize\"(%4)",
            "'tfl.quantize' at line 18, column 10 is an operator of TensorFlow Lite",
        ),
        ("tosa.cast %4", "torch.aten.relu %4", "is an operator of PyTorch"),
        (
            "-> tensor<4x2xi8>",
            "-> tensor<4x2x!tosa.block_scaled<BLOCK_SHAPE_16:f8E8M0FNU:f4E2M1FN>>",
            "a block other than BLOCK_SHAPE_32",
        ),
        ("tosa.cast %4", "tosa.cast %4#1", "'%4' has no result of that number"),
        ("tosa.cast %4", "tosa.cast %9", "line 18, column 20: '%9' is not defined"),
        ("tosa.cast %4", "tosa.cast\u{a0}%4", "column 19: the character U+00A0 may stand only in a comment"),
        ("%5 =", "%4 =", "'%4' is defined twice"),
        ("(tensor<4x2xi8>)", "(tensor<8xi8>)", "is a tensor<4x2xi8>, but is used as a tensor<8xi8>"),
        ("DOUBLE_ROUND", "UP", "'rounding_mode' must be SINGLE_ROUND"),
        ("axis", "axes", "the attribute 'axes' of argmax at line 16"),
        ("25 : i8", "25 : i16", "'max_val' must be a value of the result's element type"),
        ("-> tensor<4x2xi8>", "-> tensor<4x2xi7>", "the type 'i7'"),
    ];
    for (from, to, message) in cases {
        assert_fails(read(&TEXT.replace(from, to)), message);
    }
    assert_fails(read(&"module {".repeat(100_000)), "nesting is deeper than 64");
    assert_fails(read("module {}"), "no function");
}

#[test]
fn files_that_are_not_models() {
    assert_fails(read_file(Path::new("no/such\nmodel.tosa")), r"cannot read 'no/such\nmodel.tosa'");
    assert_fails(read_file(Path::new(env!("CARGO_MANIFEST_DIR"))), "cannot read");
    assert_fails(read(""), "empty");
    assert_fails(read("\x1c\0\0\0TFL3"), "TensorFlow Lite");
    assert_fails(read("\x08\x07\x12"), "ONNX");
    assert_fails(read("\x1c\0\0\0ET13"), "of the format ET13; tosajit reads ET12");
    assert_fails(read("{\n  \"version\": {}"), "JSON");
    assert_fails(read("\0\x01\x02"), "unknown format");
    assert_fails(read_bytes(b"ML\xEFR\x0F".into()), "bytecode is of version 7");
    // A root table whose only field is a version of 0.80, with its 0 left out.
    let old = b"\x10\0\0\0TOSA\x06\0\x08\0\x04\0\0\0\x08\0\0\0\x0C\0\0\0\x08\0\x08\0\0\0\x04\0\x08\0\0\0\x50\0\0\0";
    assert_fails(read_bytes(old.into()), "TOSA 0.80, whose schema differs");
    assert_fails(read("hello"), "expected an operation of MLIR");
    assert_fails(read_bytes(FLATBUFFER[..FLATBUFFER.len() / 2].to_vec()), "truncated or corrupt");
}

#[test]
fn a_truncated_file_is_refused_unless_the_whole_graph_is_left() {
    for file in [FLATBUFFER, TEXT.as_bytes()] {
        let graphs = (0..=file.len()).filter_map(|length| read_bytes(file[..length].to_vec()).ok());
        assert!(graphs.inspect(assert_is_layers).count() > 0);
    }
}

#[test]
fn a_flatbuffer_may_store_filler_after_a_constant_but_not_other_values() {
    let weights = [1, 2, 3, 4, 0xFF, 0xFE, 5, 2];
    let find = |file: &[u8], part: &[u8]| file.windows(part.len()).position(|window| window == part).unwrap();
    let words = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
    // Halves the weight's first dimension, which leaves four bytes over.
    let with_data = |data: [u8; 8]| {
        let mut file = FLATBUFFER.to_vec();
        file[find(FLATBUFFER, &words(&[4, 2, 2, 2, 1])) + 4] = 1;
        file[find(FLATBUFFER, &weights)..][..8].copy_from_slice(&data);
        read_bytes(file).map(|graph| graph.constant(graph.ops()[0].result()).unwrap().ints())
    };
    assert_eq!(with_data([1, 2, 3, 4, 0, 0, 0, 0]).unwrap(), [1, 2, 3, 4]);
    assert_eq!(with_data([1, 2, 3, 4, 1, 2, 3, 4]).unwrap(), [1, 2, 3, 4]);
    assert_fails(with_data(weights), "is a tensor<1x2x2x1xi8>, but has 8 bytes");
}
