//! The float functions, against f64 and within the specification's bounds.

use tosajit_frontend::ElementType::{self, F32, F64};
use tosajit_frontend::OpKind::Pow;
use tosajit_frontend::Tensor;

use crate::case::{Case, SPECIAL_FLOATS};
use crate::harness::check;
use crate::operators::elementwise::rows;
use crate::operators::functions::{KINDS, function, output_fourier, power};

/// Where results overflow, underflow or level off, and where approximations commonly change over.
const THRESHOLDS: &[f32] = &[0.346_573_6, 0.625, 1.0, 4.0, 9.0, 10.0, 17.0, 87.336_54, 88.722_83, 103.972_08];

/// Every binade, a fine grid where the functions bend, the floats around each threshold, and the special values.
fn sweep(c: &Case, element: ElementType) -> Tensor {
    let start = c.int(0..=(1 << 20) - 1) as u32;
    let binades = (0..1 << 12).map(|step| f32::from_bits(start + (step << 20)));
    let grid = |reach: f64| (-2048..2048).map(move |step| ((f64::from(step) + c.fraction()) / 2048.0 * reach) as f32);
    let neighbours = |x: &f32| (x.to_bits() - 16..x.to_bits() + 16).map(f32::from_bits).flat_map(|x| [x, -x]);
    let special = SPECIAL_FLOATS.iter().copied().chain([f32::NAN, -f32::NAN]);
    let points = binades.chain(grid(1.5)).chain(grid(10.0)).chain(grid(110.0)).chain(grid(16_777_216.0));
    let mut points: Vec<f64> =
        points.chain(THRESHOLDS.iter().flat_map(neighbours)).chain(special).map(f64::from).collect();
    if element == F64 {
        points.iter_mut().for_each(|point| *point *= c.pick(&[1.0, 1.0 + c.fraction() / 1e7, 7.0]));
        points.extend(c.floats(F64, &[4096], 0.0).floats());
    }
    Tensor::from_floats(element, &[points.len()], points)
}

#[test]
fn float_functions() {
    let rows = rows(KINDS);
    check("float_functions", rows.len(), |c| {
        let (kind, element) = c.in_turn(&rows);
        let (y, near) = function(c, kind, c.input(sweep(c, element)));
        c.approximate_output(y, near);
    });
}

#[test]
fn powers() {
    let rows = rows(&[Pow]);
    check("powers", rows.len(), |c| {
        let element = c.in_turn(&rows).1;
        let bases: Vec<f64> =
            sweep(c, element).floats().into_iter().filter(|&base| base > 0.0 && base.is_finite()).step_by(3).collect();
        let (y, near) = power(c, c.input(Tensor::from_floats(element, &[bases.len()], bases)));
        c.approximate_output(y, near);
    });
}

#[test]
fn fourier_transforms() {
    check("fourier_transforms", 6, |c| {
        output_fourier(c, c.source(c.exact(F32, &[c.size(3), 1 << c.count(0..=4), 1 << c.count(0..=5)])));
    });
}
