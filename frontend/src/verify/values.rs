//! Rules on the values of attributes, and of operands such as zero points and shifts.

use super::{Broken, Checker, Rule};
use crate::graph::ElementType::{BF16, F8E4M3, F8E5M2, F16, F32, F64, I8, I16, I32, I48};
use crate::graph::{AttrName, Graph, Op, ResizeMode, RoundingMode, Tensor, Type};
use crate::operators::OpKind;

impl Checker<'_> {
    pub(super) fn check_attribute_values(&self) -> Rule {
        self.check_block_attributes()?;
        match self.op.kind {
            OpKind::Clamp => self.check_clamp(),
            OpKind::Rescale => self.check_rescale(),
            OpKind::Cast if self.op.flag(AttrName::InputUnsigned) && self.element(0).is_float() => {
                Err(format!("input_unsigned needs an integer input, found {}", self.element(0)).into())
            }
            OpKind::Resize => {
                let (mode, input, output) = (self.op.resize_mode(), self.element(0), self.result().element());
                let allowed = match (mode, input) {
                    (ResizeMode::NearestNeighbor, _) => output == input,
                    (ResizeMode::Bilinear, I8 | I16) => output != input,
                    (ResizeMode::Bilinear, _) => matches!(input, F8E4M3 | F8E5M2 | F16 | BF16 | F32 | F64),
                };
                ensure!(allowed, format!("{} cannot resize {input} to {output}", mode.name()));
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
            let (min, max) = self.op.int_bounds(self.result());
            let (least, greatest) = match self.result().is_unsigned() {
                true => (0, element.zero_extend(-1).into()),
                false => (element.int_range().0.into(), element.int_range().1.into()),
            };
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
/// `result` is the type of its first result.
pub(crate) fn check_operand_values<'a>(
    graph: &Graph,
    op: &Op,
    result: &Type,
    known: impl Fn(usize) -> Option<&'a Tensor>,
) -> Rule {
    use OpKind::*;
    let name = |operand| op.kind.signature().operand(operand).name;
    let zero_point =
        |operand, unsigned| known(operand).map_or(Ok(()), |zp| check_zero_point(name(operand), zp, unsigned));
    let within = |operand, min: i64, max: i64| {
        let mut values = known(operand).into_iter().flat_map(|tensor| tensor.stored_ints());
        let rule = match values.find(|value| !(min..=max).contains(value)) {
            Some(value) if min == max => format!("{} must be {min}, found {value}", name(operand)),
            Some(value) => format!("{} must be from {min} to {max}, found {value}", name(operand)),
            None => return Ok(()),
        };
        Err(Broken::unpredictable(rule))
    };
    match op.kind {
        Conv2d | Conv3d | DepthwiseConv2d | TransposeConv2d => zero_point(3, false).and(zero_point(4, false)),
        Matmul | MatmulT => zero_point(2, false).and(zero_point(3, false)),
        AvgPool2d | AvgPool2dAdaptive | Negate => zero_point(1, false).and(zero_point(2, false)),
        Mul => within(2, 0, if graph.element(op.operands[0]) == I32 { 63 } else { 0 }),
        kind if let Some(row_count) = kind.row_count() => {
            let Some(count) = known(row_count).map(|count| count.int(0)) else { return Ok(()) };
            let rows = |ty: &Type| ty.shape().get(1).filter(|&&rows| rows != Type::DYNAMIC).map(|&n| n as i128);
            ensure!(count >= 1, format!("row_count must be at least 1, found {count}"));
            if let Some((indices, found)) = rows(graph.ty(op.operands[row_count - 1])).zip(rows(result)) {
                let wrong =
                    || format!("{indices} indices with a row_count of {count} do not make the result's {found} rows");
                ensure!(indices * i128::from(count) == found, wrong());
            }
            within(
                row_count,
                1,
                rows(graph.ty(op.operands[0])).and_then(|rows| rows.try_into().ok()).unwrap_or(i64::MAX),
            )
        }
        Rescale => {
            zero_point(3, op.flag(AttrName::InputUnsigned))?;
            zero_point(4, op.flag(AttrName::OutputUnsigned))?;
            within(1, 0, graph.element(op.operands[1]).int_range().1)?;
            within(2, 2, 62)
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
