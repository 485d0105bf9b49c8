//! A graph under construction, the data for its inputs, and the random choices that make both.

use std::cell::{Ref, RefCell};
use std::collections::HashMap;
use std::ops::RangeInclusive;

use fastrand::Rng;
use tosajit_frontend::ElementType::{self, Bool, F32, I8};
use tosajit_frontend::{Attributes, Graph, NanMode, OpKind, Tensor, ValueId, evaluate};

/// Small numbers, primes, and the neighbours of each lane count.
const SIZES: &[usize] =
    &[1, 1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 12, 13, 15, 16, 17, 23, 24, 31, 32, 33, 48, 63, 64, 65, 67, 127, 128, 129, 257];

pub const SPECIAL_FLOATS: &[f32] =
    &[0.0, -0.0, 1.0, -1.0, f32::INFINITY, f32::NEG_INFINITY, f32::MAX, f32::MIN, f32::MIN_POSITIVE, 1e-40, -1e-45];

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
    approximations: RefCell<HashMap<usize, Vec<Approximation>>>,
}

/// Random choices.
impl Case {
    pub fn new(seed: u64) -> Case {
        let rng = RefCell::new(Rng::with_seed(seed));
        Case { seed, rng, graph: RefCell::default(), data: RefCell::default(), approximations: RefCell::default() }
    }

    pub fn int(&self, range: RangeInclusive<i64>) -> i64 {
        self.rng.borrow_mut().i64(range)
    }

    pub fn count(&self, range: RangeInclusive<usize>) -> usize {
        self.rng.borrow_mut().usize(range)
    }

    /// From 0 up to 1.
    pub fn fraction(&self) -> f64 {
        self.rng.borrow_mut().f64()
    }

    pub fn one_in(&self, odds: usize) -> bool {
        self.count(1..=odds) == 1
    }

    pub fn pick<T: Copy>(&self, choices: &[T]) -> T {
        choices[self.count(0..=choices.len() - 1)]
    }

    /// The choices in turn, so that as many consecutive seeds cover them all.
    pub fn in_turn<T: Copy>(&self, choices: &[T]) -> T {
        choices[(self.seed % choices.len() as u64) as usize]
    }

    pub fn shuffled<T>(&self, items: impl IntoIterator<Item = T>) -> Vec<T> {
        let mut items: Vec<T> = items.into_iter().collect();
        self.rng.borrow_mut().shuffle(&mut items);
        items
    }

    pub fn size(&self, max: usize) -> usize {
        self.pick(&SIZES[..SIZES.partition_point(|&size| size <= max.max(1))])
    }

    /// A shape of at most `max_len` elements.
    pub fn dims(&self, ranks: RangeInclusive<usize>, max_len: usize) -> Vec<usize> {
        let mut room = max_len;
        let sizes = (0..self.count(ranks)).map(|_| {
            let size = self.size(room);
            room /= size;
            size
        });
        self.shuffled(sizes)
    }

    pub fn nan_mode(&self) -> NanMode {
        self.pick(NanMode::ALL)
    }

    /// Often an end of the range, or near zero.
    pub fn edgy_int(&self, min: i64, max: i64) -> i64 {
        match self.count(0..=15) {
            0 => min,
            1 => max,
            2 => self.int(-2..=2).clamp(min, max),
            _ => self.int(min..=max),
        }
    }

    /// Only i8 may have a zero point that is not 0.
    pub fn zero_point(&self, element: ElementType) -> i64 {
        if element == I8 && !self.one_in(3) {
            self.pick(&[-128, 127, self.int(-128..=127), self.int(-9..=9)])
        } else {
            0
        }
    }
}

/// Random data.
impl Case {
    pub fn ints(&self, element: ElementType, shape: &[usize], min: i64, max: i64) -> Tensor {
        Tensor::from_ints(element, shape, (0..shape.iter().product()).map(|_| self.edgy_int(min, max)))
    }

    /// Anything that the type holds. Wide integers often keep to fewer bits, which leaves room for arithmetic.
    pub fn any(&self, element: ElementType, shape: &[usize]) -> Tensor {
        if element == F32 {
            return self.floats(shape, self.pick(&[0.0, 0.02, 0.3, 0.9]));
        }
        let (min, max) = element.int_range();
        let unused = if element.bits() > 16 && self.one_in(2) { self.int(1..=28) } else { 0 };
        self.ints(element, shape, min >> unused, max >> unused)
    }

    /// Floats of every kind, of which a share are NaN.
    pub fn floats(&self, shape: &[usize], nans: f64) -> Tensor {
        let float = |_| match self.count(0..=7) {
            _ if self.fraction() < nans => f64::NAN,
            0 => self.pick(SPECIAL_FLOATS).into(),
            1 => self.int(-9..=9) as f64 / 2.0,
            2 => {
                self.pick(&[-1.0, 1.0]) * 2f64.powi(self.pick(&[7, 15, 23, 24, 31, 32])) + self.int(-2..=2) as f64 / 2.0
            }
            3 => (self.fraction() - 0.5) * 2f64.powi(self.int(-130..=128) as i32),
            _ => (self.fraction() - 0.5) * 2f64.powi(self.int(0..=18) as i32),
        };
        Tensor::from_floats(F32, shape, (0..shape.iter().product()).map(float))
    }

    /// Like [`Case::any`], but floats are small whole numbers, whose sums and products are exact in any order.
    pub fn exact(&self, element: ElementType, shape: &[usize]) -> Tensor {
        if element == F32 { self.ints(F32, shape, -8, 8) } else { self.any(element, shape) }
    }
}

/// Building the graph.
impl Case {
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
        if self.one_in(10) { data.splat(data.shape()) } else { data }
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
        self.approximations.borrow_mut().insert(self.graph().outputs().len(), approximations.into_iter().collect());
        self.output(value);
    }
}

/// What has been built.
impl Case {
    pub fn graph(&self) -> Ref<'_, Graph> {
        self.graph.borrow()
    }

    pub fn inputs(&self) -> Vec<Tensor> {
        self.graph().inputs().iter().map(|port| self.data(port.value)).collect()
    }

    pub fn approximation(&self, output: usize, index: usize) -> Option<Approximation> {
        self.approximations.borrow().get(&output).map(|approximations| approximations[index])
    }

    pub fn element(&self, value: ValueId) -> ElementType {
        self.graph().element(value)
    }

    pub fn shape(&self, value: ValueId) -> Vec<usize> {
        self.graph().shape(value).to_vec()
    }

    pub fn len(&self, value: ValueId) -> usize {
        self.graph().shape(value).iter().product()
    }

    /// The elements of `value`. Knowing them, a generator can choose the next operator so that its REQUIREs hold.
    pub fn data(&self, value: ValueId) -> Tensor {
        let graph = self.graph();
        if let Some(known) = graph.constant(value).or(self.data.borrow().get(&value)) {
            return known.clone();
        }
        let (op, mut alone) = (graph.producer(value).expect("inputs have data"), Graph::new());
        let operands: Vec<_> = op.operands.iter().map(|&operand| alone.add_constant(self.data(operand))).collect();
        let result = alone.add_op(op.kind, &operands, op.attributes.clone(), graph.element(value), graph.shape(value));
        alone.add_output("result", result);
        let data = evaluate(&alone, &[]).unwrap_or_else(|error| panic!("the generator is wrong: {error}")).remove(0);
        self.data.borrow_mut().insert(value, data.clone());
        data
    }

    /// The least and the greatest of zero and the elements of `value`, which are whole numbers.
    pub fn range(&self, value: ValueId) -> (i64, i64) {
        let data = self.data(value);
        let whole = if data.element() == F32 { data.floats().iter().map(|&x| x as i64).collect() } else { data.ints() };
        whole.into_iter().fold((0, i64::from(data.element() == Bool)), |(min, max), x| (min.min(x), max.max(x)))
    }

    pub fn magnitude(&self, value: ValueId) -> i64 {
        let (min, max) = self.range(value);
        max.max(min.saturating_neg())
    }
}

pub fn signed(sizes: &[usize]) -> Vec<i64> {
    sizes.iter().map(|&size| size as i64).collect()
}

/// The fewest bits that hold `value` as a signed number.
pub fn signed_bits(value: i64) -> i64 {
    i64::from(65 - (value ^ (value >> 63)).leading_zeros())
}
