//! Legalizes TensorFlow Lite models to TOSA graphs of static shapes.
//!
//! `file` has views of the flatbuffer, and `tosa` builds graphs. `legalize` walks the one into the other, with a rule from
//! `operators` for each operator. The rules match LiteRT's reference kernels, whose integer arithmetic is in `fixed`.

#[macro_use]
mod error;
mod file;
mod fixed;
mod function;
mod legalize;
mod operators;
mod survey;
mod tosa;

pub use self::function::{Function, read_contents};
