//! Rewrites of the tensor IR. `PASSES` in `lib.rs` lists them, and `tests/passes` shows each one at work.

mod absorb_views;
mod cancel_transposes;
mod choose_multiplies;
mod encode_weights;
mod gather_first;
mod group_products;
mod keep_halves;
mod lay_out_weights;
mod pack_nibbles;
mod relax_rounding;
mod rewrite;
mod sink_epilogues;
mod subtract_zero_points;
mod tabulate_bytes;
mod winograd;

pub(crate) use absorb_views::absorb_views;
pub(crate) use cancel_transposes::cancel_transposes;
pub(crate) use choose_multiplies::choose_multiplies;
pub(crate) use encode_weights::encode_weights;
pub(crate) use gather_first::gather_first;
pub(crate) use group_products::group_products;
pub(crate) use keep_halves::keep_halves;
pub(crate) use lay_out_weights::lay_out_weights;
pub(crate) use pack_nibbles::pack_nibbles;
pub(crate) use relax_rounding::relax_rounding;
pub(crate) use sink_epilogues::sink_epilogues;
pub(crate) use subtract_zero_points::subtract_zero_points;
pub(crate) use tabulate_bytes::tabulate_bytes;
pub(crate) use winograd::winograd;

use crate::budget::Budget;
use crate::error::Error;
use crate::target::Target;
use crate::tensors::{Tensors, verify};
use rewrite::{Rewritten, without_unused};

type ForAll = for<'a> fn(Tensors<'a>, &Budget) -> Rewritten<'a>;
type ForTarget = for<'a> fn(Tensors<'a>, &Budget, &Target) -> Rewritten<'a>;

/// A rewrite of one region. It finds no unused tensors, and may leave some.
pub struct Pass {
    pub name: &'static str,
    function: Function,
}

enum Function {
    ForAll(ForAll),
    ForTarget(ForTarget),
}

impl Pass {
    pub(crate) const fn for_all(name: &'static str, function: ForAll) -> Pass {
        Pass { name, function: Function::ForAll(function) }
    }

    pub(crate) const fn for_target(name: &'static str, function: ForTarget) -> Pass {
        Pass { name, function: Function::ForTarget(function) }
    }

    /// Whether its result is the same for every CPU.
    pub fn is_for_all(&self) -> bool {
        matches!(self.function, Function::ForAll(_))
    }
}

/// Runs `passes` on a translated region, and on those inside it.
pub(crate) fn run<'a>(passes: &[Pass], mut tensors: Tensors<'a>, target: &Target, budget: &Budget) -> Rewritten<'a> {
    tensors.effects = tensors.take_effects(|region| run(passes, region, target, budget))?;
    passes.iter().try_fold(finished("translate", tensors)?, |tensors, pass| {
        let rewritten = match pass.function {
            Function::ForAll(function) => function(tensors, budget),
            Function::ForTarget(function) => function(tensors, budget, target),
        };
        finished(pass.name, rewritten?)
    })
}

fn finished<'a>(pass: &str, tensors: Tensors<'a>) -> Rewritten<'a> {
    if cfg!(debug_assertions) {
        verify(&tensors).map_err(|fault| Error::Malformed { part: format!("the result of {pass}"), fault })?;
    }
    Ok(without_unused(tensors))
}
