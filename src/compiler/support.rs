//! Whether a graph can be compiled, short of compiling it.

use std::collections::BTreeSet;

use tosajit_base::Escaped;

use super::body::{Body, CustomOperator};
use super::stages;
use crate::{Error, Graph, Options};

/// The answer of [`Graph::support`].
#[derive(Debug)]
#[must_use]
pub struct Support {
    reasons: Vec<Error>,
}

impl Support {
    pub(crate) fn of(graph: &Graph, options: &Options) -> Self {
        let mut reasons = Vec::new();
        reasons.extend(options.check_cpu().err());
        reasons.extend(missing(&graph.body, options));
        if let (Some(shapes), Ok(machine)) = (graph.interface.static_shapes(), options.resolve()) {
            reasons.extend(stages::lower(&graph.source(), &shapes, options, &machine).err());
        } else {
            reasons.extend(graph.body.graph().and_then(|graph| options.check_constants(graph.constant_bytes()).err()));
        }
        Self { reasons }
    }

    /// Whether there is no reason against compiling.
    pub fn is_supported(&self) -> bool {
        self.reasons.is_empty()
    }

    /// Each thing that stands in the way, as the error that compiling would give for it.
    pub fn reasons(&self) -> &[Error] {
        &self.reasons
    }
}

fn lacking(body: &Body, options: &Options) -> impl Iterator<Item = CustomOperator> {
    body.custom_operators().into_iter().filter(|op| options.implementation(&op.domain, &op.name).is_none())
}

/// An error for each custom operator that has no implementation.
fn missing(body: &Body, options: &Options) -> impl Iterator<Item = Error> {
    lacking(body, options).map(|CustomOperator { operator, domain, name }| {
        Error::from_runtime(tosajit_runtime::Error::NoHandler { operator, domain, name })
    })
}

/// One error for all of them, if they have several names.
pub(super) fn check_custom_operators(body: &Body, options: &Options) -> Result<(), Error> {
    let quoted = |op: CustomOperator| format!("'{}' of '{}'", Escaped(&op.name), Escaped(&op.domain));
    let names = BTreeSet::from_iter(lacking(body, options).map(quoted));
    if names.len() > 1 {
        let message =
            format!("no implementation was given for the custom operators {}", Vec::from_iter(names).join(", "));
        return Err(Error::Unsupported { message });
    }
    missing(body, options).next().map_or(Ok(()), Err)
}
