//! Builds a second graph, which takes the same inputs and tests the rules on values that the reference model tests.
//!
//! Each rule becomes TOSA operators that break none themselves, ahead of the operator that it guards. Their verdict
//! goes to a `custom`, which works in any region and can end the run, so a loop that went wrong need not end by itself.
//! Indices have no guard, since every run checks their range. Like the reference model, it lets a convolution wrap.

use super::builder::Guard;
use super::operands::is_gentle_table;
use crate::error::Error;
use crate::graph::ElementType::{self, Bool, F64, I4, I8, I16, I32, I64};
use crate::graph::{AttrName, Attributes, Candidate, Graph, Op, Rebuild, Tensor, Type, ValueId, element_count};
use crate::normalize::normalize;
use crate::operators::OpKind::*;
use crate::verify::{Broken, Fault, infer_static_shapes};

/// A graph without outputs, and the faults that it can report.
pub struct Guards {
    pub graph: Graph,
    pub faults: Vec<Fault>,
}

impl Guards {
    /// The domain and the name of the custom operator. Its operand is one i1, which is false if a rule is broken, and
    /// its attributes are the position of that rule's fault, as a little-endian `usize`.
    pub const OPERATOR: (&str, &str) = ("tosajit", "require");
}

/// The guards of a graph, for inputs of these shapes. None if no input can break a rule that has one.
pub fn guards(graph: &Graph, input_shapes: &[&[usize]]) -> Result<Option<Guards>, Error> {
    let mut faults = Vec::new();
    let mut graph = guard_region(normalize(infer_static_shapes(graph, input_shapes)?), &mut faults);
    graph.retain_outputs(|_| false);
    Ok((!faults.is_empty()).then_some(Guards { graph, faults }))
}

fn guard_region(region: Graph, faults: &mut Vec<Fault>) -> Graph {
    Rebuild::new(region).run(|graph, mut candidate| {
        let Candidate { op, types, constant } = &mut candidate;
        op.regions = std::mem::take(&mut op.regions).into_iter().map(|region| guard_region(region, faults)).collect();
        if let (Some(result), None) = (types.first(), constant) {
            let mut guard = Guard { graph, op, faults };
            guard.parameters(result);
            guard.values(result);
        }
        candidate.add_to(graph)
    })
}

impl Guard<'_> {
    /// Zero points, row counts, multipliers and shifts. The verifier has checked those that are constants.
    fn parameters(&mut self, result: &Type) {
        let op = self.op;
        for (position, &operand) in op.operands.iter().enumerate() {
            let parameter = op.kind.signature().operand(position);
            if !parameter.constant || self.graph.constant(operand).is_some() {
                continue;
            }
            match (op.kind, parameter.name) {
                (Mul, _) => self.require_range(operand, "shift", 0, if self.element(0) == I32 { 63 } else { 0 }),
                (Rescale, "multiplier") => self.require_range(operand, "multiplier", 0, self.element(1).int_range().1),
                (Rescale, "shift") => self.require_range(operand, "shift", 2, 62),
                (_, "row_count") => {
                    let count = (result.shape()[1] / self.graph.shape(op.operands[position - 1])[1]) as i64;
                    let holds = self.with(Equal, operand, count);
                    self.require(holds, format!("row_count must be {count}, to make the result's rows").into());
                }
                (_, name) if name.ends_with("_zp") && self.element(position) != I8 => {
                    let flag = if position == 3 { AttrName::InputUnsigned } else { AttrName::OutputUnsigned };
                    let unsigned = op.kind == Rescale && op.flag(flag);
                    let rest = if unsigned { self.with(BitwiseAnd, operand, 0x7fff) } else { operand };
                    let rest = if self.element(position) == I4 { self.widen_i4(rest) } else { self.cast(rest, F64) };
                    let holds = self.with(Equal, rest, 0);
                    let allowed = if unsigned { "0 or 32768" } else { "0" };
                    self.require(holds, format!("{name} must be {allowed} for {}", self.element(position)).into());
                }
                _ => {}
            }
        }
    }

    fn values(&mut self, result: &Type) {
        let (op, element) = (self.op, result.element());
        let x = &op.operands;
        match op.kind {
            Pow => self.power(x[0], x[1]),
            Scatter => self.scatter(result.shape()[1]),
            _ if element.is_float() => {}
            Add | Sub => self.sum(x[0], x[1], element),
            Abs | Negate if element.bits() >= 32 => {
                let holds = self.with(Greater, x[0], element.int_range().0);
                self.require_fit(holds, element);
            }
            Intdiv => self.quotient(x[0], x[1], element),
            ArithmeticRightShift | LogicalLeftShift | LogicalRightShift => {
                self.require_range(x[1], &format!("a shift of {element}"), 0, i64::from(element.bits()) - 1)
            }
            Mul if self.element(0) == I32 && self.graph.constant(x[2]).is_none_or(|shift| shift.int(0) != 0) => {
                self.product(x[0], x[1], x[2])
            }
            Table if !is_gentle_table(self.graph, op) => self.table(x[0], x[1]),
            ReduceSum => self.partial_sums(x[0], element),
            Rescale => self.rescale(),
            _ => {}
        }
    }

    /// The first operand must leave room for the second, towards either end of the type.
    fn sum(&mut self, a: ValueId, b: ValueId, element: ElementType) {
        let [below, above] = [Minimum, Maximum].map(|kind| self.with(kind, b, 0));
        let (undo, down, up) = if self.op.kind == Add { (Sub, below, above) } else { (Add, above, below) };
        let (min, max) = element.int_range();
        let [least, greatest] = [(min, down), (max, up)].map(|(end, step)| {
            let end = self.scalar_like(b, end);
            self.binary(undo, end, step)
        });
        let holds = [(a, least), (greatest, a)].map(|(larger, smaller)| self.binary(GreaterEqual, larger, smaller));
        let holds = self.binary(LogicalAnd, holds[0], holds[1]);
        self.require_fit(holds, element);
    }

    fn quotient(&mut self, a: ValueId, b: ValueId, element: ElementType) {
        let [not_zero, not_minus_one] = [0, -1].map(|bad| {
            let is_bad = self.with(Equal, b, bad);
            self.unary(LogicalNot, is_bad)
        });
        self.require(not_zero, Broken::unpredictable("a divisor is 0".into()));
        let has_negation = self.with(Greater, a, element.int_range().0);
        let holds = self.binary(LogicalOr, has_negation, not_minus_one);
        self.require_fit(holds, element);
    }

    /// Without a shift, a product keeps its low bits.
    fn product(&mut self, a: ValueId, b: ValueId, shift: ValueId) {
        let [a, b] = [a, b].map(|factor| self.cast(factor, I64));
        let shift = self.per_channel(shift, a);
        let scaled = self.scale(a, b, shift);
        let (fits, unshifted) = (self.fits(scaled, I32), self.with(Equal, shift, 0));
        let holds = self.binary(LogicalOr, fits, unshifted);
        self.require_fit(holds, I32);
    }

    fn power(&mut self, base: ValueId, exponent: ValueId) {
        let [base, exponent] = [base, exponent].map(|value| self.cast(value, F64));
        for value in [base, exponent] {
            let infinity = Tensor::from_floats(F64, &[], [f64::INFINITY]);
            let (infinity, size) = (self.constant_like(value, &infinity), self.unary(Abs, value));
            let finite = self.binary(Greater, infinity, size);
            self.require(finite, Broken::unpredictable("an operand is not finite".into()));
        }
        let holds = self.with(GreaterEqual, base, 0);
        self.require(holds, Broken::unpredictable("a base is negative".into()));
        let [base, exponent] = [base, exponent].map(|value| self.with(Greater, value, 0));
        let holds = self.binary(LogicalOr, base, exponent);
        self.require(holds, Broken::unpredictable("a base is 0, and its exponent is not positive".into()));
    }

    fn table(&mut self, input: ValueId, table: ValueId) {
        const SEGMENTS: usize = 512;
        let (table, count) = (self.cast(table, I32), element_count(self.graph.shape(input)));
        let table = self.reshape(table, &[1, SEGMENTS + 1, 1]);
        let [starts, ends] = [0, 1].map(|first| self.rows(table, first, SEGMENTS));
        let slopes = self.binary(Sub, ends, starts);
        let input = self.cast(input, I32);
        let offsets = self.with(Add, input, 1 << 15);
        let segments = self.with(LogicalRightShift, offsets, 7);
        let segments = self.reshape(segments, &[1, count]);
        let used = self.push(Gather, &[slopes, segments], Attributes::new(), Type::new(I32, &[1, count, 1]));
        let (min, max) = I16.int_range();
        self.require_range(used, "the slope of a segment in use", min, max);
    }

    /// Every partial sum must fit. Those of an i64 are taken in two halves, of which the upper must then fit i32.
    fn partial_sums(&mut self, input: ValueId, element: ElementType) {
        let (shape, axis) = (self.graph.shape(input), self.op.axis());
        let lines = [element_count(&shape[..axis]), shape[axis], element_count(&shape[axis + 1..])];
        let wide = self.cast(input, I64);
        let wide = self.reshape(wide, &lines);
        let top = if element == I64 {
            let halves = [self.with(ArithmeticRightShift, wide, 32), self.with(BitwiseAnd, wide, u32::MAX.into())];
            let [upper, lower] = halves.map(|half| self.scan(half));
            let carries = self.with(ArithmeticRightShift, lower, 32);
            self.binary(Add, upper, carries)
        } else {
            self.scan(wide)
        };
        let holds = self.fits(top, I32);
        self.require(holds, Broken::unpredictable(format!("a partial sum overflows {element}")));
    }

    fn rescale(&mut self) {
        let op = self.op;
        let extend = |guard: &mut Self, operand: usize, flag| {
            let (value, attributes) =
                (op.operands[operand], Attributes::new().with(AttrName::InputUnsigned, op.flag(flag)));
            guard.push(Cast, &[value], attributes, guard.graph.ty(value).with_element(I64))
        };
        let input = extend(self, 0, AttrName::InputUnsigned);
        let zero_points = [extend(self, 3, AttrName::InputUnsigned), extend(self, 4, AttrName::OutputUnsigned)];
        let [multiplier, shift, input_zp, output_zp] =
            [op.operands[1], op.operands[2], zero_points[0], zero_points[1]].map(|list| self.per_channel(list, input));
        let value = self.binary(Sub, input, input_zp);
        if op.flag(AttrName::Scale32) {
            // The result is then below 2^31 by more than any zero point.
            let places = self.with(Sub, shift, 1);
            let excess = self.binary(ArithmeticRightShift, value, places);
            let holds = self.within(excess, -1, 0);
            return self.require(holds, Broken::unpredictable("a value is too large for its shift".into()));
        }
        let scaled = self.scale(value, multiplier, shift);
        for value in [scaled, self.binary(Add, scaled, output_zp)] {
            let holds = self.fits(value, I32);
            self.require_fit(holds, I32);
        }
    }

    /// Scatters the positions of the indices. One that cannot be read back was written over.
    fn scatter(&mut self, rows: usize) {
        let indices = self.op.operands[1];
        let &[batches, width] = self.graph.shape(indices) else { unreachable!("indices have rank 2") };
        let positions = self.constant(Tensor::from_ints(I32, &[batches, width, 1], 0..(batches * width) as i64));
        let empty = self.constant(Tensor::from_ints(I32, &[], [0]).splat(&[batches, rows, 1]));
        let written = self.push(Scatter, &[empty, indices, positions], Attributes::new(), self.graph.ty(empty).clone());
        let read = self.push(Gather, &[written, indices], Attributes::new(), self.graph.ty(positions).clone());
        let holds = self.binary(Equal, read, positions);
        self.require(holds, Broken::unpredictable("indices name a row twice".into()));
    }

    fn require_range(&mut self, value: ValueId, name: &str, min: i64, max: i64) {
        let holds = self.within(value, min, max);
        let range = if min == max { min.to_string() } else { format!("from {min} to {max}") };
        self.require(holds, Broken::unpredictable(format!("{name} must be {range}")));
    }

    fn require_fit(&mut self, holds: ValueId, element: ElementType) {
        self.require(holds, Broken::unpredictable(format!("a value overflows {element}")));
    }

    /// Has a run report `broken` unless every element of `holds` is true.
    fn require(&mut self, holds: ValueId, broken: Broken) {
        let list = self.reshape(holds, &[element_count(self.graph.shape(holds))]);
        let all = self.push(ReduceAll, &[list], Attributes::new().with(AttrName::Axis, 0), Type::new(Bool, &[1]));
        let attributes = Attributes::new()
            .with(AttrName::DomainName, Guards::OPERATOR.0)
            .with(AttrName::OperatorName, Guards::OPERATOR.1)
            .with(AttrName::ImplementationAttrs, &self.faults.len().to_le_bytes()[..]);
        self.graph.push(Op::new(Custom, vec![all], attributes, self.op.location.clone()), []);
        self.faults.push(broken.of(self.op));
    }
}
