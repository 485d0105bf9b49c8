//! The result shapes of operators that slide over the spatial axes of an NHWC or NDHWC tensor.

use smallvec::smallvec;

use super::size::{Shape, Size, shape_of, unknown};
use super::{Checker, Rule};
use crate::graph::AttrName;
use crate::operators::OpKind::*;

/// The name of one of `axes` spatial axes.
fn axis_name(axis: usize, axes: usize) -> &'static str {
    ["depth", "height", "width"][3 - axes + axis]
}

impl Checker<'_> {
    /// From the shapes of the input and the weight, and the position of the bias.
    pub(super) fn convolution(&self, operands: [Option<Shape>; 2], bias: usize) -> Rule<Shape> {
        let axes = if self.op.kind == Conv3d { 3 } else { 2 };
        let [input, weight] = operands.map(|shape| shape.unwrap_or_else(|| unknown(axes + 2)));
        let (kernel, takes) = match self.op.kind {
            DepthwiseConv2d => (&weight[..2], weight[2]),
            _ => (&weight[1..=axes], weight[axes + 1]),
        };
        let has = input[axes + 1];
        let differ = || format!("the input has {has:?} channels, but the weight {weight:?} takes {takes:?}");
        let input_channels = has.unify(takes).ok_or_else(differ)?;
        let mut channels = if self.op.kind == DepthwiseConv2d { input_channels * weight[3] } else { weight[0] };
        let bias = self.ranked(bias, 1)[0];
        if bias != Size::ONE {
            let wrong = || format!("bias must have 1 or {channels:?} values, found {bias:?}");
            channels = channels.unify(bias).ok_or_else(wrong)?;
        }
        if self.op.kind == TransposeConv2d {
            return self.spread(kernel, channels);
        }
        let dilation = self.window(AttrName::Dilation, axes, 1)?;
        let extent: Shape = kernel.iter().zip(dilation).map(|(&taps, step)| (taps - 1) * step + 1).collect();
        self.slide(input, &extent, channels)
    }

    pub(super) fn pool(&self) -> Rule<Shape> {
        let (kernel, pad) = (self.window(AttrName::Kernel, 2, 1)?, self.window(AttrName::Pad, 4, 0)?);
        let overlaps = (0..4).all(|side| (pad[side] + 1).may_be_at_most(kernel[side / 2]));
        ensure!(overlaps, format!("pad {pad:?} must be smaller than kernel {kernel:?}"));
        self.slide(self.ranked(0, 4), &kernel, self.ranked(0, 4)[3])
    }

    /// The result of sliding a window that spans `extent` over an input of `shape`, once that is padded.
    fn slide(&self, mut shape: Shape, extent: &[Size], channels: Size) -> Rule<Shape> {
        let axes = extent.len();
        let (pad, stride) = (self.window(AttrName::Pad, 2 * axes, 0)?, self.window(AttrName::Stride, axes, 1)?);
        for axis in 0..axes {
            let (name, extent, stride) = (axis_name(axis, axes), extent[axis], stride[axis]);
            let padded = shape[1 + axis] + pad[2 * axis] + pad[2 * axis + 1];
            let fits = extent.may_be_at_most(padded);
            ensure!(fits, format!("the window spans {extent:?}, more than the padded {name} {padded:?}"));
            let steps = (padded - extent).divide(stride).ok_or_else(|| {
                format!("stride {stride:?} must divide the padded {name} {padded:?} less the window's span {extent:?}")
            })?;
            shape[1 + axis] = steps + 1;
        }
        shape[axes + 1] = channels;
        Ok(shape)
    }

    /// The result of a transposed convolution.
    fn spread(&self, kernel: &[Size], channels: Size) -> Rule<Shape> {
        let (pad, stride) = (self.window(AttrName::OutPad, 4, i32::MIN)?, self.window(AttrName::Stride, 2, 1)?);
        let overlaps = (0..4).all(|side| (pad[side] + kernel[side / 2]).may(|left| left > 0));
        ensure!(overlaps, format!("out_pad {pad:?} must remove less than the kernel {kernel:?}"));
        let input = self.ranked(0, 4);
        let size = |i: usize| (input[1 + i] - 1) * stride[i] + pad[2 * i] + pad[2 * i + 1] + kernel[i];
        Ok(smallvec![input[0], size(0), size(1), channels])
    }

    /// The attribute or the operand of this name: `count` values, each from `min` to `i32::MAX`.
    fn window(&self, attribute: AttrName, count: usize, min: i32) -> Rule<Shape> {
        let name = attribute.name();
        let values: Shape = match self.op.kind.signature().operands.iter().position(|operand| operand.name == name) {
            Some(operand) => self.entries(operand),
            None => self.op.ints(attribute).iter().map(|&value| value.into()).collect(),
        };
        let in_range = values.iter().all(|value| value.may(|value| (min.into()..=i32::MAX.into()).contains(&value)));
        ensure!(in_range, format!("{name} must be from {min} to {}, found {values:?}", i32::MAX));
        ensure!(values.len() == count, format!("{name} must have {count} values, found {values:?}"));
        Ok(values)
    }

    pub(super) fn resize(&self) -> Rule<Shape> {
        let limit = Size::from(16384);
        let (scale, offset) = (self.counted_entries(1, 4)?, self.counted_entries(2, 2)?);
        let (border, declared) = (self.counted_entries(3, 2)?, shape_of(self.result()).unwrap_or_else(|| unknown(4)));
        let mut shape = self.ranked(0, 4);
        for axis in 0..2 {
            let (name, from) = (axis_name(axis, 2), shape[1 + axis]);
            let (n, d, offset, border) = (scale[2 * axis], scale[2 * axis + 1], offset[axis], border[axis]);
            let within = |what: &str, found: Size, min: Size, end: Size| -> Rule {
                let max = end - 1;
                let inside = min.may_be_at_most(found) && found.may_be_at_most(max);
                ensure!(inside, format!("{what} {name} must be from {min:?} to {max:?}, found {found:?}"));
                Ok(())
            };
            within("the input's", from, Size::ONE, limit)?;
            within("the scale's numerator for the", n, Size::ONE, 2049.into())?;
            within("the scale's denominator for the", d, Size::ONE, n * 16)?;
            within("the offset for the", offset, n * -1, n * 16)?;
            within("the border for the", border, n * -16, n)?;
            let span = (from - 1) * n - offset + border;
            let inexact = || format!("the scale's denominator {d:?} must divide the scaled {name} {span:?}");
            shape[1 + axis] = span.divide(d).ok_or_else(inexact)? + 1;
            within("the result's", Size(shape[1 + axis].0.or(declared[1 + axis].0)), Size::ONE, limit)?;
        }
        Ok(shape)
    }
}
