//! The attributes of operators.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use smallvec::SmallVec;

use super::tensor_type::{BLOCK, ElementType};

named_enum! {
    /// The name of an attribute, which also decides what kind of value it takes.
    AttrName {
        AccType "acc_type",
        AllowBroadcast "allow_broadcast",
        Axis "axis",
        BlockSize "block_size",
        Dilation "dilation",
        DomainName "domain_name",
        ImplementationAttrs "implementation_attrs",
        InputUnsigned "input_unsigned",
        Inverse "inverse",
        Kernel "kernel",
        LocalBound "local_bound",
        MaxVal "max_val",
        MinVal "min_val",
        Mode "mode",
        Name "name",
        NanMode "nan_mode",
        OperatorName "operator_name",
        OutPad "out_pad",
        OutputUnsigned "output_unsigned",
        Pad "pad",
        PerChannel "per_channel",
        Perms "perms",
        Round "round",
        RoundingMode "rounding_mode",
        Scale32 "scale32",
        Stride "stride",
    }
}

// The variants of these three are in the order of the flatbuffer schema, which numbers them from 1.
named_enum! {
    /// How RESCALE rounds.
    RoundingMode { SingleRound "SINGLE_ROUND", InexactRound "INEXACT_ROUND", DoubleRound "DOUBLE_ROUND", }
}
named_enum! {
    /// Whether a maximum or minimum with one NaN operand is NaN or the other operand.
    NanMode { Propagate "PROPAGATE", Ignore "IGNORE", }
}
named_enum! {
    /// How RESIZE samples.
    ResizeMode { NearestNeighbor "NEAREST_NEIGHBOR", Bilinear "BILINEAR", }
}

named_enum! {
    /// How many values share a scale. With 1, there are no scales.
    BlockSize { One "BLOCK_SIZE_1", ThirtyTwo "BLOCK_SIZE_32", }
}

impl BlockSize {
    /// Which is also its number in a flatbuffer.
    pub(crate) fn count(self) -> usize {
        if self == Self::One { 1 } else { BLOCK }
    }
}

/// What an attribute holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AttrKind {
    Flag,
    Int,
    Ints,
    /// A value of the result's element type.
    Number,
    Element,
    RoundingMode,
    NanMode,
    ResizeMode,
    BlockSize,
    String,
    Bytes,
}

impl AttrKind {
    /// Completes "the attribute must be".
    pub(crate) fn description(self) -> &'static str {
        match self {
            Self::Flag => "true or false",
            Self::Int => "an integer",
            Self::Ints => "an array of integers",
            Self::Number => "a value of the result's element type",
            Self::Element => "an element type",
            Self::RoundingMode => "SINGLE_ROUND, INEXACT_ROUND or DOUBLE_ROUND",
            Self::NanMode => "PROPAGATE or IGNORE",
            Self::ResizeMode => "NEAREST_NEIGHBOR or BILINEAR",
            Self::BlockSize => "BLOCK_SIZE_1 or BLOCK_SIZE_32",
            Self::String | Self::Bytes => "a string",
        }
    }
}

impl AttrName {
    pub(crate) fn kind(self) -> AttrKind {
        match self {
            Self::AllowBroadcast
            | Self::Inverse
            | Self::InputUnsigned
            | Self::LocalBound
            | Self::OutputUnsigned
            | Self::PerChannel
            | Self::Round
            | Self::Scale32 => AttrKind::Flag,
            Self::Axis => AttrKind::Int,
            Self::Dilation | Self::Kernel | Self::OutPad | Self::Pad | Self::Perms | Self::Stride => AttrKind::Ints,
            Self::MaxVal | Self::MinVal => AttrKind::Number,
            Self::AccType => AttrKind::Element,
            Self::RoundingMode => AttrKind::RoundingMode,
            Self::NanMode => AttrKind::NanMode,
            Self::Mode => AttrKind::ResizeMode,
            Self::BlockSize => AttrKind::BlockSize,
            Self::DomainName | Self::Name | Self::OperatorName => AttrKind::String,
            Self::ImplementationAttrs => AttrKind::Bytes,
        }
    }
}

/// The value of an attribute.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Attr {
    Flag(bool),
    Int(i64),
    Float(FloatBits),
    Ints(SmallVec<[i64; 4]>),
    Element(ElementType),
    RoundingMode(RoundingMode),
    NanMode(NanMode),
    ResizeMode(ResizeMode),
    BlockSize(BlockSize),
    String(Arc<str>),
    Bytes(Arc<[u8]>),
}

/// A float that is compared by its bits, so that 0.0 and -0.0 stay apart.
#[derive(Clone, Copy, Debug)]
pub struct FloatBits(pub f64);

impl PartialEq for FloatBits {
    fn eq(&self, other: &Self) -> bool {
        self.0.to_bits() == other.0.to_bits()
    }
}

impl Eq for FloatBits {}

impl Hash for FloatBits {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.to_bits().hash(state);
    }
}

macro_rules! attr_from {
    ($($type:ty => $make:expr,)*) => {$(
        impl From<$type> for Attr {
            fn from(value: $type) -> Self {
                $make(value)
            }
        }
    )*};
}

attr_from! {
    bool => Attr::Flag,
    i64 => Attr::Int,
    f64 => |value| Attr::Float(FloatBits(value)),
    &[i64] => |values| Attr::Ints(SmallVec::from_slice(values)),
    Vec<i64> => |values| Attr::Ints(SmallVec::from_vec(values)),
    ElementType => Attr::Element,
    RoundingMode => Attr::RoundingMode,
    NanMode => Attr::NanMode,
    ResizeMode => Attr::ResizeMode,
    BlockSize => Attr::BlockSize,
    &str => |text: &str| Attr::String(text.into()),
    &[u8] => |bytes: &[u8]| Attr::Bytes(bytes.into()),
}

impl<const N: usize> From<[i64; N]> for Attr {
    fn from(values: [i64; N]) -> Self {
        values.as_slice().into()
    }
}

/// An operator's attributes: `Attributes::new().with(AttrName::Stride, [1, 1])`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attributes {
    /// Sorted by name, so that equal sets compare equal.
    entries: Vec<(AttrName, Attr)>,
}

impl Attributes {
    pub fn new() -> Self {
        Self::default()
    }

    #[must_use]
    pub fn with(mut self, name: AttrName, value: impl Into<Attr>) -> Self {
        self.set(name, value);
        self
    }

    pub fn set(&mut self, name: AttrName, value: impl Into<Attr>) {
        match self.entries.binary_search_by_key(&name, |entry| entry.0) {
            Ok(index) => self.entries[index].1 = value.into(),
            Err(index) => self.entries.insert(index, (name, value.into())),
        }
    }

    pub fn remove(&mut self, name: AttrName) {
        self.entries.retain(|entry| entry.0 != name);
    }

    pub fn get(&self, name: AttrName) -> Option<&Attr> {
        self.iter().find_map(|(found, value)| (found == name).then_some(value))
    }

    pub fn iter(&self) -> impl Iterator<Item = (AttrName, &Attr)> {
        self.entries.iter().map(|(name, value)| (*name, value))
    }
}
