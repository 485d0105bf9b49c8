//! Index maps: where each element of a flat tensor is found in another.

use std::fmt;

use crate::text::joined;

/// Counts through `axes` in row-major order; the element at a position is at `offset + Σ position * stride`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Layout {
    pub axes: Vec<Axis>,
    pub offset: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    pub extent: usize,
    pub stride: i64,
}

/// The strides of a dense, row-major tensor.
pub fn dense_strides(shape: &[usize]) -> Vec<i64> {
    (0..shape.len()).map(|axis| shape[axis + 1..].iter().product::<usize>() as i64).collect()
}

impl Layout {
    /// Axes of one element are dropped, and neighbours that count as one are merged.
    pub fn new(axes: impl IntoIterator<Item = (usize, i64)>, offset: i64) -> Layout {
        let mut merged: Vec<Axis> = Vec::new();
        for (extent, stride) in axes.into_iter().filter(|&(extent, _)| extent > 1) {
            match merged.last_mut() {
                Some(outer) if outer.stride == stride * extent as i64 => {
                    *outer = Axis { extent: outer.extent * extent, stride }
                }
                _ => merged.push(Axis { extent, stride }),
            }
        }
        Layout { axes: merged, offset }
    }

    pub fn dense(len: usize) -> Layout {
        Layout::new([(len, 1)], 0)
    }

    /// The box of `size` at `start` in a dense tensor of `shape`.
    pub fn region(shape: &[usize], start: &[usize], size: &[usize]) -> Layout {
        let strides = dense_strides(shape);
        let offset = start.iter().zip(&strides).map(|(&start, stride)| start as i64 * stride).sum();
        Layout::new(size.iter().copied().zip(strides), offset)
    }

    /// A dense tensor of `shape`, repeated along its unit axes to fill `to`.
    pub fn broadcast(shape: &[usize], to: &[usize]) -> Layout {
        let strides =
            dense_strides(shape).into_iter().zip(shape).map(|(stride, &extent)| if extent == 1 { 0 } else { stride });
        Layout::new(to.iter().copied().zip(strides), 0)
    }

    /// Where each element is, in order.
    pub fn offsets(&self) -> impl Iterator<Item = usize> {
        let place = |(offset, rest): (i64, usize), axis: &Axis| {
            (offset + (rest % axis.extent) as i64 * axis.stride, rest / axis.extent)
        };
        let Axis { extent, stride } = self.axes.last().copied().unwrap_or(Axis { extent: 1, stride: 0 });
        let rows = (0..self.len())
            .step_by(extent)
            .map(move |index| self.axes.iter().rev().fold((self.offset, index), place).0);
        rows.flat_map(move |row| (0..extent as i64).map(move |column| (row + column * stride) as usize))
    }

    /// `new`, for strides that are not negative.
    pub fn forward(axes: impl IntoIterator<Item = (usize, usize)>, offset: usize) -> Layout {
        Layout::new(axes.into_iter().map(|(extent, stride)| (extent, stride as i64)), offset as i64)
    }

    /// The axes of two layouts of one length, split until they are pairs of equal extents.
    pub fn beside(&self, other: &Layout) -> Option<Vec<(Axis, Axis)>> {
        let (mut left, mut pairs) = ([self.axes.clone(), other.axes.clone()], Vec::new());
        while let [Some(&a), Some(&b)] = [left[0].last(), left[1].last()] {
            let extent = a.extent.min(b.extent);
            a.extent.max(b.extent).is_multiple_of(extent).then_some(())?;
            pairs.push((Axis { extent, ..a }, Axis { extent, ..b }));
            for axes in &mut left {
                let axis = axes.pop().filter(|axis| axis.extent > extent);
                axes.extend(
                    axis.map(|axis| Axis { extent: axis.extent / extent, stride: axis.stride * extent as i64 }),
                );
            }
        }
        pairs.reverse();
        Some(pairs)
    }

    /// The least and the greatest offset.
    pub fn bounds(&self) -> (i64, i64) {
        self.axes.iter().fold((self.offset, self.offset), |(least, greatest), axis| {
            let reach = (axis.extent as i64 - 1) * axis.stride;
            (least + reach.min(0), greatest + reach.max(0))
        })
    }

    pub fn len(&self) -> usize {
        self.axes.iter().map(|axis| axis.extent).product()
    }
}

/// `[extent:stride, ...] + offset`.
impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}]", joined(self.axes.iter().map(|axis| format!("{}:{}", axis.extent, axis.stride)), ", "))?;
        if self.offset == 0 { Ok(()) } else { write!(f, " + {}", self.offset) }
    }
}
