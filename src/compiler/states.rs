//! Makes states of pairs of an output and an input.

use std::sync::Arc;

use tosajit_frontend as frontend;
use tosajit_image::file::State;
use tosajit_runtime::Side;

use super::body::{Body, Open};
use crate::tensor::Interface;
use crate::{Error, Graph, TensorInfo};

pub(crate) fn with_states(graph: &Graph, pairs: &[(usize, usize)]) -> Result<Graph, Error> {
    let ports = ports_of(graph, pairs)?;
    let open = match &graph.body {
        Body::Tosa(graph) => return Graph::verified(frontend::Graph::clone(graph).with_states(&ports)),
        Body::Open(open) => open.clone(),
    };
    let (outputs, inputs): (Vec<usize>, Vec<usize>) = ports.iter().copied().unzip();
    let interface = Interface { inputs: without(graph.inputs(), &inputs), outputs: without(graph.outputs(), &outputs) };
    let (usual_shapes, custom_operators) = (without(&open.usual_shapes, &inputs), open.custom_operators.clone());
    let build = move |shapes: &[&[usize]]| {
        let mut given = shapes.iter().copied();
        let shape = |index| if inputs.contains(&index) { Some(&open.usual_shapes[index][..]) } else { given.next() };
        Ok((open.build)(&Vec::from_iter((0..open.usual_shapes.len()).filter_map(shape)))?.with_states(&ports))
    };
    let open = Open { build: Box::new(build), usual_shapes, has_variables: true, custom_operators };
    Ok(Graph { body: Body::Open(Arc::new(open)), interface: Arc::new(interface), states: Arc::new([]) })
}

/// The pair must be sound.
pub(super) fn describe(graph: &Graph, (output, input): (usize, usize)) -> State {
    // The graph may have lost some to earlier states.
    let at_first = |index: usize, side: fn(&State) -> usize| {
        (0..).filter(|&position| graph.states.iter().all(|state| side(state) != position)).nth(index).unwrap_or(index)
    };
    let positions = (at_first(output, |state| state.positions.0), at_first(input, |state| state.positions.1));
    State { output: graph.outputs()[output].to_port(), input: graph.inputs()[input].to_port(), positions }
}

fn without<T: Clone>(all: &[T], gone: &[usize]) -> Vec<T> {
    all.iter().enumerate().filter(|(index, _)| !gone.contains(index)).map(|(_, kept)| kept.clone()).collect()
}

/// The positions among the graph's ports of `pairs`, which count the tensors of its interface.
fn ports_of(graph: &Graph, pairs: &[(usize, usize)]) -> Result<Vec<(usize, usize)>, Error> {
    let mut ports: Vec<(usize, usize)> = Vec::new();
    for &(output, input) in pairs {
        let ((from, given), (to, taken)) = (port_of(Side::Output, graph, output)?, port_of(Side::Input, graph, input)?);
        let refuse = |why: &str| Error::Buffer {
            message: format!("output {output}, {given}, and input {input}, {taken}, cannot be a state: {why}"),
        };
        let kind = |info: &TensorInfo| (info.element_type(), info.is_unsigned());
        if !given.is_static() || !taken.is_static() {
            return Err(refuse("their shapes must be static"));
        } else if kind(given) != kind(taken) || given.shape() != taken.shape() {
            return Err(refuse("their types differ"));
        } else if ports.iter().any(|known| known.0 == from || known.1 == to) {
            return Err(refuse("another state has one of them"));
        }
        ports.push((from, to));
    }
    Ok(ports)
}

/// A block-scaled port is two tensors.
fn port_of(side: Side, graph: &Graph, index: usize) -> Result<(usize, &TensorInfo), Error> {
    let tensors = if side == Side::Input { graph.inputs() } else { graph.outputs() };
    let is_scaled = |port: usize| {
        let of = |graph: &frontend::Graph| {
            let ports = if side == Side::Input { graph.inputs() } else { graph.outputs() };
            graph.element(ports[port].value).is_scaled()
        };
        graph.body.graph().is_some_and(of)
    };
    let of_tensors = (0..).flat_map(|port| std::iter::repeat_n(port, 1 + usize::from(is_scaled(port))));
    let message = match of_tensors.take(tensors.len()).nth(index) {
        Some(port) if !is_scaled(port) => return Ok((port, &tensors[index])),
        Some(_) => format!("{side} {index}, {}, cannot be a state: it is block-scaled", tensors[index]),
        None => format!("{side} {index} cannot be a state: the model has {} {side}s", tensors.len()),
    };
    Err(Error::Buffer { message })
}
