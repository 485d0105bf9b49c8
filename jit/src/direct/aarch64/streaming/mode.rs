//! Entering and leaving streaming mode as the procedure call standard asks, and what the encoder needs in between.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use tosajit_image::abi::WRONG_LENGTH;

use crate::direct::aarch64::encode::{SCRATCH, Words};
use crate::direct::aarch64::encoding::sve::*;
use crate::direct::aarch64::encoding::{
    CMP_X, Form, SUBS_ONE_X, Transfer, add_immediate, branch_if_equal, branch_if_zero, branch_unless_equal,
};
use crate::direct::aarch64::selector::Op;
use crate::direct::allocate::Allocated;

/// The predicate that is set where it is needed. Those after it, up to the last that a load can name, are set once.
const ON_DEMAND: u8 = 2;
const CONSTANT_PREDICATES: usize = 5;
/// Free until the kernel's own code starts.
const BLOCK: u8 = 9;
const BUFFER: u8 = 10;
const COUNT: u8 = 11;
const SLICE: u8 = 12;
const ZERO_REGISTER: u8 = 31;

pub struct Mode {
    pub bytes: usize,
    /// The bytes for which each constant predicate holds.
    lengths: Vec<usize>,
    counts_registers: bool,
}

impl Mode {
    pub fn new(bytes: usize, code: &[Allocated<Op>]) -> Mode {
        let (mut uses, mut counts_registers) = (FxHashMap::<usize, usize>::default(), false);
        for inst in code {
            match *inst {
                Allocated::Op(Op::Streamed { bytes: part, .. } | Op::Partial(_, part), _) if part < bytes => {
                    *uses.entry(part).or_default() += 1;
                }
                Allocated::Op(Op::Plain(form), _) => counts_registers |= form.loads_several(),
                _ => {}
            }
        }
        let mut lengths: Vec<usize> = uses.keys().copied().collect();
        lengths.sort_by_key(|length| (Reverse(uses[length]), *length));
        lengths.truncate(CONSTANT_PREDICATES);
        Mode { bytes, lengths, counts_registers }
    }

    /// A thread whose registers are of another length gets its result, and comes to the next instruction. Others skip that.
    pub fn compare_length(&self, words: &mut Words) {
        words.push(RDSVL, &[BLOCK]);
        words.set(SCRATCH, self.bytes as i64);
        words.push(CMP_X, &[BLOCK, SCRATCH]);
        words.0.push(branch_if_equal(12));
        words.set(0, WRONG_LENGTH.into());
    }

    pub fn enter(&self, words: &mut Words) {
        commit_lazy_save(words);
        words.0.push(SMSTART);
        words.push(PTRUE, &[0]);
        words.0.extend(self.counts_registers.then_some(PTRUE_PN8));
        (ON_DEMAND + 1..).zip(&self.lengths).for_each(|(predicate, &bytes)| set_predicate(words, predicate, bytes));
    }

    /// `form` under a predicate for the first `bytes`. Setting one changes the flags.
    pub fn for_first(&self, words: &mut Words, form: Form, bytes: usize) -> Form {
        form.under(match (ON_DEMAND + 1..).zip(&self.lengths).find(|(_, length)| **length == bytes) {
            Some((predicate, _)) => predicate,
            None if bytes == self.bytes => 0,
            None => {
                set_predicate(words, ON_DEMAND, bytes);
                ON_DEMAND
            }
        })
    }

    /// Loads or stores the first `bytes` of the register `reg`.
    pub fn transfer(&self, words: &mut Words, load: bool, bytes: usize, [reg, base]: [u8; 2], offset: i64) {
        let form =
            |registers: i64| if bytes == self.bytes { whole(load, registers) } else { predicated(load, registers) };
        let near = (offset % self.bytes as i64 == 0).then(|| form(offset / self.bytes as i64)).flatten();
        let chosen = near.or(form(0)).expect("no offset always fits");
        let chosen = if bytes == self.bytes { chosen } else { self.for_first(words, chosen, bytes) };
        if near.is_none() {
            words.add(SCRATCH, base, offset);
        }
        words.push(chosen, &[reg, if near.is_none() { SCRATCH } else { base }]);
    }
}

fn set_predicate(words: &mut Words, predicate: u8, bytes: usize) {
    words.set(SCRATCH, bytes as i64);
    words.push(WHILELO, &[predicate, SCRATCH]);
}

/// A caller that has live data in ZA leaves a block at TPIDR2_EL0, with a buffer and a number of rows. Whoever needs ZA
/// saves those there, and clears the register to say so.
fn commit_lazy_save(words: &mut Words) {
    let mut skips = Vec::new();
    let mut skip_if_zero = |words: &mut Words, reg: u8| {
        skips.push((words.0.len(), reg));
        words.0.push(0);
    };
    words.push(MRS_TPIDR2, &[BLOCK]);
    skip_if_zero(words, BLOCK);
    for (reg, bytes, offset) in [(BUFFER, 8, 0), (COUNT, 2, 8)] {
        words.transfer(Transfer::new(true, false, bytes, offset), &[reg, BLOCK]);
        skip_if_zero(words, reg);
    }
    words.set(SLICE, 0);
    let start = words.0.len();
    words.push(STR_ZA_AT_W12, &[BUFFER]);
    words.push(ADDSVL_ONE, &[BUFFER, BUFFER]);
    words.push(add_immediate(1).expect("it fits"), &[SLICE, SLICE]);
    words.push(SUBS_ONE_X, &[COUNT, COUNT]);
    words.0.push(branch_unless_equal(4 * (start as i64 - words.0.len() as i64)).expect("it is near"));
    for (at, reg) in skips {
        let past = words.0.len() + usize::from(reg == BLOCK);
        words.0[at] = branch_if_zero(4 * (past - at)).with(&[reg]);
    }
    words.push(MSR_TPIDR2, &[ZERO_REGISTER]);
}
