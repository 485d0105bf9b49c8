//! Operators that move elements to places that indices decide. An index out of range is an error of the run.

use tosajit_frontend::ElementType::{Bool, I32, I64};
use tosajit_frontend::{Attributes, OpKind};

use super::{Operand, Val, count};
use crate::error::Result;

/// How several elements become one.
#[derive(Clone, Copy, PartialEq)]
pub enum Combiner {
    Sum,
    Product,
    Max,
    Min,
}

impl Combiner {
    pub fn apply<'b>(self, a: Val<'b>, b: Val<'b>) -> Result<Val<'b>> {
        match self {
            Self::Sum => a.add(b),
            Self::Product => a.mul(b),
            Self::Max => a.max(b),
            Self::Min => a.min(b),
        }
    }

    /// What changes no element of `x`.
    pub fn neutral(self, x: Val) -> Val {
        match self {
            Self::Sum => 0.beside(x),
            Self::Product => 1.beside(x),
            Self::Max if x.is_float() => f64::NEG_INFINITY.beside(x),
            Self::Min if x.is_float() => f64::INFINITY.beside(x),
            Self::Max => x.element().int_range().0.beside(x),
            Self::Min => x.element().int_range().1.beside(x),
        }
    }
}

impl<'b> Val<'b> {
    /// Integers as i32. Those that are out of every range stay so.
    pub fn as_indices(self) -> Result<Self> {
        ensure!(!self.is_float() && self.element() != Bool, "indices must be integers, not {}", self.element());
        if self.element() == I64 && !self.is_empty() { self.saturate(I32) } else { self.cast(I32) }
    }

    /// The slices at `indices` along `axis`. The first `shared` axes of both tensors are a batch.
    pub fn take(self, axis: usize, indices: Self, shared: usize) -> Result<Self> {
        let (shape, picked) = (self.shape(), indices.shape());
        let is_batch = shared <= axis && axis < shape.len() && picked.get(..shared) == Some(&shape[..shared]);
        ensure!(is_batch, "indices of the shape {picked:?} do not suit axis {axis} of {shape:?}");
        let result = [&shape[..axis], &picked[shared..], &shape[axis + 1..]].concat();
        if count(&result) == 0 {
            return self.b.splat(self.element(), &result, 0);
        }
        let [batch, outer, each] = [&shape[..shared], &shape[shared..axis], &picked[shared..]].map(count);
        let values = self.reshape(&[batch * outer, shape[axis], count(&shape[axis + 1..])])?;
        let indices = indices.as_indices()?.reshape(&[batch, 1, each])?.tile(&[1, outer, 1])?;
        let operands = [values, indices.reshape(&[batch * outer, each])?];
        self.b.op(OpKind::Gather, &operands, Attributes::new(), self.element())?.reshape(&result)
    }

    /// Replaces the slices along `axis` at `indices`, which must all differ.
    pub fn put(self, axis: usize, indices: Self, slices: Self) -> Result<Self> {
        let (axis, shape, each) = (self.axis(axis as i64)?, self.shape(), indices.len());
        let (outer, width) = (count(&shape[..axis]), count(&shape[axis + 1..]));
        let indices = indices.reshape(&[1, each])?.tile(&[outer, 1])?;
        let operands = [self.reshape(&[outer, shape[axis], width])?, indices, slices.reshape(&[outer, each, width])?];
        self.b.op(OpKind::Scatter, &operands, Attributes::new(), self.element())?.reshape(&shape)
    }

    /// Combines each row of `updates` into the row of this matrix that `indices` names, if it has that. Without a
    /// `combiner`, the last replaces it.
    ///
    /// TOSA's scatter takes no index twice. So each index is compared with every row, or with every index if that is less.
    pub fn merge_rows(self, indices: Self, updates: Self, combiner: Option<Combiner>) -> Result<Self> {
        let ([rows, width], indices) = (self.dims()?, indices.as_indices()?.flatten()?);
        let (updates, positions) = (updates.reshape(&[indices.len(), width])?, self.b.iota(indices.len())?);
        if updates.is_empty() {
            return Ok(self);
        }
        let merged = |old: Self, hits: Self| match combiner {
            Some(combiner) => {
                let aimed = hits.expand(2)?.select(updates, combiner.neutral(updates))?;
                combiner.apply(old, aimed.reduce(combiner, 1)?.reshape(&old.shape())?)
            }
            None => {
                let last = hits.select(positions, -1)?.reduce_last(Combiner::Max)?;
                old.unless(last.ge(0)?, updates.take(0, last.max(0)?.flatten()?, 0)?)
            }
        };
        if rows <= indices.len() {
            return merged(self, self.b.iota(rows)?.expand(1)?.eq(indices)?);
        }
        let (hits, inside) = (indices.expand(1)?.eq(indices)?, indices.clamp(0, rows as i64 - 1)?);
        let counts = hits.argmax(1)?.eq(positions)?.and(inside.eq(indices)?)?;
        // The others go to spare rows.
        let targets = counts.select(indices, positions.add(rows as i64)?)?;
        let roomy = self.pad_axis(0, [0, indices.len()], 0)?;
        roomy.put(0, targets, merged(self.take(0, inside, 0)?, hits)?)?.part(0, 0, rows)
    }
}
