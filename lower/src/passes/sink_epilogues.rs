//! Does to each phase of a transposed convolution what is done to their assembly, so that it joins the phase's kernel.

use rustc_hash::FxHashSet;

use super::rewrite::{Rewritten, rewrite};
use crate::budget::Budget;
use crate::formula::Formula;
use crate::tensors::{Builder, Def, Id, Piece, Tensor, Tensors};

pub fn sink_epilogues<'a>(tensors: Tensors<'a>, budget: &Budget) -> Rewritten<'a> {
    let uses = tensors.uses();
    // Assemblies of phases that have one user. Whatever reached past a shared one would be one more reader of each phase.
    let mut open = FxHashSet::default();
    rewrite(tensors, budget, |out, old, tensor| {
        let new = match &tensor.def {
            Def::Map { operands, formula } => sunk(out, &open, &tensor, operands, formula),
            _ => None,
        };
        let new = new.unwrap_or_else(|| out.push(tensor));
        if uses[old.0] == 1 && matches!(out[new].def, Def::Assemble { phased: true, .. }) {
            open.insert(new);
        }
        new
    })
}

/// The map as an assembly, if one of its operands is `open`.
fn sunk(out: &mut Builder, open: &FxHashSet<Id>, map: &Tensor, operands: &[Id], formula: &Formula) -> Option<Id> {
    let &whole = operands.iter().find(|id| open.contains(id))?;
    let Def::Assemble { pieces, .. } = out[whole].def.clone() else { return None };
    let map_piece = |piece: Piece| {
        let part = |&id: &Id| if id == whole { piece.source } else { out.view(id, piece.layout.clone()) };
        let parts: Vec<Id> = operands.iter().map(part).collect();
        Piece { source: out.map_within(map.elem, map.range, parts, formula.clone()), ..piece }
    };
    let pieces = pieces.into_iter().map(map_piece).collect();
    Some(out.add(map.len, map.elem, map.range, Def::Assemble { pieces, phased: true }))
}
