//! Chooses the register tile of a contraction, and the way that its operands reach the multiplies.

use super::runs::Runs;
use crate::cost::{ContractionTile, Decoding, Epilogue, Feeding, Problem, Tile};
use crate::ir::Elem;
use crate::schedule::tiling;
use crate::target::{Int8Dot, Target};
use crate::tensors::Multiply;

/// A number of pixels that most tiles divide.
const USUAL_PIXELS: usize = 840;

/// What there is to multiply.
#[derive(Clone, Copy)]
pub struct Needs<'a> {
    /// The rows and columns of pixels, and the channels.
    pub extents: [usize; 3],
    pub multiply: Multiply,
    pub runs: &'a Runs,
    /// The weights still have a zero point.
    pub sums_inputs: bool,
    pub allows_matrices: bool,
    pub decoding: Decoding,
    pub epilogue: Epilogue,
}

#[derive(Clone, Copy)]
pub struct TilePlan {
    pub tile: Tile,
    pub multiply: Multiply,
    pub feeding: Feeding,
}

impl Needs<'_> {
    pub fn choose(&self, target: &Target) -> TilePlan {
        let fitted = self.best(target);
        if !target.shares_weights {
            return fitted;
        }
        // The channels and the depth decide the packing, so they are chosen as for many pixels, however many there are.
        let usual = Needs { extents: [1, USUAL_PIXELS, self.extents[2]], ..*self }.best(target);
        let (plan, cost) = self.cheapest(target, usual.multiply, usual.feeding, Some(usual.tile.channels));
        if cost.is_finite() { plan } else { fitted }
    }

    fn best(&self, target: &Target) -> TilePlan {
        let multiply = self.multiply;
        let feeding = match target.tuning.repeats_lanes {
            _ if multiply == Multiply::MATRICES => {
                return self.cheapest(target, multiply, Feeding::StoredPaired, None).0;
            }
            false => Feeding::Loaded,
            true if target.isa.dots_by_lane || multiply.input.is_float() => Feeding::ByLane,
            true => Feeding::Repeated,
        };
        let by_vectors = self.cheapest(target, multiply, feeding, None);
        let has_matrices = target.isa.int8_dot == Int8Dot::Matrix && multiply.input == Elem::I8 && self.allows_matrices;
        let by_matrices = has_matrices.then(|| self.cheapest(target, Multiply::MATRICES, Feeding::Paired, None));
        by_matrices.filter(|by_matrices| by_matrices.1 < by_vectors.1).unwrap_or(by_vectors).0
    }

    /// Among the tiles of so many `channels`, if that is given.
    fn cheapest(
        &self,
        target: &Target,
        multiply: Multiply,
        feeding: Feeding,
        channels: Option<usize>,
    ) -> (TilePlan, f64) {
        let Needs { sums_inputs, decoding, epilogue, .. } = *self;
        let (runs, run) = (self.runs.count(), self.runs.length);
        let (tile, cost) = tiling::cheapest(target, self.extents, |tile| {
            let candidate = ContractionTile { tile, multiply, feeding, runs, run, sums_inputs, decoding, epilogue };
            channels.is_none_or(|channels| channels == tile.channels).then_some(Problem::Contraction(candidate))
        });
        (TilePlan { tile, multiply, feeding }, cost)
    }
}
