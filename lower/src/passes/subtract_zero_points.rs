//! Lets an integer product multiply its input as it is stored. The zero point is taken out afterwards, as its product
//! with each channel's sum of weights, which merges with the bias when the weights are constant.

use tosajit_frontend::ElementType;

use super::rewrite::{Rewritten, rewrite};
use crate::budget::Budget;
use crate::expr::Range;
use crate::formula::Formula;
use crate::layout::Layout;
use crate::target::Target;
use crate::tensors::{Def, Matrix, Product, Tensors, Weights, storage_bias};

pub fn subtract_zero_points<'a>(tensors: Tensors<'a>, budget: &Budget, _: &Target) -> Rewritten<'a> {
    rewrite(tensors, budget, |out, _, mut tensor| {
        let Def::Anchor(anchor) = &mut tensor.def else { return out.push(tensor) };
        let (input, len) = (anchor.input, tensor.len);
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
