//! Float functions as polynomials, within the specification's error bounds with or without fused multiply-adds.
//!
//! The coefficients are weighted minimax fits, lowest power first. Each fit's own error is under 5e-9.

use std::f32::consts::LOG2_E;

use super::{SIGN_BIT, on_bits};
use crate::expr::{Expr, Exprs};
use crate::ir::{Binary, Compare, Elem};

/// `exp(r)` for `|r| <= ln(2) / 2`.
const EXP: [f32; 7] = [1.0, 1.0, 4.9999994e-1, 1.6666521e-1, 4.166839e-2, 8.368736e-3, 1.3814559e-3];
/// `erf(x) / x - 1` as a function of `x²`, for `|x| <= 1`.
const ERF_NEAR: [f32; 7] =
    [1.2837917e-1, -3.7612626e-1, 1.12836e-1, -2.6854444e-2, 5.189535e-3, -8.0208405e-4, 7.889117e-5];
/// `ln(1 - erf(x))` for `1 <= x <= 4`, beyond which `erf` rounds to 1.
const ERF_FAR: [f32; 7] =
    [-7.3359854e-4, -1.1254593, -6.409159e-1, -1.0064289e-1, 2.0630997e-2, -2.639034e-3, 1.5423463e-4];
/// `tanh(x) / x - 1` as a function of `x²`, for `|x| <= 0.625`.
const TANH_NEAR: [f32; 6] = [0.0, -3.3333284e-1, 1.3331491e-1, -5.3743497e-2, 2.0650584e-2, -5.7170424e-3];

pub fn reciprocal(e: &mut Exprs, x: Expr) -> Expr {
    let one = e.float(1.0);
    e.binary(Binary::Div, one, x)
}

/// Results below the least normal number are flushed to zero, as the specification allows.
pub fn exp(e: &mut Exprs, x: Expr) -> Expr {
    let (least, greatest) = (e.float(-87.33654), e.float(88.72283));
    // Adding infinity keeps a NaN a NaN.
    let choices = [exp_of_normal(e, x), e.with_float(Binary::Add, x, f32::INFINITY)];
    let choices = [e.float(0.0), e.select(Compare::GreaterEqual, [greatest, x], choices)];
    e.select(Compare::Greater, [least, x], choices)
}

pub fn sigmoid(e: &mut Exprs, x: Expr) -> Expr {
    let negated = on_bits(e, Binary::Xor, x, SIGN_BIT);
    let power = exp(e, negated);
    let denominator = e.with_float(Binary::Add, power, 1.0);
    reciprocal(e, denominator)
}

pub fn erf(e: &mut Exprs, x: Expr) -> Expr {
    odd_sigmoid(e, x, &ERF_NEAR, [1.0, 4.0], |e, magnitude| {
        let logarithm = polynomial(e, &ERF_FAR, magnitude);
        exp_of_normal(e, logarithm)
    })
}

pub fn tanh(e: &mut Exprs, x: Expr) -> Expr {
    odd_sigmoid(e, x, &TANH_NEAR, [0.625, 10.0], |e, magnitude| {
        let doubled = e.binary(Binary::Add, magnitude, magnitude);
        let power = exp_of_normal(e, doubled);
        let (two, denominator) = (e.float(2.0), e.with_float(Binary::Add, power, 1.0));
        e.binary(Binary::Div, two, denominator)
    })
}

/// An odd function that tends to 1: `x + x * near(x²)` up to `split`, `1 - gap(|x|)` from there, and flat from `flat`.
fn odd_sigmoid(
    e: &mut Exprs,
    x: Expr,
    near: &[f32],
    [split, flat]: [f32; 2],
    gap: fn(&mut Exprs, Expr) -> Expr,
) -> Expr {
    let (one, split, flat) = (e.float(1.0), e.float(split), e.float(flat));
    let magnitude = on_bits(e, Binary::And, x, !SIGN_BIT);
    let bounded = e.binary(Binary::Min, flat, magnitude);
    let gap = gap(e, bounded);
    let far = e.binary(Binary::Sub, one, gap);
    let square = e.binary(Binary::Mul, bounded, bounded);
    let correction = polynomial(e, near, square);
    let near = e.multiply_add(bounded, correction, bounded);
    let result = e.select(Compare::Greater, [bounded, split], [far, near]);

    let [result, x] = [result, x].map(|value| e.bits(value, Elem::I32));
    let sign = e.with(Binary::And, x, SIGN_BIT);
    let signed = e.binary(Binary::Or, result, sign);
    e.bits(signed, Elem::F32)
}

/// `2^n * exp(x - n ln 2)`, for an `x` whose result is a normal number.
fn exp_of_normal(e: &mut Exprs, x: Expr) -> Expr {
    // Adding this rounds to an integer, and leaves it in the low bits.
    const SHIFTER: f32 = 1.5 * (1 << 23) as f32;
    // The first part of ln 2 is short enough for its product with `n` to be exact.
    const LN_2_PARTS: [f32; 2] = [355.0 / 512.0, (std::f64::consts::LN_2 - 355.0 / 512.0) as f32];

    let (factor, shifter) = (e.float(LOG2_E), e.float(SHIFTER));
    let shifted = e.multiply_add(x, factor, shifter);
    let n = e.binary(Binary::Sub, shifted, shifter);
    let remainder = LN_2_PARTS.into_iter().fold(x, |rest, part| {
        let part = e.float(-part);
        e.multiply_add(n, part, rest)
    });
    let mantissa = polynomial(e, &EXP, remainder);
    let [mantissa, shifted] = [mantissa, shifted].map(|value| e.bits(value, Elem::I32));
    let exponent = e.with(Binary::Shl, shifted, 23);
    let scaled = e.binary(Binary::Add, mantissa, exponent);
    e.bits(scaled, Elem::F32)
}

fn polynomial(e: &mut Exprs, coefficients: &[f32], x: Expr) -> Expr {
    let highest = e.float(coefficients[coefficients.len() - 1]);
    coefficients.iter().rev().skip(1).fold(highest, |sum, &coefficient| {
        let coefficient = e.float(coefficient);
        e.multiply_add(sum, x, coefficient)
    })
}
