//! The elementwise operators.

use tosajit_frontend::{AttrName, ElementType, Op, OpKind, RoundingMode, ValueId};

use super::{Translated, Translator};
use crate::expr::{Range, Reducer};
use crate::formula::{Formula, Function, Rescale, Table};
use crate::ir::{Binary, Compare, Unary};
use crate::layout::Layout;
use crate::tensors::{Def, Id, Index};

impl Translator<'_, '_> {
    pub fn elementwise(&mut self, op: &Op) -> Translated {
        let formula = formula_of(op, self.graph.element(op.operands[0]), self.graph.element(op.result()));
        let formula = formula.ok_or("it has no kernel")?;
        let read = if op.kind == OpKind::Cast { Self::compact_number } else { Self::number };
        let operands = self.broadcast_operands(op, formula.arity(), read);
        Ok(self.out.map(self.number_type(op.result()), operands, formula))
    }

    /// It moves small floats as they are.
    pub fn select(&mut self, op: &Op) -> Id {
        let operands = self.broadcast_operands(op, op.operands.len(), Self::id);
        self.out.map(self.graph.element(op.result()), operands, Formula::Select)
    }

    /// The first `count` operands, in the shape of the result.
    fn broadcast_operands(&mut self, op: &Op, count: usize, read: fn(&mut Self, ValueId) -> Id) -> Vec<Id> {
        let shape = self.graph.shape(op.result());
        let broadcast = |&value: &ValueId| match read(self, value) {
            id if self.out[id].len == 1 => self.out.repeated(id, shape.iter().product()),
            id => self.out.view(id, Layout::broadcast(self.graph.shape(value), shape)),
        };
        op.operands[..count].iter().map(broadcast).collect()
    }

    pub fn rescale(&mut self, op: &Op) -> Id {
        let id = self.id(op.operands[0]);
        let mut operands = vec![id];
        operands.extend(op.operands[1..].iter().map(|&value| self.parameter(value, self.out[id].len)));
        let rescale = Rescale {
            input: self.graph.element(op.operands[0]),
            output: self.graph.element(op.result()),
            input_unsigned: op.flag(AttrName::InputUnsigned),
            output_unsigned: op.flag(AttrName::OutputUnsigned),
            scale32: op.flag(AttrName::Scale32),
            double_round: op.rounding_mode() == RoundingMode::DoubleRound,
            floor: None,
        };
        self.out.map(rescale.output, operands, Formula::Rescale(rescale))
    }

    pub fn table(&mut self, op: &Op) -> Id {
        let (input, element) = (self.id(op.operands[0]), self.graph.element(op.operands[0]));
        let table = self.id(op.operands[1]);
        match (element, self.out.data(table).map(|data| data.ints())) {
            (ElementType::I8, Some(entries)) => {
                let table = Table(entries.into_iter().map(|entry| entry as i32).collect());
                self.out.map(element, vec![input], Formula::Lookup(table))
            }
            (ElementType::I8, None) => {
                let indices = self.out.map(ElementType::I32, vec![input], Formula::With(Binary::Add, 128));
                self.table_entries(op, indices, 0, 255)
            }
            (_, Some(entries)) => {
                self.out.map(ElementType::I32, vec![input], Formula::InSegments(Table::of_segments(&entries)))
            }
            (_, None) => {
                let indices = self.out.map(ElementType::I32, vec![input], Formula::Segment);
                let [base, next] = [0, 1].map(|offset| self.table_entries(op, indices, offset, 511));
                self.out.map(ElementType::I32, vec![input, base, next], Formula::BetweenEntries)
            }
        }
    }

    /// The entries `indices + offset` of a table that arrives at run time.
    fn table_entries(&mut self, op: &Op, indices: Id, offset: i64, max: usize) -> Id {
        let (values, len) = (self.id(op.operands[1]), self.out[indices].len);
        let index = Index { indices, layout: Layout::dense(len), stride: 1, max, checked: false };
        self.out.add_moved(values, len, Def::Gather { values, layout: Layout::new([(len, 0)], offset), index })
    }
}

/// The formula of `op`, whose data operands have the type `input`, if it needs nothing but its operands' values.
fn formula_of(op: &Op, input: ElementType, output: ElementType) -> Option<Formula> {
    let (float, bits) = (input.is_float(), input.bits() as i32);
    Some(match op.kind {
        OpKind::Add => Formula::Binary(Binary::Add),
        OpKind::Sub => Formula::Binary(Binary::Sub),
        OpKind::Mul if float || bits > 32 => Formula::Binary(Binary::Mul),
        OpKind::Mul => Formula::FixedProduct,
        OpKind::Intdiv => Formula::Quotient,
        OpKind::Pow => Formula::Power,
        OpKind::Maximum => Formula::Combine(Reducer::Max(op.nan_mode())),
        OpKind::Minimum => Formula::Combine(Reducer::Min(op.nan_mode())),
        OpKind::BitwiseAnd | OpKind::LogicalAnd => Formula::Binary(Binary::And),
        OpKind::BitwiseOr | OpKind::LogicalOr => Formula::Binary(Binary::Or),
        OpKind::BitwiseXor | OpKind::LogicalXor => Formula::Binary(Binary::Xor),
        OpKind::BitwiseNot => Formula::With(Binary::Xor, -1),
        OpKind::LogicalNot => Formula::With(Binary::Xor, 1),
        OpKind::Equal => Formula::Compare(Compare::Equal),
        OpKind::Greater => Formula::Compare(Compare::Greater),
        OpKind::GreaterEqual => Formula::Compare(Compare::GreaterEqual),
        OpKind::LogicalLeftShift => Formula::Shift(Binary::Shl, bits),
        OpKind::LogicalRightShift => Formula::Shift(Binary::ShrLogical, bits),
        OpKind::ArithmeticRightShift if op.flag(AttrName::Round) => Formula::Shift(Binary::ShrRound, bits),
        OpKind::ArithmeticRightShift => Formula::Shift(Binary::Shr, bits),
        OpKind::Clamp if float => {
            Formula::ClampFloat(op.float(AttrName::MinVal), op.float(AttrName::MaxVal), op.nan_mode())
        }
        OpKind::Clamp => Formula::Clamp(Range::new(op.int(AttrName::MinVal), op.int(AttrName::MaxVal))),
        OpKind::Abs => Formula::Abs,
        OpKind::Negate if float => Formula::NegateFloat,
        OpKind::Negate => Formula::Negate(output),
        OpKind::Clz => Formula::LeadingZeros,
        OpKind::Ceil => Formula::Unary(Unary::Ceil),
        OpKind::Floor => Formula::Unary(Unary::Floor),
        OpKind::Reciprocal => Formula::Function(Function::Reciprocal),
        OpKind::Rsqrt => Formula::Function(Function::Rsqrt),
        OpKind::Exp => Formula::Function(Function::Exp),
        OpKind::Log => Formula::Function(Function::Log),
        OpKind::Sin => Formula::Function(Function::Sin),
        OpKind::Cos => Formula::Function(Function::Cos),
        OpKind::Erf => Formula::Function(Function::Erf),
        OpKind::Sigmoid => Formula::Function(Function::Sigmoid),
        OpKind::Tanh => Formula::Function(Function::Tanh),
        OpKind::Cast => Formula::Cast { from: input, to: output, unsigned: op.flag(AttrName::InputUnsigned) },
        _ => return None,
    })
}
