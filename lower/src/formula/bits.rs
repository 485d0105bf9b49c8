//! The bits of integers and floats.

use tosajit_frontend::ElementType;

use crate::expr::{Expr, Exprs, Range};
use crate::ir::{Binary, Elem};

/// The values that a tensor's elements take, or those of a small float's bits.
pub fn range_of(element: ElementType) -> Range {
    let (min, max) = element.int_range();
    if element.bytes() < 4 { Range::new(min, max) } else { Range::ALL }
}

/// The low `bits` bits of `x`, as an unsigned number.
pub fn zero_extend(e: &mut Exprs, x: Expr, bits: i32) -> Expr {
    if bits == width(e, x) { x } else { e.with(Binary::And, x, (1i64 << bits) - 1) }
}

/// The low `bits` bits of `x`, as a signed number.
pub fn truncate(e: &mut Exprs, x: Expr, bits: i32) -> Expr {
    let unused = width(e, x) - bits;
    if unused == 0 || e.elem(x) == Elem::I32 && Range::new(-1 << (bits - 1), (1 << (bits - 1)) - 1).contains(e.range(x))
    {
        return x;
    }
    let top = e.with(Binary::Shl, x, unused);
    e.with(Binary::Shr, top, unused)
}

pub fn width(e: &Exprs, x: Expr) -> i32 {
    8 * e.elem(x).bytes() as i32
}

pub fn sign_bit(e: &Exprs, x: Expr) -> i64 {
    -1 << (width(e, x) - 1)
}

fn on_bits(e: &mut Exprs, op: Binary, x: Expr, mask: i64) -> Expr {
    let bits = e.bits(x, e.elem(x).as_integer());
    let changed = e.with(op, bits, mask);
    e.bits(changed, e.elem(x))
}

pub fn absolute(e: &mut Exprs, x: Expr) -> Expr {
    on_bits(e, Binary::And, x, !sign_bit(e, x))
}

pub fn negated(e: &mut Exprs, x: Expr) -> Expr {
    on_bits(e, Binary::Xor, x, sign_bit(e, x))
}
