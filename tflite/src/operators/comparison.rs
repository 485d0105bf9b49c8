//! Comparing, and choosing by the result.

use tosajit_frontend::ElementType::{F32, I32};

use super::arithmetic::in_scale;
use super::conversion::rescaled_for;
use crate::error::Result;
use crate::file::schema;
use crate::legalize::Node;
use crate::tosa::{Combiner, Val};

pub fn compare<'a>(node: &Node<'a>, test: fn(Val<'a>, Val<'a>) -> Result<Val<'a>>) -> Result<Val<'a>> {
    match (node.arg(0)?, node.arg(1)?) {
        (a, b) if a.is_quantized()? => test(in_scale(a, 1.0, 8)?, in_scale(b, 1.0, 8)?),
        (a, b) => test(a.val, b.val),
    }
}

/// A list of conditions chooses along the first axis.
pub fn select<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (condition, rank) = (node.val(0)?, node.val(1)?.rank());
    choose(node, if condition.rank() == 1 && rank > 1 { condition.along(0, rank)? } else { condition })
}

pub fn select_v2<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    choose(node, node.val(0)?)
}

fn choose<'a>(node: &Node<'a>, condition: Val<'a>) -> Result<Val<'a>> {
    condition.select(rescaled_for(node.arg(1)?, node.out()?)?, rescaled_for(node.arg(2)?, node.out()?)?)
}

pub fn bucketize<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (x, listed) = (node.val(0)?, node.options::<schema::BucketizeOptions>()?.boundaries()?);
    if listed.count() == 0 {
        return node.b.splat(I32, &x.shape(), 0);
    }
    let boundaries: Vec<f32> = listed.iter().collect::<Result<_>>()?;
    let boundaries = node.b.floats(F32, boundaries.into_iter().map(f64::from))?;
    let passed = x.cast(F32)?.reshape(&[x.len(), 1])?.lt(boundaries)?.not()?;
    passed.cast(I32)?.reduce_last(Combiner::Sum)?.reshape(&x.shape())
}
