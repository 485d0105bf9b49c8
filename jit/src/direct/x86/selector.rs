//! The state of instruction selection, and the vocabulary that instructions are written in.

use iced_x86::{Code, Register};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::cpu::Cpu;
use crate::cpu::Feature;
use crate::direct::program::{Class, Constant, Program, Reg, Role};
use crate::machine::{Declined, Emitted, Memory};

/// The mask register for a comparison or a gather, which the very next instruction consumes.
pub const SCRATCH_MASK: Register = Register::K1;
/// The others hold constants for the whole kernel.
pub const CONSTANT_MASKS: [Register; 6] =
    [Register::K2, Register::K3, Register::K4, Register::K5, Register::K6, Register::K7];

/// An instruction whose virtual registers are listed apart, in the order of its operands.
#[derive(Clone)]
pub struct Op {
    pub code: Code,
    pub args: SmallVec<[Arg; 4]>,
}

#[derive(Clone, Copy)]
pub enum Arg {
    /// A register, at the width of the family that starts with `Register`.
    Reg(Reg, Role, Register),
    /// `[base + index * scale + offset]`.
    Memory {
        base: Reg,
        index: Option<(Reg, Register, u8)>,
        offset: i32,
    },
    Fixed(Register),
    Imm8(u8),
    /// Sign-extended to 64 bits.
    Imm32(i32),
    Label(usize),
    /// Not an operand: the write mask, and whether it zeroes the other lanes.
    Mask(Register, bool),
}

pub const XMM: Register = Register::XMM0;
pub const YMM: Register = Register::YMM0;
pub const ZMM: Register = Register::ZMM0;
pub const R32: Register = Register::EAX;
pub const R64: Register = Register::RAX;

pub fn read(reg: Reg, family: Register) -> Arg {
    Arg::Reg(reg, Role::Read, family)
}

pub fn modify(reg: Reg, family: Register) -> Arg {
    Arg::Reg(reg, Role::Modify, family)
}

pub fn imm32(value: i64) -> Emitted<i32> {
    i32::try_from(value).map_err(|_| Declined("an offset beyond 2 GiB"))
}

pub fn at(memory: Memory<Reg>) -> Emitted<Arg> {
    Ok(Arg::Memory { base: memory.base, index: None, offset: imm32(memory.offset)? })
}

pub struct Selector<'a> {
    pub program: Program<Op>,
    pub cpu: &'a Cpu,
    pub avx512: bool,
    /// The values of `CONSTANT_MASKS`.
    pub masks: Vec<u64>,
    /// Multipliers with their odd lanes moved down, as made since the last loop began or ended.
    pub odd_lanes: FxHashMap<Reg, Reg>,
    /// Where registers were loaded from, since a loop began or ended or a pointer moved.
    pub origins: FxHashMap<Reg, Memory<Reg>>,
}

impl Selector<'_> {
    pub fn new(program: Program<Op>, cpu: &Cpu) -> Selector<'_> {
        let (masks, odd_lanes, origins) = Default::default();
        Selector { program, cpu, avx512: cpu.has(Feature::Avx512), masks, odd_lanes, origins }
    }

    pub fn width(&self) -> usize {
        if self.avx512 { 64 } else { 32 }
    }

    /// The family of whole registers.
    pub fn full(&self) -> Register {
        self.pick([YMM, ZMM])
    }

    /// The AVX2 or the AVX-512 one of a pair.
    pub fn pick<T: Copy>(&self, pair: [T; 2]) -> T {
        pair[usize::from(self.avx512)]
    }

    pub fn emit(&mut self, code: Code, args: &[Arg]) {
        let mut regs: SmallVec<[(Reg, Role); 4]> = SmallVec::new();
        for arg in args {
            match *arg {
                Arg::Reg(reg, role, _) => regs.push((reg, role)),
                Arg::Memory { base, index, .. } => regs.extend(
                    [Some(base), index.map(|index| index.0)].into_iter().flatten().map(|reg| (reg, Role::Read)),
                ),
                _ => {}
            }
        }
        self.program.push(Op { code, args: args.into() }, regs);
    }

    /// Emits an instruction whose first operand is a new register of `family`.
    pub fn define(&mut self, code: Code, family: Register, rest: &[Arg]) -> Reg {
        let result = self.program.new_reg(if family == R32 || family == R64 { Class::Int } else { Class::Vector });
        let mut args: SmallVec<[Arg; 5]> = SmallVec::from_slice(&[Arg::Reg(result, Role::Write, family)]);
        args.extend_from_slice(rest);
        self.emit(code, &args);
        result
    }

    /// An instruction on whole registers, with an immediate if there is one.
    pub fn vector(&mut self, codes: [Code; 2], sources: &[Reg], immediate: Option<u8>) -> Reg {
        let args: SmallVec<[Arg; 4]> =
            sources.iter().map(|&source| read(source, self.full())).chain(immediate.map(Arg::Imm8)).collect();
        self.define(self.pick(codes), self.full(), &args)
    }

    pub fn two(&mut self, codes: [Code; 2], a: Reg, b: Reg) -> Reg {
        self.vector(codes, &[a, b], None)
    }

    /// An instruction that also reads its destination.
    pub fn update(&mut self, codes: [Code; 2], target: Reg, a: Reg, b: Reg) -> Reg {
        self.emit(self.pick(codes), &[modify(target, self.full()), read(a, self.full()), read(b, self.full())]);
        target
    }

    pub fn mask(&mut self, bits: u64) -> Emitted<Register> {
        if !self.masks.contains(&bits) {
            self.masks.push(bits);
        }
        let known = self.masks.iter().zip(CONSTANT_MASKS).find(|(known, _)| **known == bits);
        known.map(|(_, register)| register).ok_or(Declined("too many different masks"))
    }

    /// A constant whose lane `i`, of `size` bytes, is `value(i)`.
    pub fn lanes_of(&mut self, size: usize, value: impl Fn(usize) -> i64) -> Reg {
        let bytes = (0..self.width() / size).flat_map(|lane| value(lane).to_le_bytes().into_iter().take(size));
        self.program.constant(Constant::Bytes(bytes.collect()))
    }

    pub fn repeated(&mut self, bits: i32) -> Reg {
        self.program.constant(Constant::Splat(bits))
    }
}
