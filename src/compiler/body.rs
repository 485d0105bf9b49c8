//! The operators of a [`Graph`](crate::Graph).

use std::sync::Arc;

use tosajit_frontend::{self as frontend, AttrName, OpKind};

#[derive(Clone)]
pub(crate) enum Body {
    /// It is verified. Its shapes may be dynamic.
    Tosa(Arc<frontend::Graph>),
    /// A model in another format, whose inputs have dynamic dimensions. Its operators depend on their sizes.
    #[cfg_attr(not(feature = "tflite"), allow(dead_code, reason = "only that format has these"))]
    Open(Arc<Open>),
}

type Build = dyn Fn(&[&[usize]]) -> Result<frontend::Graph, frontend::Error> + Send + Sync;

pub(crate) struct Open {
    /// Makes the graph for inputs of these shapes.
    pub(crate) build: Box<Build>,
    /// Those that the file suggests.
    pub(crate) usual_shapes: Vec<Vec<usize>>,
    pub(crate) has_variables: bool,
    pub(crate) custom_operators: Vec<CustomOperator>,
}

#[derive(Clone)]
pub(crate) struct CustomOperator {
    /// What an error calls it.
    pub(crate) operator: String,
    pub(crate) domain: String,
    pub(crate) name: String,
}

impl Body {
    pub(crate) fn verified(graph: frontend::Graph) -> Result<frontend::Graph, frontend::Error> {
        frontend::infer_shapes(graph).and_then(|graph| frontend::check_constants(&graph).map(|()| graph))
    }

    /// None until the shapes of the inputs are known.
    pub(crate) fn graph(&self) -> Option<&frontend::Graph> {
        match self {
            Self::Tosa(graph) => Some(graph),
            Self::Open(_) => None,
        }
    }

    pub(crate) fn for_shapes(&self, shapes: &[&[usize]]) -> Result<Arc<frontend::Graph>, frontend::Error> {
        match self {
            Self::Tosa(graph) => Ok(graph.clone()),
            Self::Open(open) => (open.build)(shapes).and_then(Self::verified).map(Arc::new),
        }
    }

    pub(crate) fn has_variables(&self) -> bool {
        match self {
            Self::Tosa(graph) => !graph.variables().is_empty(),
            Self::Open(open) => open.has_variables,
        }
    }

    pub(crate) fn custom_operators(&self) -> Vec<CustomOperator> {
        match self {
            Self::Tosa(graph) => custom_operators(graph),
            Self::Open(open) => open.custom_operators.clone(),
        }
    }
}

fn custom_operators(graph: &frontend::Graph) -> Vec<CustomOperator> {
    let mut found = Vec::new();
    for op in graph.ops() {
        found.extend(op.regions.iter().flat_map(custom_operators));
        if op.kind == OpKind::Custom {
            let [domain, name] = [AttrName::DomainName, AttrName::OperatorName].map(|name| op.string(name).to_owned());
            found.push(CustomOperator { operator: format!("tosa.custom at {}", op.location), domain, name });
        }
    }
    found
}
