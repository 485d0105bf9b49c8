//! Reads MLIR. `text` and `bytecode` both decode to the form in `syntax`, from which `import` builds the graph.

mod bytecode;
mod dense;
mod import;
mod syntax;
mod text;

use super::budget::Budget;
use crate::error::Error;
use crate::graph::{Graph, SharedBytes};

pub(super) fn read_text(file: &[u8], function: Option<&str>, budget: &Budget) -> Result<Graph, Error> {
    import::import(&text::parse(file)?, function, budget)
}

pub(super) fn read_bytecode(file: &SharedBytes, function: Option<&str>, budget: &Budget) -> Result<Graph, Error> {
    import::import(&bytecode::decode(file, budget)?, function, budget)
}
