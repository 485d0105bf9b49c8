//! `tosajit refmodel`, as scripts call the reference model.

use std::fs;

use crate::support::{Scratch, f32_npy, finish, i32_npy, subtraction, succeeds};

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
fn only_an_invalid_graph_is_status_2() {
    let scratch = test_folder(&subtraction("i32"));
    scratch.file("invalid.mlir", subtraction("i1"));
    let (code, message) = status(&scratch, &["--tosa_file", "invalid.mlir"]);
    assert!(code == Some(2) && message.contains("sub"), "{code:?} {message}");
    scratch.file("floats.mlir", subtraction("f32"));
    for (flags, word) in [
        (["--tosa_file=floats.mlir", "--precise_mode=1"], "f64"),
        (["--custom_op_lib_path", "ops.so"], "custom_op_lib_path"),
        (["--tosa_level", "NINEK"], "NINEK"),
        (["--variable_name=v", "--variable_file=v.npy"], "'v'"),
        (["--tosa_file", "missing.tosa"], "missing.tosa"),
        (["--tosa_file", "test.json"], "flatc"),
        (["--ifm_name", "a,c"], "'c'"),
        (["--ifm_name", "a,a"], "has no file"),
        (["--ifm_file", "a.npy"], "ifm_file has 1"),
    ] {
        let (code, message) = status(&scratch, &flags);
        assert!(code == Some(3) && message.contains(word), "{flags:?}: {code:?} {message}");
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

#[test]
fn the_flags_of_arms_runner_are_taken() {
    let scratch = test_folder(&subtraction("i32"));
    for flags in [["--eval", "0"], ["--output_tensors", "0"]] {
        assert_eq!(status(&scratch, &flags), (Some(0), String::new()));
        assert!(fs::read(scratch.path("d.npy")).is_err());
    }
    let flags = ["-d", "ALL", "-l", "HIGH", "--dump_intermediates", "1", "--precise_mode=1", "--terminate_early"];
    assert_eq!(status(&scratch, &flags), (Some(0), String::new()));
    assert_eq!(values(&scratch.path("d.npy")), [9, 18, 27, 36, 45, 54]);
}

/// A test whose graph gives `%d` from the 2x3 tensors `%a` and `%b`.
fn folder_of(declarations: &str, body: &str) -> Scratch {
    test_folder(&format!(
        r#"!t = tensor<2x3xi32>
           {declarations}
           func.func @main(%a: !t, %b: !t) -> !t attributes {{tf.entry_function = {{inputs = "a,b", outputs = "d"}}}} {{
             {body}
             return %d : !t }}"#
    ))
}

#[test]
fn a_require_that_the_inputs_break_is_status_1() {
    let binary = |name| format!("%d = tosa.{name} %a, %b : (!t, !t) -> !t");
    let sum = "%s = tosa.reduce_sum %b {axis = 1 : i32} : (!t) -> tensor<2x1xi32>
               %d = tosa.bitwise_or %a, %s : (!t, tensor<2x1xi32>) -> !t";
    let scatter = "%column = tosa.const_shape {values = dense<[1, 6, 1]> : tensor<3xindex>} : () -> !tosa.shape<3>
        %row = tosa.const_shape {values = dense<[1, 6]> : tensor<2xindex>} : () -> !tosa.shape<2>
        %both = tosa.const_shape {values = dense<[2, 3]> : tensor<2xindex>} : () -> !tosa.shape<2>
        %v = tosa.reshape %a, %column : (!t, !tosa.shape<3>) -> tensor<1x6x1xi32>
        %i = tosa.reshape %b, %row : (!t, !tosa.shape<2>) -> tensor<1x6xi32>
        %s = tosa.scatter %v, %i, %v : (tensor<1x6x1xi32>, tensor<1x6xi32>, tensor<1x6x1xi32>) -> tensor<1x6x1xi32>
        %d = tosa.reshape %s, %both : (tensor<1x6x1xi32>, !tosa.shape<2>) -> !t";
    // It divides until every quotient is negative. With 0 for a quotient, that would be never.
    let endless = r#"%zero = tosa.const {values = dense<0> : !t} : () -> !t
        %d = "tosa.while_loop"(%a) ({ ^bb0(%x: !t):
            %open = tosa.greater_equal %x, %zero : (!t, !t) -> tensor<2x3xi1>
            %rows = tosa.reduce_any %open {axis = 0 : i32} : (tensor<2x3xi1>) -> tensor<1x3xi1>
            %any = tosa.reduce_any %rows {axis = 1 : i32} : (tensor<1x3xi1>) -> tensor<1x1xi1>
            tosa.yield %any : tensor<1x1xi1>
          }, { ^bb0(%x: !t):
            %q = tosa.intdiv %x, %b : (!t, !t) -> !t
            tosa.yield %q : !t }) : (!t) -> !t"#;
    for (body, good, bad, words) in [
        (&*binary("add"), [1, 1, 1, 1, 1, i32::MAX - 60], i32::MAX - 59, "add at"),
        (&binary("logical_left_shift"), [0, 1, 2, 3, 4, 31], 40, "from 0 to 31"),
        (&binary("intdiv"), [1, 2, 3, 4, 5, -1], 0, "a divisor is 0"),
        (sum, [i32::MAX, -1, 1, i32::MAX, -9, 9], 10, "a partial sum overflows"),
        (scatter, [5, 4, 3, 2, 1, 0], 4, "a row twice"),
        (endless, [-1; 6], 0, "a divisor is 0"),
    ] {
        let scratch = folder_of("", body);
        scratch.file("b.npy", i32_npy("6,", &[&good[..5], &[bad]].concat()));
        let (code, message) = status(&scratch, &[]);
        assert!(code == Some(1) && message.contains(words), "{body}: {code:?} {message}");
        assert!(fs::read(scratch.path("d.npy")).is_err());
        scratch.file("b.npy", i32_npy("6,", &good));
        assert_eq!(status(&scratch, &[]), (Some(0), String::new()), "{body}");
    }

    let scratch = test_folder(&subtraction("f32").replace("tosa.sub", "tosa.pow"));
    scratch.file("b.npy", f32_npy("6,", &[2.0; 6]));
    for (base, expected) in [(-1.0, 1), (f32::NAN, 1), (0.0, 0)] {
        scratch.file("a.npy", f32_npy("6,", &[1.0, 2.0, 3.0, 4.0, 5.0, base]));
        assert_eq!(status(&scratch, &[]).0, Some(expected), "{base}");
    }
}

#[test]
fn a_require_that_constants_break_is_status_1() {
    let scratch = folder_of(
        "",
        "%k = tosa.const {values = dense<0> : !t} : () -> !t
 %d = tosa.intdiv %a, %k : (!t, !t) -> !t",
    );
    for flag in ["--validate_only=0", "--validate_only=1", "--no-fold"] {
        assert_eq!(status(&scratch, &[flag]).0, Some(1), "{flag}");
    }
}

#[test]
fn variables_are_saved_to_their_files_and_start_from_them_if_asked() {
    let body = "%old = tosa.variable_read @total : !f
                %more = tosa.cast %b : (!t) -> !f
                %new = tosa.add %old, %more : (!f, !f) -> !f
                tosa.variable_write @total, %new : !f
                %d = tosa.cast %new : (!f) -> !t";
    let scratch = folder_of("!f = tensor<2x3xf32>\n tosa.variable @total = dense<100.0> : !f", body);
    let total = || values(&scratch.path("total.npy")).into_iter().map(|bits| f32::from_bits(bits as u32) as i32);
    let resume = "--initialize_variable_tensor_from_numpy=1";
    assert_eq!(status(&scratch, &[resume]).0, Some(3));
    for _ in 0..2 {
        assert_eq!(status(&scratch, &["--variable_name=total", "--variable_file=total.npy"]), (Some(0), String::new()));
        assert_eq!(total().collect::<Vec<_>>(), [101, 102, 103, 104, 105, 106]);
    }
    // This is the name of its tensor in the flatbuffer.
    let named = r#"{"variable_name": ["variable"], "variable_file": ["total.npy"], "#;
    scratch.file("desc.json", fs::read_to_string(scratch.path("desc.json")).unwrap().replace('{', named));
    assert_eq!(status(&scratch, &[resume]), (Some(0), String::new()));
    assert_eq!(values(&scratch.path("d.npy")), [102, 104, 106, 108, 110, 112]);
    assert_eq!(total().collect::<Vec<_>>(), values(&scratch.path("d.npy")));
}
