//! The types of values.

use std::fmt;

use smallvec::SmallVec;

/// The dimensions of a tensor, outermost first.
pub(crate) type Dims = SmallVec<[usize; 4]>;

/// How many values share a scale.
pub const BLOCK: usize = 32;

macro_rules! element_types {
    ($($(#[$doc:meta])* $variant:ident $name:literal $bytes:literal,)*) => {
        /// The type of one element. Integers are signless: an operator says how it reads them.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum ElementType {
            $($(#[$doc])* $variant,)*
        }

        impl ElementType {
            /// The name in MLIR.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            pub(crate) fn from_name(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }

            /// The bytes that one element takes in memory, where no type is packed.
            pub fn bytes(self) -> usize {
                match self {
                    $(Self::$variant => $bytes,)*
                }
            }
        }
    };
}

element_types! {
    /// One byte, 0 or 1.
    Bool "i1" 1,
    /// Sign-extended to a byte.
    I4 "i4" 1,
    I8 "i8" 1,
    I16 "i16" 2,
    I32 "i32" 4,
    /// Sign-extended to eight bytes.
    I48 "i48" 8,
    I64 "i64" 8,
    F16 "f16" 2,
    BF16 "bf16" 2,
    F32 "f32" 4,
    F64 "f64" 8,
    F8E4M3 "f8E4M3FN" 1,
    F8E5M2 "f8E5M2" 1,
    /// A power of two, which scales a block.
    F8E8M0 "f8E8M0FNU" 1,
    /// This and the next two are zero-extended to a byte.
    F6E2M3 "f6E2M3FN" 1,
    F6E3M2 "f6E3M2FN" 1,
    F4E2M1 "f4E2M1FN" 1,
    /// A signed byte that counts 64ths.
    MxInt8 "!tosa.mxint8" 1,
    /// A block-scaled type: each [`BLOCK`] values along the last axis share a scale. Its bytes are those of a value.
    ScaledF8E4M3 "!tosa.block_scaled<BLOCK_SHAPE_32:f8E8M0FNU:f8E4M3FN>" 1,
    ScaledF8E5M2 "!tosa.block_scaled<BLOCK_SHAPE_32:f8E8M0FNU:f8E5M2>" 1,
    ScaledF6E2M3 "!tosa.block_scaled<BLOCK_SHAPE_32:f8E8M0FNU:f6E2M3FN>" 1,
    ScaledF6E3M2 "!tosa.block_scaled<BLOCK_SHAPE_32:f8E8M0FNU:f6E3M2FN>" 1,
    ScaledF4E2M1 "!tosa.block_scaled<BLOCK_SHAPE_32:f8E8M0FNU:f4E2M1FN>" 1,
    ScaledInt8 "!tosa.block_scaled<BLOCK_SHAPE_32:f8E8M0FNU:!tosa.mxint8>" 1,
    /// An entry of a shape value, held as an `i64`. A shape of `n` entries has the dimensions `[n]`.
    Shape "index" 8,
}

/// Each block-scaled type, and the type of its values.
const SCALED: [(ElementType, ElementType); 6] = {
    use ElementType::*;
    [
        (ScaledF8E4M3, F8E4M3),
        (ScaledF8E5M2, F8E5M2),
        (ScaledF6E2M3, F6E2M3),
        (ScaledF6E3M2, F6E3M2),
        (ScaledF4E2M1, F4E2M1),
        (ScaledInt8, MxInt8),
    ]
};

impl ElementType {
    /// Whether its numbers have fractions, as those of `MxInt8` do too.
    pub fn is_float(self) -> bool {
        use ElementType::*;
        !matches!(self, Bool | I4 | I8 | I16 | I32 | I48 | I64 | Shape)
    }

    pub fn is_scaled(self) -> bool {
        self != self.values()
    }

    /// The type of the values of a block-scaled type. Any other type is its own.
    pub fn values(self) -> Self {
        SCALED.iter().find(|pair| pair.0 == self).map_or(self, |pair| pair.1)
    }

    /// The block-scaled type that has such values, if there is one.
    pub fn scaled(self) -> Option<Self> {
        SCALED.iter().find(|pair| pair.1 == self).map(|pair| pair.0)
    }

    /// The bits that carry the value.
    pub fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::I4 | Self::F4E2M1 | Self::ScaledF4E2M1 => 4,
            Self::F6E2M3 | Self::F6E3M2 | Self::ScaledF6E2M3 | Self::ScaledF6E3M2 => 6,
            Self::I48 => 48,
            _ => self.bytes() as u32 * 8,
        }
    }

    /// Whether the bits of its byte that it does not use are zero.
    fn is_zero_extended(self) -> bool {
        self.bits() < 8 && self != Self::I4
    }

    /// The least and the greatest integer that an element is held as.
    pub fn int_range(self) -> (i64, i64) {
        let unused = 64 - self.bits();
        if self.is_zero_extended() { (0, self.wrap(-1)) } else { (i64::MIN >> unused, i64::MAX >> unused) }
    }

    /// The low bits of `value` that this type holds, extended as it is in memory.
    pub fn wrap(self, value: i64) -> i64 {
        let unused = 64 - self.bits();
        if self.is_zero_extended() { self.zero_extend(value) as i64 } else { value << unused >> unused }
    }

    /// The low bits of `value` that this integer type holds, zero-extended.
    pub fn zero_extend(self, value: i64) -> u64 {
        value as u64 & (u64::MAX >> (64 - self.bits()))
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// How the source spells an integer type, beyond its width. A canonical graph is all signless.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Encoding {
    /// `i8` or `si8`, and every type that is not an integer.
    #[default]
    Signless,
    /// `ui8`.
    Unsigned,
    /// `!quant.uniform<...>`, whose storage type is the element type. Operators do not read its scale or zero point.
    Quantized { unsigned: bool },
}

/// The type of a value: a tensor, or a shape if the element is [`ElementType::Shape`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    element: ElementType,
    dims: Option<Dims>,
    encoding: Encoding,
}

impl Type {
    /// Stands for a dimension that is not known until run time.
    pub const DYNAMIC: usize = usize::MAX;

    pub fn new(element: ElementType, shape: &[usize]) -> Self {
        Self { element, dims: Some(Dims::from_slice(shape)), encoding: Encoding::Signless }
    }

    pub fn unranked(element: ElementType) -> Self {
        Self { element, dims: None, encoding: Encoding::Signless }
    }

    #[must_use]
    pub fn with_encoding(self, encoding: Encoding) -> Self {
        Self { encoding, ..self }
    }

    pub fn encoding(&self) -> Encoding {
        self.encoding
    }

    /// Whether the source has `ui8` or the like here, or a quantized type stored as one.
    pub fn is_unsigned(&self) -> bool {
        matches!(self.encoding, Encoding::Unsigned | Encoding::Quantized { unsigned: true })
    }

    pub fn rank(&self) -> Option<usize> {
        self.dims.as_ref().map(Dims::len)
    }

    pub fn element(&self) -> ElementType {
        self.element
    }

    /// The dimensions; none for an unranked type.
    pub fn shape(&self) -> &[usize] {
        self.dims.as_deref().unwrap_or_default()
    }

    /// The type of the scales of such a tensor, if it is block-scaled.
    pub fn scales(&self) -> Self {
        let mut dims = self.dims.clone();
        dims.iter_mut()
            .flat_map(|dims| dims.last_mut())
            .filter(|size| **size != Self::DYNAMIC)
            .for_each(|size| *size /= BLOCK);
        Self { element: ElementType::F8E8M0, dims, encoding: Encoding::Signless }
    }

    /// The same shape with other elements.
    #[must_use]
    pub fn with_element(&self, element: ElementType) -> Self {
        Self { element, ..self.clone() }
    }

    /// The number of elements if every dimension that is not known is 1, or `usize::MAX` if that overflows.
    pub(crate) fn least_count(&self) -> usize {
        self.shape().iter().filter(|&&dim| dim != Self::DYNAMIC).fold(1, |count, &dim| count.saturating_mul(dim))
    }

    /// Whether the rank and every dimension are known.
    pub fn is_static(&self) -> bool {
        self.dims.as_ref().is_some_and(|dims| !dims.contains(&Self::DYNAMIC))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.is_unsigned() { "u" } else { "" };
        match (self.element, self.dims.as_deref()) {
            (ElementType::Shape, Some([entries])) => write!(f, "!tosa.shape<{entries}>"),
            (element, None) => write!(f, "tensor<*x{sign}{element}>"),
            (element, Some(dims)) => {
                f.write_str("tensor<")?;
                for &dim in dims {
                    if dim == Self::DYNAMIC { f.write_str("?x")? } else { write!(f, "{dim}x")? }
                }
                write!(f, "{sign}{element}>")
            }
        }
    }
}

/// The number of elements in `shape`, or `usize::MAX` if that overflows.
pub(crate) fn element_count(shape: &[usize]) -> usize {
    shape.iter().fold(1, |count, &dim| count.saturating_mul(dim))
}
