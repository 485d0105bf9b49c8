//! Fixed-point functions of one number, for making tables. They round as gemmlowp does, which LiteRT computes them with.

/// Arithmetic on integers of `BITS` bits, held in i64.
pub struct Fixed<const BITS: i64>;

/// Ties go away from 0.
pub fn divide_by_power(x: i64, power: i64) -> i64 {
    let power = power.clamp(0, 62);
    x.signum() * ((x.abs() + (1 << power >> 1)) >> power)
}

impl<const BITS: i64> Fixed<BITS> {
    /// In Q0, the nearest to 1.
    pub const ONE: i64 = (1 << (BITS - 1)) - 1;

    pub fn saturate(x: i64) -> i64 {
        x.clamp(-Self::ONE - 1, Self::ONE)
    }

    /// The integer bits of the two add up.
    pub fn product(a: i64, b: i64) -> i64 {
        Self::saturate((a * b + (1 << (BITS - 2))) >> (BITS - 1))
    }

    /// From its value in 32 bits.
    fn constant(wide: i64) -> i64 {
        divide_by_power(wide, 32 - BITS)
    }

    /// In Q0, of an `x` in Q`whole` that is not positive.
    pub fn exp(x: i64, whole: i64) -> i64 {
        /// `exp(-2^power)` in Q0, from the power -2 up.
        const FACTORS: [i64; 7] = [1672461947, 1302514674, 790015084, 290630308, 39332535, 720401, 242];
        let quarter = 1 << (BITS - 3 - whole);
        if x == 0 || x < -128 * quarter {
            return if x == 0 { Self::ONE } else { 0 };
        }
        let last_quarter = (x & (quarter - 1)) - quarter;
        let quarters = (last_quarter - x) / quarter;
        let factors = FACTORS.iter().enumerate().filter(|(bit, _)| quarters >> bit & 1 == 1);
        factors.fold(Self::exp_near_zero(last_quarter << whole), |y, (_, &by)| Self::product(y, Self::constant(by)))
    }

    /// Four terms of the series around -1/8.
    fn exp_near_zero(x: i64) -> i64 {
        let (at_center, third) = (Self::constant(1895147668), Self::constant(715827883));
        let t = x + (1 << (BITS - 4));
        let square = Self::product(t, t);
        let upper = divide_by_power(Self::product(square, square), 2) + Self::product(square, t);
        let series = t + divide_by_power(Self::product(upper, third) + square, 1);
        Self::saturate(at_center + Self::product(at_center, series))
    }

    /// `2 / (1 + x)` in Q2, of an `x` in Q0 that is not negative, by Newton's method.
    fn two_over_one_plus(x: i64) -> i64 {
        let half = (x + Self::ONE + 1) / 2;
        let guess = Self::constant(super::lanes::INTERCEPT) + Self::product(half, Self::constant(super::lanes::SLOPE));
        (0..3).fold(guess, |y, _| y + Self::saturate(Self::product(y, (1 << (BITS - 3)) - Self::product(half, y)) << 2))
    }

    /// In Q0, of an `x` in Q`whole`.
    pub fn logistic(x: i64, whole: i64) -> i64 {
        let upper = Self::saturate(Self::two_over_one_plus(Self::exp(-x.abs(), whole)) << 1);
        match x {
            0 => 1 << (BITS - 2),
            1.. => upper,
            _ => Self::ONE - upper,
        }
    }

    /// In Q0, of an `x` in Q`whole`.
    pub fn tanh(x: i64, whole: i64) -> i64 {
        x.signum() * Self::saturate((Self::two_over_one_plus(Self::exp(-x.abs(), whole + 1)) - (1 << (BITS - 3))) << 2)
    }
}
