//! What `tosajit check` says of whether a model runs.

use std::io::Write;

use anyhow::Result;
use tosajit::{Error, Graph, Options, internal};
use tosajit_frontend::Escaped;

use crate::shapes::{self, Shapes};

/// Whether `tosajit run` takes a graph. That is apart from whether it keeps to the specification.
pub enum Verdict {
    /// With the shapes that were tried, if its inputs leave any open.
    Yes(Option<String>),
    /// Its inputs leave their shapes open, and these ones, which were tried, fail for this reason.
    Depends(String, String),
    No(Vec<String>),
}

impl Verdict {
    pub fn of(graph: Result<Graph, Error>) -> Self {
        graph
            .map_err(Into::into)
            .and_then(Self::try_compiling)
            .unwrap_or_else(|error| Self::No(vec![error.to_string()]))
    }

    fn try_compiling(graph: Graph) -> Result<Self> {
        let options = Options::new();
        let support = graph.support(&options);
        if !support.is_supported() {
            return Ok(Self::No(support.reasons().iter().map(ToString::to_string).collect()));
        }
        if graph.inputs().iter().all(|input| input.is_static()) {
            return Ok(Self::Yes(None));
        }
        let shapes = Shapes::default().resolve(&graph, &[])?;
        let tried = shapes.iter().map(|shape| format!("{shape:?}")).collect::<Vec<_>>().join(", ");
        Ok(match internal::lower(&graph, &shapes::as_slices(&shapes), &options) {
            Ok(_) => Self::Yes(Some(tried)),
            Err(error) => Self::Depends(tried, error.to_string()),
        })
    }

    pub fn print(&self, out: &mut dyn Write) -> Result<()> {
        let lines = match self {
            Self::Yes(None) => vec!["yes".into()],
            Self::Yes(Some(tried)) => vec![format!("yes, tried with inputs of {tried}")],
            Self::Depends(tried, reason) => {
                vec![format!("not with inputs of {tried}, but other shapes may do: {reason}")]
            }
            Self::No(reasons) => reasons.iter().map(|reason| format!("no: {reason}")).collect(),
        };
        Ok(lines.iter().try_for_each(|line| writeln!(out, "runs        {}", Escaped(line)))?)
    }
}
