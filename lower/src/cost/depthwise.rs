//! One register tile of a depthwise convolution, which takes in the input a column at a time.

use super::tile::{Epilogue, Tile, multiply_cost};
use crate::target::Target;
use crate::tensors::Multiply;

/// Bounds the code of a tile, in multiplies.
const MAX_MULTIPLIES: usize = 160;
/// The scalar instructions that start a tile.
const TILE_SETUP: f64 = 4.0;
/// Beyond this many, the constants of an epilogue are left to be loaded again.
const MAX_HELD_SPLATS: usize = 8;

#[derive(Clone, Copy)]
pub struct DepthwiseTile {
    pub tile: Tile,
    pub multiply: Multiply,
    /// The columns and the rows of the input under the tile, and the groups that the rows are interleaved in.
    pub columns: usize,
    pub rows: usize,
    pub groups: usize,
    /// The columns of the tile whose sums are alive at once.
    pub open_columns: usize,
    /// For each register of channels: the multiplies of one column of the tile, and the weights and the constants of the
    /// epilogue, which all columns share.
    pub column_multiplies: usize,
    pub vectors: usize,
    /// The constants of the epilogue that are the same for all channels.
    pub splats: usize,
    pub epilogue: Epilogue,
}

impl DepthwiseTile {
    /// Whether its weights and constants are too many to stay in registers from one column to the next, and must be
    /// loaded anew for each. Cranelift would spill them, where the direct back end loads again just what it has to.
    pub fn is_crowded(&self, target: &Target) -> bool {
        let needed = self.held(target) + self.moving(target) + self.splats;
        !target.tuning.free_copies && !target.loads_sums() && needed > target.isa.registers
    }

    /// The registers of what all columns share.
    fn held(&self, target: &Target) -> usize {
        self.vectors * self.tile.across(target)
    }

    /// The registers of what passes through: sums, inputs, a weight and the multiply's own.
    fn moving(&self, target: &Target) -> usize {
        let across = self.tile.across(target);
        let inputs = if self.multiply.depth > 1 { across + 2 } else { 1 };
        self.tile.height * self.open_columns * across + inputs + 1 + multiply_cost(self.multiply, target).1
    }

    pub(super) fn cost(&self, target: &Target) -> Option<f64> {
        let (across, registers) = (self.tile.across(target), target.isa.registers);
        let (held, moving) = (self.held(target), self.moving(target));
        let multiplies = self.column_multiplies * self.tile.width * across;
        let reserved =
            if target.tuning.free_copies || target.loads_sums() { 0 } else { self.splats.min(MAX_HELD_SPLATS) + 2 };
        if moving + reserved > registers || multiplies > MAX_MULTIPLIES {
            return None;
        }
        // What does not stay in a register is loaded again for each column.
        let staying = if target.loads_sums() { held + self.splats - across } else { held };
        let evicted = if self.is_crowded(target) { held } else { (staying + moving).saturating_sub(registers) };
        let pixel_bytes = across * target.lanes() * self.multiply.input.bytes();
        let inputs = self.columns * self.rows * pixel_bytes.div_ceil(target.isa.vector_bytes);
        let loads = inputs + held + evicted * (self.tile.width - 1);
        let shuffles = self.columns * self.groups * self.multiply.depth.ilog2() as usize * across.max(2);
        let sums = multiplies as f64 * multiply_cost(self.multiply, target).0
            + shuffles as f64
            + target.tuning.prices.depthwise_load * loads as f64;
        Some(sums + self.epilogue.cost(self.tile, target) + TILE_SETUP)
    }
}
