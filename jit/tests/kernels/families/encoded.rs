//! Weights that are stored in fewer bits than they are multiplied in. The scales are small multiples of one power of two,
//! so that sums are exact in any order.

use tosajit_frontend::ElementType::{self, BF16, F16, F32, I8, I32};
use tosajit_frontend::OpKind::{Cast, Conv2d, Gather, Matmul, Mul, ReduceSum, RowGather, Sub};
use tosajit_frontend::{AttrName, Attributes, Tensor, ValueId};

use crate::case::Case;
use crate::harness::{Mechanism, check_reaching};
use crate::operators::elementwise::{binary, cast, reduce};
use crate::operators::movement::{gather, reshape_to, transpose};
use crate::operators::windows::{epilogue, kernel, window};

/// Bytes of any value, or that take four bits from some least one on.
fn narrow_weights(c: &Case, shape: &[usize]) -> ValueId {
    let least = c.pick(&[-8, -8, -7, 0, -128, 112, c.int(-128..=112)]);
    let (min, max) = c.pick(&[(-128, 127), (least, least + 15), (least, least + 15), (least, (least + 16).min(127))]);
    c.constant(c.ints(I8, shape, min, max))
}

fn scales(c: &Case, element: ElementType, shape: &[usize], unit: f64) -> Tensor {
    let scale = |_| unit * c.pick(&[0.5, 1.0, 1.0, 2.0, 3.0, -1.0, 0.0]);
    Tensor::from_floats(element, shape, (0..shape.iter().product()).map(scale))
}

/// Floats of `[channel][group][position]`, with terms for the tensor, for each channel or for each group.
fn decoded(c: &Case, shape @ [channels, groups, _]: [usize; 3]) -> ValueId {
    if c.one_in(8) {
        return cast(c, c.constant(c.exact(c.pick(&[F16, BF16]), &shape)), F32);
    }
    let (values, float) = (narrow_weights(c, &shape), c.pick(&[F32, F32, F32, F32, F16, BF16]));
    let term = || c.pick(&[[1; 3], [channels, 1, 1], [channels, groups, 1], [channels, groups, 1], [1, groups, 1]]);
    let centred = |x: ValueId| binary(c, Sub, x, c.constant(c.ints(c.element(x), &term(), -128, 127)));
    let mut weights = match c.count(0..=3) {
        0 => centred(cast(c, values, float)),
        1 if float == F32 => signed(c, centred(cast(c, values, I32)), F32),
        _ => cast(c, values, float),
    };
    if !c.one_in(10) {
        let unit = if float == F32 { 2f64.powi(c.pick(&[0, 0, 0, -7, -120, 90])) } else { 1.0 };
        let mut operands = [weights, c.constant(scales(c, float, &term(), unit))];
        operands.rotate_left(c.count(0..=1));
        weights = binary(c, Mul, operands[0], operands[1]);
    }
    if float == F32 { weights } else { cast(c, weights, F32) }
}

fn signed(c: &Case, x: ValueId, to: ElementType) -> ValueId {
    c.op(Cast, &[x], Attributes::new(), to, &c.shape(x))
}

fn groups_and_length(c: &Case) -> [usize; 2] {
    [c.pick(&[1, 1, 2, 3, 5, 7]), c.pick(&[8, 16, 32, 32, 32, 36, 64, c.size(33)])]
}

fn product(c: &Case, [a, b]: [ValueId; 2], zero_points: [i64; 2], result: ElementType) -> ValueId {
    let [a_zp, b_zp] = zero_points.map(|zero_point| c.scalar(c.element(a), zero_point));
    let shape = [c.shape(a)[0], c.shape(a)[1], c.shape(b)[2]];
    c.op(Matmul, &[a, b, a_zp, b_zp], Attributes::new(), result, &shape)
}

#[test]
fn encoded_products() {
    check_reaching("encoded_products", 16, Mechanism::InGroups("blocks of"), |c| {
        let ([groups, length], channels, rows) = (groups_and_length(c), c.size(67), c.pick(&[1, 1, c.size(17)]));
        let weights = decoded(c, [channels, groups, length]);
        let weights = transpose(c, reshape_to(c, weights, &[1, channels, groups * length]), &[0, 2, 1]);
        for _ in 0..c.pick(&[1, 1, 1, 2]) {
            c.output(product(c, [c.input(c.exact(F32, &[1, rows, groups * length])), weights], [0; 2], F32));
        }
    });
}

#[test]
fn encoded_convolutions() {
    check_reaching("encoded_convolutions", 8, Mechanism::InGroups("blocks of"), |c| {
        let ([height, width], depth, channels) = (kernel(c, 3), c.pick(&[8, 16, c.size(33)]), c.size(33));
        let weights = reshape_to(c, decoded(c, [channels, height * width, depth]), &[channels, height, width, depth]);
        let x = c.input(c.exact(F32, &[1, c.count(1..=4), c.count(1..=4), depth]));
        let (attributes, shape) = window(c, x, &[height, width], channels, false);
        let zero = c.scalar(F32, 0);
        c.output(c.op(Conv2d, &[x, weights, zero, zero, zero], attributes.with(AttrName::AccType, F32), F32, &shape));
    });
}

#[test]
fn encoded_tables() {
    check_reaching("encoded_tables", 8, Mechanism::Pass("gather_first"), |c| {
        let ([groups, length], rows) = (groups_and_length(c), c.count(20..=40));
        let table = reshape_to(c, decoded(c, [rows, groups, length]), &[1, rows, groups * length]);
        c.output(gather(c, c.pick(&[Gather, Gather, RowGather]), table, c.size(5)));
    });
}

/// With so few rows, the weights stay bytes or nibbles on every CPU.
#[test]
fn narrow_integer_products() {
    check_reaching("narrow_integer_products", 10, Mechanism::InGroups("constants of i8"), |c| {
        let (rows, depth, channels) = (c.size(3), c.pick(&[c.size(257), 8 * c.count(1..=40)]), c.size(129));
        let operands = [c.input(c.any(I8, &[1, rows, depth])), narrow_weights(c, &[1, depth, channels])];
        c.output(epilogue(c, product(c, operands, [c.zero_point(I8), c.pick(&[0, c.zero_point(I8)])], I32)));
    });
}

#[test]
fn grouped_products() {
    check_reaching("grouped_products", 16, Mechanism::Pass("group_products"), |c| {
        let ([groups, length], channels, rows) = (groups_and_length(c), c.size(67), c.pick(&[1, 1, c.size(17)]));
        let (length, is_heavy) = if c.one_in(6) { (c.pick(&[68, 96, 128]), true) } else { (length, false) };
        let groups = if is_heavy { groups.min(3) } else { groups };
        let (min, max) = c.pick(&[(-128, 127), (-128, 127), (-128, -128), (127, 127)]);
        let x = match c.one_in(2) {
            true => transpose(c, c.input(c.ints(I8, &[rows, groups, length], min, max)), &[1, 0, 2]),
            false => c.input(c.ints(I8, &[groups, rows, length], min, max)),
        };
        let weights = narrow_weights(c, &[groups, length, channels]);
        let sums = match c.one_in(3) {
            true => product(c, [x, weights].map(|bytes| signed(c, bytes, I32)), [0; 2], I32),
            false => product(c, [x, weights], [(); 2].map(|()| c.pick(&[0, c.zero_point(I8)])), I32),
        };
        let of_weights = c.pick(&[[groups, 1, channels], [groups, 1, channels], [1, 1, channels], [1; 3]]);
        let of_input = c.pick(&[[groups, rows, 1], [groups, rows, 1], [1, rows, 1]]);
        // All that is added stays below 2^24, or else there is nothing to add.
        let room = (1 << 24) / (c.magnitude(sums).max(1) * groups as i64);
        let scale = |shape: &[usize]| {
            let most = if groups == 1 { 999 } else { room.isqrt().clamp(1, 9) };
            c.ints(F32, shape, -most, most)
        };
        let factors = c.shuffled([c.constant(scale(&of_weights)), c.input(scale(&of_input))]);
        let floats = signed(c, sums, F32);
        let scaled = match c.count(0..=7) {
            0 => binary(c, Mul, floats, factors[0]),
            1 | 2 => binary(c, Mul, binary(c, Mul, factors[0], factors[1]), floats),
            _ => binary(c, Mul, binary(c, Mul, floats, factors[0]), factors[1]),
        };
        c.output(reduce(c, ReduceSum, scaled, 0));
    });
}
