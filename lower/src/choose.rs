//! Chooses the register tile of a product, and the way that its operands reach the multiplies.

use crate::cost::{ContractionTile, Decoding, DotsTile, Epilogue, Feeding, OuterTile, Problem, Tile, estimate};
use crate::ir::Elem;
use crate::target::{Accumulator, Int8Dot, Sharing, Target};
use crate::tensors::{Multiply, Product, Window};

/// A number of pixels that most tiles divide.
pub const USUAL_PIXELS: usize = 840;

/// Up to this many pixels take less time over a weight of two bytes than memory does to deliver it.
const FEW_PIXELS: usize = 8;

/// Shorter sums than this are not expected to be outer products.
const MIN_OUTER_DEPTH: usize = 32;

const NO_EPILOGUE: Epilogue = Epilogue { operations: 0, stored: Elem::I32 };

/// The tile that covers `[height, width, channels]` at the least cost, and that cost. `problem` describes one tile, if
/// it may be used.
pub fn cheapest_tile(
    target: &Target,
    extents: [usize; 3],
    problem: impl Fn(Tile) -> Option<Problem<'static>>,
) -> (Tile, f64) {
    let most = target.isa.registers;
    let tiles = (1..=extents[2].div_ceil(target.lanes()).min(most)).flat_map(|across| {
        let channels = extents[2].min(across * target.lanes());
        let of_height = move |height| {
            (1..=extents[1].min(most / across / height)).map(move |width| Tile { height, width, channels })
        };
        (1..=extents[0].min(most / across)).flat_map(of_height)
    });
    let least = Tile { height: 1, width: 1, channels: extents[2].min(target.lanes()) };
    cheapest_of(tiles, target, extents, problem).unwrap_or((least, f64::INFINITY))
}

fn cheapest_of(
    tiles: impl Iterator<Item = Tile>,
    target: &Target,
    extents: [usize; 3],
    problem: impl Fn(Tile) -> Option<Problem<'static>>,
) -> Option<(Tile, f64)> {
    let priced = tiles.filter_map(|tile| {
        let count =
            extents[0].div_ceil(tile.height) * extents[1].div_ceil(tile.width) * extents[2].div_ceil(tile.channels);
        Some((tile, estimate(&problem(tile)?, target)? * count as f64))
    });
    priced.min_by(|a, b| a.1.total_cmp(&b.1))
}

/// What there is to multiply.
#[derive(Clone, Copy)]
pub struct Needs {
    /// The rows and columns of pixels, and the channels.
    pub extents: [usize; 3],
    pub multiply: Multiply,
    /// A pixel's sum is over `runs` runs of `run` adjacent elements.
    pub runs: usize,
    pub run: usize,
    /// The weights still have a zero point.
    pub sums_inputs: bool,
    pub allows_matrices: bool,
    /// What it takes to get weights into registers, beyond a load.
    pub loading: Decoding,
    pub epilogue: Epilogue,
    /// Each run is a group.
    pub has_groups: bool,
}

#[derive(Clone, Copy)]
pub struct TilePlan {
    pub tile: Tile,
    pub multiply: Multiply,
    pub feeding: Feeding,
    /// The steps take turns on so many sets of sums.
    pub sets: usize,
}

impl Needs {
    /// For one of `batches` matrices of weights, as far as it is known before the fusion.
    pub fn of(window: &Window, product: &Product, batches: usize) -> Needs {
        Needs {
            extents: [1, window.output[..3].iter().product::<usize>() / batches, window.output[3]],
            multiply: product.multiply,
            runs: window.taps(),
            run: window.input[3],
            sums_inputs: product.weight_zero_point != 0,
            allows_matrices: false,
            loading: Decoding::default(),
            epilogue: NO_EPILOGUE,
            has_groups: false,
        }
    }

    /// For weights of the type `stored` whose positions are `stride` elements apart.
    pub fn loading_in_place(&self, stored: Elem, stride: usize, target: &Target) -> Decoding {
        let stays_close = self.runs * self.run * stride * stored.bytes() <= target.tuning.l1_bytes / 2;
        Decoding::in_place(stored, self.multiply, stays_close || stride <= 2 * target.lanes())
    }

    fn is_large_matrix(&self, target: &Target) -> bool {
        (self.runs == 1 || self.has_groups) && self.runs * self.run * self.extents[2] >= target.tuning.l2_bytes / 8
    }

    fn is_shared(&self, target: &Target) -> bool {
        target.sharing == Sharing::Everything
            || target.sharing == Sharing::LargeMatrices && self.is_large_matrix(target)
    }

    /// Whether weights are better left as narrow as they can be: too few pixels share them to hide the wait for them,
    /// here or in a plan that shares them.
    pub fn waits_for_weights(&self, target: &Target) -> bool {
        if self.is_shared(target) {
            self.is_large_matrix(target)
        } else {
            self.extents[0] * self.extents[1] <= FEW_PIXELS
        }
    }

    /// Whether channels would leave lanes empty.
    pub fn has_few_channels(&self, target: &Target) -> bool {
        self.extents[2] < 2 * target.lanes()
    }

    pub fn choose(&self, target: &Target) -> (TilePlan, f64) {
        if !self.is_shared(target) {
            return self.best(target);
        }
        // The channels and the depth decide the packing, so they are chosen as for many pixels, however many there are.
        let is_paired = self.multiply == Multiply::MATRICES;
        let usual = Needs {
            extents: [1, USUAL_PIXELS, self.extents[2]],
            multiply: if is_paired { Multiply { depth: 4, ..self.multiply } } else { self.multiply },
            epilogue: if self.is_large_matrix(target) { NO_EPILOGUE } else { self.epilogue },
            ..*self
        };
        let (multiply, feeding, channels) = match self.channels_for_matrix(target) {
            Some(channels) => (self.multiply, self.feeding(target), channels),
            None => match usual.best(target).0 {
                plan if is_paired => (self.multiply, Feeding::StoredPaired, plan.tile.channels),
                plan => (plan.multiply, plan.feeding, plan.tile.channels),
            },
        };
        let shared = self.cheapest(target, multiply, feeding, Some(channels));
        if shared.1.is_finite() { shared } else { self.best(target) }
    }

    /// The channels of a panel that suits outer products and vectors alike, if many pixels would take the former.
    fn channels_for_matrix(&self, target: &Target) -> Option<usize> {
        let channels = target.isa.matrix_side? * if self.loading.takes_registers() { 1 } else { 2 };
        let is_alike = self.multiply.step_bytes() == 4 && self.multiply.input != Elem::I16 && !self.has_groups;
        (is_alike && self.extents[2] >= channels && self.runs * self.run >= MIN_OUTER_DEPTH).then_some(channels)
    }

    pub fn best(&self, target: &Target) -> (TilePlan, f64) {
        let by_vectors = self.cheapest(target, self.multiply, self.feeding(target), None);
        let has_matrices = self.multiply == Multiply::of(Elem::BF16, 2)
            || self.multiply == Multiply::of(Elem::I8, 4) && target.isa.int8_dot == Int8Dot::Matrix;
        let matrices = Multiply { depth: 2 * self.multiply.depth, ..self.multiply };
        let by_matrices =
            (has_matrices && self.allows_matrices).then(|| self.cheapest(target, matrices, Feeding::Paired, None));
        by_matrices.filter(|by_matrices| by_matrices.1 < by_vectors.1).unwrap_or(by_vectors)
    }

    /// Of constant weights, in either form.
    pub fn least_cost(&self, target: &Target) -> f64 {
        let dots = self.best_dots(self.multiply.weight, target).filter(|_| self.has_few_channels(target));
        dots.map_or(f64::INFINITY, |(_, cost)| cost).min(self.best(target).1)
    }

    /// For weights that are already in panels of so many channels.
    pub fn fit(&self, target: &Target, channels: usize) -> TilePlan {
        let (plan, _) = self.cheapest(target, self.multiply, self.feeding(target), Some(channels));
        let width = plan.tile.width.max(if plan.feeding.is_matrix() { 2 } else { 1 });
        TilePlan { tile: Tile { channels, width, ..plan.tile }, ..plan }
    }

    /// The best tile whose lanes run along the sums, for weights of the type `stored`. Its lanes end up as channels, or
    /// as pixels if there is one channel.
    pub fn best_dots(&self, stored: Elem, target: &Target) -> Option<(Tile, f64)> {
        let Needs { extents: [_, width, channels], multiply, runs, run, sums_inputs, epilogue, .. } = *self;
        (multiply != Multiply::MATRICES && multiply.accumulator == Accumulator::Words).then_some(())?;
        let most = target.isa.registers;
        let tiles = (1..=channels.min(2 * target.lanes())).flat_map(|channels| {
            (1..=width.min(most / channels)).map(move |width| Tile { height: 1, width, channels })
        });
        let (widens, by_pixels) = (stored != multiply.weight, channels == 1);
        cheapest_of(tiles, target, self.extents, |tile| {
            Some(Problem::Dots(DotsTile { tile, multiply, runs, run, sums_inputs, widens, by_pixels, epilogue }))
        })
    }

    fn feeding(&self, target: &Target) -> Feeding {
        match target.tuning.repeats_lanes {
            _ if self.multiply == Multiply::MATRICES => Feeding::StoredPaired,
            _ if self.multiply.is_outer() => Feeding::Outer,
            false => Feeding::Loaded,
            true if target.isa.dots_by_lane || self.multiply.input.is_float() => Feeding::ByLane,
            true => Feeding::Repeated,
        }
    }

    /// Among the tiles of so many `channels`, if that is given.
    fn cheapest(
        &self,
        target: &Target,
        multiply: Multiply,
        feeding: Feeding,
        channels: Option<usize>,
    ) -> (TilePlan, f64) {
        if feeding == Feeding::Outer {
            return self.cheapest_outer(target, channels);
        }
        let Needs { runs, run, sums_inputs, loading: decoding, epilogue, has_groups, .. } = *self;
        let with_sets = |sets: usize| {
            let (tile, cost) = cheapest_tile(target, self.extents, |tile| {
                let candidate = ContractionTile {
                    tile,
                    multiply,
                    feeding,
                    runs,
                    run,
                    sums_inputs,
                    decoding,
                    epilogue,
                    sets,
                    has_groups,
                };
                channels.is_none_or(|channels| channels == tile.channels).then_some(Problem::Contraction(candidate))
            });
            (TilePlan { tile, multiply, feeding, sets }, cost)
        };
        // Other tiles get enough sums by taking more channels.
        let is_narrow = self.extents[0] * self.extents[1] < 4 && (self.is_shared(target) || decoding.takes_registers());
        let splits = is_narrow && !has_groups && !feeding.is_matrix() && run >= 16 * multiply.depth;
        let sets: &[usize] = if splits { &[1, 2, 4] } else { &[1] };
        sets.iter().map(|&sets| with_sets(sets)).min_by(|a, b| a.1.total_cmp(&b.1)).expect("there is one set at least")
    }

    /// Each tile is as tall as the registers of its width allow.
    fn cheapest_outer(&self, target: &Target, channels: Option<usize>) -> (TilePlan, f64) {
        let Needs {
            extents: [rows, columns, all], multiply, runs, run, sums_inputs, loading: decoding, epilogue, ..
        } = *self;
        let (sides, steps) = ([1, 2, 4].map(|count| count * target.lanes()), runs * run.div_ceil(multiply.depth));
        let heights = sides.map(|side| side / multiply.copies(target));
        let tiles = heights.into_iter().flat_map(|pixels| (1..=columns.min(pixels)).map(move |width| (pixels, width)));
        let tiles = tiles.flat_map(|(pixels, width)| {
            let height = rows.div_ceil(rows.div_ceil(pixels / width));
            sides.map(|side| Tile { height, width, channels: channels.unwrap_or(all.min(side)) })
        });
        let (tile, cost) = cheapest_of(tiles, target, self.extents, |tile| {
            let sharers = all.div_ceil(tile.channels);
            Some(Problem::Outer(OuterTile { tile, multiply, steps, sums_inputs, decoding, epilogue, sharers }))
        })
        .expect("one register of pixels fits beside any channels");
        (TilePlan { tile, multiply, feeding: Feeding::Outer, sets: 1 }, cost)
    }
}
