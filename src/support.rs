//! Whether a graph can be compiled, short of compiling it.

use crate::{Error, Graph, Options, compile, custom};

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
        reasons.extend(custom::missing(&graph.body, options));
        if let (Some(shapes), Ok(machine)) = (graph.interface.static_shapes(), options.resolve()) {
            reasons.extend(compile::lower(&graph.source(), &shapes, options, &machine).err());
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
