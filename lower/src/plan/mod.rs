//! A lowered graph: which kernels run, in what order, on which memory.

mod bounds;
mod print;

use tosajit_frontend::{ElementType, Tensor, Type};
pub use tosajit_image::abi::{ALIGNMENT, OVERREAD};
pub use tosajit_image::{CustomCall, Flow, IndexCheck, Kept, Pipeline, Place, Step, Summary, Tile, TileCall};

pub use crate::constants::{Constant, Recipe};
use crate::ir::Kernel;
pub use crate::pack::sample_of;

/// An [image](tosajit_image::Image) whose kernels are still in the loop IR, and whose constants are not made yet.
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

/// The size of a tensor of a static type.
pub fn bytes_of(ty: &Type) -> usize {
    ty.shape().iter().product::<usize>() * ty.element().bytes()
}

/// What an image says of a static type.
pub fn tensor_of(ty: &Type) -> tosajit_image::Tensor {
    let element = if ty.element() == ElementType::Shape { ElementType::I64 } else { ty.element() };
    tosajit_image::Tensor { element: element.name().into(), shape: ty.shape().into(), bytes: bytes_of(ty) }
}
