//! AVX2 and AVX-512, encoded by `iced-x86`.

mod arithmetic;
mod encode;
mod lookup;
mod machine;
mod memory;
mod permute;
mod selector;
mod wide;

use tosajit_lower::ir::Kernel;

use super::allocate::allocate;
use super::program::Program;
use crate::cpu::Cpu;
use crate::machine::Emitted;
use crate::walk::walk;
use selector::Selector;

/// `rdi`, `rsi` and `rdx` hold the parameters. Then come the others that a function need not save, and then the rest.
const INT_REGISTERS: [u8; 15] = [7, 6, 2, 0, 1, 8, 9, 10, 11, 3, 5, 12, 13, 14, 15];

pub fn compile(kernel: &Kernel, cpu: &Cpu) -> Emitted<Vec<u8>> {
    let mut selector = Selector::new(Program::for_kernel(kernel), cpu);
    walk(kernel, &mut selector)?;
    let vectors: Vec<u8> = (0..if selector.avx512 { 32 } else { 16 }).collect();
    encode::encode(allocate(&selector.program, [&INT_REGISTERS, &vectors])?, selector.avx512, &selector.masks)
}
