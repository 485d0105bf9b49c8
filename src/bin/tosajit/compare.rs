//! Compares an output with what is expected of it.

use anyhow::{Result, ensure};
use clap::Args;
use tosajit::internal;

use crate::array::{Array, Number};

/// How far a float may be from the expected one by default, as a share of its own magnitude plus a typical one.
const DEFAULT_SHARE: f64 = 1e-4;

/// A magnitude from here up may be a mask, such as -1000 or -1e9 added to a score, and so is never typical.
const LEAST_MASK: f64 = 500.0;

#[derive(Args)]
pub struct Tolerance {
    /// Let a value, integer or float, be within ATOL + RTOL * |expected|, as numpy.isclose does [default: 0 with --rtol]
    #[arg(long, requires = "expected", value_parser = parse_tolerance)]
    atol: Option<f64>,
    /// The relative part of that [default: 0 with --atol]
    #[arg(long, requires = "expected", value_parser = parse_tolerance)]
    rtol: Option<f64>,
}

fn parse_tolerance(text: &str) -> Result<f64> {
    let tolerance: f64 = text.parse()?;
    ensure!(tolerance.is_finite() && tolerance >= 0.0, "it must be finite, and at least 0");
    Ok(tolerance)
}

impl Tolerance {
    /// How two arrays of one type and shape differ, if they do by more than is allowed.
    pub fn difference(&self, output: &Array, expected: &Array) -> Option<String> {
        let is_float = internal::element(expected.info.element_type()).is_float();
        let (atol, rtol) = match (self.atol, self.rtol) {
            (None, None) if !is_float => (0.0, 0.0),
            (None, None) => (DEFAULT_SHARE * typical_magnitude(expected), DEFAULT_SHARE),
            (atol, rtol) => (atol.unwrap_or(0.0), rtol.unwrap_or(0.0)),
        };
        let pairs = output.numbers().zip(expected.numbers()).enumerate();
        let wrong = pairs
            .map(|(position, (got, want))| (error(got, want), position, got, want))
            .filter(|&(error, _, _, want)| error.is_infinite() || error > atol + rtol * want.to_f64().abs());
        let (worst, position, got, want) =
            wrong.clone().reduce(|worst, next| if next.0 > worst.0 { next } else { worst })?;
        let (count, total, at) = (wrong.count(), output.info.element_count(), output.coordinates(position));
        let worst = match want {
            Number::Int(_) => Number::Int(worst as i128),
            Number::Float(_) => Number::Float(worst as f32),
            Number::Double(_) => Number::Double(worst),
        };
        Some(format!(
            "{count} of {total} values differ; the worst, at {at:?}, is {got} and not {want}, an error of {worst}"
        ))
    }
}

/// The size of the terms that a value near zero is likely the sum of, which is what its rounding error goes by.
///
/// It is the median of the distinct magnitudes, so that a mask or a filler counts once however many places it takes.
fn typical_magnitude(array: &Array) -> f64 {
    let magnitudes = array.numbers().map(|number| number.to_f64().abs());
    let mut magnitudes: Vec<f64> = magnitudes.filter(|&magnitude| magnitude > 0.0 && magnitude < LEAST_MASK).collect();
    magnitudes.sort_unstable_by(f64::total_cmp);
    magnitudes.dedup();
    magnitudes.get(magnitudes.len().saturating_sub(1) / 2).copied().unwrap_or(0.0)
}

/// The distance between two values. A NaN or an infinity is infinitely far from all but its like.
fn error(got: Number, want: Number) -> f64 {
    if let (Number::Int(got), Number::Int(want)) = (got, want) {
        return got.abs_diff(want) as f64;
    }
    match (got.to_f64(), want.to_f64()) {
        (got, want) if got == want || (got.is_nan() && want.is_nan()) => 0.0,
        (got, want) if got.is_nan() || want.is_nan() => f64::INFINITY,
        (got, want) => (got - want).abs(),
    }
}
