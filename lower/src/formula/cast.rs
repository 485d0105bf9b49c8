//! Conversions between the types that expressions compute in.
//!
//! Few CPUs convert vectors between i64 and f64, so that goes through sums whose last place is 1.

use tosajit_frontend::ElementType;

use super::bits::{absolute, range_of, truncate, zero_extend};
use super::small_float::SmallFloat;
use crate::expr::{Expr, Exprs};
use crate::ir::{Binary, Compare, Elem, Unary};

/// Any integer of magnitude below 2^51 that is added to this lands in its low bits.
const SHIFTER: f64 = 1.5 * (1u64 << 52) as f64;
const WORD: f64 = (1u64 << 32) as f64;

/// `x` is a `from`, already decoded if that is a small float. A result that is one is an f32 still to be encoded.
pub fn cast(e: &mut Exprs, x: Expr, from: ElementType, to: ElementType, unsigned: bool) -> Expr {
    match (from.is_float(), to.is_float()) {
        _ if from == to => x,
        _ if to == ElementType::Bool => {
            let (zero, choices) = (e.constant(e.elem(x), 0), [e.int(0), e.int(1)]);
            e.select(Compare::Equal, [x, zero], choices)
        }
        (true, true) => between_floats(e, x, to),
        (true, false) => to_integer(e, x, to),
        (false, _) => {
            let (bits, x) = (from.bits() as i32, e.unwidened(x).filter(|_| !unsigned).unwrap_or(x));
            // The top bit of an unsigned i32 is no sign.
            let needs_width = unsigned && bits == 32 && (to.is_float() || to.bytes() == 8);
            let x = if needs_width { e.resized(x, Elem::I64) } else { x };
            let x = if unsigned { zero_extend(e, x, bits) } else { x };
            if to.is_float() {
                return to_float(e, x, unsigned, to);
            }
            let x = e.resized(x, if to.bytes() == 8 { Elem::I64 } else { Elem::I32 });
            if to.bits() > from.bits() { x } else { truncate(e, x, to.bits() as i32) }
        }
    }
}

/// An integer of magnitude below 2^51, as a float of its own width.
pub fn small_to_float(e: &mut Exprs, x: Expr) -> Expr {
    if e.elem(x) == Elem::I32 {
        return e.unary(Unary::ToFloat, x);
    }
    let shifted = e.with(Binary::Add, x, SHIFTER.to_bits() as i64);
    let shifted = e.bits(shifted, Elem::F64);
    e.with_float(Binary::Sub, shifted, SHIFTER)
}

/// A whole f64 of magnitude below 2^51, as an i64.
pub fn small_to_integer(e: &mut Exprs, x: Expr) -> Expr {
    let shifted = e.with_float(Binary::Add, x, SHIFTER);
    let shifted = e.bits(shifted, Elem::I64);
    e.with(Binary::Sub, shifted, SHIFTER.to_bits() as i64)
}

/// Only the last step may round to nearest, so any before it keeps a sticky last bit.
fn between_floats(e: &mut Exprs, x: Expr, to: ElementType) -> Expr {
    let nearest = e.resized(x, if to == ElementType::F64 { Elem::F64 } else { Elem::F32 });
    if e.elem(x) == Elem::F32 || SmallFloat::of(to).is_none() {
        return nearest;
    }
    let (back, bits) = (e.resized(nearest, Elem::F64), e.bits(nearest, Elem::I32));
    let [back, x] = [back, x].map(|value| absolute(e, value));
    let (above, below) = (e.test(Compare::Greater, [back, x]), e.test(Compare::Greater, [x, back]));
    let (cut, inexact) = (e.binary(Binary::Sub, bits, above), e.binary(Binary::Or, above, below));
    let odd = e.binary(Binary::Or, cut, inexact);
    e.bits(odd, Elem::F32)
}

fn to_float(e: &mut Exprs, x: Expr, unsigned: bool, to: ElementType) -> Expr {
    if e.elem(x) == Elem::I32 {
        // The other small floats overflow before an f32 is inexact.
        let rounds_twice = to == ElementType::BF16 && e.range(x).magnitude() > 1 << 24;
        if to != ElementType::F64 && !rounds_twice {
            return e.unary(Unary::ToFloat, x);
        }
        let wide = e.resized(x, Elem::I64);
        let exact = small_to_float(e, wide);
        return between_floats(e, exact, to);
    }
    let (high, mut low) =
        (e.with(if unsigned { Binary::ShrLogical } else { Binary::Shr }, x, 32), zero_extend(e, x, 32));
    let high = small_to_float(e, high);
    if to != ElementType::F64 {
        // A number that an f64 may not hold gives up its last 11 bits for a sticky one.
        let tail = e.with(Binary::And, low, 0x7ff);
        let carry = e.with(Binary::Add, tail, 0x7ff);
        let sticky = e.binary(Binary::Or, low, carry);
        let (sticky, size, limit) =
            (e.with(Binary::And, sticky, !0x7ff), absolute(e, high), e.float_like(x, f64::from(1 << 20)));
        low = e.select(Compare::Greater, [size, limit], [sticky, low]);
    }
    let (low, word) = (small_to_float(e, low), e.float_like(x, WORD));
    let sum = e.multiply_add(high, word, low);
    between_floats(e, sum, to)
}

/// Rounds and saturates. A NaN gives the least integer.
fn to_integer(e: &mut Exprs, x: Expr, to: ElementType) -> Expr {
    let x = if to.bytes() == 8 { e.resized(x, Elem::F64) } else { x };
    let (min, max) = if to.bytes() == 8 { to.int_range() } else { ElementType::I32.int_range() };
    let (rounded, lowest, limit) =
        (e.unary(Unary::Nearest, x), e.float_like(x, min as f64), e.float_like(x, -(min as f64)));
    let above = e.select(Compare::Greater, [rounded, lowest], [rounded, lowest]);
    let converted = match (e.elem(x), to.bytes()) {
        (Elem::F32, _) => e.unary(Unary::ToInt, above),
        (_, 8) => {
            let words = e.with_float(Binary::Div, above, WORD);
            let (high, word) = (e.unary(Unary::Floor, words), e.float_like(x, -WORD));
            let low = e.multiply_add(high, word, above);
            let [high, low] = [high, low].map(|half| small_to_integer(e, half));
            let high = e.with(Binary::Shl, high, 32);
            e.binary(Binary::Or, high, low)
        }
        _ => small_to_integer(e, above),
    };
    let choices = [e.int_like(x, max), converted];
    let saturated = e.select(Compare::GreaterEqual, [above, limit], choices);
    if to.bytes() == 8 {
        return saturated;
    }
    let narrow = e.resized(saturated, Elem::I32);
    e.clamp(narrow, range_of(to))
}
