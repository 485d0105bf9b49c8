//! The constants of a plan, each kept once. An unrolled loop uses the same weights many times.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;
use tosajit_base::{Identity, SharedBytes};
use tosajit_frontend::Tensor;

use crate::pack::{Packing, Plane, SLACK, Source};

/// A constant of so many bytes is used where it was read to, if that can be.
const MIN_RESIDENT: usize = 4 << 20;
/// A constant is compared with so many that look like it.
const MAX_ALIKE: usize = 16;

/// What a constant is made from, and how. It keeps nothing alive, and equal ones make equal bytes.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Recipe {
    Elements(Identity, usize),
    Packed(Packing<Identity>),
}

impl Recipe {
    /// Whether it may be met again.
    pub fn is_alive(&self) -> bool {
        match self {
            Recipe::Elements(source, _) => source.is_alive(),
            Recipe::Packed(packing) => packing.planes.iter().all(|plane| plane.source.is_alive()),
        }
    }
}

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

    /// What is repeated to make `tensor`.
    pub fn pattern_of(tensor: &Tensor) -> Constant {
        if tensor.is_splat() { tensor.stored_bytes().to_vec().into() } else { Constant::elements(tensor.clone()) }
    }

    pub(crate) fn packed(packing: Packing) -> Constant {
        Constant(Content::Packed(packing))
    }

    pub fn recipe(&self) -> Option<Recipe> {
        let named = |plane: &Plane| Plane { source: plane.source.0.identity(), form: plane.form };
        match &self.0 {
            Content::Bytes(_) => None,
            Content::Elements(Source(tensor)) => Some(Recipe::Elements(tensor.identity(), self.bytes())),
            Content::Packed(Packing { panels, planes }) => {
                Some(Recipe::Packed(Packing { panels: *panels, planes: planes.iter().map(named).collect() }))
            }
        }
    }

    /// Its content, if that is in memory already.
    pub fn stored(&self) -> Option<&[u8]> {
        let Content::Elements(Source(tensor)) = &self.0 else { return None };
        (!tensor.is_splat()).then(|| tensor.stored_bytes())
    }

    /// All its bytes, if they need no copy, in memory that no longer depends on its model.
    pub fn resident(&self) -> Option<SharedBytes> {
        let Content::Elements(Source(tensor)) = &self.0 else { return None };
        (tensor.stored_bytes().len() >= MIN_RESIDENT).then(|| tensor.kept(SLACK))?
    }

    /// Its length, with some bytes at the end that may be read but mean nothing.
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
        candidates.iter().rev().take(MAX_ALIKE).copied().find(|&index| self.all[index] == constant).unwrap_or_else(
            || {
                candidates.push(self.all.len());
                self.bytes += constant.bytes();
                self.all.push(constant);
                self.all.len() - 1
            },
        )
    }
}
