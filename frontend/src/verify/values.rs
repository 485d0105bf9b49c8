//! Rules on the values of attributes, and of operands such as zero points and shifts.

use super::{Checker, Rule};
use crate::graph::ElementType::{F32, I8, I16, I32, I48};
use crate::graph::{Attr, AttrName, Graph, Op, ResizeMode, RoundingMode, Tensor};
use crate::operators::OpKind;

impl Checker<'_> {
    pub(super) fn check_attribute_values(&self) -> Rule {
        let output = self.result().element();
        if let Some(&Attr::Element(found)) = self.op.attributes.get(AttrName::AccType) {
            let expected = if output.is_float() { F32 } else { I32 };
            ensure!(found == expected, format!("acc_type must be {expected}, found {found}"));
        }
        if let Some(&Attr::Int(axis)) = self.op.attributes.get(AttrName::Axis) {
            let rank = self.shape(0).len() as i64;
            ensure!((0..rank).contains(&axis), format!("axis must be from 0 to {}, found {axis}", rank - 1));
        }
        match self.op.kind {
            OpKind::Clamp => self.check_clamp(),
            OpKind::Rescale => self.check_rescale(),
            OpKind::Cast if self.op.flag(AttrName::InputUnsigned) && self.element(0).is_float() => {
                Err(format!("input_unsigned needs an integer input, found {}", self.element(0)))
            }
            OpKind::Resize if !output.is_float() => {
                let (mode, input) = (self.op.resize_mode(), self.element(0));
                let widens = mode == ResizeMode::Bilinear;
                ensure!(widens == (output != input), format!("{} cannot resize {input} to {output}", mode.name()));
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn check_clamp(&self) -> Rule {
        let element = self.element(0);
        if element.is_float() {
            let (min, max) = (self.op.float(AttrName::MinVal), self.op.float(AttrName::MaxVal));
            ensure!(
                !min.is_nan() && !max.is_nan(),
                format!("min_val and max_val must not be NaN, found {min} and {max}")
            );
            ensure!(min <= max, format!("min_val {min} is above max_val {max}"));
        } else {
            let (min, max) = (self.op.int(AttrName::MinVal), self.op.int(AttrName::MaxVal));
            let (least, greatest) = element.int_range();
            ensure!(min <= max, format!("min_val {min} is above max_val {max}"));
            ensure!(least <= min && max <= greatest, format!("min_val {min} and max_val {max} must fit {element}"));
        }
        Ok(())
    }

    fn check_rescale(&self) -> Rule {
        let (input, output) = (self.element(0), self.result().element());
        let scale32 = self.op.flag(AttrName::Scale32);
        let (input_unsigned, output_unsigned) =
            (self.op.flag(AttrName::InputUnsigned), self.op.flag(AttrName::OutputUnsigned));
        ensure!(!(input_unsigned && output_unsigned), "input_unsigned and output_unsigned cannot both be set");
        ensure!(
            !(input_unsigned || output_unsigned) || [input, output].iter().all(|element| matches!(element, I8 | I16)),
            format!(
                "input_unsigned and output_unsigned are only for rescales among i8 and i16, found {input} to {output}"
            )
        );
        ensure!(!(scale32 && input == I48), "scale32 is not allowed with an i48 input");
        ensure!(scale32 || self.op.rounding_mode() != RoundingMode::DoubleRound, "DOUBLE_ROUND needs scale32");
        let (expected, found) = (if scale32 { I32 } else { I16 }, self.element(1));
        ensure!(found == expected, format!("multiplier must be {expected} when scale32 is {scale32}, found {found}"));
        Ok(())
    }
}

/// Checks the operands of `op` whose value `known` gives: the constants when verifying, and all when evaluating.
pub(crate) fn check_operand_values<'a>(graph: &Graph, op: &Op, known: impl Fn(usize) -> Option<&'a Tensor>) -> Rule {
    let name = |operand| op.kind.signature().operand(operand).name;
    let zero_point =
        |operand, unsigned| known(operand).map_or(Ok(()), |zp| check_zero_point(name(operand), zp, unsigned));
    let within = |operand, min: i64, max: i64| {
        let mut values = known(operand).into_iter().flat_map(|tensor| tensor.stored_ints());
        match values.find(|value| !(min..=max).contains(value)) {
            Some(value) if min == max => Err(format!("{} must be {min}, found {value}", name(operand))),
            Some(value) => Err(format!("{} must be from {min} to {max}, found {value}", name(operand))),
            None => Ok(()),
        }
    };
    match op.kind {
        OpKind::Conv2d | OpKind::DepthwiseConv2d => zero_point(3, false).and(zero_point(4, false)),
        OpKind::Matmul => zero_point(2, false).and(zero_point(3, false)),
        OpKind::AvgPool2d | OpKind::Negate => zero_point(1, false).and(zero_point(2, false)),
        OpKind::Mul => within(2, 0, if graph.element(op.operands[0]) == I32 { 63 } else { 0 }),
        OpKind::RowGather => {
            let rows = graph.shape(op.operands[0])[1];
            within(2, 1, rows as i64)?;
            let (indices, found) = (graph.shape(op.operands[1])[1], graph.shape(op.result())[1]);
            match known(2).map(|count| count.int(0) as usize) {
                Some(count) if indices * count != found => {
                    Err(format!("{indices} indices with a row_count of {count} do not make the result's {found} rows"))
                }
                _ => Ok(()),
            }
        }
        OpKind::Rescale => {
            within(1, 0, graph.element(op.operands[1]).int_range().1)?;
            within(2, 2, 62)?;
            zero_point(3, op.flag(AttrName::InputUnsigned))?;
            zero_point(4, op.flag(AttrName::OutputUnsigned))
        }
        _ => Ok(()),
    }
}

fn check_zero_point(name: &str, zero_point: &Tensor, unsigned: bool) -> Rule {
    let found = zero_point.float(0);
    match zero_point.element() {
        I8 => {}
        I16 if unsigned => {
            let found = I16.zero_extend(zero_point.int(0));
            ensure!(matches!(found, 0 | 32768), format!("{name} must be 0 or 32768 for unsigned i16, found {found}"));
        }
        element => ensure!(found == 0.0, format!("{name} must be 0 for {element}, found {found}")),
    }
    Ok(())
}
