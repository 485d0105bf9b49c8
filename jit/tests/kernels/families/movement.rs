//! Data movement, gathers and scatters.

use tosajit_frontend::ElementType::{self, BF16, Bool, F32, F64, I8, I16, I32, I64};
use tosajit_frontend::OpKind::*;
use tosajit_frontend::ValueId;

use crate::case::Case;
use crate::harness::{Mechanism, check, check_reaching};
use crate::operators::elementwise::{apply, binary, cast, reduce, tamed};
use crate::operators::movement::{self, KINDS, rearrange, transpose, with_rank};
use crate::operators::rescale::rescale;
use crate::operators::windows::{activate, conv2d, kernel};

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
fn gather_from_small_tables() {
    check_reaching("gather_from_small_tables", 16, Mechanism::InPlan("in the kernel"), |c| {
        let (element, width) = (c.in_turn(&[I8, I16, F32, I8, Bool]), c.pick(&[1, 1, 1, 2, 3]));
        let table = c.operand(c.any(element, &[c.size(2), c.count(1..=260 / width / element.bytes()), width]));
        let y = movement::gather(c, c.pick(&[Gather, Gather, RowGather]), table, c.size(257));
        c.output(maybe_rescaled(c, y));
    });
}

#[test]
fn row_gather() {
    check("row_gather", 12, |c| c.output(maybe_rescaled(c, movement::gather(c, RowGather, rows(c), c.size(33)))));
}

#[test]
fn scatter() {
    check("scatter", 12, |c| c.output(maybe_rescaled(c, movement::scatter(c, rows(c)))));
}

#[test]
fn gathers_of_maps() {
    check_reaching("gathers_of_maps", 8, Mechanism::Pass("gather_first"), |c| {
        let mut x = c.operand(c.any(I8, &[c.size(2), c.count(8..=40), c.size(33)]));
        x = if c.one_in(2) { cast(c, x, F32) } else { rescale(c, x, I16) };
        for _ in 0..c.count(0..=3) {
            x = match c.count(0..=3) {
                0 => with_rank(c, rearrange(c, c.pick(&[Transpose, Reverse, Slice, Reshape]), x), 3),
                _ => apply(c, c.pick(&[Maximum, Minimum, Select, Clamp]), x, &c.shape(x), Case::exact),
            };
        }
        if c.one_in(8) {
            c.output(x);
        }
        c.output(movement::gather(c, c.pick(&[Gather, RowGather]), x, c.size(3)));
    });
}

/// As exporters of NCHW networks write them: a transpose on each side of each window.
#[test]
fn networks_with_channels_first() {
    check_reaching("networks_with_channels_first", 8, Mechanism::Pass("cancel_transposes"), |c| {
        let layer = |x| {
            let y = activate(c, conv2d(c, transpose(c, tamed(c, x), &[0, 2, 3, 1]), kernel(c, 3), c.size(9)));
            transpose(c, if c.element(y) == F32 { y } else { cast(c, y, F32) }, &[0, 3, 1, 2])
        };
        let mut x = layer(c.input(c.exact(F32, &[c.size(2), c.size(9), c.size(7), c.size(7)])));
        for _ in 0..c.count(1..=4) {
            x = match c.count(0..=4) {
                0 => binary(c, Sub, x, reduce(c, c.pick(&[ReduceMax, ReduceSum]), tamed(c, x), c.count(0..=3))),
                1 => rearrange(c, c.pick(&[Pad, Concat, Slice, Reverse, Tile]), x),
                2 if c.len(x) < 1000 => layer(x),
                _ => apply(c, c.pick(&[Add, Maximum, Select]), x, &c.shape(x), Case::exact),
            };
        }
        c.output(if c.len(x) < 1000 { layer(x) } else { x });
    });
}
