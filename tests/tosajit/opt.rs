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
    fails(&["opt", &model], &["choose one of 'first', 'second' with --function"]);
    assert!(succeeds(&["opt", &model, "--function", "second"]).contains("tosa.sub"));
    fails(&["run", &model, "--function", "third"], &["no function 'third'"]);
    assert_eq!(Graph::load_function(&model, "first").unwrap().inputs().len(), 1);
    assert_eq!(Graph::function_from_bytes(&*text, "second").unwrap().inputs().len(), 2);
    assert!(matches!(Graph::from_bytes(text), Err(Error::InvalidModel { .. })));
}
