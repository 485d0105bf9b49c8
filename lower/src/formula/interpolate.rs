//! Values between the entries of a table, and between pixels.

use std::fmt;
use std::rc::Rc;

use super::bits::truncate;
use crate::expr::{Expr, Exprs};
use crate::ir::{Binary, Elem};

#[derive(Clone)]
pub struct Table(pub Rc<[i32]>);

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} entries", self.0.len())
    }
}

impl Table {
    /// The base and the slope of each segment of an i16 table. The specification has both fit 16 bits, so one lookup
    /// fetches them.
    pub fn of_segments(entries: &[i64]) -> Table {
        Table(entries.windows(2).map(|pair| (pair[0] << 16 | (pair[1] - pair[0]) & 0xffff) as i32).collect())
    }
}

/// The segment of an i16 table that `x` lies in.
pub fn segment(e: &mut Exprs, x: Expr) -> Expr {
    let top = e.with(Binary::Shr, x, 7);
    e.with(Binary::Add, top, 256)
}

pub fn in_segments(e: &mut Exprs, segments: &Table, x: Expr) -> Expr {
    let index = segment(e, x);
    let entry = e.lookup(segments.0.clone(), index);
    let (base, slope) = (e.with(Binary::Shr, entry, 16), truncate(e, entry, 16));
    along_segment(e, x, base, slope)
}

pub fn between_entries(e: &mut Exprs, x: Expr, base: Expr, next: Expr) -> Expr {
    let slope = e.binary(Binary::Sub, next, base);
    along_segment(e, x, base, slope)
}

fn along_segment(e: &mut Exprs, x: Expr, base: Expr, slope: Expr) -> Expr {
    let (base, fraction) = (e.with(Binary::Shl, base, 7), e.with(Binary::And, x, 0x7f));
    let rise = e.binary(Binary::Mul, slope, fraction);
    e.binary(Binary::Add, base, rise)
}

/// The operands are two pixels, and the share of the second.
pub fn blend_floats(e: &mut Exprs, x: &[Expr]) -> Expr {
    let one = e.float_like(x[2], 1.0);
    let rest = e.binary(Binary::Sub, one, x[2]);
    let first = e.binary(Binary::Mul, x[0], rest);
    e.multiply_add(x[1], x[2], first)
}

/// Likewise, where shares count up to `unit`, and so the result is `unit` times too large.
pub fn blend_integers(e: &mut Exprs, unit: i64, elem: Elem, x: &[Expr]) -> Expr {
    let x = [x[0], x[1], x[2]].map(|operand| e.resized(operand, elem));
    let (base, slope) = (e.with(Binary::Mul, x[0], unit), e.binary(Binary::Sub, x[1], x[0]));
    let rise = e.binary(Binary::Mul, slope, x[2]);
    e.binary(Binary::Add, base, rise)
}
