//! Activation functions, as operators and as the last step of others.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use tosajit_frontend::ElementType::I16;

use super::unary::tabulated;
use crate::error::Result;
use crate::file::schema::{self, activation_function_type::*};
use crate::file::{Affine, Declared};
use crate::fixed::Multiplier;
use crate::fixed::tables::{self, Sigmoid};
use crate::legalize::Node;
use crate::tosa::Val;

/// The `fused_activation_function` of an operator whose result is `out`.
pub fn fused<'a>(y: Val<'a>, function: i8, out: Declared) -> Result<Val<'a>> {
    match function {
        NONE => Ok(y),
        RELU => bounded(y, [0.0, f32::INFINITY], out),
        RELU6 => bounded(y, [0.0, 6.0], out),
        RELU_N1_TO_1 => bounded(y, [-1.0, 1.0], out),
        _ => Err(unsupported!("it cannot end in the activation {}", name(function).unwrap_or("that it names"))),
    }
}

/// The activation of a recurrent layer of floats, which may be more than a clamp.
pub fn of_layer<'a>(y: Val<'a>, function: i8, out: Declared) -> Result<Val<'a>> {
    match function {
        TANH => y.tanh(),
        SIGN_BIT => y.lt(0)?.cast(y.element()),
        _ => fused(y, function, out),
    }
}

fn bounded<'a>(y: Val<'a>, [least, greatest]: [f32; 2], out: Declared) -> Result<Val<'a>> {
    if y.is_float() {
        return y.clamp_floats(least.into(), greatest.into());
    }
    let affine = if out.is_quantized()? { out.affine()? } else { Affine { scale: 1.0, zero_point: out.bias() } };
    let quantized = |bound: f32| affine.zero_point.saturating_add((bound / affine.scale).round() as i64);
    y.clamp(quantized(least), quantized(greatest))
}

pub fn relu<'a>(node: &Node<'a>, bounds: [f32; 2]) -> Result<Val<'a>> {
    let (x, out) = (node.arg(0)?, node.out()?);
    if !x.is_quantized()? {
        return bounded(x.val, bounds, out);
    }
    let multiplier = Multiplier::between([x.scale()?], out.affine()?.scale);
    bounded(x.requantize(x.zero()?, multiplier, x.element(), out.zero()?)?, bounds, out)
}

pub fn leaky_relu<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (x, alpha) = (node.arg(0)?, node.options::<schema::LeakyReluOptions>()?.alpha()?);
    if x.is_float() {
        return x.unless(x.lt(0)?, x.mul(f64::from(alpha))?);
    }
    // A multiplier has no sign.
    with_slope(node, x.centered()?.mul(if alpha < 0.0 { -1 } else { 1 })?, alpha)
}

pub fn prelu<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (x, alpha) = (node.arg(0)?, node.arg(1)?);
    if x.is_float() {
        return x.unless(x.lt(0)?, x.mul(alpha.val)?);
    }
    with_slope(node, x.centered()?.mul(alpha.centered()?)?, alpha.scale()?)
}

/// The quantized operand, but `sloped * scale` where it is negative.
fn with_slope<'a>(node: &Node<'a>, sloped: Val<'a>, scale: f32) -> Result<Val<'a>> {
    let (x, to) = (node.arg(0)?, node.out()?.affine()?);
    let [plain, slope] =
        [Multiplier::between([x.scale()?], to.scale), Multiplier::between([x.scale()?, scale], to.scale)];
    let above = x.requantize(x.zero()?, plain, x.element(), to.zero_point)?;
    above.unless(x.lt(x.zero()?)?, sloped.requantize(0, slope, x.element(), to.zero_point)?)
}

pub fn sigmoid<'a>(node: &Node<'a>, kind: Sigmoid) -> Result<Val<'a>> {
    let x = node.arg(0)?;
    match kind {
        _ if x.element() == I16 => tables::sigmoid_operator(x.val, x.scale()?, kind),
        Sigmoid::Logistic => tabulated(node, Val::sigmoid, |x| 1.0 / (1.0 + libm::expf(-x))),
        Sigmoid::Tanh => tabulated(node, Val::tanh, libm::tanhf),
    }
}

pub fn hard_swish<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    match node.arg(0)? {
        x if x.is_float() => x.mul(x.add(3)?.clamp_floats(0.0, 6.0)?)?.mul(1.0 / 6.0),
        x => tables::hard_swish(x.val, x.affine()?, node.out()?.affine()?),
    }
}

pub fn elu<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    tabulated(node, |x| x.unless(x.lt(0)?, x.exp()?.sub(1)?), |x| if x < 0.0 { libm::expm1f(x) } else { x })
}

pub fn gelu<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    const ROOT: f64 = FRAC_2_SQRT_PI * FRAC_1_SQRT_2;
    const CUBIC: f64 = 0.044715;
    if node.options::<schema::GeluOptions>()?.approximate()? {
        return tabulated(
            node,
            |x| x.mul(0.5)?.mul(x.mul(x)?.mul(CUBIC * ROOT)?.add(ROOT)?.mul(x)?.tanh()?.add(1)?),
            |x| 0.5 * x * (1.0 + libm::tanhf(ROOT as f32 * (x + CUBIC as f32 * x * x * x))),
        );
    }
    let exact = |x: f32| 0.5 * x * libm::erfcf(x * -FRAC_1_SQRT_2 as f32);
    tabulated(node, |x| x.mul(0.5)?.mul(x.mul(FRAC_1_SQRT_2)?.erf()?.add(1)?), exact)
}
