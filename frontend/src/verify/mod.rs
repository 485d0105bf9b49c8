//! The verifier. It holds a graph to the rules of the specification, but takes the types, and the regions that capture
//! values, that exporters write beyond it. Of a graph that it accepts, later stages may assume that:
//!
//! - every tensor has one of the [`TENSOR_TYPES`](crate::TENSOR_TYPES), and every constant's data fills its type;
//! - every operator has the operands, results, regions, types and attributes of its declaration;
//! - as far as shapes are known, no ERROR_IF rule is broken, dimensions are positive, ranks are at most [`MAX_RANK`],
//!   and a tensor has at most [`MAX_TENSOR_BYTES`] bytes;
//! - a block-scaled tensor is made of whole blocks, and a tensor of scales has one for each block of its values;
//! - pads, strides, dilations and kernels fit an `i32`, as does the size of a padded input;
//! - those zero points, multipliers, shifts and row counts that are constant are in range.
//!
//! Verifying is shape inference too: `infer` walks the graph, and has a [`Checker`] work out each operator's results.

mod blocks;
mod fault;
mod infer;
mod limits;
mod open_sizes;
mod regions;
mod shape_values;
mod shapes;
mod signature;
mod size;
mod values;
mod windows;

pub(crate) use fault::{Broken, Rule};
pub use fault::{Fault, FaultKind};
pub(crate) use infer::{Findings, infer, unify};
pub use limits::{MAX_RANK, MAX_TENSOR_BYTES};
pub use open_sizes::complete_shapes;
use rustc_hash::FxHashMap;
pub(crate) use signature::{binding, element_types};
pub(crate) use values::check_operand_values;

use self::limits::Stage;
use self::size::{Shape, shape_of, unknown};
use crate::error::Error;
use crate::graph::{ElementType, Graph, Op, Type, ValueId};

/// Checks every rule that does not depend on the values or the shapes of the inputs, and reports the first that is
/// broken.
pub fn verify(graph: &Graph) -> Result<(), Error> {
    infer_shapes(graph.clone()).map(drop)
}

/// Verifies the graph, and gives it with each type as exact as its inputs' types allow.
pub fn infer_shapes(mut graph: Graph) -> Result<Graph, Error> {
    first(infer(&mut graph, &mut |_, _, _| {}).faults)?;
    limits::check(&graph, Stage::Declared)?;
    let does_something = |op: &Op| op.results.is_empty() || op.has_effects();
    let useful = !graph.outputs().is_empty() || graph.ops().iter().any(does_something);
    ensure!(useful, Error::Interface("the graph has no outputs".into()));
    Ok(graph)
}

/// Adds an operator on values of static types, verifies it, and gives its results the shapes that it implies.
pub fn push_verified(graph: &mut Graph, op: Op, results: impl IntoIterator<Item = Type>) -> Result<&Op, Fault> {
    graph.push(op, results);
    infer::infer_last(graph).into_iter().next().map_or(Ok(()), Err)?;
    let op = &graph.ops()[graph.ops().len() - 1];
    limits::check_operator(graph, op, true).map(|()| op).map_err(|broken| broken.of(op))
}

/// Verifies a graph of static shapes once more, after the passes.
pub(crate) fn verify_rewritten(mut graph: Graph) -> Result<Graph, Error> {
    first(infer(&mut graph, &mut |_, _, _| {}).faults)?;
    limits::check(&graph, Stage::Rewritten).map(|()| graph)
}

/// Verifies the graph for inputs of these shapes, and gives it with every shape static and every shape value constant.
pub(crate) fn infer_static_shapes(graph: &Graph, input_shapes: &[&[usize]]) -> Result<Graph, Error> {
    let (expected, found) = (graph.inputs().len(), input_shapes.len());
    ensure!(expected == found, Error::Interface(format!("the graph takes {expected} inputs, but got {found}")));
    let mut specialized = given_inputs(graph, input_shapes.iter().copied().map(Some))?;
    let Findings { faults, undefined_shapes } = infer(&mut specialized, &mut |_, _, _| {});
    first(faults)?;
    first(undefined_shapes)?;
    limits::check(&specialized, Stage::Specialized)?;
    Ok(specialized)
}

/// Verifies the graph for the inputs whose shapes are given, and gives it as [`infer_shapes`] does.
pub fn with_input_shapes(graph: &Graph, input_shapes: &[Option<&[usize]>]) -> Result<Graph, Error> {
    infer_shapes(given_inputs(graph, input_shapes.iter().copied())?)
}

/// The graph with these shapes in the types of its inputs, and nothing inferred from them yet.
fn given_inputs<'a>(graph: &Graph, shapes: impl Iterator<Item = Option<&'a [usize]>>) -> Result<Graph, Error> {
    let mut specialized = graph.clone();
    for (port, shape) in graph.inputs().iter().zip(shapes).filter_map(|(port, shape)| Some((port, shape?))) {
        let declared = graph.ty(port.value);
        let given = Type::new(declared.element(), shape).with_encoding(declared.encoding());
        infer::check_type(&given)
            .map_err(|broken| broken.about(format_args!("input '{}'", port.name)).at(None, None))?;
        let wrong = |_| Error::Interface(format!("input '{}' must be a {declared}, found {given}", port.name));
        specialized.set_type(port.value, infer::refine(declared, shape_of(&given)).map_err(wrong)?);
    }
    Ok(specialized)
}

pub(crate) fn first(faults: Vec<Fault>) -> Result<(), Error> {
    faults.into_iter().next().map_or(Ok(()), |fault| Err(fault.into()))
}

pub(crate) fn join(items: impl IntoIterator<Item = impl ToString>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

/// One operator under check. The types of its operands are already as exact as they will get.
struct Checker<'a> {
    graph: &'a Graph,
    op: &'a Op,
    /// The shape values of which only some entries are known.
    partial: &'a FxHashMap<ValueId, Shape>,
}

impl Checker<'_> {
    fn ty(&self, operand: usize) -> &Type {
        self.graph.ty(self.op.operands[operand])
    }

    /// None for an unranked operand.
    fn shape(&self, operand: usize) -> Option<Shape> {
        shape_of(self.ty(operand))
    }

    /// The shape of an operand that is known to have `rank`, if it has any.
    fn ranked(&self, operand: usize, rank: usize) -> Shape {
        self.shape(operand).unwrap_or_else(|| unknown(rank))
    }

    fn element(&self, operand: usize) -> ElementType {
        self.ty(operand).element()
    }

    /// The first result's type, as it is declared.
    fn result(&self) -> &Type {
        self.graph.ty(self.op.result())
    }

    fn operand_name(&self, operand: usize) -> &'static str {
        self.op.kind.signature().operand(operand).name
    }
}
