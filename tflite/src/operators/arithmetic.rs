//! Elementwise arithmetic on two tensors.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI, SQRT_2};
use std::iter::zip;

use tosajit_frontend::ElementType::{I8, I16, I32};
use tosajit_frontend::OpKind;

use super::activation::fused;
use super::conversion::rescaled_for;
use crate::error::Result;
use crate::file::schema;
use crate::fixed::Multiplier;
use crate::legalize::{Arg, Node, Slot};
use crate::tosa::{Combiner, Val};

/// Of numbers that are not quantized. Unsigned ones wrap around as signed ones do.
pub fn plain<'a>(node: &Node<'a>, kind: OpKind) -> Result<Val<'a>> {
    node.out()?.flip(node.arg(0)?.bits()?.binary(kind, node.arg(1)?.bits()?)?)
}

pub fn add<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let options: schema::AddOptions = node.options()?;
    fused(sum(node, OpKind::Add, options.pot_scale_int16()?)?, options.fused_activation_function()?, node.out()?)
}

pub fn sub<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let options: schema::SubOptions = node.options()?;
    fused(sum(node, OpKind::Sub, options.pot_scale_int16()?)?, options.fused_activation_function()?, node.out()?)
}

fn sum<'a>(node: &Node<'a>, kind: OpKind, may_shift: bool) -> Result<Val<'a>> {
    let (a, b, out) = (node.arg(0)?, node.arg(1)?, node.out()?);
    if !a.is_quantized()? {
        return plain(node, kind);
    }
    let to = out.affine()?;
    let power = |scale: f32| Some(scale.log2().round()).filter(|power| (scale.log2() - power).abs() < 1e-3);
    if let (true, I16, [Some(first), Some(second), Some(result)]) =
        (may_shift, a.element(), [a.scale()?, b.scale()?, to.scale].map(power))
        && first.max(second) == result
    {
        let lowered = |x: Arg<'a>, power: f32| x.cast(I32)?.divide_by_power((result - power) as i64);
        return lowered(a, first)?.binary(kind, lowered(b, second)?)?.saturate(I16);
    }
    let (bits, scale) = (if a.element() == I16 { 15 } else { 20 }, common_scale(a, b)?);
    let multiplier = Multiplier::new(scale / f64::from(to.scale)).shifted(-bits);
    let total = in_scale(a, scale, bits)?.binary(kind, in_scale(b, scale, bits)?)?;
    total.requantize(0, multiplier, out.element()?, to.zero_point)
}

fn common_scale(a: Arg, b: Arg) -> Result<f64> {
    Ok(2.0 * f64::from(a.scale()?.max(b.scale()?)))
}

/// As i32 of this `scale`, with `bits` of fraction.
pub fn in_scale(x: Arg, scale: f64, bits: i64) -> Result<Val> {
    // TOSA's rescale needs more room above a result than 16 bits leave.
    let raised = |bits| match x.element() {
        I8 => x.requantize(x.zero()?, Multiplier::ONE.shifted(bits), I32, 0),
        _ => x.centered()?.shl(bits),
    };
    match f64::from(x.scale()?) / scale {
        0.5 => raised(bits - 1),
        ratio => raised(bits)?.times(Multiplier::new(ratio)),
    }
}

pub fn add_n<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    ensure!(!node.arg(0)?.is_quantized()?, unsupported!("it takes no quantized tensors"));
    node.vals()?.into_iter().skip(1).try_fold(node.val(0)?, Val::add)
}

pub fn squared_difference<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (a, b) = (node.arg(0)?, node.arg(1)?);
    if !a.is_quantized()? {
        let difference = a.sub(b.val)?;
        return difference.mul(difference);
    }
    ensure!(a.element() == I8, unsupported!("it takes no quantized tensors of 16 bits"));
    let (bits, scale, to) = (7, common_scale(a, b)?, node.out()?.affine()?);
    let difference = in_scale(a, scale, bits)?.sub(in_scale(b, scale, bits)?)?;
    let multiplier = Multiplier::new(scale * scale / f64::from(to.scale)).shifted(-2 * bits);
    difference.mul(difference)?.requantize(0, multiplier, I8, to.zero_point)
}

pub fn mul<'a>(node: &Node<'a>) -> Result<Vec<Slot<'a>>> {
    if let (Slot::Complex([a, b]), Slot::Complex([c, d])) = (node.slot(0)?, node.slot(1)?) {
        return Ok(vec![Slot::Complex([a.mul(c)?.sub(b.mul(d)?)?, a.mul(d)?.add(b.mul(c)?)?])]);
    }
    let (a, b, out) = (node.arg(0)?, node.arg(1)?, node.out()?);
    let product = match a.is_quantized()? {
        true => {
            let multiplier = Multiplier::between([a.scale()?, b.scale()?], out.affine()?.scale);
            a.centered()?.mul(b.centered()?)?.requantize(0, multiplier, out.element()?, out.zero()?)?
        }
        false => plain(node, OpKind::Mul)?,
    };
    Ok(vec![Slot::Real(fused(product, node.options::<schema::MulOptions>()?.fused_activation_function()?, out)?)])
}

pub fn div<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (a, b, out) = (node.arg(0)?, node.arg(1)?, node.out()?);
    let quotient = match a.is_quantized()? {
        true => {
            let multiplier =
                Multiplier::new(f64::from(a.scale()?) / (f64::from(b.scale()?) * f64::from(out.affine()?.scale)));
            let (above, below) = (a.centered()?, b.centered()?);
            let above = above.unless(below.lt(0)?, above.neg()?)?;
            let (inverse, power) = below.abs()?.fixed_reciprocal(31)?;
            // The bits by which it can rise.
            let room = above.xor(above.shr(31)?)?.clz()?.sub(1)?;
            let exponent = power.add(room)?.sub_from(multiplier.exponent)?;
            let scaled = above.shl(room)?.fixed_mul(inverse)?.times_computed(multiplier.fraction, exponent)?;
            scaled.requantize(0, Multiplier::ONE, a.element(), out.zero()?)?
        }
        false if a.is_float() => float_quotient(a.val, b.val)?,
        false => signed(a)?.intdiv(b.val)?,
    };
    fused(quotient, node.options::<schema::DivOptions>()?.fused_activation_function()?, out)
}

fn signed(x: Arg) -> Result<Val> {
    ensure!(!x.declared.is_unsigned() && !x.is_quantized()?, unsupported!("it takes no unsigned or quantized tensors"));
    Ok(x.val)
}

/// TOSA multiplies by a reciprocal, which may miss a whole number. That must not happen to a size.
fn float_quotient<'a>(a: Val<'a>, b: Val<'a>) -> Result<Val<'a>> {
    let product = a.div(b)?;
    let known = |x: Val<'a>| x.broadcast_to(&product.shape()).map(Val::known);
    let operands = if product.known().is_some() { known(a)?.zip(known(b)?) } else { None };
    let Some((above, below)) = operands else { return Ok(product) };
    a.b.floats(a.element(), zip(above.floats(), below.floats()).map(|(a, b)| a / b))?.reshape(&product.shape())
}

/// The quotient, rounded down, and what remains.
pub fn floor_division<'a>(node: &Node<'a>) -> Result<[Val<'a>; 2]> {
    let (a, b) = (signed(node.arg(0)?)?, node.val(1)?);
    let mut quotient = if a.is_float() { a.div(b)?.floor()? } else { a.intdiv(b)? };
    let mut rest = a.sub(quotient.mul(b)?)?;
    if a.is_float() {
        let is_short = rest.abs()?.ge(b.abs()?)?.and(rest.lt(0)?.eq(b.lt(0)?)?)?;
        (quotient, rest) = (quotient.unless(is_short, quotient.add(1)?)?, rest.unless(is_short, rest.sub(b)?)?);
    }
    let is_past = b.lt(0)?.select(rest.gt(0)?, rest.lt(0)?)?;
    Ok([quotient.sub(is_past.cast(I32)?.cast(a.element())?)?, rest.add(is_past.select(b, 0)?)?])
}

pub fn extreme<'a>(node: &Node<'a>, combiner: Combiner) -> Result<Val<'a>> {
    combiner.apply(rescaled_for(node.arg(0)?, node.out()?)?, rescaled_for(node.arg(1)?, node.out()?)?)
}

pub fn pow<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (x, y) = (signed(node.arg(0)?)?, node.val(1)?);
    if !x.is_float() {
        let step = |(power, square): (Val<'a>, Val<'a>), bit: i64| -> Result<_> {
            Ok((power.unless(y.and(1 << bit)?.gt(0)?, power.mul(square)?)?, square.mul(square)?))
        };
        return Ok((0..31).try_fold((node.b.splat(x.element(), &[], 1)?, x), step)?.0);
    }
    match y.known().filter(|known| known.len() == 1 && y.rank() <= x.rank()).map(|known| known.floats()[0]) {
        Some(whole @ (1.0 | 2.0 | 3.0 | 4.0)) => (1..whole as usize).try_fold(x, |power, _| power.mul(x)),
        Some(0.5) => x.sqrt(),
        // TOSA's takes no negative base.
        _ => {
            let (size, half) = (x.abs()?.pow(y)?, y.mul(0.5)?);
            let signed = size.unless(half.gt(half.floor()?)?, size.neg()?)?.unless(y.gt(y.floor()?)?, f64::NAN)?;
            size.unless(x.lt(0)?, signed)?.unless(y.eq(0)?, 1)
        }
    }
}

pub fn atan2<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (y, x) = (node.val(0)?, node.val(1)?);
    let (near, far) = (y.abs()?.min(x.abs()?)?, y.abs()?.max(x.abs()?)?);
    let slope = near.div(far)?.unless(near.eq(far)?, 1)?.unless(near.eq(0)?, 0)?;
    // Within an eighth of pi from 0, the next term of the series is below the precision of f32.
    let is_steep = slope.gt(SQRT_2 - 1.0)?;
    let t = slope.unless(is_steep, slope.sub(1)?.div(slope.add(1)?)?)?;
    let step = t.mul(t)?.neg()?;
    let series = (0..7).rev().try_fold(step.mul(1.0 / 15.0)?, |sum, term| match term {
        0 => sum.add(1),
        _ => sum.add(1.0 / f64::from(2 * term + 1))?.mul(step),
    })?;
    let angle = series.mul(t)?;
    let angle = angle.unless(is_steep, angle.add(FRAC_PI_4)?)?;
    let angle = angle.unless(y.abs()?.gt(x.abs()?)?, angle.sub_from(FRAC_PI_2)?)?;
    let is_negative = |x: Val<'a>| x.lt(0)?.or(x.reciprocal()?.lt(0)?);
    let angle = angle.unless(is_negative(x)?, angle.sub_from(PI)?)?;
    angle.unless(is_negative(y)?, angle.neg()?)
}

/// An amount is held to the bits that there are.
pub fn right_shift<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (x, amount) = (node.arg(0)?, node.arg(1)?);
    let zero = amount.declared.bias();
    let amount = amount.declared.flip(amount.clamp(zero, zero + x.element().bits() as i64 - 1)?)?;
    if x.declared.is_unsigned() { node.out()?.flip(x.bits()?.shr_logical(amount)?) } else { x.shr(amount) }
}
