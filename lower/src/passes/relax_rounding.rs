//! Tells a rescale of the clamp that is its only user. Below the clamp's floor its rounding then does not matter, and
//! after a ReLU that is wherever double rounding would need the sign of its input.

use super::rewrite::Rewritten;
use crate::budget::Budget;
use crate::formula::Formula;
use crate::tensors::{Def, Tensors};

pub fn relax_rounding<'a>(mut tensors: Tensors<'a>, _: &Budget) -> Rewritten<'a> {
    let uses = tensors.uses();
    for id in tensors.ids() {
        let Def::Map { operands, formula: Formula::Clamp(range) } = &tensors[id].def else { continue };
        let (source, floor) = (operands[0], range.min);
        if let Def::Map { formula: Formula::Rescale(rescale), .. } = &mut tensors.all[source.0].def
            && uses[source.0] == 1
            && !rescale.output_unsigned
        {
            rescale.floor = Some(floor);
        }
    }
    Ok(tensors)
}
