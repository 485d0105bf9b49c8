//! Lets an integer product multiply its input as it is stored. The zero point is taken out afterwards, as its product
//! with each channel's sum of weights, which merges with the bias when the weights are constant.
//!
//! A product in groups stores its weights less whatever makes them fit, and makes up for that with the sums of its input.

use tosajit_frontend::ElementType;

use super::rewrite::{Rewritten, rewrite};
use crate::budget::Budget;
use crate::expr::{Range, Reducer};
use crate::formula::Formula;
use crate::ir::{Binary, Elem};
use crate::layout::Layout;
use crate::target::Target;
use crate::tensors::{Builder, Def, Id, Matrix, PerGroup, Product, Tensors, Weights, fit_nibbles, storage_bias};

pub fn subtract_zero_points<'a>(tensors: Tensors<'a>, budget: &Budget, _: &Target) -> Rewritten<'a> {
    // The bound on a sum is of no use to a cast.
    let mut is_only_cast = vec![true; tensors.all.len()];
    let others =
        tensors.all.iter().filter(|tensor| !matches!(tensor.def, Def::Map { formula: Formula::Cast { .. }, .. }));
    others.flat_map(|tensor| tensor.def.operands()).for_each(|id| is_only_cast[id.0] = false);
    rewrite(tensors, budget, |out, old, mut tensor| {
        let Def::Anchor(anchor) = &mut tensor.def else { return out.push(tensor) };
        let (input, len, window) = (anchor.input, tensor.len, anchor.window);
        if let Some(product) = anchor.product_mut() {
            correct_groups(out, input, window.input, product);
        }
        let Some(Product {
            weights: Weights::Matrix { id, matrix },
            input_zero_point,
            weight_zero_point,
            multiply,
            ..
        }) = anchor.product_mut().filter(|_| !tensor.elem.is_float())
        else {
            return out.push(tensor);
        };
        let (weights, matrix @ Matrix { batches, channels, .. }) = (*id, *matrix);
        let (weight_zero_point, bias) = (*weight_zero_point, storage_bias(multiply.input));
        let stored_zero = std::mem::replace(input_zero_point, -bias) + bias;

        let sums = out.push(tensor);
        if stored_zero == 0 && is_only_cast[old.0] {
            return sums;
        }
        let (totals, magnitude) = out.weight_totals(weights, weight_zero_point, matrix);
        let bound = magnitude.saturating_mul(out[input].range.magnitude() + i64::from(bias));
        out.tensors.all[sums.0].range = Range::new(-bound, bound).wrapped();
        if stored_zero == 0 {
            return sums;
        }
        let pixels = len / batches / channels;
        let totals = out.view(totals, Layout::broadcast(&[batches, 1, channels], &[batches, pixels, channels]));
        out.map(ElementType::I32, vec![sums, totals], Formula::SubtractMultiple(stored_zero.into()))
    })
}

fn correct_groups(out: &mut Builder, input: Id, [_, count, pixels, depth]: [usize; 4], product: &mut Product) {
    let Some(groups) = &mut product.groups else { return };
    let ((least, greatest), zero_point) = (groups.extremes, product.weight_zero_point);
    let stored = match product.multiply.weight {
        _ if fit_nibbles(groups.extremes) => 0..=15,
        Elem::U8 => 0..=255,
        _ => -128..=127,
    };
    product.weight_zero_point = zero_point.clamp(greatest - stored.end(), least - stored.start());
    if product.weight_zero_point != zero_point {
        let wide = out.map_within(Elem::I32, out[input].range, vec![input], Formula::Copy);
        let sums = out.reduce(wide, Reducer::Sum, [count * pixels, depth, 1]);
        let factor = Formula::With(Binary::Mul, (product.weight_zero_point - zero_point).into());
        let id = out.map(ElementType::I32, vec![sums], factor);
        groups.corrections = Some(PerGroup { id, offset: 0, group: pixels, pixel: 1 });
    }
}
