//! The rules of block scaling, both for the block-scaled types and for values that have a tensor of scales beside them.

use super::size::{Shape, Size, combine, shape_of, unknown};
use super::{Checker, Rule};
use crate::graph::{Attr, AttrName, BLOCK, BlockSize, Type};
use crate::operators::OpKind::*;

const BLOCK_SIZE: Size = Size(Some(BLOCK as i128));

/// The shape of the scales for `values`. The rule lacks its subject.
pub(super) fn scales_of(values: &[Size]) -> Rule<Shape> {
    let (last, outer) = values.split_last().ok_or("has rank 0, but blocks lie along a last dimension")?;
    let ragged = || format!("has the shape {values:?}, whose last dimension is no multiple of the block size {BLOCK}");
    Ok(outer.iter().copied().chain([last.divide(BLOCK_SIZE).ok_or_else(ragged)?]).collect())
}

/// That a block-scaled type is made of whole blocks. The rule lacks its subject.
pub(super) fn check_blocks(ty: &Type) -> Rule {
    ty.element().is_scaled().then(|| shape_of(ty)).flatten().map_or(Ok(()), |shape| scales_of(&shape).map(drop))
}

impl Checker<'_> {
    /// As `shape`, with what the operand's scales tell if they are the next operand.
    pub(super) fn shape_with_scales(&self, operand: usize) -> Rule<Option<Shape>> {
        let rank = self.ty(operand).rank().or(self.ty(operand + 1).rank());
        let Some(rank) = rank else { return Ok(None) };
        let (values, mut found) =
            (self.shape(operand).unwrap_or_else(|| unknown(rank)), self.ranked(operand + 1, rank));
        let expected = scales_of(&values).map_err(|broken| broken.about(self.operand_name(operand)))?;
        let (name, of) = (self.operand_name(operand + 1), self.operand_name(operand));
        found = combine(&expected, &found, Size::unify).ok_or_else(|| {
            format!(
                "{name} must have the shape {expected:?}, one scale for each {BLOCK} values of {of}, found {found:?}"
            )
        })?;
        found[rank - 1] = found[rank - 1] * BLOCK_SIZE;
        Ok(Some(found))
    }

    /// That an operator moves whole blocks, and is given the block size that its operands have.
    pub(super) fn check_block_attributes(&self) -> Rule {
        if let Some(&Attr::BlockSize(found)) = self.op.attributes.get(AttrName::BlockSize) {
            let (expected, with) = match self.op.kind {
                ReshapeUnscaled | RowGatherUnscaled => (BlockSize::One, "without"),
                _ => (BlockSize::ThirtyTwo, "with"),
            };
            let wrong = || format!("block_size must be {} {with} scales, found {}", expected.name(), found.name());
            ensure!(found == expected, wrong());
        }
        let is_scaled = || self.element(0).is_scaled();
        match self.op.kind {
            Transpose if is_scaled() => {
                let perms = self.op.ints(AttrName::Perms);
                let stays = perms.last().is_none_or(|&last| last == perms.len() as i64 - 1);
                ensure!(
                    stays,
                    format!("the last axis of a block-scaled tensor must stay last, but perms is {perms:?}")
                );
            }
            Slice if is_scaled() => {
                let start = self.entries(1);
                let aligned = start.last().is_none_or(|last| last.divide(BLOCK_SIZE).is_some());
                ensure!(aligned, format!("start must end with a multiple of the block size {BLOCK}, found {start:?}"));
            }
            _ => {}
        }
        Ok(())
    }
}
