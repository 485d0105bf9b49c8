//! Checks the pairs of an output and an input that are to be states.

use tosajit_frontend as frontend;
use tosajit_runtime::Side;

use crate::tensor::Interface;
use crate::{Error, TensorInfo};

/// The positions in `graph` of `pairs`, which count the tensors of its `interface`.
pub(crate) fn ports_of(
    graph: &frontend::Graph,
    interface: &Interface,
    pairs: &[(usize, usize)],
) -> Result<Vec<(usize, usize)>, Error> {
    let mut ports: Vec<(usize, usize)> = Vec::new();
    for &(output, input) in pairs {
        let (from, given) = port_of(Side::Output, graph, graph.outputs(), &interface.outputs, output)?;
        let (to, taken) = port_of(Side::Input, graph, graph.inputs(), &interface.inputs, input)?;
        let refuse = |why: &str| Error::Buffer {
            message: format!("output {output}, {given}, and input {input}, {taken}, cannot be a state: {why}"),
        };
        let [a, b] = [&graph.outputs()[from], &graph.inputs()[to]].map(|port| graph.ty(port.value));
        if !a.is_static() || !b.is_static() {
            return Err(refuse("their shapes must be static"));
        } else if a != b {
            return Err(refuse("their types differ"));
        } else if ports.iter().any(|known| known.0 == from || known.1 == to) {
            return Err(refuse("another state has one of them"));
        }
        ports.push((from, to));
    }
    Ok(ports)
}

/// A block-scaled port is two tensors.
fn port_of<'a>(
    side: Side,
    graph: &frontend::Graph,
    ports: &[frontend::Port],
    tensors: &'a [TensorInfo],
    index: usize,
) -> Result<(usize, &'a TensorInfo), Error> {
    let is_scaled = |port: usize| graph.element(ports[port].value).is_scaled();
    let mut of_tensors = (0..ports.len()).flat_map(|port| std::iter::repeat_n(port, 1 + usize::from(is_scaled(port))));
    let message = match of_tensors.nth(index) {
        Some(port) if !is_scaled(port) => return Ok((port, &tensors[index])),
        Some(_) => format!("{side} {index}, {}, cannot be a state: it is block-scaled", tensors[index]),
        None => format!("{side} {index} cannot be a state: the model has {} {side}s", tensors.len()),
    };
    Err(Error::Buffer { message })
}
