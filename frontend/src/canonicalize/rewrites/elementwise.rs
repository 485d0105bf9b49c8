//! Rewrites of elementwise operators.

use super::{Outcome, Site};
use crate::graph::ElementType::{self, *};
use crate::graph::{AttrName, NanMode, Tensor};
use crate::operators::OpKind::*;

/// The bits of every element of an operand, if it is a constant that holds just one value.
fn uniform(site: &Site, operand: usize) -> Option<Tensor> {
    /// Many operators may share a constant, so a longer one counts only if it is a splat.
    const MAX_SCANNED: usize = 4096;
    let tensor = site.graph.constant(site.op.operands[operand])?;
    let first = tensor.int(0);
    let same = tensor.is_splat() || (tensor.len() <= MAX_SCANNED && tensor.stored_ints().all(|bits| bits == first));
    same.then(|| tensor.splat(&[]))
}

/// `x + 0`, `x - 0`, `x * 1` and `x / 1`. The zero that leaves every float as it is, -0.0 too, is -0.0 for a sum.
pub(super) fn drop_neutral_operand(site: &mut Site) -> Option<Outcome> {
    let neutral: f64 = match site.op.kind {
        Add if site.ty.element().is_float() => -0.0,
        Add | Sub => 0.0,
        Mul => Some(site.graph.constant(site.op.operands[2])?.int(0))
            .filter(|shift| (0..31).contains(shift))
            .map(|shift| f64::from(1 << shift))?,
        _ => 1.0,
    };
    let sides: &[usize] = if matches!(site.op.kind, Add | Mul) { &[1, 0] } else { &[1] };
    let is_neutral =
        |side: usize| uniform(site, side).is_some_and(|value| value.float(0).to_bits() == neutral.to_bits());
    sides.iter().filter(|&&side| is_neutral(side)).find_map(|side| site.replace_by(site.op.operands[1 - side]))
}

/// Not for floats, where an infinity gives NaN and the sign of the zero depends on the other factor.
pub(super) fn multiply_by_zero(site: &mut Site) -> Option<Outcome> {
    let has_zero = (0..2).any(|side| uniform(site, side).is_some_and(|value| value.int(0) == 0));
    (has_zero && !site.ty.element().is_float()).then(|| site.replace_by_splat(0))?
}

/// Not for floats, since NaN does not equal itself.
pub(super) fn compare_with_itself(site: &mut Site) -> Option<Outcome> {
    let (a, b) = (site.op.operands[0], site.op.operands[1]);
    (a == b && !site.graph.element(a).is_float()).then(|| site.replace_by_splat((site.op.kind != Greater).into()))?
}

pub(super) fn drop_decided_select(site: &mut Site) -> Option<Outcome> {
    let (yes, no) = (site.op.operands[1], site.op.operands[2]);
    site.replace_by(if yes == no || uniform(site, 0)?.int(0) != 0 { yes } else { no })
}

pub(super) fn select_of_not(site: &mut Site) -> Option<Outcome> {
    let condition = site.producer(LogicalNot)?.operands[0];
    site.op.operands.swap(1, 2);
    site.set_operand(0, condition)
}

/// Negating an integer saturates, so only that of floats is undone.
pub(super) fn undo_itself(site: &mut Site) -> Option<Outcome> {
    let exact = site.op.kind != Negate || site.ty.element().is_float();
    site.replace_by(site.producer(site.op.kind).filter(|_| exact)?.operands[0])
}

pub(super) fn repeat_itself(site: &mut Site) -> Option<Outcome> {
    site.producer(site.op.kind).and_then(|_| site.replace_by(site.op.operands[0]))
}

/// A cast to a type that holds every value of the first, and back.
pub(super) fn cast_there_and_back(site: &mut Site) -> Option<Outcome> {
    let inner = site.producer(Cast)?;
    let (narrow, wide) = (site.ty.element(), site.graph.element(inner.result()));
    (holds(wide, narrow) && !(wide.is_float() && inner.flag(AttrName::InputUnsigned)))
        .then(|| site.replace_by(inner.operands[0]))?
}

/// A cast to a wider type of the same sort, which changes no value, and then on to a third type.
pub(super) fn cast_of_widening_cast(site: &mut Site) -> Option<Outcome> {
    let inner = site.producer(Cast)?;
    let (input, attributes) = (inner.operands[0], inner.attributes.clone());
    let (from, wide, to) = (site.graph.element(input), site.graph.element(inner.result()), site.ty.element());
    if from.is_float() != wide.is_float() || !holds(wide, from) || site.op.flag(AttrName::InputUnsigned) {
        return None;
    }
    // CAST lacks many pairs of types, and has some only in a later version or the other profile.
    let way = |types: [ElementType; 2]| Cast.signature().requirements(&types).pop();
    let (direct, steps) = (way([from, to])?, [way([from, wide])?, way([wide, to])?]);
    let available = steps.iter().any(|step| step.since >= direct.since)
        && steps.iter().any(|step| step.profiles.iter().all(|profile| direct.profiles.contains(profile)));
    site.op.attributes = available.then_some(attributes)?;
    site.set_operand(0, input)
}

fn holds(wide: ElementType, narrow: ElementType) -> bool {
    match (wide.is_float(), narrow.is_float()) {
        _ if wide.is_scaled() || narrow.is_scaled() => false,
        (true, true) | (false, false) => wide.bits() > narrow.bits(),
        (true, false) => matches!((wide, narrow), (F16 | BF16 | F32 | F64, Bool | I8) | (F32 | F64, I16) | (F64, I32)),
        (false, true) => false,
    }
}

/// A float clamp that ignores NaN replaces it, whatever its bounds.
pub(super) fn drop_full_range_clamp(site: &mut Site) -> Option<Outcome> {
    let (op, element) = (&site.op, site.ty.element());
    let spans = if element.is_float() {
        let bounds = (op.float(AttrName::MinVal), op.float(AttrName::MaxVal));
        bounds == (f64::NEG_INFINITY, f64::INFINITY) && op.nan_mode() == NanMode::Propagate
    } else {
        (op.int(AttrName::MinVal), op.int(AttrName::MaxVal)) == element.int_range()
    };
    spans.then(|| site.replace_by(op.operands[0]))?
}

/// For ranges that overlap. Ties between 0.0 and -0.0 go as they do in the two clamps.
pub(super) fn clamp_of_clamp(site: &mut Site) -> Option<Outcome> {
    use AttrName::{MaxVal, MinVal};
    let (inner, outer) = (site.producer(Clamp)?, &*site.op);
    let (input, mut attributes) = (inner.operands[0], inner.attributes.clone());
    if site.ty.element().is_float() {
        // The outer clamp would turn a NaN into its own lower bound, not into that of both.
        if (inner.nan_mode(), outer.nan_mode()) == (NanMode::Propagate, NanMode::Ignore) {
            return None;
        }
        let low = if inner.float(MinVal) >= outer.float(MinVal) { inner } else { outer }.float(MinVal);
        let high = if inner.float(MaxVal) < outer.float(MaxVal) { inner } else { outer }.float(MaxVal);
        attributes = (low < high).then(|| attributes.with(MinVal, low).with(MaxVal, high))?;
    } else {
        let (low, high) = (inner.int(MinVal).max(outer.int(MinVal)), inner.int(MaxVal).min(outer.int(MaxVal)));
        attributes = (low <= high).then(|| attributes.with(MinVal, low).with(MaxVal, high))?;
    }
    site.op.attributes = attributes;
    site.set_operand(0, input)
}
