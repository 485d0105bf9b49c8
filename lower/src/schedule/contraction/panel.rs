//! The weights of a contraction, in the order and the type in which its tile reads them.

use std::borrow::Cow;

use tosajit_frontend::{BLOCK, Tensor};

use super::blocks::BlockPanel;
use super::choose::{Needs, TilePlan};
use crate::cost::Decoding;
use crate::ir::{Address, Elem};
use crate::pack::{Panels, Plane};
use crate::schedule::vectorize::Vectorizer;
use crate::tensors::{Encoded, Matrix, Product, Weights};

/// Where the weights are. The strides are in bytes.
pub struct Panel {
    pub address: Address,
    pub batch: i64,
    /// From one tile to the next, if each has its own copy; otherwise the channels go on evenly.
    pub tile: Option<i64>,
    pub channel: i64,
    /// For weights in blocks, a step is a whole block.
    pub step: i64,
    pub blocks: Option<BlockPanel>,
    /// Still in the weights. Its products with the inputs are summed as one more piece, and subtracted at the end.
    pub zero_point: i32,
}

impl Panel {
    /// Chooses the tile, and packs constant weights for it.
    pub fn prepare(v: &mut Vectorizer, product: &Product, needs: Needs) -> (TilePlan, Panel) {
        let (target, size, zero_point) = (v.target, product.multiply.weight.bytes(), product.weight_zero_point);
        let panels = |matrix: &Matrix, plan: TilePlan, depth: usize| Panels {
            batches: matrix.batches,
            channels: matrix.channels,
            tile: plan.tile.channels,
            room: plan.tile.channels.next_multiple_of(target.lanes()),
            runs: needs.runs.count(),
            run: needs.runs.length,
            depth,
        };
        match &product.weights {
            Weights::Constant { encoded: Encoded { values, scales: None }, matrix } => {
                let (bytes, zero_point) = converted(values, product.multiply.weight, zero_point);
                let allows_matrices = needs.allows_matrices && zero_point == 0;
                let plan = Needs { sums_inputs: zero_point != 0, allows_matrices, ..needs }.choose(target);
                let panels = panels(matrix, plan, plan.multiply.depth);
                (plan, Panel { zero_point, ..Panel::packed(v, &panels, &[panels.plane(&bytes, size, matrix.strides)]) })
            }
            Weights::Constant { encoded: Encoded { values, scales: Some(scales) }, matrix } => {
                let plan = Needs { decoding: Decoding::of_blocks(values.element()), ..needs }.choose(target);
                let panels = panels(matrix, plan, BLOCK);
                let blocks = BlockPanel::new(v, values, scales, panels.room);
                let (words, scales) = (blocks.words(values), BlockPanel::scales(values, scales));
                let panel = Panel::packed(v, &panels, &blocks.planes(&words, &scales, matrix.strides));
                (plan, Panel { blocks: Some(blocks), ..panel })
            }
            Weights::Panels { id, panels } => {
                let plan = Needs { sums_inputs: zero_point != 0, allows_matrices: false, ..needs }.choose(target);
                let lane = panels.depth * size;
                // A tile takes whole panels, or a part of the only one.
                let channel = if panels.tiles() > 1 { panels.steps() * lane } else { lane };
                let [batch, channel, step] =
                    [panels.len() / panels.batches * size, channel, panels.tile * lane].map(|bytes| bytes as i64);
                (
                    plan,
                    Panel { address: v.frame.read(id.0), batch, tile: None, channel, step, blocks: None, zero_point },
                )
            }
            Weights::Matrix { .. } => unreachable!("lay_out_weights leaves a contraction none"),
        }
    }

    fn packed(v: &mut Vectorizer, panels: &Panels, planes: &[Plane]) -> Panel {
        let step = panels.step_bytes(planes) as i64;
        let tile = panels.steps() as i64 * step;
        Panel {
            address: v.frame.weights(panels.pack(planes)),
            batch: panels.tiles() as i64 * tile,
            tile: Some(tile),
            channel: (planes[0].per_lane * planes[0].size) as i64,
            step,
            blocks: None,
            zero_point: 0,
        }
    }
}

/// Weights as `elem`s, and the part of `zero_point` that could not be subtracted within that type.
fn converted(weights: &Tensor, elem: Elem, zero_point: i32) -> (Cow<'_, [u8]>, i32) {
    let bytes = weights.bytes();
    let centred = || bytes.iter().map(|&byte| i32::from(byte as i8) - zero_point);
    match elem {
        Elem::I16 if weights.element().bytes() == 1 => {
            (centred().flat_map(|weight| (weight as i16).to_le_bytes()).collect(), 0)
        }
        Elem::I8 if zero_point != 0 && centred().all(|weight| i8::try_from(weight).is_ok()) => {
            (centred().map(|weight| weight as u8).collect(), 0)
        }
        _ => (bytes, zero_point),
    }
}
