//! Register allocation, in three passes over live intervals.
//!
//! 1. Wherever too many intervals overlap, the least used one is spilled: it lives in memory, and has a register only
//!    at the instructions that name it. A constant's memory is the constant pool.
//! 2. A spilled value keeps its register from one instruction to the next that names it, where there is room.
//! 3. No point now has more segments than registers, so a linear scan colours them all.
//!
//! Instruction `i` reads at the point `2i` and writes at `2i + 1`.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::program::{Action, Class, Constant, Program, Reg, Role};
use crate::machine::{Declined, Emitted};

/// A spilled value is not kept in a register across more points than this.
const MAX_GAP: usize = 600;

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

/// `registers` lists each class in order of preference. The integer ones begin with those of the parameters.
pub fn allocate<Op>(program: Program<Op>, registers: [&[u8]; 2]) -> Emitted<Allocation<Op>> {
    let live = program.live_insts();
    let mut lives = lives(&program, &live);
    let mut segments = Vec::new();
    let mut slots = [0; 2];
    for class in [Class::Int, Class::Vector] {
        let members: Vec<usize> =
            (0..lives.len()).filter(|&reg| program.regs[reg].class == class && !lives[reg].refs.is_empty()).collect();
        let available = registers[class as usize].len();
        let mut pressure = spill(&mut lives, &members, available, 2 * program.insts.len())?;
        slots[class as usize] = assign_slots(&program, &mut lives, &members);
        let mut own = split(&program, &lives, &members, available, &mut pressure);
        colour(&program, &mut own, registers[class as usize])?;
        segments.extend(own);
    }
    segments.sort_by_key(|segment| segment.start);
    Ok(rewrite(program, &live, &lives, &segments, slots))
}

#[derive(Default)]
struct Life {
    /// The points at which each instruction that names the register needs it.
    refs: Vec<(usize, usize)>,
    start: usize,
    end: usize,
    /// The cost of spilling it.
    weight: f64,
    spilled: bool,
    slot: usize,
}

/// A stretch in which a virtual register is in one real one.
struct Segment {
    reg: Reg,
    start: usize,
    end: usize,
    real: u8,
}

fn lives<Op>(program: &Program<Op>, live: &[bool]) -> Vec<Life> {
    let around = |inst: usize| program.loops.iter().filter(move |range| range.contains(&inst));
    let mut lives: Vec<Life> = program.regs.iter().map(|_| Life::default()).collect();
    for (index, inst) in program.insts.iter().enumerate().filter(|(index, _)| live[*index]) {
        let frequency = 8f64.powi(around(index).count() as i32);
        for &(reg, role) in &inst.regs {
            let life = &mut lives[reg.0];
            let (start, end) =
                (2 * index + usize::from(role == Role::Write), 2 * index + usize::from(role != Role::Read));
            life.weight += frequency * (end - start + 1) as f64;
            match life.refs.last_mut() {
                Some(last) if last.0 / 2 == index => *last = (last.0.min(start), last.1.max(end)),
                _ => life.refs.push((start, end)),
            }
        }
    }
    for (life, info) in lives.iter_mut().zip(&program.regs) {
        let (Some(first), Some(last)) = (life.refs.first(), life.refs.last()) else { continue };
        life.start = first.0;
        if info.constant.is_some() {
            life.start = around(first.0 / 2).next().map_or(first.0, |outermost| 2 * outermost.start());
            life.weight /= 2.0;
        }
        // What comes from outside a loop is needed again in its next iteration.
        life.end = around(last.1 / 2)
            .find(|range| 2 * range.start() >= life.start)
            .map_or(last.1, |range| 2 * range.end() + 1);
    }
    lives
}

/// Returns how many registers are taken at each point.
fn spill(lives: &mut [Life], members: &[usize], available: usize, points: usize) -> Emitted<Vec<usize>> {
    let mut changes = vec![0isize; points + 1];
    for life in members.iter().map(|&reg| &lives[reg]) {
        changes[life.start] += 1;
        changes[life.end + 1] -= 1;
    }
    let running = |sum: &mut isize, change: &isize| {
        *sum += change;
        Some(*sum as usize)
    };
    let mut pressure: Vec<usize> = changes.iter().scan(0, running).collect();
    for point in 0..points {
        while pressure[point] > available {
            let frees = |life: &Life| {
                !life.spilled
                    && (life.start..=life.end).contains(&point)
                    && !life.refs.iter().any(|(start, end)| (*start..=*end).contains(&point))
            };
            let density = |reg: &usize| lives[*reg].weight / (lives[*reg].end - lives[*reg].start + 1) as f64;
            let victim = members
                .iter()
                .copied()
                .filter(|&reg| frees(&lives[reg]))
                .min_by(|a, b| density(a).total_cmp(&density(b)));
            let life = &mut lives[victim.ok_or(Declined("an instruction names more registers than there are"))?];
            life.spilled = true;
            pressure[life.start..=life.end].iter_mut().for_each(|taken| *taken -= 1);
            life.refs.iter().flat_map(|&(start, end)| start..=end).for_each(|point| pressure[point] += 1);
        }
    }
    Ok(pressure)
}

/// Values whose lives do not overlap share a slot. Returns the number of slots.
fn assign_slots<Op>(program: &Program<Op>, lives: &mut [Life], members: &[usize]) -> usize {
    let mut spilled: Vec<usize> =
        members.iter().copied().filter(|&reg| lives[reg].spilled && program.regs[reg].constant.is_none()).collect();
    spilled.sort_by_key(|&reg| lives[reg].start);
    let mut taken_until: Vec<usize> = Vec::new();
    for reg in spilled {
        let life = &mut lives[reg];
        life.slot = taken_until.iter().position(|&end| end < life.start).unwrap_or(taken_until.len());
        taken_until.resize(taken_until.len().max(life.slot + 1), 0);
        taken_until[life.slot] = life.end;
    }
    taken_until.len()
}

fn split<Op>(
    program: &Program<Op>,
    lives: &[Life],
    members: &[usize],
    available: usize,
    pressure: &mut [usize],
) -> Vec<Segment> {
    let boundaries: Vec<usize> = program.loops.iter().flat_map(|range| [2 * range.start(), 2 * range.end()]).collect();
    let mut gaps: Vec<(usize, usize, usize)> = Vec::new();
    for &reg in members.iter().filter(|&&reg| lives[reg].spilled) {
        gaps.extend(lives[reg].refs.windows(2).map(|pair| (pair[1].0 - pair[0].1, pair[1].0, reg)));
    }
    gaps.sort_unstable();
    let mut bridged = FxHashSet::default();
    for (length, next, reg) in gaps.into_iter().take_while(|gap| gap.0 <= MAX_GAP) {
        let gap = next + 1 - length..next;
        if !boundaries.iter().any(|point| gap.contains(point))
            && pressure[gap.clone()].iter().all(|&taken| taken < available)
        {
            pressure[gap].iter_mut().for_each(|taken| *taken += 1);
            bridged.insert((reg, next));
        }
    }

    let mut segments: Vec<Segment> = Vec::new();
    for &reg in members {
        let life = &lives[reg];
        let whole = [(life.start, life.end)];
        for &(start, end) in if life.spilled { &life.refs[..] } else { &whole } {
            match segments.last_mut().filter(|_| life.spilled && bridged.contains(&(reg, start))) {
                Some(segment) => segment.end = end,
                None => segments.push(Segment { reg: Reg(reg), start, end, real: 0 }),
            }
        }
    }
    segments.sort_by_key(|segment| segment.start);
    segments
}

fn colour<Op>(program: &Program<Op>, segments: &mut [Segment], registers: &[u8]) -> Emitted<()> {
    let mut taken = 0u32;
    let mut active: BinaryHeap<Reverse<(usize, u8)>> = BinaryHeap::new();
    let mut latest = vec![0u8; program.regs.len()];
    for segment in segments {
        while let Some(&Reverse((_, real))) = active.peek().filter(|Reverse((end, _))| *end < segment.start) {
            taken &= !(1 << real);
            active.pop();
        }
        let inst = &program.insts[segment.start / 2];
        let source =
            (matches!(inst.action, Action::Move) && inst.regs[0].0 == segment.reg).then(|| latest[inst.regs[1].0.0]);
        let suits = |real: &u8| taken & 1 << real == 0 && (*real < 16 || !program.regs[segment.reg.0].low);
        segment.real = source
            .into_iter()
            .chain(registers.iter().copied())
            .find(suits)
            .ok_or(Declined("no low register is free"))?;
        taken |= 1 << segment.real;
        latest[segment.reg.0] = segment.real;
        active.push(Reverse((segment.end, segment.real)));
    }
    Ok(())
}

fn rewrite<Op>(
    program: Program<Op>,
    live: &[bool],
    lives: &[Life],
    segments: &[Segment],
    slots: [usize; 2],
) -> Allocation<Op> {
    let mut allocation = Allocation { code: Vec::with_capacity(program.insts.len()), slots, used: [0; 2] };
    let mut real = vec![0u8; program.regs.len()];
    let mut segments = segments.iter().peekable();
    for (index, inst) in program.insts.into_iter().enumerate().filter(|(index, _)| live[*index]) {
        while let Some(segment) = segments.next_if(|segment| segment.start <= 2 * index + 1) {
            let (info, reg) = (&program.regs[segment.reg.0], segment.real);
            real[segment.reg.0] = reg;
            allocation.used[info.class as usize] |= 1 << reg;
            // A segment that starts with a read has its value in memory.
            allocation.code.extend((segment.start % 2 == 0).then(|| match &info.constant {
                Some(constant) => Allocated::Constant { reg, constant: constant.clone() },
                None => Allocated::Reload { class: info.class, reg, slot: lives[segment.reg.0].slot },
            }));
        }
        let reals: SmallVec<[u8; 4]> = inst.regs.iter().map(|(reg, _)| real[reg.0]).collect();
        allocation.code.extend(match inst.action {
            Action::Entry => None,
            Action::Move if reals[0] == reals[1] => None,
            Action::Move if program.regs[inst.regs[1].0.0].constant == Some(Constant::Splat(0)) => {
                Some(Allocated::Constant { reg: reals[0], constant: Constant::Splat(0) })
            }
            Action::Move => {
                Some(Allocated::Move { class: program.regs[inst.regs[0].0.0].class, to: reals[0], from: reals[1] })
            }
            Action::Label(label) => Some(Allocated::Label(label)),
            Action::Op(op) => Some(Allocated::Op(op, reals)),
        });
        for &(reg, _) in inst.regs.iter().filter(|(reg, role)| *role != Role::Read && lives[reg.0].spilled) {
            allocation.code.push(Allocated::Spill {
                class: program.regs[reg.0].class,
                reg: real[reg.0],
                slot: lives[reg.0].slot,
            });
        }
    }
    allocation
}
