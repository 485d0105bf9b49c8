//! Convolutions and matrix products: a tile of pixels by channels stays in registers from its bias to its store.
//!
//! The input is read where it lies, as runs of adjacent elements: one for each tap, or for each row of taps where those
//! adjoin. Each step repeats a few elements of a pixel in all lanes, and multiplies them with one weight per lane.

use super::body::window_access;
use super::map::ENOUGH_TASKS;
use super::site::{Position, Site};
use super::tiling::{self, Tile};
use super::vectorize::Vectorizer;
use super::weights::{Packing, converted};
use crate::expr::Access;
use crate::fuse::{Feed, Walk};
use crate::ir::{Address, Binary, Elem, Op, Value};
use crate::tensors::{Multiply, Product, Weights, Window};

/// The dimensions of the domain. A tile spans the last three.
const BATCH: usize = 0;
const ROW: usize = 1;
const COLUMN: usize = 2;
const CHANNEL: usize = 3;

/// How a pixel's sum is laid out in the input.
struct Runs {
    /// The loops over taps: a count, and a stride in elements.
    loops: [(usize, i64); 2],
    length: usize,
}

/// Where the weights are, in bytes.
struct Panel {
    address: Address,
    batch: i64,
    /// From one tile to the next, if each has its own copy; otherwise the channels go on evenly.
    tile: Option<i64>,
    channel: i64,
    step: i64,
}

pub fn emit(v: &mut Vectorizer, window: &Window, product: &Product, feed: &Feed) {
    let multiply = product.multiply;
    let (corner, batch) = arrange_domain(v, window, product, feed);
    let Some(accumulated) = v.accumulated() else { return super::map::emit(v) };
    let extents: [usize; 4] = std::array::from_fn(|dim| v.body.domain.dims[dim].extent);
    let runs = Runs::of(window, product, feed);
    let steps = runs.count() * runs.length.div_ceil(multiply.depth);

    // The pixels of a tile share their weights.
    let [height, width] = [ROW, COLUMN].map(|dim| if v.body.domain.stride(batch, dim) == 0 { extents[dim] } else { 1 });
    let choose = |v: &Vectorizer, sums_inputs: bool| {
        choose_tile(v, [height, width, extents[CHANNEL]], multiply, steps, sums_inputs)
    };
    let (tile, panel, zero_point) = match &product.weights {
        Weights::Constant { data, batch, channel, position } => {
            let (bytes, zero_point) = converted(data.bytes(), multiply.weight, product.zero_point);
            let (tile, size) = (choose(v, zero_point != 0), multiply.weight.bytes());
            let packing = Packing {
                size,
                batches: (0..if *batch == 0 { 1 } else { window.output[0] })
                    .map(|index| index * batch * size)
                    .collect(),
                channel_stride: channel * size,
                position_stride: position * size,
                channels: extents[CHANNEL],
                tile: tile.channels,
                padded_tile: tile.channels.next_multiple_of(v.target.lanes()),
                runs: runs.count(),
                run: runs.length,
                depth: multiply.depth,
            };
            let (tile_bytes, step) = (packing.tile_bytes() as i64, packing.step_bytes() as i64);
            let (address, batch) =
                (v.frame.weights(packing.pack(&bytes)), extents[CHANNEL].div_ceil(tile.channels) as i64 * tile_bytes);
            (
                tile,
                Panel { address, batch, tile: Some(tile_bytes), channel: multiply.step_bytes() as i64, step },
                zero_point,
            )
        }
        Weights::Packed { id, batch, channel, step } => {
            let [batch, channel, step] =
                [batch, channel, step].map(|elements| (elements * multiply.weight.bytes()) as i64);
            (
                choose(v, product.zero_point != 0),
                Panel { address: v.frame.read(id.0), batch, tile: None, channel, step },
                product.zero_point,
            )
        }
    };

    let input_bytes = window.input[1..].iter().product::<usize>() * multiply.input.bytes();
    let site = open_loops(v, extents, tile, [input_bytes, steps * extents[CHANNEL] * multiply.step_bytes()]);
    v.builder.stop_hoisting();
    let offsets = (0..tile.height).flat_map(|row| (0..tile.width).map(move |column| [(ROW, row), (COLUMN, column)]));
    let mut sites: Vec<Site> = offsets.map(|offsets| site.shifted(offsets)).collect();
    let input = v.frame.read(feed.buffer);
    let pixels = sites.iter().map(|site| v.locate(input.clone(), corner, multiply.input.bytes(), site).0).collect();
    let (mut weights, _) = v.locate(panel.address.clone(), batch, panel.batch as usize, &site);
    match panel.tile {
        Some(bytes) => site.positions[CHANNEL].apply_per_tile(&mut weights, bytes),
        None => site.positions[CHANNEL].apply(&mut weights, panel.channel),
    }

    let mut initial = v.initial_sums(accumulated, &mut sites[0]);
    let across = initial.len();
    if zero_point != 0 {
        initial.push(v.builder.splat(Elem::I32.times(v.target.lanes()), 0));
    }
    let mut sums = initial.repeat(sites.len());
    Products { multiply, panel: &panel, channels: tile.channels, zero_point }.sum(
        v,
        &runs,
        Operands { pixels, weights },
        &mut sums,
    );
    for (site, sums) in sites.iter_mut().zip(sums.chunks(initial.len())) {
        for (piece, &(mut sum)) in sums[..across].iter().enumerate() {
            if let Some(&excess) = sums.get(across) {
                let excess = v.builder.extract(excess, 0, v.builder.type_of(sum).lanes);
                sum = v.builder.binary(Binary::Sub, sum, excess);
            }
            site.pieces.insert((accumulated.0, piece), sum);
        }
    }
    v.builder.forget();
    v.store(&mut sites);
}

/// Merges the pixel dimensions as far as all tensors allow, and returns the walks over the windows and the weights.
fn arrange_domain(v: &mut Vectorizer, window: &Window, product: &Product, feed: &Feed) -> (Access, Access) {
    let (Weights::Constant { batch, .. } | Weights::Packed { batch, .. }) = product.weights;
    let domain = &mut v.body.domain;
    let corner = window_access(domain, window, feed, &[0]);
    let batch = domain.intern(Walk { strides: vec![i64::from(batch != 0), 0, 0, 0], offset: 0 });
    domain.simplify(1);
    domain.pad_rank(4);
    v.axis = CHANNEL;
    (corner, batch)
}

impl Runs {
    fn of(window: &Window, product: &Product, feed: &Feed) -> Runs {
        let loops = [0, 1].map(|axis| (window.kernel[axis], feed.strides[1 + axis] * window.dilation[axis] as i64));
        let mut runs = Runs { loops, length: window.input[3] };
        // Weights that are packed at run time are padded for each tap.
        let mergeable =
            matches!(product.weights, Weights::Constant { .. }) || runs.length.is_multiple_of(product.multiply.depth);
        for (count, stride) in runs.loops.iter_mut().rev() {
            if *count > 1 && (*stride != runs.length as i64 || !mergeable) {
                break;
            }
            runs.length *= std::mem::replace(count, 1);
        }
        runs
    }

    fn count(&self) -> usize {
        self.loops[0].0 * self.loops[1].0
    }
}

/// `sums_inputs`: each pixel has one more sum, of its inputs times the weights' zero point.
fn choose_tile(v: &Vectorizer, extents: [usize; 3], multiply: Multiply, steps: usize, sums_inputs: bool) -> Tile {
    /// Independent sums that hide a multiply's latency.
    const MIN_SUMS: f64 = 8.0;
    let (target, stored) = (v.target, v.stored_elem(&v.body.store));
    let (dot_cost, temporaries) = tiling::multiply_cost(multiply);
    let (epilogue, extra) = (v.body.exprs.cost(v.body.root) as f64 + 1.0, usize::from(sums_inputs));
    let by_lane = target.dots_by_lane || multiply.input == Elem::F32;
    tiling::cheapest(target, extents, target.registers, |tile, across| {
        let (pixels, sums) = (tile.pixels(), tile.pixels() * (across + extra));
        let (held, feeding) = match (target.repeats_lanes, by_lane) {
            (false, _) => (pixels.min(across) + 1, 0.3 * (pixels + across) as f64),
            (true, true) => (pixels + 2, 0.25 * pixels as f64 + across as f64),
            (true, false) => (pixels + pixels.min(across) + 1, 1.25 * pixels as f64 + across as f64),
        };
        let step = (sums as f64 * dot_cost).max(MIN_SUMS) + feeding;
        let finish = (pixels * across) as f64 * epilogue + pixels as f64 * tiling::store_cost(across, stored);
        (sums + held + extra + temporaries <= target.registers)
            .then_some(steps as f64 * step + finish + 2.0 * across as f64 + 8.0)
    })
}

/// Opens the loops over tiles, so that what the inner ones read again stays in cache, and returns the tile's corner.
fn open_loops(v: &mut Vectorizer, extents: [usize; 4], tile: Tile, [input_bytes, weight_bytes]: [usize; 2]) -> Site {
    let sizes = [1, tile.height, tile.width, tile.channels];
    let tasks = |dim: usize| extents[dim].div_ceil(sizes[dim]);
    let budget = v.target.l2_bytes / 2;
    let channels_first = weight_bytes > v.target.l1_bytes * 3 / 4 && (input_bytes <= budget || weight_bytes > budget);
    // Threads that split the pixels each keep to their own part of the tensors, layer after layer.
    let preference =
        if weight_bytes > 2 * input_bytes { [CHANNEL, BATCH, ROW, COLUMN] } else { [BATCH, ROW, COLUMN, CHANNEL] };
    let parallel = preference.into_iter().rev().max_by_key(|&dim| tasks(dim).min(ENOUGH_TASKS));

    let mut positions = vec![Position::default(); 4];
    let mut extents = extents;
    positions[BATCH] = Position::tiles(&mut v.builder, extents[BATCH], 1, parallel == Some(BATCH));
    if channels_first && input_bytes > budget {
        // Neither fits: all the weights pass over one block of the input after another.
        let dim = if extents[ROW] > 1 { ROW } else { COLUMN };
        let block = extents[dim].div_ceil(input_bytes.div_ceil(budget)).next_multiple_of(sizes[dim]).min(extents[dim]);
        positions[dim] = Position::tiles(&mut v.builder, extents[dim], block, false);
        extents[dim] = block;
    }
    for dim in if channels_first { [CHANNEL, ROW, COLUMN] } else { [ROW, COLUMN, CHANNEL] } {
        let inner = Position::tiles(&mut v.builder, extents[dim], sizes[dim], parallel == Some(dim));
        positions[dim].terms.extend(inner.terms);
    }
    Site::new(positions, tile.channels)
}

/// The next elements of each pixel, and the next weights.
#[derive(Clone)]
struct Operands {
    pixels: Vec<Address>,
    weights: Address,
}

impl Operands {
    fn moved(mut self, position: &Position, input_bytes: i64, weight_bytes: i64) -> Operands {
        self.pixels.iter_mut().for_each(|pixel| position.apply(pixel, input_bytes));
        position.apply(&mut self.weights, weight_bytes);
        self
    }
}

/// The multiplies of one tile.
struct Products<'a> {
    multiply: Multiply,
    panel: &'a Panel,
    channels: usize,
    zero_point: i32,
}

impl Products<'_> {
    /// Adds all products to `sums`, which holds each pixel's pieces in turn.
    fn sum(&self, v: &mut Vectorizer, runs: &Runs, mut operands: Operands, sums: &mut Vec<Value>) {
        let (depth, size) = (self.multiply.depth, self.multiply.input.bytes() as i64);
        let run_bytes = runs.length.div_ceil(depth) as i64 * self.panel.step;
        let taps = runs.loops.map(|(count, _)| Position::carrying(&mut v.builder, count, 1, sums));
        operands = operands.moved(&taps[0], runs.loops[0].1 * size, runs.loops[1].0 as i64 * run_bytes);
        operands = operands.moved(&taps[1], runs.loops[1].1 * size, run_bytes);

        let group = if v.target.repeats_lanes {
            v.target.vector_bytes / self.multiply.step_bytes()
        } else {
            (16 / sums.len()).max(1)
        };
        let (groups, step_bytes) = (runs.length / (group * depth), self.multiply.step_bytes() as i64);
        let looped = if groups > 1 { groups * group } else { 0 };
        if looped > 0 {
            let position = Position::carrying(&mut v.builder, groups, group, sums);
            self.steps(v, &operands.clone().moved(&position, step_bytes, self.panel.step), group * depth, sums);
            position.close(&mut v.builder, sums);
        }
        for first in (looped..runs.length.div_ceil(depth)).step_by(group) {
            let operands =
                operands.clone().moved(&Position { first, ..Position::default() }, step_bytes, self.panel.step);
            self.steps(v, &operands, (runs.length - first * depth).min(group * depth), sums);
        }
        taps.iter().rev().for_each(|tap| tap.close(&mut v.builder, sums));
    }

    /// Multiplies the next `count` elements of each pixel, which fit one register.
    fn steps(&self, v: &mut Vectorizer, operands: &Operands, count: usize, sums: &mut [Value]) {
        let Multiply { input, depth, .. } = self.multiply;
        let (pixels, across) = (operands.pixels.len(), sums.len() / operands.pixels.len());
        let repeated = input.times(v.target.lanes() * depth);
        // The operand with fewer registers stays in them while the other passes through.
        let pixels_pass = pixels > across && !(v.target.dots_by_lane || v.target.repeats_lanes && input == Elem::F32);
        let mut order: Vec<(usize, usize)> =
            (0..pixels).flat_map(|pixel| (0..across).map(move |piece| (pixel, piece))).collect();
        order.sort_by_key(|&(pixel, piece)| if pixels_pass { pixel } else { piece });
        for step in 0..count.div_ceil(depth) {
            let (mut inputs, mut weights) = (vec![None; pixels], vec![None; across]);
            for &(pixel, piece) in &order {
                let input = *inputs[pixel].get_or_insert_with(|| {
                    let address = operands.pixels[pixel].clone();
                    if v.target.repeats_lanes {
                        let value = v.builder.load_dense(input.times(count.next_multiple_of(depth)), address);
                        v.builder.op(repeated, Op::Repeat { value, first: step * depth, period: depth })
                    } else {
                        let address = address.plus((step * self.multiply.step_bytes()) as i64);
                        v.builder.op(repeated, Op::LoadRepeated { address, period: depth })
                    }
                });
                let weight = *weights[piece].get_or_insert_with(|| {
                    self.weight(
                        v,
                        operands.weights.plus(step as i64 * self.panel.step),
                        piece,
                        depth.min(count - step * depth),
                    )
                });
                let input = v.builder.extract(input, 0, v.builder.type_of(weight).lanes);
                let sum = &mut sums[pixel * across + piece];
                *sum = v.builder.dot(*sum, input, weight);
            }
        }
    }

    /// The weights of one piece in one step, of whose positions the first `real` are not padding.
    fn weight(&self, v: &mut Vectorizer, step: Address, piece: usize, real: usize) -> Value {
        let (Multiply { weight, depth, .. }, lanes) = (self.multiply, v.target.lanes());
        let first = piece * lanes;
        if first >= self.channels {
            let bytes = std::array::from_fn(|position| if position < real { self.zero_point as u8 } else { 0 });
            let zero_points = v.builder.splat(Elem::I32.times(lanes), i32::from_le_bytes(bytes));
            return v.builder.op(weight.times(lanes * depth), Op::Bitcast(zero_points));
        }
        // Where one register holds the weights of two pieces, they are loaded together.
        let adjacent = self.panel.channel == self.multiply.step_bytes() as i64;
        let span = if adjacent { v.target.vector_bytes / self.multiply.step_bytes() } else { lanes };
        let start = first / span * span;
        let loaded = v.builder.load_dense(
            weight.times(span.min(self.channels - start) * depth),
            step.plus(start as i64 * self.panel.channel),
        );
        v.builder.extract(loaded, (first - start) * depth, lanes.min(self.channels - first) * depth)
    }
}
