//! Replaces `f64`, which exporters write and TOSA lacks, by `f32`.

use super::ElementType::{F32, F64};
use super::{Attr, Graph, Tensor};

impl Graph {
    /// Whether any value or variable is of `f64`, here or in a region.
    pub fn has_f64(&self) -> bool {
        self.has_type(|ty| ty.element() == F64)
    }

    /// Makes every `f64` of a verified graph an `f32`, its inputs and outputs included. It stays verified.
    pub fn narrow_f64(&mut self) {
        let values = self.values.iter_mut().map(|value| (&mut value.ty, &mut value.constant));
        let variables = self.variables.iter_mut().map(|variable| (&mut variable.ty, &mut variable.initial));
        for op in &mut self.ops {
            op.regions.iter_mut().for_each(Self::narrow_f64);
            let narrow = |(name, value): (_, &Attr)| match *value {
                Attr::Element(F64) => Some((name, Attr::from(F32))),
                // The bounds of a clamp of any other type are values of f32 already.
                Attr::Float(bound) => Some((name, Attr::from(narrowed(bound.0)))),
                _ => None,
            };
            for (name, value) in op.attributes.iter().filter_map(narrow).collect::<Vec<_>>() {
                op.attributes.set(name, value);
            }
        }
        for (ty, data) in values.chain(variables).filter(|(ty, _)| ty.element() == F64) {
            *ty = ty.with_element(F32);
            *data = data.as_ref().map(narrowed_tensor);
        }
    }
}

/// A finite value stays finite: the least `f64` is a common mask, and `0 * -inf` would be NaN.
fn narrowed(value: f64) -> f64 {
    let held = if value.is_finite() { value.clamp(f32::MIN.into(), f32::MAX.into()) } else { value };
    (held as f32).into()
}

fn narrowed_tensor(tensor: &Tensor) -> Tensor {
    let stored = tensor.stored_ints().map(|bits| narrowed(f64::from_bits(bits as u64)));
    match tensor.is_splat() {
        true => Tensor::from_floats(F32, &[], stored).splat(tensor.shape()),
        false => Tensor::from_floats(F32, tensor.shape(), stored),
    }
}
