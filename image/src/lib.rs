//! A compiled model: its machine code, its constants, the steps of a run, and what it needs of a CPU.
//!
//! The compiler makes an [`Image`], and the runtime loads one. In between, it may be in a [file](file).
//!
//! **These types are a format that every later release must open**: `schema.cddl` describes them, and `docs/compiled-format.md`
//! the rest. A number in `#[n(_)]` never changes its meaning. The names are internal to `tosajit`.

pub mod abi;
pub mod cpu;
pub mod file;
mod pipeline;
mod port;
mod steps;

use std::ops::Range;

use minicbor::{Decode, Encode};
use tosajit_base::SharedBytes;

pub use pipeline::{Kept, Pipeline, Tile, TileCall};
pub use port::{Port, Scale, Tensor};
pub use steps::{CustomCall, Flow, IndexCheck, Place, Step, Summary};

/// One function, for one CPU and one set of input shapes. In a file, `Bytes` is the number of a section.
///
/// Each argument of a step has as many bytes behind it as its kernel reaches, so a runtime that provides the ports, the
/// arena, the variables and the constants keeps every access in bounds.
#[derive(Clone, Encode, Decode)]
pub struct Image<Bytes = SharedBytes> {
    #[n(0)]
    pub outline: Outline,
    /// It is position-independent, and has no relocations.
    #[n(1)]
    pub code: Bytes,
    /// Packed weights and tables. Each is [aligned](abi::ALIGNMENT), and ends in [spare bytes](abi::OVERREAD).
    #[n(2)]
    pub constants: Vec<Bytes>,
}

/// All of an image but its bulk.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Outline {
    #[n(0)]
    pub needs: cpu::Needs,
    #[n(1)]
    pub inputs: Vec<Port>,
    #[n(2)]
    pub outputs: Vec<Port>,
    /// Several steps may share one.
    #[n(3)]
    pub kernels: Vec<Kernel>,
    #[n(4)]
    pub steps: Vec<Step>,
    /// The order of the steps. It names each of them once.
    #[n(5)]
    pub flow: Vec<Flow>,
    #[n(6)]
    pub variables: Vec<Variable>,
    /// Memory for one run. Its content before a run does not matter.
    #[n(7)]
    pub arena_bytes: usize,
}

#[derive(Clone, Debug, Encode, Decode)]
pub struct Kernel {
    /// Its part of the code, which starts with its [entry](abi::Entry).
    #[n(0)]
    pub bytes: Range<usize>,
    #[n(1)]
    pub generator: Generator,
    /// If the direct back end left it to Cranelift, what that could not take.
    #[n(2)]
    pub declined: Option<String>,
}

/// What compiled a kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub enum Generator {
    #[n(0)]
    Direct,
    #[n(1)]
    Cranelift,
}

impl Generator {
    pub const NAMES: [&str; 2] = ["direct", "cranelift"];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}

/// Memory that lasts from run to run.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Variable {
    #[n(0)]
    pub bytes: usize,
    /// The constant that is repeated to fill it. Without one, it starts as zeros.
    #[n(1)]
    pub initial: Option<usize>,
}
