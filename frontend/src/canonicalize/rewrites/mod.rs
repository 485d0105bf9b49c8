//! The rewrites. Each is a function with its name, the operators that it matches, and a guard.
//!
//! A rewrite keeps every bit of every result but the payload of a NaN, and needs no profile, extension or level that
//! the graph did not.

mod elementwise;
mod layout;
mod windows;

use super::merge::Merger;
use crate::graph::{Attributes, Candidate, ElementType, Graph, Op, Tensor, Type, ValueId};
use crate::operators::OpKind::{self, *};

pub(super) enum Outcome {
    /// The operator computes a value that is already there.
    Replaced(ValueId),
    /// The operator was changed in place, and may match again.
    Changed,
}

struct Rewrite {
    name: &'static str,
    pattern: &'static [OpKind],
    /// Gives `None`, and changes nothing, if its guard declines.
    apply: fn(&mut Site) -> Option<Outcome>,
}

macro_rules! rewrites {
    ($($pattern:tt $module:ident::$name:ident,)*) => {
        &[$(Rewrite { name: stringify!($name), pattern: &$pattern, apply: $module::$name },)*]
    };
}

/// These hold whatever sizes dynamic dimensions take.
const FOR_ANY_SHAPES: &[Rewrite] = rewrites! {
    [Identity, Cast] layout::drop_if_type_is_kept,
    [Reshape] layout::reshape_of_reshape,
    [Transpose] layout::drop_identity_transpose,
    [Transpose] layout::transpose_of_transpose,
    [Reverse] layout::reverse_of_reverse,
    [RowGather] layout::row_gather_to_gather,
    [Clamp] elementwise::drop_full_range_clamp,
    [Clamp] elementwise::clamp_of_clamp,
    [Cast] elementwise::cast_there_and_back,
    [Cast] elementwise::cast_of_widening_cast,
    [LogicalNot, BitwiseNot, Negate] elementwise::undo_itself,
    [Abs, Ceil, Floor] elementwise::repeat_itself,
    [Select] elementwise::select_of_not,
    [AvgPool2dAdaptive, MaxPool2dAdaptive] windows::fix_adaptive_pool,
    [Conv2d, Conv3d, DepthwiseConv2d] windows::pad_into_convolution,
    [MaxPool2d] windows::pad_into_max_pool,
};

/// These compare or compute shapes, so the operands' and the result's must be static.
const FOR_STATIC_SHAPES: &[Rewrite] = rewrites! {
    [Reshape, Slice, Pad, Tile, Concat] layout::drop_if_type_is_kept,
    [Reshape, Slice] layout::spell_out_sizes,
    [Reverse, ReduceAll, ReduceAny, ReduceMax, ReduceMin, ReduceProduct, ReduceSum] layout::drop_on_unit_axis,
    [Transpose] layout::transpose_to_reshape,
    [Slice] layout::slice_of_slice,
    [Slice] layout::slice_of_concat,
    [Slice] layout::slice_of_pad,
    [Concat] layout::concat_of_concat,
    [Pad] layout::pad_of_pad,
    [Add, Sub, Mul, Intdiv] elementwise::drop_neutral_operand,
    [Mul] elementwise::multiply_by_zero,
    [Equal, Greater, GreaterEqual] elementwise::compare_with_itself,
    [Argmax, Argmin] layout::index_on_unit_axis,
    [Select] elementwise::drop_decided_select,
    [MaxPool2d, AvgPool2d] windows::drop_unit_pool,
    [Resize] windows::drop_unit_resize,
};

/// The name of each rewrite, as [`canonicalize_traced`](super::canonicalize_traced) reports it.
pub fn rewrite_names() -> impl Iterator<Item = &'static str> {
    FOR_ANY_SHAPES.iter().chain(FOR_STATIC_SHAPES).map(|rewrite| rewrite.name)
}

/// An operator with one result, before it is added to the graph that holds its operands.
pub(super) struct Site<'a> {
    pub graph: &'a mut Graph,
    pub merger: &'a mut Merger,
    pub op: &'a mut Op,
    pub ty: &'a Type,
}

impl Site<'_> {
    /// Applies the first rewrite that matches, and gives its name too.
    pub(super) fn rewrite(&mut self) -> Option<(&'static str, Outcome)> {
        let kind = self.op.kind;
        let is_static = self.ty.is_static() && self.op.operands.iter().all(|&value| self.graph.ty(value).is_static());
        let rewrites = FOR_ANY_SHAPES.iter().chain(FOR_STATIC_SHAPES.iter().filter(|_| is_static));
        let mut matching = rewrites.filter(|rewrite| rewrite.pattern.contains(&kind));
        matching.find_map(|rewrite| Some((rewrite.name, (rewrite.apply)(self)?)))
    }

    /// The operator that gives the first operand, if it is a `kind`.
    fn producer(&self, kind: OpKind) -> Option<&Op> {
        self.graph.producer(self.op.operands[0]).filter(|op| op.kind == kind)
    }

    /// The entries of a shape operand of `op`, if they are known.
    fn entries(&self, op: &Op, operand: usize) -> Option<Vec<i64>> {
        self.graph.constant(op.operands[operand]).map(Tensor::ints)
    }

    /// Replaces the operator by `value`, unless that would lose a broadcast or anything else about its type.
    fn replace_by(&self, value: ValueId) -> Option<Outcome> {
        (self.graph.ty(value) == self.ty).then_some(Outcome::Replaced(value))
    }

    /// Replaces the operator, whose type is static, by a constant that is `value` throughout.
    fn replace_by_splat(&mut self, value: i64) -> Option<Outcome> {
        let splat = Tensor::from_ints(self.ty.element(), &[], [value]).splat(self.ty.shape());
        Some(Outcome::Replaced(self.constant(Const, splat)))
    }

    fn set_operand(&mut self, operand: usize, value: ValueId) -> Option<Outcome> {
        self.op.operands[operand] = value;
        Some(Outcome::Changed)
    }

    /// A `const_shape` of these entries.
    fn shape(&mut self, entries: &[i64]) -> ValueId {
        self.constant(ConstShape, Tensor::from_ints(ElementType::Shape, &[entries.len()], entries.iter().copied()))
    }

    fn constant(&mut self, kind: OpKind, tensor: Tensor) -> ValueId {
        let op = Op::new(kind, Vec::new(), Attributes::new(), self.op.location.clone());
        let candidate = Candidate::new(op, tensor.ty());
        self.merger.add(self.graph, Candidate { constant: Some(tensor), ..candidate })[0]
    }
}
