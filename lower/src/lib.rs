//! Lowers a canonical TOSA graph to loop IR kernels and a plan that runs them.
//!
//! Internal to `tosajit`: nothing here is a stable interface.
#![forbid(unsafe_code)]

mod budget;
mod constants;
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

use tosajit_frontend::{Graph, Op};

use budget::Budget;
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

/// Lowers a specialized graph.
pub fn lower(graph: &Graph, target: &Target) -> Result<Plan, Error> {
    let variables = graph
        .variables()
        .iter()
        .map(|variable| plan::Variable { bytes: plan::bytes_of(&variable.ty), initial: variable.initial.clone() });
    let budget = Budget::new(graph);
    let plan = plan_region(tensors::decompose(graph, target, &budget)?, target, &budget)?;
    Ok(Plan { variables: variables.collect(), ..plan })
}

fn plan_region(mut tensors: tensors::Tensors, target: &Target, budget: &Budget) -> Result<Plan, Error> {
    let effects =
        tensors.effects.drain(..).map(|effect| effect.map_regions(|region| plan_region(region, target, budget)));
    let effects = effects.collect::<Result<_, _>>()?;
    let tensors = tensors::split_into_bands(tensors, target);
    let fused = fuse::fuse(&tensors);
    let scheduled = schedule::schedule(&tensors, fused, target, budget)?;
    Ok(memory::assign(scheduled, effects))
}
