//! The loop IR's verifier keeps a kernel within its buffers. This keeps those buffers within the memory of a run.

use tosajit_lower::plan::{Flow, Place, Plan, Step, bytes_of};

use crate::Error;

pub(crate) fn check(plan: &Plan) -> Result<(), Error> {
    for (index, step) in plan.steps.iter().enumerate() {
        check_step(plan, step).map_err(|fault| Error::Plan { part: format!("step {index}"), fault })?;
    }
    check_flow(plan, &plan.flow).map_err(|fault| Error::Plan { part: "the flow".into(), fault })
}

fn check_access(plan: &Plan, place: Place, bytes: usize, written: bool) -> Result<(), &'static str> {
    let room = match place {
        Place::Input(_) | Place::Constant(_) if written => return Err("writes to an input or a constant"),
        Place::Input(index) => plan.input_bytes.get(index).copied(),
        Place::Output(index) => plan.output_bytes.get(index).copied(),
        Place::Constant(index) => plan.constants.get(index).map(Vec::len),
        Place::Arena(offset) => plan.arena_bytes.checked_sub(offset),
        Place::Variable(index) => plan.variables.get(index).map(|variable| variable.bytes),
    };
    room.filter(|&room| bytes <= room).map(drop).ok_or("reaches past the end of a buffer")
}

fn check_step(plan: &Plan, step: &Step) -> Result<(), &'static str> {
    let kernel = plan.kernels.get(step.kernel).ok_or("has no kernel")?;
    if kernel.buffers.len() != step.arguments.len() {
        return Err("has the wrong number of arguments");
    }
    for (buffer, &place) in kernel.buffers.iter().zip(&step.arguments) {
        check_access(plan, place, buffer.bytes, buffer.written)?;
    }
    step.checks.iter().try_for_each(|check| match check.width {
        4 | 8 => check_access(plan, check.place, check.count.saturating_mul(check.width), false),
        _ => Err("has a malformed index check"),
    })
}

fn check_flow(plan: &Plan, flow: &[Flow]) -> Result<(), &'static str> {
    flow.iter().try_for_each(|part| match part {
        Flow::Steps(steps) => plan.steps.get(steps.clone()).map(drop).ok_or("names a step that there is not"),
        Flow::If { condition, then: first, otherwise: second }
        | Flow::While { test: first, condition, body: second } => {
            check_access(plan, *condition, 1, false).and(check_flow(plan, first)).and(check_flow(plan, second))
        }
        Flow::Custom { call, places } if places.len() == call.inputs.len() + call.outputs.len() => {
            let mut accesses = places.iter().zip(call.inputs.iter().chain(&call.outputs)).enumerate();
            accesses.try_for_each(|(index, (&place, ty))| {
                check_access(plan, place, bytes_of(ty), index >= call.inputs.len())
            })
        }
        Flow::Custom { .. } => Err("has a custom call with the wrong number of places"),
    })
}
