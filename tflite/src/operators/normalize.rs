//! Operators that scale each row by something of the whole row.

use tosajit_frontend::ElementType::{I8, I16, I32};
use tosajit_frontend::{AttrName, Attributes};

use super::activation::fused;
use super::pool::mean_of_windows;
use crate::error::Result;
use crate::file::schema;
use crate::fixed::{Multiplier, tables};
use crate::legalize::{Arg, Node, size};
use crate::tosa::{Combiner, Val};

/// How far each element is above the greatest of its row.
fn lowered(x: Val) -> Result<Val> {
    let wide = |x: Val<'_>| if x.is_float() { x.element() } else { I32 };
    x.cast(wide(x))?.sub(x.reduce_last(Combiner::Max)?.cast(wide(x))?)
}

pub fn softmax<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (x, beta, to) = (node.arg(0)?, node.options::<schema::SoftmaxOptions>()?.beta()?, node.out()?.element()?);
    if x.is_float() {
        let powers = if beta == 1.0 { lowered(x.val)? } else { lowered(x.val)?.mul(f64::from(beta))? }.exp()?;
        return powers.div(powers.reduce_last(Combiner::Sum)?);
    } else if x.element() == I16 {
        return softmax_of_halves(x, beta);
    }
    let (powers, sums) = byte_powers(x, beta)?;
    let (inverse, power) = sums.fixed_reciprocal(12)?;
    let shift = power.add(31 - to.bits() as i64)?;
    powers.fixed_mul(inverse)?.divide_by_power(shift)?.add(to.int_range().0)?.saturate(to)
}

/// For each byte, a term from the table by its distance from the greatest of its row.
fn by_distance<'a>(x: Arg<'a>, beta: f32, term: fn((i64, i64)) -> i64) -> Result<Val<'a>> {
    let terms = tables::softmax_terms(f64::from(beta) * f64::from(x.scale()?));
    let table = x.b.ints(I32, (0..256).map(|distance| term(terms.get(distance).copied().unwrap_or((-31 << 26, 0)))))?;
    table.take(0, lowered(x.val)?.neg()?, 0)
}

/// The exponentials in Q0, and the sum of each row in Q12.
fn byte_powers<'a>(x: Arg<'a>, beta: f32) -> Result<(Val<'a>, Val<'a>)> {
    ensure!(x.element() == I8, unsupported!("it takes no tensor of {}", x.declared.type_name()));
    let powers = by_distance(x, beta, |(_, power)| power)?;
    Ok((powers, powers.shr_rounding(12)?.reduce_last(Combiner::Sum)?))
}

fn softmax_of_halves<'a>(x: Arg<'a>, beta: f32) -> Result<Val<'a>> {
    // The tables cover -10 to 0, and 0 to 1. Their results are in Q0.
    let multiplier = Multiplier::new(f64::from(x.scale()?) * f64::from(beta) / (10.0 / 65535.0));
    let scaled = lowered(x.val)?.requantize(0, multiplier, I16, 32767)?;
    let powers = tables::interpolated(scaled, |half| (half as f64 * 10.0 / 1024.0 - 10.0).exp() * 32768.0)?;
    let sums = powers.reduce_last(Combiner::Sum)?;
    let zeros = sums.max(1)?.clz()?;
    let rest = sums.shl(zeros.sub(1)?)?.shr_rounding(14)?.sub(3 << 15)?.saturate(I16)?;
    let inverse = tables::interpolated(rest, |half| 32768.0 / (1.0 + half as f64 / 1024.0))?;
    powers.mul(inverse)?.shr_rounding(zeros.sub_from(31)?)?.clamp(0, 32767)?.cast(I16)
}

pub fn log_softmax<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let x = node.arg(0)?;
    if x.is_float() {
        let lowered = lowered(x.val)?;
        return lowered.sub(lowered.exp()?.reduce_last(Combiner::Sum)?.log()?);
    }
    // From Q5 to sixteenths. The floor keeps the difference within i32, far below the least result.
    let (logs, scaled) = (byte_powers(x, 1.0)?.1.fixed_log()?, by_distance(x, 1.0, |(scaled, _)| scaled)?);
    scaled.max(-20 << 26)?.sub(logs)?.divide_by_power(22)?.add(127)?.saturate(I8)
}

pub fn l2<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let x = node.arg(0)?;
    if x.is_float() {
        let unit = x.mul(x.mul(x.val)?.reduce_last(Combiner::Sum)?.rsqrt()?.min(1e6)?)?;
        return fused(unit, node.options::<schema::L2NormOptions>()?.fused_activation_function()?, node.out()?);
    }
    ensure!(x.element() == I8, unsupported!("it takes no tensor of {}", x.declared.type_name()));
    let centered = x.centered()?;
    let (fraction, exponent) = centered.mul(centered)?.reduce_last(Combiner::Sum)?.fixed_rsqrt()?;
    // The result is in 128ths. The two kernels round at different points.
    match x.declared.is_unsigned() {
        true => centered.mul(128)?.times_computed(fraction, exponent)?.saturate(I8),
        false => centered.times_computed(fraction, exponent.add(7)?)?.saturate(I8),
    }
}

pub fn local_response<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (options, x): (schema::LocalResponseNormalizationOptions, _) = (node.options()?, node.val(0)?);
    let channels = x.shape()[x.axis(-1)?].max(1);
    let radius = size(options.radius()?, "the radius")?.min(channels - 1);
    let squares = x.mul(x)?.reshape(&[1, x.len() / channels, channels, 1])?.pad_axis(2, [radius; 2], 0)?;
    let taps = 2 * radius as i64 + 1;
    let window = Attributes::new()
        .with(AttrName::Kernel, vec![1, taps])
        .with(AttrName::Stride, vec![1i64; 2])
        .with(AttrName::Pad, vec![0i64; 4]);
    let energy =
        mean_of_windows(squares, window, 0)?.reshape(&x.shape())?.mul(f64::from(options.alpha()?) * taps as f64)?;
    x.mul(energy.add(f64::from(options.bias()?))?.pow(-f64::from(options.beta()?))?)
}
