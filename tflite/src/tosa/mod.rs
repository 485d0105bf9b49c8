//! Builds a TOSA graph of static shapes, in a notation like NumPy's. It knows nothing of TensorFlow Lite.
//!
//! Each operator is verified as it is added, so a legalization need not check what TOSA does. One on small constants is
//! computed at once, which is how arithmetic on shapes comes to give shapes. A constant may be empty, as TOSA's may not.

mod arithmetic;
mod control;
mod indexing;
mod layout;

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use tosajit_base::Identity;
use tosajit_frontend::{
    Attributes, Budget, ElementType, Graph, Location, MAX_RANK, MAX_TENSOR_BYTES, Nest, NestedValue, Op, OpKind,
    Tensor, Type, ValueId, fold, push_verified,
};

pub use self::arithmetic::Operand;
pub use self::control::Vals;
pub use self::indexing::Combiner;
use crate::error::Result;

/// An operator on constants of at most so many elements is computed at once. Weights are left as small as they are.
const FOLDED: usize = 1024;

pub struct Builder<'f> {
    state: RefCell<State>,
    pub budget: &'f Budget,
}

struct State {
    nest: Nest,
    entries: Vec<Entry>,
    /// For each open region, the large constants that it has.
    weights: Vec<FxHashMap<(Identity, Type), ValueId>>,
    location: Location,
}

enum Entry {
    /// It joins the graph only once an operator needs it.
    Known(Tensor),
    Computed(NestedValue, Type),
}

/// A tensor.
#[derive(Clone, Copy)]
pub struct Val<'b> {
    pub b: &'b Builder<'b>,
    index: usize,
}

/// The elements of `shape`, or `usize::MAX` if that overflows.
pub fn count(shape: &[usize]) -> usize {
    shape.iter().fold(1, |count, &size| count.saturating_mul(size))
}

/// Every `Val` passes this, so that arithmetic on a few of their sizes cannot overflow.
pub fn check_size(element: ElementType, shape: &[usize]) -> Result<()> {
    let bytes = shape.iter().fold(element.bytes(), |bytes, &size| bytes.saturating_mul(size.max(1)));
    ensure!(shape.len() <= MAX_RANK, unsupported!("a tensor has rank {}; the limit is {MAX_RANK}", shape.len()));
    ensure!(
        bytes <= MAX_TENSOR_BYTES,
        unsupported!("{element}{shape:?} is past the limit of {MAX_TENSOR_BYTES} bytes")
    );
    Ok(())
}

impl<'f> Builder<'f> {
    pub fn new(budget: &'f Budget) -> Self {
        let location = Location::Built { index: 0 };
        let state = State { nest: Nest::new(), entries: Vec::new(), weights: vec![FxHashMap::default()], location };
        Self { state: RefCell::new(state), budget }
    }

    pub fn finish(self) -> Graph {
        self.state.into_inner().nest.finish()
    }

    pub fn location(&self) -> Location {
        self.state.borrow().location.clone()
    }

    /// Says where the operators that follow come from, and gives where those before did.
    pub fn locate(&self, location: Location) -> Location {
        std::mem::replace(&mut self.state.borrow_mut().location, location)
    }

    /// Of the innermost region.
    pub fn input(&self, name: String, ty: Type) -> Result<Val<'_>> {
        check_size(ty.element(), ty.shape())?;
        ensure!(count(ty.shape()) > 0, unsupported!("the input '{name}' is empty, as no tensor of TOSA can be"));
        let value = self.state.borrow_mut().nest.graph_mut().push_input(name, ty);
        Ok(self.computed(value))
    }

    /// Of the innermost region.
    pub fn output(&self, name: String, x: Val) -> Result<()> {
        let value = self.place(x)?;
        self.state.borrow_mut().nest.graph_mut().add_output(name, value);
        Ok(())
    }

    /// Its shape must have passed [`check_size`].
    pub fn constant(&self, tensor: Tensor) -> Val<'_> {
        self.add(Entry::Known(tensor))
    }

    /// A list, which counts against the budget before it is made. Floats are rounded from these integers.
    pub fn ints(&self, element: ElementType, values: impl ExactSizeIterator<Item = i64>) -> Result<Val<'_>> {
        self.afford(element, values.len())?;
        Ok(self.constant(Tensor::from_ints(element, &[values.len()], values)))
    }

    pub fn floats(&self, element: ElementType, values: impl ExactSizeIterator<Item = f64>) -> Result<Val<'_>> {
        ensure!(element.is_float(), "it takes floats, not {element}");
        self.afford(element, values.len())?;
        Ok(self.constant(Tensor::from_floats(element, &[values.len()], values)))
    }

    fn afford(&self, element: ElementType, count: usize) -> Result<()> {
        check_size(element, &[count])?;
        Ok(self.budget.spend(count * element.bytes())?)
    }

    /// The i32 from 0 to `count - 1`.
    pub fn iota(&self, count: usize) -> Result<Val<'_>> {
        self.ints(ElementType::I32, (0..count).map(|index| index as i64))
    }

    /// Of the shape `[1]`, as zero points are.
    pub fn single(&self, element: ElementType, value: i64) -> Val<'_> {
        self.constant(Tensor::from_ints(element, &[1], [value]))
    }

    pub fn splat(&self, element: ElementType, shape: &[usize], value: i64) -> Result<Val<'_>> {
        self.single(element, value).reshape(&[])?.broadcast_to(shape)
    }

    /// A shape operand.
    pub fn shape(&self, entries: impl IntoIterator<Item = i64>) -> Val<'_> {
        let entries: Vec<i64> = entries.into_iter().collect();
        self.constant(Tensor::from_ints(ElementType::Shape, &[entries.len()], entries))
    }

    /// An operator with one result, whose shape follows from the operands.
    pub fn op(&self, kind: OpKind, operands: &[Val], attributes: Attributes, element: ElementType) -> Result<Val<'_>> {
        Ok(self.ops(kind, operands, attributes, &[Type::unranked(element)])?[0])
    }

    pub fn ops(
        &self,
        kind: OpKind,
        operands: &[Val],
        attributes: Attributes,
        results: &[Type],
    ) -> Result<Vec<Val<'_>>> {
        self.budget.spend_on_values(1 + operands.len() / 2)?;
        if let Some(folded) = self.folded(kind, operands, &attributes, results)? {
            return Ok(folded.into_iter().map(|tensor| self.constant(tensor)).collect());
        }
        let op = self.draft(kind, operands, attributes)?;
        let mut state = self.state.borrow_mut();
        let values = push_verified(state.nest.graph_mut(), op, results.iter().cloned())?.results.clone();
        drop(state);
        Ok(values.into_iter().map(|value| self.computed(value)).collect())
    }

    /// An operator that has regions or names a variable. It is verified with the whole graph.
    pub fn effect(&self, op: Op, results: impl IntoIterator<Item = Type>) -> Vec<Val<'_>> {
        let values = self.state.borrow_mut().nest.graph_mut().push(op, results).to_vec();
        values.into_iter().map(|value| self.computed(value)).collect()
    }

    pub fn draft(&self, kind: OpKind, operands: &[Val], attributes: Attributes) -> Result<Op> {
        let operands = operands.iter().map(|&operand| self.place(operand)).collect::<Result<_>>()?;
        Ok(Op::new(kind, operands, attributes, self.state.borrow().location.clone()))
    }

    fn folded(
        &self,
        kind: OpKind,
        operands: &[Val],
        attributes: &Attributes,
        results: &[Type],
    ) -> Result<Option<Vec<Tensor>>> {
        let small = |operand: &Val| operand.known().filter(|tensor| tensor.len() <= FOLDED);
        let Some(known) = operands.iter().map(small).collect::<Option<Vec<_>>>() else { return Ok(None) };
        if operands.iter().any(|operand| operand.is_empty()) {
            return Ok(None);
        }
        let mut graph = Graph::new();
        let operands = known.into_iter().map(|tensor| graph.add_constant(tensor)).collect();
        let op = Op::new(kind, operands, attributes.clone(), self.state.borrow().location.clone());
        let op = push_verified(&mut graph, op, results.iter().cloned())?.clone();
        let folded = fold(&graph, &op, FOLDED);
        folded.iter().flatten().try_for_each(|tensor| self.budget.spend(tensor.len()))?;
        Ok(folded)
    }

    /// The value of `x` in the innermost region.
    fn place(&self, x: Val) -> Result<ValueId> {
        ensure!(!x.is_empty(), unsupported!("a tensor of the shape {:?} is empty, as none of TOSA can be", x.shape()));
        let State { nest, entries, weights, location } = &mut *self.state.borrow_mut();
        Ok(match &entries[x.index] {
            Entry::Computed(value, _) => nest.resolve(*value),
            Entry::Known(tensor) => {
                let mut push = || nest.graph_mut().push_constant(tensor.clone(), location.clone());
                match weights.last_mut().filter(|_| tensor.len() > FOLDED) {
                    Some(weights) => *weights.entry((tensor.identity(), tensor.ty())).or_insert_with(push),
                    None => push(),
                }
            }
        })
    }

    fn computed(&self, value: ValueId) -> Val<'_> {
        let nest = |state: &State| Entry::Computed(state.nest.handle(value), state.nest.graph().ty(value).clone());
        let entry = nest(&self.state.borrow());
        self.add(entry)
    }

    fn add(&self, entry: Entry) -> Val<'_> {
        let entries = &mut self.state.borrow_mut().entries;
        entries.push(entry);
        Val { b: self, index: entries.len() - 1 }
    }
}

impl Val<'_> {
    pub fn ty(self) -> Type {
        match &self.b.state.borrow().entries[self.index] {
            Entry::Known(tensor) => tensor.ty(),
            Entry::Computed(_, ty) => ty.clone(),
        }
    }

    /// The elements, if they do not depend on the values of the inputs.
    pub fn known(self) -> Option<Tensor> {
        match &self.b.state.borrow().entries[self.index] {
            Entry::Known(tensor) => Some(tensor.clone()),
            Entry::Computed(..) => None,
        }
    }

    pub fn element(self) -> ElementType {
        self.ty().element()
    }

    pub fn is_float(self) -> bool {
        self.element().is_float()
    }

    pub fn shape(self) -> Vec<usize> {
        self.ty().shape().to_vec()
    }

    pub fn rank(self) -> usize {
        self.ty().shape().len()
    }

    pub fn len(self) -> usize {
        count(self.ty().shape())
    }

    pub fn is_empty(self) -> bool {
        self.len() == 0 && self.element() != ElementType::Shape
    }

    /// The shape, which must have this rank.
    pub fn dims<const RANK: usize>(self) -> Result<[usize; RANK]> {
        self.shape().try_into().map_err(|shape| invalid!("a tensor must have rank {RANK}, but has the shape {shape:?}"))
    }

    /// An axis that may count from the end.
    pub fn axis(self, axis: impl Into<i64>) -> Result<usize> {
        axis_of(axis.into(), self.rank())
    }
}

pub fn axis_of(axis: i64, rank: usize) -> Result<usize> {
    ensure!((-(rank as i64)..rank as i64).contains(&axis), "a tensor of rank {rank} has no axis {axis}");
    Ok(axis.rem_euclid(rank as i64) as usize)
}
