//! Gives each product the multiply-accumulate that the target does best.

use super::lay_out_weights::constant_weights;
use super::rewrite::{Rewritten, rewrite};
use crate::budget::Budget;
use crate::choose::Needs;
use crate::cost::Epilogue;
use crate::ir::Elem;
use crate::layout::Layout;
use crate::target::{Int8Dot, Sharing, Target};
use crate::tensors::{Anchor, AnchorKind, Def, Halves, Multiply, Product, Tensors, Weights, fit_nibbles};

/// The least depth and channels of a product whose input is paired beforehand.
const MIN_PAIRED: usize = 64;
/// Stands for the one that the fusion will find.
const USUAL_EPILOGUE: Epilogue = Epilogue { operations: 5, stored: Elem::I32 };

pub fn choose_multiplies<'a>(tensors: Tensors<'a>, budget: &Budget, target: &Target) -> Rewritten<'a> {
    rewrite(tensors, budget, |out, _, mut tensor| {
        let Def::Anchor(anchor) = &mut tensor.def else { return out.push(tensor) };
        let Some(product) = anchor.product() else { return out.push(tensor) };
        let (elem, len) = (out[anchor.input].elem, out[anchor.input].len);
        let halves = product.halves.filter(|_| has_plain_weights(product));
        let mut multiply = in_vectors(&out.tensors, anchor, product, halves, target);
        // Outer products of bf16 flush subnormals too.
        let half =
            halves.map(|halves| halves.elem).filter(|&half| half == Elem::F16 || may_flush(&out.tensors, product));
        if let Some(outer) = in_matrix(anchor, half.unwrap_or(elem), multiply, target) {
            multiply = outer;
        } else if elem == Elem::I8 && pairs_pixels(anchor, target) {
            let depth = anchor.window.input[3];
            let axes = [(len / depth / 2, 2 * depth), (depth / 8, 8), (2, depth), (8, 1)];
            anchor.input = out.view(anchor.input, Layout::forward(axes, 0));
            multiply = Multiply::MATRICES;
        }
        anchor.product_mut().into_iter().for_each(|product| product.multiply = multiply);
        out.push(tensor)
    })
}

fn in_vectors(
    tensors: &Tensors,
    anchor: &Anchor,
    product: &Product,
    halves: Option<Halves>,
    target: &Target,
) -> Multiply {
    let (elem, isa, [.., channels]) = (tensors[anchor.input].elem, &target.isa, anchor.window.output);
    let is_constant =
        constant_weights(tensors, anchor).is_some() || matches!(product.weights, Weights::Constant { .. });
    let has_unsigned_weights = product.groups.as_ref().is_some_and(|groups| {
        isa.int8_dot == Int8Dot::UnsignedQuads || isa.int8_dot == Int8Dot::Pairs && fit_nibbles(groups.extremes)
    });
    match halves {
        // Weights that are read where they lie are not interleaved for a dot product.
        _ if anchor.is_depthwise() && !is_constant => Multiply::plain(elem),
        // A few channels are better off with their sums along the lanes, which f16 cannot have.
        Some(Halves { are_sums: true, .. }) if isa.halves.f16 && is_constant && channels > target.lanes() => {
            Multiply::HALVES
        }
        Some(Halves { elem: Elem::F16, .. }) if isa.halves.f16_products => Multiply::of(Elem::F16, 1),
        Some(Halves { elem: Elem::BF16, .. }) if isa.halves.bf16_products && !anchor.is_depthwise() => {
            // What lies past an odd run may be an infinity, which no weight of 0 would cancel.
            let has_pairs = anchor.window.input[3].is_multiple_of(2) && may_flush(tensors, product);
            Multiply::of(Elem::BF16, 1 + usize::from(has_pairs))
        }
        _ if elem == Elem::I8 && has_unsigned_weights => Multiply::UNSIGNED_WEIGHTS,
        _ => best_multiply(elem, isa.int8_dot),
    }
}

fn has_plain_weights(product: &Product) -> bool {
    !matches!(&product.weights, Weights::Constant { encoded, .. } if encoded.blocks.is_some())
}

/// The specification lets an operator flush the subnormals of bf16. That is not done where the graph asks for
/// `local_bound`, nor where a weight is known to be lost by it.
fn may_flush(tensors: &Tensors, product: &Product) -> bool {
    let constant = match &product.weights {
        Weights::Constant { encoded, .. } => Some(&encoded.values),
        Weights::Matrix { id, .. } => tensors.data(*id),
        _ => None,
    };
    // They are bf16, or f32 whose top halves are.
    let is_subnormal = |weight: &[u8]| matches!(*weight, [.., low, high] if high & 0x7f == 0 && matches!(low, 1..0x80));
    let is_lost = constant.is_some_and(|data| data.stored_bytes().chunks(data.element().bytes()).any(is_subnormal));
    !product.is_local && !is_lost
}

/// The outer products of `elem`s, if the estimate prefers them to `other`.
fn in_matrix(Anchor { window, kind, .. }: &Anchor, elem: Elem, other: Multiply, target: &Target) -> Option<Multiply> {
    let AnchorKind::Contraction(product @ Product { groups: None, .. }) = kind else { return None };
    target.isa.matrix_side.filter(|_| matches!(elem, Elem::I8 | Elem::F16 | Elem::BF16 | Elem::F32))?;
    let ([images, height, width, channels], outer) = (window.output, Multiply::outer(elem));
    let mut needs =
        Needs { allows_matrices: true, epilogue: USUAL_EPILOGUE, ..Needs::of(window, product, product.batches()) };
    let mut count = product.batches();
    if window.taps() > 1 {
        // The rows are not evenly spaced, and the taps of each adjoin.
        (needs.extents, count) = ([height, width, channels], images);
        (needs.runs, needs.run) = (window.kernel[0], window.kernel[1] * window.input[3]);
    }
    let cost = |multiply: Multiply| {
        count as f64 * Needs { multiply, ..needs }.least_cost(&target.with_sums_in(multiply.accumulator))
    };
    let pays = || cost(outer) + target.tuning.prices.streaming_entry < cost(other);
    (target.tuning.always_streams || needs.extents[0] * needs.extents[1] > 1 && pays()).then_some(outer)
}

pub fn best_multiply(elem: Elem, dot: Int8Dot) -> Multiply {
    match (elem, dot) {
        (Elem::I8, Int8Dot::UnsignedQuads) => Multiply { input: Elem::U8, ..Multiply::of(Elem::I8, 4) },
        (Elem::I8, Int8Dot::SignedQuads | Int8Dot::ComposedQuads | Int8Dot::Matrix) => Multiply::of(Elem::I8, 4),
        (Elem::I8 | Elem::I16, Int8Dot::Pairs | Int8Dot::UnsignedQuads) => Multiply::of(Elem::I16, 2),
        (Elem::I8 | Elem::I16, _) => Multiply::of(Elem::I16, 1),
        (Elem::F16, _) => Multiply::HALVES,
        _ => Multiply::plain(elem),
    }
}

/// Whether it pays to copy the input into the order of `Multiply::MATRICES` once, and not for each tile of channels.
fn pairs_pixels(Anchor { window, kind, .. }: &Anchor, target: &Target) -> bool {
    let ([.., width, depth], channels) = (window.input, window.output[3]);
    // Weights that outer products may share are not in that order.
    let may_share = target.isa.matrix_side.is_some() && target.sharing != Sharing::Nothing;
    (target.isa.int8_dot == Int8Dot::Matrix && !may_share)
        && matches!(kind, AnchorKind::Contraction(product) if product.weight_zero_point == 0)
        && (window.kernel, window.stride, window.pad) == ([1; 2], [1; 2], [0; 4])
        && (width % 2 == 0 && depth % 8 == 0 && depth.min(channels) >= MIN_PAIRED)
}
