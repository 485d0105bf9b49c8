//! Reductions along an axis, and over windows.

use tosajit_frontend::{AttrName, ElementType, NanMode, Op, OpKind};

use super::decompose::{Decomposer, sizes};
use super::{Anchor, AnchorKind, Def, Id};
use crate::Error;
use crate::expr::{Range, Reducer};
use crate::formula::{Scale, range_of};
use crate::ir::{Binary, Compare, Elem};
use crate::layout::Layout;

impl<'a> Decomposer<'a> {
    pub fn reduction(&mut self, op: &Op) -> Id {
        let reducer = match op.kind {
            OpKind::ReduceAll => Reducer::Min(NanMode::Propagate),
            OpKind::ReduceAny => Reducer::Max(NanMode::Propagate),
            OpKind::ReduceMin => Reducer::Min(op.nan_mode()),
            OpKind::ReduceMax => Reducer::Max(op.nan_mode()),
            OpKind::ReduceProduct => Reducer::Product,
            _ => Reducer::Sum,
        };
        let source = self.id(op.operands[0]);
        self.reduce(source, reducer, self.around_axis(op))
    }

    /// The first operand's shape as `[outer, axis, inner]`.
    fn around_axis(&self, op: &Op) -> [usize; 3] {
        let (shape, axis) = (self.graph.shape(op.operands[0]), op.axis());
        [shape[..axis].iter().product(), shape[axis], shape[axis + 1..].iter().product()]
    }

    pub fn reduce(&mut self, source: Id, reducer: Reducer, [outer, count, inner]: [usize; 3]) -> Id {
        if count == 1 {
            source
        } else {
            self.add_moved(source, outer * inner, Def::Reduce { source, reducer, count, inner })
        }
    }

    pub fn argmax(&mut self, op: &'a Op) -> Id {
        let (input, shape @ [outer, count, inner]) = (self.id(op.operands[0]), self.around_axis(op));
        let (output, last) = (self.graph.element(op.result()), count as i32 - 1);
        // Counted from the end, the first of equal elements has the greatest rank.
        let ranks = self.ints((0..count as i64).rev());
        let ranks = self.spread(ranks, outer, inner);
        let (greatest, rank_bits) = (Reducer::Max(op.nan_mode()), count.next_power_of_two().trailing_zeros() as i32);

        let elem = self.tensors[input].elem;
        let (keys, mask) = if elem.bytes() < 4 && 8 * elem.bytes() as i32 + rank_bits <= 32 {
            let keys = self.map(ElementType::I32, vec![input, ranks], move |e, x| {
                let value = e.with(Binary::Shl, x[0], rank_bits);
                e.binary(Binary::Or, value, x[1])
            });
            (keys, (1 << rank_bits) - 1)
        } else {
            let maximum = self.reduce(input, greatest, shape);
            let maximum = self.view(maximum, Layout::broadcast(&[outer, 1, inner], &shape));
            let keys = self.map(ElementType::I32, vec![input, maximum, ranks], move |e, x| {
                // The maximum is a NaN if the NaNs win, or if there is nothing else. Then the first of them is taken.
                let none = e.int(0);
                let nan_rank = e.select(Compare::Equal, [x[1], x[1]], [none, x[2]]);
                let unequal =
                    if elem == Elem::F32 { e.select(Compare::Equal, [x[0], x[0]], [none, nan_rank]) } else { none };
                e.select(Compare::Equal, [x[0], x[1]], [x[2], unequal])
            });
            (keys, -1)
        };
        let best = self.reduce(keys, greatest, shape);
        self.map(output, vec![best], move |e, x| {
            let (last, rank) = (e.int(last), e.with(Binary::And, x[0], mask));
            e.binary(Binary::Sub, last, rank)
        })
    }

    pub fn max_pool2d(&mut self, op: &Op) -> Result<Id, Error> {
        let (input, reducer) = (self.id(op.operands[0]), Reducer::Max(op.nan_mode()));
        let window = self.window(op, sizes(op.ints(AttrName::Kernel)), reducer.identity(self.tensors[input].elem))?;
        Ok(self.add_like(op.result(), Def::Anchor(Box::new(Anchor { input, window, kind: AnchorKind::Pool(reducer) }))))
    }

    pub fn avg_pool2d(&mut self, op: &'a Op) -> Result<Id, Error> {
        let (input, element) = (self.id(op.operands[0]), self.graph.element(op.result()));
        let (input_zp, output_zp) = (self.zero_point(op, 1)?, self.zero_point(op, 2)?);
        let window = self.window(op, sizes(op.ints(AttrName::Kernel)), input_zp)?;
        let [n, oh, ow, c] = window.output;
        let def = Def::Anchor(Box::new(Anchor { input, window, kind: AnchorKind::Pool(Reducer::Sum) }));
        let sums = self.add(n * oh * ow * c, self.tensors[input].elem.computed(), Range::ALL, def);

        let inside = |axis: usize, index: usize| {
            let (start, before) = (index * window.stride[axis], window.pad[2 * axis]);
            ((start + window.kernel[axis]).min(before + window.input[1 + axis]) - start.max(before)) as i64
        };
        let positions = if window.pad == [0; 4] { 1 } else { oh * ow };
        let counts = (0..positions).map(|position| inside(0, position / ow) * inside(1, position % ow));
        let per_position = |this: &mut Self, id| this.spread(id, n * oh * ow / positions, c);
        if element.is_float() {
            let counts = self.floats(counts.map(|count| count as f64));
            let counts = per_position(self, counts);
            return Ok(self.map(element, vec![sums, counts], |e, x| e.binary(Binary::Div, x[0], x[1])));
        }
        // The specification's `reciprocal_scale`.
        let bits = |count: i64| i64::from((count as u64).next_power_of_two().trailing_zeros());
        let multipliers = self.ints(counts.clone().map(|count| (((1 << 30) + 1) << bits(count)) / count));
        let shifts = self.ints(counts.map(|count| 30 + bits(count)));
        let operands = vec![sums, per_position(self, multipliers), per_position(self, shifts)];

        Ok(self.map(element, operands, move |e, x| {
            let centred = e.with(Binary::Sub, x[0], input_zp.wrapping_mul(window.taps() as i32));
            let scale = Scale { multiplier: x[1], shift: x[2], double_round: false, ignores_negatives: false };
            let mean = scale.apply_32(e, centred);
            let offset = e.with(Binary::Add, mean, output_zp);
            e.clamp(offset, range_of(element))
        }))
    }
}
