//! Operators that compute each element of the result from the elements at the same position.

use super::arithmetic::{add, fit, max, min, power, round_to_odd, rounded_product, saturate, scale_32, sub};
use super::index::broadcast;
use super::{Call, Rule};
use crate::graph::ElementType::{Bool, F64, I8, I16, I32, I64};
use crate::graph::{AttrName, RoundingMode, Tensor};
use crate::operators::OpKind::*;

impl Call<'_> {
    /// The elements of an operand, broadcast to the result's shape.
    fn broadcast<T: Copy>(&self, operand: usize, elements: fn(&Tensor) -> Vec<T>) -> impl Iterator<Item = T> {
        let tensor = &self.operands[operand];
        let values = elements(tensor);
        broadcast(tensor.shape(), self.shape).into_iter().map(move |index| values[index])
    }

    pub(super) fn unary(&self) -> Rule<Tensor> {
        if self.element.is_float() {
            Ok(self.floats(self.operands[0].floats().into_iter().map(|value| self.unary_float(value))))
        } else {
            self.try_ints(self.operands[0].ints().into_iter().map(|value| self.unary_int(value)))
        }
    }

    fn unary_float(&self, value: f64) -> f64 {
        match self.op.kind {
            Clamp => {
                let (low, high) = (self.op.float(AttrName::MinVal), self.op.float(AttrName::MaxVal));
                min(max(value, low, self.op.nan_mode()), high, self.op.nan_mode())
            }
            Erf => libm::erf(value),
            Sigmoid => 1.0 / (1.0 + libm::exp(-value)),
            Tanh => libm::tanh(value),
            Abs => value.abs(),
            Ceil => value.ceil(),
            Cos => libm::cos(value),
            Sin => libm::sin(value),
            Log => libm::log(value),
            Exp => libm::exp(value),
            Floor => value.floor(),
            // The pseudocode's `0 - value` would lose the sign of zero, which the operator's special values keep.
            Negate => -value,
            Reciprocal => 1.0 / value,
            Rsqrt => 1.0 / value.sqrt(),
            kind => unreachable!("{kind:?} is not a unary operator of floats"),
        }
    }

    fn unary_int(&self, value: i64) -> Rule<i64> {
        let element = self.element;
        Ok(match self.op.kind {
            Clamp => value.clamp(self.op.int(AttrName::MinVal), self.op.int(AttrName::MaxVal)),
            Abs => fit(element, i128::from(value).abs())?,
            BitwiseNot => !value,
            Clz => (element.zero_extend(value).leading_zeros() + element.bits() - 64).into(),
            LogicalNot => value ^ 1,
            Negate => {
                let accumulator = if element == I64 { I64 } else { I32 };
                let negated = sub(accumulator, self.operands[1].int(0), value)?;
                saturate(element, negated + self.operands[2].int(0))
            }
            kind => unreachable!("{kind:?} is not a unary operator of integers"),
        })
    }

    pub(super) fn binary(&self) -> Rule<Tensor> {
        if !self.operands[0].element().is_float() {
            let pairs = self.broadcast(0, Tensor::ints).zip(self.broadcast(1, Tensor::ints));
            return self.try_ints(pairs.map(|(a, b)| self.binary_int(a, b)));
        }
        let pairs = self.broadcast(0, Tensor::floats).zip(self.broadcast(1, Tensor::floats));
        if self.element == Bool {
            return Ok(self.bits(pairs.map(|(a, b)| self.compare(a, b))));
        }
        if self.op.kind == Pow {
            return Ok(self.floats(pairs.map(|(base, exponent)| power(base, exponent)).collect::<Rule<Vec<_>>>()?));
        }
        Ok(self.floats(pairs.map(|(a, b)| match self.op.kind {
            Add => a + b,
            Sub => a - b,
            Mul => a * b,
            Maximum => max(a, b, self.op.nan_mode()),
            Minimum => min(a, b, self.op.nan_mode()),
            kind => unreachable!("{kind:?} is not a binary operator of floats"),
        })))
    }

    fn compare<T: PartialOrd>(&self, a: T, b: T) -> i64 {
        i64::from(match self.op.kind {
            Equal => a == b,
            Greater => a > b,
            _ => a >= b,
        })
    }

    fn binary_int(&self, a: i64, b: i64) -> Rule<i64> {
        let (kind, element) = (self.op.kind, self.element);
        if matches!(kind, ArithmeticRightShift | LogicalLeftShift | LogicalRightShift) {
            let max = i64::from(element.bits()) - 1;
            ensure!((0..=max).contains(&b), format!("a shift of {element} must be from 0 to {max}, found {b}"));
        }
        Ok(match kind {
            Add => add(element, a, b)?,
            Sub => sub(element, a, b)?,
            Mul => match self.operands[2].int(0) {
                0 => a.wrapping_mul(b),
                shift => rounded_product(a, b, shift)?,
            },
            Intdiv => fit(element, i128::from(a).checked_div(b.into()).ok_or("a divisor is 0")?)?,
            Maximum => a.max(b),
            Minimum => a.min(b),
            ArithmeticRightShift if b > 0 && self.op.flag(AttrName::Round) => (a >> b) + (a >> (b - 1) & 1),
            ArithmeticRightShift => a >> b,
            LogicalLeftShift => a << b,
            LogicalRightShift => (element.zero_extend(a) >> b) as i64,
            BitwiseAnd | LogicalAnd => a & b,
            BitwiseOr | LogicalOr => a | b,
            BitwiseXor | LogicalXor => a ^ b,
            Equal | Greater | GreaterEqual => self.compare(a, b),
            kind => unreachable!("{kind:?} is not a binary operator of integers"),
        })
    }

    pub(super) fn select(&self) -> Tensor {
        let choices = self.broadcast(1, Tensor::ints).zip(self.broadcast(2, Tensor::ints));
        self.bits(
            self.broadcast(0, Tensor::ints).zip(choices).map(|(test, (yes, no))| if test != 0 { yes } else { no }),
        )
    }

    pub(super) fn table(&self) -> Rule<Tensor> {
        let (values, table) = (self.operands[0].ints().into_iter(), self.operands[1].ints());
        if self.element == I8 {
            return Ok(self.bits(values.map(|value| table[(value + 128) as usize])));
        }
        self.try_ints(values.map(|value| {
            let index = (value + 32768) as usize >> 7;
            let slope = sub(I16, table[index + 1], table[index])?;
            Ok((table[index] << 7) + slope * (value & 0x7f))
        }))
    }

    pub(super) fn cast(&self) -> Rule<Tensor> {
        let (input, to) = (&self.operands[0], self.element);
        if input.element().is_float() {
            let values = input.floats().into_iter();
            return match to {
                _ if to.is_float() => Ok(self.floats(values)),
                Bool => Ok(self.bits(values.map(|value| (value != 0.0).into()))),
                _ => self.try_ints(values.map(|value| {
                    ensure!(!value.is_nan(), format!("NaN has no value in {to}"));
                    Ok(saturate(to, value.round_ties_even() as i64))
                })),
            };
        }
        let unsigned = self.op.flag(AttrName::InputUnsigned);
        let extend = |value| if unsigned { input.element().zero_extend(value).into() } else { i128::from(value) };
        let values = input.ints().into_iter().map(extend);
        Ok(match to {
            F64 => self.floats(values.map(|value| value as f64)),
            _ if to.is_float() => self.floats(values.map(round_to_odd)),
            Bool => self.bits(values.map(|value| (value != 0).into())),
            _ => self.bits(values.map(|value| to.wrap(value as i64))),
        })
    }

    pub(super) fn rescale(&self) -> Rule<Tensor> {
        let (input, multipliers, shifts) = (&self.operands[0], self.operands[1].ints(), self.operands[2].ints());
        let (from, to) = (input.element(), self.element);
        let (input_unsigned, output_unsigned) =
            (self.op.flag(AttrName::InputUnsigned), self.op.flag(AttrName::OutputUnsigned));
        let extend_input = |value| if input_unsigned { from.zero_extend(value) as i64 } else { value };
        let extend_output = |value| if output_unsigned { to.zero_extend(value) as i64 } else { value };
        let (input_zp, output_zp) = (extend_input(self.operands[3].int(0)), extend_output(self.operands[4].int(0)));
        let (low, high) = if output_unsigned { (0, extend_output(-1)) } else { to.int_range() };
        let scale32 = self.op.flag(AttrName::Scale32);
        let double_round = self.op.rounding_mode() == RoundingMode::DoubleRound;
        let scales = multipliers.iter().zip(&shifts).cycle();
        self.try_ints(input.ints().into_iter().zip(scales).map(|(value, (&multiplier, &shift))| {
            let value = extend_input(value) - input_zp;
            let scaled = match scale32 {
                true => scale_32(value, multiplier, shift, double_round)?,
                false => rounded_product(value, multiplier, shift)?,
            };
            Ok(add(I32, scaled, output_zp)?.clamp(low, high))
        }))
    }
}
