//! Convolutions, matrix products, pools and RESIZE. Floats must be small whole numbers wherever they are summed.

use tosajit_frontend::ElementType::{self, I4, I8, I16, I32, I48, Shape};
use tosajit_frontend::{Attr, AttrName, Attributes, OpKind, ResizeMode, Tensor, ValueId};

use super::elementwise::{binary, cast, clamp, table, tamed};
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
pub fn window(c: &Case, x: ValueId, kernel: &[usize], channels: usize, pool: bool) -> (Attributes, Vec<usize>) {
    let (shape, keeps_size) = (c.shape(x), c.one_in(3));
    let slide =
        |(&size, &kernel)| if keeps_size { Slide::keeping(size, kernel) } else { Slide::draw(c, size, kernel, pool) };
    let slides: Vec<Slide> = shape[1..].iter().zip(kernel).map(slide).collect();
    let list = |field: fn(&Slide) -> usize| slides.iter().map(field).collect::<Vec<_>>();
    let (name, sizes) =
        if pool { (AttrName::Kernel, kernel.to_vec()) } else { (AttrName::Dilation, list(|slide| slide.dilation)) };
    let attributes = Attributes::new()
        .with(name, signed(&sizes))
        .with(AttrName::Stride, signed(&list(|slide| slide.stride)))
        .with(AttrName::Pad, signed(&slides.iter().flat_map(|slide| slide.pad).collect::<Vec<_>>()));
    (attributes, [&shape[..1], &list(|slide| slide.positions), &[channels]].concat())
}

pub fn kernel(c: &Case, max: usize) -> [usize; 2] {
    c.pick(&[[1, 1], [3, 3], [3, 3], [c.count(1..=max), c.count(1..=max)], [c.count(1..=max), c.count(1..=max)]])
}

/// The types of a row of `kind` for the data `x`. They are often the plainest, or have block-scaled weights if they can.
fn row(c: &Case, kind: OpKind, x: ValueId) -> Vec<ElementType> {
    let all = kind.signature().rows().flat_map(|row| row.combinations());
    let mut rows: Vec<Vec<ElementType>> = all.filter(|types| types[0] == c.element(x)).collect();
    let has_blocks =
        c.shape(x)[c.shape(x).len() - 1].is_multiple_of(32) && rows.iter().any(|types| types[1].is_scaled());
    let scaled = has_blocks && !c.one_in(4);
    rows.retain(|types| types[1].is_scaled() == scaled);
    if scaled {
        rows = c.shuffled(rows);
    }
    rows[c.pick(&[0, c.count(0..=rows.len() - 1)])].clone()
}

/// One that a quantizer would give, now and then at run time.
fn zero_point(c: &Case, element: ElementType, value: i64) -> ValueId {
    let element = if element.is_scaled() { ElementType::F32 } else { element };
    if c.one_in(12) { c.input(Tensor::from_ints(element, &[1], [value])) } else { c.scalar(element, value) }
}

/// Weights and their zero point. Their differences may fit a byte, or not.
fn weights(c: &Case, element: ElementType, shape: &[usize]) -> (Tensor, ValueId) {
    let zero = if c.one_in(2) { 0 } else { c.zero_point(element) };
    let data = match element == I8 && c.one_in(4) {
        true => c.ints(I8, shape, (zero - 128).max(-128), (zero + 127).min(127)),
        false => c.exact(element, shape),
    };
    (c.maybe_splat(data), zero_point(c, element, zero))
}

/// So few weights for each channel that a sum in f16 is exact.
fn sparse(c: &Case, element: ElementType, shape: &[usize], channels: usize, channels_last: bool) -> Tensor {
    let mut values = vec![0; shape.iter().product()];
    let each = values.len() / channels;
    for channel in (0..channels).cycle().take(6 * channels) {
        let position = c.count(0..=each - 1);
        values[if channels_last { position * channels + channel } else { channel * each + position }] = c.int(-2..=2);
    }
    if !element.is_scaled() {
        return Tensor::from_ints(element, shape, values);
    }
    // An `mxint8` cannot hold 2, so the values are halves and every scale is 2.
    let halves = Tensor::from_floats(element.values(), shape, values.iter().map(|&value| value as f64 / 2.0));
    halves.with_scales(Tensor::from_floats(ElementType::F8E8M0, &[values.len() / 32], vec![2.0; values.len() / 32]))
}

pub fn convolve(
    c: &Case,
    kind: OpKind,
    x: ValueId,
    weight_shape: &[usize],
    (attributes, shape): (Attributes, Vec<usize>),
) -> ValueId {
    let &[element, weight, result, accumulator] = &row(c, kind, x)[..] else { panic!("a convolution has four types") };
    let (mut weights, weight_zp) = weights(c, weight, weight_shape);
    if accumulator == ElementType::F16 {
        weights = sparse(c, weight, weight_shape, shape[shape.len() - 1], kind == OpKind::DepthwiseConv2d);
    }
    let limit = if element.is_float() { 50 } else { c.pick(&[0, 5000, 5000, 5000, 1 << (result.bits() - 2)]) };
    let bias = c.parameter(c.ints(result, &[if c.one_in(5) { 1 } else { shape[shape.len() - 1] }], -limit, limit));
    // Consumers with one zero point can share a padded buffer, so a few values recur.
    let input_zp = if element == I8 && c.one_in(2) { -128 } else { c.zero_point(element) };
    let weights = if weight == I4 { c.operand(weights) } else { c.parameter(weights) };
    let operands = [x, weights, bias, zero_point(c, element, input_zp), weight_zp];
    c.op(kind, &operands, attributes.with(AttrName::AccType, accumulator), result, &shape)
}

pub fn conv2d(c: &Case, x: ValueId, kernel: [usize; 2], channels: usize) -> ValueId {
    convolve(
        c,
        OpKind::Conv2d,
        x,
        &[channels, kernel[0], kernel[1], c.shape(x)[3]],
        window(c, x, &kernel, channels, false),
    )
}

pub fn conv3d(c: &Case, x: ValueId, channels: usize) -> ValueId {
    let kernel = [(); 3].map(|()| c.count(1..=3));
    convolve(
        c,
        OpKind::Conv3d,
        x,
        &[&[channels], &kernel[..], &c.shape(x)[4..]].concat(),
        window(c, x, &kernel, channels, false),
    )
}

pub fn depthwise(c: &Case, x: ValueId, kernel: [usize; 2], multiplier: usize) -> ValueId {
    let channels = c.shape(x)[3];
    let window = window(c, x, &kernel, channels * multiplier, false);
    convolve(c, OpKind::DepthwiseConv2d, x, &[kernel[0], kernel[1], channels, multiplier], window)
}

pub fn transpose_conv2d(c: &Case, x: ValueId, kernel: [usize; 2], channels: usize) -> ValueId {
    let (shape, most_stride) = (c.shape(x), if c.len(x) < 50 { 11 } else { 3 });
    let [rows, columns] = [0, 1].map(|axis| {
        loop {
            let (stride, kernel) = (c.int(1..=most_stride), kernel[axis] as i64);
            let [before, after] = [(); 2].map(|()| c.pick(&[0, c.int(1 - kernel..=2)]));
            let size = (shape[1 + axis] as i64 - 1) * stride + before + after + kernel;
            if size > 0 {
                return [stride, before, after, size];
            }
        }
    });
    let attributes = Attributes::new()
        .with(AttrName::Stride, [rows[0], columns[0]])
        .with(AttrName::OutPad, [rows[1], rows[2], columns[1], columns[2]]);
    let result = vec![shape[0], rows[3] as usize, columns[3] as usize, channels];
    convolve(c, OpKind::TransposeConv2d, x, &[channels, kernel[0], kernel[1], shape[3]], (attributes, result))
}

/// MATMUL or MATMUL_T, now and then with one matrix for all batches.
pub fn matmul(c: &Case, a: ValueId, columns: usize) -> ValueId {
    let shape = c.shape(a);
    let may_have_blocks = c.element(a).is_scaled() || shape[2].is_multiple_of(32) && !c.one_in(3);
    let kind =
        if may_have_blocks { OpKind::MatmulT } else { c.pick(&[OpKind::Matmul, OpKind::Matmul, OpKind::MatmulT]) };
    let &[element, weight, result] = &row(c, kind, a)[..] else { panic!("a product has three types") };
    let transposed = !weight.is_scaled() && c.one_in(3);
    let mut stored = [if kind == OpKind::MatmulT && c.one_in(3) { 1 } else { shape[0] }, shape[2], columns];
    if transposed != (kind == OpKind::MatmulT) {
        stored.swap(1, 2);
    }
    let (b, b_zp) = weights(c, weight, &stored);
    let b = if transposed { transpose(c, c.operand(b), &[0, 2, 1]) } else { c.operand(b) };
    let operands = [a, b, zero_point(c, element, c.zero_point(element)), b_zp];
    c.op(kind, &operands, Attributes::new(), result, &[shape[0], shape[1], columns])
}

/// Takes sums back to i8, or to small floats, as the end of a layer does.
pub fn activate(c: &Case, sums: ValueId) -> ValueId {
    if c.element(sums).is_float() {
        return tamed(c, if c.one_in(2) { clamp(c, sums) } else { sums });
    }
    let y = rescale(c, sums, I8);
    if c.one_in(8) { table(c, y) } else { y }
}

/// Adds two activations. Those of i8 are widened for that, and their sum is narrowed again.
pub fn residual_add(c: &Case, a: ValueId, b: ValueId) -> ValueId {
    if c.element(a).is_float() {
        let b = if c.element(b) == c.element(a) { b } else { cast(c, b, c.element(a)) };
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
    pool_over(c, kind, x, window(c, x, &kernel, c.shape(x)[3], true))
}

/// MAX_POOL2D or AVG_POOL2D, now and then as its adaptive form.
pub fn pool_over(c: &Case, kind: OpKind, x: ValueId, (window, shape): (Attributes, Vec<usize>)) -> ValueId {
    let (element, adaptive) = (c.element(x), c.one_in(5));
    let (mut operands, mut attributes) = (vec![x], if adaptive { Attributes::new() } else { window.clone() });
    if kind == OpKind::MaxPool2d {
        attributes.set(AttrName::NanMode, c.nan_mode());
    } else {
        operands.extend([(); 2].map(|()| zero_point(c, element, c.zero_point(element))));
        attributes.set(AttrName::AccType, row(c, kind, x)[1]);
    }
    if !adaptive {
        return c.op(kind, &operands, attributes, element, &shape);
    }
    for name in [AttrName::Kernel, AttrName::Stride, AttrName::Pad] {
        let Some(Attr::Ints(sizes)) = window.get(name) else { panic!("a window has {name:?}") };
        operands.push(c.constant(Tensor::from_ints(Shape, &[sizes.len()], sizes.iter().copied())));
    }
    let kind = if kind == OpKind::MaxPool2d { OpKind::MaxPool2dAdaptive } else { OpKind::AvgPool2dAdaptive };
    c.op(kind, &operands, attributes, element, &shape)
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
    let element = match (mode, c.element(x)) {
        (ResizeMode::Bilinear, I8) => I32,
        (ResizeMode::Bilinear, I16) => I48,
        (_, element) => element,
    };
    let result = [shape[0], rows[4] as usize, columns[4] as usize, shape[3]];
    c.op(OpKind::Resize, &operands, Attributes::new().with(AttrName::Mode, mode), element, &result)
}
