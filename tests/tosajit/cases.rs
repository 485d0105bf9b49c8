//! The graphs in `tests/cases`, whose verdicts and results come from Arm's and LLVM's tools.
//!
//! Each `// case:` line is JSON, of one of three kinds. `check` lists flags with which that command accepts the graph.
//! `opt` says what that command's output `has` and `lacks`. `run` lists inputs, and `gives` the outputs; a tensor is
//! `{"NumPy's type": nested lists}`. With `refused`, there must be an error that has that word.

use std::fs;

use serde_json::Value;
use tosajit::{Backend, Error, Input, Model, Options, Output};

use crate::support::{Scratch, compile, finish, succeeds};

fn bytes(dtype: &str, values: &Value) -> Vec<u8> {
    match (values.as_array(), dtype.strip_prefix("int")) {
        (Some(list), _) => list.iter().flat_map(|value| bytes(dtype, value)).collect(),
        (None, Some(bits)) => values.as_i64().unwrap().to_le_bytes()[..bits.parse::<usize>().unwrap() / 8].to_vec(),
        (None, None) => (values.as_f64().unwrap() as f32).to_le_bytes().to_vec(),
    }
}

fn tensors(list: &Value) -> Vec<Vec<u8>> {
    let literals = list.as_array().unwrap().iter().flat_map(|tensor| tensor.as_object().unwrap());
    literals.map(|(dtype, values)| bytes(dtype, values)).collect()
}

fn run(model: &Model, inputs: &[Vec<u8>]) -> Result<Vec<Vec<u8>>, Error> {
    let mut outputs: Vec<_> = model.outputs().iter().map(|info| vec![0; info.byte_len()]).collect();
    model.session()?.run(
        &inputs.iter().map(|input| Input::from_bytes(input)).collect::<Vec<_>>(),
        &mut outputs.iter_mut().map(|output| Output::from_bytes(output)).collect::<Vec<_>>(),
    )?;
    Ok(outputs)
}

/// Each case of one kind, with its file's name and its graph. There is at least one.
fn cases(kind: &str) -> Vec<(String, String, Value)> {
    let mut found = Vec::new();
    for entry in fs::read_dir("tests/cases").unwrap().map(Result::unwrap) {
        let (name, text) = (entry.file_name().into_string().unwrap(), fs::read_to_string(entry.path()).unwrap());
        let lines = text.lines().filter_map(|line| line.strip_prefix("// case: "));
        let all: Vec<Value> = lines.map(|case| serde_json::from_str(case).unwrap()).collect();
        assert!(!all.is_empty(), "{name}");
        found.extend(
            all.into_iter().filter(|case| case.get(kind).is_some()).map(|case| (name.clone(), text.clone(), case)),
        );
    }
    assert!(!found.is_empty());
    found
}

fn words(list: &Value) -> Vec<&str> {
    list.as_array().into_iter().flatten().map(|word| word.as_str().unwrap()).collect()
}

#[test]
fn every_run_case_holds_on_both_back_ends() {
    for (name, text, case) in cases("run") {
        for backend in [Backend::Auto, Backend::Cranelift] {
            let model = compile(&text, &Options::new().backend(backend));
            let result = run(&model, &tensors(&case["run"])).map_err(|error| error.to_string());
            match case["refused"].as_str() {
                Some(word) => assert!(result.is_err_and(|error| error.contains(word)), "{name} {backend:?}"),
                None => assert_eq!(result, Ok(tensors(&case["gives"])), "{name} {backend:?}"),
            }
        }
    }
}

#[test]
fn every_check_case_holds() {
    let scratch = Scratch::new();
    for (name, text, case) in cases("check") {
        let output = finish(&[&["check", &scratch.file("graph.mlir", text)][..], &words(&case["check"])].concat());
        let report = String::from_utf8(output.stderr).unwrap().to_lowercase();
        assert_eq!(output.status.code(), Some(case.get("refused").is_some().into()), "{name}: {report}");
        // A quoted line of the source does not count as naming the cause.
        let names = |word| report.lines().any(|line| line.starts_with("error[") && line.contains(word));
        assert!(case["refused"].as_str().is_none_or(names), "{name}: {report}");
    }
}

#[test]
fn every_opt_case_holds() {
    let scratch = Scratch::new();
    for (name, text, case) in cases("opt") {
        let output = succeeds(&["opt", &scratch.file("graph.mlir", text)]);
        assert!(words(&case["opt"]["has"]).iter().all(|part| output.contains(part)), "{name}: {output}");
        assert!(!words(&case["opt"]["lacks"]).iter().any(|part| output.contains(part)), "{name}: {output}");
    }
}
