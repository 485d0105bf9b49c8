//! Data movement, gathers and scatters.

use tosajit_frontend::ElementType::{self, BF16, Bool, F32, F64, I8, I16, I32, I64};
use tosajit_frontend::OpKind::{Gather, RowGather};
use tosajit_frontend::ValueId;

use crate::case::Case;
use crate::harness::check;
use crate::operators::movement::{self, KINDS, rearrange};
use crate::operators::rescale::rescale;

/// Every width, and both kinds of register.
const TYPES: &[ElementType] = &[Bool, I8, I16, I32, I64, BF16, F32, F64];

/// Eight types and seven operators have no common factor, so 56 seeds meet every pair.
#[test]
fn single_moves() {
    check("single_moves", KINDS.len() * TYPES.len(), |c| {
        let x = c.source(c.any(c.in_turn(TYPES), &c.dims(1..=5, 2000)));
        c.output(rearrange(c, c.in_turn(KINDS), x));
    });
}

#[test]
fn chains_of_moves() {
    check("chains_of_moves", 12, |c| {
        let mut x = c.source(c.any(c.in_turn(TYPES), &c.dims(1..=5, 600)));
        for _ in 0..c.count(2..=5) {
            x = rearrange(c, c.pick(KINDS), x);
            if c.one_in(8) {
                c.output(x);
            }
        }
        c.output(x);
    });
}

fn rows(c: &Case) -> ValueId {
    let width = c.pick(&[c.size(4), c.size(17), c.size(257)]);
    let data = c.any(c.in_turn(TYPES), &[c.pick(&[1, 1, 2, 3]), c.size(4000 / width), width]);
    if c.one_in(3) { c.constant(data) } else { c.input(data) }
}

fn maybe_rescaled(c: &Case, x: ValueId) -> ValueId {
    if matches!(c.element(x), I8 | I16 | I32) && c.one_in(2) { rescale(c, x, c.pick(&[I8, I16, I32])) } else { x }
}

#[test]
fn gather() {
    check("gather", 12, |c| c.output(maybe_rescaled(c, movement::gather(c, Gather, rows(c), c.size(67)))));
}

#[test]
fn row_gather() {
    check("row_gather", 12, |c| c.output(maybe_rescaled(c, movement::gather(c, RowGather, rows(c), c.size(33)))));
}

#[test]
fn scatter() {
    check("scatter", 12, |c| c.output(maybe_rescaled(c, movement::scatter(c, rows(c)))));
}
