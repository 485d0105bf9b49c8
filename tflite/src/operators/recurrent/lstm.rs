//! The kinds of LSTM, and their step in floats.

use super::gates::{CELL, FORGET, Gate, INPUT, Lstm, ONE_WAY, OUTPUT, Places};
use super::{by_time, integer, joined, linear, over_time, two_ways};
use crate::error::Result;
use crate::file::schema;
use crate::legalize::{Arg, Node};
use crate::operators::activation::of_layer;
use crate::operators::weights::real_by_channel;
use crate::tosa::{Combiner, Val, Vals};

impl<'a> Lstm<'a> {
    /// `beside` is another input, and where its weights are.
    fn run(&self, node: &Node<'a>, x: Val<'a>, beside: Option<(Val<'a>, usize)>, backwards: bool) -> Result<Val<'a>> {
        if !x.is_float() {
            return integer::run(self, node, x);
        }
        let from_input = |gate: &Gate<'a>| {
            let sums = linear(node, (x, 0), gate.input, gate.bias.filter(|_| gate.norm.is_none()))?;
            beside.map_or(Ok(sums), |(other, first)| {
                sums.add(linear(node, (other, 0), node.arg(first + gate.index)?, None)?)
            })
        };
        let sequences = self.gates.iter().map(from_input).collect::<Result<Vec<_>>>()?;
        over_time(node, (&sequences, backwards), &self.state, |step, state| self.step(node, step, state[0], state[1]))
    }

    fn step(&self, node: &Node<'a>, step: &[Val<'a>], last: Val<'a>, cell: Val<'a>) -> Result<Vals<'a>> {
        let real = |weights: Arg<'a>| real_by_channel(node, weights, 0, last.element());
        let sum = |index: usize, cell: Val<'a>| {
            let (gate, sum) = self.gate(index, step).expect("only the input gate may be missing");
            let is_diagonal = gate.recurrent.rank() == 1;
            let sum = sum.add(if is_diagonal {
                last.mul(real(gate.recurrent)?)?
            } else {
                linear(node, (last, 0), gate.recurrent, None)?
            })?;
            let sum = gate.peephole.map_or(Ok(sum), |weights| sum.add(cell.mul(real(weights)?)?))?;
            let Some(norm) = gate.norm else { return Ok(sum) };
            let scaled = standardized(sum)?.mul(norm.val)?;
            gate.bias.map_or(Ok(scaled), |bias| scaled.add(bias.val))
        };
        let squashed = |x: Val<'a>| of_layer(x, self.activation, node.out()?);
        let clipped =
            |x: Val<'a>, clip: f32| if clip > 0.0 { x.clamp_floats((-clip).into(), clip.into()) } else { Ok(x) };
        let kept = sum(FORGET, cell)?.sigmoid()?;
        let taken = if self.gate(INPUT, step).is_some() { sum(INPUT, cell)?.sigmoid()? } else { kept.sub_from(1)? };
        let cell = clipped(kept.mul(cell)?.add(taken.mul(squashed(sum(CELL, cell)?)?)?)?, self.clips[0])?;
        let output = sum(OUTPUT, cell)?.sigmoid()?.mul(squashed(cell)?)?;
        let projected = |weights| clipped(linear(node, (output, 0), weights, self.projection_bias)?, self.clips[1]);
        Ok(vec![self.projection.map_or(Ok(output), projected)?, cell])
    }
}

fn standardized(x: Val) -> Result<Val> {
    let share = 1.0 / x.shape()[x.axis(-1)?] as f64;
    let centered = x.sub(x.reduce_last(Combiner::Sum)?.mul(share)?)?;
    centered.mul(centered.mul(centered)?.reduce_last(Combiner::Sum)?.mul(share)?.add(1e-8)?.rsqrt()?)
}

pub fn step<'a>(node: &Node<'a>) -> Result<Vals<'a>> {
    let options: schema::LSTMOptions = node.options()?;
    if options.kernel_type()? == schema::lstm_kernel_type::BASIC {
        return basic(node);
    }
    let lstm =
        Lstm::read(node, ONE_WAY, options.fused_activation_function()?, [options.cell_clip()?, options.proj_clip()?])?;
    let steps = lstm.run(node, node.val(0)?.expand(0)?, None, false)?;
    Ok(vec![steps.reshape(&steps.shape()[1..])?])
}

/// It has one matrix, for the input beside the last output. Its results end with that pair and with its products.
fn basic<'a>(node: &Node<'a>) -> Result<Vals<'a>> {
    let (last, cell) = (node.arg(1)?, node.arg(4)?);
    let both = node.b.concat(&[node.val(0)?, last.val], last.axis(-1)?)?;
    let sums = linear(node, (both, last.zero()?), node.arg(2)?, node.optional(3)?)?;
    let sums = if last.is_float() { sums } else { integer::basic_sums(sums, node.arg(3)?)? };
    let (axis, width) = (sums.axis(-1)?, sums.shape()[sums.axis(-1)?] / 4);
    let gate = |index: usize| sums.part(axis, index * width, width);
    let gates @ [taken, new, kept, shown] = [gate(0)?, gate(1)?, gate(2)?, gate(3)?];
    let [output, next] = match last.is_float() {
        true => {
            let next = taken.sigmoid()?.mul(new.tanh()?)?.add(kept.sigmoid()?.mul(cell.val)?)?;
            [shown.sigmoid()?.mul(next.tanh()?)?, next]
        }
        false => integer::basic_step(gates, cell.val)?,
    };
    node.store(last, output)?;
    node.store(cell, next)?;
    Ok(vec![output, next, both, sums])
}

pub fn sequence<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let options: schema::UnidirectionalSequenceLSTMOptions = node.options()?;
    let lstm =
        Lstm::read(node, ONE_WAY, options.fused_activation_function()?, [options.cell_clip()?, options.proj_clip()?])?;
    by_time(lstm.run(node, by_time(node.val(0)?, options.time_major()?)?, None, false)?, options.time_major()?)
}

pub fn bidirectional<'a>(node: &Node<'a>) -> Result<Vals<'a>> {
    let options: schema::BidirectionalSequenceLSTMOptions = node.options()?;
    let (inputs, beside) = two_ways(node, [39, 41], options.time_major()?)?;
    ensure!(inputs[0].is_float(), "its input must be of floats");
    let way = |way: usize| {
        let places = Places { weights: 1 + 17 * way, state: 35 + 2 * way, norms: None };
        let lstm = Lstm::read(
            node,
            places,
            options.fused_activation_function()?,
            [options.cell_clip()?, options.proj_clip()?],
        )?;
        lstm.run(node, inputs[way], beside.map(|x| (x, 40 + 4 * way)), way == 1)
    };
    joined([way(0)?, way(1)?], options.time_major()?, options.merge_outputs()?)
}
