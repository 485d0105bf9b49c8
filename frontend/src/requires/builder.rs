//! Short ways to add the operators of a guard. Every shape is static.

use crate::graph::ElementType::{self, Bool, I4, I8, I32, I64, Shape};
use crate::graph::{AttrName, Attributes, Dims, Graph, Op, Tensor, Type, ValueId};
use crate::operators::OpKind::{self, *};
use crate::verify::Fault;

/// An operator that is about to be added to `graph`, and the faults of all guards so far.
pub(super) struct Guard<'a> {
    pub graph: &'a mut Graph,
    pub op: &'a Op,
    pub faults: &'a mut Vec<Fault>,
}

impl Guard<'_> {
    /// That of an operand of the guarded operator.
    pub(super) fn element(&self, operand: usize) -> ElementType {
        self.graph.element(self.op.operands[operand])
    }

    pub(super) fn push(&mut self, kind: OpKind, operands: &[ValueId], attributes: Attributes, ty: Type) -> ValueId {
        self.graph.push_op(kind, operands.to_vec(), attributes, ty, self.op.location.clone())
    }

    pub(super) fn constant(&mut self, tensor: Tensor) -> ValueId {
        self.graph.push_constant(tensor, self.op.location.clone())
    }

    /// A constant of one element, with the rank of `like`.
    pub(super) fn constant_like(&mut self, like: ValueId, single: &Tensor) -> ValueId {
        self.constant(single.reshaped(&vec![1; self.graph.shape(like).len()]))
    }

    pub(super) fn scalar_like(&mut self, like: ValueId, value: i64) -> ValueId {
        self.constant_like(like, &Tensor::from_ints(self.graph.element(like), &[], [value]))
    }

    fn sizes(&mut self, entries: &[usize]) -> ValueId {
        self.constant(Tensor::from_ints(Shape, &[entries.len()], entries.iter().map(|&entry| entry as i64)))
    }

    pub(super) fn unary(&mut self, kind: OpKind, value: ValueId) -> ValueId {
        self.push(kind, &[value], Attributes::new(), self.graph.ty(value).clone())
    }

    pub(super) fn cast(&mut self, value: ValueId, element: ElementType) -> ValueId {
        self.push(Cast, &[value], Attributes::new(), self.graph.ty(value).with_element(element))
    }

    /// A single i4 as an i32. No `cast` takes one, but a convolution does, as its weight.
    pub(super) fn widen_i4(&mut self, single: ValueId) -> ValueId {
        let (one, weight) = (self.constant(Tensor::from_ints(I8, &[1; 4], [1])), self.reshape(single, &[1; 4]));
        let zeros = [I32, I8, I4].map(|element| self.constant(Tensor::from_ints(element, &[1], [0])));
        let window = Attributes::new()
            .with(AttrName::Pad, [0; 4])
            .with(AttrName::Stride, [1; 2])
            .with(AttrName::Dilation, [1; 2]);
        self.push(Conv2d, &[&[one, weight][..], &zeros].concat(), window, Type::new(I32, &[1; 4]))
    }

    fn broadcast(&self, a: ValueId, b: ValueId) -> Type {
        let shape: Dims = self.graph.shape(a).iter().zip(self.graph.shape(b)).map(|(&a, &b)| a.max(b)).collect();
        Type::new(self.graph.element(a), &shape)
    }

    pub(super) fn binary(&mut self, kind: OpKind, a: ValueId, b: ValueId) -> ValueId {
        let (ty, none) = (self.broadcast(a, b), Attributes::new());
        match kind {
            Equal | Greater | GreaterEqual => self.push(kind, &[a, b], none, ty.with_element(Bool)),
            ArithmeticRightShift => self.push(kind, &[a, b], none.with(AttrName::Round, false), ty),
            _ => self.push(kind, &[a, b], none, ty),
        }
    }

    /// A binary operator whose second operand is a number.
    pub(super) fn with(&mut self, kind: OpKind, value: ValueId, number: i64) -> ValueId {
        let number = self.scalar_like(value, number);
        self.binary(kind, value, number)
    }

    pub(super) fn within(&mut self, value: ValueId, min: i64, max: i64) -> ValueId {
        let max = self.scalar_like(value, max);
        let (above, below) = (self.with(GreaterEqual, value, min), self.binary(GreaterEqual, max, value));
        self.binary(LogicalAnd, above, below)
    }

    pub(super) fn fits(&mut self, value: ValueId, element: ElementType) -> ValueId {
        let (min, max) = element.int_range();
        self.within(value, min, max)
    }

    /// The product of two i64s, shifted right with ties rounded up.
    pub(super) fn scale(&mut self, a: ValueId, b: ValueId, shift: ValueId) -> ValueId {
        let (unshifted, ty) = (self.constant(Tensor::from_ints(I8, &[1], [0])), self.broadcast(a, b));
        let product = self.push(Mul, &[a, b, unshifted], Attributes::new(), ty.clone());
        self.push(ArithmeticRightShift, &[product, shift], Attributes::new().with(AttrName::Round, true), ty)
    }

    pub(super) fn reshape(&mut self, value: ValueId, shape: &[usize]) -> ValueId {
        let sizes = self.sizes(shape);
        self.push(Reshape, &[value, sizes], Attributes::new(), Type::new(self.graph.element(value), shape))
    }

    /// A list of integers as i64s along the last axis of `like`.
    pub(super) fn per_channel(&mut self, list: ValueId, like: ValueId) -> ValueId {
        let mut shape = vec![1; self.graph.shape(like).len()];
        if let Some(last) = shape.last_mut() {
            *last = self.graph.shape(list)[0];
        }
        let wide = self.cast(list, I64);
        self.reshape(wide, &shape)
    }

    /// A part of the middle axis of three.
    pub(super) fn rows(&mut self, value: ValueId, first: usize, count: usize) -> ValueId {
        let shape = [self.graph.shape(value)[0], count, self.graph.shape(value)[2]];
        let operands = [value, self.sizes(&[0, first, 0]), self.sizes(&shape)];
        self.push(Slice, &operands, Attributes::new(), Type::new(self.graph.element(value), &shape))
    }

    /// The running sums of i64s along the middle axis of three. Each step doubles the rows that a sum covers.
    pub(super) fn scan(&mut self, mut sums: ValueId) -> ValueId {
        let (ty, zero) = (self.graph.ty(sums).clone(), self.constant(Tensor::from_ints(I64, &[1], [0])));
        let length = ty.shape()[1];
        for distance in (0..length.next_power_of_two().ilog2()).map(|step| 1 << step) {
            let operands = [self.rows(sums, 0, length - distance), self.sizes(&[0, 0, distance, 0, 0, 0]), zero];
            let earlier = self.push(Pad, &operands, Attributes::new(), ty.clone());
            sums = self.binary(Add, sums, earlier);
        }
        sums
    }
}
