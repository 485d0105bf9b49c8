//! The CPUs that code can be generated for, and what the lowering is told about each.

mod features;
mod table;

use tosajit_lower::{Arithmetic, InstructionSet, Int8Dot, Sharing, Target, Tuning};

use crate::error::Error;
pub(crate) use features::{Arch, Feature};
use table::CPUS;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Backend {
    /// The direct back end for the kernels that it takes, and Cranelift for the rest.
    #[default]
    Auto,
    Cranelift,
}

#[derive(Clone, Debug)]
pub struct Cpu {
    name: &'static str,
    pub(crate) arch: Arch,
    features: Vec<Feature>,
    tuning: Tuning,
}

impl Cpu {
    pub fn names() -> impl Iterator<Item = &'static str> {
        std::iter::once("native").chain(CPUS.iter().map(|row| row.name))
    }

    pub fn named(name: &str) -> Result<Cpu, Error> {
        match CPUS.iter().find(|row| row.name == name) {
            Some(row) => {
                Ok(Cpu { name: row.name, arch: row.arch, features: row.features.to_vec(), tuning: row.tuning })
            }
            None if name == "native" => Cpu::native(),
            None => Err(Error::UnknownCpu { name: name.to_owned(), known: Cpu::names().collect() }),
        }
    }

    pub fn native() -> Result<Cpu, Error> {
        let (arch, detected) = features::detect().ok_or(Error::UnsupportedHost)?;
        let features: Vec<_> =
            detected.into_iter().filter_map(|(feature, present)| present.then_some(feature)).collect();
        let alike = CPUS.iter().filter(|row| row.arch == arch && row.features.iter().all(|has| features.contains(has)));
        let tuning = alike.max_by_key(|row| row.features.len()).expect("each architecture has its baseline").tuning;
        Ok(Cpu { name: "native", arch, features, tuning })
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
        let arithmetic = Arithmetic { lane_shifts: direct, doubling_multiply: false };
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
            registers,
            int8_dot: if vnni { Int8Dot::UnsignedQuads } else { Int8Dot::Pairs },
            dots_by_lane: false,
            tile_arithmetic: arithmetic,
            arithmetic,
            lookup_instructions: if avx512 && self.has(Feature::Avx512Vbmi) { 3 } else { 20 },
            prefetches: direct,
        }
    }

    fn arm_instructions(&self, direct: bool) -> InstructionSet {
        InstructionSet {
            vector_bytes: 16,
            registers: 32,
            int8_dot: match (direct, self.has(Feature::DotProd), self.has(Feature::I8mm)) {
                (true, true, true) => Int8Dot::Matrix,
                (true, false, _) => Int8Dot::Widening,
                (false, false, _) => Int8Dot::ComposedQuads,
                _ => Int8Dot::SignedQuads,
            },
            dots_by_lane: direct,
            tile_arithmetic: Arithmetic { lane_shifts: direct, doubling_multiply: true },
            arithmetic: Arithmetic { lane_shifts: false, doubling_multiply: true },
            lookup_instructions: 18,
            prefetches: false,
        }
    }
}
