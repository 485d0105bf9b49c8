//! Plain recurrent layers.

use super::{by_time, joined, linear, over_time, two_ways};
use crate::error::Result;
use crate::file::schema;
use crate::legalize::Node;
use crate::operators::activation::of_layer;
use crate::tosa::{Val, Vals};

/// Its operands from `first` are two matrices, a bias and the state. `beside` is another input, and where its weights are.
fn run<'a>(
    node: &Node<'a>,
    x: Val<'a>,
    first: usize,
    beside: Option<(Val<'a>, usize)>,
    activation: i8,
    backwards: bool,
) -> Result<Val<'a>> {
    ensure!(x.is_float(), "its input must be of floats");
    let mut sums = linear(node, (x, 0), node.arg(first)?, node.optional(first + 2)?)?;
    if let Some((other, weights)) = beside {
        sums = sums.add(linear(node, (other, 0), node.arg(weights)?, None)?)?;
    }
    over_time(node, (&[sums], backwards), &[node.arg(first + 3)?], |step, state| {
        let sum = step[0].add(linear(node, (state[0], 0), node.arg(first + 1)?, None)?)?;
        Ok(vec![of_layer(sum, activation, node.out()?)?])
    })
}

pub fn step<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let activation = node.options::<schema::RNNOptions>()?.fused_activation_function()?;
    let steps = run(node, node.val(0)?.expand(0)?, 1, None, activation, false)?;
    steps.reshape(&steps.shape()[1..])
}

pub fn sequence<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let options: schema::SequenceRNNOptions = node.options()?;
    let x = by_time(node.val(0)?, options.time_major()?)?;
    by_time(run(node, x, 1, None, options.fused_activation_function()?, false)?, options.time_major()?)
}

pub fn bidirectional<'a>(node: &Node<'a>) -> Result<Vals<'a>> {
    let options: schema::BidirectionalSequenceRNNOptions = node.options()?;
    let (inputs, beside) = two_ways(node, [9, 10], options.time_major()?)?;
    let way = |way: usize| {
        run(
            node,
            inputs[way],
            1 + 4 * way,
            beside.map(|x| (x, 10 + way)),
            options.fused_activation_function()?,
            way == 1,
        )
    };
    joined([way(0)?, way(1)?], options.time_major()?, options.merge_outputs()?)
}
