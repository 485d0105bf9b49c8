//! The constants of a plan, each kept once. An unrolled loop uses the same weights many times.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use tosajit_frontend::Tensor;

use crate::pack::{Packing, SLACK, Source};

/// Bytes that kernels read, and the way to make them. Large ones are made only once they have their place.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Constant(Content);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Content {
    Bytes(Vec<u8>),
    Elements(Source),
    Packed(Packing),
}

impl From<Vec<u8>> for Constant {
    fn from(bytes: Vec<u8>) -> Constant {
        Constant(Content::Bytes(bytes))
    }
}

impl Constant {
    pub(crate) fn elements(tensor: Tensor) -> Constant {
        Constant(Content::Elements(Source(tensor)))
    }

    pub(crate) fn packed(packing: Packing) -> Constant {
        Constant(Content::Packed(packing))
    }

    /// Its length, with some zeros at the end.
    pub fn bytes(&self) -> usize {
        SLACK
            + match &self.0 {
                Content::Bytes(bytes) => bytes.len(),
                Content::Elements(Source(tensor)) => tensor.len() * tensor.element().bytes(),
                Content::Packed(packing) => packing.bytes(),
            }
    }

    /// `place` must be as long as the constant, and hold zeros.
    pub fn write(&self, place: &mut [u8]) {
        let place = &mut place[..self.bytes() - SLACK];
        match &self.0 {
            Content::Bytes(bytes) => place.copy_from_slice(bytes),
            Content::Elements(Source(tensor)) => {
                let stored = tensor.stored_bytes();
                place.chunks_exact_mut(stored.len()).for_each(|part| part.copy_from_slice(stored));
            }
            Content::Packed(packing) => packing.write(place),
        }
    }
}

#[derive(Default)]
pub struct Constants {
    pub all: Vec<Constant>,
    by_hash: FxHashMap<u64, SmallVec<[usize; 1]>>,
    /// Of them all.
    pub bytes: usize,
}

impl Constants {
    pub fn intern(&mut self, constant: Constant) -> usize {
        let candidates = self.by_hash.entry(FxBuildHasher.hash_one(&constant)).or_default();
        candidates.iter().copied().find(|&index| self.all[index] == constant).unwrap_or_else(|| {
            candidates.push(self.all.len());
            self.bytes += constant.bytes();
            self.all.push(constant);
            self.all.len() - 1
        })
    }
}
