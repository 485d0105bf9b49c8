//! Encodes allocated instructions as a function of the Arm procedure call standard.

use super::encoding::*;
use super::neon::BYTES;
use super::selector::Op;
use super::streaming::Mode;
use crate::direct::allocate::{Allocated, Allocation};
use crate::direct::pool::Pool;
use crate::direct::program::{Class, Constant};
use crate::machine::{Declined, Emitted};

/// Holds an address or an immediate for the next instruction.
pub const SCRATCH: u8 = 16;
const SP: u8 = 31;
/// The smallest guard page, which a frame must not step over.
const PAGE: usize = 4096;
const TOO_LONG: Declined = Declined("a kernel of more than a megabyte");

/// A kernel is in streaming mode if it has a `mode`.
pub fn encode(Allocation { code, slots, used }: Allocation<Op>, mode: Option<Mode>) -> Emitted<Vec<u8>> {
    // Entering streaming mode and leaving it both clear all vector registers.
    let used = [used[Class::Int as usize], if mode.is_some() { u32::MAX } else { used[Class::Vector as usize] }];
    let saved = |class: Class, range: std::ops::Range<u8>| {
        range.filter(move |reg| used[class as usize] & 1 << reg != 0).map(move |reg| (class, reg))
    };
    let saved = saved(Class::Int, 19..29).chain(saved(Class::Vector, 8..16)).collect();
    let (words, labels, pool, literals) = Default::default();
    let mut function = Function { words, mode, slots, saved, labels, pool, literals };

    function.words.0.push(BTI_C);
    function.mode.iter().for_each(|mode| mode.compare_length(&mut function.words));
    let refusal = function.mode.as_ref().map(|_| function.words.0.len());
    function.words.0.extend(refusal.map(|_| 0));
    function.enter();
    code.into_iter().try_for_each(|inst| function.instruction(inst))?;
    function.leave();
    if let Some(at) = refusal {
        function.words.0[at] = branch_unless_equal(4 * (function.words.0.len() - at) as i64).ok_or(TOO_LONG)?;
    }
    function.words.0.push(RET);
    function.finish()
}

/// From the stack pointer up, its frame has the vector slots, the integer slots, and the registers that the caller keeps.
/// Of a vector register that is the low 64 bits. The kernel calls nothing, so it needs no frame record.
struct Function {
    words: Words,
    mode: Option<Mode>,
    slots: [usize; 2],
    saved: Vec<(Class, u8)>,
    labels: Vec<i64>,
    pool: Pool,
    /// The instructions that are to reach into the pool, each with its register and its offset there.
    literals: Vec<(usize, u8, usize)>,
}

impl Function {
    fn vector_bytes(&self) -> usize {
        self.mode.as_ref().map_or(BYTES, |mode| mode.bytes)
    }

    fn word_slot(&self, index: usize) -> i64 {
        (self.vector_bytes() * self.slots[Class::Vector as usize] + 8 * index) as i64
    }

    fn frame(&self) -> usize {
        (self.word_slot(self.slots[Class::Int as usize] + self.saved.len()) as usize).next_multiple_of(16)
    }

    fn keep(&mut self, load: bool) {
        for (index, &(class, reg)) in (self.slots[Class::Int as usize]..).zip(&self.saved) {
            let transfer = Transfer::new(load, class == Class::Vector, 8, self.word_slot(index));
            self.words.transfer(transfer, &[reg, SP]);
        }
    }

    fn enter(&mut self) {
        for _ in 0..self.frame() / PAGE {
            self.words.add(SP, SP, -(PAGE as i64));
            self.words.transfer(Transfer::new(false, false, 8, 0), &[0, SP]);
        }
        self.words.add(SP, SP, -((self.frame() % PAGE) as i64));
        self.keep(false);
        self.mode.iter().for_each(|mode| mode.enter(&mut self.words));
    }

    fn leave(&mut self) {
        self.words.0.extend(self.mode.as_ref().map(|_| sve::SMSTOP));
        self.keep(true);
        self.words.add(SP, SP, self.frame() as i64);
    }

    fn instruction(&mut self, inst: Allocated<Op>) -> Emitted<()> {
        let (words, mode) = (&mut self.words, self.mode.as_ref());
        let streaming = || mode.expect("only streaming mode selects this");
        match inst {
            Allocated::Op(Op::Plain(form), regs) => words.push(form, &regs),
            Allocated::Op(Op::Transfer(transfer), regs) => words.transfer(transfer, &regs),
            Allocated::Op(Op::AddImmediate(value), regs) => words.add(regs[0], regs[1], value),
            Allocated::Op(Op::MoveImmediate(value), regs) => words.set(regs[0], value),
            Allocated::Op(Op::Repeat(label), _) => {
                words.0.push(branch_unless_equal(4 * (self.labels[label] - words.0.len() as i64)).ok_or(TOO_LONG)?)
            }
            Allocated::Op(Op::Streamed { load, bytes, offset }, regs) => {
                streaming().transfer(words, load, bytes, [regs[0], regs[1]], offset);
            }
            Allocated::Op(Op::Partial(form, bytes), regs) => {
                let form = streaming().for_first(words, form, bytes);
                words.push(form, &regs);
            }
            Allocated::Label(_) => self.labels.push(words.0.len() as i64),
            Allocated::Move { class: Class::Int, to, from } => words.push(MOV_X, &[to, from]),
            Allocated::Move { to, from, .. } => words.push(mode.map_or(ORR, |_| sve::ORR), &[to, from, from]),
            Allocated::Spill { class, reg, slot } => self.slot(false, class, reg, slot),
            Allocated::Reload { class, reg, slot } => self.slot(true, class, reg, slot),
            Allocated::Constant { reg, constant } => self.constant(reg, constant),
        }
        Ok(())
    }

    fn slot(&mut self, load: bool, class: Class, reg: u8, index: usize) {
        let (word, vector) = (self.word_slot(index), (self.vector_bytes() * index) as i64);
        match (class, &self.mode) {
            (Class::Int, _) => self.words.transfer(Transfer::new(load, false, 8, word), &[reg, SP]),
            (_, None) => self.words.transfer(Transfer::new(load, true, BYTES, vector), &[reg, SP]),
            (_, Some(mode)) => mode.transfer(&mut self.words, load, mode.bytes, [reg, SP], vector),
        }
    }

    fn constant(&mut self, reg: u8, constant: Constant) {
        let bytes = match constant {
            Constant::Splat(bits) => bits.to_le_bytes().repeat(self.vector_bytes() / 4),
            Constant::Bytes(bytes) => bytes,
        };
        if bytes.iter().all(|&byte| byte == bytes[0]) {
            return self.words.push(if self.mode.is_some() { sve::dup_byte } else { movi_bytes }(bytes[0]), &[reg]);
        }
        self.literals.push((self.words.0.len(), reg, self.pool.place(&bytes)));
        self.words.0.push(0);
        self.mode.iter().for_each(|mode| mode.transfer(&mut self.words, true, mode.bytes, [reg, SCRATCH], 0));
    }

    fn finish(self) -> Emitted<Vec<u8>> {
        let mut code: Vec<u8> = self.words.0.into_iter().flat_map(u32::to_le_bytes).collect();
        let start = self.pool.append_to(&mut code);
        for (index, reg, offset) in self.literals {
            let distance = (start + offset - 4 * index) as i64;
            let word = match self.mode {
                Some(_) => address_at(distance).map(|form| form.with(&[SCRATCH])),
                None => load_literal(distance).map(|form| form.with(&[reg])),
            };
            code[4 * index..][..4].copy_from_slice(&word.ok_or(TOO_LONG)?.to_le_bytes());
        }
        Ok(code)
    }
}

#[derive(Default)]
pub struct Words(pub Vec<u32>);

impl Words {
    pub fn push(&mut self, form: Form, regs: &[u8]) {
        self.0.push(form.with(regs));
    }

    pub fn set(&mut self, reg: u8, value: i64) {
        self.0.extend(move_immediate(value).map(|form| form.with(&[reg])));
    }

    /// `to = from + value`, without touching the flags.
    pub fn add(&mut self, to: u8, from: u8, value: i64) {
        let low = value % 4096;
        match (add_immediate(value), add_immediate(value - low).zip(add_immediate(low))) {
            _ if value == 0 && to == from => {}
            (Some(form), _) => self.0.push(form.with(&[to, from])),
            (_, Some((high, low))) => self.0.extend([high.with(&[to, from]), low.with(&[to, to])]),
            _ => {
                self.set(SCRATCH, value);
                self.0.push(ADD_EXTENDED_X.with(&[to, from, SCRATCH]));
            }
        }
    }

    /// Pairs and post-indexed accesses are only ever made with offsets that fit.
    pub fn transfer(&mut self, transfer: Transfer, regs: &[u8]) {
        if let Some(form) = transfer.form() {
            return self.0.push(form.with(regs));
        }
        let near = Some(transfer.offset % 4096)
            .filter(|&offset| Transfer { offset, ..transfer }.form().is_some())
            .unwrap_or(0);
        self.add(SCRATCH, regs[1], transfer.offset - near);
        self.transfer(Transfer { offset: near, ..transfer }, &[regs[0], SCRATCH]);
    }
}
