//! Block scaling.

use super::{Call, Rule};
use crate::graph::ElementType::{F8E4M3, F8E5M2, F8E8M0, F32};
use crate::graph::{AttrName, Attributes, BLOCK, ElementType, Op, ScaleRule, Tensor, Type};
use crate::operators::OpKind::*;

impl Call<'_> {
    /// The results of an operator that has a `block_size`: what the ordinary operator gives for block-scaled operands.
    pub(super) fn with_separate_scales(&self) -> Rule<Vec<Tensor>> {
        let x = self.operands;
        let joined = |values: usize| x[values].with_scales(x[values + 1].clone());
        let zero = Tensor::from_floats(F32, &[1], [0.0]);
        let (kind, operands) = match self.op.kind {
            CastFromBlockScaled => (Cast, vec![joined(0)]),
            CastToBlockScaled | CastToParts => {
                return Ok(parts(&quantize(&x[0], self.element, self.op.kind.scale_rule())));
            }
            Conv2dBlockScaled => (Conv2d, vec![joined(0), joined(2), x[4].clone(), zero.clone(), zero]),
            MatmulTBlockScaled => (MatmulT, vec![joined(0), joined(2), zero.clone(), zero]),
            ReshapeBlockScaled => (Reshape, vec![joined(0)]),
            ReshapeUnscaled => (Reshape, x.to_vec()),
            RowGatherBlockScaled => (RowGather, vec![joined(0), x[2].clone(), x[3].clone()]),
            _ => (RowGather, x.to_vec()),
        };
        let window = [AttrName::Pad, AttrName::Stride, AttrName::Dilation].into_iter();
        let attributes = window.fold(Attributes::new(), |attributes, name| attributes.with(name, self.window(name)));
        let op = Op::new(kind, Vec::new(), attributes, self.op.location.clone());
        let gives_scales = self.op.kind.signature().results.len() == 2;
        let element = self.element.scaled().filter(|_| gives_scales).unwrap_or(self.element);
        let result = Call { op: &op, operands: &operands, element, shape: self.shape }.run()?;
        Ok(parts(&result))
    }

    /// An operator whose result is block-scaled.
    pub(super) fn give_blocks(&self) -> Rule<Tensor> {
        if self.op.kind == Cast {
            return Ok(quantize(&self.operands[0], self.element.values(), Cast.scale_rule()));
        }
        // As in the specification, each value moves together with its scale.
        let moved = |element: ElementType, part: fn(&Tensor) -> Tensor| {
            let part = |operand: &Tensor| if operand.element().is_scaled() { part(operand) } else { operand.clone() };
            Call { operands: &self.operands.iter().map(part).collect::<Vec<_>>(), element, ..*self }.run()
        };
        let (values, scales) = (moved(self.element.values(), Tensor::values)?, moved(F8E8M0, scale_of_each_value)?);
        let firsts = (0..scales.len()).step_by(BLOCK).map(|first| scales.int(first));
        Ok(values.with_scales(Tensor::from_bits(F8E8M0, &[scales.len() / BLOCK], firsts)))
    }

    /// A cast from a block-scaled type.
    pub(super) fn dequantize(&self) -> Tensor {
        self.floats(self.operands[0].floats())
    }
}

fn parts(tensor: &Tensor) -> Vec<Tensor> {
    [tensor.values()].into_iter().chain(tensor.scales()).collect()
}

fn scale_of_each_value(tensor: &Tensor) -> Tensor {
    let scales = tensor.scales().expect("it is block-scaled");
    Tensor::from_bits(F8E8M0, tensor.shape(), (0..tensor.len()).map(|index| scales.int(index / BLOCK)))
}

/// A block that has an infinity or a NaN gets the scale NaN. Its values are NaN too in FP8, and otherwise 0.
fn quantize(input: &Tensor, element: ElementType, rule: ScaleRule) -> Tensor {
    let (numbers, threshold) = (input.floats(), f64::from(rule.too_large(element)));
    let scale = |block: &[f64]| {
        let greatest = block.iter().fold(0.0, |greatest, number| number.abs().max(greatest));
        let fits = |scale: &f64| greatest < threshold * scale;
        let lower = ((greatest / threshold).log2() as i32).clamp(-126, 127) - 1;
        let least = (lower..127).map(|exponent| 2f64.powi(exponent)).find(fits).unwrap_or(2f64.powi(127));
        if block.iter().all(|number| number.is_finite()) { least } else { f64::NAN }
    };
    let scales: Vec<f64> = numbers.chunks(BLOCK).map(scale).collect();
    let values = numbers.iter().enumerate().map(|(index, number)| number / scales[index / BLOCK]);
    let values = Tensor::from_floats(
        element,
        input.shape(),
        values.map(|value| if value.is_nan() && !matches!(element, F8E4M3 | F8E5M2) { 0.0 } else { value }),
    );
    values.with_scales(Tensor::from_floats(F8E8M0, Type::new(element, input.shape()).scales().shape(), scales))
}
