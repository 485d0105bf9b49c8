//! The pools and RESIZE.

use super::arithmetic::{add, lowest, max, reciprocal_scale, saturate, scale_32};
use super::index::{Window, pixels};
use super::{Call, Rule};
use crate::graph::ElementType::I32;
use crate::graph::{AttrName, ResizeMode, Tensor};

impl Call<'_> {
    /// For each element of a pool's result, `pool` of the indices of the input elements in its window.
    fn pool<T>(&self, pool: impl Fn(&mut dyn ExactSizeIterator<Item = usize>) -> T) -> Vec<T> {
        let kernel: Vec<_> = self.window(AttrName::Kernel).into_iter().map(|size| size as usize).collect();
        let mut output = Vec::new();
        for taps in Window::of(self, &kernel).taps() {
            output.extend((0..self.shape[3]).map(|channel| pool(&mut taps.iter().map(|(_, pixel)| pixel + channel))));
        }
        output
    }

    pub(super) fn avg_pool(&self) -> Rule<Tensor> {
        let input = &self.operands[0];
        if self.element.is_float() {
            return Ok(self.floats(self.pool(|window| {
                let count = window.len() as f64;
                window.fold(0.0, |sum, index| sum + input.float(index)) / count
            })));
        }
        let (input_zp, output_zp) = (self.operands[1].int(0), self.operands[2].int(0));
        let averages = self.pool(|window| {
            let (multiplier, shift) = reciprocal_scale(window.len());
            let sum = window.map(|index| input.int(index) - input_zp).try_fold(0, |sum, value| add(I32, sum, value))?;
            Ok(saturate(self.element, add(I32, scale_32(sum, multiplier, shift, false)?, output_zp)?))
        });
        self.try_ints(averages.into_iter())
    }

    pub(super) fn max_pool(&self) -> Tensor {
        let (input, nan_mode) = (&self.operands[0], self.op.nan_mode());
        if self.element.is_float() {
            self.floats(self.pool(|window| window.fold(lowest(nan_mode), |a, i| max(a, input.float(i), nan_mode))))
        } else {
            self.bits(self.pool(|window| window.fold(i64::MIN, |a, i| a.max(input.int(i)))))
        }
    }

    pub(super) fn resize(&self) -> Tensor {
        let input = &self.operands[0];
        let (scale, offset) = (self.operands[1].ints(), self.operands[2].ints());
        let [height, width, channels] = [input.shape()[1], input.shape()[2], input.shape()[3]];
        // The two input coordinates around an output coordinate, each with its weight out of the scale's numerator.
        let neighbours = |axis: usize, position: usize| {
            let (unit, last) = (scale[2 * axis], input.shape()[1 + axis] as i64 - 1);
            let scaled = position as i64 * scale[2 * axis + 1] + offset[axis];
            let (before, fraction) = (scaled.div_euclid(unit), scaled.rem_euclid(unit));
            [(before.max(0) as usize, unit - fraction), ((before + 1).min(last) as usize, fraction)]
        };
        let samples = pixels(self.shape).flat_map(|[n, oy, ox]| {
            let (rows, columns) = (neighbours(0, oy), neighbours(1, ox));
            (0..channels).map(move |c| (rows, columns, move |y, x| ((n * height + y) * width + x) * channels + c))
        });
        if self.op.resize_mode() == ResizeMode::NearestNeighbor {
            let nearest = |[before, after]: [(usize, i64); 2]| if after.1 >= before.1 { after.0 } else { before.0 };
            return self.bits(samples.map(|(rows, columns, index)| input.int(index(nearest(rows), nearest(columns)))));
        }
        let corners = samples.map(|(rows, columns, index)| {
            [(0, 0), (0, 1), (1, 0), (1, 1)].map(|(y, x)| (index(rows[y].0, columns[x].0), rows[y].1 * columns[x].1))
        });
        if self.element.is_float() {
            let unit = (scale[0] * scale[2]) as f64;
            self.floats(
                corners.map(|four| four.iter().map(|&(i, weight)| input.float(i) * weight as f64).sum::<f64>() / unit),
            )
        } else {
            self.bits(corners.map(|four| four.iter().map(|&(i, weight)| input.int(i) * weight).sum()))
        }
    }
}
