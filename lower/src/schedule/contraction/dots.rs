//! Products whose lanes run along the sums: each pixel has a register of partial sums for each channel, and those are
//! folded at the end. That fills the lanes when the channels are few, and reads a transposed matrix where it lies.

use super::COLUMN;
use super::panel::Panel;
use super::runs::Runs;
use crate::cost::Tile;
use crate::expr::Expr;
use crate::ir::{Address, Binary, Op, Value};
use crate::schedule::site::{Position, Site};
use crate::schedule::vectorize::Vectorizer;
use crate::tensors::Multiply;

/// A multiply waits for the one before it in its register. With so many registers, none has to.
const ENOUGH_SUMS: usize = 8;
/// A shorter row ends before the CPU's prefetchers have caught up with it.
const LONG_ROW: usize = 2048;
const LINE: usize = 64;

pub struct Dots<'a> {
    pub tile: Tile,
    pub multiply: Multiply,
    pub panel: &'a Panel,
    /// The first elements of each pixel, and the first weights of the first channel.
    pub pixels: Vec<Address>,
    pub weights: Address,
    /// The weights are too many to be waiting in the L1.
    pub streams: bool,
}

impl Dots<'_> {
    /// Computes and stores the tile at `corner`.
    pub fn emit(mut self, v: &mut Vectorizer, runs: &Runs, corner: &Site, accumulated: (Expr, Option<Expr>)) {
        let sums = self.partial_sums(v, runs);
        v.builder.forget();
        let (sites, lanes) =
            if v.axis == COLUMN { (1, self.tile.width) } else { (self.tile.width, self.tile.channels) };
        // Each site's sums are padded to a power of two, so that they are an aligned part of a folded register.
        let padded = lanes.next_power_of_two().min(lanes.next_multiple_of(v.target.lanes()));
        let order = (0..sites).flat_map(|site| (0..padded).map(move |lane| site * lanes + lane.min(lanes - 1)));
        let order: Vec<Value> = order.map(|sum| sums[sum]).collect();
        let folded: Vec<Value> = order.chunks(v.target.lanes()).map(|sums| fold(v, sums)).collect();

        let counts = v.pieces(lanes);
        let site = |index: usize| {
            let mut site = Site { lanes, ..corner.shifted([(COLUMN, index)]) };
            let biases = accumulated.1.map(|_| v.initial_sums(accumulated, &mut site));
            let piece = |(piece, count): (usize, usize)| {
                let first = index * padded + piece * v.target.lanes();
                let sum = v.builder.extract(folded[first / v.target.lanes()], first % v.target.lanes(), count);
                biases.as_ref().map_or(sum, |biases| v.builder.binary(Binary::Add, sum, biases[piece]))
            };
            let pieces: Vec<Value> = counts.clone().map(piece).collect();
            v.accumulate(&mut site, accumulated.0, &pieces);
            site
        };
        let mut sites: Vec<Site> = (0..sites).map(site).collect();
        v.store(&mut sites);
    }

    /// `[pixel][channel]`.
    fn partial_sums(&mut self, v: &mut Vectorizer, runs: &Runs) -> Vec<Value> {
        let (Multiply { input, depth, .. }, full) = (self.multiply, v.target.lanes() * self.multiply.depth);
        let (size, length) = (input.bytes() as i64, runs.length.next_multiple_of(depth));
        let count = self.pixels.len() * self.columns();
        let sets = (ENOUGH_SUMS / count).min(length / full).max(1);
        let mut sums = vec![v.builder.splat(input.computed().times(v.target.lanes()), 0); sets * count];

        let taps = runs.loops.map(|(count, _)| Position::carrying(&mut v.builder, count, 1, &mut sums));
        for (axis, tap) in taps.iter().enumerate() {
            let skipped = if axis == 0 { runs.loops[1].0 } else { 1 };
            self.advance(tap, runs.loops[axis].1 * size, skipped * length);
        }
        let (start, iterations) = ((self.pixels.clone(), self.weights.clone()), length / (sets * full));
        let position = Position::carrying(&mut v.builder, iterations, sets * full, &mut sums);
        self.advance(&position, size, 1);
        for (set, sums) in sums.chunks_mut(count).enumerate().filter(|_| iterations > 0) {
            self.step(v, set * full, full, runs.length, sums);
        }
        position.close(&mut v.builder, &mut sums);
        (self.pixels, self.weights) = start;
        for (first, sums) in (iterations * sets * full..length).step_by(full).zip(sums.chunks_mut(count)) {
            self.step(v, first, full.min(length - first), runs.length, sums);
        }
        taps.iter().rev().for_each(|tap| tap.close(&mut v.builder, &mut sums));

        let total =
            |sum: usize| sums[sum..].iter().step_by(count).copied().reduce(|a, b| v.builder.binary(Binary::Add, a, b));
        let sums: Vec<Value> = (0..count).filter_map(total).collect();
        let of_pixel = |sums: &[Value]| {
            let (own, excess) = sums.split_at(self.tile.channels);
            let corrected =
                |&sum: &Value| excess.first().map_or(sum, |&excess| v.builder.binary(Binary::Sub, sum, excess));
            own.iter().map(corrected).collect::<Vec<_>>()
        };
        sums.chunks(self.columns()).flat_map(of_pixel).collect()
    }

    /// The channels, and one more for the weights' zero point.
    fn columns(&self) -> usize {
        self.tile.channels + usize::from(self.panel.zero_point != 0)
    }

    fn advance(&mut self, position: &Position, input_bytes: i64, weights: usize) {
        self.pixels.iter_mut().for_each(|pixel| position.apply(pixel, input_bytes));
        position.apply(&mut self.weights, (weights * self.panel.stored.bytes()) as i64);
    }

    /// Multiplies `count` elements from `first` on, in a run that is padding from `end` on.
    fn step(&self, v: &mut Vectorizer, first: usize, count: usize, end: usize, sums: &mut [Value]) {
        let Multiply { input, weight, depth, .. } = self.multiply;
        debug_assert!(first + count <= end || self.panel.zero_point == 0);
        let columns = self.columns();
        let mut order: Vec<usize> = (0..sums.len()).collect();
        // The operand with fewer registers stays in them while the other passes through.
        order.sort_by_key(|sum| if self.pixels.len() > columns { sum / columns } else { sum % columns });
        for (pixel, column) in order.into_iter().map(|sum| (sum / columns, sum % columns)) {
            let a = v.builder.load_dense(input.times(count), self.pixels[pixel].plus((first * input.bytes()) as i64));
            let b = if column == self.tile.channels {
                v.builder.splat(weight.times(count), self.panel.zero_point.into())
            } else {
                let offset = column as i64 * self.panel.channel + (first * self.panel.stored.bytes()) as i64;
                let size = self.panel.stored.bytes();
                if self.streams && end * size < LONG_ROW && pixel == 0 && (first * size).is_multiple_of(LINE) {
                    let rows = (2 * LONG_ROW / (end * size).max(LINE)).max(self.tile.channels);
                    v.builder.prefetch(self.weights.plus(offset + rows as i64 * self.panel.channel));
                }
                let stored = v.builder.load_dense(self.panel.stored.times(count), self.weights.plus(offset));
                v.builder.op(weight.times(count), Op::Widen(stored))
            };
            let sum = &mut sums[pixel * columns + column];
            let part = v.builder.extract(*sum, 0, count / depth);
            let value = v.builder.dot(part, a, b);
            *sum = v.builder.op(v.builder.type_of(*sum), Op::Fill { value, filler: *sum });
        }
    }
}

/// A lane for the total of each of `sums`, which are at most a register's lanes.
fn fold(v: &mut Vectorizer, sums: &[Value]) -> Value {
    /// A register in which the partial sums of each take turns.
    fn merged(v: &mut Vectorizer, sums: &[Value]) -> Value {
        if let [only] = sums {
            return *only;
        }
        let halves = [0, 1].map(|first| merged(v, &sums[first..].iter().step_by(2).copied().collect::<Vec<_>>()));
        let both = v.builder.interleave(&halves, 1);
        halved(v, both)
    }
    fn halved(v: &mut Vectorizer, value: Value) -> Value {
        let half = v.builder.type_of(value).lanes / 2;
        let [low, high] = [0, half].map(|first| v.builder.extract(value, first, half));
        v.builder.binary(Binary::Add, low, high)
    }
    let count = sums.len().next_power_of_two();
    let mut value = merged(v, &(0..count).map(|index| sums[index.min(sums.len() - 1)]).collect::<Vec<_>>());
    while v.builder.type_of(value).lanes > count {
        value = halved(v, value);
    }
    value
}
