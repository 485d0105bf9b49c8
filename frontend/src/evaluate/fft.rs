//! FFT2D and RFFT2D, as the sums that define them: along each row, and then along each column.

use std::f64::consts::TAU;

use super::Call;
use crate::graph::{AttrName, Tensor};
use crate::operators::OpKind;

type Complex = [f64; 2];

impl Call<'_> {
    /// The real and the imaginary result.
    pub(super) fn fft(&self) -> Vec<Tensor> {
        let real = &self.operands[0];
        let (height, width, kept) = (real.shape()[1], real.shape()[2], self.shape[2]);
        let inverse = self.op.kind == OpKind::Fft2d && self.op.flag(AttrName::Inverse);
        let imaginary = |index| self.operands.get(1).map_or(0.0, |tensor| tensor.float(index));
        let input: Vec<Complex> = (0..real.len()).map(|index| [real.float(index), imaginary(index)]).collect();
        let (across, down) = (roots(width, inverse), roots(height, inverse));
        let rows = input.chunks(width).flat_map(|row| (0..kept).map(|x| transform(row.iter(), x, &across)));
        let rows: Vec<_> = rows.collect();
        let down = &down;
        let planes = rows.chunks(height * kept).flat_map(|plane| {
            (0..plane.len()).map(move |at| transform(plane[at % kept..].iter().step_by(kept), at / kept, down))
        });
        let output: Vec<_> = planes.collect();
        [0, 1].map(|part| self.floats(output.iter().map(|value| value[part]))).into()
    }
}

/// The `count` roots of unity, clockwise unless `inverse`. Those on an axis are exact.
fn roots(count: usize, inverse: bool) -> Vec<Complex> {
    let root = |step: usize| {
        let (sin, cos) = libm::sincos(TAU * step as f64 / count as f64);
        let (sin, cos) = if (4 * step).is_multiple_of(count) { (sin.round(), cos.round()) } else { (sin, cos) };
        [cos, if inverse { sin } else { -sin }]
    };
    (0..count).map(root).collect()
}

fn transform<'a>(line: impl Iterator<Item = &'a Complex>, frequency: usize, roots: &[Complex]) -> Complex {
    line.enumerate().fold([0.0; 2], |[real, imaginary], (position, &[a, b])| {
        let [c, d] = roots[position * frequency % roots.len()];
        [real + (a * c - b * d), imaginary + (a * d + b * c)]
    })
}
