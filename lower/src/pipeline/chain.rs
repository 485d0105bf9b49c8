//! Works out each tile of a run of stages from its last stage back: what a stage reads is what those before it must
//! have written.

use std::ops::Range;

use smallvec::SmallVec;

use super::stage::{Stage, length};
use crate::ir::hull;
use crate::pack::SLACK;
use crate::plan::{ALIGNMENT, Kept, Tile, TileCall};

pub struct Chain<'a> {
    pub stages: Vec<&'a Stage>,
    /// The buffers that the stages write.
    pub made: Vec<Made>,
}

pub struct Made {
    pub buffer: usize,
    pub bytes: usize,
    /// Nothing outside the chain touches it, so a window of it in scratch memory will do.
    pub is_private: bool,
}

/// One tile, for a thread that has nothing yet.
pub struct Cut {
    /// Of each stage.
    pub tasks: SmallVec<[Range<usize>; 8]>,
    /// The bytes that it touches of each made buffer.
    pub windows: SmallVec<[Range<i64>; 8]>,
}

impl Chain<'_> {
    fn made_by(&self, stage: &Stage, argument: usize) -> Option<usize> {
        self.made.iter().position(|made| Some(made.buffer) == stage.buffers[argument])
    }

    /// The tile `index` of `count`. The stages whose results leave the chain do that share of their tasks.
    pub fn cut(&self, index: usize, count: usize) -> Cut {
        let mut read: SmallVec<[Range<i64>; 8]> = self.made.iter().map(|_| 0..0).collect();
        let mut cut = Cut { tasks: self.stages.iter().map(|_| 0..0).collect(), windows: read.clone() };
        for (stage, tasks) in self.stages.iter().zip(&mut cut.tasks).rev() {
            let made = self.made_by(stage, stage.written).expect("what a stage writes is made");
            *tasks = stage.writers(&read[made]);
            if !self.made[made].is_private {
                *tasks = hull(tasks.clone(), index * stage.tasks() / count..(index + 1) * stage.tasks() / count);
            }
            for argument in 0..stage.buffers.len() {
                let Some(made) = self.made_by(stage, argument) else { continue };
                let bytes = stage.reach(argument, tasks);
                if argument != stage.written {
                    read[made] = hull(read[made].clone(), bytes.clone());
                }
                cut.windows[made] = hull(cut.windows[made].clone(), bytes);
            }
        }
        cut
    }

    /// The bytes of all private windows.
    pub fn scratch_bytes(&self, cut: &Cut) -> usize {
        self.made.iter().zip(&cut.windows).filter(|(made, _)| made.is_private).map(|(_, window)| length(window)).sum()
    }

    /// The bytes that a stage reads in both of two tiles, such as its weights.
    pub fn reread_bytes(&self, step: usize, cuts: [&Cut; 2]) -> usize {
        let stage = self.stages[step];
        let shared = (0..stage.buffers.len()).filter(|&argument| argument != stage.written).map(|argument| {
            let [old, new] = cuts.map(|cut| stage.reach(argument, &cut.tasks[step]));
            length(&(old.start.max(new.start)..old.end.min(new.end)))
        });
        shared.sum()
    }

    /// All `count` tiles, where each made buffer starts in scratch memory, and how much of that there is.
    pub fn tiles(&self, count: usize) -> (Vec<Tile>, Vec<usize>, usize) {
        let mut cuts: Vec<Cut> = (0..count).map(|index| self.cut(index, count)).collect();
        // A window keeps the alignment that its bytes have in the whole buffer.
        cuts.iter_mut().flat_map(|cut| &mut cut.windows).for_each(|window| window.start &= -(ALIGNMENT as i64));
        let (mut starts, mut bytes) = (Vec::new(), 0);
        for (index, made) in self.made.iter().enumerate() {
            starts.push(bytes);
            let longest = cuts.iter().map(|cut| length(&cut.windows[index])).max().filter(|_| made.is_private);
            bytes += longest.map_or(0, |longest| (longest + SLACK).next_multiple_of(ALIGNMENT));
        }
        let tile = |index: usize| {
            let (previous, cut) = (index.checked_sub(1).map(|previous| &cuts[previous]), &cuts[index]);
            Tile {
                kept: previous.map_or(Vec::new(), |previous| self.kept(previous, cut, &starts)),
                calls: self.calls(previous, cut),
            }
        };
        ((0..count).map(tile).collect(), starts, bytes)
    }

    /// Moves what two windows share from its place in the first to its place in the second.
    fn kept(&self, previous: &Cut, cut: &Cut, starts: &[usize]) -> Vec<Kept> {
        let private = (0..self.made.len()).filter(|&made| self.made[made].is_private);
        let kept = private.filter_map(|made| {
            let (old, new) = (&previous.windows[made], &cut.windows[made]);
            let shared = old.start.max(new.start)..old.end.min(new.end);
            let [from, to] = [old, new].map(|window| starts[made] + (shared.start - window.start) as usize);
            (from != to && !shared.is_empty()).then(|| Kept { from, to, bytes: length(&shared) })
        });
        kept.collect()
    }

    fn calls(&self, previous: Option<&Cut>, cut: &Cut) -> Vec<TileCall> {
        let mut calls = Vec::new();
        for (step, (stage, tasks)) in self.stages.iter().zip(&cut.tasks).enumerate() {
            let done = previous.map(|previous| &previous.tasks[step]).filter(|done| done.contains(&tasks.start));
            let (fresh, inner) = (done.map_or(0, |done| done.end), stage.inner_tasks());
            for first in (tasks.start / inner * inner..tasks.end).step_by(inner).filter(|_| !tasks.is_empty()) {
                let own = tasks.start.max(first) - first..(tasks.end - first).min(inner);
                let shift = |argument: usize| {
                    let private = self.made_by(stage, argument).filter(|&made| self.made[made].is_private);
                    stage.shift(argument, first) - private.map_or(0, |made| cut.windows[made].start)
                };
                let fresh = fresh.saturating_sub(first).clamp(own.start, own.end);
                calls.push(TileCall { step, tasks: own, fresh, shifts: (0..stage.buffers.len()).map(shift).collect() });
            }
        }
        calls
    }
}
