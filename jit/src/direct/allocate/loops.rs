//! Chooses the values that a loop has in registers when an iteration starts, and brings them back there when it ends.

use std::cmp::Reverse;

use super::{Allocated, Allocator};
use crate::direct::program::{Class, Reg};
use crate::machine::Emitted;

/// A loop is taken to run this many times.
const ITERATIONS: usize = 8;
/// An instruction names at most this many registers, so what a loop carries may have all the others.
const OPERANDS: usize = 4;
/// Where not all that a loop reads can stay, the rest passes through this many registers.
const PASSING: usize = 2;

pub struct Header {
    /// The label and the branch.
    pub start: usize,
    pub end: usize,
    pub is_innermost: bool,
    /// For each class, what each register holds.
    pub holders: [[Option<Reg>; 32]; 2],
    /// Those of them whose values are not in memory.
    unsaved: Vec<Reg>,
}

/// A value from outside a loop that the loop names.
struct Visitor {
    reg: Reg,
    is_written: bool,
    /// How often one iteration names it.
    weight: usize,
}

impl<Op: Clone> Allocator<'_, Op> {
    pub(super) fn enter_loop(&mut self, label: usize) -> Emitted<()> {
        let (start, end) = self.program.loops[label].clone().into_inner();
        let is_innermost = self.program.loops.get(label + 1).is_none_or(|next| *next.start() > end);
        let (visitors, own) = self.survey(label);
        // Reloading a vector may need an integer register.
        for class in [Class::Vector, Class::Int] {
            self.files.iter_mut().for_each(|file| file.locked = 0);
            let visitors: Vec<&Visitor> = visitors.iter().filter(|visitor| self.class(visitor.reg) == class).collect();
            let kept = self.choose_kept(class, &visitors, own[class as usize], is_innermost);
            for reg in self.files[class as usize].holders.into_iter().flatten() {
                if kept.contains(&reg) { self.lock(reg) } else { self.evict(reg) }
            }
            for reg in kept {
                // Only a value that is kept to some registers can find them all taken.
                if self.program.regs[reg.index()].allowed & !self.files[class as usize].locked != 0 {
                    self.fetch(reg)?;
                }
            }
        }
        for visitor in visitors.iter().filter(|visitor| visitor.is_written) {
            let held = &mut self.held[visitor.reg.index()];
            held.is_saved &= held.real.is_none();
        }
        let holders = [0, 1].map(|class| self.files[class].holders);
        let unsaved =
            holders.iter().flatten().flatten().copied().filter(|reg| !self.held[reg.index()].is_saved).collect();
        self.open.push(Header { start, end, is_innermost, holders, unsaved });
        Ok(())
    }

    /// A loop's visitors, the most used first, and for each class the most values of its own that it has at once.
    fn survey(&self, label: usize) -> (Vec<Visitor>, [usize; 2]) {
        let (start, end) = self.program.loops[label].clone().into_inner();
        let inner = || self.program.loops[label + 1..].iter().take_while(|range| *range.start() < end);
        let (mut visitors, mut changes) = (Vec::new(), vec![[0isize; 2]; end - start + 1]);
        for (index, inst) in self.program.insts.iter().enumerate().take(end).skip(start) {
            for (position, &(reg, _)) in inst.regs.iter().enumerate() {
                let life = &self.lives[reg];
                let is_first = life.next().is_some_and(|next| next.inst == index)
                    && inst.regs[..position].iter().all(|&(other, _)| other != reg);
                if is_first && life.start > start {
                    changes[life.start - start][self.class(reg) as usize] += 1;
                    changes[life.end.max(life.start + 1) - start][self.class(reg) as usize] -= 1;
                } else if is_first && (self.held[reg.index()].real.is_some() || self.held[reg.index()].is_saved) {
                    let mentions = life.within(start..=end);
                    let runs =
                        |inst: usize| ITERATIONS.saturating_pow(inner().filter(|r| r.contains(&inst)).count() as u32);
                    let weight = mentions.iter().fold(0, |sum: usize, mention| sum.saturating_add(runs(mention.inst)));
                    visitors.push(Visitor { reg, is_written: mentions.iter().any(|mention| mention.writes), weight });
                }
            }
        }
        visitors.sort_by_key(|visitor| Reverse(visitor.weight));
        let peak = |class: usize| {
            let step =
                |(now, most): (isize, isize), change: &[isize; 2]| (now + change[class], most.max(now + change[class]));
            changes.iter().fold((0, 0), step).1 as usize
        };
        (visitors, [0, 1].map(peak))
    }

    /// First come the sums that the loop carries and an innermost loop's pointers, then the other visitors, and then
    /// what only waits for the loop to end.
    fn choose_kept(&self, class: Class, visitors: &[&Visitor], own: usize, is_innermost: bool) -> Vec<Reg> {
        let file = &self.files[class as usize];
        let room = file.order.len().saturating_sub(own);
        let (carried, others): (Vec<&Visitor>, Vec<&Visitor>) =
            visitors.iter().partition(|visitor| visitor.is_written && (class == Class::Vector || is_innermost));
        let is_visitor = |reg: &Reg| visitors.iter().any(|visitor| visitor.reg == *reg);
        let mut waiting: Vec<Reg> = file.holders.into_iter().flatten().filter(|reg| !is_visitor(reg)).collect();
        waiting.sort_by_key(|&reg| self.next_use(reg));
        let count = match visitors.len() <= room {
            true => room,
            false => room.saturating_sub(PASSING).max(carried.len().min(file.order.len() - OPERANDS)),
        };
        carried.iter().chain(&others).map(|visitor| visitor.reg).chain(waiting).take(count).collect()
    }

    /// Puts everything where the next iteration expects it. None of the instructions for that changes the flags.
    pub(super) fn restore_header(&mut self) -> Emitted<()> {
        for class in [Class::Vector, Class::Int] {
            let wanted = self.open.last().expect("a loop is open").holders[class as usize];
            for reg in self.files[class as usize].holders.into_iter().flatten() {
                if !wanted.contains(&Some(reg)) {
                    self.release_if_dead(reg);
                    self.evict(reg);
                }
            }
            let mut astray: Vec<(u8, Reg)> = (0..).zip(wanted).filter_map(|(real, reg)| Some((real, reg?))).collect();
            astray.retain(|&(real, reg)| self.held[reg.index()].real != Some(real));
            while !astray.is_empty() {
                let holders = self.files[class as usize].holders;
                let Some(next) = astray.iter().position(|&(real, _)| holders[usize::from(real)].is_none()) else {
                    // They are in each other's places.
                    self.evict(holders[usize::from(astray[0].0)].expect("it is taken"));
                    continue;
                };
                let (real, reg) = astray.swap_remove(next);
                match self.held[reg.index()].real {
                    Some(from) => self.code.push(Allocated::Move { class, to: real, from }),
                    None => self.load(reg, real)?,
                }
                self.vacate(reg);
                self.put(reg, real);
            }
        }
        Ok(())
    }

    pub(super) fn leave_loop(&mut self) {
        let header = self.open.pop().expect("a loop is open");
        header.unsaved.iter().for_each(|reg| self.held[reg.index()].is_saved = false);
        header.holders.into_iter().flatten().flatten().for_each(|reg| self.release_if_dead(reg));
    }
}
