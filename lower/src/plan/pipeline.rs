//! Steps that take turns on one tile after another.

use std::ops::Range;

use smallvec::SmallVec;

use super::Place;

/// Its tiles may run in any order, or at once. Each thread needs scratch memory of its own, for the arguments that are
/// at a [`Place::Scratch`]. The steps have no index checks.
#[derive(Clone, Debug)]
pub struct Pipeline {
    pub steps: Range<usize>,
    /// Scratch memory for one thread.
    pub scratch: Place,
    pub scratch_bytes: usize,
    pub tiles: Vec<Tile>,
}

/// A thread whose last tile was the one before this may go on from there: it moves what is `kept`, and then skips the
/// tasks that are not `fresh`.
#[derive(Clone, Debug)]
pub struct Tile {
    pub kept: Vec<Kept>,
    pub calls: Vec<TileCall>,
}

/// Bytes that move within scratch memory. The two places may overlap.
#[derive(Clone, Copy, Debug)]
pub struct Kept {
    pub from: usize,
    pub to: usize,
    pub bytes: usize,
}

#[derive(Clone, Debug)]
pub struct TileCall {
    /// Counted from the pipeline's first.
    pub step: usize,
    pub tasks: Range<usize>,
    /// The first task that the tile before did not do.
    pub fresh: usize,
    /// Added to the address of each argument. One in scratch memory may so come to lie outside it: what counts is where
    /// these tasks reach.
    pub shifts: SmallVec<[i64; 4]>,
}
