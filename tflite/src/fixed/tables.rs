//! Functions of 8-bit and 16-bit integers, as lookups.

use std::sync::OnceLock;

use tosajit_frontend::ElementType::{I8, I16, I32};
use tosajit_frontend::{Attributes, OpKind, Tensor};

use super::Multiplier;
use super::scalar::{Fixed, divide_by_power};
use crate::error::Result;
use crate::file::Affine;
use crate::tosa::Val;

/// Any function of bytes. Its results are held to a byte.
pub fn of_bytes<'b>(x: Val<'b>, function: impl Fn(i64) -> i64) -> Result<Val<'b>> {
    look_up(x, x.b.ints(I8, (-128..128).map(|q: i32| function(q.into()).clamp(-128, 127)))?)
}

/// `table` has a byte for each byte, from -128 up.
pub fn look_up<'b>(x: Val<'b>, table: Val<'b>) -> Result<Val<'b>> {
    x.b.op(OpKind::Table, &[x, table], Attributes::new(), I8)
}

/// A real function of quantized numbers. For 16 bits, it is interpolated between 513 points.
pub fn of_reals<'b>(x: Val<'b>, from: Affine, to: Affine, function: impl Fn(f32) -> f32) -> Result<Val<'b>> {
    if x.element() == I8 {
        let real = |q: i64| function(from.scale * (q - from.zero_point) as f32);
        return of_bytes(x, |q| i64::from((real(q) * to.scale.recip()).round() as i32) + to.zero_point);
    }
    let ends = |affine: Affine| [-32768, 32767].map(|q: i64| affine.scale * (q - affine.zero_point) as f32);
    let ([first, last], [least, greatest]) = (ends(from), ends(to));
    let (step, units) = ((last - first) / 512.0, 65536.0 / (greatest - least));
    let at = |halves: usize| match halves {
        1024 => function(last) * units,
        _ => function(first + (halves / 2) as f32 * step + (halves % 2) as f32 * (step / 2.0)) * units,
    };
    interpolated(x, |halves| at(halves).into())?.cast(I16)
}

/// Gives i32. `at` has the function at each half of a step. A point takes half of the error in the middle of its step.
pub fn interpolated<'b>(x: Val<'b>, at: impl Fn(usize) -> f64) -> Result<Val<'b>> {
    let point = |index: usize| {
        let own = at(2 * index).round();
        let error = || ((at(2 * index + 2) + own) / 2.0).round() - at(2 * index + 1).round();
        i64::from((if index < 512 { own - (error() / 2.0).round() } else { own }) as i16)
    };
    let points = Vec::from_iter((0..513).map(point));
    if points.windows(2).all(|pair| i16::try_from(pair[1] - pair[0]).is_ok()) {
        let table = x.b.ints(I16, points.into_iter())?;
        return x.b.op(OpKind::Table, &[x, table], Attributes::new(), I32)?.shr_rounding(7);
    }
    // TOSA's table takes no step this steep. LiteRT's slope wraps there.
    let (wide, slopes) = (x.cast(I32)?, points.windows(2).map(|pair| I16.wrap(pair[1] - pair[0])));
    let index = wide.shr(7)?.add(256)?;
    let rise = x.b.ints(I32, slopes)?.take(0, index, 0)?.mul(wide.and(127)?)?.shr_rounding(7)?;
    x.b.ints(I32, points.into_iter())?.take(0, index, 0)?.add(rise)
}

/// For each distance from the greatest byte of a row: what softmax scales it to in Q5, and the exponential of that in
/// Q0. A distance that Q5 cannot hold has none.
pub fn softmax_terms(scale: f64) -> Vec<(i64, i64)> {
    let multiplier = Multiplier::new((scale * f64::from(1 << 26)).min(i32::MAX.into()));
    let left = multiplier.exponent.clamp(0, 31);
    let term = |distance: i64| {
        let scaled = Fixed::<32>::product(-distance << left, multiplier.fraction);
        let scaled = divide_by_power(scaled, -multiplier.exponent);
        (scaled, Fixed::<32>::exp(scaled, 5))
    };
    (0..=((31 << 26) >> left).min(255)).map(term).collect()
}

pub fn hard_swish<'b>(x: Val<'b>, from: Affine, to: Affine) -> Result<Val<'b>> {
    type Half = Fixed<16>;
    let fine = from.scale / 128.0;
    let (output, gate) = (Multiplier::new(fine / to.scale), Multiplier::new(fine / (3.0 / 32768.0)));
    ensure!(output.exponent <= 0, "the scale of its result is too small");
    of_bytes(x, |q| {
        let value = (q - from.zero_point) << 7;
        let raised = Half::saturate(value << (gate.exponent - 1).clamp(0, 16));
        let opened = match Half::product(raised, gate.narrowed().0) {
            product if gate.exponent > 0 => Half::saturate(product << 1),
            product => divide_by_power(product, -gate.exponent),
        };
        let product = ((opened + 32768) >> 1) * Half::product(value, output.narrowed().0) / 32768;
        divide_by_power(product, -output.exponent) + to.zero_point
    })
}

#[derive(Clone, Copy, PartialEq)]
pub enum Sigmoid {
    Logistic,
    Tanh,
}

/// The operators `LOGISTIC` and `TANH` on 16 bits, which interpolate the logistic function at every 24th.
pub fn sigmoid_operator(x: Val, scale: f32, kind: Sigmoid) -> Result<Val> {
    let (mut factor, mut shift) = (f64::from(scale) * 4096.0 * 3.0, 0);
    let power = scale.log2().round();
    if (scale.log2() - power).abs() < 1e-3 && (power == -12.0 || (power == -11.0 && kind == Sigmoid::Tanh)) {
        factor = f64::from(3.0 * (power + 13.0));
    } else {
        while factor <= 32767.0 / 2.0 && shift <= 30 {
            (factor, shift) = (factor * 2.0, shift + 1);
        }
    }
    let exact = |at: f64| 65536.0 / (1.0 + (-at / 24.0).exp());
    let point = |index: usize| {
        let at = index as f64;
        let error = exact(at + 0.5) - (exact(at) + exact(at + 1.0)) / 2.0;
        if index < 255 { (exact(at) + error / 2.0).round() as i64 } else { 65535 }
    };
    let bits = if kind == Sigmoid::Tanh { 8 } else { 9 };
    let scaled = x.cast(I32)?.mul(factor.min(65535.0) as i64)?.shr_rounding(shift)?;
    let (size, is_negative) = (scaled.abs()?, scaled.lt(0)?);
    let index = size.shr(bits)?.min(255)?;
    let slope = x.b.ints(I32, (0..256).map(|index| point(index + 1) - point(index)))?.take(0, index, 0)?;
    let base = x.b.ints(I32, (0..256).map(|index| point(index) << bits))?.take(0, index, 0)?;
    let upper = base.add(slope.mul(size.and((1 << bits) - 1)?)?)?;
    if kind == Sigmoid::Tanh {
        let centered = upper.sub(1 << 23)?;
        return centered.unless(is_negative, centered.sub_from(-1)?)?.shr_rounding(8)?.cast(I16);
    }
    let upper = upper.min(0x7FFF << 10)?;
    upper.unless(is_negative, upper.sub_from((1 << 25) - 1)?)?.shr_rounding(10)?.cast(I16)
}

/// The gates of an integer LSTM: from 16 bits in Q`whole` to 16 bits in Q0, both as i32. The logistic takes Q3.
///
/// One lookup is far less work than gemmlowp's hundred operators. A table is made once, for all models.
pub fn sigmoid_gate(x: Val, whole: i64, kind: Sigmoid) -> Result<Val> {
    static TABLES: [OnceLock<Tensor>; 8] = [const { OnceLock::new() }; 8];
    ensure!((0..7).contains(&whole), unsupported!("its cell state has {whole} integer bits"));
    let (index, function): (i64, fn(i64, i64) -> i64) = match kind {
        Sigmoid::Logistic => (7, |x, _| Fixed::<16>::logistic(x, 3)),
        Sigmoid::Tanh => (whole, Fixed::<16>::tanh),
    };
    let make = || Tensor::from_ints(I16, &[1 << 16], (-32768..32768).map(|x| function(x, whole)));
    x.b.constant(TABLES[index as usize].get_or_init(make).clone()).take(0, x.add(32768)?, 0)?.cast(I32)
}
