//! Takes the plans of an effect's regions into the plan around them.

use std::ops::Range;

use super::Planner;
use crate::plan::{ALIGNMENT, Flow, Pipeline, Place, Plan};
use crate::tensors::Effect;

/// A region whose kernels and constants have become the outer plan's.
struct Adopted {
    plan: Plan,
    kernels: Vec<usize>,
    constants: Vec<Place>,
}

impl Planner<'_> {
    pub(super) fn effect(&mut self, effect: Effect<Plan>, operands: Vec<Place>, results: Vec<Place>) {
        let flow = match effect {
            Effect::Branch { then, otherwise } => {
                let [then, otherwise] =
                    [then, otherwise].map(|region| self.inline_once(region, &operands[1..], &results));
                vec![Flow::If { condition: operands[0], then, otherwise }]
            }
            Effect::Loop { carried, test, body, copy } => {
                let scratch: Vec<Range<usize>> =
                    [1].iter().chain(&body.output_bytes).map(|&bytes| self.borrow(bytes)).collect();
                let places: Vec<Place> = scratch.iter().map(|bytes| Place::Arena(bytes.start)).collect();
                let (condition, next, mut state) = (places[0], &places[1..], operands.clone());
                carried.iter().zip(&results).for_each(|(&position, &result)| state[position] = result);
                let (initial, copy): (Vec<Place>, _) =
                    (carried.iter().map(|&position| operands[position]).collect(), self.adopt(copy));

                let mut flow = self.inline(&copy, &initial, &results);
                let test = self.inline_once(test, &state, &[condition]);
                let body = [self.inline_once(body, &state, next), self.inline(&copy, next, &results)].concat();
                flow.push(Flow::While { test, condition, body });
                scratch.into_iter().for_each(|bytes| self.arena.free(bytes));
                flow
            }
            Effect::Read { variable, copy } => self.inline_once(copy, &[Place::Variable(variable, 0)], &results),
            Effect::Write { variable, copy } => self.inline_once(copy, &operands, &[Place::Variable(variable, 0)]),
            Effect::Custom(call) => vec![Flow::Custom { call, places: [operands, results].concat() }],
        };
        self.plan.flow.extend(flow);
    }

    /// Bytes of the arena, which the caller frees.
    fn borrow(&mut self, bytes: usize) -> Range<usize> {
        let bytes = bytes.max(1).next_multiple_of(ALIGNMENT);
        let start = self.arena.allocate(bytes);
        start..start + bytes
    }

    fn adopt(&mut self, mut plan: Plan) -> Adopted {
        let kernels = plan.kernels.drain(..).map(|kernel| self.kernel(kernel)).collect();
        let constants = plan.constants.drain(..).map(|constant| self.constant(constant)).collect();
        Adopted { plan, kernels, constants }
    }

    fn inline_once(&mut self, region: Plan, inputs: &[Place], outputs: &[Place]) -> Vec<Flow> {
        let region = self.adopt(region);
        self.inline(&region, inputs, outputs)
    }

    /// Appends the region's steps, and returns their flow.
    fn inline(&mut self, region: &Adopted, inputs: &[Place], outputs: &[Place]) -> Vec<Flow> {
        let (scratch, first) = (self.borrow(region.plan.arena_bytes), self.plan.steps.len());
        let relocate = |place: &mut Place| {
            *place = match *place {
                Place::Input(index) => inputs[index],
                Place::Output(index) => outputs[index],
                Place::Constant(index) => region.constants[index],
                Place::Arena(offset) => Place::Arena(scratch.start + offset),
                Place::Variable(..) | Place::Scratch(_) => *place,
            }
        };
        for mut step in region.plan.steps.iter().cloned() {
            step.kernel = region.kernels[step.kernel];
            step.arguments.iter_mut().chain(step.checks.iter_mut().map(|check| &mut check.place)).for_each(relocate);
            self.plan.steps.push(step);
        }
        let mut flow = region.plan.flow.clone();
        move_flow(&mut flow, first, &relocate);
        self.arena.free(scratch);
        flow
    }
}

fn move_flow(flow: &mut [Flow], first_step: usize, relocate: &impl Fn(&mut Place)) {
    for part in flow {
        match part {
            Flow::Steps(steps) => *steps = first_step + steps.start..first_step + steps.end,
            Flow::Pipeline(Pipeline { steps, scratch, .. }) => {
                *steps = first_step + steps.start..first_step + steps.end;
                relocate(scratch);
            }
            Flow::If { condition, then: first, otherwise: second }
            | Flow::While { test: first, condition, body: second } => {
                relocate(condition);
                [first, second].into_iter().for_each(|inner| move_flow(inner, first_step, relocate));
            }
            Flow::Custom { places, .. } => places.iter_mut().for_each(relocate),
        }
    }
}
