//! Reads ExecuTorch programs (`.pte`) whose methods are one TOSA partition each.
//!
//! A method is a list of values, and instructions that name them by index. `program` decodes it, `steps` refuses all
//! but the partition and the quantizing around it, and `interface` makes one graph of those.

mod interface;
mod program;
mod quantized;
mod schema;
mod steps;

use self::program::{NamedPlan, Program};
use super::budget::Budget;
use super::{Contents, Entry, flatbuffer, no_function};
use crate::error::Error;
use crate::graph::{DeclaredPorts, Graph, SharedBytes};

const DEFAULT_METHOD: &str = "forward";

pub(super) fn read(file: &SharedBytes, wanted: Option<&str>, budget: &Budget) -> Result<Graph, Error> {
    let (program, methods) = Program::open(file, budget).map_err(in_program)?;
    entry(&program, methods[choose(&methods, wanted)?]).graph
}

pub(super) fn read_all(file: &SharedBytes, wanted: Option<&str>, budget: &Budget) -> Result<Contents, Error> {
    let (program, mut methods) = Program::open(file, budget).map_err(in_program)?;
    let chosen = match choose(&methods, wanted) {
        Err(error) if wanted.is_some() => return Err(error),
        index => index.map(|index| entry(&program, methods.remove(index))),
    };
    Ok(Contents {
        chosen,
        others: methods.into_iter().map(|method| entry(&program, method)).collect(),
        annotations: Vec::new(),
        has_inner_quantization: false,
        has_remarks: false,
    })
}

fn choose(methods: &[NamedPlan], wanted: Option<&str>) -> Result<usize, Error> {
    let names = || methods.iter().map(|method| method.0);
    let only = (wanted.is_none() && methods.len() == 1).then_some(0);
    let named = names().position(|name| name == wanted.unwrap_or(DEFAULT_METHOD));
    named.or(only).ok_or_else(|| no_function(wanted, DEFAULT_METHOD, names()))
}

fn entry<'a>(program: &Program<'a>, (name, table): NamedPlan<'a>) -> Entry {
    let build = || {
        let method = program.method(name, table).map_err(in_program)?;
        let steps = steps::of(&method)?;
        let blob = program.blob(steps.delegate).map_err(in_program)?;
        let partition = flatbuffer::read(&blob, None, program.budget)?;
        interface::join(program, &method, &steps, partition).map_err(in_program)
    };
    let (graph, declared) = match build() {
        Ok((graph, declared)) => (Ok(graph), declared),
        Err(error) => (Err(error), DeclaredPorts::default()),
    };
    Entry { name: name.into(), public: true, declared, graph }
}

/// The reader of tables takes every flatbuffer for one of TOSA.
fn in_program(error: Error) -> Error {
    match error {
        Error::Truncated(cause) => Error::Executorch(cause),
        other => other,
    }
}
