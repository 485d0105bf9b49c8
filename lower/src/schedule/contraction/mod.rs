//! Convolutions and matrix products: a tile of pixels by channels stays in registers from its bias to its store.
//!
//! The input is read where it lies, as runs of adjacent elements: one for each tap, or for each row of taps where those
//! adjoin. Each step repeats a few elements of a pixel in all lanes, and multiplies them with one weight per lane.

mod blocks;
mod choose;
mod loops;
mod products;

use tosajit_frontend::BLOCK;

use super::body::window_access;
use super::site::Site;
use super::vectorize::Vectorizer;
use super::weights::{Packing, converted};
use crate::expr::Access;
use crate::fuse::{Feed, Walk};
use crate::ir::Address;
use crate::tensors::{Product, Weights, Window};
use blocks::{BlockPanel, Decoding};
use choose::{Problem, Shape};
use loops::{Ahead, Nest};
use products::{Operands, Products};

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
    /// For weights in blocks, a step is a whole block.
    step: i64,
    blocks: Option<BlockPanel>,
}

pub fn emit(v: &mut Vectorizer, window: &Window, product: &Product, feed: &Feed) {
    let (corner, batch) = arrange_domain(v, window, product, feed);
    let Some(accumulated) = v.accumulated() else { return super::map::emit(v) };
    let runs = Runs::of(window, product, feed);
    let (shape, panel, zero_point) = prepare_weights(v, window, product, &runs, batch);
    let (tile, size) = (shape.tile, shape.multiply.input.bytes());

    let input_bytes = window.input[1..].iter().product::<usize>() * size;
    let weight_bits = if let Weights::Blocks { blocks, .. } = &product.weights {
        blocks.values.element().bits() as usize
    } else {
        8 * size
    };
    let weight_bytes = runs.count() * runs.length * window.output[CHANNEL] * weight_bits / 8;
    let nest = Nest::open(v, tile, input_bytes, weight_bytes);
    v.builder.stop_hoisting();
    let offsets = (0..tile.height).flat_map(|row| (0..tile.width).map(move |column| [(ROW, row), (COLUMN, column)]));
    let mut sites: Vec<Site> = offsets.map(|offsets| nest.corner.shifted(offsets)).collect();
    let input = v.frame.read(feed.buffer);
    let pixels = sites.iter().map(|site| v.locate(input.clone(), corner, size, site).0).collect();
    let (mut weights, _) = v.locate(panel.address.clone(), batch, panel.batch as usize, &nest.corner);
    match panel.tile {
        Some(bytes) => nest.corner.positions[CHANNEL].apply_per_tile(&mut weights, bytes),
        None => nest.corner.positions[CHANNEL].apply(&mut weights, panel.channel),
    }
    let streams = v.target.prefetches && panel.blocks.is_none() && weight_bytes > 2 * v.target.l1_bytes;
    let ahead = streams.then(|| Ahead::plan(&weights, &panel, &nest)).flatten();

    let initial = v.initial_sums(accumulated, &mut sites[0]);
    let sums =
        Products { shape, panel: &panel, zero_point }.sum(v, &runs, Operands { pixels, weights, ahead }, &initial);
    for (site, sums) in sites.iter_mut().zip(sums.chunks(initial.len())) {
        site.accumulate(accumulated.0, sums);
    }
    v.builder.forget();
    v.store(&mut sites);
}

/// Merges the pixel dimensions as far as all tensors allow, and returns the walks over the windows and the weights.
fn arrange_domain(v: &mut Vectorizer, window: &Window, product: &Product, feed: &Feed) -> (Access, Access) {
    let (Weights::Constant { batch, .. } | Weights::Blocks { batch, .. } | Weights::Packed { batch, .. }) =
        product.weights;
    let domain = &mut v.body.domain;
    let corner = window_access(domain, window, feed, &[0]);
    let batch = domain.intern(Walk { strides: vec![i64::from(batch != 0), 0, 0, 0], offset: 0 });
    domain.simplify(1);
    domain.pad_rank(4);
    v.axis = CHANNEL;
    (corner, batch)
}

/// Chooses the tile and packs constant weights for it. Also returns the zero point that is left in the weights.
fn prepare_weights(
    v: &mut Vectorizer,
    window: &Window,
    product: &Product,
    runs: &Runs,
    batch: Access,
) -> (Shape, Panel, i32) {
    let (domain, channels, size) = (&v.body.domain, window.output[CHANNEL], product.multiply.weight.bytes());
    // The pixels of a tile share their weights.
    let [height, width] =
        [ROW, COLUMN].map(|dim| if domain.stride(batch, dim) == 0 { domain.dims[dim].extent } else { 1 });
    let problem = |zero_point: i32, packs: bool| Problem {
        extents: [height, width, channels],
        multiply: product.multiply,
        runs,
        sums_inputs: zero_point != 0,
        // A matrix step may pass the end of a run only where a shorter one would, for which the input has room.
        allows_matrices: packs
            && zero_point == 0
            && (runs.length.is_multiple_of(8) || !window.input[CHANNEL].is_multiple_of(4)),
        decoding: Decoding::default(),
    };
    let starts = |batch: usize| (0..if batch == 0 { 1 } else { window.output[BATCH] }).map(move |index| index * batch);
    match &product.weights {
        Weights::Constant { data, batch, channel, position } => {
            let (bytes, zero_point) = converted(data, product.multiply.weight, product.zero_point);
            let shape = problem(zero_point, true).choose(v);
            let packing = Packing {
                size,
                batches: starts(batch * size).collect(),
                channel_stride: channel * size,
                position_stride: position * size,
                channels,
                tile: shape.tile.channels,
                padded_tile: shape.tile.channels.next_multiple_of(v.target.lanes()),
                runs: runs.count(),
                run: runs.length,
                depth: shape.multiply.depth,
            };
            let panel = Panel {
                address: v.frame.weights(packing.pack(&bytes)),
                batch: (channels.div_ceil(packing.tile) * packing.tile_bytes()) as i64,
                tile: Some(packing.tile_bytes() as i64),
                channel: shape.multiply.step_bytes() as i64,
                step: packing.step_bytes() as i64,
                blocks: None,
            };
            (shape, panel, zero_point)
        }
        Weights::Blocks { blocks, batch } => {
            let (element, positions) = (blocks.values.element(), runs.count() * runs.length);
            let shape = Problem { decoding: Decoding::of(element), ..problem(0, false) }.choose(v);
            let layout = BlockPanel::new(v, blocks, shape.tile.channels);
            let packed =
                layout.pack(blocks, &starts(*batch).collect::<Vec<_>>(), [channels, positions], shape.tile.channels);
            let tile = (positions / BLOCK * layout.block_bytes()) as i64;
            let panel = Panel {
                address: v.frame.weights(packed),
                batch: channels.div_ceil(shape.tile.channels) as i64 * tile,
                tile: Some(tile),
                channel: 0,
                step: layout.block_bytes() as i64,
                blocks: Some(layout),
            };
            (shape, panel, 0)
        }
        Weights::Packed { id, batch, channel, step } => {
            let [batch, channel, step] = [batch, channel, step].map(|elements| (elements * size) as i64);
            let shape = problem(product.zero_point, false).choose(v);
            (
                shape,
                Panel { address: v.frame.read(id.0), batch, tile: None, channel, step, blocks: None },
                product.zero_point,
            )
        }
    }
}

impl Runs {
    fn of(window: &Window, product: &Product, feed: &Feed) -> Runs {
        let loops = [0, 1].map(|axis| (window.kernel[axis], feed.strides[1 + axis] * window.dilation[axis] as i64));
        let mut runs = Runs { loops, length: window.input[CHANNEL] };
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
