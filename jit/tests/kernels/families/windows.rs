//! Convolutions, matrix products, pools and RESIZE.

use tosajit_frontend::ElementType::{self, BF16, F8E4M3, F8E5M2, F16, F32, F64, I8, I16, I32, I64};
use tosajit_frontend::OpKind::{AvgPool2d, Cast, Conv2d, DepthwiseConv2d, Floor, Matmul, MaxPool2d, Maximum, Pad};
use tosajit_frontend::ResizeMode::{Bilinear, NearestNeighbor};
use tosajit_frontend::{AttrName, Attributes, ValueId};

use crate::case::{Approximation, Case, signed};
use crate::harness::check;
use crate::operators::elementwise::{binary, cast, constant_like, rows};
use crate::operators::movement::{rearrange, reshape, transpose};
use crate::operators::windows::{self, activate, epilogue, kernel, residual_add};

fn image_shape(c: &Case, max_side: usize, max_channels: usize) -> [usize; 4] {
    [c.pick(&[1, 1, 1, 2, 3]), c.size(max_side), c.size(max_side), c.size(max_channels)]
}

fn image(c: &Case, element: ElementType, max_side: usize, max_channels: usize) -> ValueId {
    c.source(c.exact(element, &image_shape(c, max_side, max_channels)))
}

fn convolution(c: &Case, element: ElementType) {
    // Many pixels, many input channels or many output channels: all three would take the evaluator too long.
    let [side, inputs, outputs] = c.pick(&[[17, 9, 17], [7, 67, 33], [7, 17, 129], [9, 33, 33]]);
    c.output(epilogue(c, windows::conv2d(c, image(c, element, side, inputs), kernel(c, 5), c.size(outputs))));
}

#[test]
fn conv2d_i8() {
    check("conv2d_i8", 12, |c| convolution(c, I8));
}

#[test]
fn conv2d_f32() {
    check("conv2d_f32", 6, |c| convolution(c, F32));
}

const TYPES: &[ElementType] = &[I8, I16, F32, F16, BF16, F8E4M3, F8E5M2, F64];

/// Eight types and five operators have no common factor, so 40 seeds meet every pair.
#[test]
fn products_of_every_type() {
    check("products_of_every_type", 40, |c| {
        let element = c.in_turn(TYPES);
        let sums = match c.in_turn(&[0, 1, 2, 3, 4]) {
            0 => windows::conv2d(c, image(c, element, 7, 17), kernel(c, 3), c.size(33)),
            1 => windows::depthwise(c, image(c, element, 7, 33), kernel(c, 4), c.size(2)),
            2 => windows::transpose_conv2d(c, image(c, element, 5, 9), kernel(c, 4), c.size(17)),
            3 => windows::conv3d(
                c,
                c.source(c.exact(element, &[c.size(2), c.size(4), c.size(5), c.size(5), c.size(9)])),
                c.size(17),
            ),
            _ => windows::matmul(c, c.source(c.exact(element, &[c.size(3), c.size(17), c.size(67)])), c.size(33)),
        };
        c.output(epilogue(c, sums));
    });
}

#[test]
fn depthwise() {
    check("depthwise", 9, |c| {
        let (element, large) =
            c.in_turn(&[(I8, false), (F32, false), (I8, true), (I8, false), (F32, true), (I8, false)]);
        let kernel = if large { [c.count(7..=11), c.count(7..=11)] } else { kernel(c, 6) };
        let x = image(c, element, 13, if large { 17 } else { 67 });
        c.output(epilogue(c, windows::depthwise(c, x, kernel, c.pick(&[1, 1, 1, 2, 3, 4]))));
    });
}

/// Each window reads an earlier tensor, which so may have several consumers that want it padded or encoded differently.
#[test]
fn window_chains() {
    check("window_chains", 4, |c| {
        let mut layers = vec![image(c, c.in_turn(&[I8, I8, F32, I8]), 9, 17)];
        let mut unread = Vec::new();
        for _ in 0..c.count(2..=4) {
            let read = c.pick(&layers[layers.len().saturating_sub(2)..]);
            let x = if c.one_in(8) { rearrange(c, Pad, read) } else { read };
            let mut y = match c.count(0..=5) {
                0 => windows::pool(c, MaxPool2d, x, kernel(c, 3)),
                1 if c.element(x) == I8 => windows::pool(c, AvgPool2d, x, kernel(c, 3)),
                1 => c.like(Floor, &[windows::pool(c, AvgPool2d, x, kernel(c, 3))], Attributes::new()),
                2 | 3 => activate(c, windows::depthwise(c, x, kernel(c, 3), 1)),
                _ => activate(c, windows::conv2d(c, x, kernel(c, 3), c.pick(&[c.shape(x)[3], c.size(24)]))),
            };
            if let Some(&skip) = layers.iter().find(|&&layer| c.shape(layer) == c.shape(y) && c.one_in(2)) {
                y = residual_add(c, y, skip);
            }
            unread.retain(|&layer| layer != read || c.one_in(6));
            unread.push(y);
            layers.push(y);
        }
        unread.into_iter().for_each(|layer| c.output(layer));
    });
}

/// One window wants a tensor padded, which would part the elements that another, after a reshape, reads as channels.
#[test]
fn windows_over_other_shapes_of_one_tensor() {
    check("windows_over_other_shapes_of_one_tensor", 12, |c| {
        let shape = [1, 2 * c.size(6), c.size(2), c.pick(&[1, 1, 2])];
        let input = c.input(c.exact(c.in_turn(&[I8, F32]), &shape));
        let x = binary(c, Maximum, input, constant_like(c, input, -1));
        c.output(windows::pool(c, MaxPool2d, x, [3, 3]));
        c.output(match c.one_in(3) {
            true => windows::pool(c, MaxPool2d, reshape(c, x, 4), [1, 1]),
            false => windows::matmul(c, reshape(c, x, 3), c.size(9)),
        });
    });
}

#[test]
fn matmul() {
    check("matmul", 12, |c| {
        let element = c.in_turn(&[I8, F32, I8]);
        let [rows, depth, columns] = c.pick(&[[33, 67, 67], [3, 257, 129], [129, 17, 33]]).map(|max| c.size(max));
        let batches = c.pick(&[1, 1, 2, 3]);
        let a = match c.count(0..=5) {
            0 => transpose(c, c.source(c.exact(element, &[batches, depth, rows])), &[0, 2, 1]),
            1 => transpose(c, c.source(c.exact(element, &[rows, batches, depth])), &[1, 0, 2]),
            _ => c.source(c.exact(element, &[batches, rows, depth])),
        };
        let y = epilogue(c, windows::matmul(c, a, columns));
        c.output(if c.one_in(3) { transpose(c, y, &c.shuffled(0..3)) } else { y });
    });
}

#[test]
fn matmul_of_wide_integers() {
    check("matmul_of_wide_integers", 12, |c| {
        let (element, result) = c.in_turn(&[(I32, I64), (I32, I32), (I64, I64)]);
        let [batches, rows, depth, columns] = [2, 9, 67, 33].map(|max| c.size(max));
        let reach = if result == I32 { 1 << 12 } else { 1 << 28 };
        let factor = |shape: [usize; 3]| match c.count(0..=3) {
            0 => c.operand(c.ints(element, &shape, -reach, reach)),
            1 => {
                // Read as unsigned, a small negative number is large, and sums of it would overflow i32.
                let unsigned = c.one_in(3);
                let least = if unsigned && result == I32 { 0 } else { -reach.min(32768) };
                let x = c.operand(c.ints(I16, &shape, least, reach.min(32767)));
                c.op(Cast, &[x], Attributes::new().with(AttrName::InputUnsigned, unsigned), element, &shape)
            }
            _ => cast(c, c.operand(c.any(I8, &shape)), element),
        };
        let zero = c.scalar(element, 0);
        let operands = [factor([batches, rows, depth]), factor([batches, depth, columns]), zero, zero];
        c.output(c.op(Matmul, &operands, Attributes::new(), result, &[batches, rows, columns]));
    });
}

#[test]
fn pools() {
    let rows = rows(&[MaxPool2d, AvgPool2d]);
    check("pools", rows.len(), |c| {
        let ((kind, element), shape) = (c.in_turn(&rows), image_shape(c, 13, 67));
        let x = c.source(if kind == MaxPool2d { c.any(element, &shape) } else { c.exact(element, &shape) });
        c.output(windows::pool(c, kind, x, if c.one_in(5) { [shape[1], shape[2]] } else { kernel(c, 5) }));
    });
}

/// Most of each window lies in the padding.
#[test]
fn windows_far_past_their_input() {
    check("windows_far_past_their_input", 12, |c| {
        let (kind, element) = (c.in_turn(&[MaxPool2d, AvgPool2d, Conv2d, DepthwiseConv2d]), c.in_turn(&[I8, F32, I8]));
        let (shape, is_pool) = (image_shape(c, 5, 9), matches!(kind, MaxPool2d | AvgPool2d));
        let [rows, columns] = [shape[1], shape[2]].map(|size| {
            loop {
                let (kernel, dilation) = if is_pool { (c.count(1..=40), 1) } else { (c.count(1..=4), c.count(1..=20)) };
                let (span, stride) = ((kernel - 1) * dilation + 1, c.pick(&[1, 1, c.count(1..=30)]));
                let [before, after] = [(); 2].map(|()| c.count(0..=span - 1));
                let room = (size + before + after).checked_sub(span).filter(|room| room % stride == 0);
                if let Some(positions) = room.map(|room| room / stride + 1).filter(|&positions| positions <= 12) {
                    return [kernel, dilation, stride, before, after, positions];
                }
            }
        });
        let both = |field: usize| signed(&[rows[field], columns[field]]);
        let pad = signed(&[rows[3], rows[4], columns[3], columns[4]]);
        let attributes = Attributes::new().with(AttrName::Stride, both(2)).with(AttrName::Pad, pad);
        let (x, result) = (c.input(c.exact(element, &shape)), vec![shape[0], rows[5], columns[5], shape[3]]);
        c.output(if is_pool {
            windows::pool_over(c, kind, x, (attributes.with(AttrName::Kernel, both(0)), result))
        } else {
            let weights = match kind {
                Conv2d => [shape[3], rows[0], columns[0], shape[3]],
                _ => [rows[0], columns[0], shape[3], 1],
            };
            windows::convolve(c, kind, x, &weights, (attributes.with(AttrName::Dilation, both(1)), result))
        });
    });
}

#[test]
fn resize() {
    check("resize", 14, |c| {
        let rows = [
            (Bilinear, I8),
            (NearestNeighbor, I8),
            (Bilinear, F32),
            (NearestNeighbor, F32),
            (NearestNeighbor, I16),
            (Bilinear, I16),
            (NearestNeighbor, F16),
        ];
        let ((mode, element), shape) = (c.in_turn(&rows), image_shape(c, 9, 33));
        let x = c.source(if mode == Bilinear { c.exact(element, &shape) } else { c.any(element, &shape) });
        let dyadic = c.one_in(2);
        let units = [(); 2].map(|()| if dyadic { 1 << c.int(0..=5) } else { c.pick(&[c.int(1..=9), c.int(1..=2048)]) });
        let y = windows::resize(c, x, mode, units);
        if (mode, element) != (Bilinear, F32) || dyadic {
            return c.output(y);
        }
        let bound = 0.006 * c.magnitude(x) as f64;
        c.approximate_output(y, c.data(y).floats().into_iter().map(|reference| Approximation { reference, bound }));
    });
}
