//! The operators that are not exact, each with the specification's bound around its result in f64.

use tosajit_frontend::ElementType::{self, BF16, F16, F32, F64};
use tosajit_frontend::OpKind::{self, *};
use tosajit_frontend::{AttrName, Attributes, Tensor, Type, ValueId};

use crate::case::{Approximation, Case};

pub const KINDS: &[OpKind] = &[Exp, Log, Erf, Tanh, Sigmoid, Rsqrt, Reciprocal, Sin, Cos];

/// The bits of a mantissa, the least normal number and the greatest finite one.
pub fn format(element: ElementType) -> (f64, f64, f64) {
    match element {
        F16 => (10.0, 2f64.powi(-14), 65504.0),
        BF16 => (7.0, f32::MIN_POSITIVE.into(), 255.0 * 2f64.powi(120)),
        F64 => (52.0, f64::MIN_POSITIVE, f64::MAX),
        _ => (23.0, f32::MIN_POSITIVE.into(), f32::MAX.into()),
    }
}

/// The specification's `calcAbsErrorBound`.
fn error_bound(element: ElementType, magnitude: f64, scale: f64, least: f64, divisor: f64) -> f64 {
    let (fraction_bits, least_normal, _) = format(element);
    (-fraction_bits / divisor).exp2() * (magnitude.abs().max(least_normal) * scale).max(least)
}

fn exp_base(element: ElementType) -> f64 {
    if element.bytes() >= 4 { 3.0 } else { 1.0 }
}

/// The specification has no f64. It is held to the bounds of f32, in its own last places.
fn approximation(kind: OpKind, element: ElementType, x: f64) -> Approximation {
    let reference = match kind {
        Exp => libm::exp(x),
        Log => libm::log(x),
        Erf => libm::erf(x),
        Tanh => libm::tanh(x),
        Sigmoid => 1.0 / (1.0 + libm::exp(-x)),
        Sin => libm::sin(x),
        Cos => libm::cos(x),
        Rsqrt => 1.0 / x.sqrt(),
        _ => 1.0 / x,
    };
    let (fraction_bits, least_normal, _) = format(element);
    let ulp = (reference.abs().max(least_normal).log2().floor() - fraction_bits).exp2();
    let bound = match kind {
        // The specification tabulates these results.
        _ if x == 0.0 || x.is_infinite() => 0.0,
        Exp => error_bound(element, reference, exp_base(element) + 2.0 * x.abs(), 0.0, 1.0),
        Log => error_bound(element, reference, 5.0, 0.5, 1.0),
        Sigmoid => error_bound(element, reference, 2.0 * (1.0 + x.abs()), 0.0, 1.0),
        Tanh => error_bound(element, reference, 4.0 * (exp_base(element) + 2.0 * x.abs()), 0.5, 1.0),
        Sin => error_bound(element, x, 2.0, 0.0, 2.0).max(std::f64::consts::PI * least_normal),
        Cos => error_bound(element, 1.0 + x.abs(), 1.0, 0.0, 2.0),
        Erf => 5.0 * ulp,
        Rsqrt => 2.0 * ulp,
        _ => ulp,
    };
    // The specification allows far more for large angles.
    let is_resolved_angle = matches!(kind, Sin | Cos) && element == F32 && x.abs() <= f64::from(1 << 24);
    Approximation { reference, bound: if is_resolved_angle { bound.min(1e-6) } else { bound } }
}

/// One of [`KINDS`] on `x`, and where its elements may lie.
pub fn function(c: &Case, kind: OpKind, x: ValueId) -> (ValueId, Vec<Approximation>) {
    let near = c.data(x).floats().into_iter().map(|value| approximation(kind, c.element(x), value));
    (c.like(kind, &[x], Attributes::new()), near.collect())
}

/// A power of `x`, which is finite and above 0.
pub fn power(c: &Case, x: ValueId) -> (ValueId, Vec<Approximation>) {
    let (element, shape) = (c.element(x), c.shape(x));
    let exponent = |_| c.pick(&[0.0, 0.5, 2.0, 3.0, -1.0, (c.fraction() - 0.5) * 4.0, (c.fraction() - 0.5) * 60.0]);
    let only = c.one_in(2).then(|| c.pick(&[0.5, -0.5, 1.0, -1.0, 2.0, exponent(0)]));
    let exponents = Tensor::from_floats(element, &shape, (0..c.len(x)).map(|at| only.unwrap_or_else(|| exponent(at))));
    let near = c.data(x).floats().into_iter().zip(exponents.floats()).map(|(x, y)| {
        let (reference, product) = (libm::pow(x, y), y * libm::log(x));
        let of_product = error_bound(element, product, 5.5, (0.55 * y).abs(), 1.0);
        let of_exp = error_bound(element, reference, exp_base(element) + 2.0 * (product + of_product).abs(), 0.0, 1.0);
        Approximation { reference, bound: if y == 0.0 { 0.0 } else { reference * of_product.exp_m1() + of_exp } }
    });
    let near = near.collect();
    (c.like(Pow, &[x, c.operand(exponents)], Attributes::new()), near)
}

/// Makes outputs of FFT2D or RFFT2D of `x`, an f32 whose last two dimensions are powers of two.
pub fn output_fourier(c: &Case, x: ValueId) {
    let (mut shape, mut operands, mut attributes) = (c.shape(x), vec![x], Attributes::new());
    let plane = shape[1] * shape[2];
    let kind = c.pick(&[Fft2d, Rfft2d]);
    if kind == Fft2d {
        operands.push(c.source(c.exact(F32, &shape)));
        attributes.set(AttrName::Inverse, c.one_in(2));
    } else {
        shape[2] = shape[2] / 2 + 1;
    }
    // The bound of a dot product: a rounding for each term, of the sum of their magnitudes.
    let terms = (2 * plane) as f64;
    let largest = operands.iter().map(|&operand| c.magnitude(operand)).max().unwrap_or(0) as f64;
    let bound = (terms + 1.0) * terms * largest * f64::from(f32::EPSILON) / 2.0;
    for part in c.push(kind, &operands, attributes, Vec::new(), &[Type::new(F32, &shape), Type::new(F32, &shape)]) {
        c.approximate_output(
            part,
            c.data(part).floats().into_iter().map(|reference| Approximation { reference, bound }),
        );
    }
}
