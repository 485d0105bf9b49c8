//! Runs the graphs in `tests/cases`, whose results come from Arm's and LLVM's tools.
//!
//! Each `// case:` line is JSON: `run` lists the inputs, and either `gives` lists the outputs or `refused` is a word of
//! the error. A tensor is `{"NumPy's type": nested lists}`.

use std::fs;

use serde_json::Value;
use tosajit::{Backend, Error, Input, Model, Options, Output};

use crate::support::compile;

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

#[test]
fn every_case_holds_on_both_back_ends() {
    for path in fs::read_dir("tests/cases").unwrap().map(|entry| entry.unwrap().path()) {
        let text = fs::read_to_string(&path).unwrap();
        let cases = text.lines().filter_map(|line| line.strip_prefix("// case: "));
        let cases: Vec<Value> = cases.map(|case| serde_json::from_str(case).unwrap()).collect();
        assert!(!cases.is_empty(), "{path:?}");
        for backend in [Backend::Auto, Backend::Cranelift] {
            let model = compile(&text, &Options::new().backend(backend));
            for case in &cases {
                let result = run(&model, &tensors(&case["run"])).map_err(|error| error.to_string());
                match case["refused"].as_str() {
                    Some(word) => assert!(result.is_err_and(|error| error.contains(word)), "{path:?} {backend:?}"),
                    None => assert_eq!(result, Ok(tensors(&case["gives"])), "{path:?} {backend:?}"),
                }
            }
        }
    }
}
