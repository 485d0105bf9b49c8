//! Gives each buffer its place. Those of the arena share it: one is allocated for the step that first writes it, and
//! freed after the step that last reads it.

mod arena;
mod regions;

use std::collections::BTreeSet;
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::constants::{Constant, Constants};
use crate::ir::Kernel;
use crate::plan::{ALIGNMENT, Flow, IndexCheck, Pipeline, Place, Plan, Step, Tile};
use crate::schedule::{Allocation, Argument, Call, Home, Item, Scheduled};
use crate::tensors::Effect;
use arena::Arena;

/// More steps than this do not overlap each other, which bounds the search for conflicts.
const MAX_OVERLAPPING: usize = 16;

/// `effects` are those that the items name, in their order.
pub fn assign(
    Scheduled { items, buffers, constants, input_bytes, output_bytes }: Scheduled,
    effects: Vec<Effect<Plan>>,
) -> Plan {
    let mut last_use = vec![0; buffers.len()];
    for (index, item) in items.iter().enumerate() {
        touches(item).into_iter().for_each(|touch| last_use[touch.buffer] = index);
    }
    let (arena, kernels, overlapping) = Default::default();
    let plan = Plan { input_bytes, output_bytes, ..Plan::default() };
    let mut planner =
        Planner { buffers: &buffers, places: vec![None; buffers.len()], arena, constants, kernels, overlapping, plan };
    let mut effects = effects.into_iter();
    for (index, item) in items.into_iter().enumerate() {
        let touched = touches(&item);
        let ending: BTreeSet<usize> =
            touched.iter().map(|touch| touch.buffer).filter(|&buffer| last_use[buffer] == index).collect();
        match item {
            Item::Call(call) => planner.call(*call, touched),
            Item::Pipeline { calls, scratch, tiles } => planner.pipeline(calls, scratch, tiles),
            Item::Effect { operands, results } => {
                let [operands, results] = [operands, results]
                    .map(|buffers| buffers.into_iter().map(|buffer| planner.place(buffer)).collect());
                planner.overlapping.clear();
                planner.effect(effects.next().expect("each item has its effect"), operands, results);
            }
        }
        for buffer in ending {
            planner.in_arena(buffer).into_iter().for_each(|bytes| planner.arena.free(bytes));
        }
    }
    let mut kernels: Vec<(Kernel, usize)> = planner.kernels.into_iter().collect();
    kernels.sort_by_key(|(_, index)| *index);
    Plan {
        kernels: kernels.into_iter().map(|(kernel, _)| kernel).collect(),
        constants: planner.constants.all,
        arena_bytes: planner.arena.size,
        ..planner.plan
    }
}

#[derive(Clone, Copy)]
struct Touch {
    buffer: usize,
    written: bool,
}

fn touches(item: &Item) -> Vec<Touch> {
    item.touches().into_iter().map(|(buffer, written)| Touch { buffer, written }).collect()
}

struct Planner<'a> {
    buffers: &'a [Allocation],
    places: Vec<Option<Place>>,
    arena: Arena,
    constants: Constants,
    kernels: FxHashMap<Kernel, usize>,
    /// What the latest steps touch, which may all run at once.
    overlapping: Vec<Vec<Touch>>,
    plan: Plan,
}

impl Planner<'_> {
    fn call(&mut self, call: Call, touched: Vec<Touch>) {
        let (index, overwrites) = (self.plan.steps.len(), call.overwrites);
        let step = self.step(call);
        let conflicts = self.overlapping.iter().flatten().any(|&a| touched.iter().any(|&b| self.conflict(a, b)));
        if conflicts || overwrites || self.overlapping.len() == MAX_OVERLAPPING {
            self.overlapping.clear();
        }
        self.plan.steps.push(Step { overlaps_previous: !self.overlapping.is_empty(), ..step });
        self.overlapping.push(touched);
        match self.plan.flow.last_mut() {
            Some(Flow::Steps(steps)) if steps.end == index => steps.end += 1,
            _ => self.plan.flow.push(Flow::Steps(index..index + 1)),
        }
    }

    fn pipeline(&mut self, calls: Vec<Call>, scratch: usize, tiles: Vec<Tile>) {
        let steps = self.plan.steps.len()..self.plan.steps.len() + calls.len();
        for call in calls {
            let step = self.step(call);
            self.plan.steps.push(step);
        }
        let (scratch, scratch_bytes) = (self.place(scratch), self.buffers[scratch].bytes);
        self.plan.flow.push(Flow::Pipeline(Pipeline { steps, scratch, scratch_bytes, tiles }));
        self.overlapping.clear();
    }

    fn step(&mut self, call: Call) -> Step {
        let place = |argument| match argument {
            Argument::Buffer(buffer) => self.place(buffer),
            Argument::Constant(index) => Place::Constant(index),
        };
        let arguments = call.arguments.into_iter().map(place).collect();
        let checks = call.checks.into_iter().map(|check| IndexCheck {
            place: self.place(check.buffer),
            count: check.count,
            width: check.width,
            max: check.max,
            in_kernel: check.in_kernel,
            operator: check.operator,
        });
        let (checks, tasks) = (checks.collect(), call.kernel.tasks());
        Step {
            kernel: self.kernel(call.kernel),
            arguments,
            tasks,
            checks,
            overlaps_previous: false,
            summary: call.summary,
        }
    }

    fn kernel(&mut self, kernel: Kernel) -> usize {
        let fresh = self.kernels.len();
        *self.kernels.entry(kernel).or_insert(fresh)
    }

    fn place(&mut self, buffer: usize) -> Place {
        let Allocation { bytes, home } = &self.buffers[buffer];
        let place = self.places[buffer].unwrap_or_else(|| match home {
            Home::Arena => Place::Arena(self.arena.allocate(bytes.next_multiple_of(ALIGNMENT))),
            Home::Scratch(offset) => Place::Scratch(*offset),
            Home::Caller(place) => *place,
            Home::Constant(data) => self.constant(Constant::elements(data.clone())),
        });
        *self.places[buffer].insert(place)
    }

    fn constant(&mut self, constant: Constant) -> Place {
        Place::Constant(self.constants.intern(constant))
    }

    fn in_arena(&self, buffer: usize) -> Option<Range<usize>> {
        let Place::Arena(start) = self.places[buffer]? else { return None };
        Some(start..start + self.buffers[buffer].bytes.next_multiple_of(ALIGNMENT))
    }

    /// Steps that write one buffer write different parts of it, unless they say otherwise.
    fn conflict(&self, a: Touch, b: Touch) -> bool {
        if a.buffer == b.buffer {
            return a.written != b.written;
        }
        let variable =
            |buffer: usize| if let Some(Place::Variable(index, _)) = self.places[buffer] { Some(index) } else { None };
        let in_arena = self.in_arena(a.buffer).zip(self.in_arena(b.buffer));
        let shared = in_arena.is_some_and(|(a, b)| a.start < b.end && b.start < a.end)
            || variable(a.buffer).is_some_and(|index| variable(b.buffer) == Some(index));
        shared && (a.written || b.written)
    }
}
