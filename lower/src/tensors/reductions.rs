//! Reductions along an axis, and over windows.

use tosajit_frontend::{AttrName, ElementType, NanMode, Op, OpKind};

use super::convolutions::sizes;
use super::decompose::{Decomposed, Decomposer};
use super::operands::elem_of;
use super::window::Slide;
use super::{Anchor, AnchorKind, Def, Id, Window};
use crate::budget::SPENT;
use crate::expr::{Range, Reducer};
use crate::formula::binades::{self, MAX_FRACTIONS};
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
        let source = self.number(op.operands[0]);
        match self.around_axis(op) {
            shape if reducer == Reducer::Product && shape[1] > 1 => self.product(source, shape),
            shape => self.reduce(source, reducer, shape),
        }
    }

    /// Multiplies the fractions and adds the exponents, so that the order of the factors cannot make it overflow.
    fn product(&mut self, source: Id, shape: [usize; 3]) -> Id {
        let (elem, parts) = (self.tensors[source].elem, self.split_product(source, shape));
        self.map_within(elem, Range::ALL, parts.to_vec(), |e, x| binades::join(e, x[0], x[1]))
    }

    /// The product as one of few fractions, and an exponent.
    fn split_product(&mut self, source: Id, shape @ [outer, count, inner]: [usize; 3]) -> [Id; 2] {
        let elem = self.tensors[source].elem;
        // An exponent has at most 11 bits.
        let integer = if count < 1 << 20 { elem.as_integer() } else { Elem::I64 };
        let fractions = self.map_within(elem, Range::ALL, vec![source], |e, x| binades::split(e, x[0])[0]);
        let exponents = self.map_within(integer, Range::ALL, vec![source], move |e, x| {
            let exponent = binades::split(e, x[0])[1];
            e.resized(exponent, integer)
        });
        let exponent = self.reduce(exponents, Reducer::Sum, shape);
        if count <= MAX_FRACTIONS {
            return [self.reduce(fractions, Reducer::Product, shape), exponent];
        }
        let (runs, one) = (count.div_ceil(MAX_FRACTIONS), self.splat(elem, 1, 1));
        let run = count.div_ceil(runs);
        let padded = self.surrounded(fractions, one, &[outer, runs * run, inner], &[0; 3], &shape);
        let products = self.reduce(padded, Reducer::Product, [outer * runs, run, inner]);
        let [product, more] = self.split_product(products, [outer, runs, inner]);
        let total = self.map_within(integer, Range::ALL, vec![exponent, more], move |e, x| {
            let more = e.resized(x[1], integer);
            e.binary(Binary::Add, x[0], more)
        });
        [product, total]
    }

    /// The first operand's shape as `[outer, axis, inner]`.
    fn around_axis(&self, op: &Op) -> [usize; 3] {
        let (shape, axis) = (self.graph.shape(op.operands[0]), op.axis());
        [shape[..axis].iter().product(), shape[axis], shape[axis + 1..].iter().product()]
    }

    pub fn reduce(&mut self, source: Id, reducer: Reducer, [outer, count, inner]: [usize; 3]) -> Id {
        let def = Def::Reduce { source, reducer, count, inner };
        match reducer {
            _ if count == 1 => source,
            Reducer::Sum | Reducer::Product => self.add(outer * inner, self.tensors[source].elem, Range::ALL, def),
            Reducer::Min(_) | Reducer::Max(_) => self.add_moved(source, outer * inner, def),
        }
    }

    pub fn arg_extreme(&mut self, op: &'a Op) -> Id {
        let (input, shape @ [outer, count, inner]) = (self.number(op.operands[0]), self.around_axis(op));
        let (output, last) = (self.graph.element(op.result()), count as i32 - 1);
        let (elem, rank_bits) = (self.tensors[input].elem, count.next_power_of_two().trailing_zeros() as i32);
        let greatest = Reducer::Max(op.nan_mode());
        let extreme = if op.kind == OpKind::Argmin { Reducer::Min(op.nan_mode()) } else { greatest };
        // A narrow element and its rank make one key, so that one pass finds both.
        let is_packed = elem.bytes() < 4 && 8 * elem.bytes() as i32 + rank_bits <= 32;
        // The first of equal elements must win, so a maximum counts the ranks from the end.
        let winner = if is_packed { extreme } else { greatest };
        let from_end = winner == greatest;
        let ranks = self.ints((0..count as i64).map(|at| if from_end { i64::from(last) - at } else { at }));
        let ranks = self.spread(ranks, outer, inner);

        let (keys, mask) = if is_packed {
            let keys = self.map(ElementType::I32, vec![input, ranks], move |e, x| {
                let value = e.with(Binary::Shl, x[0], rank_bits);
                e.binary(Binary::Or, value, x[1])
            });
            (keys, (1 << rank_bits) - 1)
        } else {
            let extreme = self.reduce(input, extreme, shape);
            let extreme = self.view(extreme, Layout::broadcast(&[outer, 1, inner], &shape));
            let keys = self.map(ElementType::I32, vec![input, extreme, ranks], move |e, x| {
                // The extreme is a NaN if the NaNs win, or if there is nothing else. Then the first of them is taken.
                let none = e.int(0);
                let nan_rank = e.select(Compare::Equal, [x[1], x[1]], [none, x[2]]);
                let unequal =
                    if elem.is_float() { e.select(Compare::Equal, [x[0], x[0]], [none, nan_rank]) } else { none };
                e.select(Compare::Equal, [x[0], x[1]], [x[2], unequal])
            });
            (keys, -1)
        };
        let best = self.reduce(keys, winner, shape);
        self.map(output, vec![best], move |e, x| {
            let (last, rank) = (e.int(last), e.with(Binary::And, x[0], mask));
            let position = if from_end { e.binary(Binary::Sub, last, rank) } else { rank };
            e.resized(position, elem_of(output))
        })
    }

    /// The adaptive pools have as their last operands what the others have as attributes.
    fn pool_window(&self, op: &Op, fill: i64) -> Decomposed<Window> {
        let [kernel, stride, pad] =
            [(AttrName::Kernel, 3), (AttrName::Stride, 2), (AttrName::Pad, 1)].map(|(name, from_end)| {
                match op.attributes.get(name) {
                    Some(_) => sizes(op.ints(name)),
                    None => sizes(&self.shape_operand(op.operands[op.operands.len() - from_end])),
                }
            });
        let (input, output) = (self.shape4(op.operands[0]), self.shape4(op.result()));
        let slides = [0, 1].map(|axis| Slide {
            input: input[1 + axis],
            stride: stride[axis],
            pad: [pad[2 * axis], pad[2 * axis + 1]],
            ..Slide::plain(output[1 + axis], kernel[axis])
        });
        Window::new(input[0], slides, [input[3]; 2], fill)
    }

    pub fn max_pool2d(&mut self, op: &Op) -> Decomposed {
        let (input, reducer) = (self.number(op.operands[0]), Reducer::Max(op.nan_mode()));
        let window = self.pool_window(op, reducer.identity(self.tensors[input].elem))?;
        let def = Def::Anchor(Box::new(Anchor { input, window, kind: AnchorKind::Pool(reducer) }));
        Ok(self.add_moved(input, window.output.iter().product(), def))
    }

    pub fn avg_pool2d(&mut self, op: &'a Op) -> Decomposed {
        let (input, element) = (self.factor(op.operands[0], op.operands[1]), self.number_type(op.result()));
        let window = self.pool_window(op, input.zero_point.into())?;
        let [n, oh, ow, c] = window.output;
        let def = Def::Anchor(Box::new(Anchor { input: input.id, window, kind: AnchorKind::Pool(Reducer::Sum) }));
        let sums = self.add(n * oh * ow * c, self.tensors[input.id].elem.computed(), Range::ALL, def);

        let inside = |axis: usize, index: usize| {
            let (start, before) = (index * window.stride[axis], window.pad[2 * axis]);
            ((start + window.kernel[axis]).min(before + window.input[1 + axis]) - start.max(before)) as i64
        };
        let positions = if window.pad == [0; 4] { 1 } else { oh * ow };
        self.budget.spend_on_entries(2 * positions);
        if self.budget.is_spent() {
            return Err(SPENT);
        }
        let counts = (0..positions).map(|position| inside(0, position / ow) * inside(1, position % ow));
        let per_position = |this: &mut Self, id| this.spread(id, n * oh * ow / positions, c);
        if element.is_float() {
            let counts = self.floats(elem_of(element), counts.map(|count| count as f64));
            let counts = per_position(self, counts);
            return Ok(self.map(element, vec![sums, counts], |e, x| e.binary(Binary::Div, x[0], x[1])));
        }
        // The specification's `reciprocal_scale`.
        let bits = |count: i64| i64::from((count as u64).next_power_of_two().trailing_zeros());
        let multipliers = self.ints(counts.clone().map(|count| (((1 << 30) + 1) << bits(count)) / count));
        let shifts = self.ints(counts.map(|count| 30 + bits(count)));
        let output_zp = self.parameter(op.operands[2], n * oh * ow * c);
        let operands = vec![sums, per_position(self, multipliers), per_position(self, shifts), output_zp];

        Ok(self.map(element, operands, move |e, x| {
            let centred = e.with(Binary::Sub, x[0], input.zero_point.wrapping_mul(window.taps() as i32));
            let scale = Scale { multiplier: x[1], shift: x[2], double_round: false, ignores_negatives: false };
            let mean = scale.apply_32(e, centred);
            let offset = e.binary(Binary::Add, mean, x[3]);
            e.clamp(offset, range_of(element))
        }))
    }
}
