//! Products that take what only Arm has: SME's matrix, and arithmetic on floats of 16 bits.

use tosajit_frontend::ElementType::{self, BF16, F16, F32, I8};
use tosajit_frontend::OpKind::{self, Add, Clamp, Conv2d, Maximum, Minimum, Mul, Sub};
use tosajit_frontend::{AttrName, Attributes, ValueId};
use tosajit_lower::Target;

use crate::case::Case;
use crate::harness::Mechanism::InGroups;
use crate::harness::check_reaching_on;
use crate::operators::elementwise::{apply, binary};
use crate::operators::movement::{gather, transpose};
use crate::operators::windows::{activate, conv2d, convolve, depthwise, epilogue, kernel, matmul, transpose_conv2d};

type Extension = (&'static str, fn(&Target) -> bool);

const SME: Extension = ("armv9-sme", |target| target.isa.matrix_side.is_some());
const F16_LANES: Extension = ("neoverse-n1", |target| target.isa.halves.f16);
const BF16_PRODUCTS: Extension = ("neoverse-v2", |target| target.isa.halves.bf16_products);

fn product(c: &Case, element: ElementType) -> ValueId {
    let image = |height, width, channels| {
        c.input(c.exact(element, &[c.size(2), c.size(height), c.size(width), c.size(channels)]))
    };
    match c.count(0..=6) {
        0..=2 => matmul(c, c.input(c.exact(element, &[c.size(2), c.size(33), c.size(67)])), c.size(67)),
        3..=5 => conv2d(c, image(9, 12, 17), kernel(c, 3), c.size(33)),
        _ => transpose_conv2d(c, image(4, 5, 9), kernel(c, 3), c.size(17)),
    }
}

#[test]
fn outer_products() {
    check_reaching_on(SME, "outer_products", 12, InGroups("into the matrix"), |c| {
        c.output(epilogue(c, product(c, c.in_turn(&[I8, F32, F16, I8, BF16]))));
    });
}

/// More pixels or more channels than the longest registers have lanes.
#[test]
fn long_outer_products() {
    check_reaching_on(SME, "long_outer_products", 4, InGroups("into the matrix"), |c| {
        let [rows, columns] = c.pick(&[[c.count(65..=300), c.size(17)], [c.size(17), c.count(65..=300)], [70, 70]]);
        let x = c.input(c.exact(c.in_turn(&[I8, F32, I8, BF16]), &[1, rows, c.size(23)]));
        c.output(epilogue(c, matmul(c, x, columns)));
    });
}

/// Streaming mode has no gathers, so these operands take another way into the lanes.
#[test]
fn scattered_operands_of_outer_products() {
    check_reaching_on(SME, "scattered_operands", 6, InGroups("into the matrix"), |c| {
        let (rows, columns) = (c.size(17), c.size(67));
        let element = c.in_turn(&[F32, I8]);
        let other = |element| match c.one_in(2) {
            true => transpose(c, c.input(c.exact(element, &[1, columns, rows])), &[0, 2, 1]),
            false => {
                let entries =
                    gather(c, OpKind::Gather, c.input(c.exact(element, &[1, c.size(257), 1])), rows * columns);
                let shape = [1, rows, columns];
                c.op(OpKind::Reshape, &[entries, c.shape_operand(&shape)], Attributes::new(), element, &shape)
            }
        };
        let sums = matmul(c, c.input(c.exact(element, &[1, rows, c.size(17)])), columns);
        let y = activate(c, sums);
        c.output(binary(c, Maximum, y, other(c.element(y))));
    });
}

#[test]
fn products_of_f16() {
    check_reaching_on(F16_LANES, "products_of_f16", 12, InGroups("into f16"), |c| {
        let x = c.input(c.exact(F16, &[c.size(2), c.size(9), c.size(12), c.count(5..=33)]));
        let sums = match c.in_turn(&[0, 1, 2, 0, 3]) {
            0 => conv2d(c, x, kernel(c, 3), c.count(5..=40)),
            1 => depthwise(c, x, kernel(c, 5), c.size(2)),
            2 => {
                let (x, channels) =
                    (c.input(c.exact(F16, &[1, c.count(5..=9), 12, c.count(28..=40)])), c.count(40..=50));
                let attributes = Attributes::new()
                    .with(AttrName::Pad, [1; 4])
                    .with(AttrName::Stride, [1; 2])
                    .with(AttrName::Dilation, [1; 2]);
                let shape = [&c.shape(x)[..3], &[channels]].concat();
                convolve(c, Conv2d, x, &[channels, 3, 3, c.shape(x)[3]], (attributes, shape))
            }
            _ => product(c, F16),
        };
        c.output(epilogue(c, sums));
    });
}

#[test]
fn products_of_bf16() {
    check_reaching_on(BF16_PRODUCTS, "products_of_bf16", 10, InGroups("bf16 * bf16"), |c| {
        c.output(epilogue(c, product(c, BF16)));
    });
}

/// Each step is rounded as it is in f32, for any values.
#[test]
fn arithmetic_on_f16() {
    check_reaching_on(F16_LANES, "arithmetic_on_f16", 10, InGroups("decode"), |c| {
        let mut x = c.input(c.any(F16, &c.dims(1..=3, 600)));
        for _ in 0..c.count(1..=4) {
            x = apply(c, c.pick(&[Add, Sub, Mul, Maximum, Minimum, Clamp, OpKind::Abs]), x, &c.shape(x), Case::any);
        }
        c.output(x);
    });
}
