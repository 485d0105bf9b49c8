//! A graph under construction, and the data for its inputs.

mod inspect;
mod random;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;

use fastrand::Rng;
use tosajit_frontend::{
    AttrName, Attributes, ElementType, Graph, Location, Op, OpKind, Tensor, Type, ValueId, Variable,
};

pub use random::{SCALAR_TYPES, SPECIAL_FLOATS};

/// An exact result, and how far from it a kernel's may be.
#[derive(Clone, Copy, Debug)]
pub struct Approximation {
    pub reference: f64,
    pub bound: f64,
}

/// Every method takes `&self`, so that choices can nest in the arguments of a call.
pub struct Case {
    pub seed: u64,
    rng: RefCell<Rng>,
    graph: RefCell<Graph>,
    data: RefCell<HashMap<ValueId, Tensor>>,
    approximations: RefCell<HashMap<ValueId, Vec<Approximation>>>,
    /// An operator was given operands that may break its REQUIREs.
    pub is_wild: Cell<bool>,
}

impl Case {
    pub fn new(seed: u64) -> Case {
        let rng = RefCell::new(Rng::with_seed(seed));
        Case {
            seed,
            rng,
            graph: RefCell::default(),
            data: RefCell::default(),
            approximations: RefCell::default(),
            is_wild: Cell::new(false),
        }
    }

    pub fn input(&self, data: Tensor) -> ValueId {
        let name = format!("input{}", self.graph().inputs().len());
        let value = self.graph.borrow_mut().add_input(name, data.element(), data.shape());
        self.data.borrow_mut().insert(value, data);
        value
    }

    pub fn constant(&self, data: Tensor) -> ValueId {
        self.graph.borrow_mut().add_constant(data)
    }

    pub fn scalar(&self, element: ElementType, value: i64) -> ValueId {
        self.constant(Tensor::from_ints(element, &[1], [value]))
    }

    pub fn shape_operand(&self, entries: &[usize]) -> ValueId {
        self.graph.borrow_mut().add_shape(&signed(entries))
    }

    /// An input or a constant.
    pub fn operand(&self, data: Tensor) -> ValueId {
        if self.one_in(2) { self.input(data) } else { self.constant(data) }
    }

    /// Usually a constant.
    pub fn parameter(&self, data: Tensor) -> ValueId {
        if self.one_in(5) { self.input(data) } else { self.constant(data) }
    }

    /// Usually an input.
    pub fn source(&self, data: Tensor) -> ValueId {
        if self.one_in(12) { self.constant(data) } else { self.input(data) }
    }

    /// Now and then, the first element everywhere.
    pub fn maybe_splat(&self, data: Tensor) -> Tensor {
        if self.one_in(10) { splat(&data) } else { data }
    }

    pub fn op(
        &self,
        kind: OpKind,
        operands: &[ValueId],
        attributes: Attributes,
        element: ElementType,
        shape: &[usize],
    ) -> ValueId {
        self.graph.borrow_mut().add_op(kind, operands, attributes, element, shape)
    }

    /// An operator with regions, or with any number of results.
    pub fn push(
        &self,
        kind: OpKind,
        operands: &[ValueId],
        attributes: Attributes,
        regions: Vec<Graph>,
        results: &[Type],
    ) -> Vec<ValueId> {
        let location = Location::Built { index: self.graph().ops().len() };
        let op = Op::new(kind, operands.to_vec(), attributes, location).with_regions(regions);
        self.graph.borrow_mut().push(op, results.to_vec()).to_vec()
    }

    /// Declares a variable, and gives the attributes that name it.
    pub fn variable(&self, ty: Type, initial: Option<Tensor>) -> Attributes {
        let name = format!("variable{}", self.graph().variables().len());
        let named = Attributes::new().with(AttrName::Name, name.as_str());
        self.graph.borrow_mut().add_variable(Variable { name, ty, initial, location: Location::Built { index: 0 } });
        named
    }

    /// Reads a variable that holds `data`.
    pub fn read(&self, variable: &Attributes, data: Tensor) -> ValueId {
        let read = self.push(OpKind::VariableRead, &[], variable.clone(), Vec::new(), &[data.ty()])[0];
        self.data.borrow_mut().insert(read, data);
        read
    }

    pub fn write(&self, variable: &Attributes, value: ValueId) {
        self.push(OpKind::VariableWrite, &[value], variable.clone(), Vec::new(), &[]);
    }

    /// Declares a variable and reads it, after writing `value` to it or as it starts.
    pub fn through_variable(&self, value: ValueId) -> ValueId {
        let (data, written) = (self.data(value), !self.one_in(4));
        let initial = if written { self.one_in(2).then(|| splat(&data)) } else { Some(data.clone()) };
        let variable = self.variable(data.ty(), initial);
        if written {
            self.write(&variable, value);
        }
        let read = self.read(&variable, data.clone());
        // A later write must not reach the value that was read.
        if self.one_in(2) {
            self.write(&variable, self.constant(self.any(data.element(), data.shape())));
        }
        read
    }

    /// An operator whose result has the type of its first operand.
    pub fn like(&self, kind: OpKind, operands: &[ValueId], attributes: Attributes) -> ValueId {
        self.op(kind, operands, attributes, self.element(operands[0]), &self.shape(operands[0]))
    }

    pub fn output(&self, value: ValueId) {
        let name = format!("output{}", self.graph().outputs().len());
        self.graph.borrow_mut().add_output(name, value);
    }

    /// An output that need not equal the evaluator's.
    pub fn approximate_output(&self, value: ValueId, approximations: impl IntoIterator<Item = Approximation>) {
        self.approximations.borrow_mut().insert(value, approximations.into_iter().collect());
        self.output(value);
    }
}

fn splat(data: &Tensor) -> Tensor {
    let values = data.values().splat(data.shape());
    data.scales().map_or(values.clone(), |scales| values.with_scales(scales))
}

/// The buffers of a tensor: two if it is block-scaled.
pub fn parts(data: &Tensor) -> impl Iterator<Item = Tensor> + use<> {
    [data.values()].into_iter().chain(data.scales())
}

pub fn signed(sizes: &[usize]) -> Vec<i64> {
    sizes.iter().map(|&size| size as i64).collect()
}

/// The fewest bits that hold `value` as a signed number.
pub fn signed_bits(value: i64) -> i64 {
    i64::from(65 - (value ^ (value >> 63)).leading_zeros())
}
