//! The evaluator against values worked out from the specification.

use tosajit_frontend::ElementType::{Bool, F32, I8, I16, I32, I64};
use tosajit_frontend::OpKind::*;
use tosajit_frontend::{Attributes, Error, Graph, NanMode, OpKind, ResizeMode, RoundingMode, Tensor, evaluate};

use crate::support::*;

const NAN: f64 = f64::NAN;
const MAX: i64 = i32::MAX as i64;

#[track_caller]
fn gives(kind: OpKind, operands: &[Tensor], attributes: Attributes, expected: Tensor) {
    assert_eq!(evaluate(&single(kind, operands, attributes, &expected), &[]).unwrap(), [expected], "{kind:?}");
}

#[track_caller]
fn unpredictable(kind: OpKind, operands: &[Tensor], attributes: Attributes, like: &Tensor, message: &str) {
    let result = evaluate(&single(kind, operands, attributes, like), &[]);
    assert!(matches!(result, Err(Error::Require { .. })), "{result:?}");
    assert_fails(result, message);
}

fn none() -> Attributes {
    Attributes::new()
}

#[test]
fn integer_elementwise() {
    let binary = [
        (Add, [-4, 9], I32),
        (Sub, [-8, 3], I32),
        (Maximum, [2, 6], I64),
        (Minimum, [-6, 3], I32),
        (BitwiseAnd, [2, 2], I8),
        (BitwiseOr, [-6, 7], I8),
        (BitwiseXor, [-8, 5], I16),
        (LogicalLeftShift, [-24, 48], I8),
        (LogicalRightShift, [62, 0], I8),
    ];
    for (kind, expected, element) in binary {
        gives(kind, &[vector(element, &[-6, 6]), vector(element, &[2, 3])], none(), vector(element, &expected));
    }
    let shifted = [vector(I8, &[-6, 6, 5]), vector(I8, &[2, 2, 0])];
    gives(ArithmeticRightShift, &shifted, attributes!(Round: false), vector(I8, &[-2, 1, 5]));
    gives(ArithmeticRightShift, &shifted, attributes!(Round: true), vector(I8, &[-1, 2, 5]));
    let product = |shift| [vector(I32, &[-3, MAX]), vector(I32, &[2]), vector(I8, &[shift])];
    gives(Mul, &product(0), none(), vector(I32, &[-6, -2]));
    gives(Mul, &product(2), none(), vector(I32, &[-1, 1 << 30]));
    gives(Clz, &[vector(I32, &[0, 1, -1])], none(), vector(I32, &[32, 31, 0]));
    gives(Abs, &[vector(I32, &[-3, 4])], none(), vector(I32, &[3, 4]));
    gives(BitwiseNot, &[vector(I8, &[0, 5])], none(), vector(I8, &[-1, -6]));
    gives(LogicalNot, &[vector(Bool, &[0, 1])], none(), vector(Bool, &[1, 0]));
    gives(Negate, &[vector(I8, &[-128, 5]), vector(I8, &[1]), vector(I8, &[2])], none(), vector(I8, &[127, -2]));
    for (kind, expected) in [(Equal, [0, 1, 0]), (Greater, [0, 0, 1]), (GreaterEqual, [0, 1, 1])] {
        gives(kind, &[counting(I64, &[3]), vector(I64, &[2])], none(), vector(Bool, &expected));
    }
    let choices = [ints(Bool, &[2, 1], &[1, 0]), counting(I8, &[1, 2]), zeros(I8, &[1, 1])];
    gives(Select, &choices, none(), ints(I8, &[2, 2], &[1, 2, 0, 0]));
    gives(Table, &[vector(I8, &[-128, 0]), counting(I8, &[256])], none(), vector(I8, &[1, 129]));
    gives(Table, &[vector(I16, &[-32768, 64]), counting(I16, &[513])], none(), vector(I32, &[128, 257 * 128 + 64]));
}

#[test]
fn float_elementwise() {
    let unary = [
        (Erf, 1.0, 0.842_700_792_949_714_9),
        (Sigmoid, 0.0, 0.5),
        (Tanh, 0.5, 0.462_117_157_260_009_74),
        (Exp, 1.0, std::f64::consts::E),
        (Ceil, -0.5, -0.0),
        (Floor, -0.5, -1.0),
        (Reciprocal, -4.0, -0.25),
        (Rsqrt, 4.0, 0.5),
        (Abs, -0.0, 0.0),
    ];
    for (kind, input, expected) in unary {
        gives(kind, &[floats(&[input])], none(), floats(&[expected]));
    }
    gives(Negate, &[floats(&[0.0]), floats(&[0.0]), floats(&[0.0])], none(), floats(&[-0.0]));
    let pair = [floats(&[NAN, 1.0]), floats(&[2.0])];
    gives(Maximum, &pair, none(), floats(&[NAN, 2.0]));
    gives(Minimum, &pair, attributes!(NanMode: NanMode::Ignore), floats(&[2.0, 1.0]));
    gives(GreaterEqual, &pair, none(), vector(Bool, &[0, 0]));
    gives(Clamp, &pair[..1], attributes!(MinVal: -1.0, MaxVal: 0.5, NanMode: NanMode::Ignore), floats(&[-1.0, 0.5]));
}

#[test]
fn casts() {
    gives(Cast, &[floats(&[0.5, 1.5, -2.5, 1e9])], none(), vector(I8, &[0, 2, -2, 127]));
    gives(Cast, &[vector(I32, &[256, -129])], none(), vector(I8, &[0, 127]));
    gives(Cast, &[vector(I32, &[256, 0])], none(), vector(Bool, &[1, 0]));
    gives(Cast, &[vector(I8, &[-1])], attributes!(InputUnsigned: true), floats(&[255.0]));
    gives(Cast, &[vector(I64, &[(1 << 60) + (1 << 36) + 1])], none(), floats(&[((1_i64 << 60) + (1 << 37)) as f64]));
}

#[test]
fn rescale() {
    // A scale of 1/4. Only double rounding takes 1/4 up to 1/2, and then to 1.
    let quarter = [
        vector(I32, &[1, 2, -2, -1, 1000]),
        vector(I32, &[1 << 30]),
        vector(I8, &[32]),
        zeros(I32, &[1]),
        vector(I8, &[3]),
    ];
    let mode = |mode| attributes!(Scale32: true, RoundingMode: mode);
    gives(Rescale, &quarter, mode(RoundingMode::SingleRound), vector(I8, &[3, 4, 3, 3, 127]));
    gives(Rescale, &quarter, mode(RoundingMode::InexactRound), vector(I8, &[3, 4, 3, 3, 127]));
    gives(Rescale, &quarter, mode(RoundingMode::DoubleRound), vector(I8, &[4, 4, 2, 3, 127]));

    let per_channel =
        |input| [vector(I8, input), vector(I16, &[4, 8]), vector(I8, &[2, 2]), vector(I8, &[128]), zeros(I8, &[1])];
    let scale16 = || attributes!(Scale32: false, RoundingMode: RoundingMode::SingleRound, PerChannel: true);
    use tosajit_frontend::AttrName::{InputUnsigned, OutputUnsigned};
    gives(Rescale, &per_channel(&[255, 120]), scale16().with(InputUnsigned, true), vector(I8, &[127, -16]));
    gives(Rescale, &per_channel(&[72, 127]), scale16().with(OutputUnsigned, true), vector(I8, &[200, 255]));
}

#[test]
fn contractions() {
    let (one, zero) = (vector(I8, &[1]), zeros(I8, &[1]));
    // Less the zero point, the image is 0 to 8. The taps are two apart, so with this padding they meet 4 alone, or
    // two opposite edges, or the corners.
    let conv =
        [counting(I8, &[1, 3, 3, 1]), counting(I8, &[1, 2, 2, 1]), vector(I32, &[100]), one.clone(), zero.clone()];
    let dilated = attributes!(Pad: [1, 0, 1, 0], Stride: [1, 1], Dilation: [2, 2]);
    gives(Conv2d, &conv, dilated, ints(I32, &[1, 2, 2, 1], &[116, 129, 130, 154]));
    let depthwise =
        [counting(I8, &[1, 1, 3, 2]), counting(I8, &[1, 1, 2, 2]), counting(I32, &[4]), zero.clone(), one.clone()];
    let strided = attributes!(Pad: [0; 4], Stride: [1, 2], Dilation: [1, 1]);
    gives(DepthwiseConv2d, &depthwise, strided, ints(I32, &[1, 1, 2, 4], &[1, 3, 7, 10, 1, 7, 15, 22]));
    let batched = [counting(I8, &[2, 1, 2]), counting(I8, &[2, 2, 2]), one, zero];
    gives(Matmul, &batched, none(), ints(I32, &[2, 1, 2], &[3, 4, 31, 36]));
    let real = [counting(F32, &[1, 1, 2]), counting(F32, &[1, 2, 1]), floats(&[0.0]), floats(&[0.0])];
    gives(Matmul, &real, none(), ints(F32, &[1, 1, 1], &[5]));
}

#[test]
fn pools_and_resize() {
    let row = |element, values: &[i64]| ints(element, &[1, 1, values.len(), 1], values);
    let window = || attributes!(Kernel: [1, 2], Stride: [1, 1], Pad: [0, 0, 1, 0]);
    // Padding is not counted, and ties go away from zero.
    gives(AvgPool2d, &[row(I8, &[5, -6, 9]), zeros(I8, &[1]), zeros(I8, &[1])], window(), row(I8, &[5, -1, 2]));
    gives(AvgPool2d, &[row(F32, &[5, 7]), floats(&[0.0]), floats(&[0.0])], window(), row(F32, &[5, 6]));
    gives(MaxPool2d, &[row(I8, &[-5, -6, 9])], window(), row(I8, &[-5, -5, 9]));
    let doubled = |element| [row(element, &[4, 8]), shape(&[1, 1, 4, 2]), shape(&[0, -1]), shape(&[0, 1])];
    gives(Resize, &doubled(I8), attributes!(Mode: ResizeMode::NearestNeighbor), row(I8, &[4, 4, 8, 8]));
    gives(Resize, &doubled(I8), attributes!(Mode: ResizeMode::Bilinear), row(I32, &[16, 20, 28, 32]));
    gives(Resize, &doubled(F32), attributes!(Mode: ResizeMode::Bilinear), row(F32, &[4, 5, 7, 8]));
}

#[test]
fn reductions() {
    for (kind, element, expected) in
        [(ReduceSum, I32, [4, 6]), (ReduceMax, I8, [3, 4]), (ReduceMin, F32, [1, 2]), (ReduceProduct, F32, [3, 8])]
    {
        gives(kind, &[counting(element, &[2, 2])], attributes!(Axis: 0), ints(element, &[1, 2], &expected));
    }
    let flags = [ints(Bool, &[3, 2], &[0, 0, 0, 1, 1, 1])];
    gives(ReduceAll, &flags, attributes!(Axis: 1), ints(Bool, &[3, 1], &[0, 0, 1]));
    gives(ReduceAny, &flags, attributes!(Axis: 1), ints(Bool, &[3, 1], &[0, 1, 1]));
    gives(Argmax, &[vector(I8, &[1, 7, 7])], attributes!(Axis: 0), ints(I32, &[], &[1]));
    let with_nan = [floats(&[1.0, NAN, 3.0, NAN])];
    gives(Argmax, &with_nan, attributes!(Axis: 0), ints(I64, &[], &[1]));
    gives(Argmax, &with_nan, attributes!(Axis: 0, NanMode: NanMode::Ignore), ints(I32, &[], &[2]));
}

#[test]
fn data_movement() {
    let x = || counting(I16, &[2, 3]);
    gives(
        Transpose,
        &[counting(I16, &[1, 2, 3])],
        attributes!(Perms: [2, 0, 1]),
        ints(I16, &[3, 1, 2], &[1, 4, 2, 5, 3, 6]),
    );
    gives(Reverse, &[x()], attributes!(Axis: 1), ints(I16, &[2, 3], &[3, 2, 1, 6, 5, 4]));
    gives(Slice, &[x(), shape(&[1, 1]), shape(&[1, 2])], none(), ints(I16, &[1, 2], &[5, 6]));
    gives(Reshape, &[x(), shape(&[-1, 2])], none(), counting(I16, &[3, 2]));
    gives(Tile, &[counting(I16, &[2, 1]), shape(&[2, 2])], none(), ints(I16, &[4, 2], &[1, 1, 2, 2, 1, 1, 2, 2]));
    gives(
        Pad,
        &[counting(I16, &[1, 2]), shape(&[1, 0, 0, 1]), vector(I16, &[9])],
        none(),
        ints(I16, &[2, 3], &[9, 9, 9, 1, 2, 9]),
    );
    gives(Concat, &[x(), zeros(I16, &[2, 1])], attributes!(Axis: 1), ints(I16, &[2, 4], &[1, 2, 3, 0, 4, 5, 6, 0]));
    let (rows, indices) = (|| counting(I16, &[2, 3, 1]), || ints(I64, &[2, 1], &[1, 0]));
    gives(Gather, &[rows(), indices()], none(), ints(I16, &[2, 1, 1], &[2, 4]));
    gives(RowGather, &[rows(), indices(), vector(I32, &[2])], none(), ints(I16, &[2, 2, 1], &[2, 3, 4, 5]));
    gives(Scatter, &[rows(), indices(), zeros(I16, &[2, 1, 1])], none(), ints(I16, &[2, 3, 1], &[1, 0, 3, 0, 5, 6]));
}

#[test]
fn broken_requires() {
    let word = |value| vector(I32, &[value]);
    unpredictable(Add, &[word(MAX), word(1)], none(), &word(0), "2147483648 overflows i32");
    unpredictable(Abs, &[vector(I64, &[i64::MIN])], none(), &zeros(I64, &[1]), "overflows i64");
    unpredictable(Mul, &[word(MAX), word(4), vector(I8, &[1])], none(), &word(0), "overflows i32");
    unpredictable(LogicalLeftShift, &[word(1), word(32)], none(), &word(0), "from 0 to 31, found 32");
    unpredictable(Cast, &[floats(&[NAN])], none(), &word(0), "NaN");
    let rescale = [word(512), word(1), vector(I8, &[10]), word(0), word(0)];
    let single_round = attributes!(Scale32: true, RoundingMode: RoundingMode::SingleRound);
    unpredictable(Rescale, &rescale, single_round, &word(0), "too large for a shift of 10");
    let (rows, two) = (|| zeros(I8, &[1, 3, 1]), zeros(I8, &[1, 2, 1]));
    unpredictable(Gather, &[rows(), ints(I32, &[1, 2], &[0, -1])], none(), &two, "index -1 at [0, 1]");
    unpredictable(RowGather, &[rows(), ints(I32, &[1, 1], &[2]), word(2)], none(), &two, "from 0 to 1");
    unpredictable(Scatter, &[rows(), zeros(I32, &[1, 2]), two], none(), &rows(), "index 0 is repeated");

    let mut graph = Graph::new();
    let (x, shift) = (graph.add_constant(word(1)), graph.add_input("shift", I8, &[1]));
    let product = graph.add_op(Mul, &[x, x, shift], none(), I32, &[1]);
    graph.add_output("y", product);
    assert_fails(evaluate(&graph, &[vector(I8, &[-1])]), "REQUIRE of the specification: shift must be from 0 to 63");
    assert_fails(evaluate(&graph, &[]), "takes 1 inputs, but got 0");
}
