//! Each pass has a graph in `tests/passes`, followed by its tensor IR before and after the pass. With `UPDATE_DOCS=1`,
//! the test writes those.

use std::{env, fs};

use tosajit_lower::PASSES;

use crate::support::{DIGITS, succeeds};

/// One for which the pass has something to do.
fn cpu_for(pass: &str) -> &str {
    if pass == "keep_halves" { "neoverse-v2" } else { "znver4" }
}

#[test]
fn each_pass_does_what_its_file_shows() {
    let mut previous = "translate";
    for pass in PASSES {
        let (path, cpu) = (format!("tests/passes/{}.mlir", pass.name), cpu_for(pass.name));
        let [before, after] = [previous, pass.name].map(|name| {
            let tensors = succeeds(&["emit", &path, "--stage", "tensors", "--after", name, "--cpu", cpu]);
            tensors.lines().map(|line| format!("//   {line}\n")).collect::<String>()
        });
        assert_ne!(before, after, "{} leaves its graph as it is", pass.name);
        let file = fs::read_to_string(&path).unwrap();
        let graph = file.split("\n// Before").next().unwrap();
        let shown = format!("{graph}\n// Before, for {cpu}:\n{before}// After:\n{after}");
        if env::var_os("UPDATE_DOCS").is_some() {
            fs::write(&path, &shown).unwrap();
        }
        assert!(fs::read_to_string(&path).unwrap() == shown, "{path} should be:\n{shown}");
        previous = pass.name;
    }
}

#[test]
fn the_tensors_are_the_same_for_every_cpu_and_the_groups_are_not() {
    let emit =
        |stage| ["x86-64-v3", "neoverse-v2"].map(|cpu| succeeds(&["emit", DIGITS, "--stage", stage, "--cpu", cpu]));
    let ([x86, arm], [x86_groups, arm_groups]) = (emit("tensors"), emit("groups"));
    assert!(x86 == arm && x86.contains("contraction t0 by t1"), "{x86}\n{arm}");
    assert!(x86_groups.contains("as 2 of i16 * i16") && arm_groups.contains("as 4 of i8 * i8"), "{arm_groups}");
}

#[test]
fn regions_are_printed_inside_their_effects() {
    for stage in ["tensors", "groups"] {
        let text = succeeds(&["emit", "examples/collatz.mlir", "--stage", stage]);
        assert!(text.contains("is a loop that carries") && text.contains("\n  body:\n    "), "{text}");
    }
}

#[test]
fn a_decline_has_its_reason() {
    let listing = succeeds(&["emit", DIGITS, "--stage", "asm", "--cpu", "x86-64-v2"]);
    assert!(listing.contains("cranelift back end\n; the direct back end declined a CPU without AVX2"));
    assert!(!succeeds(&["emit", DIGITS, "--stage", "asm", "--backend", "cranelift"]).contains("declined"));

    // On either architecture, the direct back end takes the products and leaves a division of i64.
    let scratch = crate::support::Scratch::new();
    let model = scratch.file(
        "model.mlir",
        r#"func.func @main(%a: tensor<1x8x8xf32>, %n: tensor<64xi64>) -> (tensor<1x8x8xf32>, tensor<64xi64>) {
             %z = "tosa.const"() <{values = dense<0.0> : tensor<1xf32>}> : () -> tensor<1xf32>
             %p = tosa.matmul %a, %a, %z, %z : (tensor<1x8x8xf32>, tensor<1x8x8xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x8x8xf32>
             %b = tosa.bitwise_not %n : (tensor<64xi64>) -> tensor<64xi64>
             %q = tosa.intdiv %n, %b : (tensor<64xi64>, tensor<64xi64>) -> tensor<64xi64>
             return %p, %q : tensor<1x8x8xf32>, tensor<64xi64>
           }"#,
    );
    assert!(succeeds(&["bench", &model, "--runs", "1", "--profile"]).contains("(declined: "));
    let shares = |backend| {
        let json = succeeds(&["bench", &model, "--runs", "1", "--json", "--backend", backend]);
        let shares = &serde_json::from_str::<serde_json::Value>(&json).unwrap()["backend_shares"];
        ["direct", "cranelift"].map(|name| shares[name].as_f64().unwrap())
    };
    let [direct, cranelift] = shares("auto");
    assert!(cranelift > 0.0 && (direct + cranelift - 1.0).abs() < 1e-9, "{direct} {cranelift}");
    assert_eq!(shares("cranelift"), [0.0, 1.0]);
}
