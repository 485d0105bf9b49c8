//! One register tile of a product whose lanes run along its sums, and the copy that puts weights in another order.

use super::tile::{Epilogue, Tile, multiply_cost};
use crate::ir::Elem;
use crate::target::Target;
use crate::tensors::Multiply;

/// The instructions that merge two registers of partial sums: an interleaving and an addition.
const MERGE: f64 = 5.0;
/// The scalar instructions that start a tile.
const TILE_SETUP: f64 = 8.0;
/// Rows whose length is a power of two share a set of the L1, which has this many ways. On Zen 4, reading 29 such rows
/// side by side takes twice as long as reading them in turn.
const MAX_ROWS: usize = 8;

#[derive(Clone, Copy)]
pub struct DotsTile {
    /// Each pixel has a register for each channel.
    pub tile: Tile,
    pub multiply: Multiply,
    pub runs: usize,
    pub run: usize,
    pub sums_inputs: bool,
    /// The weights are stored narrower than they are multiplied.
    pub widens: bool,
    /// The epilogue has pixels in its lanes, and not channels.
    pub by_pixels: bool,
    pub epilogue: Epilogue,
}

impl DotsTile {
    pub(super) fn cost(&self, target: &Target) -> Option<f64> {
        let (Tile { width: pixels, channels, .. }, prices) = (self.tile, &target.tuning.prices);
        let ((dot_cost, temporaries), columns) =
            (multiply_cost(self.multiply, target), channels + usize::from(self.sums_inputs));
        // A last, partial register is blended into its sums.
        let full = target.lanes() * self.multiply.depth;
        let (steps, blends) = (self.run.div_ceil(full) as f64, f64::from(!self.run.is_multiple_of(full)));
        let sums = pixels * columns;
        let are_long = self.run * self.multiply.weight.bytes() > 256;
        let fits = sums + pixels.min(columns) + 2 + temporaries <= target.isa.registers;
        (fits && (!are_long || pixels.max(channels) <= MAX_ROWS)).then_some(())?;
        let (multiplies, loads) =
            (sums as f64 * dot_cost + (channels * usize::from(self.widens)) as f64, (pixels + channels) as f64);
        let step = multiplies.max(loads) + prices.hidden_load * loads + prices.iteration / 2.0;
        let (sites, lanes) = if self.by_pixels { (1, pixels) } else { (pixels, channels) };
        let folding = MERGE * (sites * lanes.next_power_of_two()) as f64 + prices.fold;
        let finish = self.epilogue.cost(Tile { height: 1, width: sites, channels: lanes }, target);
        Some(self.runs as f64 * (steps * step + 3.0 * blends * sums as f64) + folding + finish + TILE_SETUP)
    }
}

#[derive(Clone, Copy)]
pub struct Reordering {
    pub elements: usize,
    pub elem: Elem,
    pub is_transposed: bool,
}

impl Reordering {
    /// A register is loaded and stored, and if it is transposed, shuffled once for each halving of its lanes.
    pub(super) fn cost(&self, target: &Target) -> f64 {
        let (bytes, shuffles) =
            (self.elements * self.elem.bytes(), if self.is_transposed { 2 * target.lanes().ilog2() } else { 0 });
        let traffic =
            if target.tuning.outgrows_cache(bytes) { bytes as f64 * target.tuning.prices.stored_byte } else { 0.0 };
        (bytes / target.isa.vector_bytes) as f64 * f64::from(4 + shuffles) + traffic + TILE_SETUP
    }
}
