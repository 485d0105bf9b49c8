//! Block scaling: the block-scaled types, and the operators that take values and scales apart.

use tosajit_frontend::ElementType::{self, *};
use tosajit_frontend::OpKind::{self, *};
use tosajit_frontend::{Attr, AttrName, Attributes, BLOCK, BlockSize, ResizeMode, Type, ValueId};

use super::control::flow;
use super::elementwise::cast;
use super::movement::{gather, scatter, transpose};
use super::windows::{kernel, resize, window};
use crate::case::{Case, parts};

pub const SCALED: &[ElementType] = &[ScaledF4E2M1, ScaledF6E2M3, ScaledF6E3M2, ScaledF8E4M3, ScaledF8E5M2, ScaledInt8];
pub const FLOATS: &[ElementType] = &[F32, F32, BF16, F16, F8E4M3, F8E5M2];

/// A shape of `rank` with `blocks` blocks, dealt out to its axes.
pub fn shape_of_blocks(c: &Case, mut blocks: usize, rank: usize) -> Vec<usize> {
    let mut shape = vec![1; rank];
    shape[rank - 1] = BLOCK;
    while let Some(factor) = (2..=blocks).find(|&factor| blocks.is_multiple_of(factor)) {
        shape[c.count(0..=rank - 1)] *= factor;
        blocks /= factor;
    }
    shape
}

/// For any tensor whose length is whole blocks.
pub fn reshape_blocks(c: &Case, x: ValueId, rank: usize) -> ValueId {
    let shape = shape_of_blocks(c, c.len(x) / BLOCK, rank);
    c.op(Reshape, &[x, c.shape_operand(&shape)], Attributes::new(), c.element(x), &shape)
}

/// Any operator that moves the elements of the block-scaled `x`.
pub fn move_blocks(c: &Case, x: ValueId) -> ValueId {
    let (element, mut shape, none) = (c.element(x), c.shape(x), Attributes::new());
    let (axis, last) = (c.count(0..=shape.len() - 1), shape.len() - 1);
    let (along, unit) = (none.clone().with(AttrName::Axis, axis as i64), if axis == last { BLOCK } else { 1 });
    match c.count(0..=11) {
        0 => reshape_blocks(c, x, c.count(1..=5)),
        1 => c.like(Reverse, &[x], along),
        2 => transpose(c, x, &[c.shuffled(0..last), vec![last]].concat()),
        3 => {
            shape[axis] = unit * c.size(3);
            let operands = c.shuffled([x, c.operand(c.maybe_splat(c.exact(element, &shape)))]);
            shape[axis] += c.shape(x)[axis];
            c.op(Concat, &operands, along, element, &shape)
        }
        4 => {
            let times: Vec<usize> = (0..=last).map(|other| if other == axis { c.size(3) } else { 1 }).collect();
            shape[axis] *= times[axis];
            c.op(Tile, &[x, c.shape_operand(&times)], none, element, &shape)
        }
        5 => {
            let (whole, mut start) = (shape[axis] / unit, vec![0; shape.len()]);
            shape[axis] = unit * c.count(1..=whole);
            start[axis] = unit * c.count(0..=whole - shape[axis] / unit);
            c.op(Slice, &[x, c.shape_operand(&start), c.shape_operand(&shape)], none, element, &shape)
        }
        6 | 7 => gather(c, c.pick(&[Gather, RowGather]), reshape_blocks(c, x, 3), c.size(3)),
        8 => scatter(c, reshape_blocks(c, x, 3)),
        9 => resize(c, reshape_blocks(c, x, 4), ResizeMode::NearestNeighbor, [c.int(1..=2), c.int(1..=2)]),
        10 => c.pick(&flow(c, x)),
        _ => c.through_variable(x),
    }
}

/// Quantizes a float tensor of whole blocks, moves it about, and gives floats again.
pub fn through_blocks(c: &Case, x: ValueId) -> ValueId {
    let quantized = cast(c, reshape_blocks(c, x, c.count(1..=4)), c.pick(SCALED));
    cast(c, (0..c.count(0..=2)).fold(quantized, |y, _| move_blocks(c, y)), c.pick(FLOATS))
}

/// Small whole numbers, as values and scales.
pub fn apart(c: &Case, element: ElementType, shape: &[usize]) -> Vec<ValueId> {
    let constant = c.one_in(2);
    parts(&c.exact(element, shape)).map(|part| if constant { c.parameter(part) } else { c.source(part) }).collect()
}

/// An operator that has a `block_size`, and whose `result` comes as values and scales if it is block-scaled.
pub fn with_block_size(c: &Case, kind: OpKind, operands: &[ValueId], result: Type) -> Vec<ValueId> {
    let mut results = vec![result.with_element(result.element().values())];
    results.extend(result.element().is_scaled().then(|| result.scales()));
    c.push(kind, operands, Attributes::new().with(AttrName::BlockSize, BlockSize::ThirtyTwo), Vec::new(), &results)
}

pub fn conv2d_apart(c: &Case, element: ElementType, shape: [usize; 4], channels: usize) -> ValueId {
    let (mut operands, kernel) = (apart(c, element, &shape), kernel(c, 3));
    let (attributes, result) = window(c, operands[0], &kernel, channels, false);
    operands.extend(apart(c, element, &[channels, kernel[0], kernel[1], shape[3]]));
    operands.push(c.parameter(c.exact(F32, &[c.pick(&[1, channels])])));
    for name in [AttrName::Pad, AttrName::Stride, AttrName::Dilation] {
        let Some(Attr::Ints(entries)) = attributes.get(name) else { panic!("a window has {name:?}") };
        operands.push(c.shape_operand(&entries.iter().map(|&entry| entry as usize).collect::<Vec<_>>()));
    }
    with_block_size(c, Conv2dBlockScaled, &operands, Type::new(F32, &result))[0]
}
