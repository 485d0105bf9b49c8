//! Kernels that are one expression over a loop nest: elementwise operators, data movement, reductions and pools.

use super::site::{Position, Site};
use super::vectorize::Vectorizer;
use crate::expr::{Expr, Node, Range, Reducer};
use crate::fuse::Reference;
use crate::ir::{Elem, Op, Value};

/// Registers of 32-bit values that one iteration works on, at most.
const UNROLL: usize = 4;
/// Reductions across the lanes of at most this many elements are unrolled.
const MAX_UNROLLED_WINDOW: usize = 9;
/// A loop is long enough to share among threads from this many iterations.
pub const ENOUGH_TASKS: usize = 12;

pub fn emit(v: &mut Vectorizer) {
    v.body.domain.simplify(0);
    let unit = copy_unit(v);
    v.body.domain.pad_rank(if v.body.domain.reduced_dims().count() > 1 { 3 } else { 1 });
    let live = v.body.exprs.live(v.body.root);
    let elements_per_lane = unit.map_or(1, |(read, elem)| elem.bytes() / v.stored_elem(&read).bytes());
    v.axis = vector_axis(v, &live, elements_per_lane as i64);
    let (dims, axis) = (v.body.domain.dims.clone(), v.axis);
    let lanes = lanes(v, &live, unit);

    // The vector dimension is the innermost loop. If it is reduced, each pass over it is a loop of its own.
    let mut loops: Vec<usize> = (0..dims.len()).filter(|&dim| !dims[dim].reduced).collect();
    loops.sort_by_key(|&dim| dim == axis);
    let tile = |dim: usize| if dim == axis { lanes } else { 1 };
    let tasks = |dim: &&usize| dims[**dim].extent.div_ceil(tile(**dim)).min(ENOUGH_TASKS);
    // Of two writes to one row of a scatter the later wins, so their order must not depend on threads.
    let parallel = loops.iter().rev().max_by_key(tasks).copied().filter(|_| v.body.store.index.is_none());
    let mut site = Site::new(vec![Position::default(); dims.len()], lanes);
    for &dim in &loops {
        site.positions[dim] = Position::tiles(&mut v.builder, dims[dim].extent, tile(dim), parallel == Some(dim));
    }

    for &expr in &live {
        if let Node::Reduce { reducer, body } = *v.body.exprs.node(expr) {
            let reduce = if dims[axis].reduced { reduce_along_lanes } else { reduce_across_lanes };
            let value = reduce(v, reducer, body, &site);
            v.reduced.insert(expr, value);
        }
    }
    for dim in (0..dims.len()).filter(|&dim| dims[dim].reduced) {
        if v.body.domain.stride(v.body.store.access, dim) != 0 {
            site.positions[dim] = Position::tiles(&mut v.builder, dims[dim].extent, tile(dim), false);
        } else if dim == axis {
            site.lanes = 1;
        }
    }
    match unit {
        Some((read, elem)) => {
            let value = v.read(read, elem.times(lanes), &site, 0);
            v.store_value(value, &site);
        }
        None => v.store(&mut [site]),
    }
}

/// If the kernel only copies rows of 2 or 4 bytes, drops their dimension and makes each row one lane.
fn copy_unit(v: &mut Vectorizer) -> Option<(Reference, Elem)> {
    let Node::Read(read) = *v.body.exprs.node(v.body.root) else { return None };
    let (read, store, domain) = (v.body.reads[read], v.body.store, &v.body.domain);
    let (dim, elem) = (domain.dims.len().checked_sub(1)?, v.stored_elem(&store));
    let in_rows = |reference: Reference| {
        domain.stride(reference.access, dim) == 1
            && reference.index.is_none_or(|index| domain.stride(index.access, dim) == 0)
    };
    let unit =
        [Elem::I16, Elem::I32].into_iter().find(|unit| unit.bytes() == domain.dims[dim].extent * elem.bytes())?;
    (in_rows(read) && in_rows(store) && v.stored_elem(&read) == elem).then(|| {
        v.body.domain.remove(dim);
        (read, unit)
    })
}

fn reads<'a>(v: &'a Vectorizer, live: &'a [Expr]) -> impl Iterator<Item = Reference> + 'a {
    live.iter().filter_map(|&expr| {
        if let Node::Read(read) = v.body.exprs.node(expr) { Some(v.body.reads[*read]) } else { None }
    })
}

/// The dimension with the fewest instructions for each element. Lanes that are not adjacent in memory move one by one.
fn vector_axis(v: &Vectorizer, live: &[Expr], unit: i64) -> usize {
    let (domain, operations) = (&v.body.domain, v.body.exprs.cost(v.body.root) as f64);
    let references: Vec<Reference> = reads(v, live).chain([v.body.store]).collect();
    let reductions = live.iter().filter(|&&expr| matches!(v.body.exprs.node(expr), Node::Reduce { .. })).count();
    let cost = |&dim: &usize| {
        let extent = domain.dims[dim].extent;
        let per_register = extent.div_ceil(v.target.lanes()) as f64 / extent as f64;
        let access = |reference: &Reference| {
            let stride = domain.stride(reference.access, dim);
            match reference.index {
                Some(index) if domain.stride(index.access, dim) != 0 => 3.0,
                _ if stride == 0 || stride == unit => per_register,
                _ => 2.0,
            }
        };
        let folds = if domain.dims[dim].reduced { (reductions * 8) as f64 / extent as f64 } else { 0.0 };
        references.iter().map(access).sum::<f64>() + (operations + 1.0) * per_register + folds
    };
    // Lanes can run along a reduced dimension only if it is the sole one.
    let candidates =
        (0..domain.dims.len()).rev().filter(|&dim| !domain.dims[dim].reduced || domain.reduced_dims().count() == 1);
    candidates.min_by(|a, b| cost(a).total_cmp(&cost(b))).expect("a domain with two reduced dimensions has a third")
}

/// How many lanes an iteration takes: enough to fill a register of the narrowest type, and more if it does little.
fn lanes(v: &Vectorizer, live: &[Expr], unit: Option<(Reference, Elem)>) -> usize {
    let (store, dim) = (v.body.store, v.body.domain.dims[v.axis]);
    if store.index.is_some_and(|index| v.body.domain.stride(index.access, v.axis) != 0) {
        return 1;
    }
    let sizes = reads(v, live).chain([store]).map(|reference| v.stored_elem(&reference).bytes());
    let narrowest = unit.map_or(sizes.fold(4, usize::min), |(_, elem)| elem.bytes());
    let granule = v.target.vector_bytes / narrowest;
    let dense = |reference: Reference| {
        (0..=1).contains(&v.body.domain.stride(reference.access, v.axis))
            && reference.index.is_none_or(|index| v.body.domain.stride(index.access, v.axis) == 0)
    };
    let most = match v.body.exprs.cost(v.body.root) {
        // A row that fits the registers is computed once, for all passes over it.
        _ if dim.reduced && dim.extent <= v.target.registers / 4 * v.target.lanes() => return dim.extent,
        _ if dim.reduced => UNROLL * v.target.lanes(),
        _ if !reads(v, live).chain([store]).all(dense) => granule,
        0..=1 if v.wide_part(v.body.root, v.stored_elem(&store)).is_none() => UNROLL * granule,
        0..=16 => UNROLL * v.target.lanes(),
        _ => granule.max(v.target.registers / 8 * v.target.lanes()),
    };
    let even =
        if dim.reduced { most } else { dim.extent.div_ceil(dim.extent.div_ceil(most)).next_multiple_of(granule) };
    even.min(dim.extent)
}

/// Reduces each lane of `site` by itself.
fn reduce_across_lanes(v: &mut Vectorizer, reducer: Reducer, body: Expr, site: &Site) -> Value {
    let stays_narrow = |&elem: &Elem| {
        matches!(reducer, Reducer::Min(_) | Reducer::Max(_))
            && v.body.exprs.elem(body) == Elem::I32
            && Range::of(elem).contains(v.body.exprs.range(body))
            && v.wide_part(body, elem).is_none()
    };
    let preferred = Some(v.stored_elem(&v.body.store)).filter(|elem| elem.bytes() < 4);
    let elem = preferred
        .into_iter()
        .chain([Elem::I8, Elem::U8, Elem::I16])
        .find(stays_narrow)
        .unwrap_or(v.body.exprs.elem(body));
    let dims: Vec<(usize, usize)> =
        v.body.domain.reduced_dims().map(|dim| (dim, v.body.domain.dims[dim].extent)).collect();

    if dims.iter().map(|(_, extent)| extent).product::<usize>() <= MAX_UNROLLED_WINDOW {
        let mut sites = vec![site.shifted([])];
        for &(dim, extent) in &dims {
            sites = sites.iter().flat_map(|site| (0..extent).map(move |step| site.shifted([(dim, step)]))).collect();
        }
        let first = v.whole(body, elem, &mut sites[0]);
        return sites[1..].iter_mut().fold(first, |so_far, site| {
            let next = v.whole(body, elem, site);
            v.combine(reducer, so_far, next)
        });
    }
    let (mut inner, mut carried) =
        (site.shifted([]), vec![v.builder.splat(elem.times(site.lanes), reducer.identity(elem))]);
    for &(dim, extent) in &dims {
        inner.positions[dim] = Position::carrying(&mut v.builder, extent, 1, &mut carried);
    }
    let next = v.whole(body, elem, &mut inner);
    carried[0] = v.combine(reducer, carried[0], next);
    dims.iter().rev().for_each(|&(dim, _)| inner.positions[dim].close(&mut v.builder, &mut carried));
    carried[0]
}

/// Reduces the whole vector dimension, and repeats the result in the lanes of a register.
fn reduce_along_lanes(v: &mut Vectorizer, reducer: Reducer, body: Expr, site: &Site) -> Value {
    let (axis, extent, elem) = (v.axis, v.body.domain.dims[v.axis].extent, v.body.exprs.elem(body));
    let mut width = v.target.lanes().min(extent.next_power_of_two());
    let identity = v.builder.splat(elem.times(width), reducer.identity(elem));
    let mut partial: Vec<Value> = Vec::new();
    let take = |v: &mut Vectorizer, partial: &mut Vec<Value>, mut site: Site| {
        v.compute_pieces(body, std::slice::from_mut(&mut site));
        for (piece, _) in v.pieces(site.lanes) {
            let value = v.piece(body, &mut site, piece);
            let value = v.builder.op(elem.times(width), Op::Fill { value, filler: identity });
            match partial.get_mut(piece) {
                Some(so_far) => *so_far = v.combine(reducer, *so_far, value),
                None => partial.push(value),
            }
        }
    };

    let (steps, mut inner) = (extent / site.lanes, site.shifted([]));
    if steps > 1 {
        partial = vec![identity; site.lanes / width];
    }
    let position = Position::carrying(&mut v.builder, steps, site.lanes, &mut partial);
    inner.positions[axis] = position.clone();
    take(v, &mut partial, inner);
    position.close(&mut v.builder, &mut partial);
    take(v, &mut partial, Site { lanes: extent % site.lanes, ..site.shifted([(axis, steps * site.lanes)]) });

    let mut value = partial.into_iter().reduce(|a, b| v.combine(reducer, a, b)).expect("a site has a piece");
    while width > 1 {
        width /= 2;
        let (low, high) = (v.builder.extract(value, 0, width), v.builder.extract(value, width, width));
        value = v.combine(reducer, low, high);
    }
    v.builder.op(elem.times(v.target.lanes()), Op::Repeat { value, first: 0, period: 1 })
}
