//! The iteration space of a kernel, and its affine walks over tensors.

use crate::expr::Access;
use crate::layout::{Axis, Layout, dense_strides};

/// It starts as one dimension over the elements of a result, and is split wherever an index map needs it.
#[derive(Clone, Debug)]
pub struct Domain {
    pub dims: Vec<Dim>,
    walks: Vec<Walk>,
    /// The dimensions are an anchor's, and may no longer be split.
    frozen: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Dim {
    pub extent: usize,
    pub reduced: bool,
}

/// The element `offset + Σ position * stride`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Walk {
    pub strides: Vec<i64>,
    pub offset: i64,
}

impl Domain {
    /// The walk over the domain's own elements, in order.
    pub const IDENTITY: Access = Access(0);

    pub fn new(shape: &[usize], frozen: bool) -> Domain {
        let dims = shape.iter().map(|&extent| Dim { extent, reduced: false }).collect();
        let mut domain = Domain { dims, walks: Vec::new(), frozen };
        domain.intern(Walk { strides: dense_strides(shape), offset: 0 });
        domain
    }

    pub fn walk(&self, access: Access) -> &Walk {
        &self.walks[access.0]
    }

    pub fn stride(&self, access: Access, dim: usize) -> i64 {
        self.walk(access).strides[dim]
    }

    pub fn intern(&mut self, mut walk: Walk) -> Access {
        walk.strides.iter_mut().zip(&self.dims).filter(|(_, dim)| dim.extent == 1).for_each(|(stride, _)| *stride = 0);
        Access(self.walks.iter().position(|known| *known == walk).unwrap_or_else(|| {
            self.walks.push(walk);
            self.walks.len() - 1
        }))
    }

    /// The dimensions along which `access` stays on one element.
    pub fn broadcast_dims(&self, access: Access) -> impl Iterator<Item = usize> {
        (0..self.dims.len()).filter(move |&dim| self.dims[dim].extent > 1 && self.stride(access, dim) == 0)
    }

    pub fn reduced_dims(&self) -> impl Iterator<Item = usize> {
        (0..self.dims.len()).filter(|&dim| self.dims[dim].reduced)
    }

    /// Adds an innermost dimension that nothing moves along yet.
    pub fn add_reduced(&mut self, extent: usize) -> usize {
        self.dims.push(Dim { extent, reduced: true });
        self.walks.iter_mut().for_each(|walk| walk.strides.push(0));
        self.dims.len() - 1
    }

    /// The walk that reaches through `layout` what `access` reaches, if it is affine once dimensions are split.
    /// The domain may be left split on failure.
    pub fn compose(&mut self, access: Access, layout: &Layout) -> Option<Access> {
        let extents: Vec<usize> = layout.axes.iter().map(|axis| axis.extent).collect();
        let units = dense_strides(&extents);
        let start: Vec<i64> =
            units.iter().zip(&extents).map(|(unit, &extent)| self.walk(access).offset / unit % extent as i64).collect();
        let mut reach: Vec<(i64, i64)> = start.iter().map(|&start| (start, start)).collect();
        let mut strides = Vec::new();
        while let Some(&Dim { extent, .. }) = self.dims.get(strides.len()) {
            let stride = self.stride(access, strides.len());
            let Some(axis) = units.iter().position(|&unit| unit <= stride.abs()) else {
                strides.push(0);
                continue;
            };
            let step = (stride % units[axis] == 0).then_some(stride / units[axis])?;
            let span = step * (extent as i64 - 1);
            if span.unsigned_abs() as usize >= extents[axis] {
                let step = step.unsigned_abs() as usize;
                extents[axis].is_multiple_of(step).then_some(())?;
                self.split(strides.len(), extents[axis] / step)?;
                continue;
            }
            reach[axis] = (reach[axis].0 + span.min(0), reach[axis].1 + span.max(0));
            strides.push(step * layout.axes[axis].stride);
        }
        // No axis may carry into the next.
        reach.iter().zip(&extents).all(|(reach, &extent)| reach.0 >= 0 && reach.1 < extent as i64).then_some(())?;
        let offset =
            layout.offset + start.iter().zip(&layout.axes).map(|(start, axis)| start * axis.stride).sum::<i64>();
        Some(self.intern(Walk { strides, offset }))
    }

    /// Splits `dim` in two, of which the inner has the extent `inner`.
    fn split(&mut self, dim: usize, inner: usize) -> Option<()> {
        let Dim { extent, reduced } = self.dims[dim];
        (!self.frozen && !reduced && 1 < inner && inner < extent && extent.is_multiple_of(inner)).then_some(())?;
        self.dims[dim].extent = inner;
        self.dims.insert(dim, Dim { extent: extent / inner, reduced });
        self.walks.iter_mut().for_each(|walk| walk.strides.insert(dim, walk.strides[dim] * inner as i64));
        Some(())
    }

    /// The domain with the axes of `shape` as its dimensions, if `access` visits each element of that shape once.
    pub fn aligned_with(&self, access: Access, shape: &[usize]) -> Option<Domain> {
        (!self.frozen && self.reduced_dims().next().is_none() && self.walk(access).offset == 0).then_some(())?;
        let (mut domain, units) = (self.clone(), dense_strides(shape));
        for &unit in &units {
            let straddles = |dim: &usize| {
                let stride = domain.stride(access, *dim);
                stride < unit && unit < stride * domain.dims[*dim].extent as i64
            };
            if let Some(dim) = (0..domain.dims.len()).find(straddles) {
                domain.split(dim, (unit / domain.stride(access, dim)) as usize)?;
            }
        }
        let mut order = Vec::new();
        for (&extent, &unit) in shape.iter().zip(&units) {
            let is_axis = |&dim: &usize| domain.dims[dim].extent == extent && domain.stride(access, dim) == unit;
            order.push(if extent == 1 { None } else { Some((0..domain.dims.len()).find(is_axis)?) });
        }
        (order.iter().flatten().count() == domain.dims.iter().filter(|dim| dim.extent > 1).count()).then_some(())?;
        for walk in &mut domain.walks {
            walk.strides = order.iter().map(|dim| dim.map_or(0, |dim| walk.strides[dim])).collect();
        }
        Some(Domain { walks: domain.walks, ..Domain::new(shape, true) })
    }

    /// Drops unit dimensions and merges neighbours that every walk counts as one, but for the last `kept`.
    pub fn simplify(&mut self, kept: usize) {
        for dim in (0..self.dims.len() - kept).rev() {
            let (outer, inner) = (self.dims[dim], self.dims[..self.dims.len() - kept].get(dim + 1).copied());
            let joins = |inner: &Dim| {
                inner.reduced == outer.reduced
                    && self.walks.iter().all(|walk| walk.strides[dim] == walk.strides[dim + 1] * inner.extent as i64)
            };
            if outer.extent == 1 {
                self.remove(dim);
            } else if inner.filter(joins).is_some() {
                self.dims[dim + 1].extent *= outer.extent;
                self.remove(dim);
            }
        }
    }

    pub fn remove(&mut self, dim: usize) {
        self.dims.remove(dim);
        self.walks.iter_mut().for_each(|walk| _ = walk.strides.remove(dim));
    }

    /// Adds outer dimensions of one element until there are `rank`.
    pub fn pad_rank(&mut self, rank: usize) {
        while self.dims.len() < rank {
            self.dims.insert(0, Dim { extent: 1, reduced: false });
            self.walks.iter_mut().for_each(|walk| walk.strides.insert(0, 0));
        }
    }
}

/// A domain over `axes`, and the walk that reaches through `inner` what they reach.
fn walk_through(axes: &[Axis], offset: i64, inner: &Layout) -> Option<(Domain, Access)> {
    let mut domain = Domain::new(&axes.iter().map(|axis| axis.extent).collect::<Vec<_>>(), false);
    let own = domain.intern(Walk { strides: axes.iter().map(|axis| axis.stride).collect(), offset });
    let access = domain.compose(own, inner)?;
    Some((domain, access))
}

impl Domain {
    fn axes(&self, access: Access) -> impl Iterator<Item = (usize, i64)> {
        self.dims.iter().zip(&self.walk(access).strides).map(|(dim, &stride)| (dim.extent, stride))
    }
}

/// The layout of a view by `outer` of a view by `inner`.
pub fn composed(outer: &Layout, inner: &Layout) -> Option<Layout> {
    let (domain, access) = walk_through(&outer.axes, outer.offset, inner)?;
    Some(Layout::new(domain.axes(access), domain.walk(access).offset))
}

/// As `composed`, for an `outer` that is also moved on by an index, of some extent and stride. Gives the new stride too.
pub fn strides_through(outer: &Layout, (extent, stride): (usize, usize), inner: &Layout) -> Option<(Layout, usize)> {
    let axes = [&outer.axes[..], &[Axis { extent, stride: stride as i64 }]].concat();
    let (domain, access) = walk_through(&axes, outer.offset, inner)?;
    let mut axes: Vec<(usize, i64)> = domain.axes(access).collect();
    let (_, stride) = axes.pop().filter(|index| index.0 == extent)?;
    Some((Layout::new(axes, domain.walk(access).offset), stride.try_into().ok()?))
}

/// The axes of `layout`, split and dealt into three runs of these lengths.
pub fn cut_at(layout: &Layout, lengths: [usize; 3]) -> Option<[Vec<Axis>; 3]> {
    let axes = lengths.iter().filter(|&&extent| extent > 1).map(|&extent| Axis { extent, stride: 0 }).collect();
    let mut split = Layout { axes, offset: 0 }.beside(layout)?.into_iter().map(|(_, axis)| axis);
    Some(lengths.map(|mut left| {
        std::iter::from_fn(|| (left > 1).then(|| split.next().inspect(|axis| left /= axis.extent))?).collect()
    }))
}
