//! The state of instruction selection, and the vocabulary that instructions are written in.

use rustc_hash::FxHashMap;

use super::encoding::{Form, Transfer, lane_transfer};
use crate::cpu::Cpu;
use crate::direct::program::{Class, Program, Reg, Role};
use crate::machine::Memory;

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
}

/// How a register was made, where a later instruction can do that itself. The first then dies unused.
#[derive(Clone, Copy)]
pub enum Origin {
    /// One lane of a register, repeated.
    Lane {
        source: Reg,
        offset: usize,
        bytes: usize,
    },
    UpperHalf(Reg),
    ShiftedRight(Reg, u8),
}

pub struct Selector<'a> {
    pub program: Program<Op>,
    pub cpu: &'a Cpu,
    /// These two hold only since the last loop began or ended.
    pub origins: FxHashMap<Reg, Origin>,
    pub negated: FxHashMap<Reg, Reg>,
}

impl Selector<'_> {
    pub fn new(program: Program<Op>, cpu: &Cpu) -> Selector<'_> {
        let (origins, negated) = Default::default();
        Selector { program, cpu, origins, negated }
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

    /// Loads `bytes` bytes to `offset` in `vector`, or to the start of a new one.
    pub fn load_lane(&mut self, vector: Option<Reg>, offset: usize, bytes: usize, from: Memory<Reg>) -> Reg {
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

    pub fn store_lane(&mut self, vector: Reg, offset: usize, bytes: usize, to: Memory<Reg>) {
        let (op, base) = match offset {
            0 => (Op::Transfer(Transfer::new(false, true, bytes, to.offset)), to.base),
            _ => (Op::Plain(lane_transfer(false, offset, bytes)), self.pointer(to)),
        };
        self.emit(op, (vector, Role::Read), &[base]);
    }
}
