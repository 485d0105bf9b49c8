//! Walks over the positions of row-major tensors.

use crate::graph::{AttrName, Dims, Op, element_count};

/// The distance in elements between neighbours on each axis.
pub(super) fn strides(shape: &[usize]) -> Dims {
    (0..shape.len()).map(|axis| element_count(&shape[axis + 1..])).collect()
}

/// For each position of `shape` in order, the sum over the axes of `term(axis, coordinate)`.
pub(super) fn offsets(shape: &[usize], term: impl Fn(usize, usize) -> usize) -> Vec<usize> {
    shape.iter().enumerate().fold(vec![0], |outer, (axis, &dim)| {
        let mut offsets = Vec::with_capacity(outer.len() * dim);
        for base in outer {
            offsets.extend((0..dim).map(|coordinate| base + term(axis, coordinate)));
        }
        offsets
    })
}

/// For each position of `shape`, the element of a tensor of shape `from` that is broadcast there.
pub(super) fn broadcast(from: &[usize], shape: &[usize]) -> Vec<usize> {
    let strides = strides(from);
    offsets(shape, |axis, coordinate| if from[axis] == 1 { 0 } else { coordinate * strides[axis] })
}

/// The `[n, y, x]` of each pixel of an NHWC tensor, in order.
pub(super) fn pixels(shape: &[usize]) -> impl Iterator<Item = [usize; 3]> {
    let (height, width) = (shape[1], shape[2]);
    (0..shape[0] * height * width).map(move |pixel| [pixel / (height * width), pixel / width % height, pixel % width])
}

/// The window of a convolution or a pool over an NHWC input.
pub(super) struct Window<'a> {
    pub op: &'a Op,
    pub input: &'a [usize],
    pub kernel: [usize; 2],
    pub dilation: [usize; 2],
}

impl Window<'_> {
    /// The taps of an output pixel that are not on padding: each one's index in the kernel, and the offset of its
    /// pixel in the input.
    pub(super) fn taps(&self, [n, oy, ox]: [usize; 3]) -> Vec<(usize, usize)> {
        let [height, width, channels] = [self.input[1], self.input[2], self.input[3]];
        let tap = |(ky, y), (kx, x)| (ky * self.kernel[1] + kx, ((n * height + y) * width + x) * channels);
        self.along(0, oy).flat_map(|row| self.along(1, ox).map(move |column| tap(row, column))).collect()
    }

    /// The kernel and input coordinates on one axis. Padding is skipped, not walked, since it can be vast.
    fn along(&self, axis: usize, position: usize) -> impl Iterator<Item = (usize, usize)> {
        let start = position * self.op.ints(AttrName::Stride)[axis] as usize;
        let (pad, dilation) = (self.op.ints(AttrName::Pad)[2 * axis] as usize, self.dilation[axis]);
        let first_tap_from = |coordinate: usize| coordinate.saturating_sub(start).div_ceil(dilation);
        let taps = first_tap_from(pad)..first_tap_from(pad + self.input[1 + axis]).min(self.kernel[axis]);
        taps.map(move |tap| (tap, start + tap * dilation - pad))
    }
}

/// An attribute with one value for the height and one for the width.
pub(super) fn pair(op: &Op, name: AttrName) -> [usize; 2] {
    [0, 1].map(|axis| op.ints(name)[axis] as usize)
}
