//! Copies a region tensor by tensor, which is how a pass adds tensors to it.

use crate::budget::Budget;
use crate::error::Error;
use crate::tensors::{Builder, Def, Id, Tensor, Tensors};

pub type Rewritten<'a> = Result<Tensors<'a>, Error>;

/// Has `replace` add what stands for each tensor. It is given the old id, and the tensor with its operands renamed.
pub fn rewrite<'a>(
    old: Tensors<'a>,
    budget: &Budget,
    mut replace: impl FnMut(&mut Builder<'a, '_>, Id, Tensor<'a>) -> Id,
) -> Rewritten<'a> {
    let (mut out, mut ids) = (Builder::new(budget), Vec::<Id>::with_capacity(old.all.len()));
    out.tensors.all.reserve(old.all.len());
    for (index, tensor) in old.all.into_iter().enumerate() {
        out.origin = tensor.origin;
        let renamed = Tensor { def: tensor.def.with_operands(|id| ids[id.0]), ..tensor };
        ids.push(replace(&mut out, Id(index), renamed));
        budget.check(out.origin)?;
    }
    out.set_outputs(old.outputs.iter().map(|id| ids[id.0]));
    Ok(Tensors { inputs: old.inputs.iter().map(|id| ids[id.0]).collect(), effects: old.effects, ..out.tensors })
}

/// Drops the tensors that no output or effect depends on.
pub fn without_unused(old: Tensors) -> Tensors {
    let mut used = vec![false; old.all.len()];
    old.outputs.iter().for_each(|id| used[id.0] = true);
    for (index, tensor) in old.all.iter().enumerate().rev() {
        used[index] |= matches!(tensor.def, Def::Input(_) | Def::Effect(_) | Def::Result);
        if used[index] {
            tensor.def.operands().into_iter().for_each(|operand| used[operand.0] = true);
        }
    }
    if !used.contains(&false) {
        return old;
    }
    let (mut all, mut ids) = (Vec::with_capacity(old.all.len()), Vec::<Id>::with_capacity(old.all.len()));
    for (tensor, used) in old.all.into_iter().zip(used) {
        ids.push(Id(all.len()));
        all.extend(used.then(|| Tensor { def: tensor.def.with_operands(|id| ids[id.0]), ..tensor }));
    }
    let [inputs, outputs] = [old.inputs, old.outputs].map(|ports| ports.iter().map(|id| ids[id.0]).collect());
    Tensors { all, inputs, outputs, effects: old.effects }
}
