//! Internal to tosajit: the TOSA graph, and what can be done with one without knowing of loops or CPUs.
//!
//! A model goes through [`read_file`] or [`read_bytes`], then [`verify`], then [`canonicalize`]. [`evaluate`] says
//! what a graph means. To add an operator, declare it in `operators/table.rs`; the compiler then asks for its result
//! shape in `verify` and its meaning in `evaluate`.

#![deny(unsafe_code)]

/// Returns the error, which is made only then, unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $error:expr $(,)?) => {
        match $condition {
            true => {}
            false => return Err($error.into()),
        }
    };
}

mod canonicalize;
mod error;
mod evaluate;
mod graph;
mod operators;
mod read;
mod verify;

pub use canonicalize::{CanonicalizeOptions, canonicalize};
pub use error::{Error, Escaped};
pub use evaluate::evaluate;
pub use graph::{
    Attr, AttrName, Attributes, ElementType, FloatBits, Graph, Location, NanMode, Op, Port, ResizeMode, RoundingMode,
    Tensor, Type, ValueId,
};
pub use operators::OpKind;
pub use read::{read_bytes, read_file};
pub use verify::{MAX_RANK, MAX_TENSOR_BYTES, verify};
