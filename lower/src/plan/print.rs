//! The text form of a plan, for people to read.

use std::fmt;

use tosajit_frontend::Escaped;

use super::{Constant, Flow, Pipeline, Place, Plan};

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let constant_bytes: usize = self.constants.iter().map(Constant::bytes).sum();
        writeln!(
            f,
            "steps: {}, kernels: {}, arena: {} bytes, constants: {constant_bytes} bytes",
            self.steps.len(),
            self.kernels.len(),
            self.arena_bytes
        )?;
        self.print_flow(f, &self.flow, "")
    }
}

impl Plan {
    fn print_flow(&self, f: &mut fmt::Formatter<'_>, flow: &[Flow], indent: &str) -> fmt::Result {
        let block = |f: &mut fmt::Formatter<'_>, heading: &str, inner: &[Flow]| {
            writeln!(f, "{indent}{heading}:")?;
            self.print_flow(f, inner, &format!("{indent}    "))
        };
        flow.iter().try_for_each(|part| match part {
            Flow::Steps(steps) => steps.clone().try_for_each(|index| self.print_step(f, index, indent)),
            Flow::Pipeline(Pipeline { steps, scratch, scratch_bytes, tiles }) => {
                let heading =
                    format!("for each of {} tiles, with {scratch_bytes} bytes of scratch at {scratch}", tiles.len());
                block(f, &heading, &[Flow::Steps(steps.clone())])
            }
            Flow::If { condition, then, otherwise } => {
                block(f, &format!("if {condition}"), then).and(block(f, "else", otherwise))
            }
            Flow::While { test, condition, body } => {
                block(f, "loop", test).and(block(f, &format!("and while {condition}"), body))
            }
            Flow::Custom { call, places } => {
                writeln!(f, "{indent}custom {}.{}({})", Escaped(&call.domain), Escaped(&call.name), list(places))
            }
        })
    }

    fn print_step(&self, f: &mut fmt::Formatter<'_>, index: usize, indent: &str) -> fmt::Result {
        let step = &self.steps[index];
        let overlap = if step.overlaps_previous { ", may overlap the previous step" } else { "" };
        writeln!(f, "{indent}step {index}: {}  {}", step.summary.operators, step.summary.shapes)?;
        for check in &step.checks {
            let when = if check.in_kernel { ", in the kernel" } else { "" };
            writeln!(f, "{indent}  check {} indices at {} in 0..={}{when}", check.count, check.place, check.max)?;
        }
        writeln!(f, "{indent}  kernel {}({}), tasks: {}{overlap}", step.kernel, list(&step.arguments), step.tasks)
    }
}

fn list(places: &[Place]) -> String {
    places.iter().map(Place::to_string).collect::<Vec<_>>().join(", ")
}
