//! Rewrites of convolutions, pools and RESIZE.
//!
//! A pad never joins an average pool: the pool's own padding does not count towards its divisor.

use super::{Outcome, Site};
use crate::graph::{AttrName, NanMode, ResizeMode, Tensor, ValueId};
use crate::operators::OpKind::*;

/// The most padding that level 8K allows an operator.
const MAX_PAD: i64 = 8192;

/// An adaptive pool whose window is known is a plain one.
pub(super) fn fix_adaptive_pool(site: &mut Site) -> Option<Outcome> {
    let first = site.op.operands.len() - 3;
    let window = (first..first + 3).map(|operand| site.entries(site.op, operand)).collect::<Option<Vec<_>>>()?;
    for (name, values) in [AttrName::Kernel, AttrName::Stride, AttrName::Pad].into_iter().zip(window) {
        site.op.attributes.set(name, values);
    }
    site.op.operands.truncate(first);
    site.op.kind = if site.op.kind == AvgPool2dAdaptive { AvgPool2d } else { MaxPool2d };
    Some(Outcome::Changed)
}

/// If the input is padded on its spatial axes alone: what was padded, the constant, and that padding with the
/// operator's own.
fn spatial_pad<'a>(site: &'a Site) -> Option<(ValueId, &'a Tensor, Vec<i64>)> {
    let pad = site.producer(Pad)?;
    let [0, 0, ref spatial @ .., 0, 0] = site.entries(pad, 1)?[..] else { return None };
    let total = spatial.iter().zip(site.op.ints(AttrName::Pad)).map(|(added, own)| added.saturating_add(*own));
    let total = Some(total.collect::<Vec<_>>()).filter(|total| total.iter().all(|&pad| pad <= MAX_PAD))?;
    Some((pad.operands[0], site.graph.constant(pad.operands[2])?, total))
}

/// A convolution's own padding adds nothing to a sum, and neither does a pixel that equals the input zero point.
pub(super) fn pad_into_convolution(site: &mut Site) -> Option<Outcome> {
    let (input, fill, total) = spatial_pad(site)?;
    if fill.float(0) != site.graph.constant(site.op.operands[3])?.float(0) {
        return None;
    }
    if site.ty.element().is_float() {
        // Zero times an infinite weight is NaN, which would be lost.
        let weight = site.graph.constant(site.op.operands[1])?;
        let stored = if weight.is_splat() { 1 } else { weight.len() };
        if !(0..stored).all(|index| weight.float(index).is_finite()) {
            return None;
        }
    }
    site.op.attributes.set(AttrName::Pad, total);
    site.set_operand(0, input)
}

/// The least value never wins a window that holds any input, unless all of that is NaN and ignored.
pub(super) fn pad_into_max_pool(site: &mut Site) -> Option<Outcome> {
    let (input, fill, total) = spatial_pad(site)?;
    let never_wins = match fill.element().is_float() {
        true => fill.float(0) == f64::NEG_INFINITY && site.op.nan_mode() == NanMode::Propagate,
        false => fill.int(0) == fill.element().int_range().0,
    };
    let kernel = site.op.ints(AttrName::Kernel);
    if !never_wins || (0..4).any(|side| total[side] >= kernel[side / 2]) {
        return None;
    }
    site.op.attributes.set(AttrName::Pad, total);
    site.set_operand(0, input)
}

/// If the shape is kept and each window holds one pixel, that is the pixel in its place. An average of floats starts
/// from zero, which turns -0.0 into 0.0.
pub(super) fn drop_unit_pool(site: &mut Site) -> Option<Outcome> {
    let (op, input) = (&site.op, site.op.operands[0]);
    let single = (0..2).all(|axis| op.ints(AttrName::Kernel)[axis] == 1 || site.graph.shape(input)[1 + axis] == 1);
    let exact = op.kind == MaxPool2d || (!site.ty.element().is_float() && op.operands[1] == op.operands[2]);
    (single && exact).then(|| site.replace_by(input))?
}

/// Not for BILINEAR, which gives NaN beside an infinity even where its weight is zero.
pub(super) fn drop_unit_resize(site: &mut Site) -> Option<Outcome> {
    let (scale, offset) = (site.entries(site.op, 1)?, site.entries(site.op, 2)?);
    let samples_in_place = scale[0] == scale[1] && scale[2] == scale[3] && offset == [0, 0];
    (samples_in_place && site.op.resize_mode() == ResizeMode::NearestNeighbor)
        .then(|| site.replace_by(site.op.operands[0]))?
}
