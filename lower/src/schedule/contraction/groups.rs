//! Integer products in groups: the sums of each are turned into floats, scaled, and added to totals in registers.

use super::products::{BLOCKS_AHEAD, Operands, Products};
use super::runs::Runs;
use crate::ir::{Address, Binary, Elem, Op, Unary, Value};
use crate::schedule::site::Position;
use crate::schedule::vectorize::Vectorizer;
use crate::target::Int8Dot;
use crate::tensors::{Groups, Multiply, PerGroup, ScaleOrder};

/// So many products of a nibble and a byte, taken in pairs, fit an i16.
const POSITIONS_IN_I16: usize = 32;

pub struct Grouped<'a> {
    pub products: Products<'a>,
    pub groups: &'a Groups,
    /// For each pixel, where the first group has these.
    pub corrections: Vec<Address>,
    pub input_scales: Vec<Address>,
}

impl Grouped<'_> {
    /// Returns the pieces of each pixel in turn: `initial` plus all groups.
    pub fn sum(mut self, v: &mut Vectorizer, runs: &Runs, operands: Operands, initial: &[Value]) -> Vec<Value> {
        let (Products { plan, panel }, (count, stride)) = (&self.products, runs.loops[0]);
        let mut totals = initial.repeat(operands.pixels.len());
        let group = Position::carrying(&mut v.builder, count, 1, &mut totals);
        let operands = operands.moved(&group, stride * plan.multiply.input.bytes() as i64, panel.group);
        let sides =
            [(&mut self.corrections, self.groups.corrections), (&mut self.input_scales, self.groups.input_scales)];
        for (addresses, tensor) in sides {
            let bytes = tensor.map_or(0, |PerGroup { group, .. }| 4 * group as i64);
            addresses.iter_mut().for_each(|address| group.apply(address, bytes));
        }
        for line in (0..if v.target.isa.prefetches { panel.group.min(BLOCKS_AHEAD / 4) } else { 0 }).step_by(64) {
            v.builder.prefetch(operands.weights.plus(BLOCKS_AHEAD + line));
        }
        let lanes: Vec<usize> = initial.iter().map(|&piece| v.builder.type_of(piece).lanes).collect();
        let scales = operands.weights.plus(-4 * (lanes.len() * v.target.lanes()) as i64);
        let sums = self.integer_sums(v, runs.length, operands, &lanes);
        for (at, (total, sum)) in totals.iter_mut().zip(sums).enumerate() {
            let scaled =
                self.scaled(v, sum, at / lanes.len(), scales.plus(4 * (at % lanes.len() * v.target.lanes()) as i64));
            *total = v.builder.binary(Binary::Add, *total, scaled);
        }
        group.close(&mut v.builder, &mut totals);
        totals
    }

    /// What the sum of so many lanes of a pixel starts from.
    fn start(&self, v: &mut Vectorizer, pixel: usize, lanes: usize) -> Value {
        match self.corrections.get(pixel) {
            Some(address) => v.builder.load(Elem::I32.times(lanes), address.clone(), 0),
            None => v.builder.splat(Elem::I32.times(lanes), 0),
        }
    }

    /// Of one group, whose pieces have so many `lanes`.
    fn integer_sums(&self, v: &mut Vectorizer, length: usize, operands: Operands, lanes: &[usize]) -> Vec<Value> {
        let (plan, run) = (self.products.plan, Runs { loops: [(1, 0); 2], length });
        let places = (0..operands.pixels.len()).flat_map(|pixel| lanes.iter().map(move |&lanes| (pixel, lanes)));
        if plan.feeding.is_matrix() {
            let zeros: Vec<Value> = lanes.iter().map(|&lanes| v.builder.splat(Elem::I32.times(lanes), 0)).collect();
            let sums = self.products.sum(v, &run, operands.clone(), &zeros);
            let corrected = |(sum, (pixel, lanes)): (Value, (usize, usize))| {
                let start = (!self.corrections.is_empty()).then(|| self.start(v, pixel, lanes));
                start.map_or(sum, |start| v.builder.binary(Binary::Add, sum, start))
            };
            return sums.into_iter().zip(places).map(corrected).collect();
        }
        if plan.multiply != Multiply::UNSIGNED_WEIGHTS || v.target.isa.int8_dot != Int8Dot::Pairs {
            let mut sums = places.map(|(pixel, lanes)| self.start(v, pixel, lanes)).collect();
            self.products.accumulate(v, &run, operands, &mut sums);
            return sums;
        }
        let flushed = |v: &mut Vectorizer, sum: Value, part: Value| {
            let ones = v.builder.splat(v.builder.type_of(part), 1);
            v.builder.dot(sum, part, ones)
        };
        let part_bytes = (POSITIONS_IN_I16 / plan.multiply.depth) as i64 * self.products.panel.step;
        let add_part = |v: &mut Vectorizer, position: &Position, count: usize, sums: &mut [Value]| {
            let parts =
                self.parts(v, &operands.clone().moved(position, POSITIONS_IN_I16 as i64, part_bytes), count, lanes);
            sums.iter_mut().zip(parts).for_each(|(sum, part)| *sum = flushed(v, *sum, part));
        };
        let first = self.parts(v, &operands, length.min(POSITIONS_IN_I16), lanes);
        let started = |(part, (pixel, lanes)): (Value, (usize, usize))| {
            let start = self.start(v, pixel, lanes);
            flushed(v, start, part)
        };
        let (mut sums, whole) = (first.into_iter().zip(places).map(started).collect(), length / POSITIONS_IN_I16);
        if whole > 1 {
            let position = Position { first: 1, ..Position::carrying(&mut v.builder, whole - 1, 1, &mut sums) };
            add_part(v, &position, POSITIONS_IN_I16, &mut sums);
            position.close(&mut v.builder, &mut sums);
        }
        if whole > 0 && !length.is_multiple_of(POSITIONS_IN_I16) {
            add_part(v, &Position { first: whole, ..Position::default() }, length % POSITIONS_IN_I16, &mut sums);
        }
        sums
    }

    /// The products of the next `count` positions, as two i16 for each sum.
    fn parts(&self, v: &mut Vectorizer, operands: &Operands, count: usize, lanes: &[usize]) -> Vec<Value> {
        let (depth, mut parts) = (self.products.plan.multiply.depth, Vec::new());
        for step in 0..count / depth {
            for (pixel, address) in operands.pixels.iter().enumerate() {
                let load = Op::LoadRepeated { address: address.plus((step * depth) as i64), period: depth };
                let inputs = v.builder.op(Elem::I8.times(v.target.lanes() * depth), load);
                for (piece, &count) in lanes.iter().enumerate() {
                    let weights = self.products.weight(v, &operands.weights, step, piece, depth);
                    let inputs = v.builder.extract(inputs, 0, count * depth);
                    let pairs = v.builder.op(Elem::I16.times(2 * count), Op::PairSums(weights, inputs));
                    match parts.get_mut(pixel * lanes.len() + piece) {
                        Some(part) => *part = v.builder.binary(Binary::Add, *part, pairs),
                        None => parts.push(pairs),
                    }
                }
            }
        }
        parts
    }

    /// Each product is rounded as the graph's is.
    fn scaled(&self, v: &mut Vectorizer, sum: Value, pixel: usize, weight_scales: Address) -> Value {
        let ty = Elem::F32.times(v.builder.type_of(sum).lanes);
        let floats = v.builder.op(ty, Op::Unary(Unary::ToFloat, sum));
        let of_input = self.input_scales.get(pixel).map(|address| v.builder.load(ty, address.clone(), 0));
        let of_weights = self.groups.weight_scales.as_ref().map(|_| v.builder.load_dense(ty, weight_scales));
        let factors = match self.groups.order {
            ScaleOrder::InputFirst => [Some(floats), of_input, of_weights],
            ScaleOrder::WeightsFirst => [Some(floats), of_weights, of_input],
            ScaleOrder::Together => [of_input, of_weights, Some(floats)],
        };
        factors.into_iter().flatten().reduce(|a, b| v.builder.binary(Binary::Mul, a, b)).unwrap_or(floats)
    }
}
