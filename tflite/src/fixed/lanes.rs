//! Fixed-point functions of tensors of i32, as operators of the graph. They round as gemmlowp does.

use crate::error::Result;
use crate::tosa::{Operand, Val};

/// The line from which Newton's method starts on a reciprocal: 48/17 and -32/17, in Q2.
pub(super) const INTERCEPT: i64 = 1515870810;
pub(super) const SLOPE: i64 = -1010580540;
/// In Q0.
const ROOT_OF_HALF: i64 = 1518500250;
const GREATEST: i64 = i32::MAX as i64;

impl<'b> Val<'b> {
    /// The integer bits of the two add up.
    pub fn fixed_mul(self, other: impl Operand<'b>) -> Result<Self> {
        self.mul_shifted(other, 31)
    }

    /// Ties go away from 0. The power may be past 31.
    pub fn divide_by_power(self, power: impl Operand<'b>) -> Result<Self> {
        let power = power.beside(self);
        let toward_zero = self.add(self.shr(31)?)?;
        toward_zero.shr(power.sub(1)?.clamp(0, 31)?)?.shr_rounding(1)?.unless(power.le(0)?, self)
    }

    fn saturating_shl(self, amount: i64) -> Result<Self> {
        let limit = GREATEST >> amount;
        self.clamp(-limit - 1, limit)?.shl(amount)?.unless(self.gt(limit)?, GREATEST)
    }

    /// As `times`, for a multiplier that is known only at run time.
    pub fn times_computed(self, fraction: impl Operand<'b>, exponent: Self) -> Result<Self> {
        self.shl(exponent.clamp(0, 31)?)?.fixed_mul(fraction)?.divide_by_power(exponent.neg()?)
    }

    /// `1 / (1 + self)`, in Q0 as `self` is.
    fn one_over_one_plus(self) -> Result<Self> {
        let half = self.shr(1)?.add(1 << 30)?;
        let mut y = half.fixed_mul(SLOPE)?.add(INTERCEPT)?;
        for _ in 0..3 {
            y = y.add(y.fixed_mul(half.fixed_mul(y)?.sub_from(1 << 29)?)?.shl(2)?)?;
        }
        y.saturating_shl(1)
    }

    /// Of a positive number in Q`whole`: a fraction in Q0, and the power of two to divide that by.
    pub fn fixed_reciprocal(self, whole: i64) -> Result<(Self, Self)> {
        let zeros = self.max(1)?.clz()?;
        Ok((self.shl(zeros)?.and(GREATEST)?.one_over_one_plus()?, zeros.sub_from(whole)?))
    }

    /// Of an integer: the fraction and the exponent of a multiplier. That of 0 is 1.
    pub fn fixed_rsqrt(self) -> Result<(Self, Self)> {
        // Pairs of bits bring it between 2^27 and 2^29.
        let pairs = self.max(1)?.clz()?.sub(1)?.shr(1)?.sub(1)?;
        let normal = self.shl(pairs.max(0)?.shl(1)?)?.unless(pairs.lt(0)?, self.shr(2)?)?;
        let half = normal.shr(1)?.shr_rounding(1)?;
        let mut y = (1 << 28).beside(self);
        for _ in 0..5 {
            let cube = y.fixed_mul(y)?.fixed_mul(y)?.saturating_shl(6)?;
            y = y.fixed_mul(3 << 27)?.sub(half.fixed_mul(cube)?)?.saturating_shl(3)?;
        }
        let (exponent, is_small) = (pairs.sub(11)?, self.le(1)?);
        let fraction = y.fixed_mul(ROOT_OF_HALF)?.shl(exponent.max(0)?.unless(is_small, 0)?)?;
        Ok((fraction.unless(is_small, GREATEST)?, exponent.min(0)?))
    }

    /// The natural logarithm in Q5, of a number in Q12 that is at least 1.
    pub fn fixed_log(self) -> Result<Self> {
        const LOG_OF_TWO: i64 = 1488522236;
        const FOURTH_ROOT_OF_HALF: i64 = 1805811301;
        /// A quarter in Q6, which the sum is in.
        const QUARTER: i64 = 1 << 23;
        // Two ways to split it into a power of two and a number near the fourth root of a half.
        let (first, second) = (self.clz()?, self.fixed_mul(ROOT_OF_HALF)?.clz()?.sub(1)?);
        let scaled = self.shl(first.sub(1)?.max(0)?)?.fixed_mul(ROOT_OF_HALF)?.saturating_shl(1)?;
        let rest = scaled.min(self.shl(second)?.unless(second.ge(first)?, GREATEST)?)?;
        let power = |zeros: Self| zeros.sub_from(12)?.mul(1 << 25);
        let power = power(first)?.add(QUARTER)?.max(power(second)?.sub(QUARTER)?)?;

        // A rational function of that number.
        let mean = rest.shr(1)?.add((FOURTH_ROOT_OF_HALF + 1) / 2)?;
        let offset = rest.sub(FOURTH_ROOT_OF_HALF)?.mul(2)?;
        let square = offset.fixed_mul(offset)?;
        let above = offset.fixed_mul(rest)?.add(offset.fixed_mul(square)?.fixed_mul(117049297)?)?;
        let factor = offset.add(1057819769)?.add(square.fixed_mul(127690142)?)?;
        let below = mean.fixed_mul(factor)?.add(offset.fixed_mul(638450708)?)?;
        let quotient = above.divide_by_power(6)?.fixed_mul(below.one_over_one_plus()?)?;
        power.fixed_mul(LOG_OF_TWO)?.add(quotient)?.saturating_shl(1)
    }
}
