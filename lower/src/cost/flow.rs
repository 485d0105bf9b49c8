//! The traffic between the caches, for tensors that are stored whole and for tiles that flow past them.

use crate::target::Tuning;

/// A pipeline in which a thread's first tile costs more than this share of all, beyond its own, does not suit threads.
const MAX_WARM_UP: f64 = 0.125;
/// The last cache is taken to hold this many L2s for each thread, and memory to be this many times slower than it.
const LAST_CACHE: usize = 8;
const MEMORY: f64 = 4.0;
/// A byte that is only read, in order, costs this much of one that is written and read back: prefetching hides it
/// behind the multiplies. One that is moved within the L2 costs this much.
const REREAD: f64 = 0.125;
const KEPT: f64 = 0.25;
/// A call of a kernel, with the first passes that its prefetchers have not caught up with, costs as much as these bytes.
const TILE_BYTES: f64 = 1024.0;

pub struct FlowingTiles<'a> {
    pub count: usize,
    pub stages: &'a [FlowingStage],
    /// The bytes of each tensor that is not stored.
    pub private: &'a [usize],
    /// For one tile: its windows, the part of them that it writes, and what it moves there from the tile before.
    pub scratch_bytes: usize,
    pub fresh_bytes: usize,
    pub kept_bytes: usize,
}

pub struct FlowingStage {
    pub work: f64,
    /// The part of that which one tile needs.
    pub share: f64,
    /// What each tile reads again, such as weights.
    pub reread_bytes: usize,
}

/// Of writing tensors of these sizes, and reading them back.
pub(super) fn stored_cost(tensors: &[usize], tuning: &Tuning) -> f64 {
    let beyond = |bytes: usize| bytes.saturating_sub(LAST_CACHE * tuning.l2_bytes) as f64;
    let large = tensors.iter().filter(|&&bytes| tuning.outgrows_cache(bytes));
    large.map(|&bytes| (bytes as f64 + (MEMORY - 1.0) * beyond(bytes)) * tuning.prices.stored_byte).sum()
}

impl FlowingTiles<'_> {
    pub(super) fn cost(&self, tuning: &Tuning) -> Option<f64> {
        let (count, work) = (self.count as f64, self.stages.iter().map(|stage| stage.work).sum::<f64>());
        let first_tile: f64 = self.stages.iter().map(|stage| stage.work * stage.share).sum();
        let shrinks = 2 * self.scratch_bytes <= self.private.iter().sum();
        (shrinks && first_tile - work / count <= MAX_WARM_UP * work).then_some(())?;

        let reread = self.stages.iter().map(|stage| stage.reread_bytes).sum::<usize>().saturating_sub(tuning.l1_bytes);
        let spilled = self.fresh_bytes.saturating_sub(tuning.l2_bytes - reread.min(tuning.l2_bytes / 2));
        let bytes = REREAD * reread as f64
            + KEPT * self.kept_bytes as f64
            + spilled as f64
            + TILE_BYTES * self.stages.len() as f64;
        Some(count * bytes * tuning.prices.stored_byte)
    }
}
