//! Float functions as polynomials, within the specification's error bounds with or without fused multiply-adds.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI, LN_2, LOG2_E};

use super::bits::{absolute, sign_bit, width};
use super::cast::small_to_float;
use super::precision::{OddSigmoid, Precision};
use crate::expr::{Expr, Exprs};
use crate::ir::{Binary, Compare, Unary};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Function {
    Reciprocal,
    Rsqrt,
    Exp,
    Log,
    Sin,
    Cos,
    Erf,
    Sigmoid,
    Tanh,
}

impl Function {
    pub fn of(self, e: &mut Exprs, x: Expr) -> Expr {
        match self {
            Function::Reciprocal => reciprocal(e, x),
            Function::Rsqrt => {
                let root = e.unary(Unary::Sqrt, x);
                reciprocal(e, root)
            }
            Function::Exp => exp(e, x),
            Function::Log => log(e, x),
            Function::Sin => shifted_sine(e, x, 0),
            Function::Cos => shifted_sine(e, x, 1),
            Function::Erf => erf(e, x),
            Function::Sigmoid => sigmoid(e, x),
            Function::Tanh => tanh(e, x),
        }
    }
}

fn reciprocal(e: &mut Exprs, x: Expr) -> Expr {
    let one = e.float_like(x, 1.0);
    e.binary(Binary::Div, one, x)
}

/// Results below the least normal number may be flushed to zero, as the specification allows.
fn exp(e: &mut Exprs, x: Expr) -> Expr {
    let precision = Precision::of(e.elem(x));
    // Softmax subtracts the greatest first.
    if e.is_at_most_zero(x) {
        let least = e.float_like(x, -precision.bias() * LN_2);
        let bounded = e.binary(Binary::Max, least, x);
        let [mantissa, power] = exp_as_product(e, bounded, 1.0);
        return e.binary(Binary::Mul, mantissa, power);
    }
    // The greatest results have a power of two that is no float. Adding infinity keeps a NaN a NaN.
    let [least, greatest] = precision.exp_domain.map(|bound| e.float_like(x, bound));
    let choices = [exp_of_normal(e, x), e.with_float(Binary::Add, x, f64::INFINITY)];
    let choices = [e.float_like(x, 0.0), e.select(Compare::GreaterEqual, [greatest, x], choices)];
    e.select(Compare::Greater, [least, x], choices)
}

/// `k ln 2 + ln(1 + f)`, with `1 + f` within a factor of √2 of 1.
fn log(e: &mut Exprs, x: Expr) -> Expr {
    let (elem, precision) = (e.elem(x), Precision::of(e.elem(x)));
    let [zero, least_normal, lift, infinity] =
        [0.0, precision.least_normal, -64.0, f64::INFINITY].map(|value| e.float_like(x, value));
    let lifted = e.with_float(Binary::Mul, x, 2f64.powi(64));
    let [normal, lift] =
        [[lifted, x], [lift, zero]].map(|choices| e.select(Compare::Greater, [least_normal, x], choices));
    let bits = e.bits(normal, elem.as_integer());
    let distance = e.with(Binary::Sub, bits, elem.float_bits(FRAC_1_SQRT_2));
    let exponent = e.with(Binary::And, distance, -1i64 << precision.mantissa_bits);
    let (mantissa, k) = (e.binary(Binary::Sub, bits, exponent), e.with(Binary::Shr, exponent, precision.mantissa_bits));
    let (mantissa, k) = (e.bits(mantissa, elem), small_to_float(e, k));
    let (f, k) = (e.with_float(Binary::Sub, mantissa, 1.0), e.binary(Binary::Add, k, lift));

    // With s = f / (2 + f), the logarithm is 2s + s * rest, and 2s is f - s * f.
    let denominator = e.with_float(Binary::Add, f, 2.0);
    let s = e.binary(Binary::Div, f, denominator);
    let rest = even_polynomial(e, &precision.log, s);
    let slope = e.binary(Binary::Sub, rest, f);
    let fraction = e.multiply_add(s, slope, f);
    let finite = precision.ln_2.iter().rev().fold(fraction, |sum, &part| {
        let part = e.float_like(x, part);
        e.multiply_add(k, part, sum)
    });
    let positive = e.select(Compare::Equal, [x, infinity], [x, finite]);
    let choices = [f64::NEG_INFINITY, f64::NAN].map(|value| e.float_like(x, value));
    let others = e.select(Compare::Equal, [x, zero], choices);
    e.select(Compare::Greater, [x, zero], [positive, others])
}

/// The specification leaves a negative base undefined, but exporters write `x ^ 2`, so this follows C's `pow`.
pub fn power(e: &mut Exprs, x: Expr, y: Expr) -> Expr {
    let [zero, one, two, three, nan] = [0.0, 1.0, 2.0, 3.0, f64::NAN].map(|value| e.float_like(x, value));
    if y == two || y == three {
        let square = e.binary(Binary::Mul, x, x);
        return if y == two { square } else { e.binary(Binary::Mul, square, x) };
    }
    let [half, negative_half, negative_one, infinity] =
        [0.5, -0.5, -1.0, f64::INFINITY].map(|value| e.float_like(x, value));
    if y == one || y == negative_one {
        return if y == one { x } else { reciprocal(e, x) };
    }
    if y == half || y == negative_half {
        // Unlike a square root, a power takes the signs off zero and infinity.
        let (unsigned, least) = (e.binary(Binary::Add, x, zero), e.float_like(x, f64::NEG_INFINITY));
        let base = e.select(Compare::Equal, [x, least], [infinity, unsigned]);
        let root = e.unary(Unary::Sqrt, base);
        return if y == half { root } else { reciprocal(e, root) };
    }
    let magnitude = absolute(e, x);
    let logarithm = log(e, magnitude);
    let product = e.binary(Binary::Mul, logarithm, y);
    let general = exp(e, product);
    let of_magnitude = e.select(Compare::Equal, [magnitude, one], [one, general]);

    let half = e.with_float(Binary::Mul, y, 0.5);
    let [whole, whole_half] = [y, half].map(|value| e.unary(Unary::Floor, value));
    let odd = flip_by_sign(e, of_magnitude, x);
    let integral = e.select(Compare::Equal, [half, whole_half], [of_magnitude, odd]);
    let of_negative = e.select(Compare::Equal, [magnitude, infinity], [general, nan]);
    let fractional = e.select(Compare::GreaterEqual, [x, zero], [general, of_negative]);
    let result = e.select(Compare::Equal, [y, whole], [integral, fractional]);
    e.select(Compare::Equal, [y, zero], [one, result])
}

/// `sin(x + quarters * π/2)`. In f32 it is within 1e-6 up to 2^24.
fn shifted_sine(e: &mut Exprs, x: Expr, quarters: i32) -> Expr {
    let precision = Precision::of(e.elem(x));
    let in_quarters = |e: &mut Exprs, angle: Expr| {
        let count = Count::nearest(e, angle, FRAC_2_PI, quarters);
        (count.in_low_bits, count.subtract(e, angle, &precision.half_pi))
    };
    let (quadrant, remainder) = match precision.many_turns {
        Some([whole, rest]) => {
            let turns = Count::nearest(e, x, 1.0 / whole, 0);
            let smaller = turns.subtract(e, x, &[whole]);
            // Only the small remainder has places for the rest.
            let (quadrant, remainder) = in_quarters(e, smaller);
            (quadrant, turns.subtract(e, remainder, &[rest]))
        }
        None => in_quarters(e, x),
    };
    // Where floats are further apart than a period, the remainder is anything. The result is then in -1..1 at least.
    let (least, greatest) = (e.float_like(x, -1.0), e.float_like(x, 1.0));
    let remainder = e.binary(Binary::Max, least, remainder);
    let remainder = e.binary(Binary::Min, greatest, remainder);
    let (correction, cosine) =
        (even_polynomial(e, &precision.sin, remainder), even_polynomial(e, &precision.cos, remainder));
    let sine = e.multiply_add(remainder, correction, remainder);

    let (odd, zero) = (e.with(Binary::And, quadrant, 1), e.int_like(x, 0));
    let unsigned = e.select(Compare::Equal, [odd, zero], [sine, cosine]);
    let second_half = e.with(Binary::Shl, quadrant, width(e, x) - 2);
    flip_by_sign(e, unsigned, second_half)
}

/// Where the exponential's power of two overflows, the result is below the normal numbers.
fn sigmoid(e: &mut Exprs, x: Expr) -> Expr {
    let precision = Precision::of(e.elem(x));
    let bounds = [-(precision.bias() + 1.0) * LN_2, f64::from(precision.mantissa_bits + 4) * LN_2];
    let [least, flat, one] = [bounds[0], bounds[1], 1.0].map(|value| e.float_like(x, value));
    let above = e.binary(Binary::Max, least, x);
    let bounded = e.binary(Binary::Min, flat, above);
    let [mantissa, power] = exp_as_product(e, bounded, -1.0);
    let denominator = e.multiply_add(mantissa, power, one);
    reciprocal(e, denominator)
}

fn erf(e: &mut Exprs, x: Expr) -> Expr {
    let precision = Precision::of(e.elem(x));
    odd_sigmoid(e, x, &precision.erf, |e, magnitude| {
        let centre = precision.erf_centre;
        let centred = if centre == 0.0 { magnitude } else { e.with_float(Binary::Sub, magnitude, centre) };
        let logarithm = polynomial(e, &precision.erf_far, centred);
        exp_of_normal(e, logarithm)
    })
}

fn tanh(e: &mut Exprs, x: Expr) -> Expr {
    odd_sigmoid(e, x, &Precision::of(e.elem(x)).tanh, |e, magnitude| {
        let doubled = e.binary(Binary::Add, magnitude, magnitude);
        let power = exp_of_normal(e, doubled);
        let (two, denominator) = (e.float_like(x, 2.0), e.with_float(Binary::Add, power, 1.0));
        e.binary(Binary::Div, two, denominator)
    })
}

/// From the split on, the function is `1 - gap(|x|)`.
fn odd_sigmoid(e: &mut Exprs, x: Expr, shape: &OddSigmoid, gap: impl Fn(&mut Exprs, Expr) -> Expr) -> Expr {
    let [one, split, flat] = [1.0, shape.split, shape.flat].map(|value| e.float_like(x, value));
    let magnitude = absolute(e, x);
    let bounded = e.binary(Binary::Min, flat, magnitude);
    let gap = gap(e, bounded);
    let far = e.binary(Binary::Sub, one, gap);
    let correction = even_polynomial(e, &shape.near, bounded);
    let near = e.multiply_add(bounded, correction, bounded);
    let result = e.select(Compare::Greater, [bounded, split], [far, near]);
    flip_by_sign(e, result, x)
}

/// `x`, negated where `other` has its sign bit set.
fn flip_by_sign(e: &mut Exprs, x: Expr, other: Expr) -> Expr {
    let [bits, other] = [x, other].map(|value| e.bits(value, e.elem(x).as_integer()));
    let sign = e.with(Binary::And, other, sign_bit(e, x));
    let flipped = e.binary(Binary::Xor, bits, sign);
    e.bits(flipped, e.elem(x))
}

/// `2^n * exp(x - n ln 2)`, for an `x` whose result is a normal number.
fn exp_of_normal(e: &mut Exprs, x: Expr) -> Expr {
    let precision = Precision::of(e.elem(x));
    let count = Count::nearest(e, x, LOG2_E, 0);
    let (n, remainder) = (count.in_low_bits, count.subtract(e, x, &precision.ln_2));
    let mantissa = polynomial(e, &precision.exp, remainder);
    let (mantissa, exponent) = (e.bits(mantissa, e.elem(n)), e.with(Binary::Shl, n, precision.mantissa_bits));
    let scaled = e.binary(Binary::Add, mantissa, exponent);
    e.bits(scaled, e.elem(x))
}

/// `exp(sign * x)` as a mantissa and a power of two, which is 0 or infinite at the ends of the exponents. `x` must lie
/// between those.
fn exp_as_product(e: &mut Exprs, x: Expr, sign: f64) -> [Expr; 2] {
    let precision = Precision::of(e.elem(x));
    let count = Count::nearest(e, x, sign * LOG2_E, precision.bias() as i32);
    let remainder = count.subtract(e, x, &precision.ln_2.map(|part| sign * part));
    let coefficients: Vec<f64> = (0..).zip(&precision.exp).map(|(power, term)| term * sign.powi(power)).collect();
    let power = e.with(Binary::Shl, count.in_low_bits, precision.mantissa_bits);
    [polynomial(e, &coefficients, remainder), e.bits(power, e.elem(x))]
}

/// A whole number of periods.
#[derive(Clone, Copy)]
struct Count {
    float: Expr,
    /// An integer whose low bits are the count, plus an offset.
    in_low_bits: Expr,
}

impl Count {
    fn nearest(e: &mut Exprs, x: Expr, frequency: f64, offset: i32) -> Count {
        // Adding this rounds to an integer, and leaves it in the low bits.
        let shifter = 1.5 * 2f64.powi(Precision::of(e.elem(x)).mantissa_bits) + f64::from(offset);
        let [frequency, shifter] = [frequency, shifter].map(|value| e.float_like(x, value));
        let shifted = e.multiply_add(x, frequency, shifter);
        Count { float: e.binary(Binary::Sub, shifted, shifter), in_low_bits: e.bits(shifted, e.elem(x).as_integer()) }
    }

    /// `x`, less this many of a period that is the sum of `parts`.
    fn subtract(self, e: &mut Exprs, x: Expr, parts: &[f64]) -> Expr {
        parts.iter().fold(x, |rest, part| {
            let part = e.float_like(x, -part);
            e.multiply_add(self.float, part, rest)
        })
    }
}

fn even_polynomial(e: &mut Exprs, coefficients: &[f64], x: Expr) -> Expr {
    let square = e.binary(Binary::Mul, x, x);
    polynomial(e, coefficients, square)
}

fn polynomial(e: &mut Exprs, coefficients: &[f64], x: Expr) -> Expr {
    let highest = e.float_like(x, coefficients[coefficients.len() - 1]);
    coefficients.iter().rev().skip(1).fold(highest, |sum, &coefficient| {
        let coefficient = e.float_like(x, coefficient);
        e.multiply_add(sum, x, coefficient)
    })
}
