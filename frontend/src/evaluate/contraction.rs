//! CONV2D, DEPTHWISE_CONV2D and MATMUL.

use super::index::{Window, pair, pixels};
use super::{Call, arithmetic};
use crate::graph::{AttrName, ElementType, Tensor};
use crate::operators::OpKind;
use crate::verify::Rule;

/// A running sum of products.
trait Accumulator: Copy + Default + std::ops::Sub<Output = Self> + std::ops::Mul<Output = Self> {
    fn elements(tensor: &Tensor) -> Vec<Self>;
    fn plus(self, term: Self) -> Rule<Self>;
}

/// An `i32` accumulator, every partial sum of which must fit.
impl Accumulator for i64 {
    fn elements(tensor: &Tensor) -> Vec<Self> {
        tensor.ints()
    }

    fn plus(self, term: Self) -> Rule<Self> {
        let sum = self + term;
        if sum as i32 as i64 == sum { Ok(sum) } else { arithmetic::fit(ElementType::I32, sum.into()) }
    }
}

impl Accumulator for f64 {
    fn elements(tensor: &Tensor) -> Vec<Self> {
        tensor.floats()
    }

    fn plus(self, term: Self) -> Rule<Self> {
        Ok(self + term)
    }
}

impl Call<'_> {
    pub(super) fn contraction(&self) -> Rule<Tensor> {
        Ok(match (self.op.kind, self.element.is_float()) {
            (OpKind::Matmul, true) => self.floats(self.matmul()?),
            (OpKind::Matmul, false) => self.bits(self.matmul()?),
            (_, true) => self.floats(self.convolution()?),
            (_, false) => self.bits(self.convolution()?),
        })
    }

    /// The elements of an operand, less its zero point.
    fn centered<T: Accumulator>(&self, operand: usize, zero_point: usize) -> Vec<T> {
        let zero_point = T::elements(&self.operands[zero_point])[0];
        T::elements(&self.operands[operand]).into_iter().map(|value| value - zero_point).collect()
    }

    fn matmul<T: Accumulator>(&self) -> Rule<Vec<T>> {
        let (a, b) = (self.centered::<T>(0, 2), self.centered::<T>(1, 3));
        let (height, width, depth) = (self.shape[1], self.shape[2], self.operands[0].shape()[2]);
        let mut output = vec![T::default(); self.shape[0] * height * width];
        for (row, sums) in output.chunks_mut(width).enumerate() {
            let n = row / height;
            for c in 0..depth {
                for (w, sum) in sums.iter_mut().enumerate() {
                    *sum = sum.plus(a[row * depth + c] * b[(n * depth + c) * width + w])?;
                }
            }
        }
        Ok(output)
    }

    fn convolution<T: Accumulator>(&self) -> Rule<Vec<T>> {
        let (input, weight, bias) =
            (self.centered::<T>(0, 3), self.centered::<T>(1, 4), T::elements(&self.operands[2]));
        let (dims, channels) = (self.operands[1].shape(), self.shape[3]);
        let depthwise = self.op.kind == OpKind::DepthwiseConv2d;
        let kernel = if depthwise { [dims[0], dims[1]] } else { [dims[1], dims[2]] };
        let dilation = pair(self.op, AttrName::Dilation);
        let window = Window { op: self.op, input: self.operands[0].shape(), kernel, dilation };
        let mut output = Vec::new();
        for position in pixels(self.shape) {
            let taps = window.taps(position);
            for channel in 0..channels {
                let mut sum = T::default();
                for &(tap, pixel) in &taps {
                    if depthwise {
                        sum = sum.plus(input[pixel + channel / dims[3]] * weight[tap * channels + channel])?;
                    } else {
                        let filter = (channel * kernel[0] * kernel[1] + tap) * dims[3];
                        for c in 0..dims[3] {
                            sum = sum.plus(input[pixel + c] * weight[filter + c])?;
                        }
                    }
                }
                output.push(sum.plus(bias[channel % bias.len()])?);
            }
        }
        Ok(output)
    }
}
