//! Operators that move elements to places that the shapes decide.

use tosajit_frontend::{AttrName, Attributes, OpKind, Tensor};

use super::{Builder, Operand, Val, check_size, count};
use crate::error::Result;

/// The longest list of tensors that TOSA's level 8K allows.
const MAX_PARTS: usize = 64;

impl Builder<'_> {
    fn sizes(&self, sizes: &[usize]) -> Val<'_> {
        self.shape(sizes.iter().map(|&size| size.min(i64::MAX as usize) as i64))
    }

    pub fn concat<'b>(&'b self, parts: &[Val<'b>], axis: usize) -> Result<Val<'b>> {
        let filled: Vec<Val> = parts.iter().copied().filter(|part| !part.is_empty()).collect();
        match filled[..] {
            [] => parts.first().copied().ok_or_else(|| invalid!("it has no operands")),
            [only] => Ok(only),
            _ if filled.len() > MAX_PARTS => {
                let runs: Vec<Val> =
                    filled.chunks(MAX_PARTS).map(|run| self.concat(run, axis)).collect::<Result<_>>()?;
                self.concat(&runs, axis)
            }
            [first, ..] => {
                self.op(OpKind::Concat, &filled, Attributes::new().with(AttrName::Axis, axis as i64), first.element())
            }
        }
    }

    /// Along a new axis.
    pub fn stack<'b>(&'b self, parts: &[Val<'b>], axis: usize) -> Result<Val<'b>> {
        self.concat(&parts.iter().map(|part| part.expand(axis)).collect::<Result<Vec<_>>>()?, axis)
    }
}

impl<'b> Val<'b> {
    fn moved(self, kind: OpKind, operands: &[Val<'b>], attributes: Attributes) -> Result<Self> {
        self.b.op(kind, &[&[self], operands].concat(), attributes, self.element())
    }

    fn emptied(self, shape: &[usize]) -> Result<Self> {
        check_size(self.element(), shape)?;
        Ok(self.b.constant(Tensor::from_bytes(self.element(), shape, Vec::new())))
    }

    pub fn reshape(self, shape: &[usize]) -> Result<Self> {
        ensure!(count(shape) == self.len(), "the shapes {:?} and {shape:?} must have as many elements", self.shape());
        check_size(self.element(), shape)?;
        match self.known() {
            _ if self.ty().shape() == shape => Ok(self),
            Some(tensor) => Ok(self.b.constant(tensor.reshaped(shape))),
            None => self.moved(OpKind::Reshape, &[self.b.sizes(shape)], Attributes::new()),
        }
    }

    pub fn flatten(self) -> Result<Self> {
        self.reshape(&[self.len()])
    }

    /// With a new axis of one element.
    pub fn expand(self, axis: usize) -> Result<Self> {
        let mut shape = self.shape();
        ensure!(axis <= shape.len(), "a tensor of rank {} has no axis {axis}", shape.len());
        shape.insert(axis, 1);
        self.reshape(&shape)
    }

    /// With axes of one element in front.
    pub fn with_rank(self, rank: usize) -> Result<Self> {
        self.reshape(&[vec![1; rank.saturating_sub(self.rank())], self.shape()].concat())
    }

    /// A list, as a tensor of `rank` in which it runs along `axis`.
    pub fn along(self, axis: usize, rank: usize) -> Result<Self> {
        self.reshape(&Vec::from_iter((0..rank).map(|other| if other == axis { self.len() } else { 1 })))
    }

    pub fn transpose(self, order: &[usize]) -> Result<Self> {
        if order.iter().copied().eq(0..self.rank()) {
            return Ok(self);
        }
        let order = Vec::from_iter(order.iter().map(|&axis| axis as i64));
        self.moved(OpKind::Transpose, &[], Attributes::new().with(AttrName::Perms, order))
    }

    pub fn swap_axes(self, a: usize, b: usize) -> Result<Self> {
        let mut order = Vec::from_iter(0..self.rank());
        order.swap(self.axis(a as i64)?, self.axis(b as i64)?);
        self.transpose(&order)
    }

    pub fn reverse(self, axis: usize) -> Result<Self> {
        self.moved(OpKind::Reverse, &[], Attributes::new().with(AttrName::Axis, axis as i64))
    }

    pub fn tile(self, times: &[usize]) -> Result<Self> {
        ensure!(times.len() == self.rank(), "the shape {:?} cannot be repeated {times:?} times", self.shape());
        let shape = Vec::from_iter(self.shape().iter().zip(times).map(|(size, &times)| size.saturating_mul(times)));
        check_size(self.element(), &shape)?;
        match self.known().filter(|tensor| tensor.len() == 1 || tensor.is_splat()) {
            _ if shape == self.shape() => Ok(self),
            _ if count(&shape) == 0 => self.emptied(&shape),
            Some(tensor) => Ok(self.b.constant(tensor.splat(&shape))),
            None => self.moved(OpKind::Tile, &[self.b.sizes(times)], Attributes::new()),
        }
    }

    pub fn broadcast_to(self, shape: &[usize]) -> Result<Self> {
        let ranked = self.with_rank(shape.len())?;
        let fits = ranked.shape().iter().zip(shape).all(|(own, size)| own == size || *own == 1);
        ensure!(fits && ranked.rank() == shape.len(), "the shape {:?} does not broadcast to {shape:?}", self.shape());
        ranked.tile(&Vec::from_iter(
            ranked.shape().iter().zip(shape).map(|(own, &size)| if *own == 1 { size } else { 1 }),
        ))
    }

    pub fn slice(self, start: &[usize], size: &[usize]) -> Result<Self> {
        match size {
            _ if size == self.shape() && start.iter().all(|&start| start == 0) => Ok(self),
            _ if count(size) == 0 => self.emptied(size),
            _ => self.moved(OpKind::Slice, &[self.b.sizes(start), self.b.sizes(size)], Attributes::new()),
        }
    }

    /// A slice along one axis.
    pub fn part(self, axis: usize, first: usize, count: usize) -> Result<Self> {
        let (axis, mut start, mut size) = (self.axis(axis as i64)?, vec![0; self.rank()], self.shape());
        (start[axis], size[axis]) = (first, count);
        self.slice(&start, &size)
    }

    /// Every `step`th element along one axis.
    pub fn strided(self, axis: usize, first: usize, count: usize, step: usize) -> Result<Self> {
        if step == 1 || count <= 1 {
            return self.part(axis, first, count);
        }
        // Whole steps that would end past the axis may start earlier instead, which spares the padding.
        let (mut shape, span) = (self.shape(), count * step);
        let start = first.min(shape[axis].saturating_sub(span));
        let steps = self.pad_axis(axis, [0, span.saturating_sub(shape[axis])], 0)?.part(axis, start, span)?;
        let runs = [super::count(&shape[..axis]), count, step, super::count(&shape[axis + 1..])];
        shape[axis] = count;
        steps.reshape(&runs)?.part(2, first - start, 1)?.reshape(&shape)
    }

    /// `sides` has the elements to add before and after, for each axis.
    pub fn pad(self, sides: &[[usize; 2]], fill: impl Operand<'b>) -> Result<Self> {
        ensure!(sides.len() == self.rank(), "the shape {:?} cannot be padded by {sides:?}", self.shape());
        if sides.iter().all(|&sides| sides == [0; 2]) {
            return Ok(self);
        }
        let fill = fill.beside(self).reshape(&[1])?;
        self.moved(OpKind::Pad, &[self.b.sizes(sides.as_flattened()), fill], Attributes::new())
    }

    pub fn pad_axis(self, axis: usize, sides: [usize; 2], fill: impl Operand<'b>) -> Result<Self> {
        self.pad(&Vec::from_iter((0..self.rank()).map(|other| if other == axis { sides } else { [0; 2] })), fill)
    }

    /// As `pad_axis`, but a negative side cuts elements off.
    pub fn frame(self, axis: usize, sides: [i64; 2], fill: impl Operand<'b>) -> Result<Self> {
        let padded = self.pad_axis(axis, sides.map(|side| side.max(0) as usize), fill)?;
        let [before, after] = sides.map(|side| side.min(0).unsigned_abs() as usize);
        padded.part(axis, before, padded.shape()[axis].saturating_sub(before.saturating_add(after)))
    }

    /// With `step - 1` of `fill` between each two elements along one axis.
    pub fn dilate(self, axis: usize, step: usize, fill: impl Operand<'b>) -> Result<Self> {
        let mut shape = self.shape();
        ensure!((1..=i32::MAX as usize).contains(&step) && !self.is_empty(), "it cannot dilate by {step}");
        let apart =
            self.reshape(&[count(&shape[..=axis]), 1, count(&shape[axis + 1..])])?.pad_axis(1, [0, step - 1], fill)?;
        shape[axis] *= step;
        apart.reshape(&shape)?.part(axis, 0, shape[axis] - (step - 1))
    }
}
