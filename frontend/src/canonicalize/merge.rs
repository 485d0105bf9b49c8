//! Common subexpressions: an operator that equals an earlier one is that one.

use std::collections::hash_map::Entry;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Candidate;
use crate::graph::{Graph, Op, ValueId};

/// Larger constants are weights, which rarely repeat and would take longer to hash than all the rest.
const MAX_COMPARED_BYTES: usize = 1024;

/// The first value with each hash. A collision costs a merge, never a wrong one.
#[derive(Default)]
pub(super) struct Merger {
    seen: FxHashMap<u64, ValueId>,
}

impl Merger {
    /// The value of an equal operator in `graph`, or else of `candidate`, added to it.
    pub(super) fn add(&mut self, graph: &mut Graph, candidate: Candidate) -> ValueId {
        let Some(hash) = hash(&candidate) else { return candidate.add_to(graph) };
        match self.seen.entry(hash) {
            Entry::Occupied(earlier) if computes(graph, *earlier.get(), &candidate) => *earlier.get(),
            Entry::Occupied(_) => candidate.add_to(graph),
            Entry::Vacant(entry) => *entry.insert(candidate.add_to(graph)),
        }
    }
}

fn hash(Candidate { op, ty, constant }: &Candidate) -> Option<u64> {
    match constant {
        None => Some(FxBuildHasher.hash_one((op.kind, &op.operands, &op.attributes, ty))),
        Some(tensor) if tensor.len() * tensor.element().bytes() <= MAX_COMPARED_BYTES => {
            Some(FxBuildHasher.hash_one((ty, tensor.bytes())))
        }
        Some(tensor) => tensor.is_splat().then(|| FxBuildHasher.hash_one((ty, tensor.stored_bytes()))),
    }
}

fn computes(graph: &Graph, value: ValueId, Candidate { op, ty, constant }: &Candidate) -> bool {
    let same_op =
        |other: &Op| (other.kind, &other.operands, &other.attributes) == (op.kind, &op.operands, &op.attributes);
    graph.ty(value) == ty
        && graph.constant(value) == constant.as_ref()
        && (constant.is_some() || graph.producer(value).is_some_and(same_op))
}
