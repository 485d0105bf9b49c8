//! Lets tensors live in the variable that they are read from or written to, and drops the copies that then move nothing.
//! A scatter into a variable so writes only its rows.
//!
//! Homes are proposed from the copies, and then tried by following the items: none may read bytes that another tensor
//! has been written over.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::ir::hull;
use crate::pack::SLACK;
use crate::plan::{Place, Plan, Variable};
use crate::schedule::{Argument, Home, Item, Scheduled, Transfer};
use crate::tensors::Effect;

/// Stands for the variable itself among the buffers.
const VARIABLE: usize = usize::MAX;
/// Bounds the tensors in one variable, as each write is compared with all of them.
const MAX_RESIDENTS: usize = 512;

/// The offset of each buffer that lives in the variable.
type Homes = FxHashMap<usize, i64>;

/// `effects` are those that the items name, in their order. Both lose the copies that are not needed.
pub fn place_in_variables(scheduled: &mut Scheduled, effects: &mut Vec<Effect<Plan>>, variables: &[Variable]) {
    let mut used: Vec<usize> = effects.iter().filter_map(Effect::variable).collect();
    used.sort_unstable();
    used.dedup();
    // A region may use a variable at any time while it runs.
    let regions = effects.iter().filter(|effect| effect.variable().is_none()).flat_map(Effect::regions);
    for place in regions.flat_map(|(_, plan)| &plan.steps).flat_map(|step| &step.arguments) {
        used.retain(|&variable| !matches!(place, Place::Variable(other, _) if *other == variable));
    }
    let mut is_idle = vec![false; scheduled.items.len()];
    for variable in used {
        let trial = Trial::new(scheduled, effects, variable, variables[variable].bytes);
        let mut proposals = [[true, true], [true, false], [false, true]].into_iter().map(|sides| trial.propose(sides));
        let Some(homes) = proposals.find(|homes| trial.is_sound(homes)) else { continue };
        trial
            .copies
            .iter()
            .zip(&mut is_idle)
            .for_each(|(copy, idle)| *idle |= copy.is_some_and(|copy| stays(copy, &homes)));
        for (buffer, offset) in homes.into_iter().filter(|&(buffer, _)| buffer != VARIABLE) {
            scheduled.buffers[buffer].home = Home::Caller(Place::Variable(variable, offset as usize));
        }
    }
    let mut of_effects = scheduled.items.iter().zip(&is_idle).filter(|(item, _)| matches!(item, Item::Effect { .. }));
    effects.retain(|_| of_effects.next().is_some_and(|(_, idle)| !idle));
    let mut is_idle = is_idle.into_iter();
    scheduled.items.retain(|_| is_idle.next() == Some(false));
}

fn stays(Transfer { from, to, shift }: Transfer, homes: &Homes) -> bool {
    homes.get(&from).is_some_and(|&from| Some(from - shift) == homes.get(&to).copied())
}

struct Trial<'a> {
    scheduled: &'a Scheduled,
    bytes: i64,
    /// For each item, what it copies, if that is all that it does.
    copies: Vec<Option<Transfer>>,
}

impl<'a> Trial<'a> {
    fn new(scheduled: &'a Scheduled, effects: &[Effect<Plan>], variable: usize, bytes: usize) -> Trial<'a> {
        let mut effects = effects.iter();
        let copy = |item: &Item| match item {
            Item::Effect { operands, results } => {
                effects.next().filter(|effect| effect.variable() == Some(variable)).map(|_| {
                    let [from, to] = [operands, results].map(|buffers| buffers.first().copied().unwrap_or(VARIABLE));
                    Transfer { from, to, shift: 0 }
                })
            }
            Item::Call(call) => call.copies,
            Item::Pipeline { .. } => None,
        };
        Trial { scheduled, bytes: bytes as i64, copies: scheduled.items.iter().map(copy).collect() }
    }

    fn bytes_of(&self, buffer: usize) -> i64 {
        if buffer == VARIABLE { self.bytes } else { (self.scheduled.buffers[buffer].bytes - SLACK) as i64 }
    }

    /// What is read from the variable, and what is copied to it in any number of steps.
    fn propose(&self, [reads, writes]: [bool; 2]) -> Homes {
        let mut homes = Homes::from_iter([(VARIABLE, 0)]);
        let mut settle = |buffer: usize, beside: usize, shift: i64| {
            let is_free = buffer != VARIABLE && matches!(self.scheduled.buffers[buffer].home, Home::Arena);
            let offset =
                homes.get(&beside).map(|offset| offset + shift).filter(|_| is_free && homes.len() < MAX_RESIDENTS);
            if let Some(offset) = offset.filter(|&offset| offset >= 0 && offset + self.bytes_of(buffer) <= self.bytes) {
                homes.entry(buffer).or_insert(offset);
            }
        };
        let copies = self.copies.iter().flatten();
        copies.clone().filter(|copy| reads && copy.from == VARIABLE).for_each(|copy| settle(copy.to, VARIABLE, 0));
        copies.rev().filter(|_| writes).for_each(|copy| settle(copy.from, copy.to, copy.shift));
        homes
    }

    /// The bytes of the variable that an item touches through each buffer, and whether it writes them.
    fn touches(&self, item: usize, homes: &Homes) -> Vec<(usize, Range<i64>, bool)> {
        let mut touches = self.scheduled.items[item].touches();
        if let Some(Transfer { from, to, .. }) =
            self.copies[item].filter(|copy| [copy.from, copy.to].contains(&VARIABLE))
        {
            touches = vec![(from, false), (to, true)];
        }
        touches.retain(|(buffer, _)| homes.contains_key(buffer));
        let call = if let Item::Call(call) = &self.scheduled.items[item] { Some(call) } else { None };
        let call = call.filter(|_| !touches.is_empty()).map(|call| (call, call.kernel.reaches(&[])));
        let reach = |buffer: usize| {
            let (call, reaches) =
                call.as_ref().filter(|(call, _)| call.checks.iter().all(|check| check.buffer != buffer))?;
            let position =
                call.arguments.iter().position(|argument| matches!(argument, Argument::Buffer(at) if *at == buffer));
            Some(reaches[position?].over(&[]))
        };
        let placed = |(buffer, written): (usize, bool)| {
            let bytes = reach(buffer).unwrap_or(0..self.bytes_of(buffer));
            (buffer, homes[&buffer] + bytes.start..homes[&buffer] + bytes.end, written)
        };
        touches.into_iter().map(placed).collect()
    }

    fn is_sound(&self, homes: &Homes) -> bool {
        // For each buffer, the bytes that it has filled, and those of them that it has lost since.
        let mut states = FxHashMap::<usize, [Vec<Range<i64>>; 2]>::default();
        states.entry(VARIABLE).or_default()[0].push(0..self.bytes);
        let meet = |a: &Range<i64>, b: &Range<i64>| {
            Some(a.start.max(b.start)..a.end.min(b.end)).filter(|both| !both.is_empty())
        };
        for item in 0..self.copies.len() {
            let (touches, moves) =
                (self.touches(item, homes), !self.copies[item].is_some_and(|copy| stays(copy, homes)));
            for (buffer, bytes, _) in touches.iter().filter(|(.., written)| *written) {
                for (_, [filled, lost]) in states.iter_mut().filter(|(other, _)| moves && *other != buffer) {
                    lost.extend(filled.iter().filter_map(|filled| meet(filled, bytes)).reduce(hull));
                }
                let [filled, lost] = states.entry(*buffer).or_default();
                filled.push(bytes.clone());
                lost.retain(|_| *buffer != VARIABLE);
            }
            let is_lost = |(buffer, bytes, written): &(usize, Range<i64>, bool)| {
                !written
                    && states.get(buffer).is_some_and(|[_, lost]| lost.iter().any(|lost| meet(lost, bytes).is_some()))
            };
            if touches.iter().any(is_lost) {
                return false;
            }
        }
        states[&VARIABLE][1].is_empty()
    }
}
