//! Computes a 3×3 convolution by Winograd's F(2×2, 3×3), where the estimate says that it pays: each 2×2 outputs take 16
//! multiplies for each pair of channels, and not 36.
//!
//! The input is transformed in overlapping blocks of 4×4, each of the 16 positions in a block is multiplied by a matrix
//! of its own, and the results are transformed back. Integers are exact: bytes become i16, and the weights are doubled
//! along both axes, so that the sums come out four times too large. Floats keep to the specification's bound unless
//! the operator asks for `local_bound`. Where it asks for sums of f16, all three steps are in f16.

use tosajit_frontend::{self as frontend, ElementType};

use super::choose_multiplies::best_multiply;
use super::rewrite::{Rewritten, rewrite};
use crate::budget::Budget;
use crate::choose::{Needs, USUAL_PIXELS};
use crate::cost::{Convolution, Problem, estimate};
use crate::expr::Range;
use crate::formula::Formula;
use crate::ir::{Binary, Elem};
use crate::layout::Layout;
use crate::pack::Strides;
use crate::target::{Sharing, Target};
use crate::tensors::{
    Anchor, AnchorKind, Builder, Def, Id, Matrix, Multiply, Product, Slide, Tensor, Tensors, Transform, Weights, Window,
};

/// The positions in a transformed block.
const POSITIONS: usize = 16;
/// A transform adds four inputs, and a transformed weight is a sum of nine.
const MAX_MAGNITUDE: i64 = i16::MAX as i64 / 9;

pub fn winograd<'a>(tensors: Tensors<'a>, budget: &Budget, target: &Target) -> Rewritten<'a> {
    rewrite(tensors, budget, |out, _, tensor| transformed(out, &tensor, target).unwrap_or_else(|| out.push(tensor)))
}

fn transformed(out: &mut Builder, sums: &Tensor, target: &Target) -> Option<Id> {
    let Def::Anchor(anchor) = &sums.def else { return None };
    let Anchor { input, window, kind: AnchorKind::Contraction(product) } = &**anchor else { return None };
    let Weights::Matrix { id, matrix } = product.weights else { return None };
    let is_plain = (window.kernel, window.stride, window.dilation) == ([3; 2], [1; 2], [1; 2]);
    let is_plain = is_plain && !product.multiply.is_outer();
    let weights = out.data(id).filter(|_| is_plain && matrix.strides.position == 1 && matrix.batches == 1)?;
    let elem = match sums.elem {
        Elem::F32 if !product.is_local && product.multiply == Multiply::HALVES => Elem::F16,
        Elem::F32 if !product.is_local => Elem::F32,
        Elem::I32 if product.input_zero_point == 0 && sums.range.magnitude() <= i64::from(i32::MAX / 4) => {
            [*input, id].iter().all(|&id| out[id].range.magnitude() <= MAX_MAGNITUDE).then_some(Elem::I16)?
        }
        _ => return None,
    };
    let multiply = best_multiply(elem, target.isa.int8_dot);
    let ([batches, height, width, outputs], inputs) = (window.output, window.input[3]);
    let [rows, columns] = [height, width].map(|extent| extent.div_ceil(2));
    pays(window, product, multiply, target).then_some(())?;
    out.budget.affords(POSITIONS * outputs * inputs * sums.elem.bytes() + out[id].bytes()).then_some(())?;
    let weights = match elem {
        Elem::F32 => float_weights(&weights, inputs, 1.0)?,
        Elem::F16 => {
            stay_normal(&weights, inputs).then(|| float_weights(&weights, inputs, Transform::HALVES_HEADROOM))??
        }
        _ => integer_weights(&weights, product.weight_zero_point, inputs),
    };
    out.budget.spend(weights.stored_bytes().len());

    // Each row of blocks has all of one position before the next, so that rows can flow through the three steps.
    let blocked = |channels: usize| [batches, rows * POSITIONS, columns, channels];
    let [top, bottom, left, right] = window.pad;
    let pad = [top, bottom + height % 2, left, right + width % 2];
    let blocks = Window { output: blocked(inputs), kernel: [4; 2], stride: [2; 2], pad, ..*window };
    let (kind, stored) = (AnchorKind::Transform(Transform::Input(elem)), elem.stored());
    let blocks = anchored(out, *input, blocks, kind, stored, Range::of(stored));
    let by_position = |channels: usize| {
        [(POSITIONS, columns * channels), (batches * rows, POSITIONS * columns * channels), (columns * channels, 1)]
    };
    let blocks = out.view(blocks, Layout::forward(by_position(inputs), 0));

    let strides = Strides { batch: outputs * inputs, position: 1, channel: inputs };
    let matrix = Matrix { batches: POSITIONS, positions: inputs, channels: outputs, strides, offset: 0 };
    let weights = Weights::Matrix { id: out.constant(weights, false), matrix };
    let kind = AnchorKind::Contraction(Product { weights, multiply, weight_zero_point: 0, ..product.clone() });
    let slides = [batches * rows, columns].map(|extent| Slide::plain(extent, 1));
    let products =
        anchored(out, blocks, Window::new(POSITIONS, slides, [inputs, outputs], 0).ok()?, kind, sums.elem, Range::ALL);
    let row = columns * outputs;
    let products =
        out.view(products, Layout::forward([(batches * rows, row), (POSITIONS, batches * rows * row), (row, 1)], 0));
    let products = out.add_moved(products, out[products].len, Def::copy_of(products));

    let even = [batches, 2 * rows, 2 * columns, outputs];
    let back = Window {
        input: blocked(outputs),
        output: even,
        kernel: [POSITIONS, 1],
        stride: [POSITIONS, 1],
        pad: [0; 4],
        ..*window
    };
    let kind = AnchorKind::Transform(Transform::Output(if elem.is_half() { elem } else { sums.elem }));
    let range = if elem.is_float() { Range::ALL } else { Range::new(4 * sums.range.min, 4 * sums.range.max) };
    let result = anchored(out, products, back, kind, sums.elem, range);
    let result = out.view(result, Layout::region(&even, &[0; 4], &window.output));
    Some(if elem.is_float() {
        result
    } else {
        out.map_within(sums.elem, sums.range, vec![result], Formula::With(Binary::Shr, 2))
    })
}

fn anchored(out: &mut Builder, input: Id, window: Window, kind: AnchorKind, elem: Elem, range: Range) -> Id {
    out.add(window.output.iter().product(), elem, range, Def::Anchor(Box::new(Anchor { input, window, kind })))
}

fn pays(window: &Window, product: &Product, multiply: Multiply, target: &Target) -> bool {
    let mut direct = Needs { allows_matrices: true, ..Needs::of(window, product, 1) };
    let [batches, height, width, outputs] = window.output;
    let mut blocks = [batches * height.div_ceil(2), width.div_ceil(2), outputs];
    if target.sharing == Sharing::Everything {
        (direct.extents[1], blocks) = (4 * USUAL_PIXELS, [1, USUAL_PIXELS, outputs]);
    }
    // The taps of a row adjoin.
    (direct.runs, direct.run) = (3, 3 * direct.run);
    let by_blocks = Needs { extents: blocks, multiply, runs: 1, run: window.input[3], sums_inputs: false, ..direct };
    let cost = |needs: Needs, count: usize, transformed: usize| {
        let weight_bytes = count * needs.runs * needs.run * outputs * needs.multiply.weight.bytes();
        let multiplying = count as f64 * needs.least_cost(&target.with_sums_in(needs.multiply.accumulator));
        let convolution = Convolution { multiplying, weight_bytes, transformed };
        estimate(&Problem::Convolution(convolution), target).unwrap_or(f64::INFINITY)
    };
    let registers = |channels: usize, elem: Elem| (channels * elem.bytes()).div_ceil(target.isa.vector_bytes);
    let sum = if multiply == Multiply::HALVES { Elem::F16 } else { Elem::I32 };
    let transformed =
        POSITIONS * blocks[0] * blocks[1] * (registers(window.input[3], multiply.input) + registers(outputs, sum));
    cost(by_blocks, POSITIONS, transformed) < cost(direct, 1, 0)
}

/// Whether each filter of f16 is large enough to lose nothing of note to the subnormals, once it is transformed.
fn stay_normal(weights: &frontend::Tensor, inputs: usize) -> bool {
    const LEAST_MEAN: f32 = 1.0 / 1024.0;
    weights.bytes().as_chunks().0.chunks(9 * inputs).all(|filter| {
        let total: f32 = filter.iter().map(|&weight| f32::from_le_bytes(weight).abs()).sum();
        total == 0.0 || total >= LEAST_MEAN * filter.len() as f32
    })
}

fn float_weights(weights: &frontend::Tensor, inputs: usize, divisor: f64) -> Option<frontend::Tensor> {
    let value = |&bytes: &[u8; 4]| f64::from(f32::from_le_bytes(bytes));
    let spread = |[a, b, c]: [f64; 3]| [a, (a + c + b) / 2.0, (a + c - b) / 2.0, c];
    let store = |weight: f64| ((weight * divisor.recip()) as f32).to_le_bytes();
    let bytes = transformed_weights(&weights.bytes(), inputs, value, spread, store);
    // An infinity would meet its opposite.
    let is_finite = bytes.iter().fold(true, |all, weight| all & value(weight).is_finite());
    is_finite.then(|| frontend::Tensor::from_bytes(ElementType::F32, &[bytes.len()], bytes.into_flattened()))
}

fn integer_weights(weights: &frontend::Tensor, zero_point: i32, inputs: usize) -> frontend::Tensor {
    let (spread, zero_point) = (|[a, b, c]: [i16; 3]| [2 * a, a + c + b, a + c - b, 2 * c], zero_point as i16);
    let (bytes, store) = (weights.bytes(), i16::to_le_bytes);
    let bytes = match weights.element().bytes() {
        1 => {
            transformed_weights(&bytes, inputs, |&byte| i16::from(i8::from_le_bytes(byte)) - zero_point, spread, store)
        }
        _ => transformed_weights(&bytes, inputs, |&bytes| i16::from_le_bytes(bytes) - zero_point, spread, store),
    };
    frontend::Tensor::from_bytes(ElementType::I16, &[bytes.len()], bytes.into_flattened())
}

/// From `[output][3][3][input]` to `[4][4][output][input]`, by spreading three taps to four along each axis.
fn transformed_weights<T: Copy + Default, const FROM: usize, const TO: usize>(
    weights: &[u8],
    inputs: usize,
    value: impl Fn(&[u8; FROM]) -> T,
    spread: impl Fn([T; 3]) -> [T; 4],
    store: impl Fn(T) -> [u8; TO],
) -> Vec<[u8; TO]> {
    // So many channels at a time, in loops that the compiler can vectorize.
    const RUN: usize = 32;
    let weights = weights.as_chunks::<FROM>().0;
    let plane = weights.len() / 9;
    let mut all = vec![[0; TO]; POSITIONS * plane];
    let spread_runs = |taps: [&[T; RUN]; 3]| {
        let mut spreads = [[T::default(); RUN]; 4];
        for lane in 0..RUN {
            [spreads[0][lane], spreads[1][lane], spreads[2][lane], spreads[3][lane]] =
                spread(taps.map(|tap| tap[lane]));
        }
        spreads
    };
    for (output, filter) in weights.chunks(9 * inputs).enumerate() {
        for first in (0..inputs).step_by(RUN) {
            let (count, mut taps) = (RUN.min(inputs - first), [[T::default(); RUN]; 9]);
            for (tap, weights) in taps.iter_mut().zip(filter.chunks(inputs)) {
                tap.iter_mut().zip(&weights[first..first + count]).for_each(|(tap, weight)| *tap = value(weight));
            }
            let rows = [0, 3, 6].map(|row| spread_runs([&taps[row], &taps[row + 1], &taps[row + 2]]));
            for column in 0..4 {
                for (row, values) in spread_runs(rows.each_ref().map(|row| &row[column])).iter().enumerate() {
                    let stored = &mut all[(4 * row + column) * plane + output * inputs + first..][..count];
                    stored.iter_mut().zip(values).for_each(|(stored, &value)| *stored = store(value));
                }
            }
        }
    }
    all
}
