//! Gathers from the operands of a map, and then maps only what was gathered.

use rustc_hash::FxHashSet;

use super::rewrite::{Rewritten, rewrite};
use crate::budget::Budget;
use crate::domain::strides_through;
use crate::layout::Layout;
use crate::tensors::{Builder, Def, Id, Index, Tensor, Tensors};

/// A gather goes up at most this many maps and views.
const MAX_DEPTH: usize = 32;

pub fn gather_first<'a>(tensors: Tensors<'a>, budget: &Budget) -> Rewritten<'a> {
    // The maps that nothing needs whole: all that uses them is one gather, or more such maps.
    let mut wanted_whole = vec![false; tensors.all.len()];
    tensors.outputs.iter().for_each(|id| wanted_whole[id.0] = true);
    for id in tensors.ids().rev() {
        let passes_on = |operand: Id| match &tensors[id].def {
            Def::Gather { values, index, .. } => {
                operand == *values && operand != index.indices && 2 * tensors[id].len <= tensors[operand].len
            }
            Def::Map { .. } | Def::View { .. } => !wanted_whole[id.0],
            _ => false,
        };
        let whole: Vec<Id> = tensors[id].def.operands().into_iter().filter(|&operand| !passes_on(operand)).collect();
        whole.into_iter().for_each(|operand| wanted_whole[operand.0] = true);
    }
    let (uses, mut open) = (tensors.uses(), FxHashSet::default());
    rewrite(tensors, budget, |out, old, tensor| {
        let new = match &tensor.def {
            Def::Gather { values, layout, index } if open.contains(values) => {
                gathered(out, &open, *values, layout, index, MAX_DEPTH)
            }
            _ => out.push(tensor),
        };
        if !wanted_whole[old.0] && (uses[old.0] == 1 || matches!(out[new].def, Def::View { .. })) {
            open.insert(new);
        }
        new
    })
}

fn gathered(out: &mut Builder, open: &FxHashSet<Id>, values: Id, layout: &Layout, index: &Index, depth: usize) -> Id {
    let (tensor, len) = (out[values].clone(), layout.len());
    match &tensor.def {
        _ if depth == 0 || !open.contains(&values) => {}
        // One operand at least must be gathered, so that the indices are still checked.
        Def::Map { operands, .. } if operands.iter().any(|&id| !is_uniform(&out[id])) => {
            let def = tensor.def.clone().with_operands(|id| match is_uniform(&out[id]) {
                true => out.view(id, Layout::new([(len, 0)], 0)),
                false => gathered(out, open, id, layout, index, depth - 1),
            });
            return out.push(Tensor { len, def, ..tensor });
        }
        Def::View { source, layout: inner } => {
            if let Some((layout, stride)) = strides_through(layout, (index.max + 1, index.stride), inner) {
                return gathered(out, open, *source, &layout, &Index { stride, ..index.clone() }, depth - 1);
            }
        }
        _ => {}
    }
    out.add_moved(values, len, Def::Gather { values, layout: layout.clone(), index: index.clone() })
}

fn is_uniform(tensor: &Tensor) -> bool {
    matches!(&tensor.def, Def::Constant { data, .. } if data.is_splat())
}
