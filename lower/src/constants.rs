//! The constants of a plan, each kept once. An unrolled loop uses the same weights many times.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

#[derive(Default)]
pub struct Constants {
    pub blobs: Vec<Vec<u8>>,
    by_hash: FxHashMap<u64, SmallVec<[usize; 1]>>,
    /// Of all blobs.
    pub bytes: usize,
}

impl Constants {
    pub fn intern(&mut self, bytes: Vec<u8>) -> usize {
        let candidates = self.by_hash.entry(FxBuildHasher.hash_one(&bytes)).or_default();
        candidates.iter().copied().find(|&index| self.blobs[index] == bytes).unwrap_or_else(|| {
            candidates.push(self.blobs.len());
            self.bytes += bytes.len();
            self.blobs.push(bytes);
            self.blobs.len() - 1
        })
    }
}
