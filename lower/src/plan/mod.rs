//! A lowered graph: which kernels run, in what order, on which memory.

mod pipeline;
mod print;

use std::ops::Range;

use tosajit_frontend::{Tensor, Type};

pub use crate::constants::{Constant, Recipe, Resident};
use crate::ir::Kernel;
pub use crate::pack::sample_of;
pub use pipeline::{Kept, Pipeline, Tile, TileCall};

/// The alignment that the arena must have, and that suits constants. Inputs and outputs need none.
pub const ALIGNMENT: usize = 64;

/// How far past a load a back end may read, where the kernel's buffer goes on that far.
pub const OVERREAD: usize = crate::pack::SLACK;

/// Everything that a run needs but machine code.
///
/// Outside a pipeline's scratch memory, each argument of a step has at least as many bytes behind it as the kernel's buffer declares, so a runtime that
/// provides `input_bytes`, `output_bytes`, `arena_bytes`, `constants` and `variables` keeps every access in bounds.
#[derive(Debug, Default)]
pub struct Plan {
    /// The distinct kernels. Several steps may share one.
    pub kernels: Vec<Kernel>,
    pub steps: Vec<Step>,
    /// The order of the steps. It names each of them once.
    pub flow: Vec<Flow>,
    pub variables: Vec<Variable>,
    /// Packed weights and tables.
    pub constants: Vec<Constant>,
    /// Memory for one run. Its content before a run does not matter.
    pub arena_bytes: usize,
    pub input_bytes: Vec<usize>,
    pub output_bytes: Vec<usize>,
}

impl Plan {
    /// In the order in which the flow names them.
    pub fn custom_calls(&self) -> Vec<&CustomCall> {
        fn within(part: &Flow) -> Vec<&CustomCall> {
            match part {
                Flow::Steps(_) | Flow::Pipeline(_) => Vec::new(),
                Flow::If { then: first, otherwise: second, .. } | Flow::While { test: first, body: second, .. } => {
                    first.iter().chain(second).flat_map(within).collect()
                }
                Flow::Custom { call, .. } => vec![call],
            }
        }
        self.flow.iter().flat_map(within).collect()
    }
}

/// Where a kernel's buffer starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Input(usize),
    Output(usize),
    Constant(usize),
    /// A byte offset into the arena.
    Arena(usize),
    /// A variable, and a byte offset into it. `OVERREAD` bytes after it can be read.
    Variable(usize, usize),
    /// A byte offset into the scratch memory of the thread that runs a tile of a [`Pipeline`].
    Scratch(usize),
}

/// A condition is a byte, which holds unless it is 0.
#[derive(Clone, Debug)]
pub enum Flow {
    Steps(Range<usize>),
    Pipeline(Pipeline),
    If {
        condition: Place,
        then: Vec<Flow>,
        otherwise: Vec<Flow>,
    },
    /// Runs `test`, and if the condition then holds, `body` and all of this again.
    While {
        test: Vec<Flow>,
        condition: Place,
        body: Vec<Flow>,
    },
    /// The places are those of the call's inputs, and then of its outputs.
    Custom {
        call: CustomCall,
        places: Vec<Place>,
    },
}

/// A use of `tosa.custom`.
#[derive(Clone, Debug)]
pub struct CustomCall {
    pub domain: String,
    pub name: String,
    pub attributes: Vec<u8>,
    pub inputs: Vec<Type>,
    pub outputs: Vec<Type>,
    /// The operator and its location, for errors.
    pub operator: String,
}

/// Memory that lasts from run to run.
#[derive(Clone, Debug)]
pub struct Variable {
    pub bytes: usize,
    /// Without one, it starts as zeros.
    pub initial: Option<Tensor>,
}

impl Variable {
    pub(crate) fn of(variable: &tosajit_frontend::Variable) -> Variable {
        Variable { bytes: bytes_of(&variable.ty), initial: variable.initial.clone() }
    }
}

/// One call of a kernel, over all of its tasks.
#[derive(Clone, Debug)]
pub struct Step {
    pub kernel: usize,
    pub arguments: Vec<Place>,
    /// The extent of the kernel's parallel loop. Non-empty ranges of `0..tasks` may run in any order, or at once.
    pub tasks: usize,
    pub checks: Vec<IndexCheck>,
    /// The step may run at the same time as the one before it, and as all those which that one may overlap.
    pub overlaps_previous: bool,
    pub summary: Summary,
}

/// Requires each of `count` little-endian integers of `width` bytes (4 or 8) at `place` to lie in `0..=max`.
///
/// Kernels clamp their indices, so the check is not what keeps them in bounds: it turns a wrong answer into an error.
#[derive(Clone, Debug)]
pub struct IndexCheck {
    pub place: Place,
    pub count: usize,
    pub width: usize,
    pub max: u32,
    /// The kernel checks them as it goes, and reports [`BAD_INDEX`](crate::ir::BAD_INDEX). Only then need they be read,
    /// to find which it was. Other checks must be passed before the step runs.
    pub in_kernel: bool,
    /// The operator and its location, for the error.
    pub operator: String,
}

/// What a step does, for people and for the scheduler.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    /// The source operators that were fused into the step, such as `conv2d+rescale+clamp`.
    pub operators: String,
    /// The shapes, such as `1x56x56x24 * 144x1x1x24 -> 1x56x56x144`.
    pub shapes: String,
    /// Multiply-accumulates of the source operators.
    pub macs: u64,
    /// Bytes read and written, each counted once.
    pub bytes: u64,
    /// Vector instructions executed, roughly: enough to tell whether the step is worth splitting over threads.
    pub work: u64,
}

/// The size of a tensor of a static type.
pub fn bytes_of(ty: &Type) -> usize {
    ty.shape().iter().product::<usize>() * ty.element().bytes()
}
