//! Operators that move elements to places that indices decide.

use tosajit_frontend::ElementType::{F32, I8, I32};

use super::weights;
use crate::error::Result;
use crate::file::schema::{self, combiner_type};
use crate::legalize::{Node, size};
use crate::tosa::{Combiner, Operand, Val, axis_of, count};

pub fn gather<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (options, x, indices): (schema::GatherOptions, _, _) = (node.options()?, node.val(0)?, node.val(1)?);
    let shared = i64::from(options.batch_dims()?);
    let shared = size(if shared < 0 { shared + indices.rank() as i64 } else { shared }, "the count of batch axes")?;
    x.take(x.axis(options.axis()?)?, indices, shared)
}

pub fn embedding_lookup<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (table, element) = (node.arg(1)?, node.out()?.element()?);
    if element.is_float() { weights::real(node, table, element)? } else { table.val }.take(0, node.val(0)?, 0)
}

/// The last axis of `indices` has a position along each of the first axes of `shape`. This gives the place of that
/// among all of them, or -1 if it is outside, and how many axes they are.
pub fn linear<'a>(indices: Val<'a>, shape: &[usize]) -> Result<(Val<'a>, usize)> {
    let (last, indices) = (indices.axis(-1)?, indices.as_indices()?);
    let depth = indices.shape()[last];
    ensure!((1..=shape.len()).contains(&depth), "an index has {depth} parts, for the shape {shape:?}");
    let sizes = indices.b.ints(I32, shape[..depth].iter().map(|&size| size as i64))?;
    let strides = indices.b.ints(I32, (0..depth).map(|axis| count(&shape[axis + 1..depth]) as i64))?;
    let inside = indices.max(0)?.min(sizes.sub(1)?)?;
    let place = inside.mul(strides)?.reduce_last(Combiner::Sum)?;
    let place = inside.eq(indices)?.reduce_last(Combiner::Min)?.select(place, -1)?;
    Ok((place.reshape(&indices.shape()[..last])?, depth))
}

pub fn gather_nd<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (x, shape) = (node.val(0)?, node.val(0)?.shape());
    let (places, depth) = linear(node.val(1)?, &shape)?;
    x.reshape(&[&[count(&shape[..depth])], &shape[depth..]].concat())?.take(0, places, 0)
}

/// `whole`, with `updates` at `indices`. An index outside it fails the run.
fn scattered<'a>(whole: Val<'a>, indices: Val<'a>, updates: Val<'a>, combiner: Option<Combiner>) -> Result<Val<'a>> {
    let shape = whole.shape();
    let (places, depth) = linear(indices, &shape)?;
    let (rows, width) = (count(&shape[..depth]), count(&shape[depth..]));
    let checked = places.add(whole.b.iota(1)?.take(0, places.min(0)?, 0)?)?;
    whole.reshape(&[rows, width])?.merge_rows(checked, updates, combiner)?.reshape(&shape)
}

pub fn scatter_nd<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let updates = node.arg(1)?;
    let zeros = node.b.splat(updates.element(), &node.sizes(2)?, 0)?;
    node.out()?.flip(scattered(zeros, node.val(0)?, updates.bits()?, Some(Combiner::Sum))?)
}

pub fn sparse_to_dense<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let indices = node.val(0)?;
    let indices = if indices.rank() < 2 { indices.reshape(&[indices.len(), 1])? } else { indices };
    let whole = node.val(3)?.reshape(&[])?.broadcast_to(&node.sizes(1)?)?;
    scattered(whole, indices, node.val(2)?.broadcast_to(&indices.shape()[..1])?, None)
}

/// Combines the slices of `data` that have the same id. A negative id drops its slice.
fn segments<'a>(data: Val<'a>, ids: Val<'a>, segments: usize, combiner: Combiner) -> Result<Val<'a>> {
    let shape = data.shape();
    ensure!(shape.starts_with(&ids.shape()), "ids of the shape {:?} do not suit {shape:?}", ids.shape());
    let each = &shape[ids.rank()..];
    let unset = match (combiner, data.element()) {
        (Combiner::Max, F32) => f64::from(f32::MIN).beside(data),
        (Combiner::Min, F32) => f64::from(f32::MAX).beside(data),
        _ => combiner.neutral(data),
    };
    unset
        .broadcast_to(&[segments, count(each)])?
        .merge_rows(ids, data, Some(combiner))?
        .reshape(&[&[segments], each].concat())
}

pub fn segment_sum<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let count = size(node.ints(1)?.into_iter().max().map_or(0, |last| last + 1), "the count of segments")?;
    segments(node.val(0)?, node.val(1)?, count, Combiner::Sum)
}

pub fn unsorted_segments<'a>(node: &Node<'a>, combiner: Combiner) -> Result<Val<'a>> {
    segments(node.val(0)?, node.val(1)?, size(node.int(2)?, "the count of segments")?, combiner)
}

pub fn embedding_lookup_sparse<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (indices, dense, weights, table) = (node.val(1)?, node.sizes(2)?, node.val(3)?, node.val(4)?);
    let [entries, depth] = indices.dims()?;
    ensure!(depth == dense.len() && depth > 1, "its indices do not suit the shape {dense:?}");
    let (bags, weights) = (&dense[..depth - 1], weights.reshape(&[entries, 1])?);
    let places = linear(indices.part(1, 0, depth - 1)?, bags)?.0;
    let total = |x: Val<'a>| segments(x, places, count(bags), Combiner::Sum);
    let rows = table.take(0, node.val(0)?, 0)?;
    let sums = total(rows.reshape(&[entries, rows.len() / entries.max(1)])?.mul(weights)?)?;
    let divided = |by: Val<'a>| sums.div(by)?.unless(total(weights.mul(0)?.add(1)?)?.eq(0)?, 0);
    let combined = match node.options::<schema::EmbeddingLookupSparseOptions>()?.combiner()? {
        combiner_type::MEAN => divided(total(weights)?)?,
        combiner_type::SQRTN => divided(total(weights.mul(weights)?)?.sqrt()?)?,
        _ => sums,
    };
    combined.reshape(&[bags, &table.shape()[1..]].concat())
}

/// The row for each key that is there, or zeros, and whether it is.
pub fn hashtable_lookup<'a>(node: &Node<'a>) -> Result<Vec<Val<'a>>> {
    let (wanted, keys, rows) = (node.val(0)?.flatten()?, node.val(1)?.flatten()?, node.arg(2)?);
    let matches = wanted.expand(1)?.eq(keys)?;
    let found = matches.reduce_last(Combiner::Max)?.flatten()?;
    let values = found.along(0, rows.rank())?.select(rows.take(0, matches.argmax(1)?, 0)?, rows.declared.bias())?;
    Ok(vec![values, node.result(1)?.flip(found.cast(I8)?)?])
}

pub fn one_hot<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (indices, depth) = (node.val(0)?.as_indices()?, size(node.int(1)?, "the depth")?);
    let axis = axis_of(node.options::<schema::OneHotOptions>()?.axis()?.into(), indices.rank() + 1)?;
    let is_hot = indices.expand(axis)?.eq(node.b.iota(depth)?.along(axis, indices.rank() + 1)?)?;
    is_hot.select(node.val(2)?.reshape(&[])?, node.val(3)?.reshape(&[])?)
}

pub fn reverse_sequence<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (options, x): (schema::ReverseSequenceOptions, _) = (node.options()?, node.val(0)?);
    let (batch, time) = (x.axis(options.batch_dim()?)?, x.axis(options.seq_dim()?)?);
    ensure!(batch != time, "its two axes are the same");
    let (lengths, steps) = (node.val(1)?.as_indices()?.reshape(&[x.shape()[batch], 1])?, node.b.iota(x.shape()[time])?);
    let sources = steps.unless(steps.lt(lengths)?, lengths.sub(1)?.sub(steps)?)?;
    x.swap_axes(0, batch)?.take(if time == 0 { batch } else { time }, sources, 1)?.swap_axes(0, batch)
}
