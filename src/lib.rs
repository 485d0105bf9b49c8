//! A bit-exact JIT compiler and runtime for TOSA graphs, on aarch64 and x86-64.
//!
//! A [`Graph`] is a model that was read and verified. Compiling it gives a [`Model`], which is immutable and can be
//! shared between threads. A [`Session`] runs a model on your own buffers, without allocating.
//!
//! ```
//! use tosajit::{Graph, Input, Options, Output};
//!
//! let graph = Graph::from_bytes(
//!     "func.func @main(%a: tensor<4xi32>, %b: tensor<4xi32>) -> tensor<4xi32> {
//!        %sum = tosa.add %a, %b : (tensor<4xi32>, tensor<4xi32>) -> tensor<4xi32>
//!        return %sum : tensor<4xi32>
//!      }",
//! )?;
//! let mut session = graph.compile(&Options::new())?.session()?;
//!
//! let mut sum = [0; 4];
//! session.run(&[Input::new(&[1, 2, 3, 4]), Input::new(&[10, 20, 30, 40])], &mut [Output::new(&mut sum)])?;
//! assert_eq!(sum, [11, 22, 33, 44]);
//! # Ok::<(), tosajit::Error>(())
//! ```
//!
//! A runtime that embeds tosajit can also [build](GraphBuilder) a graph, ask whether one is [supported](Graph::support),
//! lend its own [threads](ThreadPool) and [memory](RunOptions::arena), and [stop](RunOptions) a run.
//!
//! The default feature `tflite` reads TensorFlow Lite files, and `cli` builds the `tosajit` command. A program that embeds
//! the library can turn either off.
#![warn(missing_docs)]

mod body;
mod buffer;
mod builder;
mod compile;
mod custom;
mod error;
mod file;
mod graph;
mod host;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod internal;
mod model;
mod options;
mod profile;
mod quantization;
mod recent;
mod session;
mod signs;
mod staging;
mod states;
mod support;
mod tensor;
#[cfg(feature = "tflite")]
mod tflite;

pub use buffer::{Element, Input, Output};
pub use builder::{Attribute, GraphBuilder, OperatorBuilder, Value};
pub use custom::CustomCall;
pub use error::Error;
pub use file::ModelFile;
pub use graph::Graph;
pub use host::{Cancellation, RunOptions, ThreadPool};
pub use model::Model;
pub use options::{Backend, Options};
pub use profile::{Profile, ProfileCall, ProfileStep};
pub use quantization::Quantization;
pub use session::Session;
pub use support::Support;
pub use tensor::{ElementType, TensorInfo};
