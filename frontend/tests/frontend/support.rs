//! Short ways to make, write and judge tensors and graphs.

use std::path::Path;

use tosajit_frontend::{
    Attributes, Conformance, ElementType, Graph, OpKind, Profile, Summary, Syntax, Tensor, ValueId, Version,
    read_bytes, validate, verify, write_flatbuffer, write_text,
};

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

pub const SYNTAXES: [Syntax; 3] = [Syntax::Llvm22, Syntax::Llvm24, Syntax::Generic];

pub fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)).unwrap()
}

pub fn fixture_text(name: &str) -> String {
    String::from_utf8(fixture(name)).unwrap()
}

#[track_caller]
pub fn read(bytes: impl Into<Vec<u8>>) -> Graph {
    read_bytes(bytes.into()).unwrap()
}

pub fn text(graph: &Graph, syntax: Syntax) -> String {
    let mut out = Vec::new();
    write_text(graph, syntax, &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

/// Text that has all of a graph, for comparing two.
pub fn printed(graph: &Graph) -> String {
    text(graph, Syntax::Generic)
}

pub fn flatbuffer(graph: &Graph) -> Vec<u8> {
    let mut out = Vec::new();
    write_flatbuffer(graph, Version::V1_1, &mut out).unwrap();
    out
}

/// The graph as it is read back from each format.
pub fn round_trips(graph: &Graph) -> impl Iterator<Item = Graph> {
    SYNTAXES.map(|syntax| read(text(graph, syntax))).into_iter().chain([read(flatbuffer(graph))])
}

/// That `after` is verified, and is valid for each least implementation that takes `before`.
#[track_caller]
pub fn assert_stays_valid(before: &Graph, after: &Graph) {
    verify(after).unwrap();
    let Ok(Summary { needs, level, .. }) = validate(before, &Conformance::default()) else { return };
    let either = needs.profiles.is_empty();
    for profiles in if either { vec![vec![Profile::Int], vec![Profile::Fp]] } else { vec![needs.profiles] } {
        let least = Conformance { version: needs.version, profiles, extensions: needs.extensions.clone(), level };
        validate(before, &least).unwrap();
        if let Err(faults) = validate(after, &least) {
            panic!("{}became\n{}which has {faults:?}", printed(before), printed(after));
        }
    }
}
