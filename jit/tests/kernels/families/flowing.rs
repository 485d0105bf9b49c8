//! Runs of kernels that tiles flow through, where the caches are small.

use tosajit_frontend::ElementType::{F32, I8};
use tosajit_frontend::OpKind::*;

use crate::case::Case;
use crate::harness::{Mechanism, check_reaching};
use crate::operators::elementwise::{binary, constant_like, reduce, tamed};
use crate::operators::movement::transpose;
use crate::operators::windows::{activate, conv2d, depthwise, kernel, matmul, pool, residual_add};

const PIPELINE: Mechanism = Mechanism::InPlan("for each of");

#[test]
fn flowing_convolutions() {
    check_reaching("flowing_convolutions", 6, PIPELINE, |c| {
        let shape = [c.pick(&[1, 1, 2, 3]), c.count(24..=60), c.count(3..=9), c.size(5)];
        let x = c.input(c.exact(c.in_turn(&[I8, F32]), &shape));
        let mut y = activate(c, conv2d(c, x, [1, 1], c.count(8..=24)));
        for _ in 0..c.count(1..=3) {
            y = match c.count(0..=3) {
                0 => pool(c, MaxPool2d, y, kernel(c, 3)),
                1 => activate(c, conv2d(c, y, kernel(c, 3), c.size(9))),
                _ => activate(c, depthwise(c, y, kernel(c, 3), 1)),
            };
            if c.one_in(10) {
                c.output(y);
            }
        }
        let y = activate(c, conv2d(c, y, [1, 1], shape[3]));
        c.output(if c.shape(y) == shape { residual_add(c, y, x) } else { y });
    });
}

/// A step stands in for the exponential, so that the result is exact.
#[test]
fn flowing_attention() {
    check_reaching("flowing_attention", 4, PIPELINE, |c: &Case| {
        let (heads, queries, width) = (c.size(4), c.count(24..=70), c.size(9));
        let x = match c.one_in(2) {
            true => transpose(c, c.input(c.exact(F32, &[queries, heads, width])), &[1, 0, 2]),
            false => c.input(c.exact(F32, &[heads, queries, width])),
        };
        let scores = tamed(c, matmul(c, x, c.count(17..=67)));
        let centred = binary(c, Sub, scores, reduce(c, ReduceMax, scores, 2));
        let steps = binary(c, Maximum, centred, constant_like(c, centred, -3));
        let y = matmul(c, binary(c, Sub, steps, tamed(c, reduce(c, ReduceSum, steps, 2))), width);
        c.output(if c.one_in(2) { transpose(c, y, &[1, 0, 2]) } else { y });
    });
}

#[test]
fn flowing_reductions() {
    check_reaching("flowing_reductions", 4, PIPELINE, |c| {
        let [points, others, axes] = [c.count(100..=200), c.count(17..=40), c.count(2..=5)];
        let [a, b] = [[points, 1, axes], [1, others, axes]].map(|shape| c.input(c.exact(F32, &shape)));
        let apart = binary(c, Sub, a, b);
        let distances = reduce(c, ReduceSum, binary(c, Mul, apart, apart), 2);
        c.output(reduce(c, c.pick(&[ReduceMin, ReduceSum, Argmin]), distances, c.pick(&[1, 1, 1, 0])));
    });
}
