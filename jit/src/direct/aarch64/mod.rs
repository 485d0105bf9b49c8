//! NEON, for the multiply tiles and their epilogues. It has what Cranelift lacks: multiplies by a lane, `smmla`,
//! `smlal`, `sqdmulh`, shifts by a vector, and paired and post-indexed loads.

mod arithmetic;
mod encode;
mod encoding;
mod machine;
mod peephole;
mod selector;

use tosajit_lower::ir::{Kernel, Op, Stmt};

use super::allocate::allocate;
use super::program::Program;
use crate::cpu::Cpu;
use crate::machine::Emitted;
use crate::walk::walk;
use selector::Selector;

/// `x0` to `x2` hold the parameters, and `x19` to `x28` must be saved. `x16` is the encoder's, `x18` the platform's.
const INT_REGISTERS: [u8; 27] =
    [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 17, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28];
/// The high ones come first, as some instructions can name only the low ones, and `v8` to `v15` must be saved.
const VECTOR_REGISTERS: [u8; 32] = [
    16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14,
    15,
];

pub fn compile(kernel: &Kernel, cpu: &Cpu) -> Emitted<Vec<u8>> {
    let mut selector = Selector::new(Program::for_kernel(kernel), cpu);
    walk(kernel, &mut selector)?;
    let mut allocation = allocate(&selector.program, [&INT_REGISTERS, &VECTOR_REGISTERS])?;
    // Four `smmla` issue in a cycle, which leaves the Neoverse V2 too few slots for the extra micro-operations of paired
    // and post-indexed loads: with them, llvm-mca has its loops at 75% of the peak.
    let mut has_matrices = false;
    kernel.walk(&mut |stmt, _| has_matrices |= matches!(stmt, Stmt::Let(_, Op::MatrixDot { .. })));
    if !has_matrices {
        peephole::merge_accesses(&mut allocation.code);
    }
    encode::encode(allocation)
}
