//! A kernel as a list of instructions on virtual registers, with loops as its only control flow.
//!
//! A register may be written many times, but is first written before any loop that reads an earlier iteration's value.

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};
use tosajit_lower::ir::Kernel;

use crate::machine::{Declined, Emitted, Operand};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reg(u32);

impl Reg {
    pub fn new(index: usize) -> Reg {
        Reg(index as u32)
    }

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Int,
    Vector,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Read,
    Write,
    Modify,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    Splat(i32),
    Bytes(Vec<u8>),
}

pub struct RegInfo {
    pub class: Class,
    /// Such a register has no instruction that writes it. It is loaded wherever the allocator sees fit.
    pub constant: Option<Constant>,
    /// A bit for each real register that its instructions can name.
    pub allowed: u32,
    /// The one that it is best off in.
    pub preferred: Option<u8>,
    /// One instruction loads it through one pointer. No kernel writes what it reads, so that load can be repeated.
    pub is_loaded: bool,
}

impl RegInfo {
    fn new(class: Class, constant: Option<Constant>) -> RegInfo {
        RegInfo { class, constant, allowed: u32::MAX, preferred: None, is_loaded: false }
    }
}

pub enum Action<Op> {
    /// Writes the kernel's three parameters, which the allocator leaves where they arrive.
    Entry,
    /// Copies its second register to its first.
    Move,
    /// The start of the loop with this index.
    Label(usize),
    Op(Op),
}

pub struct Inst<Op> {
    pub action: Action<Op>,
    pub regs: SmallVec<[(Reg, Role); 4]>,
}

pub struct Program<Op> {
    pub insts: Vec<Inst<Op>>,
    pub regs: Vec<RegInfo>,
    /// From each loop's label to its branch. A loop comes before those inside it.
    pub loops: Vec<RangeInclusive<usize>>,
    /// `buffers`, `begin` and `end`.
    pub parameters: [Reg; 3],
    constants: FxHashMap<Constant, Reg>,
}

pub struct OpenLoop {
    pub label: usize,
    carried: Vec<Reg>,
}

impl<Op> Program<Op> {
    /// With room for the instructions of `kernel`, which are about two for each of its values.
    pub fn for_kernel(kernel: &Kernel) -> Self {
        Self::with_capacity(2 * kernel.types.len())
    }

    pub(super) fn with_capacity(room: usize) -> Self {
        let (loops, constants) = (Vec::new(), FxHashMap::default());
        let (insts, regs) = (Vec::with_capacity(room), Vec::with_capacity(room));
        let mut program = Program { insts, regs, loops, parameters: [Reg(0); 3], constants };
        program.parameters = [(); 3].map(|()| program.new_reg(Class::Int));
        program.insts.push(Inst {
            action: Action::Entry,
            regs: program.parameters.iter().map(|&reg| (reg, Role::Write)).collect(),
        });
        program
    }

    pub fn new_reg(&mut self, class: Class) -> Reg {
        self.regs.push(RegInfo::new(class, None));
        Reg::new(self.regs.len() - 1)
    }

    pub fn constant(&mut self, constant: Constant) -> Reg {
        *self.constants.entry(constant).or_insert_with_key(|constant| {
            self.regs.push(RegInfo::new(Class::Vector, Some(constant.clone())));
            Reg::new(self.regs.len() - 1)
        })
    }

    /// Keeps `reg` to the real registers of a mask.
    pub fn restrict(&mut self, reg: Reg, allowed: u32) -> Reg {
        self.regs[reg.index()].allowed &= allowed;
        reg
    }

    pub fn as_splat(&self, reg: Reg) -> Option<i32> {
        if let Some(Constant::Splat(bits)) = self.regs[reg.index()].constant { Some(bits) } else { None }
    }

    pub fn push(&mut self, op: Op, regs: impl IntoIterator<Item = (Reg, Role)>) {
        self.insts.push(Inst { action: Action::Op(op), regs: regs.into_iter().collect() });
    }

    /// Notes that `reg` has just been loaded from `base`, if one instruction did that.
    pub fn loaded(&mut self, reg: Reg, base: Reg) -> Reg {
        let last = self.insts.last().map(|inst| &inst.regs[..]);
        self.regs[reg.index()].is_loaded = last == Some(&[(reg, Role::Write), (base, Role::Read)]);
        reg
    }

    /// A new register with the same value. The allocator drops the move if `source` is not used again.
    pub fn copy(&mut self, source: Reg) -> Reg {
        let copy = self.new_reg(self.regs[source.index()].class);
        self.assign(copy, source);
        copy
    }

    /// A register with the operand's value that may be overwritten.
    pub fn owned(&mut self, operand: Operand<Reg>) -> Reg {
        if operand.spent { operand.vector } else { self.copy(operand.vector) }
    }

    pub fn start_loop(&mut self, initial: impl IntoIterator<Item = Operand<Reg>>) -> (OpenLoop, Vec<Reg>) {
        let carried: Vec<Reg> = initial.into_iter().map(|operand| self.owned(operand)).collect();
        let (label, start) = (self.loops.len(), self.insts.len());
        self.loops.push(start..=start);
        self.insts.push(Inst { action: Action::Label(label), regs: smallvec![] });
        (OpenLoop { label, carried: carried.clone() }, carried)
    }

    /// Puts `next` into the carried registers. Counting, and then `end_loop`, must follow.
    pub fn carry(&mut self, open: &OpenLoop, next: &[Reg]) -> Emitted<()> {
        for (&carried, &next) in open.carried.iter().zip(next).filter(|(carried, next)| carried != next) {
            if open.carried.contains(&next) {
                return Err(Declined("a loop that permutes what it carries"));
            }
            self.assign(carried, next);
        }
        Ok(())
    }

    pub fn end_loop(&mut self, open: OpenLoop, branch: Op) -> Vec<Reg> {
        self.loops[open.label] = *self.loops[open.label].start()..=self.insts.len();
        self.push(branch, []);
        open.carried
    }

    fn assign(&mut self, to: Reg, from: Reg) {
        self.insts.push(Inst { action: Action::Move, regs: smallvec![(to, Role::Write), (from, Role::Read)] });
    }

    /// Which instructions matter: not those that only write registers that nothing reads.
    pub fn live_insts(&self) -> Vec<bool> {
        let mut reads = vec![0usize; self.regs.len()];
        fn read_by<Op>(inst: &Inst<Op>) -> impl Iterator<Item = usize> {
            inst.regs.iter().filter(|(_, role)| *role != Role::Write).map(|(reg, _)| reg.index())
        }
        self.insts.iter().flat_map(read_by).for_each(|reg| reads[reg] += 1);
        let mut live = vec![true; self.insts.len()];
        for (index, inst) in self.insts.iter().enumerate().skip(1).rev() {
            let mut written = inst.regs.iter().filter(|(_, role)| *role != Role::Read).peekable();
            if written.peek().is_some() && written.all(|(reg, _)| reads[reg.index()] == 0) {
                live[index] = false;
                read_by(inst).for_each(|reg| reads[reg] -= 1);
            }
        }
        live
    }
}
