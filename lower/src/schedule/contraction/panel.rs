//! The weights of a contraction, in the order and the type in which its tile reads them.

use tosajit_frontend::{BLOCK, Tensor};

use super::blocks::BlockPanel;
use crate::choose::{Needs, TilePlan};
use crate::cost::{Decoding, Tile};
use crate::ir::{Address, Elem};
use crate::pack::{Packing, Panels, Plane};
use crate::schedule::vectorize::Vectorizer;
use crate::tensors::{Encoded, Matrix, Product, Weights, elem_of};

/// Where the weights are. The strides are in bytes.
pub struct Panel {
    pub address: Address,
    /// They are widened in registers, if the multiply takes another type.
    pub stored: Elem,
    pub batch: i64,
    /// From one tile to the next, if each has its own copy; otherwise the channels go on evenly.
    pub tile: Option<i64>,
    pub channel: i64,
    /// For weights in blocks, a step is a whole block.
    pub step: i64,
    /// From one position to the next, if those of a step are apart and must be interleaved in registers.
    pub position: Option<i64>,
    pub blocks: Option<BlockPanel>,
    /// Still in the weights. Its products with the inputs are summed as one more piece, and subtracted at the end.
    pub zero_point: i32,
}

/// What the lanes of a tile run along.
pub enum Form {
    Channels(TilePlan),
    Positions(Tile),
}

impl Panel {
    /// Chooses the tile, and packs constant weights for it.
    pub fn prepare(v: &mut Vectorizer, product: &Product, needs: Needs) -> (Form, Panel) {
        let (target, multiply, zero_point) = (v.target, product.multiply, product.weight_zero_point);
        let panels = |matrix: &Matrix, tile: usize, room: usize, depth: usize| {
            let Matrix { batches, channels, .. } = *matrix;
            Panels { batches, channels, tile, room, runs: needs.runs, run: needs.run, depth }
        };
        let in_tiles = |matrix: &Matrix, plan: TilePlan, depth: usize| {
            panels(matrix, plan.tile.channels, plan.tile.channels.next_multiple_of(target.lanes()), depth)
        };
        let at_run_time = Needs { sums_inputs: zero_point != 0, allows_matrices: false, ..needs };
        match &product.weights {
            Weights::Constant { encoded: Encoded { values, scales: None }, matrix } => {
                // Few pixels wait for their weights, which are then better left as bytes.
                let own = elem_of(values.element());
                let fits = || own != Elem::I8 || fit_bytes(values, zero_point);
                let stored =
                    if own == Elem::I8 && needs.waits_for_weights(target) && fits() { own } else { multiply.weight };
                let (subtracted, zero_point) =
                    if stored != Elem::I8 || fits() { (zero_point, 0) } else { (0, zero_point) };
                let (allows_matrices, loading) =
                    (needs.allows_matrices && zero_point == 0, Decoding::widening(stored, multiply));
                let needs = Needs { sums_inputs: zero_point != 0, allows_matrices, loading, ..needs };
                let (plan, cost) = needs.choose(target);
                let has_dots = zero_point == 0 || needs.run.is_multiple_of(multiply.depth);
                let dots = needs
                    .best_dots(stored, target)
                    .filter(|dots| has_dots && dots.1 < cost && needs.has_few_channels(target));
                let (form, panels) = match dots {
                    Some((tile, _)) => (Form::Positions(tile), panels(matrix, 1, 1, multiply.depth)),
                    None => (Form::Channels(plan), in_tiles(matrix, plan, plan.multiply.depth)),
                };
                let plane =
                    Plane { zero_point: subtracted, ..panels.plane(values.clone(), stored.bytes(), matrix.strides) };
                let panel = Panel::packed(v, Packing { panels, planes: vec![plane] }, stored);
                let (tile, channel) =
                    dots.map_or((panel.tile, panel.channel), |_| (None, panels.steps() as i64 * panel.step));
                (form, Panel { zero_point, tile, channel, ..panel })
            }
            Weights::Constant { encoded: Encoded { values, scales: Some(scales) }, matrix } => {
                let (plan, _) = Needs { loading: Decoding::of_blocks(values.element()), ..needs }.choose(target);
                let panels = in_tiles(matrix, plan, BLOCK);
                let blocks = BlockPanel::new(v, values, scales, panels.room);
                let planes = blocks.planes(values, scales, matrix.strides);
                let panel = Panel::packed(v, Packing { panels, planes }, multiply.weight);
                (Form::Channels(plan), Panel { blocks: Some(blocks), ..panel })
            }
            Weights::Panels { id, panels } => {
                let lane = panels.depth * multiply.weight.bytes();
                let panel = Panel::of(v.frame.read(id.0), panels, multiply.weight, lane, panels.room * lane);
                (Form::Channels(at_run_time.fit(target, panels.tile)), Panel { zero_point, ..panel })
            }
            Weights::Matrix { id, matrix } | Weights::Rows { id, matrix } => {
                let stored = v.buffer_elem(id.0);
                let form = if let Weights::Rows { .. } = product.weights {
                    let least = Tile { height: 1, width: 1, channels: 1 };
                    Form::Positions(at_run_time.best_dots(stored, target).map_or(least, |(tile, _)| tile))
                } else {
                    let loading = needs.loading_in_place(stored, matrix.strides.position, target);
                    Form::Channels(Needs { loading, ..at_run_time }.best(target).0)
                };
                let [offset, batch, position, channel] =
                    [matrix.offset, matrix.strides.batch, matrix.strides.position, matrix.strides.channel]
                        .map(|elements| (elements * stored.bytes()) as i64);
                let (address, step) = (v.frame.read(id.0).plus(offset), position * multiply.depth as i64);
                let position = Some(position);
                (form, Panel { address, stored, batch, tile: None, channel, step, position, blocks: None, zero_point })
            }
        }
    }

    fn packed(v: &mut Vectorizer, packing: Packing, stored: Elem) -> Panel {
        let (panels, lane, step) = (packing.panels, packing.planes[0].lane_bytes(), packing.step_bytes());
        Panel::of(v.frame.weights(packing), &panels, stored, lane, step)
    }

    /// For panels in which a channel has `lane` bytes of a `step`.
    fn of(address: Address, panels: &Panels, stored: Elem, lane: usize, step: usize) -> Panel {
        let tile = (panels.steps() * step) as i64;
        let (batch, channel, step) = (panels.tiles() as i64 * tile, lane as i64, step as i64);
        Panel { address, stored, batch, tile: Some(tile), channel, step, position: None, blocks: None, zero_point: 0 }
    }
}

/// Whether bytes less their zero point are still bytes.
fn fit_bytes(weights: &Tensor, zero_point: i32) -> bool {
    let (least, greatest) = (
        || weights.stored_bytes().iter().map(|&byte| byte as i8).min(),
        || weights.stored_bytes().iter().map(|&byte| byte as i8).max(),
    );
    let fits =
        |extreme: Option<i8>| extreme.is_none_or(|extreme| i8::try_from(i32::from(extreme) - zero_point).is_ok());
    zero_point == 0 || fits(if zero_point > 0 { least() } else { greatest() })
}
