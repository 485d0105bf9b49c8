//! Lowers a canonical TOSA graph to loop IR kernels and a plan that runs them.
//!
//! Internal to `tosajit`: nothing here is a stable interface.
#![forbid(unsafe_code)]

pub mod ir;
pub mod plan;
mod target;

pub use target::{Int8Dot, Target};
