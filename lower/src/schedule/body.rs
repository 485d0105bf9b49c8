//! What a kernel stores at each point of its domain, as one expression.

use rustc_hash::FxHashMap;

use super::Transfer;
use crate::domain::{Domain, Walk};
use crate::expr::{Access, Expr, Exprs, Node, Range};
use crate::formula::Formula;
use crate::fuse::{Feed, Fused, Group, Member, Reference, Storage};
use crate::ir::Binary;
use crate::target::Arithmetic;
use crate::tensors::{AnchorKind, Def, Tensors, Window, immediate_values, storage_bias};

pub struct Body {
    pub domain: Domain,
    pub exprs: Exprs,
    pub reads: Vec<Reference>,
    pub store: Reference,
    /// The value in the form that is stored.
    pub root: Expr,
    /// The range of the tensor's values.
    pub range: Range,
    /// A convolution's sum and its own bias. That is one of its terms, so even floats may start from it.
    pub biased: Option<Expr>,
}

impl Body {
    /// `ranges` are those of the tensors that are already stored.
    pub fn build(tensors: &Tensors, fused: &Fused, group: &Group, ranges: &[Range], arithmetic: Arithmetic) -> Body {
        let (mut domain, mut e, mut reads) = (group.domain.clone(), Exprs::new(arithmetic), Vec::new());
        let mut read = |e: &mut Exprs, reference: Reference| {
            let storage = &fused.buffers[reference.buffer];
            let (bias, mut range) = (storage_bias(storage.elem), ranges[storage.tensor.0]);
            if let Some(padding) = storage.padding {
                range = range.union(Range::around(&[padding.fill as i32]));
            }
            reads.push(reference);
            let stored =
                e.leaf(Node::Read(reads.len() - 1), storage.elem, range.exact(Binary::Add, Range::around(&[bias])));
            if bias == 0 { stored } else { e.with(Binary::Sub, stored, bias) }
        };

        let (mut values, mut biased) = (FxHashMap::<_, Expr>::default(), None);
        for (used, member) in group.members.iter().rev() {
            let tensor = &tensors[used.id];
            let operands: Vec<Expr> = match member {
                Member::Computed(operands) => operands.iter().map(|operand| values[operand]).collect(),
                Member::Read(reference) => {
                    values.insert(*used, read(&mut e, *reference));
                    continue;
                }
            };
            let value = match &tensor.def {
                Def::Map { formula, .. } => formula.build(&mut e, &operands),
                Def::Reduce { reducer, count, .. } => e.reduce(*reducer, operands[0], *count),
                Def::Constant { data, .. } if tensor.elem.bytes() == 8 => e.constant(tensor.elem, data.int(0)),
                Def::Constant { data, .. } => {
                    e.parameter(tensor.elem.computed(), used.access, immediate_values(data).into())
                }
                Def::Anchor(anchor) => match (&anchor.kind, group.anchor) {
                    (AnchorKind::Pool(reducer), Some((_, feed))) => {
                        let (feed, window) = (&fused.feeds[feed], &anchor.window);
                        let access = window_access(&mut domain, window, feed, &[1, feed.strides[1], feed.strides[2]]);
                        let element = read(&mut e, Reference { buffer: feed.buffer, access, index: None });
                        e.reduce(*reducer, element, window.taps())
                    }
                    _ => e.leaf(Node::Accumulator, tensor.elem, tensor.range),
                },
                _ => operands[0],
            };
            if let Def::Map { formula: Formula::Accumulate(_), .. } = tensor.def
                && matches!(*e.node(value), Node::Binary(Binary::Add, sum, _) if *e.node(sum) == Node::Accumulator)
            {
                biased = Some(value);
            }
            values.insert(*used, value);
        }

        let (value, bias) = (values[&group.root], storage_bias(fused.buffers[group.store.buffer].elem));
        let declared = tensors[group.root.id].range;
        let range = if declared.contains(e.range(value)) { e.range(value) } else { declared };
        let root = if bias == 0 { value } else { e.with(Binary::Add, value, bias) };
        Body { domain, exprs: e, reads, store: group.store, root, range, biased }
    }

    pub fn transfer(&self, buffers: &[Storage]) -> Option<Transfer> {
        let Node::Read(read) = *self.exprs.node(self.root) else { return None };
        let (read, store, elem) = (self.reads[read], self.store, buffers[self.store.buffer].elem);
        let [from, to] = [read, store].map(|reference| self.domain.walk(reference.access));
        let is_plain = read.index.or(store.index).is_none() && buffers[read.buffer].elem == elem;
        let shift = (to.offset - from.offset) * elem.bytes() as i64;
        (is_plain && from.strides == to.strides).then_some(Transfer { from: read.buffer, to: store.buffer, shift })
    }
}

/// The walk over the corners of the windows, with the strides `rest` for the channels and any dimensions after them.
pub fn window_access(domain: &mut Domain, window: &Window, feed: &Feed, rest: &[i64]) -> Access {
    let [batch, row, column, _] = feed.strides;
    let corners = [batch, row * window.stride[0] as i64, column * window.stride[1] as i64];
    domain.intern(Walk { strides: [&corners, rest].concat(), offset: feed.offset })
}
