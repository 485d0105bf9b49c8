//! Reads MLIR. `text` and `bytecode` both decode to the form in `syntax`, from which `import` builds the graph.

mod bytecode;
mod dense;
mod import;
mod syntax;
mod text;

use super::Contents;
use super::budget::Budget;
use crate::error::Error;
use crate::graph::{Graph, SharedBytes};

#[derive(Clone, Copy)]
pub(super) enum Form {
    Text,
    Bytecode,
}

pub(super) fn read(file: &SharedBytes, form: Form, function: Option<&str>, budget: &Budget) -> Result<Graph, Error> {
    import::import(&decode(file, form, budget)?, function, budget)
}

pub(super) fn read_all(
    file: &SharedBytes,
    form: Form,
    function: Option<&str>,
    budget: &Budget,
) -> Result<Contents, Error> {
    import::import_all(&decode(file, form, budget)?, function, budget)
}

fn decode(file: &SharedBytes, form: Form, budget: &Budget) -> Result<syntax::Module, Error> {
    match form {
        Form::Text => text::parse(file),
        Form::Bytecode => bytecode::decode(file, budget),
    }
}
