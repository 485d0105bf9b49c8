//! Products of matrices.

use std::iter::zip;

use tosajit_frontend::ElementType::{F32, I8, I16, I32, I48};
use tosajit_frontend::{Attributes, OpKind};

use super::activation::fused;
use super::layer::{Layer, Sum};
use super::weights::{self, PerChannel};
use crate::error::Result;
use crate::file::schema::{self, fully_connected_options_weights_format::DEFAULT};
use crate::fixed::{Multiplier, Rounding};
use crate::legalize::Node;
use crate::tosa::{Combiner, Val, count};

pub fn fully_connected<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let options: schema::FullyConnectedOptions = node.options()?;
    ensure!(options.weights_format()? == DEFAULT, unsupported!("its weights are shuffled"));
    let (input, weights, activation) = (node.arg(0)?, node.arg(1)?, options.fused_activation_function()?);
    let layer = Layer { input, weights, bias: node.optional(2)?, axis: 0, activation, rounding: Rounding::Once };
    let is_hybrid = input.element() == F32 && weights.element() == I8 && weights.known().is_some();
    let rows = match is_hybrid.then(|| weights::per_channel(node, weights, 0)).transpose()?.flatten() {
        Some(PerChannel { scales, zero: 0 }) => {
            let sums = with_dynamic_range(input.val, weights.val, options.asymmetric_quantize_inputs()?)?;
            let scales = node.b.floats(F32, scales.into_iter().map(f64::from))?;
            fused(sums.mul(scales)?.add(layer.bias(F32)?)?, activation, node.out()?)?
        }
        _ => layer.apply(node, Sum::of_rows)?,
    };
    if !options.keep_num_dims()? {
        return Ok(rows);
    }
    rows.reshape(&[&input.shape()[..input.axis(-1)?], &rows.shape()[1..]].concat())
}

/// Rows of f32 times constant rows of bytes. The operator is defined to round each row to bytes first.
fn with_dynamic_range<'a>(input: Val<'a>, weights: Val<'a>, is_asymmetric: bool) -> Result<Val<'a>> {
    let ([_, depth], b) = (weights.dims()?, input.b);
    let x = input.reshape(&[input.len() / depth.max(1), depth])?;
    let product =
        |steps: Val<'a>| Sum { input: steps.cast(I8)?, weights, bias: b.single(I32, 0), zeros: [0; 2] }.of_rows();
    let least = f64::from(f32::MIN_POSITIVE);
    if !is_asymmetric {
        let step = x.abs()?.reduce_last(Combiner::Max)?.mul(1.0 / 127.0)?.max(least)?;
        return product(x.div(step)?)?.cast(F32)?.mul(step);
    }
    let below = x.reduce_last(Combiner::Min)?.min(0)?;
    let step = x.reduce_last(Combiner::Max)?.max(0)?.sub(below)?.mul(1.0 / 255.0)?.max(least)?;
    let zero = below.div(step)?.sub_from(-128)?.cast(I32)?;
    let known = weights.known().expect("the weights are constant");
    let total = |row: &[u8]| i64::from(row.iter().fold(0i32, |sum, &byte| sum.wrapping_add((byte as i8).into())));
    let totals = b.ints(I32, known.bytes().chunks(depth).map(total))?;
    product(x.div(step)?.add(zero.cast(F32)?)?)?.sub(zero.mul(totals)?)?.cast(F32)?.mul(step)
}

pub fn batch_matmul<'a>(node: &Node<'a>) -> Result<Val<'a>> {
    let (options, a, b, out): (schema::BatchMatMulOptions, _, _, _) =
        (node.options()?, node.arg(0)?, node.arg(1)?, node.out()?);
    ensure!(a.rank().min(b.rank()) >= 2, "its operands must have rank 2 or more");
    let rank = a.rank().max(b.rank());
    let matrices = |x: Val<'a>, is_adjoint: bool| match is_adjoint {
        true => x.with_rank(rank)?.swap_axes(rank - 2, rank - 1),
        false => x.with_rank(rank),
    };
    let right = if a.is_float() { weights::real(node, b, a.element())? } else { b.val };
    let zeros = if a.is_float() { [0; 2] } else { [a.zero()?, b.zero()?] };
    let sums = matmul(matrices(a.val, options.adj_x()?)?, matrices(right, options.adj_y()?)?, zeros)?;
    if a.is_float() || out.element()? == I32 {
        return sums.cast(out.element()?);
    }
    let multiplier = Multiplier::between([a.scale()?, b.scale()?], out.affine()?.scale);
    sums.requantize(0, multiplier, out.element()?, out.zero()?)
}

/// Of two tensors of one rank. The axes before the last two broadcast.
pub fn matmul<'a>(left: Val<'a>, right: Val<'a>, zeros: [i64; 2]) -> Result<Val<'a>> {
    let (b, split, element) = (left.b, left.rank() - 2, left.element());
    let (shapes, right) = ([left.shape(), right.shape()], if element == I16 { right.cast(I16)? } else { right });
    let [(first, sizes), (second, others)] = [&shapes[0], &shapes[1]].map(|shape| shape.split_at(split));
    let batch = Vec::from_iter(zip(first, second).map(|(&a, &b)| a.max(b)));
    // The last axes of the batch, where they share one right matrix, only add rows to the left.
    let outer = second.iter().rposition(|&size| size != 1).map_or(0, |axis| axis + 1);
    let products = count(&batch[..outer]);
    let left = left.broadcast_to(&[&batch, sizes].concat())?.reshape(&[
        products,
        count(&batch[outer..]) * sizes[0],
        sizes[1],
    ])?;
    let right = right.broadcast_to(&[&batch[..outer], &second[outer..], others].concat())?;
    let operands = [
        left,
        right.reshape(&[products, others[0], others[1]])?,
        b.single(element, zeros[0]),
        b.single(element, zeros[1]),
    ];
    let sum = match element {
        I8 => I32,
        I16 => I48,
        _ => F32,
    };
    b.op(OpKind::Matmul, &operands, Attributes::new(), sum)?.reshape(&[&batch[..], &[sizes[0], others[1]]].concat())
}
