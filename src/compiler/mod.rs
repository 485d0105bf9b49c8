//! All of the crate that reads graphs and compiles them. The rest depends on none of it, and is the runtime-only build.

pub(crate) mod body;
mod builder;
mod dynamic;
mod errors;
mod graph;
mod interface;
pub(crate) mod machine;
#[allow(missing_docs)]
pub mod measure;
mod saving;
mod signs;
pub(crate) mod stages;
mod states;
mod support;
#[cfg(feature = "tflite")]
mod tflite;

pub use builder::{Attribute, GraphBuilder, OperatorBuilder, Value};
pub use graph::Graph;
pub use saving::{Compiler, System};
pub use support::Support;
