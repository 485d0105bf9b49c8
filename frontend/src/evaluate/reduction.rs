//! The reductions, ARGMAX and ARGMIN.

use super::arithmetic::{add, lowest, max, min};
use super::{Call, Rule};
use crate::graph::{Tensor, element_count};
use crate::operators::OpKind::*;

impl Call<'_> {
    /// For each element of the result, the indices of the input elements along the axis.
    fn lines(&self) -> impl Iterator<Item = impl Iterator<Item = usize>> {
        let (shape, axis) = (self.operands[0].shape(), self.op.axis());
        let (length, inner) = (shape[axis], element_count(&shape[axis + 1..]));
        (0..element_count(self.shape))
            .map(move |line| (0..length).map(move |step| (line / inner * length + step) * inner + line % inner))
    }

    pub(super) fn reduce(&self) -> Rule<Tensor> {
        let (input, kind) = (&self.operands[0], self.op.kind);
        if self.element.is_float() {
            return Ok(self.floats(self.lines().map(|line| {
                let values = line.map(|index| input.float(index));
                match kind {
                    ReduceMax => values.fold(lowest(self.op.nan_mode()), |a, b| max(a, b, self.op.nan_mode())),
                    ReduceMin => values.fold(-lowest(self.op.nan_mode()), |a, b| min(a, b, self.op.nan_mode())),
                    ReduceProduct => values.product(),
                    _ => values.fold(0.0, |sum, value| sum + value),
                }
            })));
        }
        self.try_ints(self.lines().map(|line| {
            let mut values = line.map(|index| input.int(index));
            match kind {
                ReduceMax | ReduceAny => Ok(values.fold(i64::MIN, i64::max)),
                ReduceMin | ReduceAll => Ok(values.fold(i64::MAX, i64::min)),
                _ => values.try_fold(0, |sum, value| add(self.element, sum, value)),
            }
        }))
    }

    /// ARGMIN is ARGMAX of the values in reverse order.
    pub(super) fn arg_extreme(&self) -> Tensor {
        let (input, nan_mode, reversed) = (&self.operands[0], self.op.nan_mode(), self.op.kind == Argmin);
        self.bits(self.lines().map(|line| {
            if input.element().is_float() {
                let values = line.map(|index| if reversed { -input.float(index) } else { input.float(index) });
                last_rise(values, lowest(nan_mode), |value, best| {
                    let result = max(value, best, nan_mode);
                    result != best && !(result.is_nan() && best.is_nan())
                })
            } else {
                let values = line.map(|index| if reversed { !input.int(index) } else { input.int(index) });
                last_rise(values, i64::MIN, |value, best| value > best)
            }
        }))
    }
}

/// The position of the last value that `beats` the best before it, or 0.
fn last_rise<T: Copy>(values: impl Iterator<Item = T>, start: T, beats: impl Fn(T, T) -> bool) -> i64 {
    (0..).zip(values).fold((0, start), |best, next| if beats(next.1, best.1) { next } else { best }).0
}
