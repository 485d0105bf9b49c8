//! Moves each transpose down past the maps, reductions and assemblies that follow it, until it meets the one that
//! undoes it. A network that was exported as NCHW then stays NHWC from one convolution to the next.

use std::cmp::Reverse;

use super::rewrite::{Rewritten, rewrite};
use crate::budget::Budget;
use crate::domain::{composed, cut_at};
use crate::layout::{Axis, Layout, dense_strides};
use crate::tensors::{Builder, Def, Id, Piece, Tensor, Tensors};

pub fn cancel_transposes<'a>(tensors: Tensors<'a>, budget: &Budget) -> Rewritten<'a> {
    rewrite(tensors, budget, |out, _, tensor| {
        let moved = match &tensor.def {
            Def::View { source, layout } => joined_view(out, *source, layout),
            Def::Map { operands, .. } => map_first(out, &tensor, operands),
            Def::Reduce { .. } => reduce_first(out, &tensor),
            Def::Assemble { pieces, phased: false } => assemble_first(out, &tensor, pieces),
            _ => None,
        };
        moved.unwrap_or_else(|| out.push(tensor))
    })
}

/// A view of a view, as one.
fn joined_view(out: &mut Builder, id: Id, outer: &Layout) -> Option<Id> {
    let Def::View { source, layout } = &out[id].def else { return None };
    let (source, layout) = (*source, composed(outer, layout)?);
    Some(out.view(source, layout))
}

/// A transpose, as the layouts from each of the two orders to the other.
#[derive(PartialEq)]
struct Order {
    /// Where each element of the view is among the same elements in the order of their source.
    forward: Layout,
    back: Layout,
}

impl Order {
    /// That in which `axes` count through memory, unless they are in it already.
    fn of(axes: &[Axis]) -> Option<Order> {
        let mut sorted: Vec<usize> = (0..axes.len()).collect();
        sorted.sort_by_key(|&axis| Reverse(axes[axis].stride.abs()));
        (!sorted.is_sorted() && axes.iter().all(|axis| axis.stride != 0)).then_some(())?;
        let strides = |order: &[usize]| dense_strides(&order.iter().map(|&axis| axes[axis].extent).collect::<Vec<_>>());
        let (given, stored) = (strides(&(0..axes.len()).collect::<Vec<_>>()), strides(&sorted));
        let place = |axis: usize| sorted.iter().position(|&other| other == axis).expect("each axis is sorted");
        let forward = Layout::new((0..axes.len()).map(|axis| (axes[axis].extent, stored[place(axis)])), 0);
        let back = Layout::new(sorted.iter().map(|&axis| (axes[axis].extent, given[axis])), 0);
        (forward != Layout::dense(forward.len())).then_some(Order { forward, back })
    }

    fn of_view(out: &Builder, id: Id) -> Option<Order> {
        if let Def::View { layout, .. } = &out[id].def { Order::of(&layout.axes) } else { None }
    }

    /// A tensor in the order of the source.
    fn undo(&self, out: &mut Builder, id: Id) -> Id {
        joined_view(out, id, &self.back).unwrap_or_else(|| out.view(id, self.back.clone()))
    }
}

/// Not if that would transpose more operands than it spares. A broadcast one reads as well in any order.
fn map_first<'a>(out: &mut Builder<'a, '_>, map: &Tensor<'a>, operands: &[Id]) -> Option<Id> {
    let order = operands.iter().find_map(|&id| Order::of_view(out, id))?;
    let vote = |&id: &Id| match &out[id].def {
        Def::View { layout, .. } => match composed(&order.back, layout) {
            Some(_) if layout.axes.iter().any(|axis| axis.stride == 0) => Some(0),
            Some(undone) => Some(if Order::of(&undone.axes).is_none() { 1 } else { -1 }),
            None => None,
        },
        _ => Some(if out[id].is_immediate() { 0 } else { -1 }),
    };
    (operands.iter().map(vote).sum::<Option<i32>>()? >= 0).then_some(())?;
    let def = map.def.clone().with_operands(|id| order.undo(out, id));
    let mapped = out.push(Tensor { def, ..*map });
    Some(out.view(mapped, order.forward))
}

fn reduce_first<'a>(out: &mut Builder<'a, '_>, reduction: &Tensor<'a>) -> Option<Id> {
    let Def::Reduce { source, reducer, count, inner } = reduction.def else { return None };
    let order = Order::of_view(out, source)?;
    let [outer, middle, inner] = cut_at(&order.forward, [reduction.len / inner, count, inner])?;
    // What is reduced must be one stretch of axes in the source too, in any order.
    let step = middle.iter().map(|axis| axis.stride).min()?;
    (middle.iter().all(|axis| axis.stride * axis.extent as i64 <= step * count as i64)).then_some(())?;
    let source = order.undo(out, source);
    let reduced = out.push(Tensor { def: Def::Reduce { source, reducer, count, inner: step as usize }, ..*reduction });
    let left = |axis: &Axis| (axis.extent, if axis.stride < step { axis.stride } else { axis.stride / count as i64 });
    Some(out.view(reduced, Layout::new(outer.iter().chain(&inner).map(left), 0)))
}

/// The result takes the order of its largest piece, whose places tell its shape.
fn assemble_first<'a>(out: &mut Builder<'a, '_>, whole: &Tensor<'a>, pieces: &[Piece]) -> Option<Id> {
    pieces.iter().all(|piece| piece.index.is_none()).then_some(())?;
    let largest = pieces.iter().max_by_key(|piece| piece.layout.len())?;
    let Def::View { layout: read, .. } = &out[largest.source].def else { return None };
    let (mut outer, mut axes) = (whole.len as i64, Vec::new());
    for (written, read) in largest.layout.beside(read)? {
        (written.stride > 0 && outer % written.stride == 0).then_some(())?;
        axes.push(Axis { extent: (outer / written.stride) as usize, stride: read.stride });
        outer = written.stride;
    }
    let order = Order::of(&axes).filter(|_| outer == 1)?;
    let moved = |piece: &Piece| Some(Piece { layout: composed(&piece.layout, &order.forward)?, ..piece.clone() });
    let mut pieces = pieces.iter().map(moved).collect::<Option<Vec<_>>>()?;
    for piece in &mut pieces {
        let Some(own) = Order::of(&piece.layout.axes) else { continue };
        piece.layout = composed(&own.back, &piece.layout)?;
        piece.source = own.undo(out, piece.source);
    }
    let assembled = out.push(Tensor { def: Def::Assemble { pieces, phased: false }, ..*whole });
    Some(out.view(assembled, order.forward))
}
