//! What the `tosajit` command needs beyond the public interface. None of it is stable: do not use it.

use std::sync::Arc;

use tosajit_frontend as frontend;
use tosajit_jit::Generator;
use tosajit_lower::Target;
use tosajit_lower::plan::{Plan, Step};

use crate::body::Body;
pub use crate::buffer::check_unsigned;
pub use crate::options::Machine;
use crate::{ElementType, Error, Graph, Input, Model, ModelFile, Options, Session, TensorInfo, compile};

/// A kernel in executable memory.
pub struct LoadedKernel {
    pub address: usize,
    pub bytes: usize,
    pub generator: Generator,
}

pub fn graph(graph: frontend::Graph) -> Result<Graph, Error> {
    Graph::verified(graph)
}

/// The operators of a graph.
pub enum Operators<'a> {
    Tosa(&'a frontend::Graph),
    /// They depend on the shapes of the inputs, which are usually these.
    Open(&'a [Vec<usize>]),
}

pub fn operators(graph: &Graph) -> Operators<'_> {
    match &graph.body {
        Body::Tosa(graph) => Operators::Tosa(graph),
        Body::Open(open) => Operators::Open(&open.usual_shapes),
    }
}

/// Those of an [open](Operators::Open) graph, for these shapes.
pub fn operators_for(graph: &Graph, shapes: &[&[usize]]) -> Result<frontend::Graph, Error> {
    graph.interface.check_shapes(shapes)?;
    graph.body.for_shapes(shapes).map(Arc::unwrap_or_clone).map_err(Error::from_frontend)
}

/// Every function of a file.
pub fn contents(ModelFile(file): &ModelFile, function: Option<&str>) -> Result<frontend::Contents, frontend::Error> {
    if frontend::is_tflite(file) {
        tosajit_tflite::read_contents(file, function)
    } else {
        frontend::read_contents(file, function)
    }
}

/// A tensor of the same name and shape.
pub fn retyped(info: &TensorInfo, element: ElementType) -> Result<TensorInfo, Error> {
    TensorInfo::new(info.name().into(), &frontend::Type::new(element.to_frontend(), info.shape()), false)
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
