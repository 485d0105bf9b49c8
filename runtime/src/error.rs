//! What can go wrong in setting up a run, or in one.

use std::{fmt, io};

use tosajit_base::Refused;
use tosajit_image::abi::ALIGNMENT;

/// Why the embedder's code failed.
pub type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Tells a run's inputs from its outputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Input,
    Output,
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Side::Input => "input",
            Side::Output => "output",
        })
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Memory(#[from] Refused),

    #[error("cannot start a thread: {0}")]
    Thread(io::Error),

    #[error("this machine cannot run code for {0}")]
    ForeignCpu(String),

    #[error("cannot make code executable: {0}. A model that is linked in as an object file needs no such memory")]
    Execute(io::Error),

    #[error("{operator} needs the custom operator '{name}' of the domain '{domain}', which is not registered")]
    NoHandler { operator: String, domain: String, name: String },

    #[error("{operator} failed: {cause}")]
    Custom { operator: String, cause: Cause },

    #[error("the run needs an arena of {expected} bytes, but has {found}")]
    ShortArena { expected: usize, found: usize },

    #[error("the arena must start at a multiple of {ALIGNMENT} bytes")]
    MisalignedArena,

    #[error("a thread has another length of SME vectors than the one that compiled the model")]
    StreamingLength,

    #[error("the run was cancelled")]
    Cancelled,

    #[error("the run's deadline has passed")]
    DeadlinePassed,

    #[error("wrong number of {side}s: expected {expected}, got {found}")]
    BufferCount { side: Side, expected: usize, found: usize },

    #[error("{side} {index} must have {expected} bytes, but has {found}")]
    BufferLength { side: Side, index: usize, expected: usize, found: usize },

    #[error("{operator}: index {index} at position {position} is out of range 0..={max}")]
    IndexOutOfRange { operator: String, index: i64, position: usize, max: u32 },
}
