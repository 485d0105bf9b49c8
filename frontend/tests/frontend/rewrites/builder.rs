//! Builds random graphs, from values at which rewrites are known to go wrong.

use std::ops::RangeInclusive;

use tosajit_frontend::ElementType::{self, *};
use tosajit_frontend::OpKind::{self, *};
use tosajit_frontend::{Attributes, Graph, NanMode, Tensor, Type, ValueId, infer_shapes};

use crate::support::*;

pub const NUMBERS: &[ElementType] = &[I8, I16, I32, I64, F16, BF16, F32];
pub const ANY: &[ElementType] = &[Bool, I8, I16, I32, I64, F8E4M3, F8E5M2, F16, BF16, F32];

pub struct Builder {
    random: fastrand::Rng,
    pub graph: Graph,
    pub inputs: Vec<Tensor>,
}

pub fn signed(sizes: &[usize]) -> Vec<i64> {
    sizes.iter().map(|&size| size as i64).collect()
}

impl Builder {
    pub fn new(seed: u64) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), graph: Graph::new(), inputs: Vec::new() }
    }

    pub fn size(&mut self, range: RangeInclusive<usize>) -> usize {
        self.random.usize(range)
    }

    pub fn sizes(&mut self, count: usize, range: RangeInclusive<usize>) -> Vec<usize> {
        (0..count).map(|_| self.size(range.clone())).collect()
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.size(1..=odds) == 1
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    pub fn nan_mode(&mut self) -> NanMode {
        self.pick(NanMode::ALL)
    }

    pub fn dims(&self, value: ValueId) -> Vec<usize> {
        self.graph.shape(value).to_vec()
    }

    pub fn axis(&mut self, value: ValueId) -> usize {
        self.random.usize(..self.graph.shape(value).len())
    }

    pub fn tensor(&mut self, element: ElementType, dims: &[usize]) -> Tensor {
        let elements = 0..dims.iter().product();
        if element.is_float() {
            let edges = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0, -0.0, 0.0, -0.0, 1.0, -1.0, 1e-40];
            // A window or a whole axis of NaNs is a case of its own.
            let edges = if self.one_in(3) { &edges[..1] } else { &edges[..] };
            let float = |_| if !self.one_in(3) { self.pick(edges) } else { (self.random.f64() - 0.5) * 600.0 };
            return Tensor::from_floats(element, dims, elements.map(float));
        }
        let (min, max) = element.int_range();
        let int = |_| if self.one_in(3) { self.pick(&[min, max, 0, 1, -1]) } else { self.random.i64(min..=max) };
        Tensor::from_ints(element, dims, elements.map(int))
    }

    /// An input or, now and then, a constant.
    pub fn source(&mut self, element: ElementType, dims: &[usize]) -> ValueId {
        let tensor = self.tensor(element, dims);
        if self.one_in(8) {
            return self.graph.add_constant(tensor);
        }
        self.inputs.push(tensor);
        self.graph.add_input("x", element, dims)
    }

    pub fn any_source(&mut self, elements: &[ElementType]) -> ValueId {
        let (element, rank) = (self.pick(elements), self.size(1..=4));
        let dims = self.sizes(rank, 1..=3);
        self.source(element, &dims)
    }

    /// A shape that broadcasts with that of `value`, in either direction.
    pub fn broadcastable(&mut self, value: ValueId) -> Vec<usize> {
        let dims = self.dims(value);
        let other = |size| if size == 1 && self.one_in(5) { 2 } else { self.pick(&[1, size]) };
        dims.into_iter().map(other).collect()
    }

    /// A constant that is `value` throughout, stored as a splat or not.
    pub fn uniform(&mut self, element: ElementType, dims: &[usize], value: f64) -> ValueId {
        let one = if element.is_float() {
            Tensor::from_floats(element, &[1], [value])
        } else {
            vector(element, &[value as i64])
        };
        let (splat, dense) = (one.splat(dims), self.random.bool());
        self.graph.add_constant(if dense { Tensor::from_bytes(element, dims, splat.bytes().into()) } else { splat })
    }

    pub fn scalar(&mut self, element: ElementType, value: f64) -> ValueId {
        self.uniform(element, &[1], value)
    }

    pub fn shape(&mut self, entries: &[usize]) -> ValueId {
        self.graph.add_shape(&signed(entries))
    }

    /// Adds an operator whose result has the element type of its first operand.
    pub fn op(&mut self, kind: OpKind, operands: &[ValueId], attributes: Attributes) -> ValueId {
        self.op_to(self.graph.element(operands[0]), kind, operands, attributes)
    }

    /// Adds an operator, with the shape that is inferred for it. Now and then the result is an output too.
    pub fn op_to(
        &mut self,
        element: ElementType,
        kind: OpKind,
        operands: &[ValueId],
        attributes: Attributes,
    ) -> ValueId {
        let mut trial = self.graph.clone();
        let result = trial.push_op(kind, operands.into(), attributes.clone(), Type::unranked(element), HERE);
        trial.add_output("y", result);
        let result = self.graph.add_op(kind, operands, attributes, element, infer_shapes(trial).unwrap().shape(result));
        if self.one_in(6) {
            self.graph.add_output("shared", result);
        }
        result
    }

    pub fn cast(&mut self, value: ValueId, to: ElementType) -> ValueId {
        let unsigned = matches!(self.graph.element(value), I8 | I16 | I32) && self.one_in(4);
        self.op_to(to, Cast, &[value], attributes!(InputUnsigned: unsigned))
    }

    pub fn clamp(&mut self, value: ValueId) -> ValueId {
        let (element, mut ends) = (self.graph.element(value), [self.size(0..=3), self.size(2..=5)]);
        ends.sort();
        let attributes = if element.is_float() {
            let [min, max] = ends.map(|end| {
                [f64::NEG_INFINITY, -2.0, self.pick(&[0.0, -0.0]), self.pick(&[0.0, -0.0]), 1.5, f64::INFINITY][end]
            });
            attributes!(MinVal: min, MaxVal: max, NanMode: self.nan_mode())
        } else {
            let (least, greatest) = element.int_range();
            let [min, max] = ends.map(|end| [least, least + 1, -5, 7, greatest - 1, greatest][end]);
            attributes!(MinVal: min, MaxVal: max)
        };
        self.op(Clamp, &[value], attributes)
    }

    /// To the same factors, in another order and with some of them joined.
    pub fn reshape(&mut self, value: ValueId) -> ValueId {
        let rank = self.size(1..=4);
        let mut dims = vec![1; rank];
        self.dims(value).into_iter().for_each(|size| dims[self.size(0..=rank - 1)] *= size);
        let mut entries = signed(&dims);
        if self.one_in(4) {
            entries[self.size(0..=rank - 1)] = -1;
        }
        let shape = self.graph.add_shape(&entries);
        self.op(Reshape, &[value, shape], attributes!())
    }

    pub fn transpose(&mut self, value: ValueId) -> ValueId {
        let mut perms: Vec<i64> = (0..self.dims(value).len() as i64).collect();
        self.random.shuffle(&mut perms);
        self.op(Transpose, &[value], attributes!(Perms: perms))
    }

    pub fn reverse(&mut self, value: ValueId) -> ValueId {
        let axis = self.axis(value) as i64;
        self.op(Reverse, &[value], attributes!(Axis: axis))
    }

    pub fn slice(&mut self, value: ValueId) -> ValueId {
        let (mut start, mut size) = (Vec::new(), Vec::new());
        for whole in self.dims(value) {
            start.push(self.size(0..=whole - 1));
            size.push(if self.one_in(12) { -1 } else { self.size(1..=whole - start[size.len()]) as i64 });
        }
        let operands = [value, self.shape(&start), self.graph.add_shape(&size)];
        self.op(Slice, &operands, attributes!())
    }

    pub fn pad_by(&mut self, value: ValueId, padding: &[usize], fill: f64) -> ValueId {
        let operands = [value, self.shape(padding), self.scalar(self.graph.element(value), fill)];
        self.op(Pad, &operands, attributes!())
    }

    pub fn pad(&mut self, value: ValueId) -> ValueId {
        let padding: Vec<_> = (0..2 * self.dims(value).len()).map(|_| self.pick(&[0, 0, 0, 1, 2])).collect();
        let fill = self.pick(&[0.0, 0.0, -0.0, 1.0]);
        self.pad_by(value, &padding, fill)
    }

    pub fn tile(&mut self, value: ValueId) -> ValueId {
        let multiples: Vec<_> = self.dims(value).iter().map(|_| self.pick(&[1, 1, 2])).collect();
        let operands = [value, self.shape(&multiples)];
        self.op(Tile, &operands, attributes!())
    }

    /// With up to two more tensors, on either side.
    pub fn concat(&mut self, value: ValueId) -> ValueId {
        let (axis, mut operands) = (self.axis(value), vec![value]);
        for _ in 0..self.size(0..=2) {
            let mut dims = self.dims(value);
            dims[axis] = self.size(1..=3);
            operands.push(self.source(self.graph.element(value), &dims));
        }
        self.random.shuffle(&mut operands);
        self.op(Concat, &operands, attributes!(Axis: axis as i64))
    }

    /// Any operator that only moves data.
    pub fn layout(&mut self, value: ValueId) -> ValueId {
        let identity = |builder: &mut Self, value| builder.op(Identity, &[value], attributes!());
        self.pick(&[
            Self::reshape,
            Self::transpose,
            Self::reverse,
            Self::slice,
            Self::pad,
            Self::tile,
            Self::concat,
            identity,
        ])(self, value)
    }

    /// A stride for each spatial axis of `input` that divides what a window of `extent` leaves of it with `pad`.
    pub fn strides(&mut self, input: ValueId, extent: &[usize], pad: &[usize]) -> Vec<usize> {
        let dims = self.dims(input);
        let stride = |axis: usize| {
            let (room, stride) = (dims[1 + axis] + pad[2 * axis] + pad[2 * axis + 1] - extent[axis], self.size(1..=2));
            if room.is_multiple_of(stride) { stride } else { 1 }
        };
        (0..extent.len()).map(stride).collect()
    }

    /// The kernel, stride and pad of a pool of `input`.
    pub fn window(&mut self, input: ValueId) -> [Vec<usize>; 3] {
        let (dims, mut kernel, mut pad) = (self.dims(input), Vec::new(), Vec::new());
        for size in &dims[1..3] {
            let taps = self.size(1..=3);
            let before = self.size(0..=taps - 1);
            kernel.push(taps);
            pad.extend([before, self.size(taps.saturating_sub(size + before)..=taps - 1)]);
        }
        let stride = self.strides(input, &kernel, &pad);
        [kernel, stride, pad]
    }

    /// Only an `i8` may have a zero point.
    pub fn zero_point(&mut self, element: ElementType) -> f64 {
        if element == I8 { self.pick(&[0.0, -3.0]) } else { 0.0 }
    }

    pub fn pool(&mut self, kind: OpKind, input: ValueId) -> ValueId {
        let (element, window, mut operands) = (self.graph.element(input), self.window(input), vec![input]);
        let mut attributes = attributes!();
        if matches!(kind, AvgPool2d | AvgPool2dAdaptive) {
            let zero_points = [self.zero_point(element), self.zero_point(element)];
            operands.extend(zero_points.map(|zero_point| self.scalar(element, zero_point)));
        } else {
            attributes = attributes!(NanMode: self.nan_mode());
        }
        if matches!(kind, AvgPool2d | MaxPool2d) {
            use tosajit_frontend::AttrName::{Kernel, Pad, Stride};
            [Kernel, Stride, Pad]
                .into_iter()
                .zip(window)
                .for_each(|(name, sizes)| attributes.set(name, signed(&sizes)));
        } else {
            operands.extend(window.map(|sizes| self.shape(&sizes)));
        }
        self.op(kind, &operands, attributes)
    }

    /// A copy of the graph that leaves some sizes of the inputs open, and every other type to inference.
    pub fn with_dynamic_shapes(&mut self) -> Graph {
        let (old, mut new) = (&self.graph, Graph::new());
        let mut renamed = std::collections::HashMap::new();
        for port in old.inputs() {
            let open = |&size| if self.random.bool() { Type::DYNAMIC } else { size };
            let dims: Vec<_> = old.shape(port.value).iter().map(open).collect();
            renamed.insert(port.value, new.add_input("x", old.element(port.value), &dims));
        }
        for op in old.ops() {
            let (operands, result) = (op.operands.iter().map(|operand| renamed[operand]).collect(), op.result());
            let copy = match old.constant(result) {
                Some(tensor) => new.add_constant(tensor.clone()),
                None => {
                    new.push_op(op.kind, operands, op.attributes.clone(), Type::unranked(old.element(result)), HERE)
                }
            };
            renamed.insert(result, copy);
        }
        old.outputs().iter().for_each(|port| new.add_output("y", renamed[&port.value]));
        new
    }
}

const HERE: tosajit_frontend::Location = tosajit_frontend::Location::Built { index: 0 };
