//! Convolutions and matrix products: a tile of pixels by channels stays in registers from its bias to its store.
//!
//! The input is read where it lies, as runs of adjacent elements: one for each tap, or for each row of taps where those
//! adjoin. Each step repeats a few elements of a pixel in all lanes, and multiplies them with one weight per lane.

mod blocks;
mod deal;
mod dots;
mod groups;
mod loops;
mod outer;
mod panel;
mod products;
mod runs;

use super::Call;
use super::body::window_access;
use super::site::Site;
use super::vectorize::Vectorizer;
use crate::choose::{Needs, TilePlan};
use crate::cost::Decoding;
use crate::domain::Walk;
use crate::expr::Access;
use crate::fuse::Feed;
use crate::tensors::{PerGroup, Product, Window};
use deal::Deal;
use dots::Dots;
use groups::Grouped;
use loops::{Ahead, Nest};
use panel::{Form, Panel};
use products::{Operands, Products};
use runs::Runs;

/// The dimensions of the domain. A tile spans the last three.
const BATCH: usize = 0;
const ROW: usize = 1;
const COLUMN: usize = 2;
const CHANNEL: usize = 3;

/// Returns the kernel that must put the input in order first, if the product needs that.
pub fn emit(v: &mut Vectorizer, window: &Window, product: &Product, feed: &Feed) -> Option<Call> {
    let per_group = product.groups.as_ref().map_or([None; 2], |groups| [groups.corrections, groups.input_scales]);
    let walk = |tensor: PerGroup| Walk { strides: vec![0, 0, tensor.pixel as i64, 0], offset: tensor.offset as i64 };
    let per_group = per_group.map(|tensor| tensor.map(|tensor| (tensor.id, v.body.domain.intern(walk(tensor)))));
    let (corner, batch) = arrange_domain(v, window, product, feed);
    if v.accumulated().is_none() {
        super::map::emit(v);
        return None;
    }
    let runs = Runs::of(window, product, feed);
    // The pixels of a tile share their weights.
    let domain = &v.body.domain;
    let [height, width] =
        [ROW, COLUMN].map(|dim| if domain.stride(batch, dim) == 0 { domain.dims[dim].extent } else { 1 });
    let batched = (0..CHANNEL).rfind(|&dim| domain.stride(batch, dim) != 0).map_or(0, |dim| dim + 1);
    let needs = Needs {
        extents: [height, width, window.output[CHANNEL]],
        multiply: product.multiply,
        runs: runs.count(),
        run: runs.length,
        sums_inputs: false,
        // A matrix step may pass the end of a run only where a shorter one would, for which the input has room.
        allows_matrices: runs.length.is_multiple_of(2 * product.multiply.depth)
            || !window.input[CHANNEL].is_multiple_of(product.multiply.depth),
        loading: Decoding::default(),
        epilogue: v.epilogue(),
        has_groups: product.groups.is_some(),
    };
    let (form, panel) = Panel::prepare(v, product, needs);
    let (Form::Channels(TilePlan { tile, .. }) | Form::Positions(tile)) = form;
    if matches!(form, Form::Positions(_)) && window.output[CHANNEL] == 1 {
        v.axis = COLUMN;
    }
    let (size, accumulated) = (product.multiply.input.bytes(), v.accumulated().expect("the sums are used"));

    let input_bytes = window.input[1..].iter().product::<usize>() * size;
    let weight_bytes = runs.count() * runs.length * window.output[CHANNEL] * panel.bits() / 8;
    let deal = product.multiply.is_outer().then(|| Deal::new(v, tile, product.multiply, &runs));
    let sizes = deal.as_ref().map_or([input_bytes, weight_bytes], |deal| deal.sizes_for_nest(v.target, weight_bytes));
    let nest = Nest::open(v, tile, batched, sizes);
    v.builder.stop_hoisting();
    let (mut weights, _) = v.locate(panel.address.clone(), batch, panel.batch as usize, &nest.corner);
    match panel.tile {
        Some(bytes) => nest.corner.positions[CHANNEL].apply_per_tile(&mut weights, bytes),
        None => nest.corner.positions[CHANNEL].apply(&mut weights, panel.channel),
    }
    if let (Some(deal), &Form::Channels(plan)) = (deal, &form) {
        let (dealing, dealt) = deal.emit(v, feed, corner, &nest.corner);
        let operands = Operands { pixels: vec![dealt], weights, ahead: None };
        Products { plan, panel: &panel }.in_matrix(v, &deal.runs(), operands, &nest.corner, accumulated);
        return Some(dealing);
    }
    let offsets = (0..tile.height).flat_map(|row| (0..tile.width).map(move |column| [(ROW, row), (COLUMN, column)]));
    let mut sites: Vec<Site> = offsets.map(|offsets| nest.corner.shifted(offsets)).collect();
    let input = v.frame.read(feed.buffer);
    let pixels = sites.iter().map(|site| v.locate(input.clone(), corner, size, site).0).collect();
    let Form::Channels(plan) = form else {
        let streams = v.target.isa.prefetches && weight_bytes > v.target.tuning.l1_bytes;
        let dots = Dots { tile, multiply: product.multiply, panel: &panel, pixels, weights, streams };
        dots.emit(v, &runs, &nest.corner, accumulated);
        return None;
    };
    let streams = v.target.isa.prefetches
        && panel.blocks.is_none()
        && !needs.has_groups
        && weight_bytes > 2 * v.target.tuning.l1_bytes;
    let ahead = streams.then(|| Ahead::plan(&weights, &panel, &nest)).flatten();

    let initial = v.initial_sums(accumulated, &mut sites[0]);
    let (products, operands) = (Products { plan, panel: &panel }, Operands { pixels, weights, ahead });
    let sums = match &product.groups {
        None => products.sum(v, &runs, operands, &initial),
        Some(groups) => {
            let [corrections, input_scales] = per_group.map(|tensor| {
                let Some((id, access)) = tensor else { return Vec::new() };
                let start = v.frame.read(id.0);
                sites.iter().map(|site| v.locate(start.clone(), access, 4, site).0).collect()
            });
            Grouped { products, groups, corrections, input_scales }.sum(v, &runs, operands, &initial)
        }
    };
    for (site, sums) in sites.iter_mut().zip(sums.chunks(initial.len())) {
        v.accumulate(site, accumulated.0, sums);
    }
    v.builder.forget();
    v.store(&mut sites);
    None
}

/// Merges the pixel dimensions as far as all tensors allow, and returns the walks over the windows and the weights.
fn arrange_domain(v: &mut Vectorizer, window: &Window, product: &Product, feed: &Feed) -> (Access, Access) {
    let domain = &mut v.body.domain;
    let corner = window_access(domain, window, feed, &[0]);
    let batch = domain.intern(Walk { strides: vec![i64::from(product.batches() > 1), 0, 0, 0], offset: 0 });
    domain.simplify(1);
    domain.pad_rank(4);
    v.axis = CHANNEL;
    (corner, batch)
}
