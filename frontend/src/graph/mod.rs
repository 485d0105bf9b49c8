//! The TOSA graph, in the terms of TOSA 1.1.
//!
//! A value is made together with the input or operator that defines it, and an operator can name only values that
//! exist. So every value has one definition, and the operators are in topological order. A region is a graph
//! with values of its own.

mod function;
mod narrow;
mod nest;
mod op;
mod packing;
mod quantization;
mod rebuild;
mod states;
mod tensor;

pub use function::{DeclaredPort, DeclaredPorts, Function};
pub use nest::{MAX_NESTING, Nest, NestedValue};
pub use op::Op;
pub use packing::{pack_bits, unpack_bits};
pub use quantization::Quantization;
pub(crate) use rebuild::{Candidate, Rebuild, Results};
pub use tensor::Tensor;
pub(crate) use tensor::sign_extended;
pub(crate) use tosajit_base::SharedBytes;

use crate::operators::{OpKind, Presence, Version};
// Whoever works with a graph needs these too.
pub use crate::source::{Location, TensorNames};
pub use crate::types::*;

/// A value of one graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ValueId(u32);

impl ValueId {
    /// A dense index, below [`Graph::value_count`].
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A named input or output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Port {
    pub name: String,
    pub value: ValueId,
    /// Whether the source gave it an unsigned type. This outlasts canonicalization, which makes the type signless.
    pub unsigned: bool,
    pub quantization: Option<Quantization>,
}

/// A region's use of a value from the graph around it. The specification has none, and neither has a canonical graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Capture {
    pub outer: ValueId,
    /// Stands for `outer` in the region. It has no producer, and is a constant if `outer` is.
    pub inner: ValueId,
}

/// A tensor that lasts from one run to the next. `variable_read` and `variable_write` name it, from any region.
#[derive(Clone, Debug)]
pub struct Variable {
    pub name: String,
    pub ty: Type,
    pub initial: Option<Tensor>,
    pub location: Location,
}

#[derive(Clone, Debug)]
struct Value {
    ty: Type,
    /// The index of the defining operator; none for an input or a capture.
    producer: Option<usize>,
    constant: Option<Tensor>,
}

/// Inputs, operators and outputs. Building one checks nothing; [`verify`](crate::verify) does.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    values: Vec<Value>,
    inputs: Vec<Port>,
    outputs: Vec<Port>,
    ops: Vec<Op>,
    captures: Vec<Capture>,
    variables: Vec<Variable>,
    has_effects: bool,
    /// The version that a flatbuffer says it follows.
    pub declared_version: Option<Version>,
    /// Where the function stands in its source, for faults of the inputs and outputs.
    pub location: Option<Location>,
}

impl Graph {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    pub fn inputs(&self) -> &[Port] {
        &self.inputs
    }

    /// An output may be an input or a constant, and two outputs may be one value.
    pub fn outputs(&self) -> &[Port] {
        &self.outputs
    }

    /// The operators in topological order, `const` and `const_shape` among them.
    pub fn ops(&self) -> &[Op] {
        &self.ops
    }

    pub fn captures(&self) -> &[Capture] {
        &self.captures
    }

    /// Only the top graph has any.
    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    pub fn variables_mut(&mut self) -> &mut [Variable] {
        &mut self.variables
    }

    /// Whether any operator [has effects](Op::has_effects).
    pub fn has_effects(&self) -> bool {
        self.has_effects
    }

    pub fn ty(&self, value: ValueId) -> &Type {
        &self.values[value.index()].ty
    }

    pub fn element(&self, value: ValueId) -> ElementType {
        self.ty(value).element()
    }

    /// The dimensions, which in a specialized graph are all known.
    pub fn shape(&self, value: ValueId) -> &[usize] {
        self.ty(value).shape()
    }

    /// The data of a result of `const` or `const_shape`, or of a shape value that inference has worked out.
    pub fn constant(&self, value: ValueId) -> Option<&Tensor> {
        self.values[value.index()].constant.as_ref()
    }

    /// The bytes that the constants store, with those in regions. A splat stores one element.
    pub fn constant_bytes(&self) -> usize {
        let own =
            |op: &Op| op.results.first().and_then(|&result| self.constant(result)).map(|c| c.stored_bytes().len());
        self.ops.iter().map(|op| own(op).unwrap_or_else(|| op.regions.iter().map(Self::constant_bytes).sum())).sum()
    }

    /// The operator that defines `value`; none for an input.
    pub fn producer(&self, value: ValueId) -> Option<&Op> {
        self.values[value.index()].producer.map(|index| &self.ops[index])
    }

    pub fn add_input(&mut self, name: impl Into<String>, element: ElementType, shape: &[usize]) -> ValueId {
        self.push_input(name.into(), Type::new(element, shape))
    }

    /// Adds a `const`, or a `const_shape` if the element is [`ElementType::Shape`].
    pub fn add_constant(&mut self, tensor: Tensor) -> ValueId {
        self.push_constant(tensor, Location::Built { index: self.ops.len() })
    }

    /// Adds a `const_shape`.
    pub fn add_shape(&mut self, entries: &[i64]) -> ValueId {
        self.add_constant(Tensor::from_ints(ElementType::Shape, &[entries.len()], entries.iter().copied()))
    }

    /// Adds an operator with one result. Attributes that have a default may be left out.
    pub fn add_op(
        &mut self,
        kind: OpKind,
        operands: &[ValueId],
        attributes: Attributes,
        element: ElementType,
        shape: &[usize],
    ) -> ValueId {
        let location = Location::Built { index: self.ops.len() };
        self.push_op(kind, operands.to_vec(), attributes, Type::new(element, shape), location)
    }

    pub fn add_output(&mut self, name: impl Into<String>, value: ValueId) {
        self.outputs.push(Port {
            name: name.into(),
            value,
            unsigned: self.ty(value).is_unsigned(),
            quantization: None,
        });
    }

    /// Gives the inputs and outputs the signs and quantizations that they were `declared` with.
    pub fn declare_ports(&mut self, declared: &DeclaredPorts) {
        for (port, declared) in self.inputs.iter_mut().chain(&mut self.outputs).zip(declared.iter()) {
            port.unsigned |= declared.ty.is_unsigned();
            port.quantization = declared.quantized.as_deref().and_then(Quantization::from_mlir);
        }
    }

    pub fn add_variable(&mut self, variable: Variable) {
        self.variables.push(variable);
    }

    /// A new stand-in, in this region, for `value` of the graph around it. [`Nest`] does this on demand.
    pub fn capture(&mut self, around: &Graph, value: ValueId) -> ValueId {
        let inner = self.push_value(around.ty(value).clone(), None);
        self.values[inner.index()].constant = around.constant(value).cloned();
        self.captures.push(Capture { outer: value, inner });
        inner
    }

    pub fn push_input(&mut self, name: String, ty: Type) -> ValueId {
        let unsigned = ty.is_unsigned();
        let value = self.push_value(ty, None);
        self.inputs.push(Port { name, value, unsigned, quantization: None });
        value
    }

    pub fn push_constant(&mut self, tensor: Tensor, location: Location) -> ValueId {
        self.push_encoded_constant(tensor, Encoding::Signless, location)
    }

    /// Adds a constant whose type is written as unsigned or quantized.
    pub fn push_encoded_constant(&mut self, tensor: Tensor, encoding: Encoding, location: Location) -> ValueId {
        let kind = if tensor.element() == ElementType::Shape { OpKind::ConstShape } else { OpKind::Const };
        let value = self.push_op(kind, Vec::new(), Attributes::new(), tensor.ty().with_encoding(encoding), location);
        self.values[value.index()].constant = Some(tensor);
        value
    }

    /// Adds an operator with one result and no regions.
    pub fn push_op(
        &mut self,
        kind: OpKind,
        operands: Vec<ValueId>,
        attributes: Attributes,
        result: Type,
        location: Location,
    ) -> ValueId {
        self.push(Op::new(kind, operands, attributes, location), [result])[0]
    }

    /// Adds any operator but a constant, and gives its new results. Attributes that have a default may be left out.
    pub fn push(&mut self, mut op: Op, results: impl IntoIterator<Item = Type>) -> &[ValueId] {
        assert!(op.operands.iter().all(|operand| operand.index() < self.values.len()), "a value of another graph");
        op.kind = op.kind.with_operands(op.operands.len());
        op.results.clear();
        op.results.extend(results.into_iter().map(|ty| self.push_value(ty, Some(self.ops.len()))));
        for (name, presence) in op.kind.signature().attributes {
            match presence {
                _ if op.attributes.get(*name).is_some() => {}
                Presence::Default(default) => op.attributes.set(*name, default.clone()),
                Presence::Implied => op.attributes.set(*name, self.usual_accumulator(&op)),
                Presence::Required => {}
            }
        }
        self.has_effects |= op.has_effects();
        self.ops.push(op);
        &self.ops[self.ops.len() - 1].results
    }

    /// The `acc_type` of an operator that gives none.
    fn usual_accumulator(&self, op: &Op) -> ElementType {
        use ElementType::*;
        let first = |values: &[ValueId]| values.first().map_or(I32, |&value| self.element(value));
        match (first(&op.operands), first(&op.results)) {
            (F8E4M3 | F8E5M2, output) if output != F32 => F16,
            (_, output @ (I48 | F64)) => output,
            (_, output) if output.is_float() => F32,
            _ => I32,
        }
    }

    fn push_value(&mut self, ty: Type, producer: Option<usize>) -> ValueId {
        let id = ValueId(u32::try_from(self.values.len()).expect("fewer than 2^32 values fit in memory"));
        self.values.push(Value { ty, producer, constant: None });
        id
    }

    pub(crate) fn set_type(&mut self, value: ValueId, ty: Type) {
        self.values[value.index()].ty = ty;
    }

    pub(crate) fn set_constant(&mut self, value: ValueId, constant: Option<Tensor>) {
        self.values[value.index()].constant = constant;
    }

    pub(crate) fn regions_mut(&mut self, op: usize) -> &mut Vec<Graph> {
        &mut self.ops[op].regions
    }

    /// Gives this region's stand-ins what is now known of the values in the graph `around` it.
    pub(crate) fn refresh_captures(&mut self, around: &Graph) {
        for Capture { outer, inner } in &self.captures {
            self.values[inner.index()] = Value { producer: None, ..around.values[outer.index()].clone() };
        }
    }
}
