//! Steps that take turns on one tile after another.

use std::ops::Range;

use minicbor::{Decode, Encode};

use crate::Place;

/// Its tiles may run in any order, or at once. Each thread needs scratch memory of its own, for the arguments that are
/// at a [`Place::Scratch`]. The steps have no index checks.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Pipeline {
    #[n(0)]
    pub steps: Range<usize>,
    /// Scratch memory for one thread.
    #[n(1)]
    pub scratch: Place,
    #[n(2)]
    pub scratch_bytes: usize,
    #[n(3)]
    pub tiles: Vec<Tile>,
}

/// A thread whose last tile was the one before this may go on from there: it moves what is `kept`, and then skips the
/// tasks that are not `fresh`.
#[derive(Clone, Debug, Encode, Decode)]
pub struct Tile {
    #[n(0)]
    pub kept: Vec<Kept>,
    #[n(1)]
    pub calls: Vec<TileCall>,
}

/// Bytes that move within scratch memory. The two places may overlap.
#[derive(Clone, Copy, Debug, Encode, Decode)]
pub struct Kept {
    #[n(0)]
    pub from: usize,
    #[n(1)]
    pub to: usize,
    #[n(2)]
    pub bytes: usize,
}

#[derive(Clone, Debug, Encode, Decode)]
pub struct TileCall {
    /// Counted from the pipeline's first.
    #[n(0)]
    pub step: usize,
    #[n(1)]
    pub tasks: Range<usize>,
    /// The first task that the tile before did not do.
    #[n(2)]
    pub fresh: usize,
    /// Added to the address of each argument. One in scratch memory may so come to lie outside it: what counts is where
    /// these tasks reach.
    #[n(3)]
    pub shifts: Vec<i64>,
}
