//! Chooses the register tile of a contraction, and the way that its operands reach the multiplies.

use super::Runs;
use super::blocks::Decoding;
use crate::ir::Elem;
use crate::schedule::tiling::{self, Tile};
use crate::schedule::vectorize::Vectorizer;
use crate::tensors::Multiply;
use crate::{Int8Dot, Target};

/// Independent sums that hide a multiply's latency.
const MIN_SUMS: f64 = 8.0;
/// The instructions that count and advance in one iteration.
const LOOP_OVERHEAD: f64 = 3.0;
/// Decoding favours tall tiles. But rows of a power of two in length share a set of the cache, which has this many ways.
const MAX_DECODING_PIXELS: usize = 8;
/// A number of pixels that most tiles divide.
const USUAL_PIXELS: usize = 840;

pub struct Problem<'a> {
    /// The rows and columns of pixels, and the channels.
    pub extents: [usize; 3],
    pub multiply: Multiply,
    pub runs: &'a Runs,
    /// Each pixel has one more sum, of its inputs times the weights' zero point.
    pub sums_inputs: bool,
    pub allows_matrices: bool,
    pub decoding: Decoding,
}

#[derive(Clone, Copy)]
pub struct Shape {
    pub tile: Tile,
    pub multiply: Multiply,
    pub input: Input,
}

/// How the elements of a pixel get into all lanes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Input {
    /// By a repeating load for each step.
    Loaded,
    /// A register is loaded for several steps, and each step repeats a lane into another.
    Repeated,
    /// The same, but the multiply reads the lane itself.
    ByLane,
    /// They do not: the eight elements of two pixels are a matrix, and so are the weights of two channels.
    Paired,
    /// The same, but the pixels are already paired in memory.
    StoredPaired,
}

impl Input {
    pub fn is_matrix(self) -> bool {
        matches!(self, Input::Paired | Input::StoredPaired)
    }
}

impl Problem<'_> {
    pub fn choose(&self, v: &Vectorizer) -> Shape {
        let fitted = self.best(v);
        if !v.target.shares_weights {
            return fitted;
        }
        // The channels and the depth decide the packing, so they are chosen as for many pixels, however many there are.
        let usual = Problem { extents: [1, USUAL_PIXELS, self.extents[2]], ..*self }.best(v);
        let (shape, cost) = self.cheapest(v, usual.multiply, usual.input, Some(usual.tile.channels));
        if cost.is_finite() { shape } else { fitted }
    }

    fn best(&self, v: &Vectorizer) -> Shape {
        let (target, multiply) = (v.target, self.multiply);
        if multiply == Multiply::MATRICES {
            return self.cheapest(v, multiply, Input::StoredPaired, None).0;
        }
        let input = match target.repeats_lanes {
            false => Input::Loaded,
            true if target.dots_by_lane || multiply.input.is_float() => Input::ByLane,
            true => Input::Repeated,
        };
        let by_vectors = self.cheapest(v, multiply, input, None);
        let has_matrices = target.int8_dot == Int8Dot::Matrix && multiply.input == Elem::I8 && self.allows_matrices;
        let by_matrices = has_matrices.then(|| self.cheapest(v, Multiply::MATRICES, Input::Paired, None));
        by_matrices.filter(|by_matrices| by_matrices.1 < by_vectors.1).unwrap_or(by_vectors).0
    }

    fn cheapest(&self, v: &Vectorizer, multiply: Multiply, input: Input, channels: Option<usize>) -> (Shape, f64) {
        let (target, stored) = (v.target, v.stored_elem(&v.body.store));
        let steps = (self.runs.count() * self.runs.length.div_ceil(multiply.depth)) as f64;
        let epilogue = v.body.exprs.cost(v.body.root) as f64 + if input.is_matrix() { 2.0 } else { 1.0 };
        let (tile, cost) = tiling::cheapest(target, self.extents, |tile, across| {
            (input != Input::StoredPaired || tile.width % 2 == 0).then_some(())?;
            channels.is_none_or(|channels| channels == tile.channels).then_some(())?;
            let pixels = tile.pixels() as f64;
            let finish = pixels * (across as f64 * epilogue + tiling::store_cost(across, stored));
            let overhead = 2.0 * across as f64 + 8.0 + 4.0 * self.runs.count() as f64;
            Some(steps * self.step_cost(target, multiply, input, tile.pixels(), across)? + finish + overhead)
        });
        (Shape { tile, multiply, input }, cost)
    }

    /// The cost of one step, in multiplies, if its registers fit. A load counts for less: it has ports of its own.
    fn step_cost(
        &self,
        target: &Target,
        multiply: Multiply,
        input: Input,
        pixels: usize,
        across: usize,
    ) -> Option<f64> {
        let (dot_cost, temporaries) = tiling::multiply_cost(multiply, target);
        let (extra, share) = (usize::from(self.sums_inputs), multiply.step_bytes() as f64 / 16.0);
        let (sums, rows, weights) = (pixels * (across + extra), pixels as f64, across as f64);
        let (held, feeding) = match input {
            Input::Loaded => (pixels.min(across) + 1, 0.3 * (rows + weights)),
            Input::Repeated => (pixels + pixels.min(across) + 1, rows + 0.7 * (share * rows + weights)),
            Input::ByLane => (pixels + 2, share * (rows + 4.0 * weights + LOOP_OVERHEAD)),
            Input::Paired if pixels % 2 == 1 => return None,
            Input::Paired => (pixels + 2, 0.5 * rows + 0.3 * (share * rows + 2.0 * weights)),
            Input::StoredPaired => (pixels / 2 + 2, 0.3 * (share * rows + 2.0 * weights)),
        };
        let Decoding { instructions, registers: [each, shared] } = self.decoding;
        (instructions == 0.0 || pixels <= MAX_DECODING_PIXELS).then_some(())?;
        let fits = sums + held + extra + temporaries + each * across + shared <= target.registers;
        fits.then_some((sums as f64 * dot_cost + weights * instructions).max(MIN_SUMS) + feeding)
    }
}
