//! Removes the two things that exporters write and the specification lacks: captures, and types with a sign.

mod isolate;
mod signless;

pub(crate) use self::signless::has_signless_form;
use crate::graph::{Encoding, Graph};

/// For a verified graph.
pub(crate) fn normalize(mut graph: Graph) -> Graph {
    if graph.ops().iter().any(|op| !op.regions.is_empty()) {
        graph = isolate::isolate_regions(graph);
    }
    if graph.has_type(|ty| ty.encoding() != Encoding::Signless) { signless::make_signless(graph) } else { graph }
}
