//! NEON. It has what Cranelift lacks: multiplies by a lane, `smmla`, `smlal`, `sqdmulh`, shifts by a vector, arithmetic on
//! f16 and bf16, tables of four registers, and paired and post-indexed loads.

mod arithmetic;
mod gather;
mod machine;
mod peephole;

use rustc_hash::FxHashMap;
use tosajit_lower::ir::{self, Kernel, Stmt};

use super::encoding::{Transfer, lane_transfer};
use super::selector::{Op, Selector};
use crate::cpu::Cpu;
use crate::direct::allocate::Allocation;
use crate::direct::program::{Class, Reg, Role};
use crate::machine::{Emitted, Memory};

pub const BYTES: usize = 16;
/// Some instructions can name only these.
const LOW: u32 = 0xffff;
/// So the high ones come first. `v8` to `v15` must be saved.
const REGISTERS: [u8; 32] = [
    16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14,
    15,
];

/// More bases than this for far offsets would take the registers of the loops' pointers.
const MOVED_BASES: usize = 8;

type Neon<'a> = Selector<'a, Recent>;

#[derive(Default)]
struct Recent {
    origins: FxHashMap<Reg, Origin>,
    /// Registers of 16-bit lanes, with each of the low ones twice.
    doubled: FxHashMap<Reg, Reg>,
    /// Pointers, offsets that no load or store can add to them, and the sums.
    moved: Vec<(Reg, i64, Reg)>,
}

/// How a register was made, where a later instruction can do that itself. The first then dies unused.
#[derive(Clone, Copy)]
enum Origin {
    /// One lane of a register, repeated.
    Lane {
        source: Reg,
        offset: usize,
        bytes: usize,
    },
    UpperHalf(Reg),
    ShiftedRight(Reg, u8),
}

pub fn select(kernel: &Kernel, cpu: &Cpu) -> Emitted<Allocation<Op>> {
    let mut allocation = Neon::new(kernel, cpu, BYTES).allocate(kernel, &REGISTERS)?;
    // Four `smmla` issue in a cycle, which leaves the Neoverse V2 too few slots for the extra micro-operations of paired
    // and post-indexed loads: with them, llvm-mca has its loops at 75% of the peak.
    let mut has_matrices = false;
    kernel.walk(&mut |stmt, _| has_matrices |= matches!(stmt, Stmt::Let(_, ir::Op::MatrixDot { .. })));
    if !has_matrices {
        peephole::merge_accesses(&mut allocation.code);
    }
    Ok(allocation)
}

impl Neon<'_> {
    /// The same place, from a base that an access of `bytes` reaches it from. Its neighbours share that.
    fn within_reach(&mut self, memory: Memory<Reg>, bytes: usize) -> Memory<Reg> {
        if Transfer::new(true, true, bytes, memory.offset).form().is_some() {
            return memory;
        }
        let reaches = |distance: i64| Transfer::new(true, true, bytes, memory.offset - distance).form().is_some();
        let known = self
            .recent
            .moved
            .iter()
            .rev()
            .take(MOVED_BASES)
            .find(|&&(base, distance, _)| base == memory.base && reaches(distance));
        let (_, distance, base) = known.copied().unwrap_or_else(|| {
            let moved = (memory.base, memory.offset, self.pointer(memory));
            self.recent.moved.push(moved);
            moved
        });
        Memory { base, offset: memory.offset - distance, ..memory }
    }

    /// Loads `bytes` bytes to `offset` in `vector`, or to the start of a new one.
    fn load_lane(&mut self, vector: Option<Reg>, offset: usize, bytes: usize, from: Memory<Reg>) -> Reg {
        let Some(vector) = vector else {
            return self.define(
                Class::Vector,
                Op::Transfer(Transfer::new(true, true, bytes, from.offset)),
                &[from.base],
            );
        };
        let pointer = self.pointer(from);
        self.update(lane_transfer(true, offset, bytes), vector, &[pointer])
    }

    fn store_lane(&mut self, vector: Reg, offset: usize, bytes: usize, to: Memory<Reg>) {
        let (op, base) = match offset {
            0 => (Op::Transfer(Transfer::new(false, true, bytes, to.offset)), to.base),
            _ => (Op::Plain(lane_transfer(false, offset, bytes)), self.pointer(to)),
        };
        self.emit(op, (vector, Role::Read), &[base]);
    }
}
