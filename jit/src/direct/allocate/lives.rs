//! Where each virtual register is needed.

use std::ops::{Index, RangeInclusive};

use smallvec::SmallVec;

use crate::direct::program::{Action, Program, Reg, Role};

/// An instruction that names a register.
#[derive(Clone, Copy)]
pub struct Mention {
    pub inst: usize,
    pub reads: bool,
    pub writes: bool,
}

#[derive(Default)]
pub struct Life {
    pub mentions: SmallVec<[Mention; 3]>,
    /// How many of them lie behind the allocator.
    passed: usize,
    /// Its first and last instruction. A constant is there from the start, and what comes from outside a loop lasts to
    /// that loop's end.
    pub start: usize,
    pub end: usize,
    /// The load that made it, if repeating that gives the same value for all of its life.
    pub reload: Option<usize>,
    /// The register that it is last copied to.
    pub becomes: Option<Reg>,
}

pub struct Lives(Vec<Life>);

impl Index<Reg> for Lives {
    type Output = Life;

    fn index(&self, reg: Reg) -> &Life {
        &self.0[reg.index()]
    }
}

impl Life {
    pub fn next(&self) -> Option<Mention> {
        self.mentions.get(self.passed).copied()
    }

    pub fn within(&self, insts: RangeInclusive<usize>) -> &[Mention] {
        let before = |limit: usize| self.mentions.partition_point(|mention| mention.inst < limit);
        &self.mentions[before(*insts.start())..before(insts.end() + 1)]
    }
}

impl Lives {
    pub fn of<Op>(program: &Program<Op>, live: &[bool]) -> Lives {
        let mut lives: Vec<Life> = program.regs.iter().map(|_| Life::default()).collect();
        for (index, inst) in program.insts.iter().enumerate().filter(|(index, _)| live[*index]) {
            for &(reg, role) in &inst.regs {
                let (reads, writes, life) = (role != Role::Write, role != Role::Read, &mut lives[reg.index()]);
                match life.mentions.last_mut().filter(|last| last.inst == index) {
                    Some(last) => (last.reads, last.writes) = (last.reads || reads, last.writes || writes),
                    None => life.mentions.push(Mention { inst: index, reads, writes }),
                }
                life.becomes = (matches!(inst.action, Action::Move) && reads).then(|| inst.regs[0].0);
            }
        }
        for (life, info) in lives.iter_mut().zip(&program.regs) {
            let (Some(first), Some(last)) = (life.mentions.first(), life.mentions.last()) else { continue };
            life.start = if info.constant.is_some() { 0 } else { first.inst };
            let around = program.loops.iter().find(|range| range.contains(&last.inst) && *range.start() > life.start);
            life.end = around.map_or(last.inst, |range| *range.end());
        }
        for reg in (0..lives.len()).filter(|&reg| program.regs[reg].is_loaded) {
            let life = &lives[reg];
            let [_, rest @ ..] = &life.mentions[..] else { continue };
            let [_, (base, _)] = program.insts[life.start].regs[..] else { continue };
            let is_constant = |mentions: &[Mention]| mentions.iter().all(|mention| !mention.writes);
            let repeats = is_constant(rest)
                && lives[base.index()].end >= life.end
                && is_constant(lives[base.index()].within(life.start..=life.end));
            lives[reg].reload = repeats.then_some(life.start);
        }
        Lives(lives)
    }

    /// Notes that the allocator has come to `inst`.
    pub fn pass(&mut self, reg: Reg, inst: usize) {
        let life = &mut self.0[reg.index()];
        life.passed += usize::from(life.next().is_some_and(|next| next.inst == inst));
    }
}
