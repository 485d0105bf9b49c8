//! The loops over a contraction's tiles, ordered and blocked for the caches.

use super::panel::Panel;
use super::{BATCH, CHANNEL, COLUMN, ROW};
use crate::cost::Tile;
use crate::ir::Address;
use crate::schedule::site::{Position, Site};
use crate::schedule::tiling::parallel_axis;
use crate::schedule::vectorize::Vectorizer;

pub struct Nest {
    /// The first pixel and channel of the current tile.
    pub corner: Site,
    /// The loops, with their counts, that pass over the same weights before the next are needed.
    passes: Vec<(Position, usize)>,
}

impl Nest {
    /// The inner loops go over whichever of the input and the weights stays in cache meanwhile. The first
    /// `batched` dimensions go from one matrix of weights to another, so nothing is gained by having them inside.
    pub fn open(v: &mut Vectorizer, tile: Tile, batched: usize, [input_bytes, weight_bytes]: [usize; 2]) -> Nest {
        let mut extents: [usize; 4] = std::array::from_fn(|dim| v.body.domain.dims[dim].extent);
        let (sizes, budget) = ([1, tile.height, tile.width, tile.channels], v.target.tuning.l2_bytes / 2);
        let channels_first =
            weight_bytes > v.target.tuning.l1_bytes * 3 / 4 && (input_bytes <= budget || weight_bytes > budget);
        // Threads that split the pixels each keep to their own part of the tensors, layer after layer.
        let preference = if weight_bytes > 2 * input_bytes && batched == 0 {
            [CHANNEL, BATCH, ROW, COLUMN]
        } else {
            [BATCH, ROW, COLUMN, CHANNEL]
        };
        let parallel = parallel_axis(&preference, |dim| extents[dim].div_ceil(sizes[dim]));

        let (mut positions, mut passes) = (vec![Position::default(); 4], Vec::new());
        for dim in 0..batched.max(1) {
            positions[dim] =
                Position::tiles(&mut v.builder, std::mem::replace(&mut extents[dim], 1), 1, parallel == Some(dim));
        }
        // A dimension that has its loop already has an extent of 1 by now, and must keep its position.
        let unopened = [ROW, COLUMN].into_iter().find(|&dim| extents[dim] > 1);
        if let Some(dim) = unopened.filter(|_| channels_first && input_bytes > budget) {
            // Neither fits: all the weights pass over one block of the input after another.
            let block =
                extents[dim].div_ceil(input_bytes.div_ceil(budget)).next_multiple_of(sizes[dim]).min(extents[dim]);
            positions[dim] = Position::tiles(&mut v.builder, extents[dim], block, false);
            extents[dim] = block;
        }
        for dim in if channels_first { [CHANNEL, ROW, COLUMN] } else { [ROW, COLUMN, CHANNEL] } {
            let inner = Position::tiles(&mut v.builder, extents[dim], sizes[dim], parallel == Some(dim));
            positions[dim].terms.extend(inner.terms.clone());
            passes.extend((channels_first && dim != CHANNEL).then(|| (inner, extents[dim].div_ceil(sizes[dim]))));
        }
        Nest { corner: Site::new(positions, tile.channels), passes }
    }
}

/// Prefetches the weights of the next tile of channels, a share in each pass over those of this one. Otherwise the first
/// pass would wait for memory, and the others leave it idle.
#[derive(Clone)]
pub struct Ahead {
    pub address: Address,
    /// It moves this many times slower than the weights.
    pub slowdown: i64,
}

impl Ahead {
    pub fn plan(weights: &Address, panel: &Panel, nest: &Nest) -> Option<Ahead> {
        const LINE: i64 = 64;
        let (tile, count) = (panel.tile?, nest.passes.iter().map(|(_, count)| *count as i64).product::<i64>());
        let slowdown = (1 << count.ilog2()).min(16);
        let (mut address, mut share) = (weights.plus(tile), tile / count);
        for (position, count) in nest.passes.iter().rev() {
            position.apply_per_tile(&mut address, share);
            share *= *count as i64;
        }
        (count > 1 && panel.step / slowdown <= LINE).then_some(Ahead { address, slowdown })
    }
}
