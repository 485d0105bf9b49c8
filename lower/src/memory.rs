//! Gives each buffer its place. Those of the arena share it: one is allocated for the step that first writes it, and
//! freed after the step that last reads it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::ir::Kernel;
use crate::plan::{ALIGNMENT, IndexCheck, Place, Plan, Step};
use crate::schedule::{Allocation, Argument, Call, Home, Scheduled};

/// More steps than this do not overlap each other, which bounds the search for conflicts.
const MAX_OVERLAPPING: usize = 16;
/// Equal constants up to this size are kept once. Larger ones are seldom equal, and slow to compare.
const MAX_SHARED_BYTES: usize = 32 << 10;

pub fn assign(Scheduled { calls, buffers, input_bytes, output_bytes }: Scheduled) -> Plan {
    let mut last_use = vec![0; buffers.len()];
    for (index, call) in calls.iter().enumerate() {
        touches(call).for_each(|touch| last_use[touch.buffer] = index);
    }
    let plan = Plan { input_bytes, output_bytes, ..Plan::default() };
    let mut planner = Planner {
        buffers: &buffers,
        places: vec![None; buffers.len()],
        arena: Arena::default(),
        shared: FxHashMap::default(),
        plan,
    };
    let mut kernels: FxHashMap<Kernel, usize> = FxHashMap::default();
    let mut overlapping: Vec<Vec<Touch>> = Vec::new();
    for (index, call) in calls.into_iter().enumerate() {
        let touched: Vec<Touch> = touches(&call).collect();
        let mut place = |argument| match argument {
            Argument::Buffer(buffer) => planner.place(buffer),
            Argument::Constant(bytes) => planner.constant(bytes),
        };
        let arguments = call.arguments.into_iter().map(&mut place).collect();
        let checks = call.checks.into_iter().map(|check| IndexCheck {
            place: place(Argument::Buffer(check.buffer)),
            count: check.count,
            width: check.width,
            max: check.max,
            operator: check.operator,
        });
        let checks = checks.collect();

        let conflicts = overlapping.iter().flatten().any(|&a| touched.iter().any(|&b| planner.conflict(a, b)));
        if conflicts || call.overwrites || overlapping.len() == MAX_OVERLAPPING {
            overlapping.clear();
        }
        let (overlaps_previous, tasks, distinct) = (!overlapping.is_empty(), call.kernel.tasks(), kernels.len());
        let kernel = *kernels.entry(call.kernel).or_insert(distinct);
        planner.plan.steps.push(Step { kernel, arguments, tasks, checks, overlaps_previous, summary: call.summary });

        for buffer in touched
            .iter()
            .map(|touch| touch.buffer)
            .filter(|&buffer| last_use[buffer] == index)
            .collect::<BTreeSet<_>>()
        {
            planner.in_arena(buffer).into_iter().for_each(|bytes| planner.arena.free(bytes));
        }
        overlapping.push(touched);
    }
    let mut kernels: Vec<(Kernel, usize)> = kernels.into_iter().collect();
    kernels.sort_by_key(|(_, index)| *index);
    Plan {
        kernels: kernels.into_iter().map(|(kernel, _)| kernel).collect(),
        arena_bytes: planner.arena.size,
        ..planner.plan
    }
}

#[derive(Clone, Copy)]
struct Touch {
    buffer: usize,
    written: bool,
}

fn touches(call: &Call) -> impl Iterator<Item = Touch> {
    let arguments = call.arguments.iter().zip(&call.kernel.buffers).filter_map(|(argument, declared)| match argument {
        Argument::Buffer(buffer) => Some(Touch { buffer: *buffer, written: declared.written }),
        Argument::Constant(_) => None,
    });
    arguments.chain(call.checks.iter().map(|check| Touch { buffer: check.buffer, written: false }))
}

struct Planner<'a> {
    buffers: &'a [Allocation],
    places: Vec<Option<Place>>,
    arena: Arena,
    shared: FxHashMap<Vec<u8>, usize>,
    plan: Plan,
}

impl Planner<'_> {
    fn place(&mut self, buffer: usize) -> Place {
        let Allocation { bytes, home } = &self.buffers[buffer];
        let place = self.places[buffer].unwrap_or_else(|| match home {
            Home::Arena => Place::Arena(self.arena.allocate(bytes.next_multiple_of(ALIGNMENT))),
            Home::Caller(place) => *place,
            Home::Constant(data) => {
                let mut padded = Vec::with_capacity(*bytes);
                padded.extend_from_slice(&data.bytes());
                padded.resize(*bytes, 0);
                self.constant(padded)
            }
        });
        *self.places[buffer].insert(place)
    }

    fn constant(&mut self, bytes: Vec<u8>) -> Place {
        let fresh = self.plan.constants.len();
        let index =
            if bytes.len() <= MAX_SHARED_BYTES { *self.shared.entry(bytes.clone()).or_insert(fresh) } else { fresh };
        self.plan.constants.extend((index == fresh).then_some(bytes));
        Place::Constant(index)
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
        let shared = self
            .in_arena(a.buffer)
            .zip(self.in_arena(b.buffer))
            .is_some_and(|(a, b)| a.start < b.end && b.start < a.end);
        shared && (a.written || b.written)
    }
}

/// A best-fit allocator of offsets.
#[derive(Default)]
struct Arena {
    size: usize,
    /// The gaps, none adjoining another: their ends by their starts, and their starts by their sizes.
    by_start: BTreeMap<usize, usize>,
    by_size: BTreeSet<(usize, usize)>,
}

impl Arena {
    fn allocate(&mut self, bytes: usize) -> usize {
        let fitting = self.by_size.range((bytes, 0)..).next().map(|&(_, start)| start);
        let at_end = self.by_start.last_key_value().filter(|(_, end)| **end == self.size).map(|(start, _)| *start);
        let start = fitting.or(at_end).unwrap_or(self.size);
        let end = self.take(start).unwrap_or(start);
        self.size = self.size.max(start + bytes);
        if start + bytes < end {
            self.free(start + bytes..end);
        }
        start
    }

    fn free(&mut self, Range { mut start, end }: Range<usize>) {
        if let Some((&before, _)) = self.by_start.range(..start).next_back().filter(|(_, end)| **end == start) {
            self.take(before);
            start = before;
        }
        let end = self.take(end).unwrap_or(end);
        self.by_start.insert(start, end);
        self.by_size.insert((end - start, start));
    }

    /// Removes the gap at `start`, and returns its end.
    fn take(&mut self, start: usize) -> Option<usize> {
        let end = self.by_start.remove(&start)?;
        self.by_size.remove(&(end - start, start));
        Some(end)
    }
}

#[cfg(test)]
mod tests {
    use super::Arena;

    #[test]
    fn gaps_are_merged_and_reused() {
        let mut arena = Arena::default();
        assert_eq!([10, 20, 30, 5].map(|bytes| arena.allocate(bytes)), [0, 10, 30, 60]);
        arena.free(0..10);
        arena.free(30..60);
        assert_eq!(arena.allocate(8), 0, "the smallest gap that fits");
        arena.free(10..30);
        assert_eq!(arena.allocate(52), 8, "three gaps have become one");
        arena.free(60..65);
        assert_eq!((arena.allocate(7), arena.size), (60, 67), "a gap at the end grows");
    }
}
