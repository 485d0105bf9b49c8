//! The CPUs that code can be generated for, and what the lowering is told about each.

use tosajit_lower::{Arithmetic, Int8Dot, Target};

use crate::Error;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Backend {
    /// The direct back end for the kernels that it takes, and Cranelift for the rest.
    #[default]
    Auto,
    Cranelift,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arch {
    X86_64,
    Aarch64,
}

/// An extension beyond x86-64-v2, or beyond Armv8.0 with NEON.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Feature {
    /// All of x86-64-v3, FMA included.
    Avx2,
    AvxVnni,
    /// All of x86-64-v4.
    Avx512,
    Avx512Vnni,
    Avx512Vbmi,
    DotProd,
    I8mm,
}

#[derive(Clone, Debug)]
pub struct Cpu {
    name: &'static str,
    pub(crate) arch: Arch,
    features: Vec<Feature>,
}

/// LLVM's names.
const NAMED: &[(&str, Arch, &[Feature])] = {
    use Feature::*;
    &[
        ("x86-64-v2", Arch::X86_64, &[]),
        ("x86-64-v3", Arch::X86_64, &[Avx2]),
        ("x86-64-v4", Arch::X86_64, &[Avx2, Avx512]),
        ("alderlake", Arch::X86_64, &[Avx2, AvxVnni]),
        ("cascadelake", Arch::X86_64, &[Avx2, Avx512, Avx512Vnni]),
        ("znver4", Arch::X86_64, &[Avx2, Avx512, Avx512Vnni, Avx512Vbmi]),
        ("cortex-a53", Arch::Aarch64, &[]),
        ("cortex-a55", Arch::Aarch64, &[DotProd]),
        ("neoverse-n1", Arch::Aarch64, &[DotProd]),
        ("neoverse-v2", Arch::Aarch64, &[DotProd, I8mm]),
    ]
};

impl Cpu {
    pub fn names() -> impl Iterator<Item = &'static str> {
        std::iter::once("native").chain(NAMED.iter().map(|(name, ..)| *name))
    }

    pub fn named(name: &str) -> Result<Cpu, Error> {
        match NAMED.iter().find(|(known, ..)| *known == name) {
            Some(&(name, arch, features)) => Ok(Cpu { name, arch, features: features.to_vec() }),
            None if name == "native" => Cpu::native(),
            None => Err(Error::UnknownCpu { name: name.to_owned() }),
        }
    }

    pub fn native() -> Result<Cpu, Error> {
        let (arch, detected) = detect().ok_or(Error::UnsupportedHost)?;
        let features = detected.into_iter().filter_map(|(feature, present)| present.then_some(feature)).collect();
        Ok(Cpu { name: "native", arch, features })
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    pub fn runs_on_host(&self) -> bool {
        Cpu::native().is_ok_and(|host| host.arch == self.arch && self.features.iter().all(|&feature| host.has(feature)))
    }

    pub(crate) fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    pub(crate) fn uses_direct(&self, backend: Backend) -> bool {
        backend == Backend::Auto && crate::direct::serves(self)
    }

    pub fn target(&self, backend: Backend) -> Target {
        let direct = self.uses_direct(backend);
        // Cache sizes are the least that cores of each level commonly have: a block that fits these fits larger ones.
        match self.arch {
            Arch::X86_64 => {
                let arithmetic = Arithmetic { lane_shifts: direct, doubling_multiply: false };
                let avx512 = direct && self.has(Feature::Avx512);
                let vnni = self.has(Feature::Avx512Vnni) || self.has(Feature::AvxVnni) && !avx512;
                Target {
                    vector_bytes: if avx512 {
                        64
                    } else if direct {
                        32
                    } else {
                        16
                    },
                    registers: if avx512 { 32 } else { 16 },
                    int8_dot: if vnni { Int8Dot::UnsignedQuads } else { Int8Dot::Pairs },
                    repeats_lanes: false,
                    dots_by_lane: false,
                    free_copies: true,
                    tile_arithmetic: arithmetic,
                    arithmetic,
                    lookup_cost: if avx512 && self.has(Feature::Avx512Vbmi) { 3 } else { 20 },
                    prefetches: direct,
                    shares_weights: false,
                    l1_bytes: 32 << 10,
                    l2_bytes: if self.has(Feature::Avx512) { 1 << 20 } else { 512 << 10 },
                }
            }
            Arch::Aarch64 => Target {
                vector_bytes: 16,
                registers: 32,
                int8_dot: match (direct, self.has(Feature::DotProd), self.has(Feature::I8mm)) {
                    (true, true, true) => Int8Dot::Matrix,
                    (true, false, _) => Int8Dot::Widening,
                    (false, false, _) => Int8Dot::ComposedQuads,
                    _ => Int8Dot::SignedQuads,
                },
                repeats_lanes: true,
                dots_by_lane: direct,
                free_copies: false,
                tile_arithmetic: Arithmetic { lane_shifts: direct, doubling_multiply: true },
                arithmetic: Arithmetic { lane_shifts: false, doubling_multiply: true },
                lookup_cost: 18,
                prefetches: false,
                shares_weights: false,
                l1_bytes: 32 << 10,
                l2_bytes: 512 << 10,
            },
        }
    }
}

type Detected = Option<(Arch, Vec<(Feature, bool)>)>;

#[cfg(target_arch = "x86_64")]
fn detect() -> Detected {
    macro_rules! has {
        ($($name:tt),+) => { $(std::arch::is_x86_feature_detected!($name))&&+ };
    }
    let avx2 = has!("avx2", "fma", "bmi1", "bmi2", "lzcnt");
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
fn detect() -> Detected {
    use std::arch::is_aarch64_feature_detected as has;
    Some((Arch::Aarch64, vec![(Feature::DotProd, has!("dotprod")), (Feature::I8mm, has!("i8mm"))]))
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
fn detect() -> Detected {
    None
}
