//! The integer operators that take more than one instruction.

use tosajit_frontend::ElementType;

use super::bits::{range_of, truncate, zero_extend};
use super::{cast, fixed_point};
use crate::expr::{Expr, Exprs, Range};
use crate::ir::{Binary, Compare, Elem, Unary};

/// One of the four shifts, of an integer of `bits`. The specification leaves a shift by the width or more undefined.
/// Ours wraps, the same on every CPU.
pub fn shift(e: &mut Exprs, op: Binary, bits: i32, x: Expr, amount: Expr) -> Expr {
    let value = if op == Binary::ShrLogical { zero_extend(e, x, bits) } else { x };
    let amount = e.with(Binary::And, amount, bits - 1);
    let shifted = match op {
        Binary::Shl => fixed_point::shift_left(e, value, amount),
        Binary::ShrRound => fixed_point::shift_right_rounding(e, value, amount),
        _ => e.binary(op, value, amount),
    };
    if matches!(op, Binary::Shl | Binary::ShrLogical) { truncate(e, shifted, bits) } else { shifted }
}

pub fn absolute(e: &mut Exprs, x: Expr) -> Expr {
    let zero = e.int_like(x, 0);
    let negated = e.binary(Binary::Sub, zero, x);
    e.binary(Binary::Max, x, negated)
}

/// The operands are the value and the two zero points.
pub fn negated(e: &mut Exprs, element: ElementType, x: &[Expr]) -> Expr {
    let zero_points = e.binary(Binary::Add, x[1], x[2]);
    let negated = e.binary(Binary::Sub, zero_points, x[0]);
    if element.bits() > 32 { negated } else { e.clamp(negated, range_of(element)) }
}

/// Rounds towards zero, and gives 0 for a divisor of 0. Two i32 are too short for an f64 to round up to the next integer.
pub fn quotient(e: &mut Exprs, a: Expr, b: Expr) -> Expr {
    if e.elem(a) == Elem::I64 {
        return e.binary(Binary::Div, a, b);
    }
    let [dividend, divisor] = [a, b].map(|x| {
        let wide = e.resized(x, Elem::I64);
        cast::small_to_float(e, wide)
    });
    let ratio = e.binary(Binary::Div, dividend, divisor);
    let whole = e.unary(Unary::Truncate, ratio);
    let whole = cast::small_to_integer(e, whole);
    let (zero, whole) = (e.int(0), e.resized(whole, Elem::I32));
    e.select(Compare::Equal, [b, zero], [zero, whole])
}

/// Reads the position of the top bit off the exponent of a float.
pub fn leading_zeros(e: &mut Exprs, x: Expr) -> Expr {
    if e.elem(x) == Elem::I64 {
        let high = e.with(Binary::ShrLogical, x, 32);
        let [high, low] = [high, x].map(|half| {
            let half = e.resized(half, Elem::I32);
            leading_zeros(e, half)
        });
        let (all, both) = (e.int(32), e.with(Binary::Add, low, 32));
        let zeros = e.select(Compare::Equal, [high, all], [both, high]);
        return e.resized(zeros, Elem::I64);
    }
    // Without the bit after the top one, the conversion cannot round up to the next power of two.
    let next = e.with(Binary::ShrLogical, x, 1);
    let kept = e.with(Binary::Xor, next, -1);
    let sparse = e.binary(Binary::And, x, kept);
    let float = e.unary(Unary::ToFloat, sparse);
    let float = e.bits(float, Elem::I32);
    // A negative number brings its sign bit along, and 0 has the exponent 0: the clamp catches both.
    let (exponent, top) = (e.with(Binary::ShrLogical, float, 23), e.int(127 + 31));
    let zeros = e.binary(Binary::Sub, top, exponent);
    e.clamp(zeros, Range::new(0, 32))
}
