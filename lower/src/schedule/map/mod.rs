//! Kernels that are one expression over a loop nest: elementwise operators, data movement, reductions and pools.

mod lanes;
mod reduce;
mod transpose;

use super::site::{Position, Site};
use super::tiling::parallel_axis;
use super::vectorize::Vectorizer;
use crate::expr::Node;
use crate::ir::{Elem, Value};
use lanes::{Block, Survey};

pub fn emit(v: &mut Vectorizer) {
    v.shuffles = true;
    // A scatter must not write before its indices are known to be good.
    v.checked = v.body.store.index.is_none().then(Vec::new);
    v.body.domain.simplify(0);
    let unit = copy_unit(v);
    v.body.domain.pad_rank(if v.body.domain.reduced_dims().count() > 1 { 3 } else { 1 });
    let (axis, lanes, block) = Survey::of(v, unit).choose();
    v.axis = axis;
    let dims = v.body.domain.dims.clone();

    // The vector dimension is the innermost loop. If it is reduced, each pass over it is a loop of its own.
    let mut loops: Vec<usize> = (0..dims.len()).filter(|&dim| !dims[dim].reduced).collect();
    loops.sort_by_key(|&dim| dim == axis);
    let tile = |dim: usize| match block {
        _ if dim == axis => lanes,
        Some(Block::Transposed { dim: other, count } | Block::Interleaved { dim: other, count }) if other == dim => {
            count
        }
        _ => 1,
    };
    // Of two writes to one row of a scatter the later wins, so their order must not depend on threads.
    let parallel =
        parallel_axis(&loops, |dim| dims[dim].extent.div_ceil(tile(dim))).filter(|_| v.body.store.index.is_none());
    let mut site = Site::new(vec![Position::default(); dims.len()], lanes);
    for &dim in &loops {
        site.positions[dim] = Position::tiles(&mut v.builder, dims[dim].extent, tile(dim), parallel == Some(dim));
    }

    for expr in v.body.exprs.live(v.body.root) {
        if let Node::Reduce { reducer, body } = *v.body.exprs.node(expr) {
            let reduce = if dims[axis].reduced { reduce::along_lanes } else { reduce::across_lanes };
            let value = reduce(v, reducer, body, &site);
            v.reduced.insert(expr, value);
        }
    }
    for dim in (0..dims.len()).filter(|&dim| dims[dim].reduced) {
        if v.body.domain.stride(v.body.store.access, dim) != 0 {
            if dim == axis {
                site.lanes = least_repeating(dims[dim].extent, lanes, v.target.lanes());
            }
            site.positions[dim] =
                Position::tiles(&mut v.builder, dims[dim].extent, if dim == axis { site.lanes } else { 1 }, false);
        } else if dim == axis {
            site.lanes = 1;
        }
    }
    match block {
        None => compute(v, unit, &mut [site], Vectorizer::store_value),
        Some(Block::Transposed { dim, count }) => {
            let mut sites = transpose::load_block(v, unit, &site, dim, count);
            compute(v, unit, &mut sites, Vectorizer::store_value);
        }
        Some(Block::Interleaved { dim, count }) => {
            let (mut sites, mut values): (Vec<Site>, _) =
                ((0..count).map(|step| site.shifted([(dim, step)])).collect(), Vec::new());
            compute(v, unit, &mut sites, |_, value, _| values.push(value));
            transpose::store_interleaved(v, &values, &site);
        }
    }
}

/// Of `lanes` and a register more or less, the tile whose last step along `extent` repeats the least.
fn least_repeating(extent: usize, lanes: usize, register: usize) -> usize {
    let tiles = [lanes, lanes + register, lanes.saturating_sub(register)].into_iter();
    tiles
        .filter(|tile| (register..extent).contains(tile) && lanes < extent)
        .min_by_key(|&tile| extent.next_multiple_of(tile))
        .unwrap_or(lanes)
}

/// Hands the value at each of `sites` to `take`.
fn compute<'a>(
    v: &mut Vectorizer<'a>,
    unit: Option<Elem>,
    sites: &mut [Site],
    mut take: impl FnMut(&mut Vectorizer<'a>, Value, &Site),
) {
    let (Some(unit), &Node::Read(read)) = (unit, v.body.exprs.node(v.body.root)) else { return v.compute(sites, take) };
    for site in sites {
        let value = v.elements(read, unit.times(site.lanes), site, 0);
        take(v, value, site);
    }
}

/// If the kernel only copies rows of 2, 4 or 8 bytes, drops their dimension and makes each row one lane of this type.
fn copy_unit(v: &mut Vectorizer) -> Option<Elem> {
    let Node::Read(read) = *v.body.exprs.node(v.body.root) else { return None };
    let (read, store, domain) = (v.body.reads[read], v.body.store, &v.body.domain);
    let (dim, elem) = (domain.dims.len().checked_sub(1)?, v.stored_elem(&store));
    let unit = [Elem::I16, Elem::I32, Elem::I64]
        .into_iter()
        .find(|unit| unit.bytes() == domain.dims[dim].extent * elem.bytes())?;
    // An indexed row of 8 bytes is moved faster by itself than as a lane.
    let in_rows = [read, store].iter().all(|reference| {
        domain.stride(reference.access, dim) == 1
            && reference.index.is_none_or(|index| domain.stride(index.access, dim) == 0 && unit != Elem::I64)
    });
    (in_rows && v.stored_elem(&read) == elem).then(|| {
        v.body.domain.remove(dim);
        unit
    })
}
