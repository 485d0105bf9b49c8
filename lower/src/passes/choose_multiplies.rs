//! Gives each product of narrow integers the multiply-accumulate that the target does best.

use super::lay_out_weights::constant_weights;
use super::rewrite::{Rewritten, rewrite};
use crate::budget::Budget;
use crate::ir::Elem;
use crate::layout::Layout;
use crate::target::{Int8Dot, Target};
use crate::tensors::{Anchor, AnchorKind, Def, Multiply, Tensors, fit_nibbles};

/// The least depth and channels of a product whose input is paired beforehand.
const MIN_PAIRED: usize = 64;

pub fn choose_multiplies<'a>(tensors: Tensors<'a>, budget: &Budget, target: &Target) -> Rewritten<'a> {
    rewrite(tensors, budget, |out, _, mut tensor| {
        let Def::Anchor(anchor) = &mut tensor.def else { return out.push(tensor) };
        let (elem, len) = (out[anchor.input].elem, out[anchor.input].len);
        let multiply = if elem == Elem::I8 && target.isa.int8_dot == Int8Dot::Matrix && pairs_pixels(anchor) {
            let depth = anchor.window.input[3];
            let axes = [(len / depth / 2, 2 * depth), (depth / 8, 8), (2, depth), (8, 1)];
            anchor.input = out.view(anchor.input, Layout::forward(axes, 0));
            Multiply::MATRICES
        } else if anchor.is_depthwise() && constant_weights(&out.tensors, anchor).is_none() {
            // Weights that are read where they lie are not interleaved for a dot product.
            Multiply::plain(elem)
        } else if let Some(groups) = anchor.product().and_then(|product| product.groups.as_ref())
            && elem == Elem::I8
            && (target.isa.int8_dot == Int8Dot::UnsignedQuads
                || target.isa.int8_dot == Int8Dot::Pairs && fit_nibbles(groups.extremes))
        {
            Multiply::UNSIGNED_WEIGHTS
        } else {
            best_multiply(elem, target.isa.int8_dot)
        };
        anchor.product_mut().into_iter().for_each(|product| product.multiply = multiply);
        out.push(tensor)
    })
}

pub fn best_multiply(elem: Elem, dot: Int8Dot) -> Multiply {
    let (input, weight, depth) = match (elem, dot) {
        (Elem::I8, Int8Dot::UnsignedQuads) => (Elem::U8, Elem::I8, 4),
        (Elem::I8, Int8Dot::SignedQuads | Int8Dot::ComposedQuads | Int8Dot::Matrix) => (Elem::I8, Elem::I8, 4),
        (Elem::I8 | Elem::I16, Int8Dot::Pairs | Int8Dot::UnsignedQuads) => (Elem::I16, Elem::I16, 2),
        (Elem::I8 | Elem::I16, _) => (Elem::I16, Elem::I16, 1),
        _ => return Multiply::plain(elem),
    };
    Multiply { input, weight, depth }
}

/// Whether it pays to copy the input into the order of `Multiply::MATRICES` once, and not for each tile of channels.
fn pairs_pixels(Anchor { window, kind, .. }: &Anchor) -> bool {
    let ([.., width, depth], channels) = (window.input, window.output[3]);
    matches!(kind, AnchorKind::Contraction(product) if product.weight_zero_point == 0)
        && (window.kernel, window.stride, window.pad) == ([1; 2], [1; 2], [0; 4])
        && (width % 2 == 0 && depth % 8 == 0 && depth.min(channels) >= MIN_PAIRED)
}
