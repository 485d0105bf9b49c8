//! The one estimate by which the schedules choose. It sees only numbers: the instructions that a candidate takes are
//! counted here, and the target's [`Prices`](crate::Prices) say what those are worth.

mod contraction;
mod convolution;
mod depthwise;
mod dots;
mod flow;
mod lanes;
mod outer;
mod tile;

pub use contraction::{ContractionTile, Decoding, Feeding};
pub use convolution::Convolution;
pub use depthwise::DepthwiseTile;
pub use dots::{DotsTile, Reordering};
pub use flow::{FlowingStage, FlowingTiles};
pub use lanes::{LaneAxis, Movement};
pub use outer::OuterTile;
pub use tile::{Epilogue, Tile};

use crate::target::Target;

/// A way to compute something.
pub enum Problem<'a> {
    Contraction(ContractionTile),
    Outer(OuterTile),
    Dots(DotsTile),
    Convolution(Convolution),
    Depthwise(DepthwiseTile),
    Reordering(Reordering),
    /// One element of a map.
    Lanes(LaneAxis<'a>),
    /// The traffic of tensors of these sizes, if they are stored whole and if their tiles flow.
    Stored(&'a [usize]),
    Flowing(FlowingTiles<'a>),
}

/// In vector operations, or none if it does not fit the machine. Only ways to compute the same thing compare.
pub fn estimate(problem: &Problem, target: &Target) -> Option<f64> {
    match problem {
        Problem::Contraction(tile) => tile.cost(target),
        Problem::Outer(tile) => tile.cost(target),
        Problem::Convolution(whole) => Some(whole.cost(target)),
        Problem::Dots(tile) => tile.cost(target),
        Problem::Reordering(copy) => Some(copy.cost(target)),
        Problem::Depthwise(tile) => tile.cost(target),
        Problem::Lanes(axis) => Some(axis.cost(&target.tuning.prices)),
        Problem::Stored(tensors) => Some(flow::stored_cost(tensors, &target.tuning)),
        Problem::Flowing(tiles) => tiles.cost(&target.tuning),
    }
}
