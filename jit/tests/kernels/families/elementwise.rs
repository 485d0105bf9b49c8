//! The exact elementwise operators.

use tosajit_frontend::ElementType::{Bool, I8, I16, I32, I48};
use tosajit_frontend::OpKind::{ArithmeticRightShift, Cast, Mul};
use tosajit_frontend::{Tensor, ValueId};

use crate::case::{Case, SCALAR_TYPES};
use crate::harness::check;
use crate::operators::elementwise::{self, KINDS, apply, binary, broadcastable, constant_like, pick_for, rows, takes};
use crate::operators::rescale::{rescale, rescale_wide_input};
use crate::operators::windows::conv2d;

#[test]
fn operators_with_broadcasting() {
    let rows = rows(KINDS);
    check("operators_with_broadcasting", rows.len(), |c| {
        let ((kind, element), shape) = (c.in_turn(&rows), c.dims(0..=5, 1500));
        let own = if c.one_in(3) { broadcastable(c, &shape) } else { shape.clone() };
        c.output(apply(c, kind, c.source(c.any(element, &own)), &shape, Case::any));
    });
}

#[test]
fn casts() {
    let types = SCALAR_TYPES;
    let pairs = types.iter().flat_map(|&from| types.iter().map(move |&to| (from, to)));
    let pairs: Vec<_> = pairs.filter(|&(from, to)| from != to && takes(Cast, &[from, to])).collect();
    check("casts", pairs.len(), |c| {
        let ((from, to), shape) = (c.in_turn(&pairs), c.dims(1..=3, 1500));
        let data = if from.is_float() && !to.is_float() && to != Bool {
            c.floats(from, &shape, 0.0)
        } else {
            c.any(from, &shape)
        };
        c.output(elementwise::cast(c, c.source(data), to));
    });
}

#[test]
fn tables() {
    check("tables", 10, |c| {
        let x = c.source(c.any(c.in_turn(&[I8, I16]), &c.dims(1..=3, 3000)));
        c.output(elementwise::table(c, x));
    });
}

/// A long enough function of one byte becomes a table.
#[test]
fn byte_chains() {
    check("byte_chains", 8, |c| {
        let len = 256 + c.size(67);
        let mut x = c.input(Tensor::from_ints(I8, &[len], c.shuffled(0..len as i64)));
        for _ in 0..c.count(2..=8) {
            let element = c.element(x);
            x = match c.count(0..=4) {
                _ if element == Bool => elementwise::cast(c, x, I8),
                0 => rescale(c, x, c.pick(&[I8, I16, I32])),
                1 if element != I32 => elementwise::table(c, x),
                _ => apply(c, pick_for(c, KINDS, element).expect("an integer"), x, &[1], Case::any),
            };
        }
        c.output(if c.element(x) == Bool { x } else { rescale(c, x, I8) });
    });
}

/// An i32 tensor whose range the lowering can bound.
fn narrow_i32(c: &Case, shape: &[usize]) -> ValueId {
    let input = |element| c.input(c.any(element, shape));
    match c.count(0..=3) {
        0 => elementwise::cast(c, input(c.pick(&[I8, I16])), I32),
        1 => binary(c, Mul, input(I8), input(I8)),
        2 => {
            let x = input(I32);
            binary(c, ArithmeticRightShift, x, constant_like(c, x, c.int(1..=20)))
        }
        _ => conv2d(c, c.input(c.any(I8, &[1, c.size(5), c.size(9), c.size(9)])), [1, 1], shape[1]),
    }
}

fn rescale_shape(c: &Case) -> [usize; 2] {
    [c.pick(&[1, 7, 29, 29, 64]), c.size(67)]
}

#[test]
fn rescale_full_range() {
    check("rescale_full_range", 24, |c| c.output(rescale_wide_input(c, &rescale_shape(c), c.in_turn(&[I8, I32, I16]))));
}

#[test]
fn rescale_small_range() {
    check("rescale_small_range", 24, |c| {
        let shape = rescale_shape(c);
        let x = match c.in_turn(&[I8, I32, I16, I32, I48]) {
            I32 => narrow_i32(c, &shape),
            element => c.source(c.any(element, &shape)),
        };
        c.output(rescale(c, x, c.pick(&[I8, I8, I16, I32])));
    });
}
