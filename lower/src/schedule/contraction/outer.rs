//! A tile whose sums are in SME's matrix. Each step adds the outer products of a few registers of pixels with a few of
//! weights, each to a quarter of it. A loop then takes the rows out, and through the epilogue.

use super::products::{Operands, Products};
use super::runs::Runs;
use super::{COLUMN, ROW};
use crate::expr::Expr;
use crate::ir::{Address, Binary, Value};
use crate::schedule::site::{Position, Site};
use crate::schedule::vectorize::Vectorizer;

const QUARTERS: usize = 4;
/// The most registers that one instruction loads, and the rows that the epilogue takes at once.
const AT_ONCE: usize = 4;

impl Products<'_> {
    /// Computes and stores the tile at `corner`, from the one address of its dealt pixels.
    pub fn in_matrix(
        &self,
        v: &mut Vectorizer,
        runs: &Runs,
        operands: Operands,
        corner: &Site,
        accumulated: (Expr, Option<Expr>),
    ) {
        let (tile, elem) = (self.plan.tile, v.body.exprs.elem(accumulated.0));
        v.builder.clear_matrix(v.target.lanes());
        self.accumulate(v, runs, operands, &mut Vec::new());

        let most = AT_ONCE / tile.across(v.target);
        let together = (2..=most).rfind(|&count| tile.width.is_multiple_of(count)).unwrap_or(1);
        let (mut first, mut row, pitch) =
            (corner.shifted([]), Address::new(Address::MATRIX, 0), self.pitch(v) * self.plan.multiply.copies(v.target));
        for (dim, extent, step, pixels) in [(ROW, tile.height, 1, tile.width), (COLUMN, tile.width, together, 1)] {
            let position = Position::tiles(&mut v.builder, extent, step, false);
            position.apply(&mut row, (pixels * pitch) as i64);
            first.positions[dim].terms.extend(position.terms);
        }
        let site = |pixel: usize| {
            let mut site = first.shifted([(COLUMN, pixel)]);
            let biases = accumulated.1.map(|_| v.initial_sums(accumulated, &mut site));
            let pieces = v.pieces(tile.channels);
            let piece = |(piece, lanes): (usize, usize)| {
                let sum = v.builder.matrix_row(elem.times(lanes), row.plus((pixel * pitch + piece) as i64));
                biases.as_ref().map_or(sum, |biases| v.builder.binary(Binary::Add, sum, biases[piece]))
            };
            let sums: Vec<Value> = pieces.map(piece).collect();
            v.accumulate(&mut site, accumulated.0, &sums);
            site
        };
        let mut sites: Vec<Site> = (0..together).map(site).collect();
        v.store(&mut sites);
    }

    /// The quarters of each register of pixels, and so the rows of the matrix from one pixel to the next.
    fn pitch(&self, v: &Vectorizer) -> usize {
        QUARTERS / self.plan.tile.down(v.target)
    }

    /// Multiplies so many `steps` of the pixels at `dealt` by what `weight` gives for a step and a piece.
    pub fn outer_steps(
        &self,
        v: &mut Vectorizer,
        dealt: &Address,
        steps: usize,
        weight: impl Fn(&mut Vectorizer, usize, usize) -> Value,
    ) {
        let (multiply, down) = (self.plan.multiply, self.plan.tile.down(v.target));
        let (full, pitch) = (multiply.input.times(v.target.lanes() * multiply.depth), self.pitch(v));
        let pixels = |v: &mut Vectorizer, register: usize| {
            let first = register / AT_ONCE * AT_ONCE;
            let loaded = full.elem.times(full.lanes * AT_ONCE.min(steps * down - first));
            let loaded = v.builder.load_dense(loaded, dealt.plus((first * full.bytes()) as i64));
            v.builder.extract(loaded, (register - first) * full.lanes, full.lanes)
        };
        let zero_point = (self.panel.zero_point != 0).then(|| v.builder.splat(full, self.panel.zero_point.into()));
        let across = self.plan.tile.across(v.target);
        for (step, piece) in (0..steps).flat_map(|step| (0..across).map(move |piece| (step, piece))) {
            let b = weight(v, step, piece);
            for register in 0..down {
                let (a, quarter) = (pixels(v, step * down + register), register * pitch + piece);
                v.builder.outer_product(quarter, [a, b], false);
                zero_point.into_iter().for_each(|zero_point| v.builder.outer_product(quarter, [a, zero_point], true));
            }
        }
    }
}
