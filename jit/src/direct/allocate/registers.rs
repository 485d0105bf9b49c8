//! The real registers, and how values get into and out of them.

use smallvec::smallvec;

use super::{Allocated, Allocator};
use crate::direct::program::{Action, Class, Reg};
use crate::machine::{Declined, Emitted};

/// A use after the end of a loop counts as this many instructions further away.
const LOOP_EXIT: usize = 1 << 16;

/// The registers of one class. The masks have a bit for each.
pub struct File<'a> {
    pub order: &'a [u8],
    pub holders: [Option<Reg>; 32],
    /// Those that the current instruction needs.
    pub locked: u32,
    pub used: u32,
}

#[derive(Clone, Copy)]
pub struct Held {
    pub real: Option<u8>,
    /// The value is in memory too: in its slot, among the constants, or where it was loaded from.
    pub is_saved: bool,
}

impl File<'_> {
    pub fn new(order: &[u8]) -> File<'_> {
        File { order, holders: [None; 32], locked: 0, used: 0 }
    }
}

impl<Op: Clone> Allocator<'_, Op> {
    pub(super) fn class(&self, reg: Reg) -> Class {
        self.program.regs[reg.index()].class
    }

    pub(super) fn suits(&self, reg: Reg, real: u8) -> bool {
        self.program.regs[reg.index()].allowed & 1 << real != 0
    }

    /// In how many instructions the value is read, if it ever is.
    pub(super) fn next_use(&self, reg: Reg) -> Option<usize> {
        let (life, mut exits) = (&self.lives[reg], 0);
        for header in self.open.iter().rev() {
            if life.next().is_some_and(|next| next.inst <= header.end) || life.start > header.start {
                break;
            }
            if let Some(again) = life.within(header.start..=header.end).first() {
                return Some(exits + header.end - self.now + again.inst - header.start);
            }
            exits += LOOP_EXIT;
        }
        life.next().filter(|next| next.reads).map(|next| exits + next.inst - self.now)
    }

    pub(super) fn lock(&mut self, reg: Reg) {
        self.files[self.class(reg) as usize].locked |= self.held[reg.index()].real.map_or(0, |real| 1 << real);
    }

    pub(super) fn unlock(&mut self, reg: Reg) {
        self.files[self.class(reg) as usize].locked &= !self.held[reg.index()].real.map_or(0, |real| 1 << real);
    }

    /// Makes a free register that of `reg`.
    pub(super) fn put(&mut self, reg: Reg, real: u8) {
        let file = &mut self.files[self.class(reg) as usize];
        (file.holders[usize::from(real)], self.held[reg.index()].real) = (Some(reg), Some(real));
        file.used |= 1 << real;
    }

    /// Frees the register of `reg`, whatever it holds.
    pub(super) fn vacate(&mut self, reg: Reg) {
        if let Some(real) = self.held[reg.index()].real.take() {
            self.files[self.class(reg) as usize].holders[usize::from(real)] = None;
        }
    }

    /// Forgets the value.
    pub(super) fn release(&mut self, reg: Reg) {
        self.vacate(reg);
        self.held[reg.index()].is_saved = self.program.regs[reg.index()].constant.is_some();
    }

    pub(super) fn release_if_dead(&mut self, reg: Reg) {
        if self.next_use(reg).is_none() {
            self.release(reg);
        }
    }

    /// Leaves the value in memory alone.
    pub(super) fn evict(&mut self, reg: Reg) {
        if let Held { real: Some(real), is_saved: false } = self.held[reg.index()] {
            self.code.push(Allocated::Spill { class: self.class(reg), reg: real, slot: reg.index() });
            self.held[reg.index()].is_saved = true;
        }
        self.vacate(reg);
    }

    /// Has the value in a register, which is then locked.
    pub(super) fn fetch(&mut self, reg: Reg) -> Emitted<u8> {
        if self.held[reg.index()].real.is_none() {
            let real = self.take(reg, 0)?;
            self.load(reg, real)?;
        }
        self.lock(reg);
        Ok(self.held[reg.index()].real.expect("it has just been given one"))
    }

    /// Loads a value that is in memory.
    pub(super) fn load(&mut self, reg: Reg, real: u8) -> Emitted<()> {
        let program = self.program;
        let loading =
            match (&program.regs[reg.index()].constant, self.lives[reg].reload.map(|inst| &program.insts[inst])) {
                (Some(constant), _) => Allocated::Constant { reg: real, constant: constant.clone() },
                (_, Some(inst)) => {
                    let Action::Op(op) = &inst.action else { unreachable!("a load is an operation") };
                    let locked = self.files[Class::Int as usize].locked;
                    let base = self.fetch(inst.regs[1].0)?;
                    self.files[Class::Int as usize].locked = locked;
                    Allocated::Op(op.clone(), smallvec![real, base])
                }
                _ => Allocated::Reload { class: self.class(reg), reg: real, slot: reg.index() },
            };
        self.code.push(loading);
        Ok(())
    }

    /// Gives `reg` a register. It is best off where the loop wants it in the end, then in one of the `operands` that
    /// it is made from, and otherwise where nothing else is wanted.
    pub(super) fn take(&mut self, reg: Reg, operands: u32) -> Emitted<u8> {
        let class = self.class(reg) as usize;
        let (file, wanted) = (&self.files[class], self.open.last().map(|header| &header.holders[class]));
        let free = || file.order.iter().copied().filter(|&real| file.holders[usize::from(real)].is_none());
        let rank = |real: u8| match wanted.and_then(|holders| holders[usize::from(real)]) {
            Some(holder) if holder == reg || Some(holder) == self.lives[reg].becomes => 0,
            None if self.program.regs[reg.index()].preferred == Some(real) => 0,
            _ if operands & 1 << real != 0 => 1,
            None => 2,
            Some(_) => 3,
        };
        let real = match free().filter(|&real| self.suits(reg, real)).min_by_key(|&real| rank(real)) {
            Some(real) => real,
            None => self.make_room(reg)?,
        };
        self.put(reg, real);
        Ok(real)
    }

    /// A store costs as much as a load. In an innermost loop, any number of loads are better than the stack.
    fn make_room(&mut self, reg: Reg) -> Emitted<u8> {
        let (file, is_hot) =
            (&self.files[self.class(reg) as usize], self.open.last().is_some_and(|header| header.is_innermost));
        let unlocked = file.order.iter().copied().filter(|&real| file.locked & 1 << real == 0 && self.suits(reg, real));
        let holders = unlocked.filter_map(|real| Some((real, file.holders[usize::from(real)]?)));
        let idleness = |&(_, holder): &(u8, Reg)| {
            let needs_no_slot =
                self.program.regs[holder.index()].constant.is_some() || self.lives[holder].reload.is_some();
            let distance = self.next_use(holder).unwrap_or(usize::MAX / 2);
            (
                is_hot && (needs_no_slot || distance >= LOOP_EXIT),
                distance << u8::from(self.held[holder.index()].is_saved),
            )
        };
        let (real, holder) =
            holders.max_by_key(idleness).ok_or(Declined("an instruction names more registers than there are"))?;
        // A register that is free here is one that `reg` cannot have.
        let is_free = |to: u8| file.holders[usize::from(to)].is_none() && file.locked & 1 << to == 0;
        match file.order.iter().copied().find(|&to| is_free(to) && self.suits(holder, to)) {
            Some(to) if self.next_use(holder).is_some() => {
                self.code.push(Allocated::Move { class: self.class(holder), to, from: real });
                self.vacate(holder);
                self.put(holder, to);
            }
            _ => self.evict(holder),
        }
        Ok(real)
    }
}
