//! The multiplies of one tile.

use super::blocks::{BlockPanel, Terms, nibbles_of};
use super::loops::Ahead;
use super::panel::{Nibbles, Panel};
use super::runs::Runs;
use crate::choose::TilePlan;
use crate::cost::Feeding;
use crate::ir::{Address, Binary, Elem, Op, Value};
use crate::schedule::site::Position;
use crate::schedule::vectorize::Vectorizer;
use crate::tensors::Multiply;

/// How many bytes before their use the weights in blocks are prefetched.
pub const BLOCKS_AHEAD: i64 = 4096;
/// And how many rows before, if they are read in place and are this many bytes apart.
const ROWS_AHEAD: i64 = 8;
const FAR: i64 = 512;
/// So many pixels are loaded before the multiplies start, and the rest among them, which keeps the pipes fed.
const LOADS_AHEAD: usize = 2;

/// The next elements of each pixel, and the next weights.
#[derive(Clone)]
pub struct Operands {
    pub pixels: Vec<Address>,
    pub weights: Address,
    pub ahead: Option<Ahead>,
}

impl Operands {
    pub fn moved(mut self, position: &Position, input_bytes: i64, weight_bytes: i64) -> Operands {
        self.pixels.iter_mut().for_each(|pixel| position.apply(pixel, input_bytes));
        position.apply(&mut self.weights, weight_bytes);
        self.ahead.iter_mut().for_each(|ahead| position.apply(&mut ahead.address, weight_bytes / ahead.slowdown));
        self
    }
}

pub struct Products<'a> {
    pub plan: TilePlan,
    pub panel: &'a Panel,
}

impl Products<'_> {
    /// Returns the pieces of each pixel in turn: `initial` plus all products.
    pub fn sum(&self, v: &mut Vectorizer, runs: &Runs, operands: Operands, initial: &[Value]) -> Vec<Value> {
        let (pixels, full) = (operands.pixels.len(), Elem::I32.times(v.target.lanes()));
        if self.plan.feeding.is_matrix() {
            return self.sum_in_matrices(v, runs, operands, initial);
        }
        let zero = (self.panel.zero_point != 0).then(|| v.builder.splat(full, 0));
        let mut sums = [initial, zero.as_slice()].concat().repeat(pixels);
        let count = sums.len();
        if v.target.loads_sums() {
            sums.iter_mut().for_each(|sum| *sum = v.builder.again(*sum));
        }
        for at in count..self.plan.sets * count {
            sums.push(v.builder.splat(v.builder.type_of(sums[at % count]), 0));
        }
        self.accumulate(v, runs, operands, &mut sums);
        for (at, other) in sums.split_off(count).into_iter().enumerate() {
            sums[at % count] = v.builder.binary(Binary::Add, sums[at % count], other);
        }
        if zero.is_none() {
            return sums;
        }
        let with_excess = sums
            .chunks(initial.len() + 1)
            .flat_map(|sums| sums[..initial.len()].iter().map(|&sum| (sum, sums[initial.len()])));
        let corrected = |(sum, excess): (Value, Value)| {
            let excess = v.builder.extract(excess, 0, v.builder.type_of(sum).lanes);
            v.builder.binary(Binary::Sub, sum, excess)
        };
        with_excess.map(corrected).collect()
    }

    /// A register holds two channels of two pixels. Interleaving by pairs turns two pieces into two of those, and back.
    fn sum_in_matrices(
        &self,
        v: &mut Vectorizer,
        runs: &Runs,
        mut operands: Operands,
        initial: &[Value],
    ) -> Vec<Value> {
        let pixels = operands.pixels.len();
        operands.pixels.resize(pixels.max(2), operands.pixels[0].clone());
        let regrouped = |v: &mut Vectorizer, pair: &[Value]| {
            let both = v.builder.interleave(pair, 2);
            [0, 4].map(|first| v.builder.extract(both, first, 4))
        };
        let full = self.plan.multiply.input.computed().times(4);
        let filler = v.builder.splat(full, 0);
        let start = |&value: &Value| {
            let piece = v.builder.op(full, Op::Fill { value, filler });
            regrouped(v, &[piece, piece])
        };
        let mut sums = initial.iter().flat_map(start).collect::<Vec<_>>().repeat(operands.pixels.len() / 2);
        self.accumulate(v, runs, operands, &mut sums);

        let mut pieces = Vec::new();
        for pair in sums.chunks(2 * initial.len()) {
            let both: Vec<[Value; 2]> = pair.chunks(2).map(|matrices| regrouped(v, matrices)).collect();
            for pixel in 0..2 {
                pieces.extend(
                    both.iter()
                        .zip(initial)
                        .map(|(both, &like)| v.builder.extract(both[pixel], 0, v.builder.type_of(like).lanes)),
                );
            }
        }
        pieces.truncate(pixels * initial.len());
        pieces
    }

    pub fn accumulate(&self, v: &mut Vectorizer, runs: &Runs, mut operands: Operands, sums: &mut Vec<Value>) {
        let multiply = self.plan.multiply;
        let (size, depth) =
            (multiply.input.bytes() as i64, self.panel.blocks.as_ref().map_or(multiply.depth, BlockPanel::positions));
        let run_bytes = match self.panel.position {
            Some(position) => runs.length as i64 * position,
            None => runs.length.div_ceil(depth).next_multiple_of(self.steps_together()) as i64 * self.panel.step,
        };
        let taps = runs.loops.map(|(count, _)| Position::carrying(&mut v.builder, count, 1, sums));
        operands = operands.moved(&taps[0], runs.loops[0].1 * size, runs.loops[1].0 as i64 * run_bytes);
        operands = operands.moved(&taps[1], runs.loops[1].1 * size, run_bytes);
        match &self.panel.blocks {
            Some(blocks) => self.run_of_blocks(v, blocks, runs.length, operands, sums),
            None => self.run(v, runs.length, operands, sums),
        }
        taps.iter().rev().for_each(|tap| tap.close(&mut v.builder, sums));
    }

    fn run_of_blocks(
        &self,
        v: &mut Vectorizer,
        blocks: &BlockPanel,
        length: usize,
        operands: Operands,
        sums: &mut Vec<Value>,
    ) {
        let (positions, (steps, group_bytes)) = (blocks.positions(), blocks.group());
        let size = Elem::F32.bytes() * self.interleaved(v);
        let block = Position::carrying(&mut v.builder, length / positions, 1, sums);
        let mut operands = operands.moved(&block, (positions * size) as i64, self.panel.step);
        let (across, lanes) = (self.plan.tile.across(v.target), v.target.lanes());
        let terms: Vec<Terms> = (0..across).map(|piece| blocks.load_terms(v, &operands.weights, piece)).collect();
        operands.weights = operands.weights.plus(blocks.words_offset());
        let multiply = |v: &mut Vectorizer, group: &Position, count: usize, sums: &mut [Value]| {
            let operands = operands.clone().moved(group, (steps * size) as i64, group_bytes as i64);
            // Decoding fills the CPU's window, so that it would not run ahead to the next loads by itself.
            for line in (0..if v.target.isa.prefetches { group_bytes as i64 } else { 0 }).step_by(64) {
                v.builder.prefetch(operands.weights.plus(BLOCKS_AHEAD + line));
            }
            for first in (0..count).step_by(lanes) {
                let pixels = operands.pixels.iter().map(|pixel| pixel.plus((first * size) as i64)).collect();
                let weight = |v: &mut Vectorizer, step: usize, piece: usize| {
                    let weights = blocks.weights(v, &operands.weights, piece, first + step, &terms[piece]);
                    v.builder.extract(weights, 0, lanes.min(self.plan.tile.channels - piece * lanes))
                };
                self.steps(v, &Operands { pixels, ..operands.clone() }, lanes.min(count - first), sums, weight);
            }
        };
        let group = Position::carrying(&mut v.builder, positions / steps, 1, sums);
        multiply(v, &group, steps.min(positions), sums);
        group.close(&mut v.builder, sums);
        if positions > steps && !positions.is_multiple_of(steps) {
            multiply(v, &Position { first: positions / steps, ..Position::default() }, positions % steps, sums);
        }
        block.close(&mut v.builder, sums);
    }

    /// How many pixels take turns in the input.
    fn interleaved(&self, v: &Vectorizer) -> usize {
        match self.plan.feeding {
            Feeding::StoredPaired => 2,
            Feeding::Outer => self.plan.tile.down(v.target) * v.target.lanes(),
            _ => 1,
        }
    }

    /// How many steps share their bytes.
    fn steps_together(&self) -> usize {
        1 + usize::from(self.panel.nibbles.is_some())
    }

    /// Multiplies `length` adjacent elements of each pixel.
    fn run(&self, v: &mut Vectorizer, length: usize, operands: Operands, sums: &mut Vec<Value>) {
        let (depth, step_bytes) = (self.plan.multiply.depth, self.plan.multiply.step_bytes());
        let input_step = (step_bytes * self.interleaved(v)) as i64;
        let steps_at = |v: &mut Vectorizer, position: &Position, count: usize, sums: &mut [Value]| {
            let operands = operands.clone().moved(position, input_step, self.panel.step);
            self.steps(v, &operands, count, sums, |v, step, piece| {
                self.weight(v, &operands.weights, step, piece, depth.min(count - step * depth))
            });
        };
        // The steps of one iteration: a register of each pixel, or enough multiplies to outweigh the loop.
        let group = match self.plan.feeding {
            Feeding::Loaded => (16 / sums.len()).max(1).next_multiple_of(self.plan.sets.max(self.steps_together())),
            Feeding::Outer => 4,
            _ => v.target.isa.vector_bytes / step_bytes,
        };
        let groups = length / (group * depth);
        let looped = if groups > 1 { groups * group } else { 0 };
        if looped > 0 {
            let position = Position::carrying(&mut v.builder, groups, group, sums);
            steps_at(v, &position, group * depth, sums);
            position.close(&mut v.builder, sums);
        }
        for first in (looped..length.div_ceil(depth)).step_by(group) {
            steps_at(v, &Position { first, ..Position::default() }, (length - first * depth).min(group * depth), sums);
        }
    }

    /// Multiplies the next `count` elements of each pixel by what `weight` gives for a step and a piece.
    fn steps(
        &self,
        v: &mut Vectorizer,
        operands: &Operands,
        count: usize,
        sums: &mut [Value],
        weight: impl Fn(&mut Vectorizer, usize, usize) -> Value,
    ) {
        let (Multiply { input: elem, depth, .. }, feeding) = (self.plan.multiply, self.plan.feeding);
        if feeding == Feeding::Outer {
            return self.outer_steps(v, &operands.pixels[0], count.div_ceil(depth), weight);
        }
        let load = |v: &mut Vectorizer, pixel: usize| {
            v.builder.load_dense(elem.times(count.next_multiple_of(depth)), operands.pixels[pixel].clone())
        };
        let at_once = match feeding {
            Feeding::Loaded | Feeding::StoredPaired => 0,
            Feeding::ByLane if v.target.isa.dots_by_lane => LOADS_AHEAD,
            _ => usize::MAX,
        };
        let mut loaded: Vec<Value> = (0..operands.pixels.len().min(at_once)).map(|pixel| load(v, pixel)).collect();
        if feeding == Feeding::Paired {
            loaded = loaded.chunks(2).map(|pair| v.builder.interleave(pair, depth)).collect();
        }
        let rows = operands.pixels.len() / if feeding.is_matrix() { 2 } else { 1 };
        let across = sums.len() / rows / self.plan.sets;
        // Where repeated inputs take registers, the operand with fewer stays in them while the other passes through.
        let rows_pass = rows > across && matches!(feeding, Feeding::Loaded | Feeding::Repeated);
        let mut order: Vec<(usize, usize)> =
            (0..rows).flat_map(|row| (0..across).map(move |piece| (row, piece))).collect();
        order.sort_by_key(|&(row, piece)| if rows_pass { row } else { piece });

        // Rows that are pages apart are beyond the CPU's own prefetchers.
        let is_far = v.target.isa.prefetches && self.panel.position.is_some_and(|apart| apart >= FAR);
        let far_row_bytes = if is_far && depth == 1 { self.plan.tile.channels as i64 * self.panel.channel } else { 0 };
        let repeated = elem.times(v.target.lanes() * depth);
        for step in 0..count.div_ceil(depth) {
            if let Some(Ahead { address, slowdown }) = &operands.ahead {
                v.builder.prefetch(address.plus(step as i64 * self.panel.step / slowdown));
            }
            for line in (0..far_row_bytes).step_by(64) {
                v.builder.prefetch(operands.weights.plus((step as i64 + ROWS_AHEAD) * self.panel.step + line));
            }
            let (mut inputs, mut weights) = (vec![None; rows], vec![None; across]);
            for &(row, piece) in &order {
                let a = *inputs[row].get_or_insert_with(|| match feeding {
                    Feeding::Loaded => {
                        let address = operands.pixels[row].plus((step * depth * elem.bytes()) as i64);
                        v.builder.op(repeated, Op::LoadRepeated { address, period: depth })
                    }
                    Feeding::StoredPaired => v
                        .builder
                        .load_dense(elem.times(2 * depth), operands.pixels[2 * row].plus((2 * depth * step) as i64)),
                    Feeding::Paired => v.builder.extract(loaded[row], 2 * depth * step, 2 * depth),
                    _ => v.builder.op(repeated, Op::Repeat { value: loaded[row], first: step * depth, period: depth }),
                });
                let b = *weights[piece].get_or_insert_with(|| weight(v, step, piece));
                let (a, sum) = (
                    v.builder.extract(a, 0, v.builder.type_of(b).lanes),
                    &mut sums[(step % self.plan.sets * rows + row) * across + piece],
                );
                *sum = match feeding {
                    _ if feeding.is_matrix() => {
                        v.builder.op(v.builder.type_of(*sum), Op::MatrixDot { sum: *sum, a, b })
                    }
                    _ if self.plan.multiply == Multiply::UNSIGNED_WEIGHTS => v.builder.dot(*sum, b, a),
                    _ => v.builder.dot(*sum, a, b),
                };
                if feeding == Feeding::ByLane && loaded.len() < rows {
                    loaded.push(load(v, loaded.len()));
                }
            }
        }
    }

    /// The weights of one piece in one step, of whose positions the first `real` are not padding.
    pub fn weight(&self, v: &mut Vectorizer, start: &Address, step: usize, piece: usize, real: usize) -> Value {
        let TilePlan { multiply: multiply @ Multiply { weight, depth, .. }, feeding, tile, .. } = self.plan;
        let (lanes, channels) = match feeding.is_matrix() {
            true => (2, tile.channels.next_multiple_of(4)),
            false => (v.target.lanes(), tile.channels),
        };
        let first = piece * lanes;
        if first >= channels {
            let part = i64::from(self.panel.zero_point) & ((1 << (8 * weight.bytes())) - 1);
            let lane = (0..real).fold(0, |lane, position| lane | part << (8 * weight.bytes() * position));
            if depth == 1 {
                return v.builder.splat(weight.times(lanes), lane);
            }
            let zero_points = v.builder.splat(Elem::I32.times(lanes), lane);
            return v.builder.op(weight.times(lanes * depth), Op::Bitcast(zero_points));
        }
        let (stored, count) = (self.panel.stored, lanes.min(channels - first));
        let row = (step - step % self.steps_together()) as i64 * self.panel.step;
        let address = |channel: usize| start.plus(row + channel as i64 * self.panel.channel);
        let loaded = match self.panel.position {
            _ if let Some(Nibbles { table }) = &self.panel.nibbles => {
                // A table takes whole groups of 16.
                let bytes = Elem::U8.times((lanes * depth).max(16));
                let words = v.builder.load_dense(Elem::I32.times(bytes.lanes / 4), address(first));
                let nibbles = nibbles_of(&mut v.builder, words, step % 2 == 1);
                let mut weights = v.builder.op(bytes, Op::Bitcast(nibbles));
                if let Some(table) = table {
                    let table = v.builder.load_dense(bytes, table.clone());
                    weights = v.builder.binary(Binary::Pick, table, weights);
                }
                let weights = v.builder.op(stored.times(bytes.lanes), Op::Bitcast(weights));
                v.builder.extract(weights, 0, count * depth)
            }
            Some(apart) if depth > 1 => {
                let row = |position: usize| match position < real {
                    true => v.builder.load_dense(stored.times(count), address(first).plus(position as i64 * apart)),
                    false => v.builder.splat(stored.times(count), 0),
                };
                let rows: Vec<Value> = (0..depth).map(row).collect();
                v.builder.interleave(&rows, 1)
            }
            // Bytes come two registers at a time, and one widening serves the two pieces that are the halves of its result.
            _ if stored != weight && multiply.step_bytes() == 2 && v.target.isa.dots_by_lane => {
                let (pair, register) = (first / 32 * 32, first / 16 * 16);
                let loaded = v.builder.load_dense(stored.times((channels - pair).min(32)), address(pair));
                let bytes = v.builder.extract(loaded, register - pair, (channels - register).min(16));
                let widened = v.builder.op(weight.times(v.builder.type_of(bytes).lanes), Op::Widen(bytes));
                v.builder.extract(widened, first - register, count)
            }
            _ if stored != weight => v.builder.load_dense(stored.times(count * depth), address(first)),
            // Weights are loaded a whole register at a time, or several where one instruction can load them.
            _ => {
                let registers = if feeding == Feeding::Outer { 4 } else { 1 + usize::from(v.target.isa.dots_by_lane) };
                let span = (registers * v.target.isa.vector_bytes / multiply.step_bytes()).max(lanes);
                let start = first / span * span;
                let loaded = v.builder.load_dense(weight.times(span.min(channels - start) * depth), address(start));
                v.builder.extract(loaded, (first - start) * depth, count * depth)
            }
        };
        v.builder.op(weight.times(count * depth), Op::Widen(loaded))
    }
}
