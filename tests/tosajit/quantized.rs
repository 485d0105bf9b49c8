//! TensorFlow Lite files, and the scales of inputs and outputs. `tflite/tests` compares the operators with LiteRT.

use std::fs;

use tosajit::{Error, Graph, Input, Options, Output, Quantization};

use crate::support::*;

const TFLITE: &str = "examples/digits/model.tflite";

/// Returns its input, under the names that a converter from TensorFlow writes.
const PASSING: &str = r#"
    !q = tensor<5x!quant.uniform<u8:f32, 0.5:100>>
    func.func @main(%x: !q {tf_saved_model.index_path = ["in"]}) -> (!q {tf_saved_model.index_path = ["out"]})
        attributes {tf.entry_function = {inputs = "serving_default_in:0", outputs = "PartitionedCall:0"}} {
      return %x : !q
    }"#;

fn pixels() -> Vec<u8> {
    let file = fs::read(DIGITS_INPUT).unwrap();
    file[file.len() - 640..].to_vec()
}

fn real_pixels() -> Vec<f32> {
    pixels().into_iter().map(|pixel| f32::from(pixel) / 16.0).collect()
}

#[test]
fn the_command_runs_a_file_on_integers_or_floats() {
    let scratch = Scratch::new();
    for input in [DIGITS_INPUT, &scratch.file("floats.npy", f32_npy("10, 8, 8, 1", &real_pixels()))] {
        let printed = succeeds(&["run", TFLITE, "--input", &format!("images={input}")]);
        assert_eq!(printed, "output 0: 'digits' i32[10]\n  0 1 2 3 4 5 6 7 8 9\n");
    }
    fails(&["run", TFLITE, "--function", "main"], &["'digits'", "'scores'"]);
    let cut = scratch.file("cut.tflite", &fs::read(TFLITE).unwrap()[..4000]);
    fails(&["run", &cut, "--input", DIGITS_INPUT], &["TensorFlow Lite"]);
}

#[test]
fn a_signature_gives_the_same_floats_everywhere() {
    let model = Graph::load_function(TFLITE, "scores").unwrap().compile(&Options::new()).unwrap();
    assert_eq!(model.inputs()[0].quantization(), Some(Quantization { scale: 0.0625, zero_point: 0 }));
    let scale = model.outputs()[0].quantization().unwrap().scale;
    let expected = Vec::from_iter(run(&model, &pixels()).into_iter().map(|step| f32::from(step as i8) * scale));

    let mut scores = [0f32; 100];
    model.session().unwrap().run(&[Input::new(&real_pixels())], &mut [Output::new(&mut scores)]).unwrap();
    assert_eq!(scores, *expected);
    let scratch = Scratch::new();
    let expect = format!("--expect={}", scratch.file("scores.npy", f32_npy("10, 10", &expected)));
    succeeds(&["run", TFLITE, "--function=scores", "--input", DIGITS_INPUT, "--dequantize", "--atol=0", &expect]);
}

#[test]
fn check_and_opt_take_a_file() {
    let printed = succeeds(&["check", TFLITE]);
    assert!(printed.contains("'images' tensor<10x8x8x1xi8>, scale 0.0625, zero point 0\n"), "{printed}");
    let scratch = Scratch::new();
    for name in ["digits.tosa", "digits.mlir"] {
        assert!(finish(&["opt", TFLITE, "-o", &scratch.path(name)]).status.success());
        succeeds(&["run", &scratch.path(name), "--input", DIGITS_INPUT, "--expect", "examples/digits/expected.npy"]);
    }
    let copy = scratch.file("copy.tflite", fs::read(TFLITE).unwrap());
    assert!(!finish(&["opt", &copy, "-o", &copy]).status.success());
    assert_eq!(fs::read(copy).unwrap(), fs::read(TFLITE).unwrap());
}

#[test]
fn mlir_has_scales_and_names_too() {
    let model = compile(PASSING, &Options::new());
    assert_eq!([model.inputs()[0].name(), model.outputs()[0].name()], ["in", "out"]);
    let (mut session, mut steps, mut floats) = (model.session().unwrap(), [0u8; 5], [0f32; 5]);
    let given = [-0.25, 0.25, 0.24, -1e30, f32::INFINITY];
    session.run(&[Input::new(&given)], &mut [Output::new(&mut steps)]).unwrap();
    assert_eq!(steps, [99, 101, 100, 0, 255]);
    session.run(&[Input::new(&steps)], &mut [Output::new(&mut floats)]).unwrap();
    assert_eq!(floats, [-0.5, 0.5, 0.0, -50.0, 77.5]);
    let refused = session.run(&[Input::new(&[0.0, 0.0, f32::NAN, 0.0, 0.0])], &mut [Output::new(&mut steps)]);
    assert!(matches!(refused, Err(Error::Buffer { message, .. }) if message.contains("NaN at position 2")));
}
