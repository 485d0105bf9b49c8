//! Whether a graph can be compiled, short of compiling it.

use tosajit_frontend::{self as frontend, AttrName, OpKind};

use crate::{Error, Graph, Options, compile};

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
        note_missing_operators(&graph.graph, options, &mut reasons);
        if let (Some(shapes), Ok(machine)) = (graph.interface.static_shapes(), options.resolve()) {
            reasons.extend(compile::lower(&graph.source(), &shapes, options, &machine).err());
        } else {
            reasons.extend(options.check_constants(graph.graph.constant_bytes()).err());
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

fn note_missing_operators(graph: &frontend::Graph, options: &Options, reasons: &mut Vec<Error>) {
    for op in graph.ops() {
        op.regions.iter().for_each(|region| note_missing_operators(region, options, reasons));
        if op.kind != OpKind::Custom {
            continue;
        }
        let key = (op.string(AttrName::DomainName).to_owned(), op.string(AttrName::OperatorName).to_owned());
        if !options.custom_operators.contains_key(&key) {
            let (operator, (domain, name)) = (format!("tosa.custom at {}", op.location), key);
            reasons.push(Error::from_runtime(tosajit_runtime::Error::NoHandler { operator, domain, name }));
        }
    }
}
