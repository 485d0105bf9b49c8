//! The command, given what it cannot take.

use std::fs;

use crate::support::*;

#[test]
fn a_bad_model_is_one_error() {
    let scratch = Scratch::new();
    let text = subtraction("i32");
    fails(&["run", &scratch.path("none.tosa")], &["none.tosa", "No such file"]);
    fails(&["bench", &scratch.file("empty.tosa", "")], &["empty"]);
    fails(&["run", &scratch.file("cut.tosa", b"\x10\0\0\0TOSA\0\0")], &["truncated"]);
    fails(&["emit", &scratch.file("cut.mlir", &text[..text.len() - 40]), "--stage", "plan"], &["line 3"]);
    let unknown = scratch.file("unknown.mlir", text.replace("tosa.sub", "tosa.frobnicate"));
    fails(&["run", &unknown], &["frobnicate", "line 2"]);
}

#[test]
fn a_bad_npy_file_is_one_error() {
    let scratch = Scratch::new();
    let good = fs::read(DIGITS_INPUT).unwrap();
    let records = "{'descr': [('x', '|i1')], 'fortran_order': False, 'shape': (10, 8, 8, 1), }";
    let cases: [(&[u8], &str); 14] = [
        (b"", "is empty"),
        (b"1,2,3\n", "not a .npy file"),
        (&good[..7], "truncated in its header"),
        (&good[..50], "truncated in its header"),
        (&good[..good.len() - 1], "639 bytes of data, not 640"),
        (&[&good[..], b"xy"].concat(), "2 bytes after"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff{", "truncated in its header"),
        (&raw_npy("{'descr': \x1b", &[]), "malformed header"),
        (&raw_npy(&"(".repeat(60_000), &[]), "array of numbers"),
        (&raw_npy(records, &[0; 640]), "records"),
        (&npy("|i1", "10, 8, 8", &[0; 640]), "holds int8[10, 8, 8]"),
        (&npy("|i1", "9223372036854775807, 4", &[]), "holds int8[9223372036854775807, 4]"),
        (&npy("<f4", "10, 8, 8, 1", &[0; 2560]), "holds float32[10, 8, 8, 1]; convert it with `array.astype(np.int8)`"),
        (&npy("|b1", "10, 8, 8, 1", &[0; 640]), "holds bool[10, 8, 8, 1]"),
    ];
    for (content, cause) in cases {
        fails(&["run", DIGITS, "--input", &scratch.file("x.npy", content)], &["i8[10, 8, 8, 1]", "x.npy", cause]);
    }
    fails(&["bench", DIGITS, "--input", &scratch.path("none.npy")], &["none.npy", "No such file"]);
}

#[test]
fn a_bad_npz_file_is_one_error() {
    let (scratch, images) = (Scratch::new(), fs::read(DIGITS_INPUT).unwrap());
    let model = scratch.file("model.mlir", identity("10x8x8x1xi8"));
    let good = npz(&[("input_0", &images)], false);
    let mut flipped = good.clone();
    flipped[400] ^= 1;
    let cases: [(&[u8], &str); 8] = [
        (b"", "not a .npz file"),
        (&images, "not a .npz file"),
        (&good[..good.len() - 30], "truncated"),
        (&flipped, "cannot be unpacked"),
        (&npz(&[], false), "holds no arrays"),
        (&npz(&[("pictures", &images)], true), "'pictures', which is not one of the model's inputs: 'input_0'"),
        (&npz(&[("input_0", &b"text".to_vec())], true), "is not a .npy file"),
        (&npz(&[("input_0", &i32_npy("1,", &[0]))], true), "holds int32[1]"),
    ];
    for (content, cause) in cases {
        fails(&["run", &model, "--input", &scratch.file("x.npz", content)], &["x.npz", cause]);
    }
    let others = scratch.file("x.npz", npz(&[("a", &images), ("b", &images)], false));
    fails(&["run", &model, "--input", &format!("input_0={others}")], &["no array 'input_0', only 'a', 'b'"]);
}

#[test]
fn inputs_that_do_not_match_the_models_are_one_error() {
    let scratch = Scratch::new();
    let model = scratch.file("model.mlir", subtraction("i32"));
    let x = scratch.file("x.npy", i32_npy("2, 3", &[0; 6]));
    fails(&["run", &model, "--input", &x], &["got 1", "has 2: 'a' i32[2, 3], 'b' i32[2, 3]"]);
    fails(&["bench", &model, "--input", &x, "--input", &x, "--input", &x], &["got 3", "has 2"]);
    fails(&["run", &model, "--input", &format!("c={x}")], &["'c' is not one of the model's inputs", "'a'"]);
    fails(&["run", &model, "--input", &format!("a={x}"), "--input", &format!("a={x}")], &["'a' is given twice"]);
    fails(&["run", &model, "--input", &x, "--input", &x, "--expect", DIGITS_INPUT], &["output 0", "int8"]);
    fails(&["run", &model, "--input", &x, "--input", &x, "--output-dir", &x], &["cannot create"]);
}

#[test]
fn an_index_out_of_range_is_named_and_nothing_is_written() {
    let scratch = Scratch::new();
    let (tokens, folder) = (scratch.file("x.npy", i32_npy("1, 6", &[0, 1, 32, 3, 4, 5])), scratch.path("out"));
    let words = ["gather at line 6", "index 32 at position 2", "0..=31"];
    fails(&["run", EMBEDDING, "--input", &tokens, "--output-dir", &folder], &words);
    assert!(!fs::exists(folder).unwrap());
    fails(&["bench", EMBEDDING, "--input", &tokens], &words);
}

#[test]
fn only_emit_takes_a_foreign_cpu() {
    let foreign = if cfg!(target_arch = "aarch64") { "x86-64-v3" } else { "cortex-a55" };
    fails(&["run", DIGITS, "--input", DIGITS_INPUT, "--cpu", foreign], &["cannot run", foreign]);
    fails(&["emit", DIGITS, "--stage", "asm", "--cpu", foreign, "--kernel", "99"], &["no kernel 99"]);
}

#[test]
fn bad_usage_is_status_2() {
    let cases: [&[&str]; 9] = [
        &[],
        &["run"],
        &["run", DIGITS, "--cpu", "pentium"],
        &["run", DIGITS, "--atol", "1"],
        &["run", DIGITS, "--expect", DIGITS_INPUT, "--rtol", "NaN"],
        &["emit", DIGITS],
        &["bench", DIGITS, "--runs", "0"],
        &["bench", DIGITS, "--seconds", "NaN"],
        &["bench", DIGITS, "--runs", "1", "--seconds", "1"],
    ];
    for arguments in cases {
        assert_eq!(finish(arguments).status.code(), Some(2), "{arguments:?}");
    }
}

#[test]
fn a_name_cannot_steer_the_terminal() {
    let scratch = Scratch::new();
    let text = subtraction("i32").replace(r#""a,b""#, r#""\1B[2J\0A,b""#).replace(r#""d""#, r#""\1B[31m""#);
    let (model, x) = (scratch.file("model.mlir", text), scratch.file("x.npy", i32_npy("2, 3", &[0; 6])));
    fails(&["run", &model], &[r"'\u{1b}[2J\n'"]);
    assert!(succeeds(&["run", &model, "--input", &x, "--input", &x]).starts_with(r"output 0: '\u{1b}[31m' i32"));
}
