//! Reductions and ARGMAX, alone and with their results broadcast back.

use tosajit_frontend::ElementType::{Bool, F32, F64, I8, I16, I32};
use tosajit_frontend::OpKind::*;
use tosajit_frontend::{Attributes, Tensor, ValueId};

use crate::case::{Approximation, Case};
use crate::harness::check;
use crate::operators::elementwise::{binary, cast, constant_like, reduce, rows, table};
use crate::operators::rescale::rescale;

fn shape_and_axis(c: &Case, max_len: usize) -> (Vec<usize>, usize) {
    let mut shape = c.dims(0..=3, max_len / 32);
    let axis = c.count(0..=shape.len());
    shape.insert(axis, c.size(max_len / shape.iter().product::<usize>()));
    (shape, axis)
}

#[test]
fn reductions() {
    let rows = rows(&[ReduceMax, ReduceMin, ReduceAll, ReduceAny, ReduceSum, ReduceProduct]);
    check("reductions", rows.len(), |c| {
        let ((kind, element), (shape, axis)) = (c.in_turn(&rows), shape_and_axis(c, 4000));
        let (indices, count) = (0..shape.iter().product(), shape[axis]);
        let data = match kind {
            // About half of the lines have an element that decides the result.
            ReduceAll | ReduceAny => {
                Tensor::from_ints(Bool, &shape, indices.map(|_| (c.one_in(count + 1) == (kind == ReduceAny)).into()))
            }
            ReduceSum if element.is_float() => c.exact(element, &shape),
            ReduceSum => {
                c.ints(element, &shape, element.int_range().0 / count as i64, element.int_range().1 / count as i64)
            }
            // Few enough factors that no partial product overflows or is rounded.
            ReduceProduct => {
                let factor =
                    |_| if c.one_in(count.div_ceil(6)) { c.pick(&[2.0, 0.5, -4.0, 3.0]) } else { c.pick(&[1.0, -1.0]) };
                Tensor::from_floats(element, &shape, indices.map(factor))
            }
            _ => c.any(element, &shape),
        };
        c.output(reduce(c, kind, c.source(data), axis));
    });
}

#[test]
fn argmax_and_argmin() {
    let rows = rows(&[Argmax, Argmin]);
    check("argmax_and_argmin", rows.len(), |c| {
        let (kind, element) = c.in_turn(&rows);
        // Past 2^16 positions, an i16 and its position no longer fit one lane together.
        let long = element == I16 && c.one_in(4);
        let (shape, axis) = if long { (vec![(1 << 16) + c.size(67)], 0) } else { shape_and_axis(c, 4000) };
        let data = if c.one_in(3) { c.ints(element, &shape, -3, 3) } else { c.any(element, &shape) };
        c.output(reduce(c, kind, c.source(data), axis));
    });
}

/// Allows a relative error of `epsilons` units of 2^-23.
fn output_within(c: &Case, y: ValueId, epsilons: f64) {
    let near =
        |reference: f64| Approximation { reference, bound: reference.abs() * epsilons * f64::from(f32::EPSILON) };
    c.approximate_output(y, c.data(y).floats().into_iter().map(near));
}

#[test]
fn products_overflow_in_no_order() {
    check("products_overflow_in_no_order", 8, |c| {
        let (element, apart) = (c.in_turn(&[F32, F64]), c.pick(&[1, 2, 4]));
        let (count, outer, inner) = (8 * c.pick(&[c.size(16), c.size(200), 2500]), c.size(2), c.pick(&[1, 1, 3]));
        // Large factors are followed by as many small ones, which may be subnormal.
        let exponent = c.pick(&[3, 60, 127]);
        let factor = |index: usize| {
            let sign = if (index / inner / apart).is_multiple_of(2) { 1 } else { -1 };
            c.pick(&[1.0, -1.0, 1.0 + 1.0 / 1024.0]) * 2f64.powi(sign * exponent)
        };
        let data = Tensor::from_floats(element, &[outer, count, inner], (0..outer * count * inner).map(factor));
        output_within(c, reduce(c, ReduceProduct, c.input(data), 1), count as f64 / 2.0);
    });
}

#[test]
fn products_reach_the_ends_of_the_floats() {
    check("products_reach_the_ends_of_the_floats", 8, |c| {
        let ends = [0.0, -0.0, f64::INFINITY, f64::NAN, 2f64.powi(-149), 2f64.powi(-75), -2f64.powi(127), 2.0, 1.0];
        let shape = [67, c.count(2..=5)];
        let data = Tensor::from_floats(F32, &shape, (0..shape[0] * shape[1]).map(|_| c.pick(&ends)));
        c.output(reduce(c, ReduceProduct, c.input(data), 1));
    });
}

#[test]
fn softmax() {
    check("softmax", 4, |c| {
        let (shape, axis) = shape_and_axis(c, 3000);
        let centred = |x| binary(c, Sub, x, reduce(c, ReduceMax, x, axis));
        if c.in_turn(&[F32, I8]) == I8 {
            let exponent = rescale(c, centred(cast(c, c.input(c.any(I8, &shape)), I32)), I16);
            let power = table(c, exponent);
            let power = binary(c, ArithmeticRightShift, power, constant_like(c, power, 4));
            let scale = c.like(Clz, &[reduce(c, ReduceSum, power, axis)], Attributes::new());
            return c.output(rescale(c, binary(c, Mul, power, scale), I8));
        }
        let power = c.like(Exp, &[centred(c.input(c.ints(F32, &shape, -4, 4)))], Attributes::new());
        let scale = c.like(Reciprocal, &[reduce(c, ReduceSum, power, axis)], Attributes::new());
        // EXP may be off by 3 + 2 * 8 above and below the bar, each addition by a half, and the rest by a few.
        output_within(c, binary(c, Mul, power, scale), 2.0 * 19.0 + shape[axis] as f64 / 2.0 + 5.0);
    });
}

#[test]
fn layer_norm() {
    check("layer_norm", 4, |c| {
        let (mut shape, axis) = shape_and_axis(c, 3000);
        // Scaled by the count, the deviations are whole, and at these sizes the sum of their squares is exact.
        shape[axis] = c.size(67);
        let x = c.input(c.ints(F32, &shape, -3, 3));
        let scaled = binary(c, Mul, x, constant_like(c, x, shape[axis] as i64));
        let deviation = binary(c, Sub, scaled, reduce(c, ReduceSum, x, axis));
        let variance = reduce(c, ReduceSum, binary(c, Mul, deviation, deviation), axis);
        let scale = c.like(Rsqrt, &[binary(c, Add, variance, constant_like(c, x, 1))], Attributes::new());
        let along: Vec<usize> = (0..shape.len()).map(|other| if other == axis { shape[axis] } else { 1 }).collect();
        let y = binary(c, Mul, binary(c, Mul, deviation, scale), c.parameter(c.exact(F32, &along)));
        // RSQRT may be off by 2. The evaluator's rounding of it, and two products on each side, add a half each.
        output_within(c, y, 4.5);
    });
}
