//! Short ways to make tensors and graphs.

use tosajit_frontend::{Attributes, ElementType, Graph, OpKind, Tensor, ValueId};

pub fn ints(element: ElementType, shape: &[usize], values: &[i64]) -> Tensor {
    Tensor::from_ints(element, shape, values.iter().copied())
}

pub fn vector(element: ElementType, values: &[i64]) -> Tensor {
    ints(element, &[values.len()], values)
}

pub fn shape(entries: &[i64]) -> Tensor {
    vector(ElementType::Shape, entries)
}

pub fn floats(values: &[f64]) -> Tensor {
    Tensor::from_floats(ElementType::F32, &[values.len()], values.iter().copied())
}

/// The elements 1, 2, 3 and so on.
pub fn counting(element: ElementType, shape: &[usize]) -> Tensor {
    Tensor::from_ints(element, shape, 1..=shape.iter().product::<usize>() as i64)
}

pub fn zeros(element: ElementType, shape: &[usize]) -> Tensor {
    vector(element, &[0]).splat(shape)
}

/// `attributes!(Axis: 1, Round: true)`.
macro_rules! attributes {
    ($($name:ident: $value:expr),*) => {
        tosajit_frontend::Attributes::new()$(.with(tosajit_frontend::AttrName::$name, $value))*
    };
}
pub(crate) use attributes;

/// Adds an operator on `values` and then `constants`, with a result of the type of `like`.
pub fn apply(
    graph: &mut Graph,
    kind: OpKind,
    values: &[ValueId],
    constants: &[Tensor],
    attributes: Attributes,
    like: &Tensor,
) -> ValueId {
    let constants = constants.iter().map(|tensor| graph.add_constant(tensor.clone()));
    let operands: Vec<_> = values.iter().copied().chain(constants).collect();
    graph.add_op(kind, &operands, attributes, like.element(), like.shape())
}

/// A graph of one operator on constants, with a result of the type of `like`.
pub fn single(kind: OpKind, operands: &[Tensor], attributes: Attributes, like: &Tensor) -> Graph {
    let mut graph = Graph::new();
    let result = apply(&mut graph, kind, &[], operands, attributes, like);
    graph.add_output("y", result);
    graph
}

#[track_caller]
pub fn assert_fails<T: std::fmt::Debug>(result: Result<T, tosajit_frontend::Error>, part: &str) {
    let message = result.expect_err(part).to_string();
    assert!(message.contains(part) && !message.contains('\n'), "expected {part:?} in {message:?}");
}
