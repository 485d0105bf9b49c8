//! Lets tiles flow through runs of kernels, so that what passes between them stays in a thread's cache and is never
//! stored whole: the scores of attention, the rows under a chain of convolutions, the terms of chained reductions.
//!
//! Nothing here knows an operator. A kernel's addresses say which bytes a range of its tasks touches, and so which tasks
//! of the kernels before it must have run. Each thread has a window of each private buffer, which slides along it.

mod chain;
mod stage;

use std::ops::Range;

use crate::cost::{FlowingStage, FlowingTiles, Problem, estimate};
use crate::error::Error;
use crate::schedule::{Allocation, Call, Home, Item, Scheduled, verified};
use crate::target::Target;
use chain::{Chain, Made};
use stage::Stage;

/// Bounds on one pipeline, which keep the search short and the plan small.
const MAX_STAGES: usize = 24;
const MAX_TILES: usize = 4096;
/// The plan lists each call, so there may be so many, and one more for each `BYTES_PER_CALL` that stay out of memory.
const FREE_CALLS: usize = 1 << 16;
const BYTES_PER_CALL: usize = 4096;
/// Enough for the threads to share.
const MIN_TILES: usize = 12;

/// A pipeline that could start at some item.
#[derive(Clone)]
struct Choice {
    items: Range<usize>,
    tiles: usize,
}

pub fn join(mut scheduled: Scheduled, target: &Target) -> Result<Scheduled, Error> {
    let survey = Survey::of(&scheduled, target);
    let (mut items, mut next) = (std::mem::take(&mut scheduled.items).into_iter(), 0);
    for Choice { items: range, tiles } in survey.choose() {
        scheduled.items.extend(items.by_ref().take(range.start - next));
        next = range.end;
        let chain = survey.chain(range);
        let (tiles, starts, bytes) = chain.tiles(tiles);
        for (made, start) in chain.made.iter().zip(starts).filter(|(made, _)| made.is_private) {
            scheduled.buffers[made.buffer].home = Home::Scratch(start);
        }
        let reshaped = |(stage, item): (&&Stage, Item)| {
            let Item::Call(mut call) = item else { unreachable!("only a call is a stage") };
            stage.reshape(&mut call.kernel);
            verified(*call)
        };
        let calls = chain.stages.iter().zip(items.by_ref()).map(reshaped).collect::<Result<Vec<Call>, Error>>()?;
        scheduled.items.push(Item::Pipeline { calls, scratch: scheduled.buffers.len(), tiles });
        scheduled.buffers.push(Allocation { bytes, home: Home::Arena });
    }
    scheduled.items.extend(items);
    Ok(scheduled)
}

struct Survey<'a> {
    target: &'a Target,
    /// For each item that is near a large buffer and can be one.
    stages: Vec<Option<Stage>>,
    buffers: Vec<Use>,
}

#[derive(Clone)]
struct Use {
    bytes: usize,
    /// From the first item that touches it to the last, if it is in the arena.
    items: Option<Range<usize>>,
}

impl<'a> Survey<'a> {
    fn of(Scheduled { items, buffers: allocations, .. }: &Scheduled, target: &'a Target) -> Survey<'a> {
        let mut buffers: Vec<Use> = allocations.iter().map(|buffer| Use { bytes: buffer.bytes, items: None }).collect();
        for (index, item) in items.iter().enumerate() {
            for (buffer, _) in item.touches().into_iter().filter(|&(at, _)| matches!(allocations[at].home, Home::Arena))
            {
                buffers[buffer].items.get_or_insert(index..index).end = index + 1;
            }
        }
        let mut survey = Survey { target, stages: items.iter().map(|_| None).collect(), buffers };
        let large = (0..allocations.len()).filter_map(|buffer| survey.life_if_large(buffer));
        for index in large.flatten().collect::<Vec<_>>() {
            if let (Item::Call(call), None) = (&items[index], &survey.stages[index]) {
                survey.stages[index] = Stage::of(call, allocations, &target.tuning);
            }
        }
        survey
    }

    /// The items that a buffer lives through, if it is worth keeping out of memory and one pipeline can hold them.
    fn life_if_large(&self, buffer: usize) -> Option<Range<usize>> {
        let Use { bytes, items } = &self.buffers[buffer];
        items.clone().filter(|items| self.target.tuning.outgrows_cache(*bytes) && items.len() <= MAX_STAGES)
    }

    /// The pipelines that together save the most. One starts where a large buffer does, and ends where one does.
    fn choose(&self) -> Vec<Choice> {
        let (mut starts, mut ends) = (vec![false; self.stages.len()], vec![false; self.stages.len() + 1]);
        for items in (0..self.buffers.len()).filter_map(|buffer| self.life_if_large(buffer)) {
            (starts[items.start], ends[items.end]) = (true, true);
        }
        // For each item, what can be saved from there on, and the pipeline that starts there if one is part of that.
        let mut best: Vec<(f64, Option<Choice>)> = vec![(0.0, None); ends.len()];
        for start in (0..starts.len()).rev() {
            best[start].0 = best[start + 1].0;
            let stages =
                self.stages[start..].iter().take(MAX_STAGES).take_while(|stage| starts[start] && stage.is_some());
            for end in (start + 2..=start + stages.count()).filter(|&end| ends[end]) {
                let Some((tiles, saved)) = self.judge(&self.chain(start..end)) else { continue };
                if saved + best[end].0 > best[start].0 {
                    best[start] = (saved + best[end].0, Some(Choice { items: start..end, tiles }));
                }
            }
        }
        let first_from = |item: usize| best[item..].iter().find_map(|(_, choice)| choice.clone());
        std::iter::successors(first_from(0), |choice| first_from(choice.items.end)).collect()
    }

    fn chain(&self, items: Range<usize>) -> Chain<'_> {
        let (stages, mut made) = (self.stages[items.clone()].iter().flatten().collect::<Vec<_>>(), Vec::<Made>::new());
        for buffer in stages.iter().filter_map(|stage| stage.buffers[stage.written]) {
            let Use { bytes, items: life } = &self.buffers[buffer];
            let is_private = life.as_ref().is_some_and(|life| items.start <= life.start && life.end <= items.end);
            if made.iter().all(|made| made.buffer != buffer) {
                made.push(Made { buffer, bytes: *bytes, is_private });
            }
        }
        Chain { stages, made }
    }

    /// How many tiles a chain should have, and what it then saves, if anything.
    fn judge(&self, chain: &Chain) -> Option<(usize, f64)> {
        let (last, room) = (chain.stages[chain.stages.len() - 1], self.target.tuning.flowing_bytes());
        let private: Vec<usize> = chain.made.iter().filter(|made| made.is_private).map(|made| made.bytes).collect();
        // However small the tiles, their windows hold the rows that neighbours share, and all of a packed operand.
        let most = last.tasks().min(MAX_TILES);
        let least = chain.scratch_bytes(&chain.cut(most / 2, most));
        let count = private.iter().sum::<usize>().div_ceil(room.saturating_sub(least).max(room / 2)).max(MIN_TILES);
        // Larger tiles read their weights less often, and may be worth leaving the L2 for.
        let outer = last.tasks() / last.inner_tasks();
        let costs = [count, count / 2, count / 4].into_iter().filter(|&count| count >= MIN_TILES).filter_map(|count| {
            // No tile should straddle two values of an outer level, such as two heads.
            let count = if count > outer { count.next_multiple_of(outer) } else { count }.min(most);
            Some((count, self.cost(chain, &private, count)?))
        });
        let (count, cost) = costs.min_by(|a, b| a.1.total_cmp(&b.1))?;
        Some((count, estimate(&Problem::Stored(&private), self.target)? - cost)).filter(|(_, saved)| *saved > 0.0)
    }

    /// Judged by a tile in the middle, which does not start an outer level.
    fn cost(&self, chain: &Chain, private: &[usize], count: usize) -> Option<f64> {
        let index = (count / 2 + 1).min(count - 1);
        let (cut, previous) = (chain.cut(index, count), chain.cut(index.checked_sub(1)?, count));
        let calls = chain.stages.iter().zip(&cut.tasks).map(|(stage, tasks)| tasks.len().div_ceil(stage.inner_tasks()));
        if count.saturating_mul(calls.sum()) > FREE_CALLS + private.iter().sum::<usize>() / BYTES_PER_CALL {
            return None;
        }
        let stage = |(step, stage): (usize, &&Stage)| FlowingStage {
            work: stage.work,
            share: cut.tasks[step].len() as f64 / stage.tasks() as f64,
            reread_bytes: chain.reread_bytes(step, [&previous, &cut]),
        };
        let stages: Vec<FlowingStage> = chain.stages.iter().enumerate().map(stage).collect();
        let scratch_bytes = chain.scratch_bytes(&cut);
        let mut flowing =
            FlowingTiles { count, stages: &stages, private, scratch_bytes, fresh_bytes: scratch_bytes, kept_bytes: 0 };
        for (_, (old, new)) in
            chain.made.iter().zip(previous.windows.iter().zip(&cut.windows)).filter(|(made, _)| made.is_private)
        {
            let shared = stage::length(&(old.start.max(new.start)..old.end.min(new.end)));
            flowing.fresh_bytes -= shared;
            flowing.kept_bytes += if old.start == new.start { 0 } else { shared };
        }
        estimate(&Problem::Flowing(flowing), self.target)
    }
}
