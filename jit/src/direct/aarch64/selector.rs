//! The state of instruction selection, and the vocabulary that instructions are written in.

use rustc_hash::FxHashMap;
use tosajit_lower::ir::Kernel;

use super::encoding::{Form, Transfer};
use crate::cpu::Cpu;
use crate::direct::allocate::{Allocation, allocate};
use crate::direct::program::{Class, Constant, Program, Reg, Role};
use crate::machine::{Emitted, Machine, Memory};
use crate::walk::walk;

/// `x0` to `x2` hold the parameters, and `x19` to `x28` must be saved. `x16` is the encoder's, `x18` the platform's.
const INT_REGISTERS: [u8; 27] =
    [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 17, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28];

/// An instruction, or what the encoder turns into a few when an immediate does not fit.
#[derive(Clone, Copy)]
pub enum Op {
    Plain(Form),
    Transfer(Transfer),
    /// Sets its first register to the second plus this.
    AddImmediate(i64),
    MoveImmediate(i64),
    /// Goes back to a label unless the last comparison found equality.
    Repeat(usize),
    /// A load or a store of a streaming register, or of its first `bytes`.
    Streamed {
        load: bool,
        bytes: usize,
        offset: i64,
    },
    /// Has a predicate that holds for so many bytes.
    Partial(Form, usize),
}

pub struct Selector<'a, Recent> {
    pub program: Program<Op>,
    pub cpu: &'a Cpu,
    pub vector_bytes: usize,
    /// What is known of the registers that were made since the last loop began or ended.
    pub recent: Recent,
    pub negated: FxHashMap<Reg, Reg>,
    /// How many of the high vector registers `next_run` has passed.
    runs_end: usize,
}

impl<'a, Recent: Default> Selector<'a, Recent> {
    pub fn new(kernel: &Kernel, cpu: &'a Cpu, vector_bytes: usize) -> Self {
        let (recent, negated) = Default::default();
        Selector { program: Program::for_kernel(kernel), cpu, vector_bytes, recent, negated, runs_end: 0 }
    }

    /// `vectors` are in order of preference.
    pub fn allocate(mut self, kernel: &Kernel, vectors: &[u8]) -> Emitted<Allocation<Op>>
    where
        Self: Machine,
    {
        walk(kernel, &mut self)?;
        allocate(&self.program, [&INT_REGISTERS, vectors])
    }

    /// Emits an instruction whose first register is a new one.
    pub fn define(&mut self, class: Class, op: Op, sources: &[Reg]) -> Reg {
        let result = self.program.new_reg(class);
        self.emit(op, (result, Role::Write), sources)
    }

    pub fn emit(&mut self, op: Op, first: (Reg, Role), sources: &[Reg]) -> Reg {
        self.program.push(op, std::iter::once(first).chain(sources.iter().map(|&source| (source, Role::Read))));
        first.0
    }

    pub fn vector(&mut self, form: Form, sources: &[Reg]) -> Reg {
        self.define(Class::Vector, Op::Plain(form), sources)
    }

    /// An instruction that also reads its destination.
    pub fn update(&mut self, form: Form, target: Reg, sources: &[Reg]) -> Reg {
        self.emit(Op::Plain(form), (target, Role::Modify), sources)
    }

    /// The address as one register, for the instructions that take no offset.
    pub fn pointer(&mut self, memory: Memory<Reg>) -> Reg {
        if memory.offset == 0 {
            memory.base
        } else {
            self.define(Class::Int, Op::AddImmediate(memory.offset), &[memory.base])
        }
    }

    /// What `negate` makes of 32-bit lanes.
    pub fn negative(&mut self, amounts: Reg, negate: Form) -> Reg {
        if let Some(amount) = self.program.as_splat(amounts) {
            return self.program.constant(Constant::Splat(amount.wrapping_neg()));
        }
        let negated = self.negated.get(&amounts).copied().unwrap_or_else(|| self.vector(negate, &[amounts]));
        *self.negated.entry(amounts).or_insert(negated)
    }

    /// The first of `count` adjacent registers among the high 16, which are handed out in turn. It is aligned to the run.
    pub fn next_run(&mut self, count: usize) -> usize {
        let first = Some(self.runs_end.next_multiple_of(count.next_power_of_two())).filter(|first| first + count <= 16);
        self.runs_end = first.unwrap_or(0) + count;
        16 + first.unwrap_or(0)
    }
}
