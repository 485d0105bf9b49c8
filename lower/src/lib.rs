//! Lowers a canonical TOSA graph to loop IR kernels and a plan that runs them.
//!
//! ```text
//! Graph ─► translate ─► tensors ─► passes ─► fuse ─► groups ─► schedule ─► kernels
//!                                           kernels ─► in_place ─► pipeline ─► memory ─► Plan
//! ```
//!
//! | To add | Go to |
//! |---|---|
//! | An operator | `formula/` if it is elementwise, and otherwise `translate/`. Neither sees the target |
//! | A rewrite of tensors | A file in `passes/`, and a line in [`PASSES`] |
//! | A format of weights | `tensors/dequantized.rs` to recognize it, and its planes and decoding in `schedule/contraction/blocks.rs` |
//! | A kind of loop nest | A family in `schedule/`, whose choices `cost/` prices |
//! | A CPU | A row of the table in `jit/src/cpu/table.rs`, which makes a [`Target`] |
//!
//! Internal to `tosajit`: nothing here is a stable interface.
#![forbid(unsafe_code)]

mod budget;
mod choose;
mod constants;
mod cost;
mod domain;
mod error;
mod expr;
mod formula;
mod fuse;
mod in_place;
pub mod ir;
mod layout;
mod memo;
mod memory;
mod pack;
mod passes;
mod pipeline;
pub mod plan;
mod schedule;
mod target;
mod tensors;
mod text;
mod translate;

use tosajit_frontend::Graph;

use budget::Budget;
pub use error::Error;
pub use memo::Memo;
pub use passes::Pass;
use passes::*;
use plan::{Plan, Variable};
pub use target::{Arithmetic, HalfArithmetic, InstructionSet, Int8Dot, Prices, Sharing, Target, Tuning};
use tensors::Tensors;

/// The rewrites of the tensor IR, in order. Those for every CPU come first, and do not see the target.
pub const PASSES: &[Pass] = &[
    Pass::for_all("encode_weights", encode_weights),
    Pass::for_all("cancel_transposes", cancel_transposes),
    Pass::for_all("group_products", group_products),
    Pass::for_all("gather_first", gather_first),
    Pass::for_all("absorb_views", absorb_views),
    Pass::for_all("relax_rounding", relax_rounding),
    Pass::for_all("sink_epilogues", sink_epilogues),
    Pass::for_all("pack_nibbles", pack_nibbles),
    Pass::for_target("tabulate_bytes", tabulate_bytes),
    Pass::for_target("choose_multiplies", choose_multiplies),
    Pass::for_target("subtract_zero_points", subtract_zero_points),
    Pass::for_target("winograd", winograd),
    Pass::for_target("keep_halves", keep_halves),
    Pass::for_target("lay_out_weights", lay_out_weights),
];

/// Lowers a specialized graph.
pub fn lower(graph: &Graph, target: &Target) -> Result<Plan, Error> {
    lower_with(graph, target, &Memo::default())
}

/// As [`lower`], for one of several graphs that share their constants and `memo`.
pub fn lower_with(graph: &Graph, target: &Target, memo: &Memo) -> Result<Plan, Error> {
    memo.forget_the_dead();
    let budget = Budget::new(graph, memo.clone());
    let tensors = tensors_after(PASSES, graph, target, &budget)?;
    let variables: Vec<Variable> = graph.variables().iter().map(Variable::of).collect();
    let plan = plan_region(tensors, &variables, target, &budget)?;
    let plan = Plan { variables, ..plan };
    plan.check_bounds().map(|()| plan)
}

/// The tensor IR of a specialized graph after the first `passes` of [`PASSES`], as text.
pub fn print_tensors(graph: &Graph, target: &Target, passes: usize) -> Result<String, Error> {
    Ok(tensors_after(&PASSES[..passes], graph, target, &Budget::new(graph, Memo::default()))?.to_string())
}

/// The tensors that each kernel computes, as text.
pub fn print_groups(graph: &Graph, target: &Target) -> Result<String, Error> {
    Ok(fuse::Groups(&tensors_after(PASSES, graph, target, &Budget::new(graph, Memo::default()))?).to_string())
}

fn tensors_after<'a>(
    passes: &[Pass],
    graph: &'a Graph,
    target: &Target,
    budget: &Budget,
) -> Result<Tensors<'a>, Error> {
    passes::run(passes, translate::translate(graph, budget)?, target, budget)
}

fn plan_region(mut tensors: Tensors, variables: &[Variable], target: &Target, budget: &Budget) -> Result<Plan, Error> {
    let mut effects = tensors.take_effects(|region| plan_region(region, variables, target, budget))?;
    let fused = fuse::fuse(&tensors);
    let mut scheduled = schedule::schedule(&tensors, fused, target, budget)?;
    in_place::place_in_variables(&mut scheduled, &mut effects, variables);
    Ok(memory::assign(pipeline::join(scheduled, target)?, effects))
}
