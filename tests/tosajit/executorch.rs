//! ExecuTorch programs. `scripts/executorch_fixtures.py` makes them, and the values that PyTorch gives.

use std::fs;

use tosajit::{Error, Graph, TensorInfo};

use crate::support::*;

fn path(name: &str) -> String {
    format!("tests/executorch/{name}")
}

fn program(name: &str) -> String {
    path(&format!("{name}.pte"))
}

/// Runs `model` on the inputs of the fixture `name`, and compares the outputs.
#[track_caller]
fn assert_gives(model: &str, name: &str, flags: &[&str]) {
    let [inputs, outputs] = ["inputs", "outputs"].map(|side| path(&format!("{name}.{side}.npz")));
    succeeds(&[&["run", model, "--input", &inputs, "--expect", &outputs], flags].concat());
}

const EXACTLY: &[&str] = &["--atol", "0", "--rtol", "0"];

fn types(tensors: &[TensorInfo]) -> Vec<String> {
    tensors.iter().map(ToString::to_string).collect()
}

#[test]
fn a_method_gives_what_pytorch_gives() {
    for name in ["interface", "dropped", "constant", "channels_last", "dynamic", "mxfp4", "mxfp8"] {
        assert_gives(&program(name), name, &[]);
    }
}

#[test]
fn quantizing_is_exactly_that_of_executorch() {
    for name in ["int8", "int16", "uint8"] {
        assert_gives(&program(name), name, EXACTLY);
        assert_gives(&program(name), name, &[EXACTLY, &["--backend", "cranelift"]].concat());
    }
}

#[test]
fn the_interface_is_that_of_the_method() {
    let graph = Graph::load(program("interface")).unwrap();
    let inputs = ["'input_0' f32[2, 3]", "'input_1' ui8[4]", "'input_2' f32[2, 3]", "'input_3' f32[]"];
    assert_eq!(types(graph.inputs()), inputs);
    let shapes: Vec<_> = graph.outputs().iter().map(TensorInfo::shape).collect();
    assert_eq!(shapes, [&[][..], &[2, 3], &[2, 3], &[2, 3], &[]]);
    assert_eq!(Graph::load(program("channels_last")).unwrap().inputs()[0].shape(), [2, 3, 4, 5]);
    let dynamic = Graph::load(program("dynamic")).unwrap();
    assert_eq!([dynamic.inputs()[0].shape(), dynamic.outputs()[0].shape()], [[TensorInfo::DYNAMIC, 3]; 2]);
}

#[test]
fn a_method_is_chosen_by_name() {
    assert_gives(&program("methods"), "methods", &["--function", "decode"]);
    assert_gives(&program("only_method"), "methods", &[]);
    fails(&["bench", &program("methods")], &["no function 'forward'", "'decode', 'encode'", "--function"]);
    fails(&["check", &program("only_method"), "--function", "forward"], &["no function 'forward', only 'decode'"]);
}

#[test]
fn every_command_takes_a_program() {
    let (scratch, model) = (Scratch::new(), program("int8"));
    assert!(succeeds(&["check", &model]).contains("'input_0' tensor<1x2x2x64xf32>"));
    assert!(succeeds(&["bench", &model, "--runs", "1", "--profile"]).contains("max_pool2d"));
    assert!(succeeds(&["emit", &model, "--stage", "plan"]).contains("max_pool2d"));
    for (command, name) in [("opt", "model.tosa"), ("opt", "model.mlir"), ("compile", "model.tjit")] {
        succeeds(&[command, &model, "-o", &scratch.path(name)]);
        assert_gives(&scratch.path(name), "int8", EXACTLY);
    }
    let copy = scratch.file("model.pte", fs::read(&model).unwrap());
    fails(&["opt", &copy, "-o", &copy], &["would no longer be an ExecuTorch program"]);
}

#[test]
fn what_else_a_method_has_is_named() {
    let advice = ["import tosajit_executorch", "tosajit::executorch"];
    let cases: [(_, &[_]); 4] = [
        ("mixed", &["'forward' has 2 TOSA partitions, and 2 x aten::sort."]),
        ("mutable", &["has 1 TOSA partition, and 1 x aten::copy_, 1 x mutable buffer."]),
        ("other_backend", &["has no TOSA partition, and 1 x partition for XnnpackBackend.", "TOSAPartitioner"]),
        ("compiled", &["compiled already", "runs in ExecuTorch"]),
    ];
    for (name, words) in cases {
        fails(&["run", &program(name)], &[words, &advice].concat());
        assert!(matches!(Graph::load(program(name)), Err(Error::Unsupported { .. })));
    }
    fails(&["run", &program("ambiguous")], &["does not say which"]);
}

#[test]
fn damage_is_an_error_and_never_a_panic() {
    let file = fs::read(program("int8")).unwrap();
    for length in 8..file.len() {
        let error = Graph::from_bytes(&file[..length]).unwrap_err().to_string();
        assert!(error.starts_with("the ExecuTorch program is truncated or corrupt: "), "{length}: {error}");
    }
    for name in ["interface", "constant", "channels_last", "dynamic", "uint8"] {
        let file = fs::read(program(name)).unwrap();
        for (at, change) in (0..file.len()).flat_map(|at| [(at, 1), (at, 0x84)]) {
            let mut damaged = file.clone();
            damaged[at] ^= change;
            let result = Graph::from_bytes(damaged);
            assert!(!matches!(result, Err(Error::Internal { .. })), "{name}, byte {at}: {result:?}");
        }
    }
}
