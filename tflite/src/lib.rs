//! Legalizes TensorFlow Lite models to TOSA graphs of static shapes.
//!
//! `file` has views of the flatbuffer, and `tosa` builds graphs. `legalize` walks the one into the other, with a rule from
//! `operators` for each operator. The rules match LiteRT's reference kernels, whose integer arithmetic is in `fixed`.

#[macro_use]
mod error;
pub mod detection;
mod file;
mod fixed;
mod function;
mod legalize;
mod operators;
mod tosa;

pub use self::function::{Function, read_contents};

/// The `domain_name` of the `tosa.custom` that a custom operator becomes.
pub const DOMAIN: &str = "tflite";
