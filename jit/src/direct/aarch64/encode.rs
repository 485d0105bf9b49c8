//! Encodes allocated instructions as a function of the Arm procedure call standard.

use super::encoding::*;
use super::selector::Op;
use crate::direct::allocate::{Allocated, Allocation};
use crate::direct::pool::Pool;
use crate::direct::program::{Class, Constant};
use crate::machine::{Declined, Emitted};

/// Holds an address or an immediate for the next instruction.
const SCRATCH: u8 = 16;
const SP: u8 = 31;
/// The smallest guard page. A frame must not step over it.
const MAX_FRAME: usize = 4096 - 16;
const TOO_LONG: Declined = Declined("a kernel of more than a megabyte");

pub fn encode(Allocation { code, slots, used }: Allocation<Op>) -> Emitted<Vec<u8>> {
    // From the stack pointer up: the vector slots, the integer slots, and the registers that the caller keeps. Of a
    // vector register it keeps the low half. The kernel calls nothing, so it needs no frame record.
    let saved = |class: Class, range: std::ops::Range<u8>| {
        range.filter(move |reg| used[class as usize] & 1 << reg != 0).map(move |reg| (class, reg))
    };
    let saved: Vec<(Class, u8)> = saved(Class::Int, 19..29).chain(saved(Class::Vector, 8..16)).collect();
    let word_slot = |index: usize| (16 * slots[Class::Vector as usize] + 8 * index) as i64;
    let frame = (word_slot(slots[Class::Int as usize] + saved.len()) as usize).next_multiple_of(16);
    if frame > MAX_FRAME {
        return Err(Declined("a stack frame of more than a page"));
    }
    let slot = |load: bool, class: Class, index: usize| match class {
        Class::Int => Transfer::new(load, false, 8, word_slot(index)),
        Class::Vector => Transfer::new(load, true, 16, 16 * index as i64),
    };
    let keep = |words: &mut Words, load: bool| {
        for (index, &(class, reg)) in saved.iter().enumerate() {
            words.transfer(
                Transfer {
                    vector: class == Class::Vector,
                    ..slot(load, Class::Int, slots[Class::Int as usize] + index)
                },
                &[reg, SP],
            );
        }
    };

    let (mut words, mut labels, mut pool, mut literals) = (Words(vec![BTI_C]), Vec::new(), Pool::default(), Vec::new());
    words.add(SP, SP, -(frame as i64));
    keep(&mut words, false);
    for inst in code {
        match inst {
            Allocated::Op(Op::Plain(form), regs) => words.0.push(form.with(&regs)),
            Allocated::Op(Op::Transfer(transfer), regs) => words.transfer(transfer, &regs),
            Allocated::Op(Op::AddImmediate(value), regs) => words.add(regs[0], regs[1], value),
            Allocated::Op(Op::MoveImmediate(value), regs) => {
                words.0.extend(move_immediate(value).map(|form| form.with(&regs)))
            }
            Allocated::Op(Op::Repeat(label), _) => {
                words.0.push(branch_unless_equal(4 * (labels[label] - words.0.len() as i64)).ok_or(TOO_LONG)?)
            }
            Allocated::Label(_) => labels.push(words.0.len() as i64),
            Allocated::Move { class: Class::Int, to, from } => words.0.push(MOV_X.with(&[to, from])),
            Allocated::Move { to, from, .. } => words.0.push(ORR.with(&[to, from, from])),
            Allocated::Spill { class, reg, slot: index } => words.transfer(slot(false, class, index), &[reg, SP]),
            Allocated::Reload { class, reg, slot: index } => words.transfer(slot(true, class, index), &[reg, SP]),
            Allocated::Constant { reg, constant } => {
                let bytes = match constant {
                    Constant::Splat(bits) => bits.to_le_bytes().repeat(4),
                    Constant::Bytes(bytes) => bytes,
                };
                if bytes.iter().any(|&byte| byte != bytes[0]) {
                    literals.push((words.0.len(), reg, pool.place(&bytes)));
                }
                words.0.push(movi_bytes(bytes[0]).with(&[reg]));
            }
        }
    }
    keep(&mut words, true);
    words.add(SP, SP, frame as i64);
    words.0.push(RET);

    let mut code: Vec<u8> = words.0.into_iter().flat_map(u32::to_le_bytes).collect();
    let start = pool.append_to(&mut code);
    // A constant whose bytes differ is loaded from the pool, in place of its `movi`.
    for (index, reg, offset) in literals {
        let load = load_literal((start + offset - 4 * index) as i64).ok_or(TOO_LONG)?;
        code[4 * index..][..4].copy_from_slice(&load.with(&[reg]).to_le_bytes());
    }
    Ok(code)
}

struct Words(Vec<u32>);

impl Words {
    /// `to = from + value`, without touching the flags.
    fn add(&mut self, to: u8, from: u8, value: i64) {
        let low = value % 4096;
        match (add_immediate(value), add_immediate(value - low).zip(add_immediate(low))) {
            _ if value == 0 && to == from => {}
            (Some(form), _) => self.0.push(form.with(&[to, from])),
            (_, Some((high, low))) => self.0.extend([high.with(&[to, from]), low.with(&[to, to])]),
            _ => {
                self.0.extend(move_immediate(value).map(|form| form.with(&[SCRATCH])));
                self.0.push(ADD_EXTENDED_X.with(&[to, from, SCRATCH]));
            }
        }
    }

    /// Pairs and post-indexed accesses are only ever made with offsets that fit.
    fn transfer(&mut self, transfer: Transfer, regs: &[u8]) {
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
