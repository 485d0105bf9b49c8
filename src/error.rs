//! The public error, and how those of the inner crates map to it.

use std::io;
use std::path::PathBuf;

use tosajit_base::memory::OutOfMemory;
use tosajit_base::{Escaped, FileError};

/// Why a call failed. It displays as one line, in which text from the model has its control characters escaped.
///
/// Match on the variants: the wording of messages may change.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The model's file cannot be read.
    #[error("cannot read '{}': {cause}", Escaped(&path.to_string_lossy()))]
    #[non_exhaustive]
    Io {
        /// The file.
        path: PathBuf,
        /// What the operating system said.
        cause: io::Error,
    },

    /// A compiled model cannot be saved. Any file that was there is as it was.
    #[error("cannot write '{}': {cause}", Escaped(&path.to_string_lossy()))]
    #[non_exhaustive]
    Save {
        /// The file.
        path: PathBuf,
        /// What the operating system said.
        cause: io::Error,
    },

    /// The model is empty, truncated or malformed, or breaks a rule of TOSA.
    #[error("{message}")]
    #[non_exhaustive]
    InvalidModel {
        /// The fault, and where it is.
        message: String,
    },

    /// The model may be valid, but uses something that tosajit lacks or is past one of its limits.
    #[error("{message}")]
    #[non_exhaustive]
    Unsupported {
        /// What is not supported, and where it is.
        message: String,
    },

    /// The CPU that was asked for is unknown, or this machine cannot run its code.
    #[error("{message}")]
    #[non_exhaustive]
    Cpu {
        /// Which of the two.
        message: String,
    },

    /// The buffers of a run do not fit the model, in number, shape, length or type, or hold a value that their type lacks.
    #[error("{message}")]
    #[non_exhaustive]
    Buffer {
        /// What was expected, and what was given.
        message: String,
    },

    /// A gather or scatter met an index outside `0..=max`.
    #[error("{}: index {index} at position {position} is out of range 0..={max}", Escaped(operator))]
    #[non_exhaustive]
    IndexOutOfRange {
        /// The operator, and its location in the model.
        operator: String,
        /// The first bad index.
        index: i64,
        /// Its row-major position among the operator's indices.
        position: usize,
        /// The greatest valid index.
        max: i64,
    },

    /// The implementation of a custom operator failed.
    #[error("{} failed: {}", Escaped(operator), Escaped(&cause.to_string()))]
    #[non_exhaustive]
    Custom {
        /// The operator, and its location in the model.
        operator: String,
        /// What the implementation returned.
        cause: Box<dyn std::error::Error + Send + Sync>,
    },

    /// The run was stopped by its [`Cancellation`](crate::Cancellation) or its [poll](crate::RunOptions::poll).
    #[error("the run was cancelled")]
    Cancelled,

    /// The run was stopped at its deadline.
    #[error("the run's deadline has passed")]
    DeadlinePassed,

    /// The operating system refused memory or a thread, or the model needs more than the memory limit.
    #[error("{message}")]
    #[non_exhaustive]
    Resources {
        /// What was refused, and why.
        message: String,
    },

    /// A bug in tosajit.
    #[error("{message} (this is a bug in tosajit)")]
    #[non_exhaustive]
    Internal {
        /// What went wrong.
        message: String,
    },
}

/// These are not `From` conversions, which would make the inner crates' errors part of the public interface.
impl Error {
    pub(crate) fn from_memory(error: OutOfMemory) -> Self {
        Self::Resources { message: error.to_string() }
    }

    pub(crate) fn from_file(error: FileError) -> Self {
        match error {
            FileError::Io { path, cause } => Self::Io { path, cause },
            FileError::Memory(error) => Self::from_memory(error),
        }
    }

    pub(crate) fn from_image(error: tosajit_image::file::Error) -> Self {
        use tosajit_image::file::Error as Image;
        let message = error.to_string();
        match error {
            Image::Unrecognized | Image::Truncated(_) | Image::Damaged(_) => Self::InvalidModel { message },
            Image::Newer(_) => Self::Unsupported { message },
            Image::Memory(_) => Self::Resources { message },
        }
    }

    pub(crate) fn from_runtime(error: tosajit_runtime::Error) -> Self {
        use tosajit_runtime::Error as Runtime;
        let message = Escaped(&error.to_string()).to_string();
        match error {
            Runtime::Memory(_) | Runtime::Thread(_) | Runtime::Execute(_) => Self::Resources { message },
            Runtime::StreamingLength | Runtime::ForeignCpu(_) => Self::Cpu { message },
            Runtime::BufferCount { .. }
            | Runtime::BufferLength { .. }
            | Runtime::ShortArena { .. }
            | Runtime::MisalignedArena => Self::Buffer { message },
            Runtime::NoHandler { .. } => Self::Unsupported { message },
            Runtime::Custom { operator, cause } => Self::Custom { operator, cause },
            Runtime::Cancelled => Self::Cancelled,
            Runtime::DeadlinePassed => Self::DeadlinePassed,
            Runtime::IndexOutOfRange { operator, index, position, max } => {
                Self::IndexOutOfRange { operator, index, position, max: max.into() }
            }
        }
    }
}
