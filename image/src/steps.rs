//! Which kernels run, in what order, on which memory.

use std::fmt;
use std::ops::Range;

use minicbor::{Decode, Encode};

use crate::{Pipeline, Tensor};

/// Where a kernel's buffer starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(flat)]
pub enum Place {
    #[n(0)]
    Input(#[n(0)] usize),
    #[n(1)]
    Output(#[n(0)] usize),
    #[n(2)]
    Constant(#[n(0)] usize),
    /// A byte offset into the arena.
    #[n(3)]
    Arena(#[n(0)] usize),
    /// A variable, and a byte offset into it.
    #[n(4)]
    Variable(#[n(0)] usize, #[n(1)] usize),
    /// A byte offset into the scratch memory of the thread that runs a tile of a [`Pipeline`].
    #[n(5)]
    Scratch(#[n(0)] usize),
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Place::Input(index) => write!(f, "input{index}"),
            Place::Output(index) => write!(f, "output{index}"),
            Place::Constant(index) => write!(f, "constant{index}"),
            Place::Arena(offset) => write!(f, "arena+{offset}"),
            Place::Variable(index, 0) => write!(f, "variable{index}"),
            Place::Variable(index, offset) => write!(f, "variable{index}+{offset}"),
            Place::Scratch(offset) => write!(f, "scratch+{offset}"),
        }
    }
}

/// A condition is a byte, which holds unless it is 0.
#[derive(Clone, Debug, Encode, Decode)]
#[cbor(flat)]
pub enum Flow {
    #[n(0)]
    Steps(#[n(0)] Range<usize>),
    #[n(1)]
    Pipeline(#[n(0)] Pipeline),
    #[n(2)]
    If {
        #[n(0)]
        condition: Place,
        #[n(1)]
        then: Vec<Flow>,
        #[n(2)]
        otherwise: Vec<Flow>,
    },
    /// Runs `test`, and if the condition then holds, `body` and all of this again.
    #[n(3)]
    While {
        #[n(0)]
        test: Vec<Flow>,
        #[n(1)]
        condition: Place,
        #[n(2)]
        body: Vec<Flow>,
    },
    /// The places are those of the call's inputs, and then of its outputs, each of which has memory of its own.
    #[n(4)]
    Custom {
        #[n(0)]
        call: CustomCall,
        #[n(1)]
        places: Vec<Place>,
    },
}

impl Flow {
    /// In the order in which it names them.
    pub fn custom_calls(&self) -> Vec<&CustomCall> {
        match self {
            Flow::Steps(_) | Flow::Pipeline(_) => Vec::new(),
            Flow::If { then: first, otherwise: second, .. } | Flow::While { test: first, body: second, .. } => {
                first.iter().chain(second).flat_map(Flow::custom_calls).collect()
            }
            Flow::Custom { call, .. } => vec![call],
        }
    }
}

/// A use of `tosa.custom`.
#[derive(Clone, Debug, Encode, Decode)]
pub struct CustomCall {
    #[n(0)]
    pub domain: String,
    #[n(1)]
    pub name: String,
    #[cbor(n(2), with = "minicbor::bytes")]
    pub attributes: Vec<u8>,
    #[n(3)]
    pub inputs: Vec<Tensor>,
    #[n(4)]
    pub outputs: Vec<Tensor>,
    /// The operator and its location, for errors.
    #[n(5)]
    pub operator: String,
}

/// One call of a kernel, over all of its tasks.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Step {
    #[n(0)]
    pub kernel: usize,
    #[n(1)]
    pub arguments: Vec<Place>,
    /// The extent of the kernel's parallel loop. Non-empty ranges of `0..tasks` may run in any order, or at once.
    #[n(2)]
    pub tasks: usize,
    #[n(3)]
    pub checks: Vec<IndexCheck>,
    /// The step may run at the same time as the one before it, and as all those which that one may overlap.
    #[n(4)]
    pub overlaps_previous: bool,
    #[n(5)]
    pub summary: Summary,
}

/// Requires each of `count` little-endian integers of `width` bytes (4 or 8) at `place` to lie in `0..=max`.
///
/// Kernels clamp their indices, so the check is not what keeps them in bounds: it turns a wrong answer into an error.
#[derive(Clone, Debug, Encode, Decode)]
pub struct IndexCheck {
    #[n(0)]
    pub place: Place,
    #[n(1)]
    pub count: usize,
    #[n(2)]
    pub width: usize,
    #[n(3)]
    pub max: u32,
    /// The kernel checks them as it goes, and reports [`BAD_INDEX`](crate::abi::BAD_INDEX). Only then need they be read,
    /// to find which it was. Other checks must be passed before the step runs.
    #[n(4)]
    pub in_kernel: bool,
    /// The operator and its location, for the error.
    #[n(5)]
    pub operator: String,
}

/// What a step does, for people and for the scheduler.
#[derive(Clone, Debug, Default, Encode, Decode)]
pub struct Summary {
    /// The source operators that were fused into the step, such as `conv2d+rescale+clamp`.
    #[n(0)]
    pub operators: String,
    /// The shapes, such as `1x56x56x24 * 144x1x1x24 -> 1x56x56x144`.
    #[n(1)]
    pub shapes: String,
    /// Multiply-accumulates of the source operators.
    #[n(2)]
    pub macs: u64,
    /// Bytes read and written, each counted once.
    #[n(3)]
    pub bytes: u64,
    /// Vector instructions executed, roughly: enough to tell whether the step is worth splitting over threads.
    #[n(4)]
    pub work: u64,
}
