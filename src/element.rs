//! The types of the elements that a model takes and gives.

use std::fmt;

macro_rules! element_types {
    ($($(#[$doc:meta])* $variant:ident $name:literal $bits:literal,)*) => {
        /// The type of a tensor's elements. Integers are signless, as in TOSA: each operator says how it reads them.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum ElementType {
            $($(#[$doc])* $variant,)*
        }

        impl ElementType {
            pub(crate) fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }

            pub(crate) fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// Those that carry the value.
            #[inline]
            pub(crate) fn bits(self) -> usize {
                match self {
                    $(Self::$variant => $bits,)*
                }
            }

            #[cfg(compiler)]
            pub(crate) fn to_frontend(self) -> tosajit_frontend::ElementType {
                match self {
                    $(Self::$variant => tosajit_frontend::ElementType::$variant,)*
                }
            }
        }
    };
}

element_types! {
    /// A byte that is 0 or 1.
    Bool "i1" 1,
    /// A 4-bit integer, sign-extended to a byte.
    I4 "i4" 4,
    /// An 8-bit integer.
    I8 "i8" 8,
    /// A 16-bit integer.
    I16 "i16" 16,
    /// A 32-bit integer.
    I32 "i32" 32,
    /// A 48-bit integer, sign-extended to 8 bytes.
    I48 "i48" 48,
    /// A 64-bit integer, or an entry of a shape.
    I64 "i64" 64,
    /// An 8-bit float with 4 bits of exponent and no infinity.
    F8E4M3 "f8E4M3FN" 8,
    /// An 8-bit float with 5 bits of exponent.
    F8E5M2 "f8E5M2" 8,
    /// An IEEE 754 half-precision float.
    F16 "f16" 16,
    /// The upper half of an `F32`.
    BF16 "bf16" 16,
    /// An IEEE 754 single-precision float.
    F32 "f32" 32,
    /// An IEEE 754 double-precision float.
    F64 "f64" 64,
    /// The scale of a block of 32 values: a byte that is 127 more than the exponent of a power of two, or 255 for NaN.
    /// This type and those after it follow the draft of TOSA 1.1.
    F8E8M0 "f8E8M0FNU" 8,
    /// A 6-bit float with 2 bits of exponent, zero-extended to a byte.
    F6E2M3 "f6E2M3FN" 6,
    /// A 6-bit float with 3 bits of exponent, zero-extended to a byte.
    F6E3M2 "f6E3M2FN" 6,
    /// A 4-bit float, zero-extended to a byte.
    F4E2M1 "f4E2M1FN" 4,
    /// A signed byte that counts 64ths.
    MxInt8 "!tosa.mxint8" 8,
}

impl ElementType {
    /// The bytes that one element takes in a buffer.
    #[inline]
    pub fn bytes(self) -> usize {
        self.bits().div_ceil(8).next_power_of_two()
    }

    /// The least and the greatest integer that an element is held as. Of the narrow types, only `I4` has a sign.
    pub(crate) fn int_range(self) -> (i64, i64) {
        let unused = 64 - self.bits();
        match self.bits() < 8 && self != Self::I4 {
            true => (0, (1 << self.bits()) - 1),
            false => (i64::MIN >> unused, i64::MAX >> unused),
        }
    }
}

/// The name in MLIR, such as `i8`.
impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
