//! Builds a graph whose regions use values from outside themselves.

use rustc_hash::FxHashMap;

use super::{Graph, ValueId};
use crate::error::Error;

/// How deep regions may lie inside regions. Passes recurse on this, and on nothing else.
pub const MAX_NESTING: usize = 64;

/// A value of one of the graphs that are open in a [`Nest`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NestedValue {
    depth: usize,
    value: ValueId,
}

/// A graph under construction, and the regions that are open inside it.
///
/// A reader keeps a [`NestedValue`] for each name in scope, and [resolves](Nest::resolve) it at each use.
pub struct Nest {
    /// Outermost first, each with its stand-ins for values of the one before.
    open: Vec<(Graph, FxHashMap<ValueId, ValueId>)>,
}

impl Default for Nest {
    fn default() -> Self {
        Self { open: vec![Default::default()] }
    }
}

impl Nest {
    pub fn new() -> Self {
        Self::default()
    }

    /// The innermost open graph.
    pub fn graph(&self) -> &Graph {
        &self.open.last().expect("the top graph stays open").0
    }

    pub fn graph_mut(&mut self) -> &mut Graph {
        &mut self.open.last_mut().expect("the top graph stays open").0
    }

    /// A handle to a value of the innermost graph, which is good until that graph is closed.
    pub fn handle(&self, value: ValueId) -> NestedValue {
        NestedValue { depth: self.open.len() - 1, value }
    }

    /// The value in the innermost graph, captured through every region on the way if it comes from outside.
    pub fn resolve(&mut self, NestedValue { depth, mut value }: NestedValue) -> ValueId {
        for inner in depth + 1..self.open.len() {
            let [(outer, _), (region, captured)] = &mut self.open[inner - 1..=inner] else { unreachable!() };
            value = *captured.entry(value).or_insert_with(|| region.capture(outer, value));
        }
        value
    }

    pub fn open_region(&mut self) -> Result<(), Error> {
        let too_deep = || Error::Unsupported(format!("regions are nested more than {MAX_NESTING} deep"));
        ensure!(self.open.len() <= MAX_NESTING, too_deep());
        self.open.push(Default::default());
        Ok(())
    }

    /// The innermost region, for an operator of the graph around it.
    pub fn close_region(&mut self) -> Graph {
        assert!(self.open.len() > 1, "no region is open");
        self.open.pop().expect("checked above").0
    }

    /// The top graph.
    pub fn finish(mut self) -> Graph {
        self.open.swap_remove(0).0
    }
}
