//! What the register tiles of both kinds of product have in common.

use crate::ir::Elem;
use crate::target::{Int8Dot, Target};
use crate::tensors::Multiply;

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

    /// The registers that a pixel's channels take.
    pub fn across(self, target: &Target) -> usize {
        self.channels.div_ceil(target.lanes())
    }
}

/// What is done with the finished sums.
#[derive(Clone, Copy)]
pub struct Epilogue {
    /// On each register.
    pub operations: usize,
    pub stored: Elem,
}

impl Epilogue {
    pub(super) fn cost(self, tile: Tile, target: &Target) -> f64 {
        let across = tile.across(target);
        // Four registers are narrowed into one. Fewer take most of the same packs, and three are stored in two parts.
        let missing = (across.next_multiple_of(4) - across) as f64;
        let narrowing = if self.stored.bytes() >= 4 { 0.0 } else { 0.375 * missing + f64::from(across % 4 == 3) };
        tile.pixels() as f64 * ((across * (self.operations + 1)) as f64 + narrowing)
    }
}

/// The cost of one multiply-accumulate, and the registers that it needs for a moment.
pub(super) fn multiply_cost(multiply: Multiply, target: &Target) -> (f64, usize) {
    match (multiply.input, multiply.depth) {
        // A multiply and an add, which more ports can take.
        (Elem::I16, 2) | (Elem::I32, _) => (1.5, 1),
        _ if multiply == Multiply::UNSIGNED_WEIGHTS && target.isa.int8_dot == Int8Dot::Pairs => (1.5, 1),
        // A widening multiply and an add, and weights from the high half of a register.
        (Elem::I16, 1) if !target.isa.dots_by_lane => (2.0, 4),
        // Two widening multiplies, three pairwise additions and an add.
        (Elem::I8, _) if target.isa.int8_dot == Int8Dot::ComposedQuads => (6.0, 3),
        _ => (1.0, 0),
    }
}
