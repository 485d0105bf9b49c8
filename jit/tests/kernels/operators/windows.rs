//! Convolutions, matrix products, pools and RESIZE. Floats must be small whole numbers wherever they are summed.

use tosajit_frontend::ElementType::{self, F32, I8, I32, Shape};
use tosajit_frontend::{AttrName, Attributes, OpKind, ResizeMode, Tensor, ValueId};

use super::elementwise::{binary, clamp, table, tamed};
use super::movement::transpose;
use super::rescale::rescale;
use crate::case::{Case, signed};

/// How a window slides along one axis.
#[derive(Clone, Copy)]
struct Slide {
    stride: usize,
    dilation: usize,
    pad: [usize; 2],
    positions: usize,
}

impl Slide {
    fn draw(c: &Case, size: usize, kernel: usize, pool: bool) -> Slide {
        loop {
            let (stride, dilation) = (c.pick(&[1, 1, 1, 2, 2, 3, 4]), if pool { 1 } else { c.pick(&[1, 1, 1, 2, 3]) });
            let span = (kernel - 1) * dilation + 1;
            // Only a convolution may have windows that lie wholly in the padding.
            let most = if pool { kernel - 1 } else { span / 2 + 2 };
            let pad = c.pick(&[[0, 0], [c.count(0..=most), c.count(0..=most)]]);
            if let Some(room) = (size + pad[0] + pad[1]).checked_sub(span).filter(|room| room.is_multiple_of(stride)) {
                return Slide { stride, dilation, pad, positions: room / stride + 1 };
            }
        }
    }

    fn keeping(size: usize, kernel: usize) -> Slide {
        Slide { stride: 1, dilation: 1, pad: [(kernel - 1) / 2, kernel / 2], positions: size }
    }
}

/// The attributes of a window over `x`, and the shape of its result.
fn window(c: &Case, x: ValueId, kernel: [usize; 2], channels: usize, pool: bool) -> (Attributes, [usize; 4]) {
    let (shape, keeps_size) = (c.shape(x), c.one_in(3));
    let [y, x] = [0, 1].map(|axis| match keeps_size {
        true => Slide::keeping(shape[1 + axis], kernel[axis]),
        false => Slide::draw(c, shape[1 + axis], kernel[axis], pool),
    });
    let (name, sizes) = if pool { (AttrName::Kernel, kernel) } else { (AttrName::Dilation, [y.dilation, x.dilation]) };
    let attributes = Attributes::new()
        .with(name, signed(&sizes))
        .with(AttrName::Stride, signed(&[y.stride, x.stride]))
        .with(AttrName::Pad, signed(&[y.pad, x.pad].concat()));
    (attributes, [shape[0], y.positions, x.positions, channels])
}

pub fn kernel(c: &Case, max: usize) -> [usize; 2] {
    c.pick(&[[1, 1], [3, 3], [3, 3], [c.count(1..=max), c.count(1..=max)], [c.count(1..=max), c.count(1..=max)]])
}

fn accumulator(element: ElementType) -> ElementType {
    if element == F32 { F32 } else { I32 }
}

/// Weights and their zero point. Their differences may fit a byte, or not.
fn weights(c: &Case, element: ElementType, shape: &[usize]) -> (Tensor, ValueId) {
    let zero_point = if c.one_in(2) { 0 } else { c.zero_point(element) };
    let data = match element == I8 && c.one_in(4) {
        true => c.ints(I8, shape, (zero_point - 128).max(-128), (zero_point + 127).min(127)),
        false => c.exact(element, shape),
    };
    (c.maybe_splat(data), c.scalar(element, zero_point))
}

fn convolve(
    c: &Case,
    kind: OpKind,
    x: ValueId,
    weight_shape: [usize; 4],
    kernel: [usize; 2],
    channels: usize,
) -> ValueId {
    let (element, result) = (c.element(x), accumulator(c.element(x)));
    let (attributes, shape) = window(c, x, kernel, channels, false);
    let (weights, weight_zp) = weights(c, element, &weight_shape);
    let limit = if element == F32 { 50 } else { c.pick(&[0, 5000, 5000, 5000, 1 << 30]) };
    let bias = c.parameter(c.ints(result, &[if c.one_in(5) { 1 } else { channels }], -limit, limit));
    // Consumers with one zero point can share a padded buffer, so a few values recur.
    let input_zp = if element == I8 && c.one_in(2) { -128 } else { c.zero_point(element) };
    c.op(kind, &[x, c.parameter(weights), bias, c.scalar(element, input_zp), weight_zp], attributes, result, &shape)
}

pub fn conv2d(c: &Case, x: ValueId, kernel: [usize; 2], channels: usize) -> ValueId {
    convolve(c, OpKind::Conv2d, x, [channels, kernel[0], kernel[1], c.shape(x)[3]], kernel, channels)
}

pub fn depthwise(c: &Case, x: ValueId, kernel: [usize; 2], multiplier: usize) -> ValueId {
    let channels = c.shape(x)[3];
    convolve(c, OpKind::DepthwiseConv2d, x, [kernel[0], kernel[1], channels, multiplier], kernel, channels * multiplier)
}

pub fn matmul(c: &Case, a: ValueId, columns: usize) -> ValueId {
    let (element, shape, transposed) = (c.element(a), c.shape(a), c.one_in(3));
    let stored = if transposed { [shape[0], columns, shape[2]] } else { [shape[0], shape[2], columns] };
    let (b, b_zp) = weights(c, element, &stored);
    let b = if transposed { transpose(c, c.operand(b), &[0, 2, 1]) } else { c.operand(b) };
    let operands = [a, b, c.scalar(element, c.zero_point(element)), b_zp];
    c.op(OpKind::Matmul, &operands, Attributes::new(), accumulator(element), &[shape[0], shape[1], columns])
}

/// Takes sums back to i8, or to small floats, as the end of a layer does.
pub fn activate(c: &Case, sums: ValueId) -> ValueId {
    if c.element(sums) == F32 {
        return tamed(c, if c.one_in(2) { clamp(c, sums) } else { sums });
    }
    let y = rescale(c, sums, I8);
    if c.one_in(8) { table(c, y) } else { y }
}

/// Adds two activations. Those of i8 are widened for that, and their sum is narrowed again.
pub fn residual_add(c: &Case, a: ValueId, b: ValueId) -> ValueId {
    if c.element(a) == F32 {
        return binary(c, OpKind::Add, a, b);
    }
    // A 32-bit result of a rescale may be as large as 2^31, and the sum of two must fit.
    let widened = |x| loop {
        let wide = rescale(c, x, I32);
        if c.magnitude(wide) < 1 << 30 {
            return wide;
        }
    };
    rescale(c, binary(c, OpKind::Add, widened(a), widened(b)), I8)
}

/// Nothing, an activation, or that and a residual add.
pub fn epilogue(c: &Case, sums: ValueId) -> ValueId {
    match c.count(0..=2) {
        0 => sums,
        1 => activate(c, sums),
        _ => {
            let y = activate(c, sums);
            residual_add(c, y, c.input(c.exact(c.element(y), &c.shape(y))))
        }
    }
}

pub fn pool(c: &Case, kind: OpKind, x: ValueId, kernel: [usize; 2]) -> ValueId {
    let (element, (attributes, shape)) = (c.element(x), window(c, x, kernel, c.shape(x)[3], true));
    if kind == OpKind::MaxPool2d {
        return c.op(kind, &[x], attributes.with(AttrName::NanMode, c.nan_mode()), element, &shape);
    }
    let [input_zp, output_zp] = [(); 2].map(|()| c.scalar(element, c.zero_point(element)));
    c.op(kind, &[x, input_zp, output_zp], attributes, element, &shape)
}

/// `units` are the numerators of the scales.
pub fn resize(c: &Case, x: ValueId, mode: ResizeMode, units: [i64; 2]) -> ValueId {
    let shape = c.shape(x);
    let [rows, columns] = [0, 1].map(|axis| {
        let (unit, last) = (units[axis], shape[1 + axis] as i64 - 1);
        loop {
            let step = c.int((unit / 4).max(1)..=2 * unit);
            let offset = c.pick(&[0, c.int(-unit..=unit), c.int(-unit..=4 * unit)]);
            let steps = ((last + 1) * unit - 1 - offset).div_euclid(step) - c.pick(&[0, 0, 1, 2]);
            if steps >= 0 {
                return [unit, step, offset, steps * step + offset - last * unit, steps + 1];
            }
        }
    });
    let operand = |entries: &[i64]| c.constant(Tensor::from_ints(Shape, &[entries.len()], entries.iter().copied()));
    let scale = operand(&[rows[0], rows[1], columns[0], columns[1]]);
    let operands = [x, scale, operand(&[rows[2], columns[2]]), operand(&[rows[3], columns[3]])];
    let element = if mode == ResizeMode::Bilinear { accumulator(c.element(x)) } else { c.element(x) };
    let result = [shape[0], rows[4] as usize, columns[4] as usize, shape[3]];
    c.op(OpKind::Resize, &operands, Attributes::new().with(AttrName::Mode, mode), element, &result)
}
