//! The rewrites. Each is a function with its name, the operators that it matches, and a guard.

use super::Candidate;
use crate::graph::{AttrName, Graph, Op, ValueId};
use crate::operators::OpKind::{self, *};

pub(super) enum Outcome {
    /// The operator computes a value that is already there.
    Replaced(ValueId),
    /// The operator was changed in place, and may match again.
    Changed,
}

pub(super) struct Rewrite {
    pattern: &'static [OpKind],
    /// Gives `None`, and changes nothing, if its guard declines.
    rewrite: fn(&Graph, &mut Candidate) -> Option<Outcome>,
}

impl Rewrite {
    pub(super) fn apply(&self, graph: &Graph, candidate: &mut Candidate) -> Option<Outcome> {
        self.pattern.contains(&candidate.op.kind).then(|| (self.rewrite)(graph, candidate))?
    }
}

pub(super) const REWRITES: &[Rewrite] = &[
    Rewrite { pattern: &[Identity, Reshape, Slice, Pad, Tile, Concat, Cast], rewrite: drop_if_type_is_kept },
    Rewrite { pattern: &[Transpose], rewrite: drop_identity_transpose },
    Rewrite { pattern: &[Clamp], rewrite: drop_full_range_clamp },
    Rewrite { pattern: &[Reshape], rewrite: reshape_of_reshape },
    Rewrite { pattern: &[RowGather], rewrite: row_gather_to_gather },
    Rewrite { pattern: &[Conv2d, DepthwiseConv2d], rewrite: pad_into_convolution },
];

fn producer(graph: &Graph, value: ValueId, kind: OpKind) -> Option<&Op> {
    graph.producer(value).filter(|op| op.kind == kind)
}

/// These operators can keep the type of their first operand only by copying it.
fn drop_if_type_is_kept(graph: &Graph, Candidate { op, ty, .. }: &mut Candidate) -> Option<Outcome> {
    (graph.ty(op.operands[0]) == ty).then_some(Outcome::Replaced(op.operands[0]))
}

fn drop_identity_transpose(_: &Graph, Candidate { op, .. }: &mut Candidate) -> Option<Outcome> {
    op.ints(AttrName::Perms).is_sorted().then_some(Outcome::Replaced(op.operands[0]))
}

/// For integers only: a float clamp to the whole range can still replace a NaN.
fn drop_full_range_clamp(_: &Graph, Candidate { op, ty, .. }: &mut Candidate) -> Option<Outcome> {
    let element = ty.element();
    let spans = !element.is_float() && (op.int(AttrName::MinVal), op.int(AttrName::MaxVal)) == element.int_range();
    spans.then_some(Outcome::Replaced(op.operands[0]))
}

fn reshape_of_reshape(graph: &Graph, Candidate { op, .. }: &mut Candidate) -> Option<Outcome> {
    op.operands[0] = producer(graph, op.operands[0], Reshape)?.operands[0];
    Some(Outcome::Changed)
}

/// ROW_GATHER takes types that GATHER does not, so the guard asks GATHER's declaration.
fn row_gather_to_gather(graph: &Graph, Candidate { op, ty, .. }: &mut Candidate) -> Option<Outcome> {
    let elements = [ty.element(), graph.element(op.operands[1])];
    if graph.constant(op.operands[2])?.int(0) != 1 || Gather.signature().requirements(&elements).is_empty() {
        return None;
    }
    op.kind = Gather;
    op.operands.truncate(2);
    Some(Outcome::Changed)
}

/// A convolution's own padding adds nothing to a sum, and neither does a pixel that equals the input zero point.
fn pad_into_convolution(graph: &Graph, Candidate { op, ty, .. }: &mut Candidate) -> Option<Outcome> {
    let pad = producer(graph, op.operands[0], Pad)?;
    let [0, 0, top, bottom, left, right, 0, 0] = graph.constant(pad.operands[1])?.ints()[..] else { return None };
    if graph.constant(pad.operands[2])?.float(0) != graph.constant(op.operands[3])?.float(0) {
        return None;
    }
    if ty.element().is_float() {
        // Zero times an infinite weight is NaN, which would be lost.
        let weight = graph.constant(op.operands[1])?;
        let stored = if weight.is_splat() { 1 } else { weight.len() };
        if !(0..stored).all(|index| weight.float(index).is_finite()) {
            return None;
        }
    }
    let own = op.ints(AttrName::Pad);
    let total = [own[0] + top, own[1] + bottom, own[2] + left, own[3] + right];
    op.attributes.set(AttrName::Pad, total);
    op.operands[0] = pad.operands[0];
    Some(Outcome::Changed)
}
