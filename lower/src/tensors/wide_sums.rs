//! Sums of i48. The multiplies add up in 32 bits, so a sum that might pass those is taken apart into ones that cannot.

use super::Id;
use super::decompose::{Decomposed, Decomposer};
use super::products::{Factor, Matrix, Sums};
use crate::budget::SPENT;
use crate::expr::Range;
use crate::ir::{Binary, Elem};
use crate::layout::Layout;

/// About what the kernels of one more part take, from their tensors to their code.
const PART_BYTES: usize = 128 << 10;

impl Decomposer<'_> {
    /// The exact sums of factors without zero points: as i32 if they fit, and otherwise as i64.
    pub fn wide_sums(&mut self, sums: Sums) -> Decomposed {
        let (matrix, magnitude) = (sums.matrix, |id: Id| self.tensors[id].range.magnitude());
        let (input, weight) = (magnitude(sums.input), magnitude(matrix.weights.id));
        if input.saturating_mul(self.weight_totals(matrix).1) <= i32::MAX.into() {
            return Ok(self.anchored(sums));
        }
        self.budget.spend(PART_BYTES);
        if self.budget.is_spent() {
            return Err(SPENT);
        }
        let (parts, shift) = if input > 255 {
            (self.bytes(sums.input).map(|input| Sums { input, ..sums }), 8)
        } else if weight > 255 {
            let part = |id| Sums { matrix: Matrix { weights: Factor { id, zero_point: 0 }, ..matrix }, ..sums };
            (self.bytes(matrix.weights.id).map(part), 8)
        } else if sums.window.input[3] > 1 && !sums.depthwise {
            let (channels, half) = (sums.window.input[3], sums.window.input[3] / 2);
            ([(0, half), (half, channels - half)].map(|(first, count)| self.over_channels(sums, first, count)), 0)
        } else {
            return Err("its sums of i48 are over a window of more than 33,025 taps");
        };
        let operands = vec![self.wide_sums(parts[0])?, self.wide_sums(parts[1])?];
        Ok(self.map_within(Elem::I64, Range::ALL, operands, move |e, x| {
            let [high, low] = [x[0], x[1]].map(|part| e.resized(part, Elem::I64));
            let high = e.with(Binary::Shl, high, shift);
            e.binary(Binary::Add, high, low)
        }))
    }

    pub fn widened(&mut self, id: Id) -> Id {
        if self.tensors[id].elem == Elem::I64 {
            return id;
        }
        self.map_within(Elem::I64, Range::ALL, vec![id], |e, x| e.resized(x[0], Elem::I64))
    }

    /// The signed high byte and the unsigned low one.
    fn bytes(&mut self, id: Id) -> [Id; 2] {
        [
            self.precomputed(Elem::I16, Range::of(Elem::I8), vec![id], |e, x| e.with(Binary::Shr, x[0], 8)),
            self.precomputed(Elem::I16, Range::of(Elem::U8), vec![id], |e, x| e.with(Binary::And, x[0], 0xff)),
        ]
    }

    /// The part of `sums` that is over `count` input channels from `first` on.
    fn over_channels(&mut self, mut sums: Sums, first: usize, count: usize) -> Sums {
        let (all, taps) = (std::mem::replace(&mut sums.window.input[3], count), sums.window.taps());
        sums.input =
            self.view(sums.input, Layout::forward([(self.tensors[sums.input].len / all, all), (count, 1)], first));
        let Matrix { weights, extents: [batches, _, channels], strides: [batch, position, channel] } = sums.matrix;
        let axes = [(batches, batch), (channels, channel), (taps, all * position), (count, position)];
        let id = self.rearranged(weights.id, Layout::forward(axes, first * position));
        let strides = [batch / all * count, 1, taps * count];
        Sums {
            matrix: Matrix { weights: Factor { id, ..weights }, extents: [batches, taps * count, channels], strides },
            ..sums
        }
    }
}
