//! `--shape`, and the shapes that a model with dynamic inputs is compiled for.

use std::iter::zip;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use tosajit::internal::{self, Operators};
use tosajit::{Graph, TensorInfo};
use tosajit_frontend::{self as frontend, Type};
use tosajit_runtime::Side;

use crate::npy;
use crate::tensors::{assign, named};

/// A shape for each input.
pub type Set = Vec<Vec<usize>>;

#[derive(Args, Default)]
pub struct Shapes {
    /// The shape of an input that has dynamic dimensions, such as 8x224x224x3
    #[arg(long = "shape", value_name = "[NAME=]SHAPE")]
    shapes: Vec<PathBuf>,
}

impl Shapes {
    pub fn is_empty(&self) -> bool {
        self.shapes.is_empty()
    }

    /// A static shape for each input. If an input has dynamic dimensions, its file decides, if it has one among `files`;
    /// else its `--shape`; else those that its TensorFlow Lite file has, or what the other inputs imply; else they are 1.
    pub fn resolve(&self, graph: &Graph, files: &[Option<npy::File>]) -> Result<Vec<Vec<usize>>> {
        Ok(completed(graph, self.given(graph.inputs(), files)?))
    }

    /// The graph with the shapes that `--shape` gives. The other inputs stay as they are, if the operators allow that.
    pub fn apply(&self, graph: &Graph) -> Result<frontend::Graph> {
        let given = match internal::operators(graph) {
            Operators::Tosa(_) => self.given(graph.inputs(), &[])?,
            Operators::Open(_) => self.resolve(graph, &[])?.into_iter().map(Some).collect(),
        };
        fixed(graph, &given).context("--shape does not suit the model")
    }

    /// The sets of shapes of each of several functions, where an input may have any number. A function passes over a
    /// name that only another has, and a static one over the shapes without a name, if another is dynamic.
    pub fn sets_for_each(&self, graphs: &[&Graph]) -> Result<Vec<Vec<Set>>> {
        let is_static = |graph: &Graph| graph.inputs().iter().all(TensorInfo::is_static);
        let is_for = |graph: &Graph, argument: &Path| match named(Side::Input, graph.inputs(), argument) {
            Ok((index, _)) => index.is_some() || !is_static(graph),
            Err(_) => false,
        };
        let of_one = |graph: &&Graph| {
            let is_own =
                |argument: &&PathBuf| is_for(graph, argument) || !graphs.iter().any(|other| is_for(other, argument));
            sets(graph, self.shapes.iter().filter(is_own))
        };
        graphs.iter().map(of_one).collect()
    }

    /// For each input, the shape of its file or its `--shape`.
    pub fn given(&self, inputs: &[TensorInfo], files: &[Option<npy::File>]) -> Result<Vec<Option<Vec<usize>>>> {
        let texts = self.shapes.iter().map(|argument| named(Side::Input, inputs, argument)).collect::<Result<_>>()?;
        let shape = |(index, (text, input)): (usize, (Option<&Path>, &TensorInfo))| match files
            .get(index)
            .and_then(Option::as_ref)
            .filter(|_| !input.is_static())
        {
            Some(file) => Ok(Some(file.shape(input))),
            None => text.map(|text| parse_shape(&text.to_string_lossy())).transpose(),
        };
        assign(Side::Input, inputs, texts)?.into_iter().zip(inputs).enumerate().map(shape).collect()
    }
}

/// The first shape of each input is in the first set, and so on. An input with just one has it in all. Shapes without a name
/// go round the inputs, and pass over a static one of another shape.
fn sets<'a>(graph: &Graph, arguments: impl Iterator<Item = &'a PathBuf>) -> Result<Vec<Set>> {
    let inputs = graph.inputs();
    let (mut lists, mut next) = (vec![Vec::new(); inputs.len()], 0);
    for argument in arguments {
        let (index, text) = named(Side::Input, inputs, argument)?;
        let shape = parse_shape(&text.to_string_lossy())?;
        let mut round = (next..inputs.len()).chain(0..next);
        let index = index.or_else(|| round.find(|&index| !inputs[index].is_static() || inputs[index].shape() == shape));
        let index = index.with_context(|| format!("no input of the model can have the shape {shape:?}"))?;
        lists[index].push(shape);
        next = index + 1;
    }
    let count = lists.iter().map(Vec::len).max().unwrap_or(0);
    for (list, input) in zip(&lists, inputs) {
        ensure!(
            list.len() <= 1 || list.len() == count,
            "{input} has {} shapes, but another input has {count}",
            list.len()
        );
    }
    let set =
        |index: usize| completed(graph, lists.iter().map(|list| list.get(index).or(list.first()).cloned()).collect());
    Ok((0..count).map(set).collect())
}

/// The `given` shapes, and one for each other input.
fn completed(graph: &Graph, given: Vec<Option<Vec<usize>>>) -> Set {
    let ports = match internal::operators(graph) {
        Operators::Tosa(ports) => ports,
        Operators::Open(usual) => {
            return zip(given, usual).map(|(given, usual)| given.unwrap_or(usual.clone())).collect();
        }
    };
    let mut shapes = Vec::new();
    for (port, values) in ports.inputs().iter().zip(frontend::complete_shapes(ports, &of_ports(ports, &given))) {
        let ty = Type::new(ports.element(port.value), &values);
        shapes.push(values);
        // Scales follow their values.
        if ty.element().is_scaled() {
            shapes.push(given[shapes.len()].clone().unwrap_or_else(|| ty.scales().shape().into()));
        }
    }
    shapes
}

fn parse_shape(text: &str) -> Result<Vec<usize>> {
    let sizes = text.split('x').map(str::parse).collect::<Result<_, _>>();
    sizes.with_context(|| format!("'{text}' is not a shape such as 2x3"))
}

/// Of the `shapes` of a model's inputs, those of the `graph`'s. In it, a block-scaled input and its scales are one.
fn of_ports<'a>(graph: &frontend::Graph, shapes: &'a [Option<Vec<usize>>]) -> Vec<Option<&'a [usize]>> {
    let mut index = 0;
    let values = |port: &frontend::Port| {
        let values = shapes[index].as_deref();
        index += 1 + usize::from(graph.element(port.value).is_scaled());
        values
    };
    graph.inputs().iter().map(values).collect()
}

fn fixed(graph: &Graph, given: &[Option<Vec<usize>>]) -> Result<frontend::Graph> {
    Ok(match internal::operators(graph) {
        Operators::Tosa(ports) => frontend::with_input_shapes(ports, &of_ports(ports, given))?,
        Operators::Open(_) => {
            internal::operators_for(graph, &Vec::from_iter(given.iter().flatten().map(Vec::as_slice)))?
        }
    })
}

/// The graph whose inputs have these `shapes`.
pub fn with_shapes(graph: &Graph, shapes: &[Vec<usize>]) -> Result<Graph> {
    let fixed = fixed(graph, &Vec::from_iter(shapes.iter().cloned().map(Some)));
    Ok(internal::graph(fixed.with_context(|| format!("the input shapes {shapes:?} do not suit the model"))?)?)
}

pub fn as_slices(shapes: &[Vec<usize>]) -> Vec<&[usize]> {
    shapes.iter().map(Vec::as_slice).collect()
}
