//! Gives an anchor that multiplies floats of 16 bits their bits, in place of the f32 that they were decoded to.

use rustc_hash::FxHashMap;
use tosajit_frontend as frontend;

use super::rewrite::{Rewritten, rewrite};
use crate::budget::Budget;
use crate::formula::Formula;
use crate::ir::Elem;
use crate::target::Target;
use crate::tensors::{Builder, Def, Id, Piece, Product, Tensors, Weights, element_of};

pub fn keep_halves<'a>(tensors: Tensors<'a>, budget: &Budget, _: &Target) -> Rewritten<'a> {
    let mut known = FxHashMap::default();
    rewrite(tensors, budget, |out, _, mut tensor| {
        if let Def::Anchor(anchor) = &mut tensor.def
            && let Some(half) = anchor.input_elem().filter(|elem| elem.is_half())
        {
            let mut bits = Bits { out, half, known: &mut known };
            anchor.input = bits.of(anchor.input);
            if let Some(Product { weights: Weights::Matrix { id, .. }, .. }) = anchor.product_mut() {
                *id = bits.of(*id);
            }
        }
        out.push(tensor)
    })
}

struct Bits<'p, 'a, 'b> {
    out: &'p mut Builder<'a, 'b>,
    half: Elem,
    known: &'p mut FxHashMap<(Id, Elem), Id>,
}

impl Bits<'_, '_, '_> {
    /// The moves between a decoding and its use are done on the bits.
    fn of(&mut self, id: Id) -> Id {
        if let Some(&bits) = self.known.get(&(id, self.half)) {
            return bits;
        }
        let (element, len) = (element_of(self.half), self.out[id].len);
        let bits = match self.out[id].def.clone() {
            _ if self.out[id].elem != Elem::F32 => id,
            Def::Map { operands, formula: Formula::Decode(from) } if from == element => operands[0],
            Def::Constant { data, parameter } => {
                let data = self.out.derived(&data, element, 2, |stored| {
                    frontend::Tensor::from_floats(element, &[stored], (0..stored).map(|at| data.float(at)))
                });
                self.out.constant(data, parameter)
            }
            Def::View { source, layout } => {
                let source = self.of(source);
                self.out.view(source, layout)
            }
            Def::Assemble { pieces, phased } => {
                let pieces: Vec<Piece> =
                    pieces.into_iter().map(|piece| Piece { source: self.of(piece.source), ..piece }).collect();
                self.out.add_moved(pieces[0].source, len, Def::Assemble { pieces, phased })
            }
            _ => self.out.map(element, vec![id], Formula::Encode(element)),
        };
        *self.known.entry((id, self.half)).or_insert(bits)
    }
}
