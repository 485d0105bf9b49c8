//! Writes a verified graph as MLIR text or as a flatbuffer. Reading what is written gives the same graph.

mod flatbuffer;
mod text;

use std::io;

pub use flatbuffer::write_flatbuffer;
pub use text::{Syntax, write_functions, write_text};

/// Why a graph was not written.
#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error(transparent)]
    Io(#[from] io::Error),

    /// The format has no way to say something that the graph has.
    #[error("{}", crate::Escaped(.0))]
    Inexpressible(String),
}
