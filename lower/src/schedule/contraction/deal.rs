//! The kernel that puts the input of outer products in order: for each tile and step, the four bytes of every pixel.
//!
//! The pixels are dealt to the tile's registers in turn. That makes the matrix's row for a pixel and a register of
//! channels an affine function of the two, so that a loop can read them. It runs on the core's own vector unit.

use super::runs::Runs;
use super::{BATCH, COLUMN, ROW};
use crate::cost::Tile;
use crate::expr::Access;
use crate::fuse::Feed;
use crate::ir::{Address, Binary, Builder, Elem, Value};
use crate::pack::SLACK;
use crate::plan::Summary;
use crate::schedule::Call;
use crate::schedule::site::{Position, Site};
use crate::schedule::tiling::parallel_axis;
use crate::schedule::vectorize::Vectorizer;
use crate::target::Target;
use crate::tensors::Multiply;
use crate::text::joined;

/// So many steps of so many pixels are transposed at once.
const SQUARE: usize = 4;
const WORD: usize = 4;

pub struct Deal<'a> {
    tile: Tile,
    multiply: Multiply,
    runs: &'a Runs,
    /// Of the batches, the rows and the columns.
    extents: [usize; 3],
    down: usize,
    side: usize,
    copies: usize,
}

impl<'a> Deal<'a> {
    pub fn new(v: &Vectorizer, tile: Tile, multiply: Multiply, runs: &'a Runs) -> Deal<'a> {
        let extents = [BATCH, ROW, COLUMN].map(|dim| v.body.domain.dims[dim].extent);
        Deal {
            tile,
            multiply,
            runs,
            extents,
            down: tile.down(v.target),
            side: v.target.lanes(),
            copies: multiply.copies(v.target),
        }
    }

    fn sizes(&self) -> [usize; 3] {
        [1, self.tile.height, self.tile.width]
    }

    fn tiles(&self, dim: usize) -> usize {
        self.extents[dim].div_ceil(self.sizes()[dim])
    }

    fn step_bytes(&self) -> usize {
        WORD * self.down * self.side
    }

    fn run_bytes(&self) -> usize {
        self.runs.length.div_ceil(self.multiply.depth) * self.step_bytes()
    }

    /// Of all tiles from the dimension `first` inwards.
    fn bytes_from(&self, first: usize) -> usize {
        (first..=COLUMN).map(|dim| self.tiles(dim)).product::<usize>() * self.runs.count() * self.run_bytes()
    }

    /// The sizes of the input and the weights by which to order the loops. Tiles that have been dealt cannot be cut into
    /// blocks, so the weights pass over one after another unless all stay in the cache.
    pub fn sizes_for_nest(&self, target: &Target, weight_bytes: usize) -> [usize; 2] {
        let bytes = self.bytes_from(ROW);
        [bytes, if bytes <= target.tuning.l2_bytes / 2 { weight_bytes } else { 0 }]
    }

    /// The runs of a tile that has been dealt.
    pub fn runs(&self) -> Runs {
        let stride = self.run_bytes() / self.multiply.input.bytes();
        Runs { loops: [(1, 0), (self.runs.count(), stride as i64)], length: self.runs.length }
    }

    fn tile_at(&self, mut address: Address, corner: &Site) -> Address {
        for dim in [BATCH, ROW, COLUMN] {
            corner.positions[dim].apply_per_tile(&mut address, self.bytes_from(dim + 1) as i64);
        }
        address
    }

    /// The kernel, for the `windows` over `feed`, and where that of `v` finds the tile at `tile`.
    pub fn emit(&self, v: &mut Vectorizer, feed: &Feed, windows: Access, tile: &Site) -> (Call, Address) {
        let ((mut frame, dealt), mut builder) = (v.frame.handover(self.bytes_from(BATCH) + SLACK), Builder::default());
        let parallel = parallel_axis(&[BATCH, ROW, COLUMN], |dim| self.tiles(dim));
        let open = |dim| Position::tiles(&mut builder, self.extents[dim], self.sizes()[dim], parallel == Some(dim));
        let corner = Site::new([BATCH, ROW, COLUMN].map(open).to_vec(), 1);

        let (size, mut from) = (self.multiply.input.bytes(), frame.read(feed.buffer));
        let mut to = self.tile_at(frame.write(dealt), &corner);
        for ((count, stride), runs) in self.runs.loops.into_iter().zip([self.runs.loops[1].0, 1]) {
            let tap = Position::tiles(&mut builder, count, 1, false);
            tap.apply(&mut from, stride * size as i64);
            tap.apply(&mut to, (runs * self.run_bytes()) as i64);
        }
        let (bytes, depth) = (self.runs.length * size, builder.depth());
        let mut squares = |builder: &mut Builder, position: Position, bytes: usize| {
            let (mut from, mut to) = (from.clone(), to.clone());
            position.apply(&mut from, (SQUARE * WORD) as i64);
            position.apply(&mut to, (SQUARE * self.step_bytes()) as i64);
            // What follows a run may be an infinity, or meet a zero point.
            let mask = (!bytes.is_multiple_of(WORD)).then(|| {
                let mask: Vec<u8> = (0..SQUARE * WORD).map(|byte| if byte < bytes { 0xff } else { 0 }).collect();
                builder.load_dense(Elem::I32.times(bytes.div_ceil(WORD)), frame.table(&mask))
            });
            let pixel = |index: usize| {
                let steps = [(ROW, index / self.tile.width), (COLUMN, index % self.tile.width)];
                v.locate(from.clone(), windows, size, &corner.shifted(steps)).0
            };
            self.transpose(builder, pixel, bytes.div_ceil(WORD), mask, &to);
        };
        let (whole, rest) = (bytes / (SQUARE * WORD), bytes % (SQUARE * WORD));
        if whole > 0 {
            let position = Position::tiles(&mut builder, whole, 1, false);
            squares(&mut builder, position, SQUARE * WORD);
            builder.close_to(depth);
        }
        if rest > 0 {
            squares(&mut builder, Position { first: whole, ..Position::default() }, rest);
        }
        let shapes = format!("{}x{}", joined(self.extents, "x"), self.runs.count() * self.runs.length);
        let call = frame.finish(builder, Summary { operators: "copy".to_owned(), shapes, ..Summary::default() });
        (call, self.tile_at(v.frame.read(dealt), tile))
    }

    /// Moves so many `steps` of all pixels. Lanes that have no pixel are left as they are: their sums are never read.
    fn transpose(
        &self,
        builder: &mut Builder,
        pixel: impl Fn(usize) -> Address,
        steps: usize,
        mask: Option<Value>,
        to: &Address,
    ) {
        let places =
            (0..self.down).flat_map(|register| (0..self.side).step_by(SQUARE).map(move |lane| (register, lane)));
        let pixel_in = |register: usize, lane: usize| lane / self.copies * self.down + register;
        for (register, first) in places.filter(|&(register, lane)| pixel_in(register, lane) < self.tile.pixels()) {
            builder.forget();
            let load = |lane: usize| {
                let address = pixel(pixel_in(register, lane).min(self.tile.pixels() - 1));
                let words = builder.load_dense(Elem::I32.times(steps), address);
                mask.map_or(words, |mask| builder.binary(Binary::And, words, mask))
            };
            let pixels: Vec<Value> = (first..first + SQUARE).map(load).collect();
            let by_step = builder.interleave(&pixels, 1);
            for step in 0..steps {
                let lanes = builder.extract(by_step, SQUARE * step, SQUARE);
                let offset = step * self.step_bytes() + WORD * (register * self.side + first);
                builder.store(to.plus(offset as i64), WORD as i64, lanes);
            }
        }
    }
}
