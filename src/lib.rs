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
//! A [`Compiler`] saves models, for any CPU, as a [`CompiledFile`] that starts without compiling.
//!
//! | Feature | Effect |
//! |---|---|
//! | `tflite` (default) | Reads TensorFlow Lite files |
//! | `cli` (default) | Builds the `tosajit` command |
//! | `runtime-only` | Leaves out [`Graph`], [`Compiler`] and all else that compiles, unless another feature is on |
//! | `compiler` | Keeps them, even if another crate asks for `runtime-only` |
#![warn(missing_docs)]
#![cfg_attr(not(compiler), allow(rustdoc::broken_intra_doc_links))]

mod buffer;
mod compiled_file;
#[cfg(compiler)]
mod compiler;
mod custom;
mod detection;
mod element;
mod error;
mod file;
mod host;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod internal;
mod loaded;
mod model;
mod options;
mod profile;
mod quantization;
mod recent;
mod session;
mod staging;
mod tensor;

pub use buffer::{Element, Input, Output};
pub use compiled_file::{CompiledFile, LinkedFile};
#[cfg(compiler)]
#[doc(hidden)]
pub use compiler::measure;
#[cfg(compiler)]
pub use compiler::{Attribute, Compiler, Graph, GraphBuilder, OperatorBuilder, Support, System, Value};
pub use custom::CustomCall;
pub use element::ElementType;
pub use error::Error;
pub use file::ModelFile;
pub use host::{Cancellation, RunOptions, ThreadPool};
pub use model::Model;
pub use options::{Backend, Options};
pub use profile::{Profile, ProfileCall, ProfileStep};
pub use quantization::Quantization;
pub use session::Session;
pub use tensor::TensorInfo;
