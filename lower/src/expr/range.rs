//! Interval arithmetic on wrapping 32-bit integers.

use crate::ir::{Binary, Elem};

/// `min..=max`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub min: i64,
    pub max: i64,
}

impl Range {
    pub const ALL: Range = Range::new(i32::MIN as i64, i32::MAX as i64);

    pub const fn new(min: i64, max: i64) -> Range {
        Range { min, max }
    }

    pub fn of(elem: Elem) -> Range {
        match elem {
            Elem::I8 => Range::new(-128, 127),
            Elem::U8 => Range::new(0, 255),
            Elem::I16 => Range::new(-32768, 32767),
            Elem::U16 => Range::new(0, 65535),
            Elem::I32 | Elem::I64 | Elem::F16 | Elem::BF16 | Elem::F32 | Elem::F64 => Range::ALL,
        }
    }

    pub fn around(values: &[i32]) -> Range {
        let (min, max) =
            values.iter().fold((i32::MAX, i32::MIN), |(min, max), &value| (min.min(value), max.max(value)));
        Range::new(min.into(), max.into())
    }

    pub fn contains(self, other: Range) -> bool {
        self.min <= other.min && other.max <= self.max
    }

    pub fn union(self, other: Range) -> Range {
        Range::new(self.min.min(other.min), self.max.max(other.max))
    }

    pub fn magnitude(self) -> i64 {
        self.max.max(-self.min)
    }

    /// The low `size` bytes of each value, once it is within the range.
    pub fn saturated_bytes(self, values: &[i32], size: usize) -> Vec<u8> {
        let values = values.iter().map(|&value| value.clamp(self.min as i32, self.max as i32));
        match size {
            1 => values.map(|value| value as u8).collect(),
            2 => values.map(|value| (value as i16).to_le_bytes()).collect::<Vec<_>>().into_flattened(),
            _ => values.map(i32::to_le_bytes).collect::<Vec<_>>().into_flattened(),
        }
    }

    /// The range after wrapping to 32 bits.
    pub fn wrapped(self) -> Range {
        if Range::ALL.contains(self) { self } else { Range::ALL }
    }

    /// The range of `self op other`, before it wraps.
    pub fn exact(self, op: Binary, other: Range) -> Range {
        let corners = |apply: fn(i64, i64) -> i64| {
            let values = [self.min, self.max].map(|a| [other.min, other.max].map(|b| apply(a, b)));
            let values = values.as_flattened().iter().copied();
            Range::new(values.clone().fold(i64::MAX, i64::min), values.fold(i64::MIN, i64::max))
        };
        let valid_shift = Range::new(0, 31).contains(other);
        match op {
            Binary::Add => corners(|a, b| a + b),
            Binary::Sub => corners(|a, b| a - b),
            Binary::Mul => corners(|a, b| a * b),
            Binary::Min => corners(i64::min),
            Binary::Max => corners(i64::max),
            Binary::MulHigh => corners(|a, b| (a * b) >> 32),
            Binary::MulQ31Floor if other.min >= 0 => corners(|a, b| (a * b) >> 31),
            Binary::MulQ31 if other.min >= 0 => corners(|a, b| (a * b + (1 << 30)) >> 31),
            Binary::Shl if valid_shift => corners(|a, b| a << b),
            Binary::Shr if valid_shift => corners(|a, b| a >> b),
            Binary::ShrRound if valid_shift => corners(|a, b| (a + (1 << b >> 1)) >> b),
            Binary::ShrRoundByNegated => self.exact(Binary::ShrRound, Range::new(-other.max, -other.min)),
            Binary::ShrLogical if valid_shift && self.min >= 0 => corners(|a, b| a >> b),
            Binary::ShrLogical if valid_shift && other.min > 0 => Range::new(0, i64::from(u32::MAX) >> other.min),
            Binary::And if self.min >= 0 || other.min >= 0 => {
                let bound = |range: Range| if range.min >= 0 { range.max } else { i64::MAX };
                Range::new(0, bound(self).min(bound(other)))
            }
            // Bitwise operations cannot disturb sign bits that both operands have.
            Binary::And | Binary::Or | Binary::Xor => {
                let both = self.union(other);
                let top = (both.max.max(!both.min) as u64 + 1).next_power_of_two() as i64;
                Range::new(if both.min >= 0 { 0 } else { -top }, top - 1)
            }
            _ => Range::ALL,
        }
    }
}
