//! What the `tosajit` command needs beyond the public interface. None of it is stable: do not use it.

use tosajit_frontend as frontend;
use tosajit_jit::Generator;
use tosajit_lower::Target;
use tosajit_lower::plan::{Plan, Step};

pub use crate::buffer::check_unsigned;
pub use crate::options::Machine;
use crate::{ElementType, Error, Graph, Input, Model, Options, Session, compile};

/// A kernel in executable memory.
pub struct LoadedKernel {
    pub address: usize,
    pub bytes: usize,
    pub generator: Generator,
}

pub fn graph(graph: frontend::Graph) -> Result<Graph, Error> {
    Graph::verified(graph)
}

pub fn frontend_graph(graph: &Graph) -> &frontend::Graph {
    &graph.graph
}

pub fn element(element: ElementType) -> frontend::ElementType {
    element.to_frontend()
}

/// The canonical graph for these shapes, and the target that it would be lowered for.
pub fn specialize(graph: &Graph, shapes: &[&[usize]], options: &Options) -> Result<(frontend::Graph, Target), Error> {
    let (_, canonical, target) = compile::specialize(&graph.source(), shapes, options, &options.resolve()?)?;
    Ok((canonical, target))
}

/// Compiles as far as the plan, for any CPU.
pub fn lower(graph: &Graph, shapes: &[&[usize]], options: &Options) -> Result<(Plan, Machine), Error> {
    let machine = options.resolve()?;
    Ok((compile::lower(&graph.source(), shapes, options, &machine)?.1, machine))
}

/// None for a model with dynamic inputs.
pub fn steps(model: &Model) -> &[Step] {
    model.compiled().map_or(&[], |compiled| compiled.program.steps())
}

/// None for a model with dynamic inputs.
pub fn kernels(model: &Model) -> Vec<LoadedKernel> {
    let Some(compiled) = model.compiled() else { return Vec::new() };
    let address = |kernel| compiled.executable.entry(kernel) as usize;
    let loaded = |(kernel, &(generator, bytes))| LoadedKernel { address: address(kernel), bytes, generator };
    compiled.kernels.iter().enumerate().map(loaded).collect()
}

/// The address and the length of each.
pub fn constants(model: &Model) -> Vec<(usize, usize)> {
    model.compiled().iter().flat_map(|compiled| compiled.program.constants()).collect()
}

/// The threads that a run on `inputs` uses.
pub fn threads(session: &mut Session, inputs: &[Input<'_>]) -> Result<usize, Error> {
    Ok(session.select(inputs)?.1.script.threads())
}
