//! Reductions, of each lane by itself or along the lanes.

use crate::expr::{Expr, Range, Reducer};
use crate::ir::{Elem, Op, Value};
use crate::schedule::site::{Position, Site};
use crate::schedule::vectorize::Vectorizer;

/// Reductions across the lanes of at most this many elements are unrolled.
const MAX_UNROLLED_WINDOW: usize = 9;

/// The type to reduce in. A minimum or a maximum of narrow elements stays narrow.
fn lane_type(v: &Vectorizer, reducer: Reducer, body: Expr) -> Elem {
    let stays_narrow = |&elem: &Elem| {
        matches!(reducer, Reducer::Min(_) | Reducer::Max(_))
            && v.body.exprs.elem(body) == Elem::I32
            && Range::of(elem).contains(v.body.exprs.range(body))
            && v.wide_part(body, elem).is_none()
    };
    let preferred = Some(v.stored_elem(&v.body.store)).filter(|elem| elem.bytes() < 4);
    preferred.into_iter().chain([Elem::I8, Elem::U8, Elem::I16]).find(stays_narrow).unwrap_or(v.body.exprs.elem(body))
}

/// Reduces each lane of `site` by itself.
pub fn across_lanes(v: &mut Vectorizer, reducer: Reducer, body: Expr, site: &Site) -> Value {
    let elem = lane_type(v, reducer, body);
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
pub fn along_lanes(v: &mut Vectorizer, reducer: Reducer, body: Expr, site: &Site) -> Value {
    let mut value = match lane_type(v, reducer, body) {
        elem if elem.bytes() < 4 => narrow_partials(v, reducer, body, site, elem),
        _ => partials(v, reducer, body, site),
    };
    while let half @ 1.. = v.builder.type_of(value).lanes / 2 {
        let (low, high) = (v.builder.extract(value, 0, half), v.builder.extract(value, half, half));
        value = v.combine(reducer, low, high);
    }
    let elem = v.body.exprs.elem(body);
    let value = v.builder.op(elem.times(1), Op::Widen(value));
    v.builder.op(elem.times(v.target.lanes()), Op::Repeat { value, first: 0, period: 1 })
}

/// As `partials`, for a minimum or a maximum, which may take an element twice.
fn narrow_partials(v: &mut Vectorizer, reducer: Reducer, body: Expr, site: &Site, elem: Elem) -> Value {
    let (axis, extent) = (v.axis, v.body.domain.dims[v.axis].extent);
    let lanes = 1 << extent.min(2 * v.target.isa.vector_bytes / elem.bytes()).ilog2();
    let mut partial = vec![v.whole(body, elem, &mut Site { lanes, ..site.shifted([(axis, extent - lanes)]) })];
    if extent > lanes {
        let mut inner = Site { lanes, ..site.shifted([]) };
        inner.positions[axis] = Position::carrying(&mut v.builder, (extent - 1) / lanes, lanes, &mut partial);
        let next = v.whole(body, elem, &mut inner);
        partial[0] = v.combine(reducer, partial[0], next);
        inner.positions[axis].close(&mut v.builder, &mut partial);
    }
    partial[0]
}

/// Reduces the vector dimension to a power of two of lanes.
fn partials(v: &mut Vectorizer, reducer: Reducer, body: Expr, site: &Site) -> Value {
    let (axis, extent, elem) = (v.axis, v.body.domain.dims[v.axis].extent, v.body.exprs.elem(body));
    let width = v.target.lanes().min(extent.next_power_of_two());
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

    partial.into_iter().reduce(|a, b| v.combine(reducer, a, b)).expect("a site has a piece")
}
