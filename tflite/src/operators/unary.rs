//! Elementwise functions of one tensor.

use tosajit_frontend::ElementType::{I8, I32};
use tosajit_frontend::OpKind;

use crate::error::Result;
use crate::fixed::{Multiplier, tables};
use crate::legalize::Node;
use crate::tosa::Val;

/// `of_floats` for floats, and a table of `function` for quantized numbers.
pub fn tabulated<'a>(
    node: &Node<'a>,
    of_floats: impl Fn(Val<'a>) -> Result<Val<'a>>,
    function: impl Fn(f32) -> f32,
) -> Result<Val<'a>> {
    match node.arg(0)? {
        x if x.is_float() => of_floats(x.val),
        x => tables::of_reals(x.val, x.affine()?, node.out()?.affine()?, function),
    }
}

pub fn exp<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    tabulated(node, Val::exp, libm::expf)
}

pub fn log<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let out = node.out()?;
    let least = if out.is_quantized()? {
        (out.element()?.int_range().0 - out.zero()?) as f32 * out.affine()?.scale
    } else {
        0.0
    };
    tabulated(node, Val::log, |x| if x > 0.0 { libm::logf(x) } else { least })
}

pub fn sin<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    tabulated(node, |x| x.unary(OpKind::Sin), libm::sinf)
}

pub fn cos<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    tabulated(node, |x| x.unary(OpKind::Cos), libm::cosf)
}

pub fn abs<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let x = node.arg(0)?;
    if !x.is_quantized()? {
        return x.abs();
    }
    let to = node.out()?.affine()?;
    x.centered()?.abs()?.requantize(0, Multiplier::between([x.scale()?], to.scale), x.element(), to.zero_point)
}

pub fn neg<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let x = node.arg(0)?;
    if !x.is_quantized()? {
        return x.neg();
    }
    let to = node.out()?.affine()?;
    x.centered()?.neg()?.requantize(0, Multiplier::between([x.scale()?], to.scale), x.element(), to.zero_point)
}

pub fn square<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    tabulated(node, |x| x.mul(x), |x| x * x)
}

/// A quantized root is rounded down.
pub fn sqrt<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let x = node.arg(0)?;
    if x.is_float() {
        return x.sqrt();
    }
    let (from, to) = (x.affine()?, node.out()?.affine()?);
    if x.element() == I8 {
        let root = |q: i64| (from.scale * (q - from.zero_point) as f32).sqrt() / to.scale;
        return tables::of_bytes(x.val, |q| i64::from(root(q) as i32) + to.zero_point);
    }
    let root = x.real()?.max(0)?.sqrt()?.div(f64::from(to.scale))?.floor()?;
    root.add(to.zero_point)?.cast(x.element())
}

pub fn rsqrt<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (x, out) = (node.arg(0)?, node.out()?);
    if x.is_float() {
        return x.rsqrt();
    }
    let to = out.affine()?;
    if x.element() != I8 {
        return tabulated(node, Val::rsqrt, |x| if x > 0.0 { x.sqrt().recip() } else { 32767.0 * to.scale });
    }
    // The root is kept with this many bits of fraction.
    const BITS: i64 = 20;
    let multiplier = Multiplier::new(1.0 / f64::from(x.scale()?.sqrt() * to.scale)).shifted(-BITS);
    let every = node.b.iota(256)?.sub(128 + x.zero()?)?;
    let (fraction, exponent) = every.max(0)?.fixed_rsqrt()?;
    let roots = node.b.single(I32, 1).times_computed(fraction, exponent.add(BITS)?)?;
    tables::look_up(x.val, roots.requantize(0, multiplier, I8, to.zero_point)?.unless(every.le(0)?, 127)?)
}

/// Ties go to the even integer.
pub fn round<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let x = node.val(0)?;
    let below = x.floor()?;
    let (rest, is_odd) = (x.sub(below)?, below.gt(below.mul(0.5)?.floor()?.mul(2)?)?);
    below.unless(rest.gt(0.5)?.or(rest.eq(0.5)?.and(is_odd)?)?, below.add(1)?)
}

pub fn sign<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let x = node.val(0)?;
    x.gt(0)?.cast(I32)?.sub(x.lt(0)?.cast(I32)?)?.cast(x.element())
}
