//! Why a graph could not be lowered.

use tosajit_frontend::Op;
use tosajit_frontend::memory::OutOfMemory;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{operator} cannot be compiled: {reason}")]
    Unsupported { operator: String, reason: &'static str },
    #[error(transparent)]
    Memory(#[from] OutOfMemory),
    /// A verifier has found a fault of the compiler.
    #[error("internal error: {part} is malformed: {fault}")]
    Malformed { part: String, fault: String },
}

impl Error {
    pub(crate) fn unsupported(op: &Op, reason: &'static str) -> Error {
        Error::Unsupported { operator: describe(op), reason }
    }
}

pub(crate) fn describe(op: &Op) -> String {
    format!("tosa.{} at {}", op.kind.name(), op.location)
}
