//! The graphs in `tests/cases`, whose verdicts and results come from Arm's and LLVM's tools.
//!
//! Each `// case:` line is JSON, of one of three kinds. `check` lists flags with which that command accepts the graph.
//! `opt` says what that command's output `has` and `lacks`. `run` lists inputs, and `gives` the outputs; a tensor is
//! `{"NumPy's type": nested lists}`. With `refused`, there must be an error that has that word.

use std::fs;

use serde_json::Value;

use crate::support::{Scratch, finish, npy, succeeds};

/// The shape and the elements of nested lists.
fn flatten(values: &Value) -> (Vec<usize>, Vec<&Value>) {
    let Some(list) = values.as_array() else { return (Vec::new(), vec![values]) };
    let inner = list.first().map(|first| flatten(first).0).unwrap_or_default();
    ([vec![list.len()], inner].concat(), list.iter().flat_map(|entry| flatten(entry).1).collect())
}

/// The `.npy` file of `{"NumPy's type": nested lists}`.
fn file_of(literal: &Value) -> Vec<u8> {
    let (dtype, values) = literal.as_object().unwrap().iter().next().unwrap();
    let (kind, bits) = dtype.split_at(dtype.find(char::is_numeric).unwrap_or(dtype.len()));
    let width = bits.parse().map_or(1, |bits: usize| bits / 8);
    let bytes = |value: &Value| match (kind, width) {
        ("bool", _) => vec![value.as_bool().unwrap().into()],
        ("int" | "uint", _) => value.as_i64().unwrap().to_le_bytes()[..width].to_vec(),
        ("float", 4) => (value.as_f64().unwrap() as f32).to_le_bytes().to_vec(),
        ("float", 8) => value.as_f64().unwrap().to_le_bytes().to_vec(),
        _ => panic!("a case cannot hold {dtype}"),
    };
    let (shape, elements) = flatten(values);
    let shape: Vec<_> = shape.iter().map(ToString::to_string).collect();
    let shape = shape.join(", ") + if shape.len() == 1 { "," } else { "" };
    let dtype = format!("{}{}{width}", if width == 1 { '|' } else { '<' }, &kind[..1]);
    npy(&dtype, &shape, &elements.into_iter().flat_map(bytes).collect::<Vec<_>>())
}

/// The header of a `.npy` file without its padding, and the data.
fn parts(file: &[u8]) -> (&str, &[u8]) {
    let (header, data) = file[10..].split_at(u16::from_le_bytes([file[8], file[9]]).into());
    (str::from_utf8(header).unwrap().trim_end(), data)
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
        for backend in ["auto", "cranelift"] {
            let scratch = Scratch::new();
            let mut arguments = vec![scratch.file("graph.mlir", &text), format!("--output-dir={}", scratch.path(""))];
            for (index, input) in case["run"].as_array().unwrap().iter().enumerate() {
                arguments.extend(["--input".into(), scratch.file(&format!("input_{index}.npy"), file_of(input))]);
            }
            let arguments = ["run", "--backend", backend].into_iter().chain(arguments.iter().map(String::as_str));
            let output = finish(&arguments.collect::<Vec<_>>());
            let error = String::from_utf8(output.stderr).unwrap().to_lowercase();
            assert_eq!(output.status.code(), Some(case.get("refused").is_some().into()), "{name} {backend}: {error}");
            if let Some(word) = case["refused"].as_str() {
                assert!(error.contains(word), "{name} {backend}: {error}");
                continue;
            }
            for (index, expected) in case["gives"].as_array().unwrap().iter().enumerate() {
                let found = fs::read(scratch.path(&format!("output_{index}.npy"))).unwrap();
                assert_eq!(parts(&found), parts(&file_of(expected)), "{name} {backend}: output {index}");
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
