//! The values and the scales of block-scaled tensors.

use tosajit_frontend::{ElementType, ScaleRule};

use super::bits::truncate;
use super::small_float::SmallFloat;
use crate::expr::{Expr, Exprs, Range};
use crate::ir::{Binary, Compare, Elem, Unary};

const NAN_SCALE: i32 = 255;
/// The bit of an f32 at which its exponent starts.
const EXPONENT: i32 = 23;
/// What an `mxint8` is worth.
pub const INT8_UNIT: f64 = 1.0 / 64.0;

/// The f32 of a scale. Its byte is the exponent, but for 0, which is a subnormal, and 255.
pub fn decode_scale(e: &mut Exprs, scale: Expr) -> Expr {
    let scale = e.with(Binary::And, scale, 255);
    let exponent = e.with(Binary::Shl, scale, EXPONENT);
    let choices = [e.int(f32::NAN.to_bits() as i32), e.with(Binary::Max, exponent, 1 << (EXPONENT - 1))];
    let nan = e.int(NAN_SCALE);
    let bits = e.select(Compare::Equal, [scale, nan], choices);
    e.bits(bits, Elem::F32)
}

/// The f32 of a value, without its scale.
pub fn decode_value(e: &mut Exprs, element: ElementType, value: Expr) -> Expr {
    let Some(format) = SmallFloat::of(element) else {
        let units = e.unary(Unary::ToFloat, value);
        return e.with_float(Binary::Mul, units, INT8_UNIT);
    };
    format.decode(e, value)
}

/// The bits of an f32 without its sign. As integers they are in the order of the numbers, with the NaNs last.
pub fn magnitude(e: &mut Exprs, x: Expr) -> Expr {
    let bits = e.bits(x, Elem::I32);
    e.with(Binary::And, bits, i32::MAX)
}

/// The least scale at which the `greatest` magnitude of a block is not too large for an `element`.
pub fn choose_scale(e: &mut Exprs, element: ElementType, rule: ScaleRule, greatest: Expr) -> Expr {
    let too_large = Elem::F32.float_bits(rule.too_large(element).into());
    // Only subnormals of the highest binade can need more than the least scale. This gives those an exponent of 0.
    let below = e.with(Binary::Sub, greatest, 1 << EXPONENT);
    let below = e.with(Binary::Min, below, 0);
    let normalized = e.binary(Binary::Add, greatest, below);
    let ratio = e.with(Binary::Sub, normalized, too_large);
    let binades = e.with(Binary::Shr, ratio, EXPONENT);
    let scale = e.with(Binary::Add, binades, 128);
    let choices = [e.int(NAN_SCALE), e.clamp(scale, Range::new(0, 254))];
    let infinity = e.int(f32::INFINITY.to_bits() as i32);
    let scale = e.select(Compare::GreaterEqual, [greatest, infinity], choices);
    truncate(e, scale, 8)
}

/// One over a scale.
pub fn invert_scale(e: &mut Exprs, scale: Expr) -> Expr {
    let twice_bias = e.int(254);
    let inverse = e.binary(Binary::Sub, twice_bias, scale);
    decode_scale(e, inverse)
}

/// The value that stands for `x` in a block whose scale has this `inverse`. Under a scale of NaN it is NaN if it
/// can be, and otherwise 0.
pub fn encode_value(e: &mut Exprs, element: ElementType, x: Expr, inverse: Expr) -> Expr {
    let choices = [e.binary(Binary::Mul, x, inverse), e.float_like(x, 0.0)];
    let has_nan = matches!(element, ElementType::F8E4M3 | ElementType::F8E5M2);
    let value = if has_nan { choices[0] } else { e.select(Compare::Equal, [inverse, inverse], choices) };
    let Some(format) = SmallFloat::of(element) else {
        let units = e.with_float(Binary::Mul, value, 1.0 / INT8_UNIT);
        let rounded = e.unary(Unary::Nearest, units);
        let whole = e.unary(Unary::ToInt, rounded);
        return e.clamp(whole, Range::of(Elem::I8));
    };
    format.encode(e, value)
}

pub fn nibble(e: &mut Exprs, byte: Expr, is_high: Expr) -> Expr {
    let (high, zero) = (e.with(Binary::Shr, byte, 4), e.int(0));
    let nibble = e.select(Compare::Equal, [is_high, zero], [byte, high]);
    e.with(Binary::And, nibble, 15)
}
