//! The step of an LSTM on bytes, whose gates and cell have 16 bits.

use tosajit_frontend::ElementType::{I8, I16, I32, I64};

use super::gates::{CELL, FORGET, Gate, INPUT, Lstm, OUTPUT};
use super::{linear, over_time};
use crate::error::Result;
use crate::file::Affine;
use crate::fixed::tables::{Sigmoid, sigmoid_gate};
use crate::fixed::{Multiplier, Rounding};
use crate::legalize::{Arg, Node};
use crate::tosa::{Combiner, Val, Vals};

/// That of a gate's sum in Q3.
const GATE_SCALE: f32 = 1.0 / 4096.0;

fn held(x: Val) -> Result<Val> {
    x.clamp(-32768, 32767)
}

/// The scales of the four sums before they are normalized, and then that of the output before it is projected.
fn intermediate(node: &Node, index: usize) -> Result<Affine> {
    node.subgraph.tensor(node.table.intermediates()?.at(index as i64, "intermediate tensor")?)?.affine()
}

fn scale_of(node: &Node, gate: &Gate) -> Result<f32> {
    Ok(if gate.norm.is_some() { intermediate(node, gate.index)?.scale } else { GATE_SCALE })
}

pub fn run<'a>(lstm: &Lstm<'a>, node: &Node<'a>, x: Val<'a>) -> Result<Val<'a>> {
    let is_usual = x.element() == I8 && lstm.state[1].element() == I16 && node.table.intermediates()?.count() == 5;
    ensure!(is_usual, unsupported!("quantized, it must have an input of 8 bits, and gates and a cell of 16"));
    let from = node.arg(0)?.affine()?;
    let from_input = |gate: &Gate<'a>| {
        let sums = linear(node, (x, from.zero_point), gate.input, gate.bias.filter(|_| gate.norm.is_none()))?;
        sums.requantize(0, Multiplier::new(gate.input.scale()? * from.scale / scale_of(node, gate)?), I16, 0)
    };
    let sequences = lstm.gates.iter().map(from_input).collect::<Result<Vec<_>>>()?;
    over_time(node, (&sequences, false), &lstm.state, |sums, state| {
        step(lstm, node, sums, state[0], state[1].cast(I32)?)
    })
}

fn step<'a>(lstm: &Lstm<'a>, node: &Node<'a>, sums: &[Val<'a>], last: Val<'a>, cell: Val<'a>) -> Result<Vals<'a>> {
    let (kept, unit, hidden) = (lstm.state[0].affine()?, lstm.state[1].scale()?, intermediate(node, 4)?);
    let power = unit.log2().round() as i64;
    let gate = |index: usize, cell: Val<'a>, kind: Sigmoid| {
        let (gate, sum) = lstm.gate(index, sums).expect("only the input gate may be missing");
        let scale = scale_of(node, &gate)?;
        let recurrent = linear(node, (last, kept.zero_point), gate.recurrent, None)?;
        let mut sum =
            held(sum.cast(I32)?.add(recurrent.times(Multiplier::new(gate.recurrent.scale()? * kept.scale / scale))?)?)?;
        if let Some(weights) = gate.peephole {
            let multiplier =
                Multiplier::new((2f64.powf(power as f64) * f64::from(weights.scale()?) / f64::from(scale)) as f32);
            sum = held(sum.add(cell.mul(weights.cast(I32)?)?.times(multiplier)?)?)?;
        }
        sigmoid_gate(gate.norm.map_or(Ok(sum), |norm| normalized(sum, norm, gate.bias))?, 3, kind)
    };
    let clipped = |x: Val<'a>, clip: f32| if clip >= 1.0 { x.clamp(-(clip as i64), clip as i64) } else { Ok(x) };

    let forget = gate(FORGET, cell, Sigmoid::Logistic)?;
    let taken = if lstm.gate(INPUT, sums).is_some() {
        gate(INPUT, cell, Sigmoid::Logistic)?
    } else {
        forget.sub_from(32767)?
    };
    let new = taken.mul(gate(CELL, cell, Sigmoid::Tanh)?)?.divide_by_power(30 + power)?;
    let cell = clipped(held(forget.mul(cell)?.divide_by_power(15)?.add(new)?)?, lstm.clips[0] / unit)?;
    let output = gate(OUTPUT, cell, Sigmoid::Logistic)?.mul(sigmoid_gate(cell, 15 + power, Sigmoid::Tanh)?)?;
    let multiplier = Multiplier::new((2f64.powi(-30) / f64::from(hidden.scale)) as f32);
    // Before a projection LiteRT negates the zero point, which shows only in where the bytes saturate.
    let zero = if lstm.projection.is_some() { (-hidden.zero_point).min(127) } else { hidden.zero_point };
    let mut output = output.requantize(0, multiplier, I8, zero)?;
    if let Some(weights) = lstm.projection {
        let multiplier = Multiplier::new(weights.scale()? * hidden.scale / kept.scale);
        let sums = linear(node, (output, zero), weights, lstm.projection_bias)?;
        output =
            clipped(sums.requantize(0, multiplier, I8, kept.zero_point)?, (lstm.clips[1] / kept.scale).min(127.0))?;
    }
    Ok(vec![output, cell.cast(I16)?])
}

/// The mean and the deviation have 10 bits of fraction.
fn normalized<'a>(x: Val<'a>, weights: Arg<'a>, bias: Option<Arg<'a>>) -> Result<Val<'a>> {
    let (width, total) = (x.shape()[x.axis(-1)?] as i64, x.reduce_last(Combiner::Sum)?);
    let whole = total.intdiv(width)?;
    let mean = whole.mul(1024)?.add(total.sub(whole.mul(width)?)?.mul(1024)?.intdiv(width)?)?;
    let squares = x.mul(x)?.cast(I64)?.reduce_last(Combiner::Sum)?.mul((1 << 20) / width)?;
    let variance = squares.sub(mean.cast(I64)?.mul(mean.cast(I64)?)?)?.shr(20)?.cast(I32)?;
    let guard = i64::from((10000.0 * weights.scale()?) as i32).max(1);
    let (fraction, exponent) = variance.unless(variance.lt(1)?, guard)?.fixed_rsqrt()?;
    let scaled = x.mul(1024)?.sub(mean)?.times_computed(fraction, exponent)?.mul(weights.cast(I32)?)?;
    let shifted = bias.map_or(Ok(scaled), |bias| scaled.add(bias.val))?;
    held(shifted.divide_by_power(10)?.times(Multiplier::new(weights.scale()?).shifted(12))?)
}

/// In Q3.
pub fn basic_sums<'a>(sums: Val<'a>, bias: Arg) -> Result<Val<'a>> {
    sums.rescale(0, (&[Multiplier::between([bias.scale()?], GATE_SCALE)], Rounding::Once), I16, 0)
}

/// The output, in 128ths, and the cell, in Q4.
pub fn basic_step<'a>([taken, new, kept, shown]: [Val<'a>; 4], cell: Val<'a>) -> Result<[Val<'a>; 2]> {
    let open = |sum: Val<'a>| sigmoid_gate(sum.cast(I32)?, 3, Sigmoid::Logistic);
    let squashed = |sum: Val<'a>| sigmoid_gate(sum.cast(I32)?, 3, Sigmoid::Tanh);
    let added = open(taken)?.mul_shifted(squashed(new)?, 15)?.divide_by_power(4)?;
    let next = held(added.add(open(kept)?.mul_shifted(cell.cast(I32)?, 15)?)?)?;
    let output = open(shown)?.mul_shifted(squashed(held(next.mul(2)?)?)?, 15)?;
    Ok([output.divide_by_power(8)?.saturate(I8)?, next.cast(I16)?])
}
