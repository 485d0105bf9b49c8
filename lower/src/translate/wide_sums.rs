//! Sums of i48. The multiplies add up in 32 bits, so a sum that might pass those is taken apart into ones that cannot.

use super::products::{Factor, Sums};
use super::{Translated, Translator};
use crate::budget::SPENT;
use crate::expr::Range;
use crate::formula::Formula;
use crate::ir::{Binary, Elem};
use crate::layout::Layout;
use crate::pack::Strides;
use crate::tensors::{Id, Matrix};

/// About what the kernels of one more part take, from their tensors to their code.
const PART_BYTES: usize = 128 << 10;

impl Translator<'_, '_> {
    /// The exact sums of factors without zero points: as i32 if they fit, and otherwise as i64.
    pub fn wide_sums(&mut self, sums: Sums) -> Translated {
        let Factor { id: weights, zero_point } = sums.weights;
        let [input, weight] = [sums.input, weights].map(|id| self.out[id].range.magnitude());
        let mut bound = (input * (weight + i64::from(zero_point.abs()))).saturating_mul(sums.matrix.positions as i64);
        // The closer bound takes a pass over the weights. For i48 it may also let the bias be added in 32 bits.
        if bound > i64::from(i32::MAX >> 1) {
            bound = input.saturating_mul(self.out.weight_totals(weights, zero_point, sums.matrix).1);
        }
        if bound <= i32::MAX.into() {
            return Ok(self.anchored(sums, Range::new(-bound, bound)));
        }
        self.out.budget.spend(PART_BYTES);
        if self.out.budget.is_spent() {
            return Err(SPENT);
        }
        let (parts, shift) = if input > 255 {
            (self.bytes(sums.input).map(|input| Sums { input, ..sums }), 8)
        } else if weight > 255 {
            (self.bytes(weights).map(|id| Sums { weights: Factor { id, zero_point: 0 }, ..sums }), 8)
        } else if sums.window.input[3] > 1 && !sums.depthwise {
            let (channels, half) = (sums.window.input[3], sums.window.input[3] / 2);
            ([(0, half), (half, channels - half)].map(|(first, count)| self.over_channels(sums, first, count)), 0)
        } else {
            return Err("its sums of i48 are over a window of more than 33,025 taps");
        };
        let operands = vec![self.wide_sums(parts[0])?, self.wide_sums(parts[1])?];
        Ok(self.out.map_within(Elem::I64, Range::ALL, operands, Formula::JoinParts(shift)))
    }

    pub fn widened(&mut self, id: Id) -> Id {
        if self.out[id].elem == Elem::I64 {
            return id;
        }
        self.out.map_within(Elem::I64, Range::ALL, vec![id], Formula::Resize(Elem::I64))
    }

    /// The signed high byte and the unsigned low one.
    fn bytes(&mut self, id: Id) -> [Id; 2] {
        [
            self.out.precomputed(Elem::I16, Range::of(Elem::I8), id, Binary::Shr, 8),
            self.out.precomputed(Elem::I16, Range::of(Elem::U8), id, Binary::And, 0xff),
        ]
    }

    /// The part of `sums` that is over `count` input channels from `first` on.
    fn over_channels(&mut self, mut sums: Sums, first: usize, count: usize) -> Sums {
        let (all, taps) = (std::mem::replace(&mut sums.window.input[3], count), sums.window.taps());
        sums.input =
            self.out.view(sums.input, Layout::forward([(self.out[sums.input].len / all, all), (count, 1)], first));
        let Matrix { batches, channels, strides: Strides { batch, position, channel }, .. } = sums.matrix;
        let axes = [(batches, batch), (channels, channel), (taps, all * position), (count, position)];
        sums.weights.id = self.rearranged(sums.weights.id, Layout::forward(axes, first * position));
        let strides = Strides { batch: batch / all * count, position: 1, channel: taps * count };
        Sums { matrix: Matrix { batches, positions: taps * count, channels, strides, offset: 0 }, ..sums }
    }
}
