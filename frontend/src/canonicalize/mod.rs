//! Simplifies a verified graph, and keeps it valid.
//!
//! One pass in topological order copies the operators to a new graph. Each is rewritten, folded or merged with an
//! equal one on its way, when its operands are already canonical. A second pass drops what that left dead.

mod fold;
mod merge;
mod rewrites;

use self::fold::Folder;
use self::merge::Merger;
use self::rewrites::{Outcome, REWRITES};
use crate::graph::{Graph, Op, Tensor, Type, ValueId};

/// How often one operator is rewritten at most, which keeps the time linear on chains that many operators share.
const MAX_REWRITES: usize = 8;

#[derive(Clone, Copy, Debug)]
pub struct CanonicalizeOptions {
    /// Whether operators on constants are evaluated now.
    pub fold_constants: bool,
}

impl Default for CanonicalizeOptions {
    fn default() -> Self {
        Self { fold_constants: true }
    }
}

/// An operator on its way to the new graph. Its operands are values of that graph; its result is not made yet.
struct Candidate {
    op: Op,
    ty: Type,
    constant: Option<Tensor>,
}

impl Candidate {
    fn add_to(self, graph: &mut Graph) -> ValueId {
        let Op { kind, operands, attributes, location, .. } = self.op;
        match self.constant {
            Some(tensor) => graph.push_constant(tensor, location),
            None => graph.push_op(kind, operands, attributes, self.ty, location),
        }
    }
}

/// The canonical form of a verified graph. Inputs and outputs keep their names, order and types.
pub fn canonicalize(graph: Graph, options: CanonicalizeOptions) -> Graph {
    let mut folder = options.fold_constants.then(|| Folder::new(&graph));
    let mut merger = Merger::default();
    let simplified = copy_live_ops(graph, |graph, mut candidate| {
        for _ in 0..MAX_REWRITES {
            match REWRITES.iter().find_map(|rewrite| rewrite.apply(graph, &mut candidate)) {
                Some(Outcome::Replaced(value)) => return value,
                Some(Outcome::Changed) => {}
                None => break,
            }
        }
        if let Some(folder) = &mut folder {
            folder.fold(graph, &mut candidate);
        }
        merger.add(graph, candidate)
    });
    copy_live_ops(simplified, |graph, candidate| candidate.add_to(graph))
}

/// Copies the inputs and outputs to a new graph, and has `copy` give the new value of each operator that an output
/// depends on.
fn copy_live_ops(old: Graph, mut copy: impl FnMut(&mut Graph, Candidate) -> ValueId) -> Graph {
    let mut live = vec![false; old.value_count()];
    for port in old.outputs() {
        live[port.value.index()] = true;
    }
    for op in old.ops().iter().rev() {
        if live[op.result().index()] {
            op.operands.iter().for_each(|operand| live[operand.index()] = true);
        }
    }

    let mut new = Graph::new();
    let mut renamed = vec![None; old.value_count()];
    let rename =
        |renamed: &[Option<ValueId>], value: ValueId| renamed[value.index()].expect("live, and defined earlier");
    for port in old.inputs() {
        renamed[port.value.index()] = Some(new.push_input(port.name.clone(), old.ty(port.value).clone()));
    }
    let outputs = old.outputs().to_vec();
    for (mut op, ty, constant) in old.into_ops().filter(|(op, ..)| live[op.result().index()]) {
        op.operands.iter_mut().for_each(|operand| *operand = rename(&renamed, *operand));
        let result = op.result();
        renamed[result.index()] = Some(copy(&mut new, Candidate { op, ty, constant }));
    }
    for port in outputs {
        new.add_output(port.name, rename(&renamed, port.value));
    }
    new
}
