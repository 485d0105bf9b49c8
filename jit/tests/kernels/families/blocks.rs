//! Block-scaled tensors.

use tosajit_frontend::ElementType::{BF16, F32, I32};
use tosajit_frontend::OpKind::*;
use tosajit_frontend::{Attributes, BLOCK, Tensor, Type};

use crate::case::{Case, parts};
use crate::harness::check;
use crate::operators::blocks::{FLOATS, SCALED, apart, conv2d_apart, move_blocks, shape_of_blocks, with_block_size};
use crate::operators::elementwise::cast;
use crate::operators::movement::gather;
use crate::operators::windows::{self, epilogue, kernel};

fn any_shape(c: &Case) -> Vec<usize> {
    shape_of_blocks(c, c.size(33), c.count(1..=4))
}

#[test]
fn casts_to_blocks() {
    check("casts_to_blocks", 24, |c| {
        let (element, from, shape) = (c.in_turn(SCALED), c.pick(FLOATS), any_shape(c));
        let kind = if matches!(from, BF16 | F32) && c.one_in(2) { CastToBlockScaled } else { Cast };
        // The greatest of a block is often next to where the scale changes, and the blocks are of every size.
        let block = |_| {
            let greatest = f64::from(kind.scale_rule().too_large(element)) * 2f64.powi(c.edgy_int(-135, 120) as i32);
            let nearby = f32::from_bits((greatest as f32).to_bits().saturating_add_signed(c.int(-1..=1) as i32));
            let lesser = (1..BLOCK).map(move |_| greatest * c.int(-256..=255) as f64 / c.pick(&[257.0, 510.0, 8192.0]));
            c.shuffled(lesser.chain([c.pick(&[-1.0, 1.0]) * f64::from(nearby)]))
        };
        let data = match c.one_in(3) {
            true => c.floats(from, &shape, 0.01),
            false => Tensor::from_floats(from, &shape, (0..shape.iter().product::<usize>() / BLOCK).flat_map(block)),
        };
        let x = c.source(data);
        match kind == CastToBlockScaled {
            true => with_block_size(c, kind, &[x], Type::new(element, &shape)).into_iter().for_each(|y| c.output(y)),
            false => c.output(cast(c, x, element)),
        }
    });
}

#[test]
fn casts_from_blocks() {
    check("casts_from_blocks", 12, |c| {
        let (data, to) = (c.any(c.in_turn(SCALED), &any_shape(c)), c.pick(FLOATS));
        if matches!(to, BF16 | F32) && c.one_in(2) {
            let operands: Vec<_> = parts(&data).map(|part| c.source(c.maybe_splat(part))).collect();
            return c.output(with_block_size(c, CastFromBlockScaled, &operands, Type::new(to, data.shape()))[0]);
        }
        c.output(cast(c, c.source(c.maybe_splat(data)), to));
    });
}

#[test]
fn moves_of_blocks() {
    check("moves_of_blocks", 24, |c| {
        let x = c.operand(c.any(c.in_turn(SCALED), &any_shape(c)));
        let y = (0..c.count(1..=3)).fold(x, |y, _| move_blocks(c, y));
        c.output(if c.one_in(3) { cast(c, y, F32) } else { y });
    });
}

#[test]
fn lookups_in_constant_blocks() {
    check("lookups_in_constant_blocks", 6, |c| {
        let element = c.pick(&[SCALED[0], c.in_turn(SCALED)]);
        let table = c.constant(c.any(element, &[c.size(3), c.size(33), BLOCK * c.size(5)]));
        let rows = gather(c, c.pick(&[Gather, RowGather]), table, c.size(9));
        c.output(if c.one_in(3) { rows } else { cast(c, rows, F32) });
    });
}

#[test]
fn products_of_blocks() {
    check("products_of_blocks", 24, |c| {
        let (element, depth) = (c.pick(&[F32, c.pick(FLOATS), c.pick(SCALED)]), BLOCK * c.size(3));
        let x = |outer: &[usize]| c.source(c.exact(element, &[outer, &[depth]].concat()));
        let sums = match c.in_turn(&[0, 1, 2, 3, 3, 3]) {
            0 => windows::conv2d(c, x(&[c.size(2), c.size(5), c.size(7)]), kernel(c, 3), c.size(33)),
            1 => windows::transpose_conv2d(c, x(&[1, c.size(3), c.size(3)]), kernel(c, 3), c.size(17)),
            2 => windows::conv3d(c, x(&[1, c.size(2), c.size(3), c.size(3)]), c.size(17)),
            _ => windows::matmul(c, x(&[c.size(3), c.size(17)]), c.size(129)),
        };
        c.output(epilogue(c, sums));
    });
}

/// Times an identity matrix, every finite value with any scale must come through the tile's decoding as it is.
#[test]
fn every_weight_is_decoded() {
    check("every_weight_is_decoded", 12, |c| {
        let (element, depth, columns) = (c.in_turn(SCALED), BLOCK * c.size(2), 8 + c.size(33));
        let any = c.any(element, &[1, columns, depth]);
        let finite = (0..any.len()).map(|at| if (any.float(at) as f32).is_finite() { any.int(at) } else { 0 });
        let weights = Tensor::from_bits(element.values(), any.shape(), finite).with_scales(any.scales().unwrap());
        let identity =
            Tensor::from_ints(F32, &[1, depth, depth], (0..depth * depth).map(|at| (at % (depth + 1) == 0).into()));
        let operands = [c.input(identity), c.constant(weights), c.scalar(F32, 0), c.scalar(F32, 0)];
        c.output(c.op(MatmulT, &operands, Attributes::new(), F32, &[1, depth, columns]));
    });
}

#[test]
fn values_and_scales_apart() {
    check("values_and_scales_apart", 12, |c| {
        let (element, [batches, rows, depth]) = (c.pick(SCALED), [c.size(3), c.size(9), BLOCK * c.size(3)]);
        let x = || apart(c, element, &[batches, rows, depth]);
        let results =
            match c.in_turn(&[Conv2dBlockScaled, MatmulTBlockScaled, ReshapeBlockScaled, RowGatherBlockScaled]) {
                Conv2dBlockScaled => vec![conv2d_apart(c, element, [batches, c.size(5), c.size(5), depth], c.size(17))],
                kind @ MatmulTBlockScaled => {
                    let columns = c.size(67);
                    let operands = [x(), apart(c, element, &[c.pick(&[1, batches]), columns, depth])].concat();
                    with_block_size(c, kind, &operands, Type::new(F32, &[batches, rows, columns]))
                }
                kind @ ReshapeBlockScaled => {
                    let shape = shape_of_blocks(c, batches * rows * depth / BLOCK, c.count(1..=4));
                    with_block_size(c, kind, &[x(), vec![c.shape_operand(&shape)]].concat(), Type::new(element, &shape))
                }
                kind => {
                    let (count, run) = (c.size(5), c.count(1..=rows));
                    let indices = c.operand(c.ints(I32, &[batches, count], 0, (rows - run) as i64));
                    let operands = [x(), vec![indices, c.scalar(I32, run as i64)]].concat();
                    with_block_size(c, kind, &operands, Type::new(element, &[batches, count * run, depth]))
                }
            };
        results.into_iter().for_each(|result| c.output(result));
    });
}
