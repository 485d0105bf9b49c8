//! Register allocation, in one pass over the instructions.
//!
//! A value stays in its register until another needs the room. What goes then is what is needed last, and rather a value
//! that can be loaded again than one that must be stored first. Each loop starts and ends with the same values in the
//! same registers, and it chooses them for itself: so nothing around a loop, however long, takes a register from it.

mod lives;
mod loops;
mod registers;

use smallvec::SmallVec;

use super::program::{Action, Class, Constant, Program, Reg, Role};
use crate::machine::Emitted;
use lives::Lives;
use loops::Header;
use registers::{File, Held};

/// An instruction on real registers.
pub enum Allocated<Op> {
    Op(Op, SmallVec<[u8; 4]>),
    Label(usize),
    Move { class: Class, to: u8, from: u8 },
    Spill { class: Class, reg: u8, slot: usize },
    Reload { class: Class, reg: u8, slot: usize },
    Constant { reg: u8, constant: Constant },
}

pub struct Allocation<Op> {
    pub code: Vec<Allocated<Op>>,
    /// For each class, the number of its stack slots, and a bit for each register that is used.
    pub slots: [usize; 2],
    pub used: [u32; 2],
}

struct Allocator<'a, Op> {
    program: &'a Program<Op>,
    lives: Lives,
    /// The current instruction, and the loops around it, outermost first.
    now: usize,
    open: Vec<Header>,
    files: [File<'a>; 2],
    /// Where each virtual register's value is.
    held: Vec<Held>,
    /// Until the end, a slot is the number of the virtual register.
    code: Vec<Allocated<Op>>,
}

/// `registers` lists each class in order of preference. The integer ones begin with those of the parameters.
pub fn allocate<Op: Clone>(program: &Program<Op>, registers: [&[u8]; 2]) -> Emitted<Allocation<Op>> {
    let live = program.live_insts();
    let mut allocator = Allocator {
        program,
        lives: Lives::of(program, &live),
        now: 0,
        open: Vec::new(),
        files: registers.map(File::new),
        held: program.regs.iter().map(|info| Held { real: None, is_saved: info.constant.is_some() }).collect(),
        code: Vec::with_capacity(program.insts.len()),
    };
    for index in (0..program.insts.len()).filter(|&index| live[index]) {
        allocator.now = index;
        allocator.instruction()?;
    }
    let Allocator { mut code, lives, files, .. } = allocator;
    let slots = share_slots(&mut code, &lives);
    Ok(Allocation { code, slots, used: files.map(|file| file.used) })
}

impl<Op: Clone> Allocator<'_, Op> {
    fn instruction(&mut self) -> Emitted<()> {
        let inst = &self.program.insts[self.now];
        match &inst.action {
            Action::Entry => {
                for (position, &(reg, _)) in inst.regs.iter().enumerate() {
                    self.lives.pass(reg, self.now);
                    self.put(reg, self.files[Class::Int as usize].order[position]);
                }
            }
            Action::Label(label) => {
                self.enter_loop(*label)?;
                self.code.push(Allocated::Label(*label));
            }
            Action::Move => self.copy(inst.regs[0].0, inst.regs[1].0)?,
            Action::Op(op) if self.open.last().is_some_and(|header| header.end == self.now) => {
                self.restore_header()?;
                self.code.push(Allocated::Op(op.clone(), SmallVec::new()));
                self.leave_loop();
            }
            Action::Op(op) => {
                let reals = self.operands(&inst.regs)?;
                self.code.push(Allocated::Op(op.clone(), reals));
            }
        }
        self.files.iter_mut().for_each(|file| file.locked = 0);
        inst.regs.iter().filter(|(_, role)| *role != Role::Read).for_each(|&(reg, _)| self.release_if_dead(reg));
        Ok(())
    }

    /// Brings in what an instruction reads, and finds room for what it writes.
    fn operands(&mut self, regs: &[(Reg, Role)]) -> Emitted<SmallVec<[u8; 4]>> {
        let read = || regs.iter().filter(|(_, role)| *role != Role::Write).map(|&(reg, _)| reg);
        read().for_each(|reg| self.lock(reg));
        let mut reals = SmallVec::<[u8; 4]>::new();
        for &(reg, role) in regs {
            reals.push(if role == Role::Write { 0 } else { self.fetch(reg)? });
        }
        let is_written = |reg: Reg| regs.iter().any(|&(other, role)| other == reg && role != Role::Read);
        regs.iter().for_each(|&(reg, _)| self.lives.pass(reg, self.now));
        let mut freed = 0;
        for (&(reg, _), real) in regs.iter().zip(&reals).filter(|((reg, _), _)| !is_written(*reg)) {
            // One that dies stays locked: the result may take its register, but no value that makes room beforehand.
            self.release_if_dead(reg);
            self.unlock(reg);
            freed |= u32::from(self.class(reg) == self.class(regs[0].0)) << real;
        }
        for (real, &(reg, _)) in reals.iter_mut().zip(regs).filter(|(_, (_, role))| *role != Role::Read) {
            *real = match self.held[reg.index()].real {
                Some(real) => real,
                None => self.take(reg, freed)?,
            };
            self.held[reg.index()].is_saved = self.lives[reg].reload.is_some();
        }
        Ok(reals)
    }

    /// The copy takes over the register of a source that is not needed again.
    fn copy(&mut self, to: Reg, from: Reg) -> Emitted<()> {
        [to, from].into_iter().for_each(|reg| self.lives.pass(reg, self.now));
        self.release(to);
        let is_zero = self.program.as_splat(from) == Some(0);
        match self.held[from.index()].real.filter(|_| !is_zero) {
            Some(real) if self.next_use(from).is_none() && self.suits(to, real) => {
                self.release(from);
                self.put(to, real);
            }
            Some(source) => {
                self.lock(from);
                let real = self.take(to, 0)?;
                self.code.push(Allocated::Move { class: self.class(to), to: real, from: source });
            }
            None => {
                let real = self.take(to, 0)?;
                self.load(from, real)?;
            }
        }
        self.release_if_dead(from);
        Ok(())
    }
}

/// Numbers the slots, so that values whose lives do not overlap share one. Returns how many each class has.
fn share_slots<Op>(code: &mut [Allocated<Op>], lives: &Lives) -> [usize; 2] {
    let mut uses: Vec<(Class, &mut usize)> = code
        .iter_mut()
        .filter_map(|inst| match inst {
            Allocated::Spill { class, slot, .. } | Allocated::Reload { class, slot, .. } => Some((*class, slot)),
            _ => None,
        })
        .collect();
    uses.sort_by_key(|(_, reg)| (lives[Reg::new(**reg)].start, **reg));
    let mut taken_until: [Vec<usize>; 2] = Default::default();
    for uses in uses.chunk_by_mut(|a, b| a.1 == b.1) {
        let (life, ends) = (&lives[Reg::new(*uses[0].1)], &mut taken_until[uses[0].0 as usize]);
        let shared = ends.iter().position(|&end| end < life.start).unwrap_or(ends.len());
        ends.resize(ends.len().max(shared + 1), 0);
        ends[shared] = life.end;
        uses.iter_mut().for_each(|(_, slot)| **slot = shared);
    }
    taken_until.map(|ends| ends.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_that_makes_room_spares_the_operands() {
        let mut program = Program::with_capacity(0);
        let [kept, dying, result] = [(); 3].map(|()| program.new_reg(Class::Vector));
        program.restrict(result, 1 << 0);
        program.push("kept", [(kept, Role::Write)]);
        program.push("dying", [(dying, Role::Write)]);
        program.push("result", [(result, Role::Write), (dying, Role::Read)]);
        program.push("store", [(kept, Role::Read), (result, Role::Read)]);

        let (mut holds, mut slot, mut read) = ([""; 2], "", Vec::new());
        for inst in allocate(&program, [&[0, 1, 2], &[0, 1]]).ok().unwrap().code {
            match inst {
                Allocated::Op("store", reals) => read.extend(reals.iter().map(|&real| holds[usize::from(real)])),
                Allocated::Op(name, reals) => {
                    read.extend(reals[1..].iter().map(|&real| holds[usize::from(real)]));
                    holds[usize::from(reals[0])] = name;
                }
                Allocated::Move { to, from, .. } => holds[usize::from(to)] = holds[usize::from(from)],
                Allocated::Spill { reg, .. } => slot = holds[usize::from(reg)],
                Allocated::Reload { reg, .. } => holds[usize::from(reg)] = slot,
                _ => unreachable!(),
            }
        }
        assert_eq!(read, ["dying", "kept", "result"]);
    }
}
