//! Recurrent layers. The products with the input are made for all steps at once, and the rest is a loop of the graph.

mod gates;
mod integer;
pub mod lstm;
pub mod rnn;
pub mod svdf;

use tosajit_frontend::ElementType::{I8, I32};

use super::layer::Sum;
use super::weights;
use crate::error::Result;
use crate::legalize::{Arg, Node};
use crate::tosa::{Val, Vals};

/// Some writers leave an operand out by making it empty.
fn present<'a>(node: &Node<'a>, index: usize) -> Result<Option<Arg<'a>>> {
    Ok(node.optional(index)?.filter(|arg| !arg.is_empty()))
}

/// The rows of `x` times those of `weights`. Bytes, whose zero point is `zero`, give i32.
fn linear<'a>(node: &Node<'a>, (x, zero): (Val<'a>, i64), weights: Arg<'a>, bias: Option<Arg<'a>>) -> Result<Val<'a>> {
    let (weights, element, zeros) = match x.element() {
        I8 => (weights.val, I32, [zero, weights.zero()?]),
        element => (weights::real_by_channel(node, weights, 0, element)?, element, [0; 2]),
    };
    let bias = bias.map_or(node.b.single(element, 0), |bias| bias.val);
    let rows = Sum { input: x, weights, bias, zeros }.of_rows()?;
    rows.reshape(&[&x.shape()[..x.axis(-1)?], &rows.shape()[1..]].concat())
}

/// To `[time, batch, features]`, and back again.
fn by_time(x: Val, is_time_major: bool) -> Result<Val> {
    x.dims::<3>()?;
    if is_time_major { Ok(x) } else { x.swap_axes(0, 1) }
}

/// Runs `cell` on the `state` and each step of the `sequences`. It gives the first tensor of the state after every step,
/// and the last state stays in the variables.
fn over_time<'a>(
    node: &Node<'a>,
    (sequences, backwards): (&[Val<'a>], bool),
    state: &[Arg<'a>],
    cell: impl FnOnce(&[Val<'a>], &[Val<'a>]) -> Result<Vals<'a>>,
) -> Result<Val<'a>> {
    let [steps, batch, _] = sequences[0].dims()?;
    let initial = state.iter().map(|x| x.reshape(&[batch, x.len() / batch])).collect::<Result<Vec<_>>>()?;
    let turn = |step: Val<'a>, state: &[Val<'a>]| {
        let at = |x: &Val<'a>| if steps == 1 { x.reshape(&x.shape()[1..]) } else { x.take(0, step, 0) };
        let next = cell(&sequences.iter().map(at).collect::<Result<Vec<_>>>()?, state)?;
        Ok([&next[..], &next[..1]].concat())
    };
    let ends = node.b.scan((steps, backwards), &initial, &[initial[0].ty()], turn)?;
    state.iter().zip(&ends).try_for_each(|(&variable, &value)| node.store(variable, value))?;
    Ok(ends[state.len()])
}

/// The inputs of the two directions of a layer, by time, and the one that both take beside their own.
/// Without weights for it, a second input is the backward direction's.
fn two_ways<'a>(
    node: &Node<'a>,
    [second, weights]: [usize; 2],
    is_time_major: bool,
) -> Result<([Val<'a>; 2], Option<Val<'a>>)> {
    let first = by_time(node.val(0)?, is_time_major)?;
    let second = present(node, second)?.map(|x| by_time(x.val, is_time_major)).transpose()?;
    Ok(if present(node, weights)?.is_some() { ([first; 2], second) } else { ([first, second.unwrap_or(first)], None) })
}

fn joined<'a>([forward, backward]: [Val<'a>; 2], is_time_major: bool, merges: bool) -> Result<Vals<'a>> {
    let both = vec![by_time(forward, is_time_major)?, by_time(backward, is_time_major)?];
    if merges { Ok(vec![forward.b.concat(&both, 2)?]) } else { Ok(both) }
}
