//! The convolutions and the matrix products.

use super::index::{Window, broadcast};
use super::{Call, Rule, arithmetic};
use crate::graph::{Dims, ElementType, Tensor};
use crate::operators::OpKind::*;

/// A running sum of products.
trait Accumulator: Copy + Default + std::ops::Sub<Output = Self> {
    fn elements(tensor: &Tensor) -> Vec<Self>;
    fn plus_product(self, a: Self, b: Self, element: ElementType) -> Rule<Self>;
    fn plus(self, term: Self, element: ElementType) -> Rule<Self>;
}

/// Every partial sum must fit the result's type.
impl Accumulator for i64 {
    fn elements(tensor: &Tensor) -> Vec<Self> {
        tensor.ints()
    }

    fn plus_product(self, a: Self, b: Self, element: ElementType) -> Rule<Self> {
        let sum = i128::from(self) + i128::from(a) * i128::from(b);
        if i32::try_from(sum).is_ok() { Ok(sum as i64) } else { arithmetic::fit(element, sum) }
    }

    fn plus(self, term: Self, element: ElementType) -> Rule<Self> {
        arithmetic::add(element, self, term)
    }
}

impl Accumulator for f64 {
    fn elements(tensor: &Tensor) -> Vec<Self> {
        tensor.floats()
    }

    fn plus_product(self, a: Self, b: Self, _: ElementType) -> Rule<Self> {
        Ok(self + a * b)
    }

    fn plus(self, term: Self, _: ElementType) -> Rule<Self> {
        Ok(self + term)
    }
}

impl Call<'_> {
    pub(super) fn contraction(&self) -> Rule<Tensor> {
        Ok(match (self.op.kind, self.element.is_float()) {
            (Matmul | MatmulT, true) => self.floats(self.matmul()?),
            (Matmul | MatmulT, false) => self.bits(self.matmul()?),
            (_, true) => self.floats(self.convolution()?),
            (_, false) => self.bits(self.convolution()?),
        })
    }

    /// The elements of an operand, less its zero point.
    fn centered<T: Accumulator>(&self, operand: usize, zero_point: usize) -> Vec<T> {
        let zero_point = T::elements(&self.operands[zero_point])[0];
        T::elements(&self.operands[operand]).into_iter().map(|value| value - zero_point).collect()
    }

    /// For each matrix of the result, the one of an operand that is broadcast there.
    fn matrices(&self, operand: usize) -> Vec<usize> {
        let (own, axes) = (self.operands[operand].shape(), self.shape.len() - 2);
        let mut batch = Dims::from_elem(1, self.shape.len() - own.len());
        batch.extend_from_slice(own);
        broadcast(&batch[..axes], &self.shape[..axes])
    }

    fn matmul<T: Accumulator>(&self) -> Rule<Vec<T>> {
        let (a, b) = (self.centered::<T>(0, 2), self.centered::<T>(1, 3));
        let &[height, width] = self.shape.last_chunk().expect("rank 2 or more");
        let depth = *self.operands[0].shape().last().expect("rank 2 or more");
        let (depth_stride, width_stride) = if self.op.kind == Matmul { (width, 1) } else { (1, depth) };
        let mut output = Vec::new();
        for (of_a, of_b) in self.matrices(0).into_iter().zip(self.matrices(1)) {
            let b = &b[of_b * depth * width..];
            for row in a[of_a * height * depth..].chunks(depth).take(height) {
                let mut sums = vec![T::default(); width];
                for (c, &value) in row.iter().enumerate() {
                    for (w, sum) in sums.iter_mut().enumerate() {
                        *sum = sum.plus_product(value, b[c * depth_stride + w * width_stride], self.element)?;
                    }
                }
                output.extend(sums);
            }
        }
        Ok(output)
    }

    fn convolution<T: Accumulator>(&self) -> Rule<Vec<T>> {
        let (input, weight, bias) =
            (self.centered::<T>(0, 3), self.centered::<T>(1, 4), T::elements(&self.operands[2]));
        let (dims, last) = (self.operands[1].shape(), self.shape.len() - 1);
        let (channels, depthwise) = (self.shape[last], self.op.kind == DepthwiseConv2d);
        let window = Window::of(self, if depthwise { &dims[..2] } else { &dims[1..last] });
        let filter_size = weight.len() / channels;
        let mut output = Vec::new();
        for taps in window.taps() {
            for channel in 0..channels {
                let mut sum = T::default();
                for &(tap, pixel) in &taps {
                    if depthwise {
                        let value = input[pixel + channel / dims[3]];
                        sum = sum.plus_product(value, weight[tap * channels + channel], self.element)?;
                    } else {
                        let filter = channel * filter_size + tap * dims[last];
                        for c in 0..dims[last] {
                            sum = sum.plus_product(input[pixel + c], weight[filter + c], self.element)?;
                        }
                    }
                }
                output.push(sum.plus(bias[channel % bias.len()], self.element)?);
            }
        }
        Ok(output)
    }
}
