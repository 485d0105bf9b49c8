//! Floats as `fraction * 2^exponent`, in which form a long product neither overflows nor underflows on its way.

use std::f64::consts::FRAC_1_SQRT_2;

use super::bits::absolute;
use super::precision::Precision;
use crate::expr::{Expr, Exprs, Range};
use crate::ir::{Binary, Compare};

/// The product of this many fractions is within 2^±64.
pub const MAX_FRACTIONS: usize = 128;

/// What subnormals are multiplied by, as an exponent.
const LIFT: i32 = 64;

/// The fraction, whose magnitude is within a factor of √2 of 1, and the exponent, an integer as wide as `x`.
/// A zero, an infinity or a NaN is its own fraction.
pub fn split(e: &mut Exprs, x: Expr) -> [Expr; 2] {
    let (elem, precision) = (e.elem(x), Precision::of(e.elem(x)));
    let [zero, least_normal, infinity] = [0.0, precision.least_normal, f64::INFINITY].map(|at| e.float_like(x, at));
    let (magnitude, lifted) = (absolute(e, x), e.with_float(Binary::Mul, x, 2f64.powi(LIFT)));
    let lifts = [LIFT.into(), 0].map(|lift| e.int_like(x, lift));
    let [normal, lift] = [[lifted, x], lifts].map(|pair| e.select(Compare::Greater, [least_normal, magnitude], pair));

    let unsigned = absolute(e, normal);
    let [bits, unsigned] = [normal, unsigned].map(|value| e.bits(value, elem.as_integer()));
    let distance = e.with(Binary::Sub, unsigned, elem.float_bits(FRAC_1_SQRT_2));
    let in_place = e.with(Binary::And, distance, -1i64 << precision.mantissa_bits);
    let (fraction, exponent) =
        (e.binary(Binary::Sub, bits, in_place), e.with(Binary::Shr, in_place, precision.mantissa_bits));
    let fraction = e.bits(fraction, elem);
    let unless_zero = e.select(Compare::Equal, [x, zero], [x, fraction]);
    [e.select(Compare::Greater, [infinity, magnitude], [unless_zero, x]), e.binary(Binary::Sub, exponent, lift)]
}

/// `product * 2^exponent`, for a product of at most `MAX_FRACTIONS` fractions. Two normal powers of two take that past
/// either end of the floats.
pub fn join(e: &mut Exprs, product: Expr, exponent: Expr) -> Expr {
    let (elem, precision) = (e.elem(product), Precision::of(e.elem(product)));
    let greatest = -precision.least_normal.log2() as i64;
    let exponent = e.clamp(exponent, Range::new(-2 * greatest, 2 * greatest));
    let exponent = e.resized(exponent, elem.as_integer());
    let half = e.with(Binary::Shr, exponent, 1);
    [half, e.binary(Binary::Sub, exponent, half)].into_iter().fold(product, |scaled, part| {
        let biased = e.with(Binary::Add, part, greatest + 1);
        let bits = e.with(Binary::Shl, biased, precision.mantissa_bits);
        let power = e.bits(bits, elem);
        e.binary(Binary::Mul, scaled, power)
    })
}
