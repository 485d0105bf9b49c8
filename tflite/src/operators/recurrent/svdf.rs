//! A layer that keeps the last few values of each of its features, and filters them over time.

use tosajit_frontend::ElementType::{I8, I32};

use super::{linear, present};
use crate::error::Result;
use crate::file::schema;
use crate::fixed::Multiplier;
use crate::legalize::{Node, positive};
use crate::operators::activation::of_layer;
use crate::operators::weights::real_by_channel;
use crate::tosa::{Combiner, Val};

pub fn svdf<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (options, out): (schema::SVDFOptions, _) = (node.options()?, node.out()?);
    let (x, weights, filters, state) = (node.arg(0)?, node.arg(1)?, node.arg(2)?, node.arg(4)?);
    let ([batch, _], [features, memory], rank) = (x.dims()?, filters.dims()?, positive(options.rank()?, "the rank")?);
    let mut newest = linear(node, (x.val, x.zero()?), weights, None)?;
    if !x.is_float() {
        newest = newest.requantize(
            0,
            Multiplier::between([x.scale()?, weights.scale()?], state.scale()?),
            state.element(),
            state.zero()?,
        )?;
    }
    let older = state.reshape(&[batch, features, memory])?.part(2, 1, memory.saturating_sub(1))?;
    let history = node.b.concat(&[older, newest.expand(2)?], 2)?;
    node.store(state, history)?;
    let terms = match x.is_float() {
        true => history.mul(real_by_channel(node, filters, 0, x.element())?)?,
        false => history.cast(I32)?.sub(state.zero()?)?.mul(filters.cast(I32)?)?,
    };
    let sums = terms
        .reshape(&[batch, features / rank, rank * memory])?
        .reduce_last(Combiner::Sum)?
        .reshape(&[batch, features / rank])?;
    let sums = present(node, 3)?.map_or(Ok(sums), |bias| sums.add(bias.val))?;
    if x.is_float() {
        return of_layer(sums, options.fused_activation_function()?, out);
    }
    sums.requantize(0, Multiplier::between([state.scale()?, filters.scale()?], out.affine()?.scale), I8, out.zero()?)
}
