//! Conversions between `f64` and the bits of every float type.

use super::tensor_type::ElementType;

/// A binary format of fewer than 32 bits: a sign, an exponent and a mantissa, with subnormals.
#[derive(Clone, Copy)]
pub struct FloatFormat {
    pub exponent_bits: i32,
    pub mantissa_bits: i32,
    pub specials: Specials,
}

/// What a format spends its greatest codes on, which is also what a value too large for it becomes.
#[derive(Clone, Copy, PartialEq)]
pub enum Specials {
    /// The greatest exponent holds the infinities and the NaNs, as in IEEE 754.
    Infinity,
    /// The one greatest code is NaN.
    Nan,
    /// Every code is a number, so conversions saturate.
    None,
}

impl FloatFormat {
    pub fn of(element: ElementType) -> Option<Self> {
        let (exponent_bits, mantissa_bits, specials) = match element {
            ElementType::F16 => (5, 10, Specials::Infinity),
            ElementType::BF16 => (8, 7, Specials::Infinity),
            ElementType::F8E4M3 => (4, 3, Specials::Nan),
            ElementType::F8E5M2 => (5, 2, Specials::Infinity),
            ElementType::F6E2M3 => (2, 3, Specials::None),
            ElementType::F6E3M2 => (3, 2, Specials::None),
            ElementType::F4E2M1 => (2, 1, Specials::None),
            _ => return None,
        };
        Some(Self { exponent_bits, mantissa_bits, specials })
    }

    fn sign_bit(self) -> i64 {
        1 << (self.exponent_bits + self.mantissa_bits)
    }

    /// The exponent of the least normal number.
    fn min_exponent(self) -> i64 {
        2 - (1 << (self.exponent_bits - 1))
    }

    /// The code, without its sign, of a value that overflows.
    fn overflow(self) -> i64 {
        self.sign_bit() - if self.specials == Specials::Infinity { 1 << self.mantissa_bits } else { 1 }
    }

    fn decode(self, bits: i64) -> f64 {
        let code = bits & (self.sign_bit() - 1);
        let magnitude = match self.specials {
            Specials::Infinity if code == self.overflow() => f64::INFINITY,
            Specials::Infinity | Specials::Nan if code >= self.overflow() => f64::NAN,
            _ => {
                let binade = ((code >> self.mantissa_bits) - 1).max(0);
                let steps = code - (binade << self.mantissa_bits);
                steps as f64 * power_of_two(self.min_exponent() + binade - i64::from(self.mantissa_bits))
            }
        };
        if bits & self.sign_bit() == 0 { magnitude } else { -magnitude }
    }

    /// Rounds once, to the nearest and ties to even.
    fn encode(self, value: f64) -> i64 {
        let code = if value.is_nan() {
            self.overflow() | 1 << (self.mantissa_bits - 1)
        } else if value.is_infinite() {
            self.overflow()
        } else {
            let exponent = ((value.abs().to_bits() >> 52) as i64 - 1023).max(self.min_exponent());
            let steps = (value.abs() * power_of_two(i64::from(self.mantissa_bits) - exponent)).round_ties_even();
            // A mantissa that rounds up to the next power of two carries into the exponent.
            (((exponent - self.min_exponent()) << self.mantissa_bits) + steps as i64).min(self.overflow())
        };
        if value.is_sign_negative() { code | self.sign_bit() } else { code }
    }
}

/// For an exponent from -1022 to 1023.
fn power_of_two(exponent: i64) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// The value of the low `bits` in a float type, without any scale; none for any other type.
pub fn float_from_bits(element: ElementType, bits: i64) -> Option<f64> {
    match element {
        ElementType::F32 => Some(f32::from_bits(bits as u32).into()),
        ElementType::F64 => Some(f64::from_bits(bits as u64)),
        ElementType::F8E8M0 if bits as u8 == u8::MAX => Some(f64::NAN),
        ElementType::F8E8M0 => Some(power_of_two(i64::from(bits as u8) - 127)),
        ElementType::MxInt8 | ElementType::ScaledInt8 => Some(f64::from(bits as i8) / 64.0),
        _ => FloatFormat::of(element.values()).map(|format| format.decode(bits)),
    }
}

/// The bits of the value nearest to `value` in a float type, ties to even; none for any other type. The FP8 types do not
/// saturate: too large a value becomes NaN in E4M3 and infinite in E5M2. A scale rounds ties up, and has no sign or zero.
pub fn float_to_bits(element: ElementType, value: f64) -> Option<i64> {
    match element {
        ElementType::F32 => Some((value as f32).to_bits().into()),
        ElementType::F64 => Some(value.to_bits() as i64),
        ElementType::F8E8M0 if value.is_nan() => Some(255),
        ElementType::F8E8M0 => Some((((value.abs().to_bits() + (1 << 51)) >> 52) as i64 - 1023 + 127).clamp(0, 255)),
        ElementType::MxInt8 | ElementType::ScaledInt8 => Some(((value * 64.0).round_ties_even() as i8).into()),
        _ => FloatFormat::of(element.values()).map(|format| format.encode(value)),
    }
}

/// Which magnitudes a cast to blocks lets a value have. A block takes the least scale that brings all of its own there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ScaleRule {
    /// Those that round to a number of the type. This is the rule of `cast`.
    Rounded,
    /// Those up to the type's greatest number. This is the rule of `cast_to_block_scaled`, and PyTorch's.
    Unrounded,
}

impl ScaleRule {
    /// The least magnitude that is too large for a value of `element`. What is cast to blocks is exact in f32.
    pub fn too_large(self, element: ElementType) -> f32 {
        let [below, greatest] = FloatFormat::of(element.values()).map_or([126.0 / 64.0, 127.0 / 64.0], |format| {
            let greatest = format.overflow() - i64::from(format.specials != Specials::None);
            [greatest - 1, greatest].map(|bits| format.decode(bits) as f32)
        });
        let tie = greatest + (greatest - below) / 2.0;
        match self {
            Self::Unrounded => greatest.next_up(),
            // Only here is the greatest mantissa even, so that the tie rounds down.
            Self::Rounded if element.values() == ElementType::F8E4M3 => tie.next_up(),
            Self::Rounded => tie,
        }
    }
}
