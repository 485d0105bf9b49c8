//! What the `tosajit` command needs beyond the public interface. None of it is stable: do not use it.

use std::io::{self, Write};
use std::sync::Arc;

use tosajit_frontend as frontend;
use tosajit_image::file::{Contents, Function};
use tosajit_image::{Image, Port};
use tosajit_lower::Target;
use tosajit_lower::plan::Plan;
use tosajit_runtime::Program;

pub use crate::buffer::check_unsigned;
use crate::compiler::body::Body;
pub use crate::compiler::machine::Machine;
use crate::compiler::stages;
use crate::{
    CompiledFile, Compiler, ElementType, Error, Graph, Model, ModelFile, Options, System, TensorInfo, compiled_file,
};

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
    TensorInfo::new(info.name(), &frontend::Type::new(element.to_frontend(), info.shape()))
}

pub fn element(element: ElementType) -> frontend::ElementType {
    element.to_frontend()
}

/// The canonical graph for these shapes, and the target that it would be lowered for.
pub fn specialize(graph: &Graph, shapes: &[&[usize]], options: &Options) -> Result<(frontend::Graph, Target), Error> {
    let (_, canonical, target) = stages::specialize(&graph.source(), shapes, options, &options.resolve()?)?;
    Ok((canonical, target))
}

/// Compiles as far as the plan, for any CPU.
pub fn lower(graph: &Graph, shapes: &[&[usize]], options: &Options) -> Result<(Plan, Machine), Error> {
    let machine = options.resolve()?;
    Ok((stages::lower(&graph.source(), shapes, options, &machine)?.1, machine))
}

/// That of a model with static inputs.
pub fn program(model: &Model) -> &Program {
    &model.loaded().expect("the model is static").program
}

pub fn info(port: &Port) -> Result<TensorInfo, Error> {
    TensorInfo::of_port(port)
}

pub fn compiled_contents(compiler: &mut Compiler) -> &mut Contents {
    &mut compiler.contents
}

pub fn write_object(
    compiler: &Compiler,
    symbol: &str,
    system: System,
    out: &mut dyn Write,
) -> Result<io::Result<()>, Error> {
    compiler.write_object(symbol, system, out)
}

pub fn system_names() -> [&'static str; 5] {
    System::NAMES.map(|(name, _)| name)
}

pub fn compiled_function<'a>(file: &'a CompiledFile, name: Option<&str>) -> Result<&'a Function, Error> {
    file.function(name)
}

/// The images of each CPU, with one for each set of shapes.
pub fn images_by_cpu(function: &Function) -> impl Iterator<Item = &[Image]> {
    compiled_file::by_cpu(function)
}

/// Those that this machine would run.
pub fn native_images(function: &Function) -> Result<&[Image], Error> {
    compiled_file::images_for(function, "native")
}
