//! The operators from StableHLO that take windows of a tensor, in any layout.

use tosajit_frontend::ElementType::{Bool, I32};

use crate::error::Result;
use crate::file::List;
use crate::file::schema::{self, builtin_operator::*};
use crate::legalize::{Node, positive, size};
use crate::tosa::{Combiner, Val, count};

fn sizes(list: List<i64, 8>, noun: &str) -> Result<Vec<usize>> {
    list.per_axis()?.into_iter().map(|value| size(value, noun)).collect()
}

/// With `each` entries for each of `rank` axes. An empty one has the `default`.
fn by_axis(list: List<i64, 8>, rank: usize, each: usize, default: i64) -> Result<Vec<i64>> {
    let values = if list.count() == 0 { vec![default; rank * each] } else { list.per_axis()? };
    let fits = values.len() == rank * each && values.iter().all(|&value| i32::try_from(value).is_ok());
    ensure!(fits, "{values:?} does not suit a tensor of rank {rank}");
    Ok(values)
}

/// What a subgraph makes of its two inputs. None if it only gives the second.
fn combiner(node: &Node, subgraph: i32) -> Result<Option<Combiner>> {
    let operators = node.walk.file.subgraph(subgraph)?.table.operators()?;
    let code = operators.iter().next().map(|operator| node.walk.file.code_of(operator?)).transpose()?;
    Ok(match (code.map(|code| code.0), operators.count()) {
        (None, _) => None,
        (Some(STABLEHLO_ADD | ADD | LOGICAL_OR), 1) => Some(Combiner::Sum),
        (Some(STABLEHLO_MULTIPLY | MUL | LOGICAL_AND), 1) => Some(Combiner::Product),
        (Some(STABLEHLO_MAXIMUM | MAXIMUM), 1) => Some(Combiner::Max),
        (Some(STABLEHLO_MINIMUM | MINIMUM), 1) => Some(Combiner::Min),
        _ => return Err(unsupported!("its body must be one sum, product, maximum or minimum")),
    })
}

pub fn pad<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (options, mut x, fill): (schema::StablehloPadOptions, _, _) = (node.options()?, node.val(0)?, node.val(1)?);
    let list = |list| by_axis(list, x.rank(), 1, 0);
    let (low, high, between) =
        (list(options.edge_padding_low()?)?, list(options.edge_padding_high()?)?, list(options.interior_padding()?)?);
    for axis in 0..x.rank() {
        x = x.dilate(axis, size(between[axis], "a padding")? + 1, fill)?.frame(axis, [low[axis], high[axis]], fill)?;
    }
    Ok(x)
}

pub fn reduce_window<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (options, mut x, initial): (schema::StablehloReduceWindowOptions, _, _) =
        (node.options()?, node.val(0)?, node.val(1)?);
    let combiner = combiner(node, options.body_subgraph_index()?)?.ok_or_else(|| invalid!("its body does nothing"))?;
    let rank = x.rank();
    let list = |list| {
        by_axis(list, rank, 1, 1)?.into_iter().map(|value| positive(value, "a size")).collect::<Result<Vec<_>>>()
    };
    let (taps, strides, gaps) =
        (list(options.window_dimensions()?)?, list(options.window_strides()?)?, list(options.window_dilations()?)?);
    let (spread, sides) = (list(options.base_dilations()?)?, by_axis(options.padding()?, rank, 2, 0)?);
    for axis in 0..rank {
        x = x.dilate(axis, spread[axis], initial)?.frame(axis, [sides[2 * axis], sides[2 * axis + 1]], initial)?;
    }
    for axis in 0..rank {
        let Some(room) = x.shape()[axis].checked_sub((taps[axis] - 1) * gaps[axis] + 1) else {
            return Err(unsupported!("its window is larger than its input"));
        };
        let tap = |tap: usize| x.strided(axis, tap * gaps[axis], room / strides[axis] + 1, strides[axis]);
        x = (1..taps[axis]).try_fold(tap(0)?, |all, index| combiner.apply(all, tap(index)?))?;
    }
    combiner.apply(x, initial.reshape(&[])?)
}

/// Windows of a tensor, each from a start that a row of a matrix has.
struct Windows<'a> {
    /// The shape that the rows were in.
    batch: Vec<usize>,
    starts: Val<'a>,
    /// The axis along which each column of `starts` counts.
    axes: Vec<usize>,
}

impl<'a> Windows<'a> {
    fn new(indices: Val<'a>, vector_axis: i64, axes: List<i64, 8>) -> Result<Self> {
        let indices = if vector_axis == indices.rank() as i64 { indices.expand(indices.rank())? } else { indices };
        let (axis, axes) = (indices.axis(vector_axis)?, sizes(axes, "an axis")?);
        let others = Vec::from_iter((0..indices.rank()).filter(|&other| other != axis));
        let batch = Vec::from_iter(others.iter().map(|&other| indices.shape()[other]));
        let starts =
            indices.as_indices()?.transpose(&[others, vec![axis]].concat())?.reshape(&[count(&batch), axes.len()])?;
        Ok(Self { batch, starts, axes })
    }

    /// A tensor of `shape` is rows of the width that this gives. With it come the rows that each window covers, or -1
    /// where they are outside. A window `is_moved` so that it fits.
    fn rows(&self, shape: &[usize], window: &[usize], is_moved: bool) -> Result<(Val<'a>, usize)> {
        let fits = window.len() == shape.len() && window.iter().zip(shape).all(|(part, whole)| part <= whole);
        ensure!(fits, "a window of {window:?} does not suit {shape:?}");
        let (b, windows) = (self.starts.b, count(&self.batch));
        let is_whole = |axis: usize| window[axis] == shape[axis] && (is_moved || !self.axes.contains(&axis));
        let outer = (0..shape.len()).rposition(|axis| !is_whole(axis)).map_or(0, |axis| axis + 1);
        let (mut rows, mut are_inside) = (b.splat(I32, &[windows, 1], 0)?, b.splat(Bool, &[windows, 1], 1)?);
        for axis in 0..outer {
            let (size, column) = (shape[axis] as i64, self.axes.iter().position(|&other| other == axis));
            let start = column.map_or(b.splat(I32, &[windows, 1], 0), |column| self.starts.part(1, column, 1))?;
            let start =
                if is_moved { start.clamp(0, size - window[axis] as i64)? } else { start.clamp(-size, size)? };
            let places = start.add(b.iota(window[axis])?)?.expand(1)?;
            let (inside, flat) = (places.clamp(0, size - 1)?, [windows, count(&window[..=axis])]);
            rows = rows.expand(2)?.mul(size)?.add(inside)?.reshape(&flat)?;
            are_inside = are_inside.expand(2)?.and(inside.eq(places)?)?.reshape(&flat)?;
        }
        Ok((are_inside.select(rows, -1)?, count(&shape[outer..])))
    }
}

/// The axes of a tensor of this `rank`: first those of its batch, and then those of a `window`.
fn batch_first(rank: usize, window: &[usize]) -> Result<Vec<usize>> {
    let order = Vec::from_iter((0..rank).filter(|axis| !window.contains(axis)).chain(window.iter().copied()));
    ensure!(order.len() == rank, "a tensor of rank {rank} does not have the axes {window:?}");
    Ok(order)
}

pub fn gather<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (options, x): (schema::StablehloGatherOptions, _) = (node.options()?, node.val(0)?);
    let windows = Windows::new(node.val(1)?, options.index_vector_dim()?, options.start_index_map()?)?;
    let (window, collapsed) =
        (sizes(options.slice_sizes()?, "a size")?, sizes(options.collapsed_slice_dims()?, "an axis")?);
    let (rows, width) = windows.rows(&x.shape(), &window, true)?;
    let kept = (0..window.len()).filter(|axis| !collapsed.contains(axis)).map(|axis| window[axis]);
    let shape = Vec::from_iter(windows.batch.iter().copied().chain(kept));
    let order = batch_first(shape.len(), &sizes(options.offset_dims()?, "an axis")?)?;
    let inverse = Vec::from_iter((0..order.len()).filter_map(|axis| order.iter().position(|&other| other == axis)));
    x.reshape(&[x.len() / width.max(1), width])?.take(0, rows, 0)?.reshape(&shape)?.transpose(&inverse)
}

pub fn scatter<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (options, x, updates): (schema::StablehloScatterOptions, _, _) = (node.options()?, node.val(0)?, node.val(2)?);
    let windows = Windows::new(node.val(1)?, options.index_vector_dim()?, options.scatter_dims_to_operand_dims()?)?;
    let (own, inserted) =
        (sizes(options.update_window_dims()?, "an axis")?, sizes(options.inserted_window_dims()?, "an axis")?);
    let updates = updates.transpose(&batch_first(updates.rank(), &own)?)?;
    let mut given = updates.shape().into_iter().skip(updates.rank() - own.len());
    let window =
        Vec::from_iter((0..x.rank()).filter_map(|axis| if inserted.contains(&axis) { Some(1) } else { given.next() }));
    let (rows, width) = windows.rows(&x.shape(), &window, false)?;
    let combiner = combiner(node, options.update_computation_subgraph_index()?)?;
    x.reshape(&[x.len() / width.max(1), width])?.merge_rows(rows, updates, combiner)?.reshape(&x.shape())
}
