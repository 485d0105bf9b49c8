//! `tosajit refmodel`, as scripts call the reference model.

use std::fs;

use crate::support::{Scratch, finish, i32_npy, subtraction, succeeds};

/// A folder with a flatbuffer of `text`, two inputs and their description.
fn test_folder(text: &str) -> Scratch {
    let scratch = Scratch::new();
    succeeds(&["opt", &scratch.file("test.mlir", text), "-o", &scratch.path("test.tosa")]);
    scratch.file("a.npy", i32_npy("2, 3", &[10, 20, 30, 40, 50, 60]));
    scratch.file("b.npy", i32_npy("6,", &[1, 2, 3, 4, 5, 6]));
    let description = r#"{"tosa_file": "test.tosa", "ifm_name": ["b", "a"], "ifm_file": ["b.npy", "a.npy"],
                          "ofm_name": ["d"], "ofm_file": ["d.npy"]}"#;
    scratch.file("desc.json", format!("\u{feff}{}", description.replace('\n', "\r\n")));
    scratch
}

fn status(scratch: &Scratch, flags: &[&str]) -> (Option<i32>, String) {
    let output = finish(&[&["refmodel", "--test_desc", &scratch.path("desc.json")], flags].concat());
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}

fn values(path: &str) -> Vec<i32> {
    fs::read(path).unwrap()[128..].as_chunks().0.iter().map(|&bytes| i32::from_le_bytes(bytes)).collect()
}

#[test]
fn flags_in_either_form_override_the_description() {
    let (scratch, elsewhere) = (test_folder(&subtraction("i32")), Scratch::new());
    assert_eq!(status(&scratch, &["--validate_only=1"]).0, Some(0));
    assert!(fs::read(scratch.path("d.npy")).is_err());
    assert_eq!(status(&scratch, &["--validate_only", "0", "--operator_fbs", "tosa.fbs"]).0, Some(0));
    assert_eq!(values(&scratch.path("d.npy")), [9, 18, 27, 36, 45, 54]);
    let header = String::from_utf8_lossy(&fs::read(scratch.path("d.npy")).unwrap()[10..128]).into_owned();
    assert_eq!(header.trim_end(), "{'descr': '<i4', 'fortran_order': False, 'shape': (2, 3), }");

    let empty = ["--tosa_file=", "--ofm_name=", "--flatbuffer_dir=", "--tosa_level=NONE", "--tosa_level=EIGHTK"];
    assert_eq!(status(&scratch, &empty), (Some(0), String::new()));

    let folder = format!("--output_dir={}", elsewhere.path(""));
    assert_eq!(status(&scratch, &["--ifm_name=a,b", "--ofm_file", "swapped.npy", &folder]).0, Some(0));
    assert_eq!(values(&elsewhere.path("swapped.npy")), [-9, -18, -27, -36, -45, -54]);
}

#[test]
fn a_bad_test_is_status_2() {
    let scratch = test_folder(&subtraction("i32"));
    scratch.file("invalid.mlir", subtraction("i1"));
    for (flags, word) in [
        (["--tosa_file", "invalid.mlir"], "sub"),
        (["--tosa_file", "missing.tosa"], "missing.tosa"),
        (["--tosa_file", "test.json"], "flatc"),
        (["--ifm_name", "a,c"], "'c'"),
        (["--ifm_name", "a,a"], "has no file"),
        (["--ifm_file", "a.npy"], "ifm_file has 1"),
    ] {
        let (code, message) = status(&scratch, &flags);
        assert!(code == Some(2) && message.contains(word), "{flags:?}: {code:?} {message}");
    }
}

#[test]
fn a_broken_level_or_index_is_status_1() {
    let scratch = test_folder(&subtraction("i32"));
    let pool = "func.func @main(%x: tensor<1x9000x1x1xi8>) -> tensor<1x1x1x1xi8> {
        %y = tosa.max_pool2d %x {kernel = array<i64: 9000, 1>, stride = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>}
          : (tensor<1x9000x1x1xi8>) -> tensor<1x1x1x1xi8>
        return %y : tensor<1x1x1x1xi8> }";
    scratch.file("pool.mlir", pool);
    assert_eq!(status(&scratch, &["--tosa_file=pool.mlir", "--validate_only=1"]).0, Some(1));
    assert_eq!(status(&scratch, &["--tosa_file=pool.mlir", "--validate_only=1", "--tosa_level=NONE"]).0, Some(0));

    let gather = r#"func.func @main(%a: tensor<1x6x1xi32>, %b: tensor<1x6xi32>) -> tensor<1x6x1xi32>
          attributes {tf.entry_function = {inputs = "a,b", outputs = "d"}} {
        %d = tosa.gather %a, %b : (tensor<1x6x1xi32>, tensor<1x6xi32>) -> tensor<1x6x1xi32>
        return %d : tensor<1x6x1xi32> }"#;
    let (code, message) = status(&test_folder(gather), &[]);
    assert!(code == Some(1) && message.contains("index 6 at position 5"), "{code:?} {message}");
}
