//! The specification's scalar helpers, with their REQUIREs.

use super::Rule;
use crate::graph::{ElementType, NanMode};

/// `value`, if `element` holds it.
pub(super) fn fit(element: ElementType, value: i128) -> Rule<i64> {
    let (min, max) = element.int_range();
    ensure!((min.into()..=max.into()).contains(&value), format!("the value {value} overflows {element}"));
    Ok(value as i64)
}

/// `apply_add_s`.
pub(super) fn add(element: ElementType, a: i64, b: i64) -> Rule<i64> {
    fit(element, i128::from(a) + i128::from(b))
}

/// `apply_sub_s`.
pub(super) fn sub(element: ElementType, a: i64, b: i64) -> Rule<i64> {
    fit(element, i128::from(a) - i128::from(b))
}

/// `apply_clip_s` to the range of `element`.
pub(super) fn saturate(element: ElementType, value: i64) -> i64 {
    let (min, max) = element.int_range();
    value.clamp(min, max)
}

/// `apply_max_s`.
pub(super) fn max(a: f64, b: f64, nan_mode: NanMode) -> f64 {
    compare_nan(a, b, nan_mode).unwrap_or(if a >= b { a } else { b })
}

/// `apply_min_s`.
pub(super) fn min(a: f64, b: f64, nan_mode: NanMode) -> f64 {
    compare_nan(a, b, nan_mode).unwrap_or(if a < b { a } else { b })
}

fn compare_nan(a: f64, b: f64, nan_mode: NanMode) -> Option<f64> {
    (a.is_nan() || b.is_nan()).then_some(match nan_mode {
        NanMode::Propagate => f64::NAN,
        NanMode::Ignore if a.is_nan() => b,
        NanMode::Ignore => a,
    })
}

/// Where a running maximum starts; its negation is where a minimum does.
pub(super) fn lowest(nan_mode: NanMode) -> f64 {
    if nan_mode == NanMode::Ignore { f64::NAN } else { f64::NEG_INFINITY }
}

/// `apply_scale_32`, for an `i32` value, a multiplier that is not negative and a shift from 2 to 62.
pub(super) fn scale_32(value: i64, multiplier: i64, shift: i64, double_round: bool) -> Rule<i64> {
    let mut round = 1 << (shift - 1);
    ensure!((-round..round).contains(&value), format!("the value {value} is too large for a shift of {shift}"));
    if double_round && shift > 31 {
        round += if value >= 0 { 1 << 30 } else { -(1 << 30) };
    }
    Ok((value * multiplier + round) >> shift)
}

/// `apply_scale_16`, and MUL with a shift: a product shifted right by at least 1, with ties rounded up.
pub(super) fn rounded_product(a: i64, b: i64, shift: i64) -> Rule<i64> {
    fit(ElementType::I32, (i128::from(a) * i128::from(b) + (1 << (shift - 1))) >> shift)
}

/// `reciprocal_scale`: the multiplier and shift that divide by `count`, which is from 1 to `i32::MAX`.
pub(super) fn reciprocal_scale(count: usize) -> (i64, i64) {
    let k = i64::from(count.next_power_of_two().trailing_zeros());
    ((((1 << 30) + 1) << k) / count as i64, 30 + k)
}

/// `apply_pow`.
pub(super) fn power(base: f64, exponent: f64) -> Rule<f64> {
    let defined = base.is_finite() && exponent.is_finite() && (base > 0.0 || (base == 0.0 && exponent > 0.0));
    ensure!(defined, format!("{base} to the power {exponent} is not defined"));
    Ok(libm::pow(base, exponent))
}

/// An integer of up to 64 bits as an `f64` that rounds to any narrower float as the integer itself does.
pub(super) fn round_to_odd(value: i128) -> f64 {
    const DROPPED: i128 = (1 << 11) - 1;
    let inexact = value.abs() >= 1 << 53 && value & DROPPED != 0;
    (if inexact { value & !DROPPED | (DROPPED + 1) } else { value }) as f64
}
