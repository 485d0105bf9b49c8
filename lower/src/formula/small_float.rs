//! Floats of 16 bits and fewer. They are stored as integers that hold their bits, and computed with as f32.
//! Those of 16 bits have conversions of their own in the loop IR, and the others have them here.
//! The bits of the types of 6 and 4 bits are zero-extended.

use tosajit_frontend::{ElementType, FloatFormat, Specials};

use crate::expr::{Expr, Exprs, Range};
use crate::ir::{Binary, Compare, Elem, Unary};

const F32_INFINITY: i32 = 0x7f80_0000;

#[derive(Clone, Copy)]
pub struct SmallFloat {
    pub exponent_bits: i32,
    pub mantissa_bits: i32,
    specials: Specials,
}

impl SmallFloat {
    pub fn of(element: ElementType) -> Option<SmallFloat> {
        let FloatFormat { exponent_bits, mantissa_bits, specials } = FloatFormat::of(element)?;
        Some(SmallFloat { exponent_bits, mantissa_bits, specials })
    }

    /// The f32 of the same value as `bits`.
    pub fn decode(self, e: &mut Exprs, bits: Expr) -> Expr {
        let magnitude = e.with(Binary::And, bits, self.all_ones());
        let aligned = e.with(Binary::Shl, magnitude, self.dropped());
        let (normal, special) =
            (e.with(Binary::Add, aligned, self.rebias()), e.with(Binary::Or, aligned, F32_INFINITY));
        let units = e.unary(Unary::ToFloat, magnitude);
        let subnormal = e.with_float(Binary::Mul, units, self.least());
        let subnormal = e.bits(subnormal, Elem::I32);
        let (least_normal, overflow) = (e.int(1 << self.mantissa_bits), e.int(self.overflow()));
        let finite = e.select(Compare::Greater, [least_normal, magnitude], [subnormal, normal]);
        let (unsigned, extended) = match self.specials {
            Specials::None => (finite, e.with(Binary::Shl, bits, 31 - self.exponent_bits - self.mantissa_bits)),
            _ => (e.select(Compare::Greater, [overflow, magnitude], [finite, special]), bits),
        };
        let sign = e.with(Binary::And, extended, i32::MIN);
        let signed = e.binary(Binary::Or, unsigned, sign);
        e.bits(signed, Elem::F32)
    }

    /// The bits of the nearest value to the f32 `x`, ties to even.
    pub fn encode(self, e: &mut Exprs, x: Expr) -> Expr {
        let bits = e.bits(x, Elem::I32);
        let magnitude = e.with(Binary::And, bits, i32::MAX);
        let kept = e.with(Binary::Shr, magnitude, self.dropped());
        let odd = e.with(Binary::And, kept, 1);
        let nudged = e.with(Binary::Add, magnitude, (1 << (self.dropped() - 1)) - 1 - self.rebias());
        let nudged = e.binary(Binary::Add, nudged, odd);
        let normal = e.with(Binary::Shr, nudged, self.dropped());
        // A sum whose last place is the least subnormal is rounded by the CPU.
        let (shifter, value) = (self.least() * f64::from(1 << 23), e.bits(magnitude, Elem::F32));
        let sum = e.with_float(Binary::Add, value, shifter);
        let sum = e.bits(sum, Elem::I32);
        let (subnormal, least_normal) =
            (e.with(Binary::Sub, sum, Elem::F32.float_bits(shifter)), e.int(self.rebias() + (1 << 23)));
        let rounded = e.select(Compare::Greater, [least_normal, magnitude], [subnormal, normal]);
        let choices = [e.int(self.all_ones()), e.clamp(rounded, Range::new(0, self.overflow().into()))];
        let infinity = e.int(F32_INFINITY);
        let unsigned = e.select(Compare::Greater, [magnitude, infinity], choices);
        let negative = e.with(Binary::Shr, bits, 31);
        let sign_bits = if self.specials == Specials::None { self.all_ones() + 1 } else { !self.all_ones() };
        let sign = e.with(Binary::And, negative, sign_bits);
        e.binary(Binary::Or, unsigned, sign)
    }

    /// The bits of an f32's mantissa that this type lacks.
    pub fn dropped(self) -> i32 {
        23 - self.mantissa_bits
    }

    fn bias(self) -> i32 {
        (1 << (self.exponent_bits - 1)) - 1
    }

    /// What takes this type's exponent, in an f32's place, to the f32's.
    pub fn rebias(self) -> i32 {
        (127 - self.bias()) << 23
    }

    /// The least subnormal.
    fn least(self) -> f64 {
        2f64.powi(1 - self.bias() - self.mantissa_bits)
    }

    pub fn all_ones(self) -> i32 {
        (1 << (self.exponent_bits + self.mantissa_bits)) - 1
    }

    /// The magnitude of a value that is too large.
    fn overflow(self) -> i32 {
        if self.specials == Specials::Infinity {
            self.all_ones() >> self.mantissa_bits << self.mantissa_bits
        } else {
            self.all_ones()
        }
    }
}
