//! Reductions along an axis.

use tosajit_frontend::{ElementType, NanMode, Op, OpKind};

use super::Translator;
use crate::expr::{Range, Reducer};
use crate::formula::{Formula, MAX_FRACTIONS};
use crate::ir::Elem;
use crate::layout::Layout;
use crate::tensors::{Id, elem_of};

impl Translator<'_, '_> {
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
            shape => self.out.reduce(source, reducer, shape),
        }
    }

    /// Multiplies the fractions and adds the exponents, so that the order of the factors cannot make it overflow.
    fn product(&mut self, source: Id, shape: [usize; 3]) -> Id {
        let (elem, parts) = (self.out[source].elem, self.split_product(source, shape));
        self.out.map_within(elem, Range::ALL, parts.to_vec(), Formula::TimesPowerOfTwo)
    }

    /// The product as one of few fractions, and an exponent.
    fn split_product(&mut self, source: Id, shape @ [outer, count, inner]: [usize; 3]) -> [Id; 2] {
        let elem = self.out[source].elem;
        // An exponent has at most 11 bits.
        let integer = if count < 1 << 20 { elem.as_integer() } else { Elem::I64 };
        let fractions = self.out.map_within(elem, Range::ALL, vec![source], Formula::Fraction);
        let exponents = self.out.map_within(integer, Range::ALL, vec![source], Formula::Exponent(integer));
        let exponent = self.out.reduce(exponents, Reducer::Sum, shape);
        if count <= MAX_FRACTIONS {
            return [self.out.reduce(fractions, Reducer::Product, shape), exponent];
        }
        let (runs, one) = (count.div_ceil(MAX_FRACTIONS), self.out.splat(elem, 1, 1));
        let run = count.div_ceil(runs);
        let padded = self.out.surrounded(fractions, one, &[outer, runs * run, inner], &[0; 3], &shape);
        let products = self.out.reduce(padded, Reducer::Product, [outer * runs, run, inner]);
        let [product, more] = self.split_product(products, [outer, runs, inner]);
        let total = self.out.map_within(integer, Range::ALL, vec![more, exponent], Formula::Accumulate(integer));
        [product, total]
    }

    /// The first operand's shape as `[outer, axis, inner]`.
    fn around_axis(&self, op: &Op) -> [usize; 3] {
        let (shape, axis) = (self.graph.shape(op.operands[0]), op.axis());
        [shape[..axis].iter().product(), shape[axis], shape[axis + 1..].iter().product()]
    }

    pub fn arg_extreme(&mut self, op: &Op) -> Id {
        let (input, shape @ [outer, count, inner]) = (self.number(op.operands[0]), self.around_axis(op));
        let (output, last) = (self.graph.element(op.result()), count as i32 - 1);
        let (elem, rank_bits) = (self.out[input].elem, count.next_power_of_two().trailing_zeros() as i32);
        let greatest = Reducer::Max(op.nan_mode());
        let extreme = if op.kind == OpKind::Argmin { Reducer::Min(op.nan_mode()) } else { greatest };
        // A narrow element and its rank make one key, so that one pass finds both.
        let is_packed = elem.bytes() < 4 && 8 * elem.bytes() as i32 + rank_bits <= 32;
        // The first of equal elements must win, so a maximum counts the ranks from the end.
        let winner = if is_packed { extreme } else { greatest };
        let from_end = winner == greatest;
        let ranks = self.out.ints((0..count as i64).map(|at| if from_end { i64::from(last) - at } else { at }));
        let ranks = self.out.spread(ranks, outer, inner);

        let (keys, mask) = if is_packed {
            let keys = self.out.map(ElementType::I32, vec![input, ranks], Formula::RankedValue(rank_bits));
            (keys, (1 << rank_bits) - 1)
        } else {
            let extreme = self.out.reduce(input, extreme, shape);
            let extreme = self.out.view(extreme, Layout::broadcast(&[outer, 1, inner], &shape));
            let keys = self.out.map(ElementType::I32, vec![input, extreme, ranks], Formula::RankOfExtreme);
            (keys, -1)
        };
        let best = self.out.reduce(keys, winner, shape);
        self.out.map(
            output,
            vec![best],
            Formula::Position { mask, last: from_end.then_some(last), elem: elem_of(output) },
        )
    }
}
