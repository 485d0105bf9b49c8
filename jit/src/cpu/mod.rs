//! The CPUs that code can be generated for, and what the lowering is told about each.

mod table;

pub(crate) use tosajit_image::cpu::{Arch, Feature};
use tosajit_image::cpu::{Needs, Streaming, host, sme};
use tosajit_lower::{Arithmetic, HalfArithmetic, InstructionSet, Int8Dot, Sharing, Target, Tuning};

use crate::error::Error;
use table::CPUS;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Backend {
    /// The direct back end for the kernels that it takes, and Cranelift for the rest.
    #[default]
    Auto,
    Cranelift,
}

/// This machine, and the same without SME and with it wherever it can be used.
const NATIVE: [&str; 3] = ["native", "native+nosme", "native+forcesme"];
/// A name does not say how long streaming registers are. They are the host's if it has any, and otherwise these.
const USUAL_STREAMING_BYTES: usize = 64;

#[derive(Clone, Debug)]
pub struct Cpu {
    name: &'static str,
    pub(crate) arch: Arch,
    features: Vec<Feature>,
    tuning: Tuning,
}

/// Two are equal if they have the same instructions.
impl PartialEq for Cpu {
    fn eq(&self, other: &Cpu) -> bool {
        (self.arch, &self.features) == (other.arch, &other.features)
    }
}

impl Cpu {
    pub fn names() -> impl Iterator<Item = &'static str> {
        NATIVE.into_iter().chain(CPUS.iter().map(|row| row.name))
    }

    pub fn named(name: &str) -> Result<Cpu, Error> {
        if let Some(row) = CPUS.iter().find(|row| row.name == name) {
            return Ok(Cpu { name: row.name, arch: row.arch, features: row.features.to_vec(), tuning: row.tuning });
        }
        let unknown = || Error::UnknownCpu { name: name.to_owned(), known: Cpu::names().collect() };
        let mut cpu =
            Cpu { name: NATIVE.into_iter().find(|&known| known == name).ok_or_else(unknown)?, ..Cpu::native()? };
        cpu.features.retain(|feature| name != NATIVE[1] || !matches!(feature, Feature::Sme | Feature::Sme2));
        cpu.tuning.always_streams = name == NATIVE[2] && cpu.has(Feature::Sme);
        Ok(cpu)
    }

    pub fn native() -> Result<Cpu, Error> {
        let (arch, features) = host().ok_or(Error::UnsupportedHost)?;
        let alike = CPUS.iter().filter(|row| row.arch == arch && row.features.iter().all(|has| features.contains(has)));
        let tuning = alike.max_by_key(|row| row.features.len()).expect("each architecture has its baseline").tuning;
        Ok(Cpu { name: NATIVE[0], arch, features, tuning })
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    /// What its code needs of a machine, if that code has a matrix of this side, or none.
    pub fn needs(&self, matrix_side: Option<usize>) -> Needs {
        let streaming = matrix_side.map(|side| Streaming { bytes: 4 * side, avoids_erratum: sme::has_smopa_erratum() });
        Needs { cpu: self.name.into(), arch: self.arch, features: self.features.clone(), streaming }
    }

    pub(crate) fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    /// Whether the direct back end has an encoder for it.
    pub(crate) fn has_encoder(&self) -> bool {
        self.arch == Arch::Aarch64 || self.has(Feature::Avx2)
    }

    pub fn target(&self, backend: Backend) -> Target {
        let direct = backend == Backend::Auto && self.has_encoder();
        let isa = match self.arch {
            Arch::X86_64 => self.x86_instructions(direct),
            Arch::Aarch64 => self.arm_instructions(direct),
        };
        Target { isa, tuning: self.tuning, sharing: Sharing::Nothing }
    }

    fn x86_instructions(&self, direct: bool) -> InstructionSet {
        let avx512 = direct && self.has(Feature::Avx512);
        let vnni = self.has(Feature::Avx512Vnni) || self.has(Feature::AvxVnni) && !avx512;
        let (vector_bytes, registers) = match (direct, avx512) {
            (_, true) => (64, 32),
            (true, _) => (32, 16),
            _ if self.has(Feature::Avx2) => (16, 16),
            // SSE needs copies of the operands that it would overwrite.
            _ => (16, 14),
        };
        InstructionSet {
            vector_bytes,
            lanes: vector_bytes / 4,
            registers,
            int8_dot: if vnni { Int8Dot::UnsignedQuads } else { Int8Dot::Pairs },
            dots_by_lane: false,
            arithmetic: Arithmetic { lane_shifts: direct, doubling_multiply: false },
            halves: HalfArithmetic::default(),
            matrix_side: None,
            has_smopa_erratum: false,
            lookup_instructions: if avx512 && self.has(Feature::Avx512Vbmi) {
                3
            } else if direct {
                14
            } else {
                20
            },
            prefetches: direct,
        }
    }

    fn arm_instructions(&self, direct: bool) -> InstructionSet {
        let has = |feature| direct && self.has(feature);
        let streaming_bytes = || sme::streaming_bytes().unwrap_or(USUAL_STREAMING_BYTES);
        InstructionSet {
            vector_bytes: 16,
            lanes: 4,
            registers: 32,
            int8_dot: match (direct, self.has(Feature::DotProd), self.has(Feature::I8mm)) {
                (true, true, true) => Int8Dot::Matrix,
                (true, false, _) => Int8Dot::Widening,
                (false, false, _) => Int8Dot::ComposedQuads,
                _ => Int8Dot::SignedQuads,
            },
            dots_by_lane: direct,
            arithmetic: Arithmetic { lane_shifts: direct, doubling_multiply: true },
            halves: HalfArithmetic {
                f16: has(Feature::Fp16),
                f16_products: has(Feature::Fhm),
                bf16_products: has(Feature::Bf16),
            },
            matrix_side: has(Feature::Sme).then(|| streaming_bytes() / 4),
            has_smopa_erratum: has(Feature::Sme) && sme::has_smopa_erratum(),
            // A `tbx` of four registers takes five slots on the Neoverse N1.
            lookup_instructions: if direct { 7 } else { 18 },
            prefetches: false,
        }
    }
}
