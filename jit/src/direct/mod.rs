//! The direct back end, which encodes kernels with the instructions and register widths that Cranelift lacks.
//!
//! An architecture selects instructions on virtual registers into a [`program`], which [`allocate`] maps to real ones,
//! and then encodes the result. A kernel that needs anything else is declined, and goes to Cranelift.

mod aarch64;
mod allocate;
mod pool;
mod program;
mod x86;

use tosajit_image::Generator;
use tosajit_lower::ir::Kernel;

use crate::code::MachineCode;
use crate::cpu::Arch;
use crate::cpu::Cpu;
use crate::machine::{Declined, Emitted};

pub fn compile(kernel: &Kernel, cpu: &Cpu) -> Emitted<MachineCode> {
    let bytes = match cpu.arch {
        _ if !cpu.has_encoder() => return Err(Declined("a CPU without AVX2")),
        Arch::X86_64 => x86::compile(kernel, cpu)?,
        Arch::Aarch64 => aarch64::compile(kernel, cpu)?,
    };
    Ok(MachineCode { bytes, arch: cpu.arch, generator: Generator::Direct, declined: None })
}
