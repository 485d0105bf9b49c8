//! SME: outer products into the matrix ZA, and the part of SVE2 that is legal in streaming mode for all the rest. No NEON
//! instruction is, unless the CPU has FA64, so a kernel is in this mode from its start to its end.
//!
//! The length of a register is known, so offsets are constants. `p0` is always true, and `p1` has the last comparison.

mod arithmetic;
mod machine;
mod mode;
mod peephole;

use tosajit_lower::ir::Kernel;

use super::selector::{Op, Selector};
use crate::cpu::{Cpu, Feature};
use crate::direct::allocate::Allocation;
use crate::machine::Emitted;
pub use mode::Mode;

type Streaming<'a> = Selector<'a, ()>;

pub fn select(kernel: &Kernel, cpu: &Cpu, bytes: usize) -> Emitted<Allocation<Op>> {
    // The high ones are left for loads of several at once.
    let registers: [u8; 32] = std::array::from_fn(|real| real as u8);
    let mut allocation = Streaming::new(kernel, cpu, bytes).allocate(kernel, &registers)?;
    if cpu.has(Feature::Sme2) {
        peephole::merge_loads(&mut allocation.code, bytes);
    }
    Ok(allocation)
}
