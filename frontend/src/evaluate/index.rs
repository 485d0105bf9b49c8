//! Walks over the positions of row-major tensors.

use super::Call;
use crate::graph::{Attr, AttrName, Dims, element_count};
use crate::operators::OpKind;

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

/// The window of a convolution or a pool, over the axes between the batch and the channels.
pub(super) struct Window<'a> {
    input: &'a [usize],
    output: &'a [usize],
    kernel: Dims,
    stride: Vec<i64>,
    pad: Vec<i64>,
    dilation: Vec<i64>,
    transposed: bool,
}

impl<'a> Window<'a> {
    pub(super) fn of(call: &Call<'a>, kernel: &[usize]) -> Self {
        let transposed = call.op.kind == OpKind::TransposeConv2d;
        Self {
            input: call.operands[0].shape(),
            output: call.shape,
            kernel: kernel.into(),
            stride: call.window(AttrName::Stride),
            pad: call.window(if transposed { AttrName::OutPad } else { AttrName::Pad }),
            dilation: call.window(AttrName::Dilation),
            transposed,
        }
    }

    /// For each output pixel in order, its taps that are not on padding: each one's index in the kernel, and the offset
    /// of its pixel in the input.
    pub(super) fn taps(&self) -> impl Iterator<Item = Vec<(usize, usize)>> {
        let (strides, axes) = (strides(self.input), self.kernel.len());
        (0..element_count(&self.output[..=axes])).map(move |pixel| {
            let coordinate = |axis: usize| pixel / element_count(&self.output[axis + 1..=axes]) % self.output[axis];
            (0..axes).fold(vec![(0, coordinate(0) * strides[0])], |outer, axis| {
                let along = self.along(axis, coordinate(1 + axis));
                let (size, stride) = (self.kernel[axis], strides[1 + axis]);
                let both = |&(tap, offset): &(usize, usize)| {
                    along.iter().map(move |&(inner, at)| (tap * size + inner, offset + at * stride))
                };
                outer.iter().flat_map(both).collect()
            })
        })
    }

    /// The kernel and input coordinates on one axis. Padding is skipped, not walked, since it can be vast.
    fn along(&self, axis: usize, position: usize) -> Vec<(usize, usize)> {
        let (size, stride) = (self.input[1 + axis], self.stride[axis] as usize);
        if self.transposed {
            let source = |tap: usize| usize::try_from(position as i64 - self.pad[2 * axis] - tap as i64).ok();
            let taps = (0..self.kernel[axis]).filter_map(|tap| Some((tap, source(tap)?)));
            let taps = taps.filter(|(_, at)| at % stride == 0 && at / stride < size);
            return taps.map(|(tap, at)| (tap, at / stride)).collect();
        }
        let (start, pad) = (position * stride, self.pad[2 * axis] as usize);
        let dilation = self.dilation.get(axis).map_or(1, |&step| step as usize);
        let first_tap_from = |coordinate: usize| coordinate.saturating_sub(start).div_ceil(dilation);
        let taps = first_tap_from(pad)..first_tap_from(pad + size).min(self.kernel[axis]);
        taps.map(|tap| (tap, start + tap * dilation - pad)).collect()
    }
}

impl Call<'_> {
    /// The attribute or the operand of this name; empty if there is neither.
    pub(super) fn window(&self, name: AttrName) -> Vec<i64> {
        let operand = self.op.kind.signature().operands.iter().position(|operand| operand.name == name.name());
        match (self.op.attributes.get(name), operand) {
            (Some(Attr::Ints(values)), _) => values.to_vec(),
            (_, operand) => operand.map(|operand| self.operands[operand].ints()).unwrap_or_default(),
        }
    }
}
