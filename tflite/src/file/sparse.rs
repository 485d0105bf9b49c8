//! Sparse constants.
//!
//! Some axes may be cut into blocks, which adds an axis for the place in each. All these are the levels of a tree, in
//! their traversal order. A level lists all children of a node, or as a compressed sparse row only some.

use tosajit_frontend::{Budget, Tensor, memory};

use super::Member;
use super::accessors::Table;
use super::schema::{Int32Vector, SparsityParameters, Uint8Vector, Uint16Vector, dimension_type};
use crate::error::Result;
use crate::tosa::count;

struct Level {
    extent: usize,
    /// In the dense tensor.
    stride: usize,
    /// Where the children of each node start among the indices, and those. None for a dense level.
    rows: Option<[Vec<usize>; 2]>,
}

pub fn is_present(sparsity: SparsityParameters) -> bool {
    !sparsity.dim_metadata().is_ok_and(|levels| levels.count() == 0)
}

/// The tensor of `shape` that has the `stored` elements, and is `zero` elsewhere.
pub fn densify(
    sparsity: SparsityParameters,
    stored: &Tensor,
    shape: &[usize],
    zero: i64,
    budget: &Budget,
) -> Result<Tensor> {
    let (levels, width) = (levels(sparsity, shape, budget)?, stored.element().bytes());
    budget.spend(count(shape) * width)?;
    // The offset in the dense tensor of each node of a level.
    let mut nodes = vec![0];
    for Level { extent, stride, rows } in levels {
        let mut children = Vec::new();
        for (node, offset) in nodes.into_iter().enumerate() {
            let Some([starts, indices]) = &rows else {
                budget.spend(extent)?;
                memory::reserve(&mut children, extent)?;
                children.extend((0..extent).map(|index| offset + index * stride));
                continue;
            };
            let row = starts.get(node..node + 2).and_then(|ends| indices.get(ends[0]..ends[1]));
            let row = row.filter(|row| row.iter().all(|&index| index < extent));
            let row = row.ok_or_else(|| invalid!("the indices of a sparse tensor are out of range"))?;
            budget.spend(row.len())?;
            children.extend(row.iter().map(|index| offset + index * stride));
        }
        nodes = children;
    }
    ensure!(nodes.len() <= stored.len(), "a sparse tensor has {} indices, but {} values", nodes.len(), stored.len());
    let mut dense = memory::repeat(&zero.to_le_bytes()[..width], count(shape))?;
    for (offset, element) in nodes.into_iter().zip(stored.stored_bytes().chunks_exact(width)) {
        dense[offset * width..][..width].copy_from_slice(element);
    }
    Ok(Tensor::from_bytes(stored.element(), shape, dense))
}

fn levels(sparsity: SparsityParameters, shape: &[usize], budget: &Budget) -> Result<Vec<Level>> {
    let (order, blocked) = (sparsity.traversal_order()?.per_axis()?, sparsity.block_map()?.per_axis()?);
    let (metadata, mut sorted) = (sparsity.dim_metadata()?.per_axis()?, order.clone());
    sorted.sort_unstable();
    let is_complete = sorted.into_iter().eq(0..(shape.len() + blocked.len()) as i32) && metadata.len() == order.len();
    ensure!(is_complete, "a sparse tensor of the shape {shape:?} has the traversal order {order:?}");

    let mut axes: Vec<[usize; 2]> = (0..shape.len()).map(|axis| [shape[axis], count(&shape[axis + 1..])]).collect();
    for axis in blocked {
        let level = order.iter().position(|&other| other as usize == axes.len()).expect("the order is complete");
        let block = metadata[level].dense_size()? as usize;
        let cut = axes[..shape.len()].get_mut(axis as usize).filter(|[size, _]| block > 0 && size % block == 0);
        let [size, stride] = cut.ok_or_else(|| invalid!("blocks do not divide axis {axis} of a sparse tensor"))?;
        let inside = [block, *stride];
        (*size, *stride) = (*size / block, stride.saturating_mul(block));
        axes.push(inside);
    }
    let level = |(axis, level): (i32, super::schema::DimensionMetadata)| {
        let rows = || -> Result<_> {
            let starts = indices(level.array_segments_type()?, level.array_segments()?, budget)?;
            Ok([starts, indices(level.array_indices_type()?, level.array_indices()?, budget)?])
        };
        let [extent, stride] = axes[axis as usize];
        Ok(Level { extent, stride, rows: (level.format()? == dimension_type::SPARSE_CSR).then(rows).transpose()? })
    };
    order.into_iter().zip(metadata).map(level).collect()
}

fn indices(tag: u8, table: Table, budget: &Budget) -> Result<Vec<usize>> {
    let indices: Vec<usize> = if let Some(wide) = Int32Vector::of(tag, table) {
        wide.values()?.iter().map(|index| Ok(index? as usize)).collect::<Result<_>>()?
    } else if let Some(narrow) = Uint16Vector::of(tag, table) {
        narrow.values()?.iter().map(|index| Ok(index?.into())).collect::<Result<_>>()?
    } else {
        Uint8Vector::of(tag, table).unwrap_or_default().values()?.iter().map(|&index| index.into()).collect()
    };
    budget.spend(indices.len())?;
    Ok(indices)
}
