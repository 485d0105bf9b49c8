//! One tile of a product whose sums are in SME's matrix.

use super::contraction::Decoding;
use super::tile::{Epilogue, Tile};
use crate::ir::Elem;
use crate::target::Target;
use crate::tensors::Multiply;

/// An outer product waits for the one before it in its quarter of the matrix, for as long as this many take.
const LATENCY: usize = 3;
/// Beside the epilogue, a register of sums is read from the matrix, given its bias, and narrowed or stored.
const FINISHING: usize = 3;
/// Clearing the matrix, and the first loads and the last products, which nothing hides.
const TILE_SETUP: f64 = 16.0;

#[derive(Clone, Copy)]
pub struct OuterTile {
    pub tile: Tile,
    pub multiply: Multiply,
    pub steps: usize,
    /// Each outer product has another, by the weights' zero point.
    pub sums_inputs: bool,
    pub decoding: Decoding,
    pub epilogue: Epilogue,
    /// So many tiles of channels share the work of putting the pixels in order.
    pub sharers: usize,
}

impl Tile {
    /// The streaming registers that its pixels are dealt to: 1, 2 or 4.
    pub fn down(self, target: &Target) -> usize {
        self.pixels().div_ceil(target.lanes()).next_power_of_two()
    }
}

impl Multiply {
    /// The adjacent lanes that each pixel of an outer product is in. With more than one, a tile has one register.
    pub fn copies(self, target: &Target) -> usize {
        1 + usize::from(target.isa.has_smopa_erratum && self.input == Elem::I8)
    }
}

impl OuterTile {
    pub(super) fn cost(&self, target: &Target) -> Option<f64> {
        let (down, across, prices) = (self.tile.down(target), self.tile.across(target), &target.tuning.prices);
        let copies = self.multiply.copies(target);
        (down * across <= 4 && (copies == 1 || copies * self.tile.pixels() <= target.lanes())).then_some(())?;
        let count = ((down * across).max(LATENCY) << usize::from(self.sums_inputs)) * self.multiply.depth.min(2);
        let multiplying = count as f64 * prices.outer_product * target.lanes() as f64 / 16.0;
        let feeding = prices.hidden_load * (down + across) as f64 + self.decoding.instructions * across as f64;
        // The core loads, shuffles twice and stores each four steps of a pixel.
        let dealing = (copies * self.tile.pixels()) as f64 / self.sharers as f64;
        let finish = (self.tile.pixels() * (across * (self.epilogue.operations + FINISHING) + 1)) as f64 + TILE_SETUP;
        let step = multiplying + feeding * prices.streaming_operation + dealing;
        // Only an emulator has the erratum, and it is there to show what a real core would run. So copies are free.
        Some((self.steps as f64 * step + finish * prices.streaming_operation) / copies as f64)
    }
}
