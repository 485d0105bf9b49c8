//! Rewrites of operators that move data.

use super::{Outcome, Site};
use crate::graph::{AttrName, Attributes, ValueId};
use crate::operators::OpKind::*;

/// The longest list of tensors that level 8K allows.
const MAX_CONCAT_INPUTS: usize = 64;

fn signed(shape: &[usize]) -> Vec<i64> {
    shape.iter().map(|&size| size as i64).collect()
}

/// These operators can keep the type of their first operand only by copying it.
pub(super) fn drop_if_type_is_kept(site: &mut Site) -> Option<Outcome> {
    site.replace_by(site.op.operands[0])
}

/// Replaces a size of -1, or one that only the result's type tells, by its value.
pub(super) fn spell_out_sizes(site: &mut Site) -> Option<Outcome> {
    let (last, sizes) = (site.op.operands.len() - 1, signed(site.ty.shape()));
    if site.entries(site.op, last).as_ref() == Some(&sizes) {
        return None;
    }
    let sizes = site.shape(&sizes);
    site.set_operand(last, sizes)
}

/// A sum of floats starts from zero, which turns -0.0 into 0.0.
pub(super) fn drop_on_unit_axis(site: &mut Site) -> Option<Outcome> {
    let input = site.op.operands[0];
    let loses_sign = site.op.kind == ReduceSum && site.ty.element().is_float();
    (site.graph.shape(input)[site.op.axis()] == 1 && !loses_sign).then(|| site.replace_by(input))?
}

pub(super) fn index_on_unit_axis(site: &mut Site) -> Option<Outcome> {
    (site.graph.shape(site.op.operands[0])[site.op.axis()] == 1).then(|| site.replace_by_splat(0))?
}

pub(super) fn reshape_of_reshape(site: &mut Site) -> Option<Outcome> {
    site.set_operand(0, site.producer(Reshape)?.operands[0])
}

pub(super) fn reverse_of_reverse(site: &mut Site) -> Option<Outcome> {
    site.replace_by(site.producer(Reverse).filter(|inner| inner.axis() == site.op.axis())?.operands[0])
}

pub(super) fn drop_identity_transpose(site: &mut Site) -> Option<Outcome> {
    site.op.ints(AttrName::Perms).is_sorted().then(|| site.replace_by(site.op.operands[0]))?
}

pub(super) fn transpose_of_transpose(site: &mut Site) -> Option<Outcome> {
    let inner = site.producer(Transpose)?;
    let (input, first) = (inner.operands[0], inner.ints(AttrName::Perms));
    let perms: Vec<_> = site.op.ints(AttrName::Perms).iter().map(|&axis| first[axis as usize]).collect();
    site.op.attributes.set(AttrName::Perms, perms);
    site.set_operand(0, input)
}

/// A transpose that moves only axes of size 1 leaves the elements in their order.
pub(super) fn transpose_to_reshape(site: &mut Site) -> Option<Outcome> {
    let input = site.graph.shape(site.op.operands[0]);
    if !site.op.ints(AttrName::Perms).iter().filter(|&&axis| input[axis as usize] != 1).is_sorted() {
        return None;
    }
    let shape = site.shape(&signed(site.ty.shape()));
    (site.op.kind, site.op.attributes) = (Reshape, Attributes::new());
    site.op.operands.push(shape);
    Some(Outcome::Changed)
}

/// Makes a slice read `input`, at its start moved by `shift` on each axis, if it then lies within that.
fn slice_from(site: &mut Site, input: ValueId, shift: impl Fn(usize) -> i64) -> Option<Outcome> {
    let start = site.entries(site.op, 1)?.into_iter().enumerate().map(|(axis, start)| start + shift(axis));
    let (start, from) = (start.collect::<Vec<_>>(), site.graph.ty(input));
    let inside = |axis: usize| start[axis] >= 0 && start[axis] as usize + site.ty.shape()[axis] <= from.shape()[axis];
    if !from.is_static() || !(0..start.len()).all(inside) {
        return None;
    }
    site.op.operands[0] = input;
    let start = site.shape(&start);
    site.set_operand(1, start)
}

pub(super) fn slice_of_slice(site: &mut Site) -> Option<Outcome> {
    let inner = site.producer(Slice)?;
    let start = site.entries(inner, 1)?;
    slice_from(site, inner.operands[0], |axis| start[axis])
}

/// For a slice that touches no padding.
pub(super) fn slice_of_pad(site: &mut Site) -> Option<Outcome> {
    let pad = site.producer(Pad)?;
    let padding = site.entries(pad, 1)?;
    slice_from(site, pad.operands[0], |axis| -padding[2 * axis])
}

/// For a slice that lies within one input. A longer list is not searched, since many slices may share it.
pub(super) fn slice_of_concat(site: &mut Site) -> Option<Outcome> {
    let concat = site.producer(Concat).filter(|concat| concat.operands.len() <= MAX_CONCAT_INPUTS)?;
    let (axis, mut before) = (concat.axis(), 0);
    let start = site.entries(site.op, 1)?[axis];
    for &input in &concat.operands {
        let size = Some(site.graph.ty(input)).filter(|ty| ty.is_static())?.shape()[axis] as i64;
        if start < before + size {
            return slice_from(site, input, |other| if other == axis { -before } else { 0 });
        }
        before += size;
    }
    None
}

pub(super) fn concat_of_concat(site: &mut Site) -> Option<Outcome> {
    let mut inputs = Vec::new();
    for &operand in &site.op.operands {
        match site.graph.producer(operand).filter(|inner| inner.kind == Concat && inner.axis() == site.op.axis()) {
            Some(inner) => inputs.extend(inner.operands.iter().take(MAX_CONCAT_INPUTS + 1)),
            None => inputs.push(operand),
        }
        if inputs.len() > MAX_CONCAT_INPUTS {
            return None;
        }
    }
    (inputs != site.op.operands).then(|| {
        site.op.operands = inputs;
        Outcome::Changed
    })
}

/// Equal constants are one value by now, so the operands can be compared.
pub(super) fn pad_of_pad(site: &mut Site) -> Option<Outcome> {
    let inner = site.producer(Pad).filter(|inner| inner.operands[2] == site.op.operands[2])?;
    let sums = site.entries(inner, 1)?.into_iter().zip(site.entries(site.op, 1)?).map(|(a, b)| a.checked_add(b));
    let (input, padding) = (inner.operands[0], sums.collect::<Option<Vec<_>>>()?);
    site.op.operands[1] = site.shape(&padding);
    site.set_operand(0, input)
}

/// ROW_GATHER takes types that GATHER does not, so the guard asks GATHER's declaration.
pub(super) fn row_gather_to_gather(site: &mut Site) -> Option<Outcome> {
    let types = [site.ty.element(), site.graph.element(site.op.operands[1])];
    if site.graph.constant(site.op.operands[2])?.int(0) != 1 || Gather.signature().requirements(&types).is_empty() {
        return None;
    }
    site.op.kind = Gather;
    site.op.operands.truncate(2);
    Some(Outcome::Changed)
}
