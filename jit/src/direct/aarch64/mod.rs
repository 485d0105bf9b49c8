//! AArch64: [`neon`] for most kernels, and [`streaming`] mode for those that have a matrix.

mod control;
mod encode;
mod encoding;
mod neon;
mod selector;
mod streaming;

use tosajit_lower::ir::Kernel;

use crate::cpu::{Cpu, Feature};
use crate::machine::Emitted;

pub fn compile(kernel: &Kernel, cpu: &Cpu) -> Emitted<Vec<u8>> {
    match kernel.matrix_side.filter(|_| cpu.has(Feature::Sme)) {
        Some(side) => {
            let allocation = streaming::select(kernel, cpu, 4 * side)?;
            let mode = streaming::Mode::new(4 * side, &allocation.code);
            encode::encode(allocation, Some(mode))
        }
        None => encode::encode(neon::select(kernel, cpu)?, None),
    }
}
