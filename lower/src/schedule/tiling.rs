//! Chooses register tiles, by counting the instructions that each candidate would take.

use crate::ir::Elem;
use crate::tensors::Multiply;
use crate::{Int8Dot, Target};

/// `height * width` pixels by `channels` channels.
#[derive(Clone, Copy, Debug)]
pub struct Tile {
    pub height: usize,
    pub width: usize,
    pub channels: usize,
}

impl Tile {
    pub fn pixels(self) -> usize {
        self.height * self.width
    }
}

/// The tile that covers `[height, width, channels]` at the least cost, and that cost. `cost` is that of one tile of so
/// many registers across, or none if it does not fit.
pub fn cheapest(target: &Target, extents: [usize; 3], cost: impl Fn(Tile, usize) -> Option<f64>) -> (Tile, f64) {
    let most = target.registers;
    let mut best = (f64::INFINITY, Tile { height: 1, width: 1, channels: extents[2].min(target.lanes()) });
    for across in 1..=extents[2].div_ceil(target.lanes()).min(most) {
        for height in 1..=extents[0].min(most / across) {
            for width in 1..=extents[1].min(most / across / height) {
                let tile = Tile { height, width, channels: extents[2].min(across * target.lanes()) };
                let count =
                    extents[0].div_ceil(height) * extents[1].div_ceil(width) * extents[2].div_ceil(tile.channels);
                if let Some(total) = cost(tile, across).map(|cost| cost * count as f64).filter(|&total| total < best.0)
                {
                    best = (total, tile);
                }
            }
        }
    }
    (best.1, best.0)
}

/// The instructions of one multiply-accumulate, and the registers that it needs for a moment.
pub fn multiply_cost(multiply: Multiply, target: &Target) -> (f64, usize) {
    match (multiply.input, multiply.depth) {
        (Elem::I16, 2) | (Elem::I32, _) => (1.5, 1),
        (Elem::I8, _) if target.int8_dot == Int8Dot::ComposedQuads => (6.0, 3),
        _ => (1.0, 0),
    }
}

/// What it takes to narrow and store one pixel's `across` registers, beyond a share of the same for four of them.
pub fn store_cost(across: usize, stored: Elem) -> f64 {
    if stored.bytes() >= 4 {
        0.0
    } else {
        0.75 * (across.next_multiple_of(4) - across) as f64 / 2.0 + f64::from(across % 4 == 3)
    }
}
