//! Multiplying integers by a real number.

use tosajit_frontend::ElementType::{self, I8, I16, I32, I48};
use tosajit_frontend::{AttrName, Attributes, OpKind, RoundingMode};

use crate::error::Result;
use crate::tosa::Val;

/// `fraction * 2^(exponent - 31)`. It is not negative.
#[derive(Clone, Copy, PartialEq)]
pub struct Multiplier {
    pub fraction: i64,
    pub exponent: i64,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Rounding {
    /// After the product with the fraction, and again after the shift. Most kernels do that.
    Twice,
    /// Ties go up.
    Once,
}

impl Multiplier {
    pub const ONE: Self = Self { fraction: 1 << 30, exponent: 1 };

    pub fn new(real: impl Into<f64>) -> Self {
        let (fraction, exponent) = libm::frexp(real.into().abs().min(f64::from(u32::MAX)));
        match ((fraction * f64::from(1u32 << 31)).round() as i64, i64::from(exponent)) {
            (_, ..-31) => Self { fraction: 0, exponent: 0 },
            (0x8000_0000, exponent) => Self { fraction: 1 << 30, exponent: exponent + 1 },
            (fraction, exponent) => Self { fraction, exponent },
        }
    }

    /// From the product of some scales to another scale.
    pub fn between<const COUNT: usize>(from: [f32; COUNT], to: f32) -> Self {
        Self::new(from.into_iter().map(f64::from).product::<f64>() / f64::from(to))
    }

    pub fn shifted(self, left: i64) -> Self {
        Self { exponent: self.exponent + left, ..self }
    }

    /// The one that, rounding once, gives `(x * real).round()` wherever that is at most `reach` from 0.
    ///
    /// The nearest is wrong only where an `x` all but hits a half, and then a neighbour is nearly always right.
    pub fn for_exact_product(real: f64, reach: i32) -> Self {
        let (nearest, inverse) = (Self::new(real), real.recip());
        let edges = (0..reach).map(|whole| (f64::from(whole) + 0.5) * inverse);
        let near = |edge: f64| ((edge + 0.5) as i32, edge);
        let doubtful = edges.map(near).filter(|&(x, edge)| (f64::from(x) - edge).abs() < edge * 2e-9);
        let doubtful = Vec::from_iter(doubtful.flat_map(|(x, _)| [x, -x]));
        let is_right = |m: &Self| {
            let product = |x: i32| (i64::from(x) * m.fraction + (1 << (m.shift() - 1))) >> m.shift();
            (1..1 << 31).contains(&m.fraction)
                && doubtful.iter().all(|&x| product(x) == (f64::from(x) * real).round() as i64)
        };
        let candidates = [0, 1, -1].map(|step| Self { fraction: nearest.fraction + step, ..nearest });
        candidates.into_iter().find(is_right).unwrap_or(nearest)
    }

    /// Past TOSA's range, every product is 0 or saturates.
    fn shift(self) -> i64 {
        // A rescale REQUIREs a value of no more bits than its shift, and a dead channel's bias may have all 32.
        if self.fraction == 0 { 32 } else { (31 - self.exponent).clamp(2, 62) }
    }

    /// For a 48-bit sum, the fraction has 16 bits.
    pub fn narrowed(self) -> (i64, i64) {
        (((self.fraction + (1 << 15)) >> 16).min(0x7FFF), (15 - self.exponent).clamp(2, 62))
    }
}

impl<'b> Val<'b> {
    /// `(self - from) * multiplier + to`, held to the range of `element`. Several multipliers run along the last axis.
    pub fn rescale(
        self,
        from: i64,
        (multipliers, rounding): (&[Multiplier], Rounding),
        element: ElementType,
        to: i64,
    ) -> Result<Self> {
        // TOSA has zero points only for bytes.
        if from != 0 && self.element() != I8 {
            return self.cast(I32)?.sub(from)?.rescale(0, (multipliers, rounding), element, to);
        } else if to != 0 && element != I8 {
            return self.rescale(from, (multipliers, rounding), I32, 0)?.add(to)?.saturate(element);
        }
        let (b, is_wide) = (self.b, self.element() == I48);
        let pairs = multipliers.iter().map(|m| if is_wide { m.narrowed() } else { (m.fraction, m.shift()) });
        let fractions = b.ints(if is_wide { I16 } else { I32 }, pairs.clone().map(|pair| pair.0))?;
        let shifts = b.ints(I8, pairs.map(|pair| pair.1))?;
        let twice = rounding == Rounding::Twice && !is_wide && multipliers.iter().any(|m| m.shift() > 31);
        let attributes = Attributes::new()
            .with(AttrName::Scale32, !is_wide)
            .with(AttrName::RoundingMode, if twice { RoundingMode::DoubleRound } else { RoundingMode::SingleRound })
            .with(AttrName::PerChannel, multipliers.len() > 1)
            .with(AttrName::InputUnsigned, false)
            .with(AttrName::OutputUnsigned, false);
        let operands = [self, fractions, shifts, b.single(self.element(), from), b.single(element, to)];
        b.op(OpKind::Rescale, &operands, attributes, element)
    }

    /// The usual [`rescale`](Self::rescale).
    pub fn requantize(self, from: i64, multiplier: Multiplier, element: ElementType, to: i64) -> Result<Self> {
        match multiplier == Multiplier::ONE && (self.element(), from) == (element, to) {
            true => Ok(self),
            false => self.rescale(from, (&[multiplier], Rounding::Twice), element, to),
        }
    }

    /// To i32.
    pub fn times(self, multiplier: Multiplier) -> Result<Self> {
        self.requantize(0, multiplier, I32, 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_multiplier_that_vanishes_takes_any_value() {
        for real in [0.0, 1e-12] {
            let multiplier = Multiplier::new(real);
            assert_eq!((multiplier.fraction, multiplier.shift()), (0, 32));
        }
    }
}
