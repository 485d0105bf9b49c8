//! For each rewrite, a maker of graphs that have its pattern. Many of them are near misses, which it must leave.

use tosajit_frontend::ElementType::{self, *};
use tosajit_frontend::OpKind::*;
use tosajit_frontend::{ResizeMode, Tensor, ValueId};

use super::builder::{ANY, Builder, NUMBERS, signed};
use crate::support::*;

pub type Pattern = fn(&mut Builder) -> ValueId;
type Step = fn(&mut Builder, ValueId) -> ValueId;

const CLAMPED: &[ElementType] = &[I8, I16, F16, F32];
const WIDE: &[ElementType] = &[I32, I64, F16, F32];

pub const PATTERNS: &[(&str, Pattern)] = &[
    ("drop_if_type_is_kept", |b| chain(b, ANY, &[Builder::layout])),
    ("reshape_of_reshape", |b| chain(b, ANY, &[Builder::reshape, Builder::reshape])),
    ("spell_out_sizes", |b| chain(b, ANY, &[Builder::reshape, Builder::slice])),
    ("drop_identity_transpose", |b| chain(b, ANY, &[Builder::transpose])),
    ("transpose_to_reshape", |b| chain(b, ANY, &[Builder::transpose])),
    ("transpose_of_transpose", |b| chain(b, ANY, &[Builder::transpose, Builder::transpose])),
    ("reverse_of_reverse", |b| chain(b, ANY, &[Builder::reverse, Builder::reverse])),
    ("slice_of_slice", |b| chain(b, ANY, &[Builder::tile, Builder::slice, Builder::slice])),
    ("slice_of_concat", |b| chain(b, ANY, &[Builder::concat, Builder::slice])),
    ("slice_of_pad", |b| chain(b, ANY, &[Builder::pad, Builder::slice])),
    ("concat_of_concat", |b| chain(b, ANY, &[Builder::concat, Builder::concat])),
    ("pad_of_pad", |b| chain(b, ANY, &[Builder::pad, Builder::pad])),
    ("drop_full_range_clamp", |b| chain(b, CLAMPED, &[Builder::clamp])),
    ("clamp_of_clamp", |b| chain(b, &[I8, F16, F32, F32], &[Builder::clamp, Builder::clamp])),
    ("drop_on_unit_axis", reduction),
    ("index_on_unit_axis", arg_extreme),
    ("row_gather_to_gather", row_gather),
    ("cast_there_and_back", |b| casts(b, true)),
    ("cast_of_widening_cast", |b| casts(b, false)),
    ("undo_itself", twice),
    ("repeat_itself", twice),
    ("select_of_not", select),
    ("drop_decided_select", select),
    ("drop_neutral_operand", arithmetic),
    ("multiply_by_zero", arithmetic),
    ("compare_with_itself", comparison),
    ("fix_adaptive_pool", pool),
    ("drop_unit_pool", pool),
    ("pad_into_max_pool", padded_pool),
    ("pad_into_convolution", padded_convolution),
    ("drop_unit_resize", resize),
];

fn chain(b: &mut Builder, elements: &[ElementType], steps: &[Step]) -> ValueId {
    let source = b.any_source(elements);
    steps.iter().fold(source, |value, step| step(b, value))
}

/// A long chain, in which one rewrite makes the pattern of another.
pub fn mixture(b: &mut Builder) -> ValueId {
    let step: Step = |b, value| match b.dims(value).iter().product::<usize>() {
        200.. => b.slice(value),
        _ if b.one_in(5) => b.clamp(value),
        _ => b.layout(value),
    };
    chain(b, CLAMPED, &[step; 8])
}

fn reduction(b: &mut Builder) -> ValueId {
    let kind = b.pick(&[ReduceAll, ReduceAny, ReduceMax, ReduceMin, ReduceProduct, ReduceSum, Reverse]);
    let x = b.any_source(match kind {
        ReduceAll | ReduceAny => &[Bool],
        ReduceProduct => &[F16, F32],
        _ => WIDE,
    });
    let axis = b.axis(x) as i64;
    let has_nan_mode = matches!(kind, ReduceMax | ReduceMin);
    let attributes =
        if has_nan_mode { attributes!(Axis: axis, NanMode: b.nan_mode()) } else { attributes!(Axis: axis) };
    b.op(kind, &[x], attributes)
}

fn arg_extreme(b: &mut Builder) -> ValueId {
    let (x, kind, index) = (b.any_source(NUMBERS), b.pick(&[Argmax, Argmin]), b.pick(&[I32, I64]));
    let attributes = attributes!(Axis: b.axis(x) as i64, NanMode: b.nan_mode());
    b.op_to(index, kind, &[x], attributes)
}

fn row_gather(b: &mut Builder) -> ValueId {
    let (element, index, count) = (b.pick(ANY), b.pick(&[I32, I64]), b.size(1..=2));
    let values = b.source(element, &[2, 4, 3]);
    let indices = ints(index, &[2, 3], &signed(&b.sizes(6, 0..=4 - count)));
    let operands = [values, b.graph.add_constant(indices), b.scalar(I32, count as f64)];
    b.op(RowGather, &operands, attributes!())
}

fn casts(b: &mut Builder, back: bool) -> ValueId {
    let (x, between) = (b.any_source(ANY), b.pick(&[I8, I16, I32, I32, I64, F16, BF16, F32, F32]));
    let (middle, last) = (b.cast(x, between), if back { b.graph.element(x) } else { b.pick(ANY) });
    b.cast(middle, last)
}

fn twice(b: &mut Builder) -> ValueId {
    let kind = b.pick(&[LogicalNot, BitwiseNot, Negate, Abs, Ceil, Floor]);
    let x = b.any_source(match kind {
        LogicalNot => &[Bool],
        BitwiseNot => &[I8, I32],
        Negate => &[I8, I16, F32],
        Abs => WIDE,
        _ => &[F16, F32],
    });
    let element = b.graph.element(x);
    (0..2).fold(x, |value, _| {
        let mut operands = vec![value];
        for _ in (0..2).filter(|_| kind == Negate) {
            let zero_point = b.zero_point(element);
            operands.push(b.scalar(element, zero_point));
        }
        b.op(kind, &operands, attributes!())
    })
}

fn select(b: &mut Builder) -> ValueId {
    let whole = b.any_source(NUMBERS);
    let element = b.graph.element(whole);
    let [of_test, of_other] =
        [(); 2].map(|()| b.dims(whole).iter().map(|&size| b.pick(&[1, size])).collect::<Vec<_>>());
    let (truth, other) = (b.pick(&[0.0, 1.0]), b.source(element, &of_other));
    let test = if b.one_in(3) { b.uniform(Bool, &of_test, truth) } else { b.source(Bool, &of_test) };
    let test = if b.one_in(2) { b.op(LogicalNot, &[test], attributes!()) } else { test };
    let operands = [test, b.pick(&[whole, other]), b.pick(&[whole, other])];
    b.op_to(element, Select, &operands, attributes!())
}

fn arithmetic(b: &mut Builder) -> ValueId {
    let kind = b.pick(&[Add, Sub, Mul, Mul, Mul, Intdiv]);
    let x = b.any_source(match kind {
        Intdiv => &[I32, I64],
        Mul => &[I8, I32, I32, I64, F32],
        _ => WIDE,
    });
    let (element, dims, value) = (b.graph.element(x), b.broadcastable(x), b.pick(&[0.0, -0.0, 1.0, 1.0, -1.0, 4.0]));
    let mut operands = vec![x, b.uniform(element, &dims, value)];
    operands.rotate_left(b.size(0..=1));
    if kind == Mul {
        let shift = if element == I32 { b.pick(&[0.0, 2.0]) } else { 0.0 };
        operands.push(b.scalar(I8, shift));
    }
    b.op_to(if element == I8 { I32 } else { element }, kind, &operands, attributes!())
}

fn comparison(b: &mut Builder) -> ValueId {
    let (x, kind) = (b.any_source(WIDE), b.pick(&[Equal, Greater, GreaterEqual]));
    let other = if b.one_in(3) { b.reverse(x) } else { x };
    b.op_to(Bool, kind, &[x, other], attributes!())
}

fn image(b: &mut Builder, axes: usize, elements: &[ElementType], most: usize) -> ValueId {
    let (element, dims) = (b.pick(elements), [b.sizes(1, 1..=2), b.sizes(axes, 1..=most), b.sizes(1, 1..=2)].concat());
    b.source(element, &dims)
}

/// Mostly on the spatial axes alone.
fn pad_image(b: &mut Builder, x: ValueId, fill: f64) -> ValueId {
    let spatial: Vec<_> = (4..2 * b.dims(x).len()).map(|_| b.pick(&[0, 0, 1])).collect();
    let padding = [&[0, b.one_in(10).into()], &spatial[..], &[b.one_in(10).into(), 0]].concat();
    b.pad_by(x, &padding, fill)
}

fn pool(b: &mut Builder) -> ValueId {
    let (x, kind) = (image(b, 2, CLAMPED, 2), b.pick(&[AvgPool2d, AvgPool2dAdaptive, MaxPool2d, MaxPool2dAdaptive]));
    b.pool(kind, x)
}

/// An average would change its divisor.
fn padded_pool(b: &mut Builder) -> ValueId {
    let x = image(b, 2, &[I8, F16, F32], 3);
    let element = b.graph.element(x);
    let least = if element.is_float() { f64::NEG_INFINITY } else { element.int_range().0 as f64 };
    let (kind, fill) =
        b.pick(&[(MaxPool2d, least), (MaxPool2d, least), (MaxPool2d, least), (MaxPool2d, 0.0), (AvgPool2d, 0.0)]);
    let padded = pad_image(b, x, fill);
    b.pool(kind, padded)
}

fn padded_convolution(b: &mut Builder) -> ValueId {
    let kind = b.pick(&[Conv2d, Conv3d, DepthwiseConv2d]);
    let axes = if kind == Conv3d { 3 } else { 2 };
    let x = image(b, axes, &[I8, F32], 3);
    let element = b.graph.element(x);
    let (sum, zero_point) = (if element == I8 { I32 } else { F32 }, b.zero_point(element));
    let fill = b.pick(&[zero_point, zero_point, -0.0, 1.0]);
    let padded = pad_image(b, x, fill);

    let (dims, pad, dilation) = (b.dims(padded), b.sizes(2 * axes, 0..=1), b.sizes(axes, 1..=2));
    let kernel: Vec<_> = (0..axes).map(|axis| b.size(1..=dims[1 + axis].div_ceil(dilation[axis]))).collect();
    let extent: Vec<_> = (0..axes).map(|axis| (kernel[axis] - 1) * dilation[axis] + 1).collect();
    let (stride, channels) = (b.strides(padded, &extent, &pad), dims[axes + 1]);
    let filters = if kind == DepthwiseConv2d {
        [&kernel[..], &[channels, 2]].concat()
    } else {
        [&[2], &kernel[..], &[channels]].concat()
    };
    let weight: Tensor = if b.one_in(2) { counting(element, &filters) } else { b.tensor(element, &filters) };
    let (weight, bias, weight_zp) = (b.graph.add_constant(weight), b.pick(&[-0.0, 5.0]), b.zero_point(element));
    let operands = [padded, weight, b.scalar(sum, bias), b.scalar(element, zero_point), b.scalar(element, weight_zp)];
    b.op_to(sum, kind, &operands, attributes!(Pad: signed(&pad), Stride: signed(&stride), Dilation: signed(&dilation)))
}

fn resize(b: &mut Builder) -> ValueId {
    let (x, mode) = (image(b, 2, &[I8, F32], 3), b.pick(ResizeMode::ALL));
    // The scale, offset and border of one axis.
    let mut axis = || b.pick(&[[1, 1, 0, 0], [2, 2, 0, 0], [3, 3, 0, 0], [2, 2, 1, 1], [2, 1, 0, 0], [2, 2, -2, -2]]);
    let (rows, columns) = (axis(), axis());
    let entries = [&[rows[0], rows[1], columns[0], columns[1]][..], &[rows[2], columns[2]], &[rows[3], columns[3]]];
    let [scale, offset, border] = entries.map(|entries| b.graph.add_shape(entries));
    let element = if (b.graph.element(x), mode) == (I8, ResizeMode::Bilinear) { I32 } else { b.graph.element(x) };
    b.op_to(element, Resize, &[x, scale, offset, border], attributes!(Mode: mode))
}
