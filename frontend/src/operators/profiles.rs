//! The parts that the specification is divided into: versions, profiles, extensions and levels.

use crate::types::ElementType;

named_enum! {
    /// A version of the specification. 1.1 is a draft.
    Version { V1_0 "1.0", V1_1 "1.1", }
}

named_enum! {
    /// A base set of operators and types.
    Profile { Int "pro_int", Fp "pro_fp", }
}

named_enum! {
    /// An optional addition to a profile.
    Extension {
        Int16 "int16",
        Int4 "int4",
        Int64 "int64",
        Bf16 "bf16",
        Fp8E4M3 "fp8e4m3",
        Fp8E5M2 "fp8e5m2",
        Fft "fft",
        Variable "variable",
        ControlFlow "controlflow",
        Dynamic "dynamic",
        DoubleRound "doubleround",
        InexactRound "inexactround",
        // These came with 1.1.
        Shape "shape",
        Argmin "argmin",
        MxCommon "mx_common",
        MxFp4E2M1 "mx_fp4e2m1",
        MxFp6E2M3 "mx_fp6e2m3",
        MxFp6E3M2 "mx_fp6e3m2",
        MxFp8E4M3 "mx_fp8e4m3",
        MxFp8E5M2 "mx_fp8e5m2",
        MxInt8 "mx_int8",
        MxfpConv "mxfp_conv",
    }
}

named_enum! {
    /// A set of limits on sizes.
    Level { EightK "8k", None "none", }
}

impl Extension {
    /// The extensions that every use of `element` needs.
    pub(super) fn of_type(element: ElementType) -> impl Iterator<Item = Self> {
        let own = match element {
            ElementType::I4 => Some(Self::Int4),
            ElementType::I48 => Some(Self::Int16),
            ElementType::I64 => Some(Self::Int64),
            ElementType::BF16 => Some(Self::Bf16),
            ElementType::F8E4M3 => Some(Self::Fp8E4M3),
            ElementType::F8E5M2 => Some(Self::Fp8E5M2),
            ElementType::F8E8M0 => Some(Self::MxCommon),
            ElementType::F4E2M1 | ElementType::ScaledF4E2M1 => Some(Self::MxFp4E2M1),
            ElementType::F6E2M3 | ElementType::ScaledF6E2M3 => Some(Self::MxFp6E2M3),
            ElementType::F6E3M2 | ElementType::ScaledF6E3M2 => Some(Self::MxFp6E3M2),
            ElementType::MxInt8 | ElementType::ScaledInt8 => Some(Self::MxInt8),
            ElementType::ScaledF8E4M3 => Some(Self::MxFp8E4M3),
            ElementType::ScaledF8E5M2 => Some(Self::MxFp8E5M2),
            _ => None,
        };
        own.into_iter().chain(element.is_scaled().then_some(Self::MxCommon))
    }

    /// The first version that has it.
    pub fn since(self) -> Version {
        if self == Self::Int64 || self >= Self::Shape { Version::V1_1 } else { Version::V1_0 }
    }
}

/// One way for an implementation to support an operator with certain types.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Requirement {
    pub since: Version,
    /// Any one of these.
    pub profiles: &'static [Profile],
    /// All of these, in order.
    pub extensions: Vec<Extension>,
}
