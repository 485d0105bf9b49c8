//! Depthwise convolutions. Lanes are channels; to use a dot product, the elements of a few input rows are interleaved,
//! so that each lane holds a column of its channel. Each column serves all the outputs of a tile that it lies under.

mod choose;
mod rows;
mod weights;

use std::ops::Range;

use super::body::window_access;
use super::site::{Position, Site};
use super::tiling::parallel_axis;
use super::vectorize::Vectorizer;
use crate::cost::Tile;
use crate::expr::Expr;
use crate::fuse::Feed;
use crate::ir::{Address, Binary, Elem, Value};
use crate::tensors::{Multiply, Product, Window};
use rows::{RowGroups, reached, tap};
use weights::TileWeights;

const BATCH: usize = 0;
const ROW: usize = 1;
const COLUMN: usize = 2;
const CHANNEL: usize = 3;

pub fn emit(v: &mut Vectorizer, window: &Window, product: &Product, feed: &Feed) {
    let corner = window_access(&mut v.body.domain, window, feed, &[1]);
    v.axis = CHANNEL;
    let Some(accumulated) = v.accumulated() else { return super::map::emit(v) };
    // A large kernel is loops around a kernel of one tap.
    let unrolled = if window.is_unrolled() { *window } else { Window { kernel: [1, 1], ..*window } };
    let (multiply, terms) = (product.multiply, weights::terms(product));
    let chosen = choose::tile(v, &unrolled, multiply, terms.len().max(1), !window.is_unrolled());
    let (tile, rows) = (chosen.tile, RowGroups::new(&unrolled, chosen.tile.height, multiply.depth));

    let mut site = open_loops(v, window, tile);
    let input = v.frame.read(feed.buffer);
    let (input, _) = v.locate(input, corner, multiply.input.bytes(), &site);
    let weights = TileWeights::new(v, product, &terms, &unrolled, &rows, &site);
    let sums = v.initial_sums(accumulated, &mut site).repeat(tile.pixels());
    let strides = [ROW, COLUMN].map(|dim| feed.strides[dim] * multiply.input.bytes() as i64);
    let mut sweep =
        Sweep { window: unrolled, tile, multiply, rows, site, input, strides, weights, sum: accumulated.0, sums };
    match window.is_unrolled() {
        true => sweep.by_columns(v, chosen.is_crowded(v.target)),
        false => sweep.by_taps(v, window.kernel, chosen.is_crowded(v.target)),
    }
}

/// The loops over the tiles, and the first pixel and channel of the current one.
fn open_loops(v: &mut Vectorizer, window: &Window, tile: Tile) -> Site {
    let (dims, sizes) = ([BATCH, ROW, COLUMN, CHANNEL], [1, tile.height, tile.width, tile.channels]);
    let parallel = parallel_axis(&dims, |dim| window.output[dim].div_ceil(sizes[dim]));
    let open = |dim| Position::tiles(&mut v.builder, window.output[dim], sizes[dim], parallel == Some(dim));
    let site = Site::new(dims.map(open).to_vec(), tile.channels);
    v.builder.stop_hoisting();
    site
}

/// One tile, on its way over the columns of the input.
struct Sweep {
    /// With the taps that are unrolled.
    window: Window,
    tile: Tile,
    multiply: Multiply,
    rows: RowGroups,
    site: Site,
    /// The corner of the first window, and the bytes to the next row and the next column.
    input: Address,
    strides: [i64; 2],
    weights: TileWeights,
    /// What the sums stand for in the body.
    sum: Expr,
    /// `[column][row][register of channels]`.
    sums: Vec<Value>,
}

impl Sweep {
    /// An output is started at its first column of the input, and leaves the registers after its last.
    fn by_columns(&mut self, v: &mut Vectorizer, crowded: bool) {
        let (stride, span) = (self.window.stride[1], self.window.span(1));
        for column in reached(&self.window, 1, self.tile.width) {
            if crowded {
                v.builder.forget();
            }
            let starting_at = |first: usize| (0..self.tile.width).find(|output| output * stride == first);
            let (starts, ends) = (starting_at(column), (column + 1).checked_sub(span).and_then(starting_at));
            if let Some(output) = starts.filter(|_| !v.target.tuning.free_copies) {
                let pixels = self.sums_of(0, output).start..self.sums_of(self.tile.height - 1, output).end;
                self.sums[pixels].iter_mut().for_each(|sum| *sum = v.builder.again(*sum));
            }
            self.add_column(v, column);
            ends.into_iter().for_each(|output| self.store(v, output));
        }
    }

    /// Loops over the taps of `kernel` carry all the sums.
    fn by_taps(&mut self, v: &mut Vectorizer, kernel: [usize; 2], crowded: bool) {
        let loops = kernel.map(|count| Position::carrying(&mut v.builder, count, 1, &mut self.sums));
        for (axis, taps) in [kernel[1], 1].into_iter().enumerate() {
            loops[axis].apply(&mut self.input, self.window.dilation[axis] as i64 * self.strides[axis]);
            self.weights.advance(&loops[axis], taps);
        }
        for column in reached(&self.window, 1, self.tile.width) {
            if crowded {
                v.builder.forget();
            }
            self.add_column(v, column);
        }
        loops.iter().rev().for_each(|position| position.close(&mut v.builder, &mut self.sums));
        (0..self.tile.width).for_each(|output| self.store(v, output));
    }

    /// Where the sums of one pixel of the tile are.
    fn sums_of(&self, row: usize, column: usize) -> Range<usize> {
        let (pixel, across) = (column * self.tile.height + row, self.sums.len() / self.tile.pixels());
        pixel * across..(pixel + 1) * across
    }

    /// Multiplies one column of the input into all the sums that it lies under.
    fn add_column(&mut self, v: &mut Vectorizer, column: usize) {
        let with_tap = |output| Some((output, tap(&self.window, 1, output, column)?));
        let (outputs, depth): (Vec<(usize, usize)>, _) =
            ((0..self.tile.width).filter_map(with_tap).collect(), self.multiply.depth);
        for (group, uses) in self.rows.groups.iter().zip(&self.rows.uses) {
            let interleaved = self.interleaved(v, group, column);
            for (piece, lanes) in v.pieces(self.tile.channels) {
                let elements = v.builder.extract(interleaved, piece * v.target.lanes() * depth, lanes * depth);
                for &(output, kernel_column) in &outputs {
                    for &(row, pattern) in uses {
                        let at = self.sums_of(row, output).start + piece;
                        for &vector in self.weights.vectors(pattern, kernel_column) {
                            let weight = self.weights.load(v, vector, piece, lanes);
                            self.sums[at] = multiply_add(v, self.sums[at], elements, weight);
                        }
                    }
                }
            }
        }
    }

    /// The elements of a group of `rows` in one column. A short group repeats its last row, which meets weights of 0.
    fn interleaved(&self, v: &mut Vectorizer, rows: &[usize], column: usize) -> Value {
        let load = |index: usize| {
            let offset = rows[index.min(rows.len() - 1)] as i64 * self.strides[0] + column as i64 * self.strides[1];
            v.builder.load_dense(self.multiply.input.times(self.tile.channels), self.input.plus(offset))
        };
        let loaded: Vec<Value> = (0..self.multiply.depth).map(load).collect();
        v.builder.interleave(&loaded, 1)
    }

    /// Finishes one column of the tile.
    fn store(&self, v: &mut Vectorizer, column: usize) {
        let output = |row| {
            let mut output = self.site.shifted([(ROW, row), (COLUMN, column)]);
            v.accumulate(&mut output, self.sum, &self.sums[self.sums_of(row, column)]);
            output
        };
        let mut outputs: Vec<Site> = (0..self.tile.height).map(output).collect();
        v.store(&mut outputs);
    }
}

fn multiply_add(v: &mut Vectorizer, sum: Value, a: Value, b: Value) -> Value {
    if v.builder.type_of(a).elem != Elem::I32 {
        return v.builder.dot(sum, a, b);
    }
    let product = v.builder.binary(Binary::Mul, a, b);
    v.builder.binary(Binary::Add, sum, product)
}
