//! The weights of a contraction, in the order and the type in which its tile reads them.

use tosajit_frontend::{ElementType, Tensor};

use super::blocks::{BlockPanel, plane_of};
use crate::choose::{Needs, TilePlan};
use crate::cost::{Decoding, Tile};
use crate::ir::{Address, Elem};
use crate::pack::{Conversion, Packing, Panels, Plane, PlaneForm};
use crate::schedule::vectorize::Vectorizer;
use crate::tensors::{Encoded, Groups, Matrix, Product, Weights, elem_of, fit_nibbles};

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
    pub nibbles: Option<Nibbles>,
    /// For a product in groups, from one to the next. Each has its scales before its weights.
    pub group: i64,
    /// Still in the weights. Its products with the inputs are summed as one more piece, and subtracted at the end.
    pub zero_point: i32,
}

/// An even step has the low halves of the bytes of two, and the next one the high halves.
pub struct Nibbles {
    /// The weight of each nibble, unless it is its own.
    pub table: Option<Address>,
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
        let at_run_time = Needs { sums_inputs: zero_point != 0, allows_matrices: false, ..needs };
        match &product.weights {
            Weights::Constant { encoded: Encoded { values, blocks: None }, matrix } => match &product.groups {
                Some(groups) => Panel::of_groups(v, values, matrix, groups, zero_point, needs),
                None => Panel::of_constants(v, values, matrix, zero_point, needs),
            },
            Weights::Constant { encoded: Encoded { values, blocks: Some(blocks) }, matrix } => {
                let mut blocks = BlockPanel::new(values, blocks, matrix, needs.run, v.frame.memo);
                let (plan, _) = Needs { loading: blocks.decoding(), ..needs }.choose(target);
                let panels = in_tiles(v, matrix, &needs, plan, blocks.positions());
                let planes = blocks.lay_out(v, &panels, matrix);
                let panel = Panel::packed(v, Packing { panels, planes }, multiply.weight);
                (Form::Channels(plan), Panel { blocks: Some(blocks), ..panel })
            }
            Weights::Panels { id, panels } => {
                let lane = panels.depth * multiply.weight.bytes();
                let panel = Panel::of(v.frame.read(id.0), panels, multiply.weight, lane, panels.room * lane);
                (Form::Channels(at_run_time.fit(target, panels.tile)), Panel { zero_point, ..panel })
            }
            Weights::Matrix { id, matrix } | Weights::Rows { id, matrix } => {
                let stored = multiply.weights_in(v.buffer_elem(id.0));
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
                (
                    form,
                    Panel {
                        address,
                        stored,
                        batch,
                        tile: None,
                        channel,
                        step,
                        position,
                        blocks: None,
                        nibbles: None,
                        group: 0,
                        zero_point,
                    },
                )
            }
        }
    }

    /// Of each weight.
    pub fn bits(&self) -> usize {
        let own = if self.nibbles.is_some() { 4 } else { 8 * self.stored.bytes() };
        self.blocks.as_ref().map_or(own, BlockPanel::bits)
    }

    fn of_constants(
        v: &mut Vectorizer,
        values: &Tensor,
        matrix: &Matrix,
        zero_point: i32,
        needs: Needs,
    ) -> (Form, Panel) {
        let (target, multiply, memo) = (v.target, needs.multiply, v.frame.memo);
        let own = match values.element() {
            ElementType::F16 => Elem::F16,
            ElementType::BF16 => Elem::BF16,
            element => elem_of(element),
        };
        let extremes = || memo.extremes(values, false);
        let centred_fit =
            || zero_point == 0 || [extremes().0, extremes().1].iter().all(|end| i8::try_from(end - zero_point).is_ok());
        // Few pixels wait for their weights, which are then better left as bytes, or as nibbles.
        let stays_narrow = own == Elem::I8 && needs.waits_for_weights(target) && centred_fit();
        let stored = if stays_narrow || own.is_half() { own } else { multiply.weight };
        let (subtracted, zero_point) =
            if stored != Elem::I8 || centred_fit() { (zero_point, 0) } else { (0, zero_point) };
        let (allows_matrices, loading) =
            (needs.allows_matrices && zero_point == 0, Decoding::widening(stored, multiply));
        let needs = Needs { sums_inputs: zero_point != 0, allows_matrices, loading, ..needs };
        let conversion = match (own, stored) {
            (Elem::I8, Elem::I8) => Conversion::Less(subtracted),
            (Elem::I8, _) => Conversion::WidenedLess(subtracted),
            _ => Conversion::Copy(own.bytes()),
        };
        let packed = |v: &mut Vectorizer, panels: Panels, conversion| {
            let planes = vec![panels.plane(values.clone(), conversion, matrix.strides).starting_at(matrix.offset)];
            Panel { zero_point, ..Panel::packed(v, Packing { panels, planes }, stored) }
        };

        let (plan, cost) = needs.choose(target);
        let has_dots = needs.has_few_channels(target) && (zero_point == 0 || needs.run.is_multiple_of(multiply.depth));
        if let Some((tile, _)) =
            has_dots.then(|| needs.best_dots(stored, target)).flatten().filter(|dots| dots.1 < cost)
        {
            let panels = Panels { tile: 1, room: 1, ..in_tiles(v, matrix, &needs, plan, multiply.depth) };
            let panel = packed(v, panels, conversion);
            return (Form::Positions(tile), Panel { tile: None, channel: panels.steps() as i64 * panel.step, ..panel });
        }
        // No nibble stands for the zeros that would pad a step.
        if !(stays_narrow && needs.run.is_multiple_of(multiply.depth) && fit_nibbles(extremes())) {
            let panels = in_tiles(v, matrix, &needs, plan, plan.multiply.depth);
            return (Form::Channels(plan), packed(v, panels, conversion));
        }
        let allows_matrices = allows_matrices && needs.run.is_multiple_of(8);
        let (plan, _) = Needs { allows_matrices, loading: loading.of_nibbles(true), ..needs }.choose(target);
        let (base, panels) = (extremes().0, in_tiles(v, matrix, &needs, plan, 2 * plan.multiply.depth));
        let panel = packed(v, panels, Conversion::NibblesLess(base));
        let weights: Vec<u8> =
            (0..target.isa.vector_bytes as i32).map(|lane| (base + lane % 16 - subtracted) as u8).collect();
        let nibbles = Some(Nibbles { table: Some(v.frame.table(&weights)) });
        (Form::Channels(plan), Panel { nibbles, step: panel.step / 2, ..panel })
    }

    /// The weights are stored less `base`.
    fn of_groups(
        v: &mut Vectorizer,
        values: &Tensor,
        matrix: &Matrix,
        groups: &Groups,
        base: i32,
        needs: Needs,
    ) -> (Form, Panel) {
        let (multiply, has_nibbles) = (needs.multiply, fit_nibbles(groups.extremes));
        let stored = if multiply.weight == Elem::U8 { Elem::U8 } else { Elem::I8 };
        let loading = Decoding::widening(stored, multiply);
        let loading = if has_nibbles { loading.of_nibbles(false) } else { loading };
        let allows_matrices = needs.run.is_multiple_of(8);
        let (plan, _) = Needs { loading, allows_matrices, ..needs }.choose(v.target);
        let panels = Panels { batches: 1, ..in_tiles(v, matrix, &needs, plan, needs.run) };
        let (conversion, steps) =
            if has_nibbles { (Conversion::NibblesLess(base), 2) } else { (Conversion::Less(base), 1) };
        let Plane { source, form } =
            panels.plane(values.clone(), conversion, matrix.strides).starting_at(matrix.offset);
        let form = PlaneForm { run_stride: Some(matrix.strides.batch), per_lane: steps * plan.multiply.depth, ..form };
        let scales = groups.weight_scales.as_ref().map(|scales| plane_of(scales, &panels));
        let skipped = scales.as_ref().map_or(0, |scales| panels.room * scales.form.step_bytes()) as i64;
        let planes = scales.into_iter().chain([Plane { source, form }]).collect();
        let panel = Panel::packed(v, Packing { panels, planes }, stored);
        let (address, step) = (panel.address.plus(skipped), (panels.room * form.lane_bytes() / steps) as i64);
        let nibbles = has_nibbles.then_some(Nibbles { table: None });
        (Form::Channels(plan), Panel { address, step, group: panel.step, nibbles, ..panel })
    }

    /// The last plane has the values.
    fn packed(v: &mut Vectorizer, packing: Packing, stored: Elem) -> Panel {
        let values = packing.planes.last().expect("weights have values").form;
        let (panels, lane, step) = (packing.panels, values.lane_bytes(), packing.step_bytes());
        Panel::of(v.frame.weights(packing), &panels, stored, lane, step)
    }

    /// For panels in which a channel has `lane` bytes of a `step`.
    fn of(address: Address, panels: &Panels, stored: Elem, lane: usize, step: usize) -> Panel {
        let tile = (panels.steps() * step) as i64;
        let (batch, channel, step) = (panels.tiles() as i64 * tile, lane as i64, step as i64);
        Panel {
            address,
            stored,
            batch,
            tile: Some(tile),
            channel,
            step,
            position: None,
            blocks: None,
            nibbles: None,
            group: 0,
            zero_point: 0,
        }
    }
}

/// The panels for a tile, in steps of so many positions.
fn in_tiles(
    v: &Vectorizer,
    &Matrix { batches, channels, .. }: &Matrix,
    needs: &Needs,
    plan: TilePlan,
    depth: usize,
) -> Panels {
    let (tile, room) = (plan.tile.channels, plan.tile.channels.next_multiple_of(v.target.lanes()));
    Panels { batches, channels, tile, room, runs: needs.runs, run: needs.run, depth }
}
