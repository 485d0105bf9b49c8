//! `tosajit opt`, and choosing a function.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::{CommandExt, ExitStatusExt};

use tosajit::{Error, Graph};

use crate::support::*;

#[test]
fn every_form_that_opt_writes_runs_the_same() {
    let scratch = Scratch::new();
    let run =
        |model: &str| succeeds(&["run", model, "--input", DIGITS_INPUT, "--expect", "examples/digits/expected.npy"]);
    let mut source = DIGITS.to_owned();
    for (name, flags) in
        [("a.tosa", &[][..]), ("b.mlir", &["--syntax", "llvm24"]), ("c.mlir", &["--syntax", "generic"])]
    {
        let output = scratch.path(name);
        assert_eq!(succeeds(&[&["opt", &source, "-o", &output], flags].concat()), "");
        assert_eq!(run(&output), run(DIGITS));
        source = output;
    }
    assert_eq!(&fs::read(scratch.path("a.tosa")).unwrap()[4..8], b"TOSA");
    assert_eq!(succeeds(&["opt", &source]), succeeds(&["opt", DIGITS, "--syntax", "llvm22"]));
}

#[test]
fn an_output_is_replaced_whole_or_not_at_all() {
    let scratch = Scratch::new();
    let (output, link) = (scratch.file("out.tosa", "old"), scratch.path("link.tosa"));
    fs::set_permissions(&output, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&output, &link).unwrap();
    let doubles = scratch.file("doubles.mlir", identity("2xf64"));
    fails(&["opt", &doubles, "-o", &link], &["link.tosa", "no type for a tensor<2xf64>"]);
    assert_eq!(fs::read(&output).unwrap(), b"old");
    assert_eq!(fs::read_dir(scratch.path("")).unwrap().count(), 3);

    succeeds(&["opt", DIGITS, "-o", &link]);
    // The source may be the output.
    succeeds(&["opt", &output, "-o", &output]);
    assert_eq!(Graph::load(&output).unwrap().inputs()[0].name(), "images");
    assert_eq!(fs::metadata(&output).unwrap().permissions().mode() & 0o777, 0o640);
    assert!(fs::symlink_metadata(&link).unwrap().is_symlink());

    fails(&["opt", DIGITS, "-o", &scratch.path("absent/out.mlir")], &["cannot write", "absent/out.mlir"]);
    fails(&["opt", DIGITS, "-o", &scratch.path("out.mlirbc")], &["bytecode"]);
    fails(&["opt", DIGITS, "-o", &output, "--syntax", "generic"], &["--syntax"]);
}

#[test]
fn a_signal_leaves_the_old_output_and_no_temporary_file() {
    let scratch = Scratch::new();
    // Truth values are printed one by one, so these take far longer to write than a signal takes to arrive.
    let (ty, data) = ("tensor<16000000xi1>", "5A".repeat(2_000_000));
    let text = format!(
        r#"func.func @main() -> {ty} {{
             %c = "tosa.const"() <{{values = dense<"0x{data}"> : {ty}}}> : () -> {ty}
             return %c : {ty}
           }}"#
    );
    let (model, output) = (scratch.file("model.mlir", text), scratch.file("out.mlir", "old"));
    let files = || fs::read_dir(scratch.path("")).unwrap().count();
    for signal in [libc::SIGINT, libc::SIGTERM] {
        let mut command = command(&["opt", &model, "-o", &output]);
        // SAFETY: `signal` may be called between `fork` and `exec`. A shell has its background jobs ignore SIGINT.
        let command = unsafe {
            command.pre_exec(move || {
                libc::signal(signal, libc::SIG_DFL);
                Ok(())
            })
        };
        let mut child = command.spawn().unwrap();
        while files() == 2 {
            assert_eq!(child.try_wait().unwrap(), None);
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
        // SAFETY: it takes no pointers, and the child has not been waited for, so the number is still its own.
        unsafe { libc::kill(child.id() as i32, signal) };
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        assert_eq!((files(), fs::read(&output).unwrap()), (2, b"old".to_vec()));
    }
}

#[test]
fn a_function_is_chosen_by_name() {
    let scratch = Scratch::new();
    let text = identity("2xi8").replace("@main", "@first") + &subtraction("i32").replace("@main", "@second");
    let model = scratch.file("two.mlir", &text);
    fails(&["bench", &model], &["choose one of 'first', 'second' with --function"]);
    assert!(succeeds(&["opt", &model, "--function", "second"]).contains("tosa.sub"));
    fails(&["run", &model, "--function", "third"], &["no function 'third'"]);
    assert_eq!(Graph::load_function(&model, "first").unwrap().inputs().len(), 1);
    assert_eq!(Graph::function_from_bytes(&*text, "second").unwrap().inputs().len(), 2);
    assert!(matches!(Graph::from_bytes(text), Err(Error::InvalidModel { .. })));
}

/// What `opt` says on standard error, where it succeeds.
#[track_caller]
fn warnings(arguments: &[&str]) -> String {
    let output = finish(&[&["opt"], arguments].concat());
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn text_keeps_every_function_and_the_types_of_its_ports() {
    let scratch = Scratch::new();
    let quantized = "2x!quant.uniform<i8<-127:127>:f32:0, {1.0e-03:-3, 0.25}>";
    let text = identity("1xui8")
        + &identity(quantized).replace("@main", "@\"per channel\"").replace(", {", ", // scales\n{")
        + &subtraction("i32").replace("@main", "private @unused");
    let (commented, input) = (scratch.file("c.mlir", text), scratch.file("x.npy", npy("|u1", "1,", &[200])));
    let original = succeeds(&["run", &commented, "--input", &input]);
    assert!(original.ends_with(" 200\n"));
    let model = scratch.path("m.mlir");
    succeeds(&["opt", &commented, "-o", &model]);
    for syntax in ["generic", "llvm24", "llvm22"] {
        succeeds(&["opt", &model, "-o", &model, "--syntax", syntax]);
        assert_eq!(succeeds(&["run", &model, "--input", &input]), original);
        assert_eq!(Graph::load_function(&model, "unused").unwrap().inputs()[1].name(), "b");
    }
    let written = fs::read_to_string(&model).unwrap();
    let header = format!("func.func @\"per channel\"(%arg0: tensor<{quantized}>) -> (tensor<{quantized}>)");
    assert!(written.contains(&header) && written.contains("private @unused"), "{written}");
    assert_eq!(succeeds(&["opt", &model]), written);
    let signless = succeeds(&["opt", &model, "--signless"]);
    assert!(!signless.contains("ui8") && !signless.contains("quant") && !signless.contains("cast"), "{signless}");
}

#[test]
fn functions_share_their_variables_and_need_no_default() {
    let scratch = Scratch::new();
    let reader = |name: &str| {
        format!(
            "func.func @{name}() -> tensor<1xi32> {{
               %v = tosa.variable_read @state : tensor<1xi32>
               return %v : tensor<1xi32>
             }}"
        )
    };
    let model = scratch
        .file("m.mlir", format!("tosa.variable @state = dense<7> : tensor<1xi32> {} {}", reader("a"), reader("b")));
    succeeds(&["opt", &model, "-o", &model]);
    for name in ["a", "b"] {
        assert!(succeeds(&["run", &model, "--function", name]).ends_with(" 7\n"));
    }
    fails(&["opt", &model, "-o", &scratch.path("m.tosa")], &["choose one of 'a', 'b' with --function"]);
}

#[test]
fn the_input_is_never_replaced_by_less() {
    let scratch = Scratch::new();
    let (model, text_link, flat_link) =
        (scratch.file("m.mlir", ""), scratch.path("hard.mlir"), scratch.path("soft.tosa"));
    fs::hard_link(&model, &text_link).unwrap();
    symlink(&model, &flat_link).unwrap();
    let two = identity("2xi8") + &identity("3xi8").replace("@main", "@other");
    let foreign = identity("2xi8") + "func.func @loops() { scf.for %i = %a to %b step %c {} return }";
    let inner = "func.func @main(%x: tensor<2xi8>) -> tensor<2xi8> {
                   %q = tosa.cast %x : (tensor<2xi8>) -> tensor<2x!quant.uniform<i8:f32, 0.5>>
                   %y = tosa.cast %q : (tensor<2x!quant.uniform<i8:f32, 0.5>>) -> tensor<2xi8>
                   return %y : tensor<2xi8>
                 }";
    let annotated = format!("module attributes {{tfl.metadata = \"labels\"}} {{ {} }}", identity("2xi8"));
    let cases: [(&str, &str, &[&str], &str, bool); 12] = [
        (&format!("// A licence.\n{}", identity("2xi8")), &model, &[], "its comments", false),
        (&(identity("2xi8") + "// The last line."), &model, &[], "its comments", false),
        (&(identity("2xi8") + r#" loc("model.py":1:2)"#), &model, &[], "source locations", false),
        (&two, &text_link, &["--function", "main"], "the function 'other'", false),
        (&two, &flat_link, &[], "the function 'other'", true),
        (&foreign, &model, &[], "the function 'loops' ('scf.for'", true),
        (&identity("2xui8"), &flat_link, &[], "unsigned or quantized type of the tensors 'input_0', 'output_0'", true),
        (&identity("2xui8"), &model, &["--signless"], "unsigned or quantized type", false),
        (inner, &model, &[], "the quantization parameters", false),
        (&annotated, &model, &[], "the attribute 'tfl.metadata'", false),
        (&identity("?xi8"), &model, &["--shape", "2"], "the dynamic sizes of 'input_0'", false),
        (&identity("2xf64"), &model, &["--narrow-f64"], "the f64 precision", false),
    ];
    for (text, output, flags, loss, warns) in cases {
        scratch.file("m.mlir", text);
        fails(&[&["opt", &model, "-o", output], flags].concat(), &["would lose", loss]);
        assert_eq!(fs::read_to_string(&model).unwrap(), text);
        let elsewhere = scratch.path(if output.ends_with("tosa") { "other.tosa" } else { "other.mlir" });
        let said = warnings(&[&[&model, "-o", &elsewhere], flags].concat());
        assert!(if warns { said.contains(loss) } else { said.is_empty() }, "{said}");
    }
}

#[test]
fn f64_is_narrowed_when_asked_for() {
    let scratch = Scratch::new();
    let text = r#"func.func @main(%x: tensor<3xf32>) -> tensor<3xf32> {
        %c = "tosa.const"() <{values = dense<[0.5, 0.1, -1.0e300]> : tensor<3xf64>}> : () -> tensor<3xf64>
        %s = "tosa.const"() <{values = dense<2.0> : tensor<3xf64>}> : () -> tensor<3xf64>
        %0 = tosa.cast %x : (tensor<3xf32>) -> tensor<3xf64>
        %1 = tosa.clamp %0 {min_val = -1.0e300 : f64, max_val = 2.5 : f64} : (tensor<3xf64>) -> tensor<3xf64>
        %2 = tosa.add %1, %s : (tensor<3xf64>, tensor<3xf64>) -> tensor<3xf64>
        %3 = tosa.add %2, %c : (tensor<3xf64>, tensor<3xf64>) -> tensor<3xf64>
        %y = tosa.cast %3 : (tensor<3xf64>) -> tensor<3xf32>
        return %y : tensor<3xf32>
    }"#;
    let (model, output) = (scratch.file("m.mlir", text), scratch.path("m.tosa"));
    fails(&["opt", &model, "-o", &output], &["f64", "--narrow-f64"]);
    succeeds(&["opt", &model, "-o", &output, "--narrow-f64"]);
    let summary = succeeds(&["check", &output]);
    assert!(!summary.contains("cast"), "{summary}");
    let input = scratch.file("x.npy", f32_npy("3,", &[1.0, 9.0, 0.0]));
    succeeds(&[
        "run",
        &output,
        "--input",
        &input,
        "--expect",
        &scratch.file("y.npy", f32_npy("3,", &[3.5, 4.6, f32::MIN])),
    ]);
}

#[test]
fn a_shape_is_fixed_in_the_output() {
    let scratch = Scratch::new();
    let (model, output) = (scratch.file("m.mlir", subtraction("i32").replace("2x3", "?x3")), scratch.path("m.tosa"));
    succeeds(&["opt", &model, "-o", &output, "--shape", "b=5x3", "--shape", "5x3"]);
    let summary = succeeds(&["check", &output, "--spec", "1.0"]);
    assert!(summary.contains("output      'd' tensor<5x3xi32>"), "{summary}");
    let declared = tosajit_frontend::read_file(output.as_ref()).unwrap().declared_version;
    assert_eq!(declared, Some(tosajit_frontend::Version::V1_0));
    assert!(succeeds(&["opt", &model, "--shape", "b=5x3"]).contains("%arg0: tensor<?x3xi32>"));
    fails(&["opt", &model, "--shape", "5x4"], &["--shape does not suit", "input 'a' must be a tensor<?x3xi32>"]);
}

#[test]
fn quantized_types_in_bytecode_are_written_as_text() {
    let ports = "(%arg0: tensor<2x!quant.uniform<u8:f32, 0.5:128>>, %arg1: tensor<i1>) -> \
                 (tensor<2x!quant.uniform<u8:f32, 0.5:128>>, tensor<2x!quant.uniform<i8<-127:127>:f32:0, {0.5, 0.25}>>,";
    for model in ["frontend/tests/fixtures/exported.mlir", "frontend/tests/fixtures/exported.mlirbc"] {
        let text = succeeds(&["opt", model, "--function", "forward"]);
        assert!(text.contains(ports), "{text}");
    }
}

#[test]
fn sub_channel_types_in_bytecode_are_written_as_text() {
    let text = succeeds(&["opt", "frontend/tests/fixtures/sub_channel.mlirbc"]);
    assert!(text.contains("!quant.uniform<u8:f32:{0:1, 1:2}, {{0.5:200, 0.25}, {2.0:3, 4.0:128}}>"), "{text}");
    assert_eq!(text, succeeds(&["opt", "frontend/tests/fixtures/sub_channel.mlir"]));
}
