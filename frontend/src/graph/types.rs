//! The types of values.

use std::fmt;

use smallvec::SmallVec;

/// The dimensions of a tensor, outermost first.
pub(crate) type Dims = SmallVec<[usize; 4]>;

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
    F8E8M0 "f8E8M0FNU" 1,
    F6E2M3 "f6E2M3FN" 1,
    F6E3M2 "f6E3M2FN" 1,
    F4E2M1 "f4E2M1FN" 1,
    MxInt8 "!tosa.mxint8" 1,
    /// An entry of a shape value, held as an `i64`. A shape of `n` entries has the dimensions `[n]`.
    Shape "index" 8,
}

impl ElementType {
    pub fn is_float(self) -> bool {
        use ElementType::*;
        matches!(self, F16 | BF16 | F32 | F64 | F8E4M3 | F8E5M2 | F8E8M0 | F6E2M3 | F6E3M2 | F4E2M1)
    }

    /// The bits that carry the value.
    pub fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::I4 | Self::F4E2M1 => 4,
            Self::F6E2M3 | Self::F6E3M2 => 6,
            Self::I48 => 48,
            _ => self.bytes() as u32 * 8,
        }
    }

    /// The least and the greatest value of an integer type, read as signed; `(0, 1)` for `Bool`.
    pub fn int_range(self) -> (i64, i64) {
        let unused = 64 - self.bits();
        if self == Self::Bool { (0, 1) } else { (i64::MIN >> unused, i64::MAX >> unused) }
    }

    /// The low bits of `value` that this integer type holds, sign-extended.
    pub fn wrap(self, value: i64) -> i64 {
        let unused = 64 - self.bits();
        if self == Self::Bool { value & 1 } else { value << unused >> unused }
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
