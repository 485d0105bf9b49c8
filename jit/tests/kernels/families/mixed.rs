//! Graphs of any operators and types, with shared producers, several outputs and control flow.
//!
//! Floats are made small whole numbers before they are summed, so that a result is exact in any order. An operator that
//! has an error bound ends in an output, or in a comparison that no result within the bound can change.

use tosajit_frontend::ElementType::{Bool, F32, I8, I16, I32, I48, I64};
use tosajit_frontend::OpKind::*;
use tosajit_frontend::{Attributes, BLOCK, ResizeMode, Tensor, ValueId};

use crate::case::{Approximation, Case, SCALAR_TYPES};
use crate::harness::check;
use crate::operators::blocks::{FLOATS, reshape_blocks, through_blocks};
use crate::operators::control::flow;
use crate::operators::elementwise::{
    self, apply, binary, broadcastable, can_cast, cast, constant_like, pick_for, reduce, table, takes, tamed,
};
use crate::operators::functions::{self, function, output_fourier, power};
use crate::operators::movement::{self, gather, rearrange, scatter, with_rank};
use crate::operators::rescale::rescale;
use crate::operators::windows::{conv2d, conv3d, depthwise, kernel, matmul, pool, resize, transpose_conv2d};

/// Operators that may enlarge a tensor, or take long to evaluate, apply only up to this many elements.
const SMALL: usize = 1000;

#[test]
fn mixed_graphs() {
    check("mixed_graphs", 60, |c| {
        let element = c.pick(&[I8, I8, F32, c.pick(SCALAR_TYPES), c.pick(SCALAR_TYPES)]);
        let input =
            c.input(c.pick(&[Case::exact as fn(&Case, _, &_) -> _, Case::any])(c, element, &c.dims(0..=6, 600)[..]));
        let (mut values, mut unread) = (vec![input], Vec::new());
        for _ in 0..c.count(2..=9) {
            let x = if c.one_in(3) { c.pick(&values) } else { values[values.len() - 1] };
            let y = std::iter::repeat_with(|| extend(c, x, &values)).flatten().next().expect("an endless search");
            unread.retain(|&value| value != x);
            unread.push(y);
            values.push(y);
        }
        unread.extend(c.one_in(2).then(|| c.pick(&values)));
        unread.extend(c.one_in(4).then_some(input));
        c.shuffled(unread).into_iter().for_each(|value| c.output(value));
        match c.count(0..=15) {
            0 => output_wild(c, c.pick(&values)),
            1..=4 => output_inexact(c, c.pick(&values)),
            _ => {}
        }
    });
}

/// Draws an operator, and applies it to `x` if it can.
fn extend(c: &Case, x: ValueId, earlier: &[ValueId]) -> Option<ValueId> {
    let (element, shape, small) = (c.element(x), c.shape(x), c.len(x) <= SMALL);
    let summed = |rank| with_rank(c, tamed(c, x), rank);
    let multiplies = small && takes(Conv2d, &[element]);
    match c.count(0..=25) {
        0..=3 => {
            let widened: Vec<usize> =
                shape.iter().map(|&size| if size == 1 && small { c.size(2) } else { size }).collect();
            Some(apply(c, pick_for(c, elementwise::KINDS, element)?, x, &widened, c.pick(&[Case::exact, Case::any])))
        }
        4..=6 => join(c, x, c.pick(earlier)),
        7..=9 => Some(rearrange(c, c.pick(movement::KINDS), x)),
        10 | 11 => Some(c.pick(SCALAR_TYPES)).filter(|&to| can_cast(c, x, to)).map(|to| cast(c, x, to)),
        12 | 13 => matches!(element, I8 | I16 | I32 | I48).then(|| rescale(c, x, c.pick(&[I8, I8, I16, I32]))),
        14 => matches!(element, I8 | I16).then(|| table(c, x)),
        15 | 16 if !shape.is_empty() => reduction(c, x, c.count(0..=shape.len() - 1)),
        17 if small => Some(match (c.pick(&[Gather, RowGather, Scatter]), with_rank(c, x, 3)) {
            (Scatter, x) => scatter(c, x),
            (kind, x) => gather(c, kind, x, c.size(2 * c.shape(x)[1])),
        }),
        18 if multiplies => Some(matmul(c, summed(3), c.size(17))),
        19 | 20 if multiplies => Some(match c.count(0..=5) {
            0 | 1 => conv2d(c, summed(4), kernel(c, 3), c.size(9)),
            2 | 3 => depthwise(c, summed(4), kernel(c, 3), c.size(2)),
            4 => transpose_conv2d(c, summed(4), kernel(c, 3), c.size(3)),
            _ => conv3d(c, summed(5), c.size(3)),
        }),
        21 if small => Some(match pick_for(c, &[MaxPool2d, AvgPool2d], element)? {
            MaxPool2d => pool(c, MaxPool2d, with_rank(c, x, 4), kernel(c, 3)),
            kind => pool(c, kind, summed(4), kernel(c, 3)),
        }),
        22 if small && takes(Resize, &[element]) && c.one_in(2) => Some(match c.pick(ResizeMode::ALL) {
            ResizeMode::Bilinear if element.is_float() => {
                resize(c, summed(4), ResizeMode::Bilinear, [1 << c.int(0..=2), 1 << c.int(0..=2)])
            }
            mode => resize(c, with_rank(c, x, 4), mode, [c.int(1..=3), c.int(1..=3)]),
        }),
        23 if c.one_in(2) => Some(if c.one_in(3) { c.through_variable(x) } else { c.pick(&flow(c, x)) }),
        24 => {
            let (y, near) = inexact(c, x)?;
            let threshold = c.int(-1..=2);
            let is_clear = |near: &Approximation| {
                near.reference.is_nan() || (near.reference - threshold as f64).abs() > near.bound + 0.01
            };
            near.iter().all(is_clear).then(|| binary(c, Greater, y, constant_like(c, y, threshold)))
        }
        25 if small && FLOATS.contains(&element) => {
            let times = BLOCK >> c.len(x).trailing_zeros().min(5);
            let whole = [c.len(x) * times];
            (whole[0] <= 4 * SMALL).then_some(())?;
            let x = c.op(Tile, &[with_rank(c, x, 1), c.shape_operand(&[times])], Attributes::new(), element, &whole);
            Some(if c.one_in(2) {
                through_blocks(c, x)
            } else {
                matmul(c, reshape_blocks(c, tamed(c, x), 3), c.size(9))
            })
        }
        _ => None,
    }
}

fn reduction(c: &Case, x: ValueId, axis: usize) -> Option<ValueId> {
    let (element, count) = (c.element(x), c.shape(x)[axis] as i64);
    match pick_for(c, &[ReduceAll, ReduceAny, ReduceMax, ReduceMin, Argmax, Argmin, ReduceSum, ReduceProduct], element)?
    {
        ReduceSum if element.is_float() => Some(reduce(c, ReduceSum, tamed(c, x), axis)),
        ReduceSum if c.magnitude(x) > element.int_range().1 / count => None,
        ReduceProduct => (count <= 3).then(|| reduce(c, ReduceProduct, tamed(c, x), axis)),
        kind => Some(reduce(c, kind, x, axis)),
    }
}

/// Combines two values of the graph, if the shape of `other` broadcasts to that of `x`.
fn join(c: &Case, x: ValueId, other: ValueId) -> Option<ValueId> {
    let (element, shape, own) = (c.element(x), c.shape(x), c.shape(other));
    let fits = shape.len() == own.len() && shape.iter().zip(&own).all(|(&size, &own)| own == size || own == 1);
    (fits && can_cast(c, other, element)).then_some(())?;
    let kinds = [
        LogicalAnd,
        LogicalOr,
        LogicalXor,
        BitwiseAnd,
        BitwiseOr,
        BitwiseXor,
        Mul,
        Add,
        Sub,
        Maximum,
        Minimum,
        Greater,
        GreaterEqual,
        Equal,
    ];
    let kind = pick_for(c, &kinds, element)?;
    let other = if c.element(other) == element { other } else { cast(c, other, element) };
    let overflows = matches!((kind, element), (Add | Sub, I32 | I64))
        && c.magnitude(x).saturating_add(c.magnitude(other)) >= element.int_range().1;
    (!overflows).then(|| binary(c, kind, x, other))
}

/// An operator with an error bound, if the specification fixes its reference result.
fn inexact(c: &Case, x: ValueId) -> Option<(ValueId, Vec<Approximation>)> {
    let kind = pick_for(c, functions::KINDS, c.element(x))?;
    let values = c.data(x).floats();
    if values.iter().all(|&value| value > 0.0 && value.is_finite()) && c.one_in(2) {
        return Some(power(c, x));
    }
    let shows_zero_sign = matches!(kind, Reciprocal | Rsqrt) && values.contains(&0.0);
    (!shows_zero_sign || c.fixes_zero_signs(x)).then(|| function(c, kind, x))
}

fn output_inexact(c: &Case, x: ValueId) {
    if c.element(x) == F32 && c.len(x) <= SMALL && c.len(x).is_multiple_of(4) && c.one_in(2) {
        let (plane, x) = (c.len(x).trailing_zeros(), tamed(c, x));
        let height = c.count(0..=plane as usize);
        let shape = [c.len(x) >> plane, 1 << height, 1 << plane >> height];
        output_fourier(c, c.op(Reshape, &[x, c.shape_operand(&shape)], Attributes::new(), F32, &shape));
    } else if let Some((y, near)) = inexact(c, x) {
        c.approximate_output(y, near);
    }
}

/// An operator on operands that are not chosen to keep its REQUIREs.
fn output_wild(c: &Case, x: ValueId) {
    let (element, shape) = (c.element(x), c.shape(x));
    let kinds = [Add, Sub, Intdiv, ArithmeticRightShift, LogicalLeftShift, LogicalRightShift, Gather];
    let y = match pick_for(c, &kinds, element) {
        _ if element.is_float() && c.one_in(2) => cast(c, x, c.pick(&[I8, I32, I64, Bool])),
        Some(Gather) | None => {
            let x = with_rank(c, x, 3);
            let (shape, count) = (c.shape(x), c.size(9));
            let indices = Tensor::from_ints(
                I32,
                &[shape[0], count],
                (0..shape[0] * count).map(|_| c.edgy_int(-2, shape[1] as i64)),
            );
            c.op(Gather, &[x, c.operand(indices)], Attributes::new(), element, &[shape[0], count, shape[2]])
        }
        Some(kind) => binary(c, kind, x, c.operand(c.maybe_splat(c.any(element, &broadcastable(c, &shape))))),
    };
    c.is_wild.set(true);
    c.output(y);
}
