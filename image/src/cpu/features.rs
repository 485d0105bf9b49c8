//! Instruction sets, and which of them this machine has.

use minicbor::{Decode, Encode};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub enum Arch {
    #[n(0)]
    X86_64,
    #[n(1)]
    Aarch64,
}

/// An extension beyond x86-64-v2, or beyond Armv8.0 with NEON.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Encode, Decode)]
#[cbor(index_only)]
pub enum Feature {
    /// All of x86-64-v3, FMA and F16C included.
    #[n(0)]
    Avx2,
    #[n(1)]
    AvxVnni,
    /// All of x86-64-v4.
    #[n(2)]
    Avx512,
    #[n(3)]
    Avx512Vnni,
    #[n(4)]
    Avx512Vbmi,
    #[n(5)]
    DotProd,
    #[n(6)]
    I8mm,
    #[n(7)]
    Fp16,
    /// `fmlal`.
    #[n(8)]
    Fhm,
    #[n(9)]
    Bf16,
    /// Neither implies SVE outside streaming mode, nor NEON inside it.
    #[n(10)]
    Sme,
    #[n(11)]
    Sme2,
}

type Detected = Option<(Arch, Vec<(Feature, bool)>)>;

#[cfg(target_arch = "x86_64")]
pub(super) fn detect() -> Detected {
    macro_rules! has {
        ($($name:tt),+) => { $(std::arch::is_x86_feature_detected!($name))&&+ };
    }
    let avx2 = has!("avx2", "fma", "f16c", "bmi1", "bmi2", "lzcnt");
    let avx512 = avx2 && has!("avx512f", "avx512bw", "avx512dq", "avx512vl");
    let features = vec![
        (Feature::Avx2, avx2),
        (Feature::AvxVnni, avx2 && has!("avxvnni")),
        (Feature::Avx512, avx512),
        (Feature::Avx512Vnni, avx512 && has!("avx512vnni")),
        (Feature::Avx512Vbmi, avx512 && has!("avx512vbmi")),
    ];
    has!("sse4.2", "popcnt").then_some((Arch::X86_64, features))
}

#[cfg(target_arch = "aarch64")]
pub(super) fn detect() -> Detected {
    use std::arch::is_aarch64_feature_detected as has;
    let [sme, sme2] = super::sme::versions();
    let features = vec![
        (Feature::DotProd, has!("dotprod")),
        (Feature::I8mm, has!("i8mm")),
        (Feature::Fp16, has!("fp16")),
        (Feature::Fhm, has!("fhm")),
        (Feature::Bf16, has!("bf16")),
        (Feature::Sme, sme),
        (Feature::Sme2, sme && sme2),
    ];
    Some((Arch::Aarch64, features))
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(super) fn detect() -> Detected {
    None
}
