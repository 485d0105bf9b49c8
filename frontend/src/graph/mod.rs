//! The TOSA graph, in the terms of TOSA 1.1.
//!
//! A value is made together with the input or operator that defines it, and an operator can name only values that
//! exist. So every value has one definition, and the operators are in topological order.

mod attributes;
mod op;
mod tensor;
mod types;

pub(crate) use attributes::AttrKind;
pub use attributes::{Attr, AttrName, Attributes, FloatBits, NanMode, ResizeMode, RoundingMode};
pub use op::{Location, Op};
pub use tensor::Tensor;
pub(crate) use tensor::{SharedBytes, float_from_bits, float_to_bits, sign_extended};
pub(crate) use types::{Dims, element_count};
pub use types::{ElementType, Type};

use crate::operators::{OpKind, Presence};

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
}

#[derive(Clone, Debug)]
struct Value {
    ty: Type,
    /// The index of the defining operator; none for an input.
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

    pub fn ty(&self, value: ValueId) -> &Type {
        &self.values[value.index()].ty
    }

    pub fn element(&self, value: ValueId) -> ElementType {
        self.ty(value).element()
    }

    /// The dimensions, which in a verified graph are all known and positive.
    pub fn shape(&self, value: ValueId) -> &[usize] {
        self.ty(value).shape()
    }

    /// The data of a result of `const` or `const_shape`.
    pub fn constant(&self, value: ValueId) -> Option<&Tensor> {
        self.values[value.index()].constant.as_ref()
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
        self.outputs.push(Port { name: name.into(), value });
    }

    pub(crate) fn push_input(&mut self, name: String, ty: Type) -> ValueId {
        let value = self.push_value(ty, None);
        self.inputs.push(Port { name, value });
        value
    }

    pub(crate) fn name_inputs(&mut self, names: Vec<String>) {
        self.inputs.iter_mut().zip(names).for_each(|(port, name)| port.name = name);
    }

    pub(crate) fn push_constant(&mut self, tensor: Tensor, location: Location) -> ValueId {
        let kind = if tensor.element() == ElementType::Shape { OpKind::ConstShape } else { OpKind::Const };
        let value = self.push_op(kind, Vec::new(), Attributes::new(), tensor.ty(), location);
        self.values[value.index()].constant = Some(tensor);
        value
    }

    pub(crate) fn push_op(
        &mut self,
        kind: OpKind,
        operands: Vec<ValueId>,
        mut attributes: Attributes,
        result: Type,
        location: Location,
    ) -> ValueId {
        assert!(operands.iter().all(|operand| operand.index() < self.values.len()), "a value of another graph");
        for (name, presence) in kind.signature().attributes {
            if let Presence::Default(default) = presence
                && attributes.get(*name).is_none()
            {
                attributes.set(*name, default.clone());
            }
        }
        let value = self.push_value(result, Some(self.ops.len()));
        self.ops.push(Op { kind, operands, results: vec![value], attributes, location });
        value
    }

    fn push_value(&mut self, ty: Type, producer: Option<usize>) -> ValueId {
        let id = ValueId(u32::try_from(self.values.len()).expect("fewer than 2^32 values fit in memory"));
        self.values.push(Value { ty, producer, constant: None });
        id
    }

    /// Each operator, with the type of its result and the data of a constant.
    pub(crate) fn into_ops(self) -> impl Iterator<Item = (Op, Type, Option<Tensor>)> {
        let results = self.values.into_iter().filter(|value| value.producer.is_some());
        self.ops.into_iter().zip(results).map(|(op, value)| (op, value.ty, value.constant))
    }
}
