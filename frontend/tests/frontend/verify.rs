use tosajit_frontend::ElementType::{Bool, F32, I8, I16, I32, ScaledF4E2M1};
use tosajit_frontend::OpKind::*;
use tosajit_frontend::{Attributes, Graph, OpKind, ResizeMode, RoundingMode, Tensor, Type, specialize, verify};

use crate::support::*;

#[track_caller]
fn refused(kind: OpKind, operands: &[Tensor], attributes: Attributes, like: &Tensor, message: &str) {
    assert_fails(verify(&single(kind, operands, attributes, like)), message);
}

fn bytes(shape: &[usize]) -> Tensor {
    zeros(I8, shape)
}

fn words(shape: &[usize]) -> Tensor {
    zeros(I32, shape)
}

#[test]
fn limits_and_types_of_values() {
    let cases: [(_, &[usize], _); 6] = [
        (I8, &[Type::DYNAMIC, 1 << 31], "limit for one tensor"),
        (I8, &[2, 0], "at least 1"),
        (I8, &[1; 9], "rank 9"),
        (I32, &[1 << 29], "limit for one tensor"),
        (I8, &[1 << 40, 1 << 40], "limit for one tensor"),
        (ScaledF4E2M1, &[2], "input 'x' has the shape [2], whose last dimension is no multiple"),
    ];
    for (element, dims, message) in cases {
        let mut graph = Graph::new();
        let input = graph.add_input("x", element, dims);
        graph.add_output("y", input);
        assert_fails(verify(&graph), message);
    }
    assert_fails(verify(&Graph::new()), "no outputs");
    let none = Attributes::new;
    refused(
        Identity,
        &[Tensor::from_bytes(I32, &[2], vec![0; 7])],
        none(),
        &words(&[2]),
        "needs 8 bytes of data, found 7",
    );
    refused(Identity, &[Tensor::from_bytes(Bool, &[1], vec![2])], none(), &zeros(Bool, &[1]), "0 or 1");
    refused(Const, &[], none(), &words(&[1]), "no data");
}

#[test]
fn signatures() {
    let (x, none) = ([words(&[2])], Attributes::new);
    refused(Add, &x, none(), &x[0], "invalid add at operator 1: it must have 2 operands (input1, input2), found 1");
    refused(Concat, &[], attributes!(Axis: 0), &x[0], "at least 1 operand");
    refused(Abs, &[bytes(&[2])], none(), &bytes(&[2]), "element types (input1: i8) -> i8");
    refused(Abs, &x, none(), &zeros(F32, &[2]), "element types (input1: i32) -> f32");
    refused(Abs, &x, attributes!(Axis: 0), &x[0], "no attribute axis");
    refused(Reverse, &x, none(), &x[0], "axis is missing");
    refused(Reverse, &x, attributes!(Axis: true), &x[0], "axis must be an integer");
    refused(Reverse, &x, attributes!(Axis: 1), &x[0], "axis must be from 0 to 0, found 1");
    refused(Gather, &[words(&[2]), words(&[1, 1])], none(), &words(&[1, 1, 1]), "values must have rank 3");
    refused(Gather, &[words(&[1, 1, 1]), bytes(&[1, 1])], none(), &words(&[1, 1, 1]), "element types");
}

#[test]
fn elementwise_rules() {
    let none = Attributes::new;
    refused(Add, &[words(&[2]), words(&[3])], none(), &words(&[3]), "do not broadcast");
    refused(Add, &[words(&[2]), words(&[1, 2])], none(), &words(&[1, 2]), "one rank");
    refused(Add, &[words(&[1]), words(&[1])], none(), &words(&[2]), "must have the shape [1], found [2]");
    refused(Mul, &[bytes(&[1]), bytes(&[1]), vector(I8, &[1])], none(), &words(&[1]), "shift must be 0, found 1");
    refused(Mul, &[words(&[1]), words(&[1]), vector(I8, &[64])], none(), &words(&[1]), "from 0 to 63");
    refused(Table, &[bytes(&[1]), bytes(&[255])], none(), &bytes(&[1]), "table must have the shape [256]");
    refused(Negate, &[words(&[1]), vector(I32, &[1]), words(&[1])], none(), &words(&[1]), "input1_zp must be 0");
    refused(Clamp, &[bytes(&[1])], attributes!(MinVal: 2, MaxVal: 1), &bytes(&[1]), "above max_val");
    refused(Clamp, &[bytes(&[1])], attributes!(MinVal: 0, MaxVal: 128), &bytes(&[1]), "must fit i8");
    refused(Clamp, &[floats(&[0.0])], attributes!(MinVal: f64::NAN, MaxVal: 1.0), &floats(&[0.0]), "NaN");
}

#[test]
fn rescale_rules() {
    let base = || attributes!(Scale32: true, RoundingMode: RoundingMode::DoubleRound);
    let rescale = |input, multiplier, shift, zero_point, attributes, message| {
        let operands = [
            zeros(input, &[2]),
            vector(I32, &[multiplier]),
            vector(I8, &[shift]),
            vector(input, &[zero_point]),
            bytes(&[1]),
        ];
        refused(Rescale, &operands, attributes, &bytes(&[2]), message);
    };
    use tosajit_frontend::AttrName::{InputUnsigned, OutputUnsigned, PerChannel, Scale32};
    rescale(I32, -1, 30, 0, base(), "multiplier must be from 0");
    rescale(I32, 1, 63, 0, base(), "shift must be from 2 to 62, found 63");
    rescale(I32, 1, 1, 0, base(), "shift must be from 2 to 62, found 1");
    rescale(I32, 1, 30, 3, base(), "input_zp must be 0 for i32, found 3");
    rescale(I16, 1, 30, 3, base().with(InputUnsigned, true), "0 or 32768");
    rescale(I32, 1, 30, 0, base().with(OutputUnsigned, true), "only for rescales among i8 and i16");
    rescale(I8, 1, 30, 0, base().with(InputUnsigned, true).with(OutputUnsigned, true), "both");
    rescale(I32, 1, 30, 0, base().with(Scale32, false), "DOUBLE_ROUND needs scale32");
    rescale(I32, 1, 30, 0, base().with(PerChannel, true), "multiplier must have the shape [2]");
}

#[test]
fn window_rules() {
    let conv = |weight: &[usize], bias, pad: [i64; 4], stride: [i64; 2], message| {
        let operands = [bytes(&[1, 4, 4, 2]), bytes(weight), words(&[bias]), bytes(&[1]), bytes(&[1])];
        let attributes = attributes!(Pad: pad, Stride: stride, Dilation: [1, 1]);
        refused(Conv2d, &operands, attributes, &words(&[1, 2, 2, 3]), message);
    };
    conv(&[3, 3, 3, 1], 3, [0; 4], [1, 1], "the input has 2 channels");
    conv(&[3, 3, 3, 2], 2, [0; 4], [1, 1], "bias must have 1 or 3 values");
    conv(&[3, 3, 3, 2], 3, [0; 4], [2, 1], "stride 2 must divide");
    conv(&[3, 3, 3, 2], 3, [0; 4], [0, 1], "stride must be from 1");
    conv(&[3, 5, 3, 2], 3, [0; 4], [1, 1], "the window spans 5");
    conv(&[3, 3, 3, 2], 3, [0, 0, i64::MAX, 0], [1, 1], "pad must be from 0");
    conv(&[3, 3, 3, 2], 3, [0, 1, 0, 0], [1, 1], "must have the shape [1, 3, 2, 3]");
    let image = [bytes(&[1, 2, 2, 1])];
    refused(
        MaxPool2d,
        &image,
        attributes!(Kernel: [1, 1], Stride: [1, 1], Pad: [1, 0, 0, 0]),
        &image[0],
        "smaller than kernel",
    );
    refused(
        MaxPool2d,
        &image,
        attributes!(Kernel: [1], Stride: [1, 1], Pad: [0; 4]),
        &image[0],
        "kernel must have 2 values",
    );
    let resize = |scale: &[i64], mode: ResizeMode, message| {
        let operands = [image[0].clone(), shape(scale), shape(&[0, 0]), shape(&[0, 0])];
        refused(Resize, &operands, attributes!(Mode: mode), &image[0], message);
    };
    resize(&[1, 1, 1, 1], ResizeMode::Bilinear, "BILINEAR cannot resize i8 to i8");
    resize(&[1, 0, 1, 1], ResizeMode::NearestNeighbor, "denominator for the height must be from 1 to 15");
    resize(&[1, 1, 3, 2], ResizeMode::NearestNeighbor, "must divide the scaled width");
}

#[test]
fn layout_rules() {
    let (x, none) = (|| bytes(&[2, 3]), Attributes::new);
    refused(Reshape, &[x(), shape(&[5])], none(), &bytes(&[5]), "as many elements");
    refused(Reshape, &[x(), shape(&[-1, -1])], none(), &x(), "shape is [-1, -1]");
    refused(Slice, &[x(), shape(&[i64::MAX, 0]), shape(&[2, 3])], none(), &x(), "reach past");
    refused(Slice, &[x(), shape(&[0]), shape(&[2, 3])], none(), &x(), "start must have 2 entries");
    refused(Pad, &[x(), shape(&[-1, 1, 0, 0]), bytes(&[1])], none(), &x(), "padding must be at least 0");
    refused(Tile, &[x(), shape(&[i64::MAX, i64::MAX])], none(), &x(), "must have the shape");
    refused(Transpose, &[x()], attributes!(Perms: [0, 0]), &x(), "each of the 2 axes once");
    refused(Concat, &[x(), bytes(&[2, 2])], attributes!(Axis: 0), &bytes(&[4, 3]), "differ only on axis 0");
    let rows = |count| [bytes(&[1, 4, 1]), words(&[1, 2]), vector(I32, &[count])];
    refused(RowGather, &rows(0), none(), &bytes(&[1, 2, 1]), "row_count must be at least 1, found 0");
    refused(RowGather, &rows(2), none(), &bytes(&[1, 2, 1]), "do not make the result's 2 rows");
    refused(
        Scatter,
        &[bytes(&[1, 1, 1]), words(&[1, 2]), bytes(&[1, 2, 1])],
        none(),
        &bytes(&[1, 1, 1]),
        "different rows",
    );

    let mut graph = Graph::new();
    let operands = [graph.add_input("x", I8, &[2]), graph.add_input("s", tosajit_frontend::ElementType::Shape, &[1])];
    graph.add_op(Reshape, &operands, none(), I8, &[2]);
    let output = graph.ops()[0].result();
    graph.add_output("y", output);
    verify(&graph).unwrap();
    assert_fails(specialize(&graph, &[&[2], &[1]], &Default::default()), "input 's' is a shape, which must be known");
}
