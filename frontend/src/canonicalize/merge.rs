//! Common subexpressions: an operator that equals an earlier one is that one.

use std::collections::hash_map::Entry;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::graph::{Attributes, Candidate, Graph, Op, Results, Type, ValueId};
use crate::operators::OpKind;

/// Larger constants are weights, which rarely repeat and would take longer to hash than all the rest.
const MAX_COMPARED_BYTES: usize = 1024;

#[derive(Default)]
pub(super) struct Merger {
    /// The first result of the first operator with each hash. A collision costs a merge, never a wrong one.
    seen: FxHashMap<u64, ValueId>,
    /// The constants that operators were folded to, by their operands and their first result's type.
    pub(super) folded: FxHashMap<(OpKind, Vec<ValueId>, Attributes, Type), Results>,
}

impl Merger {
    /// The results of an equal operator in `graph`, or else of `candidate`, which has no regions, added to it.
    pub(super) fn add(&mut self, graph: &mut Graph, candidate: Candidate) -> Results {
        let Some(hash) = hash(&candidate) else { return candidate.add_to(graph) };
        match self.seen.entry(hash) {
            Entry::Occupied(earlier) => match graph.producer(*earlier.get()) {
                Some(earlier) if computes(graph, earlier, &candidate) => earlier.results[..].into(),
                _ => candidate.add_to(graph),
            },
            Entry::Vacant(entry) => {
                let results = candidate.add_to(graph);
                entry.insert(results[0]);
                results
            }
        }
    }
}

fn hash(Candidate { op, types, constant }: &Candidate) -> Option<u64> {
    match constant {
        None if types.is_empty() || op.has_effects() => None,
        None => Some(FxBuildHasher.hash_one((op.kind, &op.operands, &op.attributes, types))),
        Some(tensor) if tensor.len() * tensor.element().bytes() <= MAX_COMPARED_BYTES => {
            Some(FxBuildHasher.hash_one((types, tensor.bytes())))
        }
        Some(tensor) => tensor.is_splat().then(|| FxBuildHasher.hash_one((types, tensor.stored_bytes()))),
    }
}

fn computes(graph: &Graph, earlier: &Op, Candidate { op, types, constant }: &Candidate) -> bool {
    let same_op = (earlier.kind, &earlier.operands, &earlier.attributes) == (op.kind, &op.operands, &op.attributes);
    earlier.results.iter().map(|&result| graph.ty(result)).eq(types)
        && graph.constant(earlier.result()) == constant.as_ref()
        && (constant.is_some() || same_op)
}
