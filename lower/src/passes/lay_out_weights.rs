//! Decides how the weights of each product reach its tile. Constants are handed to the schedule, still encoded. Other
//! tensors are read where they lie, unless it pays for a kernel to put them in order first.

use super::rewrite::{Rewritten, rewrite};
use crate::budget::Budget;
use crate::choose::Needs;
use crate::cost::{Problem, Reordering, estimate};
use crate::ir::Elem;
use crate::layout::Layout;
use crate::pack::{Panels, Strides};
use crate::target::Target;
use crate::tensors::{Anchor, Builder, Def, Encoded, Id, Matrix, Multiply, Piece, Product, Tensors, Weights, Window};

pub fn lay_out_weights<'a>(tensors: Tensors<'a>, budget: &Budget, target: &Target) -> Rewritten<'a> {
    rewrite(tensors, budget, |out, _, mut tensor| {
        if let Def::Anchor(anchor) = &mut tensor.def {
            let (constant, is_depthwise, window) =
                (constant_weights(&out.tensors, anchor), anchor.is_depthwise(), anchor.window);
            if let Some(product @ &mut Product { weights: Weights::Matrix { id, matrix }, .. }) = anchor.product_mut() {
                product.weights = match constant {
                    Some(encoded) => Weights::Constant { encoded, matrix },
                    None if is_depthwise => Weights::Matrix { id: in_type_of_multiply(out, id, product), matrix },
                    None => cheapest(out, id, matrix, &window, product, target),
                };
            }
        }
        out.push(tensor)
    })
}

/// The weights of an anchor, if they can be packed while compiling.
pub fn constant_weights(tensors: &Tensors, anchor: &Anchor) -> Option<Encoded> {
    let Weights::Matrix { id, .. } = anchor.product()?.weights else { return None };
    let packs = !anchor.is_depthwise() || (anchor.window.is_unrolled() && tensors[id].elem != Elem::F64);
    tensors.data(id).filter(|_| packs).map(|values| Encoded { values: values.clone(), blocks: None })
}

/// A type that is wider than bytes has room to take the zero point out.
fn in_type_of_multiply(out: &mut Builder, id: Id, product: &mut Product) -> Id {
    match product.multiply.weight {
        Elem::I8 | Elem::F16 | Elem::BF16 => id,
        elem => out.centred(id, std::mem::take(&mut product.weight_zero_point), elem),
    }
}

/// Of three ways: in panels; as they are, with the channels in the lanes; or with the positions in the lanes.
fn cheapest(
    out: &mut Builder,
    id: Id,
    matrix: Matrix,
    window: &Window,
    product: &mut Product,
    machine: &Target,
) -> Weights {
    let Matrix { batches, positions, channels, strides, .. } = matrix;
    let (multiply, run, stored) = (product.multiply, window.input[3], product.multiply.weights_in(out[id].elem));
    let target = &machine.with_sums_in(multiply.accumulator);
    let needs = Needs::of(window, product, batches);
    let copying = |is_transposed: bool| {
        let copy = Reordering { elements: positions * channels, elem: multiply.weight, is_transposed };
        estimate(&Problem::Reordering(copy), machine).unwrap_or(f64::INFINITY)
    };
    let (packed, packed_cost) = needs.best(target);
    let packed_cost = packed_cost + copying(strides.channel != 1 || multiply.depth > 1);

    let (has_rows, has_columns) = (strides.position == 1 || positions == 1, strides.channel == 1 || channels == 1);
    let in_place = Needs { loading: needs.loading_in_place(stored, strides.position, target), ..needs };
    let is_plain = multiply != Multiply::MATRICES;
    let across = if has_columns && is_plain { in_place.best(target).1 } else { f64::INFINITY };
    let along = needs.best_dots(stored, target).filter(|_| run.is_multiple_of(multiply.depth));
    let along = along.map_or(f64::INFINITY, |(_, cost)| cost + if has_rows { 0.0 } else { copying(true) });

    if along < across.min(packed_cost) {
        if has_rows {
            return Weights::Rows { id, matrix };
        }
        let axes = [(batches, strides.batch), (channels, strides.channel), (positions, strides.position)];
        let strides = Strides { batch: channels * positions, position: 1, channel: positions };
        let id = out.view(id, Layout::forward(axes, matrix.offset));
        return Weights::Rows { id, matrix: Matrix { strides, offset: 0, ..matrix } };
    }
    if across <= packed_cost {
        return Weights::Matrix { id, matrix };
    }
    let dense = out.view(id, matrix.layout());
    let dense = in_type_of_multiply(out, dense, product);
    let tile = packed.tile.channels;
    in_panels(
        out,
        dense,
        Panels { batches, channels, tile, room: tile, runs: positions / run, run, depth: multiply.depth },
    )
}

/// `dense` is `[batch][position][channel]`.
fn in_panels(out: &mut Builder, dense: Id, panels: Panels) -> Weights {
    let Panels { batches, channels, tile, run, depth, .. } = panels;
    let (zero, runs) = (out.splat(out[dense].elem, 0, 1), batches * panels.runs);
    let shapes = [run.next_multiple_of(depth), run].map(|run| [runs, run, channels]);
    let padded = out.surrounded(dense, zero, &shapes[0], &[0; 3], &shapes[1]);
    if channels.is_multiple_of(tile) {
        return Weights::Panels { id: out.view(padded, panels.view(0, panels.tiles())), panels };
    }
    let (whole, shape) = (channels / tile, [batches, panels.tiles(), panels.steps() * tile * depth]);
    let pieces = [(0, 0, whole), (whole, channels - tile, 1)].map(|(first, channel, tiles)| Piece {
        source: out.view(padded, panels.view(channel, tiles)),
        layout: Layout::region(&shape, &[0, first, 0], &[batches, tiles, shape[2]]),
        index: None,
    });
    let id = out.add_moved(padded, panels.len(), Def::Assemble { pieces: pieces.to_vec(), phased: false });
    Weights::Panels { id, panels }
}
