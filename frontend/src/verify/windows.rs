//! The result shapes of operators that slide over the height and width of an NHWC image.

use super::{Checker, Rule};
use crate::graph::{AttrName, Dims};
use crate::operators::OpKind;

const AXES: [&str; 2] = ["height", "width"];

impl Checker<'_> {
    pub(super) fn convolution(&self) -> Rule<Dims> {
        let (input, weight) = (self.shape(0), self.shape(1));
        let (kernel, input_channels, channels) = match self.op.kind {
            OpKind::Conv2d => ([weight[1], weight[2]], weight[3], weight[0]),
            _ => ([weight[0], weight[1]], weight[2], weight[2] * weight[3]),
        };
        ensure!(
            input_channels == input[3],
            format!("the input has {} channels, but the weight {weight:?} takes {input_channels}", input[3])
        );
        let bias = self.shape(2)[0];
        ensure!(bias == 1 || bias == channels, format!("bias must have 1 or {channels} values, found {bias}"));
        let dilation: [i64; 2] = self.bounded(AttrName::Dilation, 1)?;
        self.slide([0, 1].map(|axis| (kernel[axis] as i64 - 1) * dilation[axis] + 1), channels)
    }

    pub(super) fn pool(&self) -> Rule<Dims> {
        let kernel: [i64; 2] = self.bounded(AttrName::Kernel, 1)?;
        let pad: [i64; 4] = self.bounded(AttrName::Pad, 0)?;
        let overlaps = (0..4).all(|side| pad[side] < kernel[side / 2]);
        ensure!(overlaps, format!("pad {pad:?} must be smaller than kernel {kernel:?}"));
        self.slide(kernel, self.shape(0)[3])
    }

    /// The result of sliding a window that spans `extent` over the padded input.
    fn slide(&self, extent: [i64; 2], channels: usize) -> Rule<Dims> {
        let pad: [i64; 4] = self.bounded(AttrName::Pad, 0)?;
        let stride: [i64; 2] = self.bounded(AttrName::Stride, 1)?;
        let input = self.shape(0);
        let positions = |axis: usize| -> Rule<usize> {
            let (name, extent, stride) = (AXES[axis], extent[axis], stride[axis]);
            let padded = input[1 + axis] as i64 + pad[2 * axis] + pad[2 * axis + 1];
            ensure!(padded <= i32::MAX.into(), format!("the padded {name} {padded} is past the limit of {}", i32::MAX));
            ensure!(extent <= padded, format!("the window spans {extent}, more than the padded {name} {padded}"));
            ensure!(
                (padded - extent) % stride == 0,
                format!("stride {stride} must divide the padded {name} {padded} less the window's span {extent}")
            );
            Ok(((padded - extent) / stride + 1) as usize)
        };
        Ok(Dims::from_slice(&[input[0], positions(0)?, positions(1)?, channels]))
    }

    /// An attribute of `N` values, each from `min` to `i32::MAX`.
    fn bounded<const N: usize>(&self, attribute: AttrName, min: i64) -> Rule<[i64; N]> {
        let (name, values) = (attribute.name(), self.op.ints(attribute));
        let in_range = values.iter().all(|value| (min..=i32::MAX.into()).contains(value));
        ensure!(in_range, format!("{name} must be from {min} to {}, found {values:?}", i32::MAX));
        values.try_into().map_err(|_| format!("{name} must have {N} values, found {values:?}"))
    }

    pub(super) fn resize(&self) -> Rule<Dims> {
        const SIZE_LIMIT: i64 = 16384;
        let input = self.shape(0);
        let (scale, offset, border) = (self.shape_operand(1, 4)?, self.shape_operand(2, 2)?, self.shape_operand(3, 2)?);
        let size = |axis: usize| -> Rule<usize> {
            let (name, from) = (AXES[axis], input[1 + axis] as i64);
            let (n, d, offset, border) = (scale[2 * axis], scale[2 * axis + 1], offset[axis], border[axis]);
            let within = |what: &str, found: i64, min: i64, end: i64| -> Rule {
                let max = end - 1;
                ensure!(
                    (min..end).contains(&found),
                    format!("{what} {name} must be from {min} to {max}, found {found}")
                );
                Ok(())
            };
            within("the input's", from, 1, SIZE_LIMIT)?;
            within("the scale's numerator for the", n, 1, 2049)?;
            within("the scale's denominator for the", d, 1, 16 * n)?;
            within("the offset for the", offset, -n, 16 * n)?;
            within("the border for the", border, -16 * n, n)?;
            let span = (from - 1) * n - offset + border;
            ensure!(span % d == 0, format!("the scale's denominator {d} must divide the scaled {name} {span}"));
            within("the result's", span / d + 1, 1, SIZE_LIMIT)?;
            Ok((span / d + 1) as usize)
        };
        Ok(Dims::from_slice(&[input[0], size(0)?, size(1)?, input[3]]))
    }
}
