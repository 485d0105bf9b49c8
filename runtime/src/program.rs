//! The immutable part of a compiled model.

use std::io::ErrorKind::OutOfMemory;

use tosajit_lower::ir::Entry;
use tosajit_lower::plan::{CustomCall, Flow, Plan, Step};

use crate::constants::Constants;
use crate::custom::Custom;
use crate::{Error, Handler, bounds};

/// The steps of a plan, its constants and the addresses of its kernels. Any number of sessions may share one.
pub struct Program {
    pub(crate) steps: Vec<Step>,
    pub(crate) flow: Vec<Flow>,
    pub(crate) entries: Vec<Entry>,
    /// In the order in which the flow names them.
    pub(crate) customs: Vec<Custom>,
    pub(crate) constants: Constants,
    pub(crate) variables: Vec<Variable>,
    pub(crate) arena_bytes: usize,
    pub(crate) input_bytes: Vec<usize>,
    pub(crate) output_bytes: Vec<usize>,
}

pub(crate) struct Variable {
    pub(crate) bytes: usize,
    /// Repeated to fill it. If there is none, it starts as zeros.
    pub(crate) initial: Vec<u8>,
}

impl Program {
    /// Takes over `plan`, less its loop IR. `entry` gives the address of each kernel, and `handler` the code of each custom
    /// call.
    ///
    /// # Safety
    /// `entry(k)` must behave as `plan.kernels[k]` does, and stay callable for as long as the program is run. The plan
    /// must be right about which tasks and steps may run at once, and give a custom call's outputs memory of their own.
    pub unsafe fn new(
        plan: Plan,
        entry: impl FnMut(usize) -> Entry,
        mut handler: impl FnMut(&CustomCall) -> Option<Handler>,
    ) -> Result<Self, Error> {
        bounds::check(&plan)?;
        let custom = |call: &CustomCall| match handler(call) {
            Some(handler) => Ok(Custom::new(call, handler)),
            None => Err(Error::NoHandler {
                operator: call.operator.clone(),
                domain: call.domain.clone(),
                name: call.name.clone(),
            }),
        };
        let customs = plan.custom_calls().into_iter().map(custom).collect::<Result<_, _>>()?;
        let Plan { kernels, steps, flow, variables, constants, arena_bytes, input_bytes, output_bytes } = plan;
        let entries = (0..kernels.len()).map(entry).collect();
        drop(kernels);
        let constants = Constants::new(constants)?;
        let variables = variables.into_iter().map(|variable| {
            let stored = variable.initial.as_ref().map_or(&[][..], |tensor| tensor.stored_bytes());
            let mut initial = Vec::new();
            let refused = |_| Error::Memory { purpose: "a variable", bytes: stored.len(), cause: OutOfMemory.into() };
            initial.try_reserve_exact(stored.len()).map_err(refused)?;
            initial.extend_from_slice(stored);
            Ok(Variable { bytes: variable.bytes, initial })
        });
        let variables = variables.collect::<Result<_, _>>()?;
        Ok(Self { steps, flow, entries, customs, constants, variables, arena_bytes, input_bytes, output_bytes })
    }

    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    pub fn arena_bytes(&self) -> usize {
        self.arena_bytes
    }

    pub fn has_variables(&self) -> bool {
        !self.variables.is_empty()
    }

    /// The address and the length of each constant.
    pub fn constants(&self) -> impl Iterator<Item = (usize, usize)> {
        self.constants.extents()
    }
}
