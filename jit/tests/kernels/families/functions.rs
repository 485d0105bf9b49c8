//! The float functions, against f64 and within the specification's bounds.

use tosajit_frontend::ElementType::F32;
use tosajit_frontend::OpKind::{self, Erf, Exp, Reciprocal, Rsqrt, Sigmoid, Tanh};
use tosajit_frontend::{Attributes, Tensor};

use crate::case::{Approximation, Case, SPECIAL_FLOATS};
use crate::harness::check;

const EPSILON: f64 = f32::EPSILON as f64;
const LEAST_NORMAL: f64 = f32::MIN_POSITIVE as f64;

/// Where results overflow, underflow or level off, and where approximations commonly change over.
const THRESHOLDS: &[f32] = &[0.346_573_6, 0.625, 1.0, 4.0, 9.0, 10.0, 17.0, 87.336_54, 88.722_83, 103.972_08];

fn approximation(kind: OpKind, x: f64) -> Approximation {
    let reference = match kind {
        Exp => libm::exp(x),
        Erf => libm::erf(x),
        Tanh => libm::tanh(x),
        Sigmoid => 1.0 / (1.0 + libm::exp(-x)),
        Rsqrt => 1.0 / x.sqrt(),
        _ => 1.0 / x,
    };
    let magnitude = reference.abs().max(LEAST_NORMAL);
    let ulp = EPSILON * magnitude.log2().floor().exp2();
    let bound = match kind {
        // The specification tabulates these results.
        _ if x == 0.0 || x.is_infinite() => 0.0,
        Exp => EPSILON * magnitude * (3.0 + 2.0 * x.abs()),
        Sigmoid => EPSILON * magnitude * 2.0 * (1.0 + x.abs()),
        Tanh => EPSILON * (magnitude * 4.0 * (3.0 + 2.0 * x.abs())).max(0.5),
        Erf => 5.0 * ulp,
        Rsqrt => 2.0 * ulp,
        _ => ulp,
    };
    Approximation { reference, bound }
}

/// Every binade, a fine grid where the functions bend, the floats around each threshold, and the special values.
fn sweep(c: &Case) -> Vec<f64> {
    let start = c.int(0..=(1 << 20) - 1) as u32;
    let binades = (0..1 << 12).map(|step| f32::from_bits(start + (step << 20)));
    let grid = |reach: f64| (-2048..2048).map(move |step| ((f64::from(step) + c.fraction()) / 2048.0 * reach) as f32);
    let neighbours = |x: &f32| (x.to_bits() - 16..x.to_bits() + 16).map(f32::from_bits).flat_map(|x| [x, -x]);
    let special = SPECIAL_FLOATS.iter().copied().chain([f32::NAN, -f32::NAN]);
    let points = binades.chain(grid(1.5)).chain(grid(10.0)).chain(grid(110.0));
    points.chain(THRESHOLDS.iter().flat_map(neighbours)).chain(special).map(f64::from).collect()
}

#[test]
fn float_functions() {
    let kinds = [Exp, Erf, Tanh, Sigmoid, Rsqrt, Reciprocal];
    check("float_functions", kinds.len(), |c| {
        let (kind, points) = (c.in_turn(&kinds), sweep(c));
        let x = c.input(Tensor::from_floats(F32, &[points.len()], points.iter().copied()));
        c.approximate_output(c.like(kind, &[x], Attributes::new()), points.iter().map(|&x| approximation(kind, x)));
    });
}
