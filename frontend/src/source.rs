//! How a message points into a model.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

pub use tosajit_base::Escaped;

/// Where an operator stands in its source.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    /// In text. `line` and `column` count from 1 and are those of the start of `span`, the bytes of the file that a
    /// report underlines: the operator's name.
    Text { line: usize, column: usize, span: Range<usize> },
    /// In a binary file's list of operators, counting from 0.
    Binary { index: usize, names: Arc<TensorNames> },
    /// In a graph that was built by hand, counting from 0.
    Built { index: usize },
}

/// What a binary file calls the operands and results of an operator, if it names them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TensorNames {
    pub operands: Vec<Arc<str>>,
    pub results: Vec<Arc<str>>,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text { line, column, .. } => write!(f, "line {line}, column {column}"),
            Self::Binary { index, names } if !names.results.is_empty() => {
                write!(f, "operator {index} (output '{}')", Escaped(&names.results[0]))
            }
            Self::Binary { index, .. } | Self::Built { index } => write!(f, "operator {index}"),
        }
    }
}
