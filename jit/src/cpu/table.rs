//! The CPUs that have names. To add one, add its row.

use tosajit_image::cpu::Arch::{self, Aarch64, X86_64};
use tosajit_image::cpu::Feature::{self, *};
use tosajit_lower::{Prices, Tuning};

pub(super) struct Row {
    /// LLVM's, but for `armv9-sme`.
    pub name: &'static str,
    pub arch: Arch,
    pub features: &'static [Feature],
    pub tuning: Tuning,
}

/// A repeating load takes only a load port, and copies are renamed away. The L2 is that of Zen 2 and Zen 3.
const X86: Tuning = Tuning {
    repeats_lanes: false,
    free_copies: true,
    l1_bytes: 32 << 10,
    l2_bytes: 512 << 10,
    prices: Prices::OUT_OF_ORDER,
    always_streams: false,
};
/// The L2 is that of Skylake's server cores, and of Zen 4.
const X86_WITH_AVX512: Tuning = Tuning { l2_bytes: 1 << 20, ..X86 };
/// A repeating load and a copy each take a vector pipe, in llvm-mca's model of the Neoverse N1. A load is two of the
/// three micro-operations that it dispatches in a cycle.
const ARM: Tuning = Tuning {
    repeats_lanes: true,
    free_copies: false,
    prices: Prices { depthwise_load: 1.2, ..Prices::OUT_OF_ORDER },
    ..X86
};
/// The L2 is the least of the Neoverse V1, and a share of the one that a cluster of Apple's has.
const LARGE_ARM: Tuning = Tuning { l1_bytes: 64 << 10, l2_bytes: 1 << 20, ..ARM };

const ARMV8_2: &[Feature] = &[DotProd, Fp16];
const ARMV8_6: &[Feature] = &[DotProd, Fp16, Fhm, I8mm, Bf16];

const fn row(name: &'static str, arch: Arch, features: &'static [Feature], tuning: Tuning) -> Row {
    Row { name, arch, features, tuning }
}

/// The host gets the tuning of the row that has most of its features, and no others. Of several, that is the last.
pub(super) const CPUS: &[Row] = &[
    row("x86-64-v2", X86_64, &[], X86),
    row("x86-64-v3", X86_64, &[Avx2], X86),
    row("alderlake", X86_64, &[Avx2, AvxVnni], X86),
    row("x86-64-v4", X86_64, &[Avx2, Avx512], X86_WITH_AVX512),
    row("cascadelake", X86_64, &[Avx2, Avx512, Avx512Vnni], X86_WITH_AVX512),
    row("znver4", X86_64, &[Avx2, Avx512, Avx512Vnni, Avx512Vbmi], X86_WITH_AVX512),
    row("cortex-a53", Aarch64, &[], ARM),
    row("cortex-a55", Aarch64, ARMV8_2, ARM),
    row("cortex-a76", Aarch64, ARMV8_2, ARM),
    row("cortex-a78", Aarch64, ARMV8_2, ARM),
    row("neoverse-n1", Aarch64, ARMV8_2, ARM),
    row("apple-m1", Aarch64, &[DotProd, Fp16, Fhm], LARGE_ARM),
    row("apple-m2", Aarch64, ARMV8_6, LARGE_ARM),
    row("apple-m3", Aarch64, ARMV8_6, LARGE_ARM),
    row("cortex-a510", Aarch64, ARMV8_6, ARM),
    row("cortex-a720", Aarch64, ARMV8_6, ARM),
    row("cortex-x4", Aarch64, ARMV8_6, LARGE_ARM),
    row("neoverse-v1", Aarch64, ARMV8_6, LARGE_ARM),
    row("neoverse-n2", Aarch64, ARMV8_6, ARM),
    row("neoverse-v2", Aarch64, ARMV8_6, ARM),
    row("armv9-sme", Aarch64, &[DotProd, Fp16, Fhm, I8mm, Bf16, Sme], LARGE_ARM),
    row("apple-m4", Aarch64, &[DotProd, Fp16, Fhm, I8mm, Bf16, Sme, Sme2], LARGE_ARM),
];
