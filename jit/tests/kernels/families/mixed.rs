//! Graphs of any exact operators, with shared producers and several outputs. All their floats are whole numbers.

use tosajit_frontend::ElementType::{self, Bool, F32, I8, I16, I32, I64};
use tosajit_frontend::OpKind::*;
use tosajit_frontend::{ResizeMode, ValueId};

use crate::case::Case;
use crate::harness::check;
use crate::operators::elementwise::{apply, binary, can_cast, cast, reduce, rows, table, tamed};
use crate::operators::movement::{KINDS, gather, rearrange, scatter, with_rank};
use crate::operators::rescale::rescale;
use crate::operators::windows::{conv2d, depthwise, kernel, matmul, pool, resize};

/// Operators that may enlarge a tensor, or take long to evaluate, apply only up to this many elements.
const SMALL: usize = 1500;

#[test]
fn mixed_graphs() {
    check("mixed_graphs", 12, |c| {
        let input = c.input(c.exact(c.in_turn(&[I8, F32, I32, I8, F32, I16]), &c.dims(1..=4, 800)));
        let (mut values, mut unread) = (vec![input], Vec::new());
        for _ in 0..c.count(3..=12) {
            let x = if c.one_in(3) { c.pick(&values) } else { values[values.len() - 1] };
            let y = std::iter::repeat_with(|| extend(c, x, &values)).flatten().next().expect("an endless search");
            unread.retain(|&value| value != x);
            unread.push(y);
            values.push(tamed(c, y));
        }
        unread.extend(c.one_in(2).then(|| c.pick(&values)));
        unread.extend(c.one_in(3).then_some(input));
        c.shuffled(unread).into_iter().for_each(|value| c.output(value));
    });
}

/// Draws an operator, and applies it to `x` if it can.
fn extend(c: &Case, x: ValueId, earlier: &[ValueId]) -> Option<ValueId> {
    let (element, shape, small) = (c.element(x), c.shape(x), c.len(x) <= SMALL);
    let multiplies = small && matches!(element, I8 | F32);
    match c.count(0..=19) {
        0..=3 => {
            let kinds: Vec<_> = rows().into_iter().filter(|row| row.1 == element).map(|row| row.0).collect();
            let widened: Vec<usize> =
                shape.iter().map(|&size| if size == 1 && small { c.size(2) } else { size }).collect();
            (!kinds.is_empty()).then(|| apply(c, c.pick(&kinds), x, &widened, Case::exact))
        }
        4..=6 => join(c, x, c.pick(earlier)),
        7..=9 => Some(rearrange(c, c.pick(KINDS), x)),
        10 => Some(c.pick(ElementType::SUPPORTED)).filter(|&to| can_cast(element, to)).map(|to| cast(c, x, to)),
        11 | 12 => matches!(element, I8 | I16 | I32).then(|| rescale(c, x, c.pick(&[I8, I8, I16, I32]))),
        13 => matches!(element, I8 | I16).then(|| table(c, x)),
        14 if !shape.is_empty() && element != I64 => {
            let axis = c.count(0..=shape.len() - 1);
            let limit = if element == F32 { 1 << 24 } else { 1 << 31 };
            let kind = match element {
                Bool => c.pick(&[ReduceAll, ReduceAny]),
                I32 | F32 if c.magnitude(x) * (shape[axis] as i64) < limit && c.one_in(2) => ReduceSum,
                _ => c.pick(&[ReduceMax, ReduceMin, Argmax]),
            };
            Some(reduce(c, kind, x, axis))
        }
        15 if small => Some(match (c.pick(&[Gather, RowGather, Scatter]), with_rank(c, x, 3)) {
            (Scatter, x) => scatter(c, x),
            (kind, x) => gather(c, kind, x, c.size(2 * c.shape(x)[1])),
        }),
        16 if multiplies => Some(matmul(c, with_rank(c, x, 3), c.size(17))),
        17 if multiplies => Some(match with_rank(c, x, 4) {
            x if c.one_in(2) => conv2d(c, x, kernel(c, 3), c.size(9)),
            x => depthwise(c, x, kernel(c, 3), c.size(2)),
        }),
        18 if small && matches!(element, I8 | I16 | F32) => {
            let kind = if element == F32 { MaxPool2d } else { c.pick(&[MaxPool2d, AvgPool2d]) };
            Some(pool(c, kind, with_rank(c, x, 4), kernel(c, 3)))
        }
        19 if multiplies && c.one_in(2) => {
            let mode = if element == I8 { c.pick(ResizeMode::ALL) } else { ResizeMode::NearestNeighbor };
            Some(resize(c, with_rank(c, x, 4), mode, [c.int(1..=3), c.int(1..=3)]))
        }
        _ => None,
    }
}

/// Combines two values of the graph, if the shape of `other` broadcasts to that of `x`.
fn join(c: &Case, x: ValueId, other: ValueId) -> Option<ValueId> {
    let (element, shape, own) = (c.element(x), c.shape(x), c.shape(other));
    let fits = shape.len() == own.len() && shape.iter().zip(&own).all(|(&size, &own)| own == size || own == 1);
    if !fits || element == I64 || !can_cast(c.element(other), element) {
        return None;
    }
    let other = if c.element(other) == element { other } else { tamed(c, cast(c, other, element)) };
    let kind = match element {
        Bool => c.pick(&[LogicalAnd, LogicalOr, LogicalXor]),
        I8 | I16 => c.pick(&[BitwiseAnd, BitwiseOr, BitwiseXor, Mul]),
        _ if c.magnitude(x) + c.magnitude(other) < 1 << 31 && c.one_in(2) => c.pick(&[Add, Sub]),
        _ => c.pick(&[Mul, Maximum, Minimum, Greater, GreaterEqual, Equal]),
    };
    Some(binary(c, kind, x, other))
}
