//! The loop IR's verifier keeps a kernel within its buffers. This keeps those buffers within the memory of a run.

use std::ops::Range;
use std::slice;

use super::{Constant, Flow, OVERREAD, Pipeline, Place, Plan, Step};
use crate::Error;

impl Plan {
    pub(crate) fn check_bounds(&self) -> Result<(), Error> {
        let malformed = |part: String, fault: &str| Error::Malformed { part, fault: format!("it {fault}") };
        for (index, step) in self.steps.iter().enumerate() {
            check_step(self, step).map_err(|fault| malformed(format!("step {index}"), fault))?;
        }
        check_flow(self, &self.flow).map_err(|fault| malformed("the flow".into(), fault))
    }
}

fn check_access(plan: &Plan, place: Place, bytes: usize, written: bool) -> Result<(), &'static str> {
    let room = match place {
        Place::Input(_) | Place::Constant(_) if written => return Err("writes to an input or a constant"),
        Place::Input(index) => plan.input_bytes.get(index).copied(),
        Place::Output(index) => plan.output_bytes.get(index).copied(),
        Place::Constant(index) => plan.constants.get(index).map(Constant::bytes),
        Place::Arena(offset) => plan.arena_bytes.checked_sub(offset),
        Place::Variable(index, offset) => {
            plan.variables.get(index).and_then(|variable| (variable.bytes + OVERREAD).checked_sub(offset))
        }
        Place::Scratch(_) => return Err("uses scratch memory outside a pipeline"),
    };
    room.filter(|&room| bytes <= room).map(drop).ok_or("reaches past the end of a buffer")
}

fn check_step(plan: &Plan, step: &Step) -> Result<(), &'static str> {
    let kernel = plan.kernels.get(step.kernel).ok_or("has no kernel")?;
    if kernel.buffers.len() != step.arguments.len() {
        return Err("has the wrong number of arguments");
    }
    for (buffer, &place) in kernel.buffers.iter().zip(&step.arguments).filter(|(_, place)| !is_scratch(place)) {
        check_access(plan, place, buffer.bytes, buffer.written)?;
    }
    step.checks.iter().try_for_each(|check| match check.width {
        4 | 8 => check_access(plan, check.place, check.count.saturating_mul(check.width), false),
        _ => Err("has a malformed index check"),
    })
}

fn check_flow(plan: &Plan, flow: &[Flow]) -> Result<(), &'static str> {
    flow.iter().try_for_each(|part| match part {
        Flow::Steps(steps) => {
            match steps_of(plan, steps)?.iter().flat_map(|step| &step.arguments).find(|at| is_scratch(at)) {
                Some(&place) => check_access(plan, place, 0, false),
                None => Ok(()),
            }
        }
        Flow::Pipeline(pipeline) => check_pipeline(plan, pipeline),
        Flow::If { condition, then: first, otherwise: second }
        | Flow::While { test: first, condition, body: second } => {
            check_access(plan, *condition, 1, false).and(check_flow(plan, first)).and(check_flow(plan, second))
        }
        Flow::Custom { call, places } if places.len() == call.inputs.len() + call.outputs.len() => {
            let mut accesses = places.iter().zip(call.inputs.iter().chain(&call.outputs)).enumerate();
            accesses.try_for_each(|(index, (&place, tensor))| {
                check_access(plan, place, tensor.bytes, index >= call.inputs.len())
            })
        }
        Flow::Custom { .. } => Err("has a custom call with the wrong number of places"),
    })
}

fn is_scratch(place: &Place) -> bool {
    matches!(place, Place::Scratch(_))
}

fn steps_of<'a>(plan: &'a Plan, steps: &Range<usize>) -> Result<&'a [Step], &'static str> {
    plan.steps.get(steps.clone()).ok_or("names a step that there is not")
}

/// A buffer in scratch memory is there only in part, so each call is held to what its own tasks reach.
fn check_pipeline(plan: &Plan, pipeline: &Pipeline) -> Result<(), &'static str> {
    let (steps, room) = (steps_of(plan, &pipeline.steps)?, pipeline.scratch_bytes);
    check_access(plan, pipeline.scratch, room, true)?;
    let kernel = |step: &Step| &plan.kernels[step.kernel];
    let reaches: Vec<_> =
        steps.iter().map(|step| kernel(step).reaches(kernel(step).parallel_var().as_slice())).collect();
    if pipeline.tiles.iter().flat_map(|tile| &tile.kept).any(|kept| kept.from.max(kept.to) + kept.bytes > room) {
        return Err("moves bytes past the end of its scratch memory");
    }
    for call in pipeline.tiles.iter().flat_map(|tile| &tile.calls) {
        let is_sound = |step: &&Step| {
            let tasks = &call.tasks;
            let is_ordered = [tasks.start, call.fresh, tasks.end, step.tasks].is_sorted() && !tasks.is_empty();
            is_ordered && call.shifts.len() == step.arguments.len() && step.checks.is_empty()
        };
        let step = steps.get(call.step).filter(is_sound).ok_or("has a malformed tile")?;
        for (argument, (&place, &shift)) in step.arguments.iter().zip(&call.shifts).enumerate() {
            let buffer = kernel(step).buffers[argument];
            let Place::Scratch(offset) = place else {
                let shift = usize::try_from(shift).map_err(|_| "reaches before the start of a buffer")?;
                check_access(plan, place, shift + buffer.bytes, buffer.written)?;
                continue;
            };
            let (start, bytes) =
                (offset as i64 + shift, reaches[call.step][argument].over(slice::from_ref(&call.tasks)));
            if !bytes.is_empty() && (start + bytes.start < 0 || start + bytes.end + OVERREAD as i64 > room as i64) {
                return Err("reaches outside its scratch memory");
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::Place::{Arena, Constant, Input};
    use super::*;
    use crate::ir::{Buffer, Kernel};

    /// Of one step, which reads two buffers of 256 bytes and writes a third.
    fn check(arguments: [Place; 3]) -> Result<(), Error> {
        let buffers = [false, false, true].map(|written| Buffer { bytes: 256, written }).to_vec();
        let (arguments, (checks, summary)) = (arguments.to_vec(), Default::default());
        let plan = Plan {
            kernels: vec![Kernel { buffers, ..Kernel::default() }],
            steps: vec![Step { kernel: 0, arguments, tasks: 1, checks, overlaps_previous: false, summary }],
            constants: vec![vec![1; 256].into()],
            arena_bytes: 512,
            input_bytes: vec![256],
            ..Plan::default()
        };
        plan.check_bounds()
    }

    #[test]
    fn a_plan_that_leaves_its_memory_is_refused() {
        let sound = [Input(0), Constant(0), Arena(256)];
        assert!(check(sound).is_ok());
        for (argument, place) in [(0, Arena(257)), (0, Input(1)), (1, Constant(1)), (2, Input(0)), (2, Constant(0))] {
            let mut arguments = sound;
            arguments[argument] = place;
            assert!(matches!(check(arguments), Err(Error::Malformed { part, .. }) if part == "step 0"), "{place}");
        }
    }
}
