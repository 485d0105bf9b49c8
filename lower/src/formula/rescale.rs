//! RESCALE, and the division of an average pool.

use std::fmt;

use tosajit_frontend::ElementType;

use super::bits::{range_of, truncate, zero_extend};
use super::fixed_point::Scale;
use crate::expr::{Expr, Exprs, Range};
use crate::ir::Binary;

/// Its operands are the value, the multiplier, the shift and the two zero points.
#[derive(Clone, Copy, Debug)]
pub struct Rescale {
    pub input: ElementType,
    pub output: ElementType,
    pub input_unsigned: bool,
    pub output_unsigned: bool,
    pub scale32: bool,
    pub double_round: bool,
    /// Its user raises all lesser results to this, so they need not be exact.
    pub floor: Option<i64>,
}

impl Rescale {
    pub fn build(&self, e: &mut Exprs, x: &[Expr]) -> Expr {
        let (input_bits, output_bits) = (self.input.bits() as i32, self.output.bits() as i32);
        let saturation =
            if self.output_unsigned { Range::new(0, (1 << output_bits) - 1) } else { range_of(self.output) };
        let [value, input_zp] =
            [x[0], x[3]].map(|x| if self.input_unsigned { zero_extend(e, x, input_bits) } else { x });
        let output_zp = if self.output_unsigned { zero_extend(e, x[4], output_bits) } else { x[4] };
        let scale = Scale {
            multiplier: x[1],
            shift: x[2],
            double_round: self.double_round,
            ignores_negatives: e.range(output_zp).max <= self.floor.unwrap_or(saturation.min),
        };
        // An i48 has no zero point.
        let centred = if input_bits > 32 { value } else { e.binary(Binary::Sub, value, input_zp) };
        let scaled = if self.scale32 { scale.apply_32(e, centred) } else { scale.apply_16(e, centred) };
        let offset = e.binary(Binary::Add, scaled, output_zp);
        let saturated = e.clamp(offset, saturation);
        truncate(e, saturated, output_bits)
    }
}

impl fmt::Display for Rescale {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [from, to] = [self.input_unsigned, self.output_unsigned].map(|unsigned| if unsigned { "u" } else { "" });
        write!(f, "rescale({from}{} to {to}{}", self.input, self.output)?;
        f.write_str(if self.double_round { ", double_round" } else { "" })?;
        self.floor.iter().try_for_each(|floor| write!(f, ", exact from {floor}"))?;
        f.write_str(")")
    }
}

/// The operands are a sum that is `excess` too large, a multiplier, a shift and the result's zero point.
pub fn mean(e: &mut Exprs, excess: i32, range: Range, x: &[Expr]) -> Expr {
    let centred = e.with(Binary::Sub, x[0], excess);
    let scale = Scale { multiplier: x[1], shift: x[2], double_round: false, ignores_negatives: false };
    let mean = scale.apply_32(e, centred);
    let offset = e.binary(Binary::Add, mean, x[3]);
    e.clamp(offset, range)
}
