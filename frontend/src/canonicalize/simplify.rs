//! Rewrites, folds or merges each operator on its way to a new graph, when its operands are already canonical.

use smallvec::smallvec;

use super::compact::decoded_weights;
use super::merge::Merger;
use super::rewrites::{Outcome, Site};
use super::{CanonicalizeOptions, Trace};
use crate::evaluate::Folder;
use crate::graph::{Candidate, Graph, Rebuild, Results, Tensor, Type, ValueId};
use crate::operators::OpKind::WhileLoop;

/// How often one operator is rewritten at most, which keeps the time linear on chains that many operators share.
const MAX_REWRITES: usize = 8;

/// For a signless graph whose regions are isolated.
pub(super) fn simplify(graph: Graph, options: CanonicalizeOptions, trace: &mut Trace) -> Graph {
    Simplifier { folder: options.fold_constants.then(|| Folder::new(&graph)), trace }.run(Rebuild::new(graph))
}

struct Simplifier<'a, 't> {
    folder: Option<Folder>,
    trace: &'a mut Trace<'t>,
}

impl Simplifier<'_, '_> {
    fn run(&mut self, rebuild: Rebuild) -> Graph {
        let (mut merger, unfolded) = (Merger::default(), decoded_weights(&rebuild.old));
        let simplified = rebuild.run(|graph, candidate| match candidate.op.results.first() {
            _ if !candidate.op.regions.is_empty() => self.control_flow(graph, candidate),
            old => {
                let folds = old.is_none_or(|old| !unfolded.contains(old));
                self.operator(graph, &mut merger, candidate, folds)
            }
        });
        // A second copy drops what the first left dead.
        Rebuild::new(simplified).finish()
    }

    fn operator(&mut self, graph: &mut Graph, merger: &mut Merger, mut candidate: Candidate, folds: bool) -> Results {
        if let Candidate { op, types, constant: None } = &mut candidate
            && let [ty] = &types[..]
        {
            let mut site = Site { graph, merger, op, ty };
            for _ in 0..MAX_REWRITES {
                let Some((name, outcome)) = site.rewrite() else { break };
                (self.trace)(name);
                if let Outcome::Replaced(value) = outcome {
                    return smallvec![value];
                }
            }
        }
        let Candidate { op, types, constant } = &candidate;
        let is_fixed = folds && constant.is_none() && op.operands.iter().all(|&at| graph.constant(at).is_some());
        let (Some(folder), true, Some(ty)) = (&mut self.folder, is_fixed, types.first()) else {
            return merger.add(graph, candidate);
        };
        let key = (op.kind, op.operands.clone(), op.attributes.clone(), ty.clone());
        if let Some(earlier) = merger.folded.get(&key) {
            return earlier.clone();
        }
        let Some(results) = folder.fold(graph, op, ty) else { return merger.add(graph, candidate) };
        let add = |(tensor, ty): (Tensor, &Type)| {
            merger.add(graph, Candidate { constant: Some(tensor), ..Candidate::new(op.clone(), ty.clone()) })[0]
        };
        let results: Results = results.into_iter().zip(types).map(add).collect();
        merger.folded.insert(key, results.clone());
        results
    }

    /// Simplifies the regions. An operand that is constant throughout them moves inside, where it is known to be
    /// one, and a loop's result that never changes is its operand.
    fn control_flow(&mut self, graph: &mut Graph, mut candidate: Candidate) -> Results {
        let Candidate { op, types, .. } = &mut candidate;
        let is_loop = op.kind == WhileLoop;
        let arguments = op.operands.split_off(usize::from(!is_loop));
        let body = &op.regions[1];
        let is_invariant = |slot: usize| !is_loop || body.inputs()[slot].value == body.outputs()[slot].value;
        let invariant: Vec<bool> = (0..arguments.len()).map(is_invariant).collect();
        let folds = self.folder.is_some();
        let moves = |slot: usize| folds && invariant[slot] && graph.constant(arguments[slot]).is_some();
        let moved: Vec<bool> = (0..arguments.len()).map(moves).collect();

        for (index, mut region) in std::mem::take(&mut op.regions).into_iter().enumerate() {
            if is_loop && index == 1 {
                region.retain_outputs(|slot| !moved[slot]);
            }
            let mut rebuild = Rebuild::without_inputs(region);
            (0..arguments.len()).filter(|&slot| !moved[slot]).for_each(|slot| rebuild.keep_input(slot));
            for (slot, &argument) in arguments.iter().enumerate().filter(|&(slot, _)| moved[slot]) {
                let tensor = graph.constant(argument).expect("only constants move").clone();
                let inside = rebuild.new.push_constant(tensor, op.location.clone());
                rebuild.define(rebuild.old.inputs()[slot].value, inside);
            }
            op.regions.push(self.run(rebuild));
        }
        op.operands.extend(arguments.iter().zip(&moved).filter(|entry| !entry.1).map(|entry| entry.0));
        if !is_loop {
            return candidate.add_to(graph);
        }
        let mut slots = moved.iter();
        types.retain(|_| slots.next() == Some(&false));
        let mut results = candidate.add_to(graph).into_iter();
        let result = |slot: usize| -> ValueId {
            let carried = if moved[slot] { None } else { results.next() };
            carried.filter(|_| !invariant[slot]).unwrap_or(arguments[slot])
        };
        (0..arguments.len()).map(result).collect()
    }
}
