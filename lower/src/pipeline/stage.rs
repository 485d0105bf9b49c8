//! A kernel as a row of tasks, in the order in which they pass over its largest tensor.

use std::cmp::Reverse;
use std::ops::Range;

use smallvec::SmallVec;

use crate::ir::{Kernel, Loop, Reach, Stmt, Var, hull};
use crate::plan::Place;
use crate::schedule::{Allocation, Argument, Call, Home};
use crate::target::Tuning;

/// The value of each level, as a range.
type Indices = SmallVec<[Range<usize>; 3]>;

/// Its levels are loops of the kernel whose iterations are independent. A task is one value of each. The last level
/// becomes the kernel's parallel loop, and the others leave the kernel: each call is given pointers that have moved on.
pub struct Stage {
    vars: Vec<Var>,
    counts: Vec<usize>,
    /// For each argument, its accesses, and its buffer unless it is a constant.
    reaches: Vec<Reach>,
    pub buffers: Vec<Option<usize>>,
    /// The argument that is written.
    pub written: usize,
    pub work: f64,
}

impl Stage {
    pub fn of(call: &Call, allocations: &[Allocation], tuning: &Tuning) -> Option<Stage> {
        let kernel = &call.kernel;
        (call.checks.is_empty() && !call.overwrites).then_some(())?;
        let written = kernel.buffers.iter().position(|buffer| buffer.written)?;
        let variable = |argument: &Argument| match *argument {
            Argument::Buffer(buffer) if !matches!(allocations[buffer].home, Home::Constant(_)) => Some(buffer),
            _ => None,
        };
        let buffers: Vec<Option<usize>> = call.arguments.iter().map(variable).collect();
        // An earlier stage may still have to read what lies there.
        (!matches!(allocations[buffers[written]?].home, Home::Caller(Place::Variable(..)))).then_some(())?;
        let rank = |&argument: &usize| {
            buffers[argument].map(|buffer| (matches!(allocations[buffer].home, Home::Arena), allocations[buffer].bytes))
        };
        let largest = (0..buffers.len()).max_by_key(rank)?;

        let mut vars: Vec<Var> = spine(&kernel.body).map(|inner| inner.var).collect();
        let reaches = kernel.reaches(&vars);
        let stride = |argument: usize, level: usize| {
            reaches[argument].streams.iter().map(|stream| stream.motions[level].stride).min().unwrap_or(0)
        };
        let mut order: Vec<usize> = (0..vars.len()).filter(|&level| stride(written, level) > 0).collect();
        order.sort_by_key(|&level| Reverse((stride(largest, level), stride(written, level))));

        // A level is added for as long as it makes the tasks a good deal smaller.
        let task_bytes = |argument: usize, levels: &[usize]| {
            let range =
                |(level, var): (usize, &Var)| 0..if levels.contains(&level) { 1 } else { kernel.var_max[var.0] + 1 };
            length(&reaches[argument].over(&vars.iter().enumerate().map(range).collect::<Indices>()))
        };
        let pays = |&depth: &usize| {
            let last = order[depth - 1];
            let moving = (0..buffers.len()).filter(|&argument| stride(argument, last) != 0);
            let saved =
                moving.map(|argument| task_bytes(argument, &order[..depth]) - task_bytes(argument, &order[..=depth]));
            let moves_as_one =
                |reach: &Reach| reach.streams.windows(2).all(|pair| pair[0].motions[last] == pair[1].motions[last]);
            saved.sum::<usize>() > tuning.l2_bytes / 8 && reaches.iter().all(moves_as_one)
        };
        let depth = order.len().min(1) + (1..order.len()).take_while(pays).count();
        vars = order[..depth].iter().map(|&level| vars[level]).collect();
        let (counts, reaches) = (vars.iter().map(|var| kernel.var_max[var.0] + 1).collect(), kernel.reaches(&vars));
        Some(Stage { vars, counts, reaches, buffers, written, work: call.summary.work as f64 })
    }

    pub fn tasks(&self) -> usize {
        self.counts.iter().product()
    }

    /// The tasks of the parallel loop.
    pub fn inner_tasks(&self) -> usize {
        self.counts.last().copied().unwrap_or(1)
    }

    fn outer_levels(&self) -> usize {
        self.counts.len().saturating_sub(1)
    }

    fn indices(&self, mut task: usize) -> Indices {
        let mut indices: Indices = self.counts.iter().map(|_| 0..1).collect();
        for (index, count) in indices.iter_mut().zip(&self.counts).rev() {
            (*index, task) = (task % count..task % count + 1, task / count);
        }
        indices
    }

    /// From the first to the last byte of an argument that some of `tasks` may touch.
    pub fn reach(&self, argument: usize, tasks: &Range<usize>) -> Range<i64> {
        if tasks.is_empty() {
            return 0..0;
        }
        // The tasks are a few boxes: those that finish the first task's loops, and those that lead up to the last task.
        let (first, last, reach) = (self.indices(tasks.start), self.indices(tasks.end - 1), &self.reaches[argument]);
        let shared = first.iter().zip(&last).take_while(|(a, b)| a == b).count();
        let mut bytes = hull(reach.over(&first), reach.over(&last));
        for level in shared..self.counts.len() {
            let (after, before) = (first[level].end, last[level].start);
            let boxes = if level == shared { [after..before, 0..0] } else { [after..self.counts[level], 0..before] };
            for (corner, range) in [&first, &last].into_iter().zip(boxes).filter(|(_, range)| !range.is_empty()) {
                let indices: Indices = corner[..level].iter().cloned().chain([range]).collect();
                bytes = hull(bytes, reach.over(&indices));
            }
        }
        bytes
    }

    /// From the first to the last task that may write any of `bytes`.
    pub fn writers(&self, bytes: &Range<i64>) -> Range<usize> {
        let (reach, whole) = (&self.reaches[self.written], self.reaches[self.written].over(&[]));
        if bytes.is_empty() || whole.end <= bytes.start || whole.start >= bytes.end {
            return 0..0;
        }
        // The stores move forward at each level, so each is searched in turn for the last index that is `early`.
        let search = |is_early: &dyn Fn(&[Range<usize>], usize) -> bool| {
            let (mut indices, mut task) = (Indices::new(), 0);
            for &count in &self.counts {
                let (mut low, mut high) = (0, count);
                while high - low > 1 {
                    let middle = (low + high) / 2;
                    *if is_early(&indices, middle) { &mut low } else { &mut high } = middle;
                }
                indices.push(low..low + 1);
                task = task * count + low;
            }
            task
        };
        let at = |outer: &[Range<usize>], index: usize| {
            reach.over(&outer.iter().cloned().chain(std::iter::once(index..index + 1)).collect::<Indices>())
        };
        let first = search(&|outer, index| at(outer, index - 1).end <= bytes.start);
        first..first.max(search(&|outer, index| at(outer, index).start < bytes.end) + 1)
    }

    /// How far the outer levels have moved an argument at `task`, from the least that they ever do.
    pub fn shift(&self, argument: usize, task: usize) -> i64 {
        let Some(stream) = self.reaches[argument].streams.first() else { return 0 };
        let outer = stream.motions.iter().zip(self.indices(task)).take(self.outer_levels());
        outer.map(|(motion, index)| motion.at(index.start)).sum::<i64>() - self.shifts(argument).0
    }

    /// The least and the greatest that the outer levels move an argument.
    fn shifts(&self, argument: usize) -> (i64, i64) {
        let motions = self.reaches[argument].streams.iter().take(1).flat_map(|stream| &stream.motions);
        let bounds =
            motions.zip(&self.counts).take(self.outer_levels()).map(|(motion, &count)| motion.bounds(&(0..count)));
        bounds.fold((0, 0), |sum, bounds| (sum.0 + bounds.0, sum.1 + bounds.1))
    }

    /// Makes the stage's kernel one for a range of its last level.
    pub fn reshape(&self, kernel: &mut Kernel) {
        let shifts: Vec<(i64, i64)> = (0..kernel.buffers.len()).map(|argument| self.shifts(argument)).collect();
        for (buffer, (least, greatest)) in kernel.buffers.iter_mut().zip(&shifts) {
            buffer.bytes -= (greatest - least) as usize;
        }
        kernel.body = self.without_outer_levels(std::mem::take(&mut kernel.body), &shifts);
    }

    fn without_outer_levels(&self, body: Vec<Stmt>, shifts: &[(i64, i64)]) -> Vec<Stmt> {
        let (outer, mut kept) = (&self.vars[..self.outer_levels()], Vec::with_capacity(body.len()));
        for mut stmt in body {
            if let Some(address) = stmt.address_mut() {
                address.terms = address.terms.iter().copied().filter(|term| !outer.contains(&term.var)).collect();
                address.offset += shifts[address.buffer].0;
            }
            match stmt {
                Stmt::Loop(Loop { var, carried, body, .. }) => match self.without_outer_levels(body, shifts) {
                    body if outer.contains(&var) => kept.extend(body),
                    body => {
                        kept.push(Stmt::Loop(Loop { var, parallel: self.vars.last() == Some(&var), carried, body }))
                    }
                },
                other => kept.push(other),
            }
        }
        kept
    }
}

pub fn length(bytes: &Range<i64>) -> usize {
    (bytes.end - bytes.start).max(0) as usize
}

/// The loops that have all of a kernel's stores and other loops inside them, and carry nothing.
fn spine(body: &[Stmt]) -> impl Iterator<Item = &Loop> {
    fn sole_loop(body: &[Stmt]) -> Option<&Loop> {
        let mut effects =
            body.iter().filter(|stmt| matches!(stmt, Stmt::Loop(_) | Stmt::Store { .. } | Stmt::ClearMatrix));
        match (effects.next(), effects.next()) {
            (Some(Stmt::Loop(inner)), None) if inner.carried.is_empty() => Some(inner),
            _ => None,
        }
    }
    std::iter::successors(sole_loop(body), |inner| sole_loop(&inner.body))
}
