//! What can go wrong, each as one line.

use std::path::PathBuf;

use tosajit_base::FileError;

use crate::memory::OutOfMemory;
use crate::source::{Escaped, Location};

/// A failure to read, verify or evaluate a graph. Text from the model is escaped when it is displayed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The file is missing or cannot be read.
    #[error("cannot read '{}': {cause}", Escaped(&path.to_string_lossy()))]
    Io { path: PathBuf, cause: std::io::Error },

    #[error(transparent)]
    Memory(#[from] OutOfMemory),

    #[error("the model file is empty")]
    Empty,

    #[error("the model is {0}")]
    Unrecognized(&'static str),

    /// A flatbuffer points outside itself.
    #[error("the TOSA flatbuffer is truncated or corrupt: {0}")]
    Truncated(String),

    /// A flatbuffer can be read, but does not describe a graph.
    #[error("the TOSA flatbuffer is malformed: {}", Escaped(.0))]
    Malformed(String),

    #[error("the TensorFlow Lite file is truncated or corrupt: {}", Escaped(.0))]
    Tflite(String),

    #[error("the ExecuTorch program is truncated or corrupt: {}", Escaped(.0))]
    Executorch(String),

    #[error("the MLIR bytecode is truncated or corrupt: {}", Escaped(.0))]
    Bytecode(String),

    #[error("syntax error at line {line}, column {column}: {}", Escaped(message))]
    Syntax { line: usize, column: usize, message: String },

    #[error("unsupported operator '{}' at {location}", Escaped(name))]
    UnsupportedOperator { name: String, location: Location },

    /// The model may be valid TOSA, but needs a feature that tosajit lacks, or is past one of its limits.
    #[error("{}", Escaped(.0))]
    Unsupported(String),

    /// An operator breaks a rule of the specification. `rule` also gives the values found.
    #[error("invalid {name} at {location}: {}", Escaped(rule))]
    InvalidOperator { name: &'static str, location: Location, rule: String },

    /// The graph's inputs or outputs are wrong, or the tensors given for them.
    #[error("{}", Escaped(.0))]
    Interface(String),

    /// Constants, or the values that evaluation met, for which the specification leaves the result unpredictable.
    #[error("{name} at {location} breaks a REQUIRE of the specification: {}", Escaped(rule))]
    Require { name: &'static str, location: Location, rule: String },
}

impl From<FileError> for Error {
    fn from(error: FileError) -> Self {
        match error {
            FileError::Io { path, cause } => Self::Io { path, cause },
            FileError::Memory(refused) => Self::Memory(refused),
        }
    }
}
