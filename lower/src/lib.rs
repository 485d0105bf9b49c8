//! Lowers a canonical TOSA graph to loop IR kernels and a plan that runs them.
//!
//! Internal to `tosajit`: nothing here is a stable interface.
#![forbid(unsafe_code)]

mod expr;
mod formula;
mod fuse;
pub mod ir;
mod layout;
mod memory;
pub mod plan;
mod schedule;
mod target;
mod tensors;

use tosajit_frontend::{ElementType, Graph, Op, OpKind};

use plan::Plan;
pub use target::{Arithmetic, Int8Dot, Target};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{operator} cannot be compiled: {reason}")]
    Unsupported { operator: String, reason: &'static str },
    #[error("internal error: the kernel for {operators} is malformed: {fault}")]
    Malformed { operators: String, fault: ir::Malformed },
}

impl Error {
    fn unsupported(op: &Op, reason: &'static str) -> Error {
        Error::Unsupported { operator: describe(op), reason }
    }
}

fn describe(op: &Op) -> String {
    format!("tosa.{} at {}", op.kind.name(), op.location)
}

fn check_known(graph: &Graph, op: &Op) -> Result<(), Error> {
    use OpKind::*;
    let elements = op.operands.iter().chain(&op.results).map(|&value| graph.element(value));
    if op.kind >= Custom || matches!(op.kind, Argmin | Conv3d | Fft2d | MatmulT | Rfft2d | TransposeConv2d) {
        Err(Error::unsupported(op, "the operator has no kernel"))
    } else if !elements.filter(|&element| element != ElementType::Shape).all(|e| ElementType::SUPPORTED.contains(&e)) {
        Err(Error::unsupported(op, "one of its element types has no kernel"))
    } else {
        Ok(())
    }
}

/// Lowers a verified graph.
pub fn lower(graph: &Graph, target: &Target) -> Result<Plan, Error> {
    graph.ops().iter().try_for_each(|op| check_known(graph, op))?;
    let tensors = tensors::decompose(graph, target)?;
    let tensors = tensors::split_into_bands(tensors, target);
    let fused = fuse::fuse(&tensors);
    let scheduled = schedule::schedule(&tensors, fused, target)?;
    Ok(memory::assign(scheduled))
}
