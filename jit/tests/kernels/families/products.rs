//! Products whose shape or operands call for a form of their own.

use tosajit_frontend::ElementType::{self, F16, F32, I8, I16};
use tosajit_frontend::OpKind::{Conv2d, Matmul, Slice, Tile};
use tosajit_frontend::{AttrName, Attributes, ValueId};

use crate::case::{Case, signed};
use crate::harness::{Mechanism, check, check_reaching};
use crate::operators::movement::transpose;
use crate::operators::windows::{convolve, epilogue};

#[test]
fn winograd() {
    check_reaching("winograd", 6, Mechanism::Pass("winograd"), |c| {
        let shape = [c.pick(&[1, 1, 2]), c.count(3..=10), c.count(5..=12), c.count(23..=34)];
        let (pad, channels) = (c.pick(&[[1; 4], [(); 4].map(|()| c.count(0..=2))]), c.count(23..=34));
        let attributes = Attributes::new()
            .with(AttrName::Pad, signed(&pad))
            .with(AttrName::Stride, [1; 2])
            .with(AttrName::Dilation, [1; 2])
            .with(AttrName::LocalBound, c.one_in(8));
        let result = vec![shape[0], shape[1] + pad[0] + pad[1] - 2, shape[2] + pad[2] + pad[3] - 2, channels];
        let x = c.input(c.exact(c.in_turn(&[I8, F32, I8, F32, I8, F16]), &shape));
        c.output(epilogue(c, convolve(c, Conv2d, x, &[channels, 3, 3, shape[3]], (attributes, result))));
    });
}

/// A tensor of `shape` that arrives at run time: as it is, transposed, sliced, or tiled along an axis.
fn operand(c: &Case, element: ElementType, shape: [usize; 3]) -> ValueId {
    let input = |shape: &[usize]| c.input(c.exact(element, shape));
    match c.count(0..=3) {
        0 => input(&shape),
        1 => {
            let perms = c.shuffled(0..3);
            let stored = [0, 1, 2].map(|axis| shape[perms.iter().position(|&perm| perm == axis).unwrap()]);
            transpose(c, input(&stored), &perms)
        }
        2 => {
            let start = [(); 3].map(|()| c.count(0..=2));
            let whole = input(&[0, 1, 2].map(|axis| start[axis] + shape[axis] + c.count(0..=1)));
            c.op(Slice, &[whole, c.shape_operand(&start), c.shape_operand(&shape)], Attributes::new(), element, &shape)
        }
        _ => {
            let (axis, mut stored, mut times) = (c.pick(&[0, 0, 1, 2]), shape, [1; 3]);
            (stored[axis], times[axis]) = (1, shape[axis]);
            c.op(Tile, &[input(&stored), c.shape_operand(&times)], Attributes::new(), element, &shape)
        }
    }
}

fn product_of_operands(c: &Case, [rows, depth, columns]: [usize; 3]) {
    use ElementType::{I32, I48};
    let (batches, (element, result)) =
        (c.size(3), c.in_turn(&[(F32, F32), (I8, I32), (F16, F32), (I8, I32), (I16, I48)]));
    let [a, b] = [[batches, rows, depth], [batches, depth, columns]].map(|shape| operand(c, element, shape));
    let [a_zp, b_zp] = [(); 2].map(|()| c.scalar(element, c.zero_point(element)));
    c.output(epilogue(c, c.op(Matmul, &[a, b, a_zp, b_zp], Attributes::new(), result, &[batches, rows, columns])));
}

#[test]
fn operands_in_place() {
    check_reaching("operands_in_place", 10, Mechanism::Pass("absorb_views"), |c| {
        product_of_operands(c, [c.size(17), c.size(67), c.size(67)]);
    });
}

#[test]
fn thin_products() {
    check_reaching("thin_products", 10, Mechanism::InGroups("rows of"), |c| {
        let (few, many) = (c.size(3), c.size(33));
        let [rows, columns] = c.pick(&[[few, many], [many, few]]);
        product_of_operands(c, [rows, c.pick(&[c.size(257), 4 * c.count(8..=70)]), columns]);
    });
}

/// The batches take the place of the pixels, and one row is too long for the smallest caches.
#[test]
fn batches_of_one_long_row() {
    check("batches_of_one_long_row", 6, |c| {
        let (batches, depth, columns) = (c.count(2..=5), c.count(130..=300), c.size(17));
        let [a, b] = [[batches, 1, depth], [batches, depth, columns]].map(|shape| c.input(c.exact(F32, &shape)));
        let zero = c.scalar(F32, 0);
        c.output(c.op(Matmul, &[a, b, zero, zero], Attributes::new(), F32, &[batches, 1, columns]));
    });
}
