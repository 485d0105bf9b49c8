//! What `tosajit check` prints.

use crate::support::*;

const FAULTY: &str = "\
func.func @main(%x: tensor<2x3xi8>, %y: tensor<4xf32>) -> (tensor<2x3xi8>, tensor<3xf32>) {
  %0 = tosa.reverse %x {axis = 2 : i32} : (tensor<2x3xi8>) -> tensor<2x3xi8>
  %1 = tosa.exp %y : (tensor<4xf32>) -> tensor<3xf32>
  return %0, %1 : tensor<2x3xi8>, tensor<3xf32>
}
";

/// What the command says of a model that has faults, with its path as `MODEL`.
#[track_caller]
fn report(model: &str, flags: &[&str]) -> String {
    let output = finish(&[&["check", model], flags].concat());
    assert!(output.status.code() == Some(1), "{output:?}");
    String::from_utf8(output.stderr).unwrap().replace(model, "MODEL")
}

#[test]
fn a_valid_graph_is_summarized() {
    let expected = "\
input       'a' tensor<2x3xi64>
input       'b' tensor<2x3xi64>
output      'd' tensor<2x3xi64>
operators   1
         1  sub
version     1.1
profiles    pro_int or pro_fp
extensions  int64
level       8k
runs        yes
";
    let scratch = Scratch::new();
    let model = scratch.file("sub.mlir", subtraction("i64"));
    assert_eq!(succeeds(&["check", &model]), expected);
    assert_eq!(succeeds(&["check", &model, "--profiles=PRO_FP", "--extensions=int64", "--level=8K"]), expected);
    assert_eq!(finish(&["check", &model, "--extensions=int65"]).status.code(), Some(2));
}

#[test]
fn every_fault_is_shown_in_its_line() {
    let expected = "\
error[invalid]: reverse: axis must be from 0 to 1, found 2
 --> MODEL:2:8
  |
2 |   %0 = tosa.reverse %x {axis = 2 : i32} : (tensor<2x3xi8>) -> tensor<2x3xi8>
  |        ^^^^^^^^^^^^

error[invalid]: exp: the result must have the shape [4], found [3]
 --> MODEL:3:8
  |
3 |   %1 = tosa.exp %y : (tensor<4xf32>) -> tensor<3xf32>
  |        ^^^^^^^^

error[unavailable]: exp: (input1: f32) -> f32 needs the profile pro_fp
 --> MODEL:3:8
  |
3 |   %1 = tosa.exp %y : (tensor<4xf32>) -> tensor<3xf32>
  |        ^^^^^^^^

error: 'MODEL' has 3 faults
";
    let scratch = Scratch::new();
    for text in [FAULTY.into(), format!("\u{feff}{}", FAULTY.replace('\n', "\r\n"))] {
        assert_eq!(report(&scratch.file("faulty.mlir", text), &["--profiles", "pro_int"]), expected);
    }
    let unfinished = report(&scratch.file("syntax.mlir", FAULTY.replace("exp %y", "exp %z")), &[]);
    assert!(
        unfinished.starts_with("error[syntax]: '%z' is not defined before this use\n --> MODEL:3:17\n"),
        "{unfinished}"
    );
}

#[test]
fn a_fault_in_a_flatbuffer_has_its_position_and_names() {
    let scratch = Scratch::new();
    let model = scratch.path("sub.tosa");
    succeeds(&["opt", &scratch.file("sub.mlir", subtraction("f32")), "-o", &model]);
    let report = report(&model, &["--profiles", "pro_int"]);
    let parts =
        ["sub: (input1: f32, input2: f32) -> f32 needs", "MODEL, operator 0", "operands: 'a', 'b'", "results: 'd'"];
    assert!(parts.iter().all(|part| report.contains(part)), "{report}");
}

#[test]
fn a_report_stays_short_and_cannot_steer_a_terminal() {
    let scratch = Scratch::new();
    let comment = format!("tensor<3xf32> // \u{1b}[2J\u{9b}{}\n  return", "é".repeat(100_000));
    let texts = [
        FAULTY.replace("tensor<3xf32>\n  return", &comment),
        FAULTY.replace("  %1", &format!("{}%1", " ".repeat(5000))),
    ];
    for text in texts {
        let report = report(&scratch.file("long.mlir", text), &[]);
        assert!(report.len() < 2000 && report.contains("MODEL:3:"), "{report}");
        assert!(!report.contains(|c: char| c.is_control() && c != '\n'), "{report:?}");
    }
}

/// The status, and what is printed on standard output.
fn summary(text: &str) -> (i32, String) {
    let output = finish(&["check", &Scratch::new().file("model.mlir", text)]);
    (output.status.code().unwrap(), String::from_utf8(output.stdout).unwrap())
}

#[test]
fn the_interface_and_whether_it_runs_do_not_depend_on_the_status() {
    let unary = |operation: &str| {
        format!(
            "func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {{
               %y = {operation} : (tensor<2xf32>) -> tensor<2xf32>
               return %y : tensor<2xf32>
             }}"
        )
    };
    let custom = r#"tosa.custom %x {domain_name = "acme", operator_name = "warp", implementation_attrs = ""}"#;
    let cases = [
        (identity("2xui8"), 1, "2xui8", "yes\n", ""),
        (identity("?x2xui8"), 1, "?x2xui8", "yes, tried with inputs of [1, 2]\n", ""),
        (unary(custom), 0, "2xf32", "no: ", "warp"),
        (unary(r#""tfl.gelu"(%x)"#), 1, "2xf32", "no: ", "an operator of TensorFlow Lite"),
        (unary("tosa.reverse %x {axis = 1 : i32}"), 1, "2xf32", "no: ", "axis must be"),
        (identity("65536x65536xi8"), 0, "65536x65536xi8", "no: ", "the limit for one tensor"),
    ];
    for (text, status, ty, verdict, reason) in cases {
        let (found, printed) = summary(&text);
        let interface = format!("input       'input_0' tensor<{ty}>\noutput      'output_0' tensor<{ty}>\n");
        assert!(found == status && printed.starts_with(&interface), "{found}: {printed}");
        let (_, said) = printed.split_once("runs        ").unwrap();
        assert!(said.starts_with(verdict) && said.contains(reason), "{printed}");
    }
}

#[test]
fn a_size_that_was_only_guessed_does_not_condemn_a_model() {
    let (status, printed) = summary(
        "func.func @main(%x: tensor<1x?x3x1xf32>) -> tensor<1x?x1x1xf32> {
           %y = tosa.max_pool2d %x {kernel = array<i64: 3, 3>, stride = array<i64: 1, 1>, pad = array<i64: 0, 0, 0, 0>}
             : (tensor<1x?x3x1xf32>) -> tensor<1x?x1x1xf32>
           return %y : tensor<1x?x1x1xf32>
         }",
    );
    assert!(status == 0 && printed.contains("not with inputs of [1, 1, 3, 1], but other shapes may do"), "{printed}");
}

#[test]
fn without_a_default_function_each_is_checked() {
    let two = |second: &str| identity("2xi8").replace("@main", "@a") + &identity(second).replace("@main", "@b");
    let (status, printed) = summary(&two("3xi8"));
    assert!(status == 0 && printed.matches("runs        yes\n").count() == 2, "{printed}");
    assert!(printed.contains("function    'b', which --function chooses\ninput       'input_0' tensor<3xi8>"));
    assert_eq!(summary(&two("3xui8")).0, 1);
}
