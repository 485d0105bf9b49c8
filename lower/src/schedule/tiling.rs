//! Chooses how a kernel's domain is cut up: into register tiles, and into tasks for threads.

use crate::cost::{Problem, Tile, estimate};
use crate::target::Target;

/// A loop is long enough to share among threads from this many iterations.
const ENOUGH_TASKS: usize = 12;

/// The tile that covers `[height, width, channels]` at the least cost, and that cost. `problem` describes one tile, if
/// it may be used.
pub fn cheapest(
    target: &Target,
    extents: [usize; 3],
    problem: impl Fn(Tile) -> Option<Problem<'static>>,
) -> (Tile, f64) {
    let most = target.isa.registers;
    let mut best = (Tile { height: 1, width: 1, channels: extents[2].min(target.lanes()) }, f64::INFINITY);
    for across in 1..=extents[2].div_ceil(target.lanes()).min(most) {
        for height in 1..=extents[0].min(most / across) {
            for width in 1..=extents[1].min(most / across / height) {
                let tile = Tile { height, width, channels: extents[2].min(across * target.lanes()) };
                let Some(cost) = problem(tile).and_then(|problem| estimate(&problem, target)) else { continue };
                let count =
                    extents[0].div_ceil(height) * extents[1].div_ceil(width) * extents[2].div_ceil(tile.channels);
                if cost * (count as f64) < best.1 {
                    best = (tile, cost * count as f64);
                }
            }
        }
    }
    best
}

/// The dimension whose loop threads share: the first of `preferred` that has enough iterations, or else the longest.
pub fn parallel_axis(preferred: &[usize], iterations: impl Fn(usize) -> usize) -> Option<usize> {
    preferred.iter().copied().rev().max_by_key(|&dim| iterations(dim).min(ENOUGH_TASKS))
}
