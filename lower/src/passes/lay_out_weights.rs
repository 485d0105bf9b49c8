//! Decides how the weights of each product reach its tile: constants are handed to the schedule, still encoded, and
//! other tensors are put in order by a kernel of their own.

use tosajit_frontend::BLOCK;

use super::rewrite::{Rewritten, rewrite};
use crate::budget::Budget;
use crate::ir::Elem;
use crate::layout::Layout;
use crate::pack::Panels;
use crate::target::Target;
use crate::tensors::{Anchor, Builder, Def, Encoded, Id, Matrix, Multiply, Product, Tensors, Weights};

pub fn lay_out_weights<'a>(tensors: Tensors<'a>, budget: &Budget, target: &Target) -> Rewritten<'a> {
    rewrite(tensors, budget, |out, _, mut tensor| {
        if let Def::Anchor(anchor) = &mut tensor.def {
            let (constant, is_depthwise) = (constant_weights(&out.tensors, anchor), anchor.is_depthwise());
            let run = anchor.window.input[3];
            if let Some(product @ &mut Product { weights: Weights::Matrix { id, matrix }, .. }) = anchor.product_mut() {
                product.weights = match constant {
                    Some(encoded) => Weights::Constant { encoded, matrix },
                    None => {
                        let id = in_type_of_multiply(out, id, product);
                        match is_depthwise {
                            true => Weights::Matrix { id, matrix },
                            false => in_panels(out, id, matrix, run, product.multiply, target),
                        }
                    }
                };
            }
        }
        out.push(tensor)
    })
}

/// The weights of an anchor, if they can be packed while compiling.
pub fn constant_weights(tensors: &Tensors, anchor: &Anchor) -> Option<Encoded> {
    let Weights::Matrix { id, matrix } = anchor.product()?.weights else { return None };
    if let Some(values) = tensors.data(id) {
        let packs = !anchor.is_depthwise() || (anchor.window.is_unrolled() && tensors[id].elem != Elem::F64);
        return packs.then(|| Encoded { values: values.clone(), scales: None });
    }
    // Each run of the input must meet whole blocks.
    let is_aligned = matrix.strides.position == 1 && anchor.window.input[3].is_multiple_of(BLOCK);
    let [values, scales] = tensors.constant_blocks(id).filter(|_| is_aligned && !anchor.is_depthwise())?;
    Some(Encoded { values: values.clone(), scales: Some(scales.clone()) })
}

/// A type that is wider than bytes has room to take the zero point out.
fn in_type_of_multiply(out: &mut Builder, id: Id, product: &mut Product) -> Id {
    match product.multiply.weight {
        Elem::I8 => id,
        elem => out.centred(id, std::mem::take(&mut product.weight_zero_point), elem),
    }
}

/// Each panel has one register of channels. If the channels do not fill whole registers, they all form one panel.
fn in_panels(out: &mut Builder, id: Id, matrix: Matrix, run: usize, multiply: Multiply, target: &Target) -> Weights {
    let Matrix { batches, positions, channels, strides } = matrix;
    let register = if multiply == Multiply::MATRICES { 2 } else { target.lanes() };
    let tile = if channels.is_multiple_of(target.lanes()) { register } else { channels };
    let panels = Panels { batches, channels, tile, room: tile, runs: positions / run, run, depth: multiply.depth };

    let axes = [(batches, strides.batch), (positions, strides.position), (channels, strides.channel)];
    let dense = out.view(id, Layout::forward(axes, 0));
    let (zero, runs) = (out.splat(out[id].elem, 0, 1), batches * panels.runs);
    let shapes = [run.next_multiple_of(multiply.depth), run].map(|run| [runs, run, channels]);
    let padded = out.surrounded(dense, zero, &shapes[0], &[0; 3], &shapes[1]);
    Weights::Panels { id: out.view(padded, panels.view()), panels }
}
