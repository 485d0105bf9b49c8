//! Exact fixed-point multiplication in 32-bit lanes.
//!
//! The specification's `apply_scale_32` is `(x * m + round) >> s` in 64 bits, where `round` is `2^(s-1)`, and with
//! double rounding and `s > 31` also `2^30` with the sign of `x`. Three forms compute it, cheapest first: the product
//! fits 32 bits; the high half of the product suffices; or a rounding multiply and a rounding shift do, which holds
//! for any operands.

use crate::expr::{Expr, Exprs, Range};
use crate::ir::{Binary, Compare, Elem};

/// One multiplication by `multiplier / 2^shift`.
#[derive(Clone, Copy)]
pub struct Scale {
    pub multiplier: Expr,
    pub shift: Expr,
    pub double_round: bool,
    /// The caller clamps all results that are not positive to one value, so negative inputs may round either way.
    pub ignores_negatives: bool,
}

impl Scale {
    /// `apply_scale_32`. As the specification requires, `x` must fit `shift` signed bits.
    pub fn apply_32(self, e: &mut Exprs, x: Expr) -> Expr {
        let by_high_half = |e: &mut Exprs| (!e.arithmetic.doubling_multiply).then(|| self.by_high_half(e, x)).flatten();
        self.by_low_half(e, x).or_else(|| by_high_half(e)).unwrap_or_else(|| self.by_rounding_multiply(e, x))
    }

    /// `apply_scale_16`, whose only requirement is that the result fit 32 bits.
    pub fn apply_16(self, e: &mut Exprs, x: Expr) -> Expr {
        let Some(x) = e.unwidened(x) else {
            let shift = e.clamp(self.shift, Range::new(2, 62));
            let [multiplier, shift] = [self.multiplier, shift].map(|operand| e.resized(operand, Elem::I64));
            let product = e.binary(Binary::Mul, x, multiplier);
            let scaled = shift_right_rounding(e, product, shift);
            return e.resized(scaled, Elem::I32);
        };
        self.by_low_half(e, x).unwrap_or_else(|| multiply(e, x, self.multiplier, self.shift))
    }

    /// Whether the sign of `x` changes the rounding term.
    fn two_sided(self, e: &Exprs, x: Expr) -> bool {
        self.double_round && !self.ignores_negatives && e.range(x).min < 0 && e.range(self.shift).max > 31
    }

    /// The rounding term for an `x` that is not negative.
    fn round(self, shift: i32) -> i64 {
        (1 << (shift - 1)) + if self.double_round && shift > 31 { 1 << 30 } else { 0 }
    }

    /// The multiplier and the shift of each channel, if they are known and valid.
    fn channels(self, e: &Exprs) -> Option<impl Iterator<Item = [i32; 2]> + Clone> {
        let valid = e.range(self.multiplier).min >= 0 && Range::new(2, 62).contains(e.range(self.shift));
        e.positions([self.multiplier, self.shift]).filter(|_| valid)
    }

    fn per_channel(self, e: &mut Exprs, value: impl Fn(i32, i32) -> i64) -> Expr {
        e.fold([self.multiplier, self.shift], |[m, s]| value(m, s) as i32).expect("`channels` has accepted them")
    }

    /// Divides the multiplier, the rounding term and `2^shift` by their common power of two.
    fn by_low_half(self, e: &mut Exprs, x: Expr) -> Option<Expr> {
        let common = |m: i32, s: i32| (m.trailing_zeros() as i32).min(s).min(30);
        let magnitude = e.range(x).magnitude();
        let fits = |[m, s]: [i32; 2]| {
            s - common(m, s) < 32 && (magnitude * i64::from(m) + self.round(s)) >> common(m, s) <= i32::MAX.into()
        };
        let whole = self.channels(e)?.all(|[m, s]| common(m, s) == s);
        if !whole && !self.channels(e)?.all(fits) {
            return None;
        }
        let factor = self.per_channel(e, |m, s| i64::from(m >> common(m, s)));
        let product = e.binary(Binary::Mul, x, factor);
        let product = self.lower_negatives(e, x, product, |m, s| 1 << (31 - common(m, s)));
        let round = self.per_channel(e, |m, s| self.round(s) >> common(m, s));
        let rounded = e.binary(Binary::Add, product, round);
        let amount = self.per_channel(e, |m, s| (s - common(m, s)).into());
        Some(shift_right(e, rounded, amount, e.range(rounded).magnitude()))
    }

    /// `(mul_high((x << left) + nudge, m) + round) >> (s + left - 32)`.
    ///
    /// Only the part of the rounding term above bit 31 can be added to the high half. A left shift lifts the rest up
    /// there, but costs an instruction, so double rounding's `±2^30` comes from a nudge, which merges with the bias:
    /// for `m = odd * 2^t`, the product of `m` and `±2^(30-t)` is `±2^30` modulo `2^32`, and the excess is known.
    fn by_high_half(self, e: &mut Exprs, x: Expr) -> Option<Expr> {
        let two_sided = self.two_sided(e, x);
        let left = |s: i32| match self.double_round && s > 31 {
            true => 2 * i32::from(two_sided),
            false => (33 - s).max(0),
        };
        let round = |s: i32| i128::from(self.round(s)) << left(s);
        let nudge = |m: i32, s: i32| {
            let step = if m == 0 { 0 } else { 1i64 << (30 - m.trailing_zeros()) };
            [0, step, -step].into_iter().find(|nudge| (nudge * i64::from(m)) as i32 == round(s) as i32).unwrap_or(0)
        };
        let high_round = |m: i32, s: i32| ((round(s) - i128::from(nudge(m, s) * i64::from(m))) >> 32) as i64;

        let magnitude = e.range(x).magnitude();
        let fits = |[m, s]: [i32; 2]| (magnitude << left(s)) + nudge(m, s).abs() <= i32::MAX.into() && s + left(s) < 63;
        if !self.channels(e)?.all(fits) {
            return None;
        }
        let bound = |[m, s]: [i32; 2]| ((i128::from(magnitude << left(s)) * i128::from(m) + round(s)) >> 32) as i64 + 2;
        let bound = self.channels(e)?.map(bound).max()?;

        let amount = self.per_channel(e, |_, s| left(s).into());
        let lifted = shift_left(e, x, amount);
        let nudge = self.per_channel(e, nudge);
        let nudged = e.binary(Binary::Add, lifted, nudge);
        let high = e.binary(Binary::MulHigh, nudged, self.multiplier);
        // Lifted by two bits, the `2^31` between the two rounding terms is 2 in the high half.
        let high = self.lower_negatives(e, x, high, |_, _| 2);
        let round = self.per_channel(e, high_round);
        let rounded = e.binary(Binary::Add, high, round);
        let amount = self.per_channel(e, |_, s| (s + left(s) - 32).into());
        Some(shift_right(e, rounded, amount, bound))
    }

    /// `product`, less `gap` where double rounding has a smaller term for a negative `x`.
    fn lower_negatives(self, e: &mut Exprs, x: Expr, product: Expr, gap: impl Fn(i32, i32) -> i64) -> Expr {
        if !self.two_sided(e, x) {
            return product;
        }
        let sign = e.with(Binary::Shr, x, 31);
        let gap = self.per_channel(e, |m, s| if s > 31 { -gap(m, s) } else { 0 });
        let correction = e.binary(Binary::And, sign, gap);
        e.binary(Binary::Add, product, correction)
    }

    /// `shr_round(mul_q31(x << left, m) + correction, right)`. The multiply adds `2^30` of its own: the correction
    /// makes that `-2^30` for a negative `x` under double rounding, and takes it back under single rounding.
    fn by_rounding_multiply(self, e: &mut Exprs, x: Expr) -> Expr {
        let (zero, limit) = (e.int(0), e.int(31));
        let multiplier = e.with(Binary::Max, self.multiplier, 0);
        let shift = e.clamp(self.shift, Range::new(2, 62));
        // Single rounding needs only a product that is cut off, with at least one bit left to round away.
        let truncating = e.arithmetic.doubling_multiply && e.arithmetic.lane_shifts;
        if !self.double_round && (truncating && e.range(shift).max > 31 || e.range(shift).min > 32) {
            let (op, dropped) = if truncating { (Binary::MulQ31Floor, 31) } else { (Binary::MulHigh, 32) };
            let lifted_shift = e.with(Binary::Max, shift, dropped + 1);
            let (left, right) =
                (e.binary(Binary::Sub, lifted_shift, shift), e.with(Binary::Sub, lifted_shift, dropped));
            let lifted = shift_left(e, x, left);
            let product = e.binary(op, lifted, multiplier);
            return shift_right_rounding(e, product, right);
        }
        let [left, right] = [[limit, shift], [shift, limit]].map(|[a, b]| {
            let difference = e.binary(Binary::Sub, a, b);
            e.with(Binary::Max, difference, 0)
        });
        let lifted = shift_left(e, x, left);
        let product = e.binary(Binary::MulQ31, lifted, multiplier);
        let correction = if self.two_sided(e, x) {
            e.with(Binary::Shr, x, 31)
        } else if self.double_round {
            zero
        } else {
            let low = e.binary(Binary::Mul, x, multiplier);
            let carry = e.with(Binary::Shl, low, 1);
            e.with(Binary::Shr, carry, 31)
        };
        let choices = [e.int(-1), zero];
        let applies = e.select(Compare::Greater, [shift, limit], choices);
        let correction = e.binary(Binary::And, correction, applies);
        let corrected = e.binary(Binary::Add, product, correction);
        shift_right_rounding(e, corrected, right)
    }
}

/// `(a * b + 2^(shift-1)) >> shift` in 64 bits, or the plain product for a shift of 0. The result wraps to 32 bits.
pub fn multiply(e: &mut Exprs, a: Expr, b: Expr, shift: Expr) -> Expr {
    let shift = e.clamp(shift, Range::new(0, 63));
    let low = e.binary(Binary::Mul, a, b);
    if e.never_wraps(Binary::Mul, a, b) && e.range(shift).max < 32 {
        return shift_right_rounding(e, low, shift);
    }
    let high = e.binary(Binary::MulHigh, a, b);
    let (zero, word) = (e.int(0), e.int(32));
    let [over, up, down] = [[shift, word], [word, shift], [shift, e.int(1)]].map(|[a, b]| {
        let difference = e.binary(Binary::Sub, a, b);
        e.clamp(difference, Range::new(0, 31))
    });
    let from_high = shift_right_rounding(e, high, over);
    // The low word contributes its bits from `shift` on, and the one before them rounds.
    let (upper, lower) = (shift_left(e, high, up), e.binary(Binary::ShrLogical, low, down));
    let (kept, round) = (e.with(Binary::ShrLogical, lower, 1), e.with(Binary::And, lower, 1));
    let joined = e.binary(Binary::Add, upper, kept);
    let from_both = e.binary(Binary::Add, joined, round);
    let shifted = e.select(Compare::Greater, [shift, word], [from_high, from_both]);
    e.select(Compare::Greater, [shift, zero], [shifted, low])
}

/// Whether `amount` is a parameter that the target is better off multiplying with.
fn avoids_shift(e: &Exprs, amount: Expr) -> bool {
    !e.arithmetic.lane_shifts && e.values(amount).is_some_and(|amounts| amounts.len() > 1)
}

fn power_of_two(e: &mut Exprs, amount: Expr, exponent: impl Fn(i32) -> i32) -> Expr {
    e.fold([amount], |[amount]| 1 << exponent(amount)).expect("`avoids_shift` has accepted it")
}

pub fn shift_left(e: &mut Exprs, x: Expr, amount: Expr) -> Expr {
    if !avoids_shift(e, amount) {
        return e.binary(Binary::Shl, x, amount);
    }
    let factor = power_of_two(e, amount, |amount| amount);
    e.binary(Binary::Mul, x, factor)
}

/// `x >> amount`, where `|x| <= magnitude`.
fn shift_right(e: &mut Exprs, x: Expr, amount: Expr, magnitude: i64) -> Expr {
    let Range { min, max } = e.range(amount);
    if avoids_shift(e, amount) && magnitude << (max - min) <= i32::MAX.into() {
        let factor = power_of_two(e, amount, |amount| max as i32 - amount);
        let aligned = e.binary(Binary::Mul, x, factor);
        e.with(Binary::Shr, aligned, max as i32)
    } else if avoids_shift(e, amount) && min >= 2 {
        let factor = power_of_two(e, amount, |amount| 32 - amount);
        e.binary(Binary::MulHigh, x, factor)
    } else {
        e.binary(Binary::Shr, x, amount)
    }
}

pub fn shift_right_rounding(e: &mut Exprs, x: Expr, amount: Expr) -> Expr {
    if e.elem(x) == Elem::I64 {
        // The shifted value, plus the last bit that was shifted out.
        let doubled = e.binary(Binary::Add, x, x);
        let [shifted, with_last_bit] = [x, doubled].map(|value| e.binary(Binary::Shr, value, amount));
        let last_bit = e.with(Binary::And, with_last_bit, 1);
        return e.binary(Binary::Add, shifted, last_bit);
    }
    let known = e.values(amount).is_some();
    if known && e.arithmetic.doubling_multiply && !e.arithmetic.lane_shifts {
        // 2^31 is not a multiplier, but 2^31 - 1 leaves numbers below 2^30 as they are.
        if e.range(amount).min > 0 || e.range(amount).max > 0 && e.range(x).magnitude() < 1 << 30 {
            let factor = e.fold([amount], |[amount]| (1u32 << (31 - amount)).min(i32::MAX as u32) as i32);
            return e.binary(Binary::MulQ31, x, factor.expect("the amount is known"));
        }
    } else if e.arithmetic.doubling_multiply && known && e.as_constant(amount).is_none() {
        let negated = e.fold([amount], |[amount]| -amount).expect("the amount is known");
        return e.binary(Binary::ShrRoundByNegated, x, negated);
    } else if !e.arithmetic.doubling_multiply
        && let Some(half) = e.fold([amount], |[amount]| (1u32 << amount >> 1) as i32)
        && e.never_wraps(Binary::Add, x, half)
    {
        let rounded = e.binary(Binary::Add, x, half);
        return shift_right(e, rounded, amount, e.range(rounded).magnitude());
    }
    e.binary(Binary::ShrRound, x, amount)
}
