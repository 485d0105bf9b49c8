//! Operators that move elements: by position, or by indices.

use tosajit_frontend::ElementType::{I32, I64};
use tosajit_frontend::OpKind::{self, *};
use tosajit_frontend::{AttrName, Attributes, Tensor, ValueId};

use crate::case::{Case, signed};

pub const KINDS: &[OpKind] = &[Concat, Pad, Reshape, Reverse, Slice, Tile, Transpose];

/// A tensor of more elements than this is not made larger.
const GROWTH_LIMIT: usize = 2000;

/// Applies one of [`KINDS`].
pub fn rearrange(c: &Case, kind: OpKind, x: ValueId) -> ValueId {
    let (element, mut shape, none) = (c.element(x), c.shape(x), Attributes::new());
    if kind == Reshape || shape.is_empty() {
        return reshape(c, x, c.count(1..=5));
    }
    let axis = c.count(0..=shape.len() - 1);
    let along = none.clone().with(AttrName::Axis, axis as i64);
    let touched = |candidate: usize| candidate == axis || c.one_in(3);
    match kind {
        Transpose => transpose(c, x, &c.shuffled(0..shape.len())),
        Reverse => c.like(kind, &[x], along),
        Concat if c.len(x) <= GROWTH_LIMIT => {
            let other = |_| {
                let mut own = shape.clone();
                own[axis] = c.size(2 * shape[axis] + 2);
                if c.one_in(4) { x } else { c.operand(c.maybe_splat(c.exact(element, &own))) }
            };
            let operands = c.shuffled((0..c.count(1..=3)).map(other).chain([x]));
            shape[axis] = operands.iter().map(|&operand| c.shape(operand)[axis]).sum();
            c.op(kind, &operands, along, element, &shape)
        }
        Pad if c.len(x) <= GROWTH_LIMIT => {
            let amounts = |axis| if touched(axis) { [c.count(0..=3), c.count(0..=3)] } else { [0, 0] };
            let padding: Vec<usize> = (0..shape.len()).flat_map(amounts).collect();
            shape.iter_mut().zip(padding.chunks(2)).for_each(|(size, pad)| *size += pad[0] + pad[1]);
            c.op(kind, &[x, c.shape_operand(&padding), c.parameter(c.exact(element, &[1]))], none, element, &shape)
        }
        Tile if c.len(x) <= GROWTH_LIMIT => {
            let times: Vec<usize> = (0..shape.len()).map(|axis| if touched(axis) { c.size(4) } else { 1 }).collect();
            shape.iter_mut().zip(&times).for_each(|(size, times)| *size *= times);
            c.op(kind, &[x, c.shape_operand(&times)], none, element, &shape)
        }
        _ => {
            let cut = |(axis, &size)| if touched(axis) { c.count(1..=size) } else { size };
            let sizes: Vec<usize> = shape.iter().enumerate().map(cut).collect();
            let start: Vec<usize> = shape.iter().zip(&sizes).map(|(whole, part)| c.count(0..=whole - part)).collect();
            c.op(Slice, &[x, c.shape_operand(&start), c.shape_operand(&sizes)], none, element, &sizes)
        }
    }
}

/// Deals the prime factors of the length out to `rank` axes.
pub fn reshape(c: &Case, x: ValueId, rank: usize) -> ValueId {
    let (mut shape, mut rest) = (vec![1; rank], c.len(x));
    while let Some(factor) = (2..=rest).find(|&factor| rest.is_multiple_of(factor)) {
        shape[c.count(0..=rank - 1)] *= factor;
        rest /= factor;
    }
    reshape_to(c, x, &shape)
}

pub fn reshape_to(c: &Case, x: ValueId, shape: &[usize]) -> ValueId {
    c.op(Reshape, &[x, c.shape_operand(shape)], Attributes::new(), c.element(x), shape)
}

pub fn with_rank(c: &Case, x: ValueId, rank: usize) -> ValueId {
    if c.shape(x).len() == rank { x } else { reshape(c, x, rank) }
}

pub fn transpose(c: &Case, x: ValueId, perms: &[usize]) -> ValueId {
    let shape: Vec<usize> = perms.iter().map(|&axis| c.shape(x)[axis]).collect();
    c.op(Transpose, &[x], Attributes::new().with(AttrName::Perms, signed(perms)), c.element(x), &shape)
}

/// Indices into `x`, as an input, a constant or the result of a cast.
fn indices(c: &Case, x: ValueId, count: usize, indices: Vec<i64>) -> ValueId {
    let (shape, element) = ([c.shape(x)[0], count], c.pick(&[I32, I64]));
    let stored = if c.one_in(5) { c.pick(&[I32, I64]) } else { element };
    let data = Tensor::from_ints(stored, &shape, indices);
    let value = if c.one_in(4) { c.constant(data) } else { c.input(data) };
    if stored == element { value } else { c.op(Cast, &[value], Attributes::new(), element, &shape) }
}

/// GATHER or ROW_GATHER at `count` indices in each batch.
pub fn gather(c: &Case, kind: OpKind, x: ValueId, count: usize) -> ValueId {
    let shape = c.shape(x);
    let rows = if kind == RowGather { c.count(1..=shape[1].min(4)) } else { 1 };
    let starts = (0..shape[0] * count).map(|_| c.edgy_int(0, (shape[1] - rows) as i64));
    let mut operands = vec![x, indices(c, x, count, starts.collect())];
    if kind == RowGather {
        operands.push(c.parameter(Tensor::from_ints(I32, &[1], [rows as i64])));
    }
    c.op(kind, &operands, Attributes::new(), c.element(x), &[shape[0], count * rows, shape[2]])
}

pub fn scatter(c: &Case, x: ValueId) -> ValueId {
    let shape = c.shape(x);
    let count = c.pick(&[shape[1], c.size(shape[1]), c.size(shape[1])]);
    let distinct = (0..shape[0]).flat_map(|_| c.shuffled(0..shape[1] as i64).into_iter().take(count));
    let updates = c.source(c.exact(c.element(x), &[shape[0], count, shape[2]]));
    c.like(Scatter, &[x, indices(c, x, count, distinct.collect()), updates], Attributes::new())
}
