//! From one type or scale to another.

use tosajit_frontend::ElementType::{self, Bool, F32, I8, I32, I64};

use super::weights::{self, Decoding};
use crate::error::Result;
use crate::file::{Affine, Declared, schema};
use crate::fixed::{Multiplier, tables};
use crate::legalize::{Arg, Node, Slot};
use crate::tosa::{Combiner, Val};

/// Ties go away from 0.
fn rounded(x: Val) -> Result<Val> {
    let size = x.abs()?.add(f64::from(0.5f32.next_down()))?.floor()?;
    size.unless(x.lt(0)?, size.neg()?)
}

pub fn quantize<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (x, out) = (node.arg(0)?, node.out()?);
    if !x.is_float() {
        let (from, to) = (x.affine()?, out.affine()?);
        let multiplier = Multiplier::between([from.scale], to.scale);
        return narrowed(x.requantize(from.zero_point, multiplier, out.element()?, to.zero_point)?, out);
    } else if out.element()? == I8 && out.table.quantization()?.scale()?.count() == 1 {
        return narrowed(to_bytes(x.cast(F32)?, out.affine()?)?, out);
    }
    let Decoding { shape, scales, zeros } = weights::decoding(node, out, &x.shape())?;
    let steps = rounded(x.cast(F32)?.reshape(&shape)?.div(scales)?)?;
    narrowed(zeros.map_or(Ok(steps), |zeros| steps.add(zeros))?.cast(out.element()?)?.reshape(&x.shape())?, out)
}

/// Held to the range of a type of fewer than 8 bits.
fn narrowed<'a>(x: Val<'a>, out: Declared) -> Result<Val<'a>> {
    match out.kind {
        schema::tensor_type::INT4 => x.clamp(-8, 7),
        schema::tensor_type::UINT4 => x.clamp(0, 15),
        schema::tensor_type::INT2 => x.clamp(-2, 1),
        _ => Ok(x),
    }
}

/// TOSA cannot divide. A product finds the two bytes between which a number lies, and a table where the upper begins.
fn to_bytes(x: Val, to: Affine) -> Result<Val> {
    let last_of = |q: i32| {
        let steps = (i64::from(q) - to.zero_point) as f32;
        let above = (0..3).fold((steps + 0.5) * to.scale, |x, _| x.next_up());
        let mut downwards = std::iter::successors(Some(above), |x| Some(x.next_down())).take(8);
        downwards.find(|x| (x / to.scale).round() <= steps).filter(|_| q < 127).unwrap_or(f32::INFINITY)
    };
    let lasts = x.b.floats(F32, (-128..128).map(|q| last_of(q).into()))?;
    let lower = x.mul(f64::from(to.scale).recip())?.add(to.zero_point as f64 - 0.5)?.cast(I8)?.cast(I32)?;
    lower.add(x.gt(lasts.take(0, lower.add(128)?, 0)?)?.cast(I32)?)?.cast(I8)
}

pub fn dequantize<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    weights::real(node, node.arg(0)?, node.out()?.element()?)
}

/// In the scale of `out`, for an operator that only moves or chooses elements.
pub fn rescaled_for<'a>(x: Arg<'a>, out: Declared) -> Result<Val<'a>> {
    if !x.is_quantized()? || !out.is_quantized()? || x.affine()? == out.affine()? {
        return Ok(x.val);
    }
    let (from, to, bias) = (x.affine()?, out.affine()?, x.declared.bias());
    let ratio = from.scale * to.scale.recip();
    if x.element() != I8 {
        return x.requantize(from.zero_point, Multiplier::new(ratio), x.element(), to.zero_point);
    }
    let offset = (bias - from.zero_point) as f32 * ratio;
    tables::of_bytes(x.val, |q| i64::from(((q - bias) as f32 * ratio + offset).round() as i32) + to.zero_point)
}

pub fn fake_quant<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let options: schema::FakeQuantOptions = node.options()?;
    let (least, greatest, bits) = (options.min()?, options.max()?, options.num_bits()?);
    ensure!((2..=16).contains(&bits) && least < greatest, "it cannot fit {bits} bits from {least} to {greatest}");
    let (first, last) = (f32::from(u8::from(options.narrow_range()?)), ((1 << bits) - 1) as f32);
    let scale = (greatest - least) / (last - first);
    let zero = (first - least / scale).clamp(first, last).round();
    let [least, greatest] = [first, last].map(|q| f64::from((q - zero) * scale));
    let steps = node.val(0)?.clamp_floats(least, greatest)?.sub(least)?.mul(f64::from(scale.recip()))?;
    rounded(steps)?.mul(f64::from(scale))?.add(least)
}

pub fn cast<'a>(node: &Node<'a>) -> Result<Vec<Slot<'a>>> {
    let out = node.out()?;
    let element = out.element()?;
    let real = match node.slot(0)? {
        Slot::Complex([a, b]) if out.is_complex() => {
            return Ok(vec![Slot::Complex([a.cast(element)?, b.cast(element)?])]);
        }
        Slot::Complex([real, _]) => from_float(real, out)?,
        _ if node.val(0)?.is_float() => from_float(node.val(0)?, out)?,
        _ => from_integer(node.arg(0)?, out)?,
    };
    Ok(vec![match out.is_complex() {
        true => Slot::Complex([real, node.b.splat(element, &real.shape(), 0)?]),
        false => Slot::Real(narrowed(real, out)?),
    }])
}

/// Toward 0.
fn from_float<'a>(x: Val<'a>, out: Declared) -> Result<Val<'a>> {
    let element = out.element()?;
    if element.is_float() || element == Bool {
        return x.cast(if element == Bool { Bool } else { F32 })?.cast(element);
    }
    let x = x.cast(F32)?;
    let whole = x.floor()?.unless(x.lt(0)?, x.ceil()?)?;
    if element != I64 && !(element == I32 && out.is_unsigned()) {
        return whole.add(out.bias())?.cast(element);
    }
    // In three parts of 24 bits, each of which is exact and fits i32.
    let (mut total, mut rest) = (x.b.splat(I64, &[], 0)?, whole.abs()?);
    for power in [48, 24, 0] {
        let part = rest.mul(2f64.powi(-power))?.floor()?;
        rest = rest.sub(part.mul(2f64.powi(power))?)?;
        total = total.or(part.cast(I32)?.cast(I64)?.shl(i64::from(power))?)?;
    }
    out.flip(total.unless(x.lt(0)?, total.neg()?)?.cast(element)?)
}

fn from_integer<'a>(x: Arg<'a>, out: Declared) -> Result<Val<'a>> {
    let (from, to) = (x.element(), out.element()?);
    let wider = if from.bits() < 32 { I32 } else { I64 };
    let value = match x.declared.is_unsigned() {
        true if from != I64 => x.cast(wider)?.sub(x.declared.bias())?,
        _ => x.bits()?,
    };
    match (value.element(), to) {
        (I64, _) if to.is_float() => {
            let part = |shifted: Val<'a>| shifted.cast(I32)?.cast(F32);
            let top = if x.declared.is_unsigned() { value.shr_logical(48)? } else { value.shr(48)? };
            let upper = part(top)?.mul(1 << 24)?.add(part(value.shr(24)?.and(0xFF_FFFF)?)?)?;
            upper.mul(1 << 24)?.add(part(value.and(0xFF_FFFF)?)?)?.cast(to)
        }
        (I64, Bool) => value.eq(0)?.not(),
        (Bool, I64) => out.flip(value.cast(I32)?.cast(I64)?),
        _ if to.is_float() => value.cast(F32)?.cast(to),
        _ => out.flip(value.cast(to)?),
    }
}

/// A narrower type gains a last axis, and a wider one loses it. The low bytes come first.
pub fn bitcast<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (x, out) = (node.arg(0)?, node.out()?);
    let (from, to) = (x.element(), out.element()?);
    let is_integer = |element: ElementType| !element.is_float() && element != Bool;
    ensure!(from == to || (is_integer(from) && is_integer(to)), unsupported!("TOSA cannot see the bits of a float"));
    let (bits, [narrow, wide]) = (x.bits()?, if from.bits() < to.bits() { [from, to] } else { [to, from] });
    let parts = wide.bytes() / narrow.bytes();
    let amounts = node.b.ints(wide, (0..parts).map(|part| (part * 8 * narrow.bytes()) as i64))?;
    out.flip(match parts {
        1 => bits,
        _ if from == wide => bits.expand(x.rank())?.shr(amounts)?.cast(to)?,
        _ => {
            let last = x.axis(-1)?;
            ensure!(x.shape()[last] == parts, "the last axis of its operand must have {parts} elements");
            let placed = bits.cast(to)?.and((1 << narrow.bits()) - 1)?.shl(amounts)?;
            placed.reduce(Combiner::Sum, last)?.reshape(&x.shape()[..last])?
        }
    })
}
